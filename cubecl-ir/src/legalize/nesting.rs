//! Keeps control flow from nesting deeper than WGSL and its drivers allow.
//!
//! A long `else if` chain or an unrolled loop can exceed that. The outer branches and blocks of such a
//! nest are cut into *pieces* that follow each other, each under `if step == n`. A piece ends by
//! setting `step` to a later one.

use super::scopes;
use crate::rewrite::Rewriter;
use crate::{Compare, Inst, Kernel, Label, MemoryId, Op, Operand, Region, walk};

/// Half of WGSL's limit, which leaves room for nested loops and for what the printer adds. Mesa's
/// software driver stops counting at 80, and gives wrong results from there.
const MAX_DEPTH: usize = 64;
/// The `if` and the block around a piece.
const PIECE_DEPTH: usize = 2;

pub(super) fn limit(kernel: &mut Kernel) {
    let depth = depth(&kernel.body);
    if depth > MAX_DEPTH {
        Rewriter::run(kernel, |out, body| limit_region(out, body, 0));
        scopes::repair(kernel);
    }
    // Mesa nests all that follows a `return` in an `else`. It leaves a `break` as it is.
    let mut returns = 0;
    walk(&kernel.body, &mut |inst| returns += usize::from(is_return(&inst.op)));
    if returns > 0 && depth + returns > MAX_DEPTH {
        Rewriter::run(kernel, |out, body| {
            let label = out.kernel.new_label();
            let body = out.region(|out| {
                out.expand(body, &mut |out, inst| match is_return(&inst.op) {
                    true => out.effect(Op::Break(label), &[]),
                    false => out.push(inst),
                });
            });
            out.effect(Op::Block(label, body), &[]);
        });
    }
}

fn is_return(op: &Op) -> bool {
    matches!(op, Op::Return | Op::Abort)
}

/// How many regions deep the innermost instruction is inside those of a region.
fn depth(region: &[Inst]) -> usize {
    region
        .iter()
        .flat_map(|inst| inst.op.regions())
        .map(|inner| 1 + depth(inner))
        .max()
        .unwrap_or(0)
}

fn limit_region(out: &mut Rewriter<'_>, region: Region, depth: usize) {
    for mut inst in region {
        if !is_too_deep(&inst, depth) {
            out.push(inst);
        } else if matches!(inst.op, Op::Loop(..)) {
            out.inside(&mut inst, |out, body| limit_region(out, body, depth + 1));
            out.push(inst);
        } else {
            Chain::cut(out, inst, depth + PIECE_DEPTH);
        }
    }
}

fn is_too_deep(inst: &Inst, depth: usize) -> bool {
    inst.op
        .regions()
        .any(|inner| depth >= MAX_DEPTH || inner.iter().any(|inst| is_too_deep(inst, depth + 1)))
}

/// The pieces of one nest. The rewriter's current region is the piece that is being filled.
struct Chain {
    depth: usize,
    step: MemoryId,
    /// The finished pieces. The number of each label is its step.
    pieces: Vec<(Label, Region)>,
    current: Label,
    /// Each block that was cut, with the piece that follows it.
    blocks: Vec<(Label, Label)>,
}

impl Chain {
    fn cut(out: &mut Rewriter<'_>, inst: Inst, depth: usize) {
        let current = out.kernel.new_label();
        let step = out.variable_from("step", current.0);
        let mut chain = Self { depth, step, pieces: Vec::new(), current, blocks: Vec::new() };
        let last = out.region(|out| chain.append(out, vec![inst]));
        for (label, body) in chain.pieces.into_iter().chain([(chain.current, last)]) {
            let now = out.get(step);
            let is_due = out.compare(Compare::Eq, now, label.0);
            out.when(is_due, |out| out.effect(Op::Block(label, body), &[]));
        }
    }

    fn append(&mut self, out: &mut Rewriter<'_>, region: Region) {
        for inst in region {
            let too_deep = is_too_deep(&inst, self.depth);
            match inst.op {
                Op::If { then, otherwise } if too_deep => {
                    let [first, second, after] = [(); 3].map(|()| out.kernel.new_label());
                    let next = out.select(inst.args[0], first.0.into(), second.0.into());
                    self.go_to(out, next);
                    for (label, arm) in [(first, then), (second, otherwise)] {
                        self.start(out, label);
                        self.append(out, arm);
                        self.go_to(out, after.0.into());
                    }
                    self.start(out, after);
                }
                Op::Block(label, body) if too_deep => {
                    let after = out.kernel.new_label();
                    self.blocks.push((label, after));
                    self.append(out, body);
                    self.go_to(out, after.0.into());
                    self.start(out, after);
                }
                _ => self.keep(out, inst),
            }
        }
    }

    fn keep(&mut self, out: &mut Rewriter<'_>, inst: Inst) {
        let region = out.region(|out| {
            out.expand(vec![inst], &mut |out, inst| {
                let cut = self.blocks.iter().find(|(label, _)| inst.op == Op::Break(*label));
                let Some((_, after)) = cut else { return out.push(inst) };
                out.set(self.step, after.0);
                out.effect(Op::Break(self.current), &[]);
            });
        });
        limit_region(out, region, self.depth);
    }

    fn go_to(&self, out: &mut Rewriter<'_>, step: Operand) {
        if !out.has_exited() {
            out.set(self.step, step);
        }
    }

    fn start(&mut self, out: &mut Rewriter<'_>, next: Label) {
        self.pieces.push((core::mem::replace(&mut self.current, next), out.take()));
    }
}
