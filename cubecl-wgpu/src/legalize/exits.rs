//! WGSL has no labels. A block becomes a loop of one turn, and an exit past the innermost loop sets
//! a flag that is tested after each loop on its way.

use cubecl_ir::{Kernel, Label, Op, Region};

use super::{ExitFlags, effect, ends_with_exit, holds};

pub(super) fn lower(kernel: &mut Kernel, body: Region) -> Region {
    Pass { kernel, flags: ExitFlags::default() }.region(body, None, &mut Vec::new())
}

struct Pass<'a> {
    kernel: &'a mut Kernel,
    flags: ExitFlags,
}

impl Pass<'_> {
    /// Adds to `passing` the exits that go on past `innermost`.
    fn region(
        &mut self,
        region: Region,
        innermost: Option<Label>,
        passing: &mut Vec<Op>,
    ) -> Region {
        let mut out = Vec::with_capacity(region.len());
        for mut inst in region {
            match (inst.op, innermost) {
                (Op::Block(label, body), _) if !holds(&body, |op| *op == Op::Break(label)) => {
                    out.extend(self.region(body, innermost, passing));
                }
                (Op::Block(label, mut body), _) => {
                    if !ends_with_exit(&body) {
                        body.push(effect(Op::Break(label), &[]));
                    }
                    self.repeat(label, body, innermost, passing, &mut out);
                }
                (Op::Loop(label, body), _) => {
                    self.repeat(label, body, innermost, passing, &mut out)
                }
                (exit, Some(innermost)) if passes(&exit, innermost) => {
                    out.push(self.flags.of(self.kernel, &exit).set(true));
                    out.push(pass_on(exit, innermost, passing));
                }
                (mut op, _) => {
                    for inner in op.regions_mut() {
                        *inner = self.region(core::mem::take(inner), innermost, passing);
                    }
                    inst.op = op;
                    out.push(inst);
                }
            }
            if ends_with_exit(&out) {
                break;
            }
        }
        out
    }

    fn repeat(
        &mut self,
        label: Label,
        body: Region,
        outer: Option<Label>,
        passing: &mut Vec<Op>,
        out: &mut Region,
    ) {
        let mut leaving = Vec::new();
        let body = self.region(body, Some(label), &mut leaving);
        let mut after = Vec::new();
        for exit in leaving {
            let flag = self.flags.of(self.kernel, &exit);
            let next = match outer {
                Some(outer) if passes(&exit, outer) => pass_on(exit, outer, passing),
                _ => {
                    out.push(flag.set(false));
                    effect(exit, &[])
                }
            };
            flag.guard(self.kernel, &mut after, vec![next]);
        }
        out.push(effect(Op::Loop(label, body), &[]));
        out.extend(after);
    }
}

fn passes(exit: &Op, innermost: Label) -> bool {
    matches!(*exit, Op::Break(label) | Op::Continue(label) if label != innermost)
}

fn pass_on(exit: Op, innermost: Label, passing: &mut Vec<Op>) -> cubecl_ir::Inst {
    if !passing.contains(&exit) {
        passing.push(exit);
    }
    effect(Op::Break(innermost), &[])
}
