//! Turns exits back into `if` and `else`.
//!
//! The front end writes every branch as a block with exits. An exit after which nothing is left to
//! skip can go, and so can a block that has lost all its exits.

use crate::rewrite::Rewriter;
use crate::{Inst, Kernel, Op, Region, walk_mut};

/// How many conditional exits of one block become nested `if`s. Shader compilers limit nesting.
const MAX_NESTING: usize = 6;

/// Removes the exits and blocks that `if`, `continue` and `return` can express.
pub fn structure_exits(kernel: &mut Kernel) {
    let mut uses = vec![0; kernel.labels as usize];
    let mut body = core::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |inst| {
        if let Op::Break(label) = inst.op {
            uses[label.index()] += 1;
        }
    });
    let mut pass = Pass { uses };
    pass.region(&mut body);
    pass.tail(&mut body, &Op::Return, 0);
    kernel.body = body;
    Rewriter::each(kernel, &mut negate_empty_branch);
}

struct Pass {
    /// How many `Break`s name each label.
    uses: Vec<usize>,
}

impl Pass {
    fn region(&mut self, region: &mut Region) {
        for mut inst in core::mem::take(region) {
            inst.op.regions_mut().for_each(|inner| self.region(inner));
            match &mut inst.op {
                Op::Block(label, body) => self.tail(body, &Op::Break(*label), MAX_NESTING),
                Op::Loop(label, body) => self.tail(body, &Op::Continue(*label), 0),
                _ => {}
            }
            match inst.op {
                Op::Block(label, body) if self.uses[label.index()] == 0 => region.extend(body),
                _ => region.push(inst),
            }
            if region.last().is_some_and(|last| last.op.is_exit()) {
                break;
            }
        }
    }

    /// Tidies a region whose end does the same as `exit`.
    fn tail(&mut self, region: &mut Region, exit: &Op, nesting: usize) {
        if nesting > 0 {
            nest_rest(region, exit);
        }
        let Some(last) = region.last_mut() else { return };
        match &mut last.op {
            op if op == exit => {
                self.count(exit, -1);
                region.pop();
            }
            Op::If { then, otherwise } => {
                self.tail(then, exit, nesting.saturating_sub(1));
                self.tail(otherwise, exit, nesting.saturating_sub(1));
            }
            Op::Block(label, body) => {
                self.retarget(body, &Op::Break(*label), exit);
                let body = core::mem::take(body);
                region.pop();
                region.extend(body);
                self.tail(region, exit, 0);
            }
            Op::Loop(label, body) if matches!(exit, Op::Break(_)) => {
                self.retarget(body, exit, &Op::Break(*label));
            }
            _ => {}
        }
    }

    fn retarget(&mut self, region: &mut Region, from: &Op, to: &Op) {
        walk_mut(region, &mut |inst| {
            if inst.op == *from {
                inst.op = to.clone();
                self.count(from, -1);
                self.count(to, 1);
            }
        });
    }

    fn count(&mut self, exit: &Op, change: isize) {
        if let Op::Break(label) = exit {
            self.uses[label.index()] = self.uses[label.index()].saturating_add_signed(change);
        }
    }
}

/// Finds the first `if` with a branch that takes `exit`, and moves what follows into the other.
fn nest_rest(region: &mut Region, exit: &Op) {
    let takes = |branch: &Region| always_exits(branch) && may_end_with(branch, exit);
    let Some(index) = region.iter().position(
        |inst| matches!(&inst.op, Op::If { then, otherwise } if takes(then) || takes(otherwise)),
    ) else {
        return;
    };
    let rest = region.split_off(index + 1);
    if let Some(open) = region[index].op.regions_mut().find(|branch| !always_exits(branch)) {
        open.extend(rest);
    }
}

fn always_exits(region: &Region) -> bool {
    region.last().is_some_and(|last| match &last.op {
        Op::If { then, otherwise } => always_exits(then) && always_exits(otherwise),
        op => op.is_exit(),
    })
}

fn may_end_with(region: &Region, exit: &Op) -> bool {
    region.last().is_some_and(|last| match &last.op {
        Op::If { then, otherwise } => may_end_with(then, exit) || may_end_with(otherwise, exit),
        op => op == exit,
    })
}

/// Rewrites `if c {} else { … }` as `if !c { … }`.
fn negate_empty_branch(out: &mut Rewriter<'_>, mut inst: Inst) {
    if let Op::If { then, otherwise } = &mut inst.op
        && then.is_empty()
    {
        core::mem::swap(then, otherwise);
        inst.args[0] = out.not(inst.args[0]);
    }
    out.push(inst);
}
