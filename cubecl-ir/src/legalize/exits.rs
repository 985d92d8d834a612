//! Does without labels. A block becomes a loop of one turn, and an exit past the innermost loop sets a
//! flag that is tested after each loop on its way.

use super::deferred_exits::ExitFlags;
use crate::rewrite::Rewriter;
use crate::{Kernel, Label, Op, Region, holds};

pub(super) fn lower(kernel: &mut Kernel) {
    let mut pass = Pass { flags: ExitFlags::default() };
    Rewriter::run(kernel, |out, body| pass.region(out, body, None, &mut Vec::new()));
}

struct Pass {
    flags: ExitFlags,
}

impl Pass {
    /// Adds to `passing` the exits that go on past `innermost`.
    fn region(
        &mut self,
        out: &mut Rewriter<'_>,
        region: Region,
        innermost: Option<Label>,
        passing: &mut Vec<Op>,
    ) {
        for mut inst in region {
            match (inst.op, innermost) {
                (Op::Block(label, body), _) if !holds(&body, |op| *op == Op::Break(label)) => {
                    self.region(out, body, innermost, passing);
                }
                (Op::Block(label, body), _) => {
                    let body = out.region(|out| {
                        out.extend(body);
                        if !out.has_exited() {
                            out.effect(Op::Break(label), &[]);
                        }
                    });
                    self.repeat(out, label, body, innermost, passing);
                }
                (Op::Loop(label, body), _) => self.repeat(out, label, body, innermost, passing),
                (exit, Some(innermost)) if passes(&exit, innermost) => {
                    let flag = self.flags.of(out, &exit);
                    out.set(flag, true);
                    out.effect(pass_on(exit, innermost, passing), &[]);
                }
                (op, _) => {
                    inst.op = op;
                    out.inside(&mut inst, |out, inner| self.region(out, inner, innermost, passing));
                    out.push(inst);
                }
            }
            if out.has_exited() {
                break;
            }
        }
    }

    fn repeat(
        &mut self,
        out: &mut Rewriter<'_>,
        label: Label,
        body: Region,
        outer: Option<Label>,
        passing: &mut Vec<Op>,
    ) {
        let mut leaving = Vec::new();
        let body = out.region(|out| self.region(out, body, Some(label), &mut leaving));
        let stages = Vec::from_iter(leaving.into_iter().map(|exit| {
            let flag = self.flags.of(out, &exit);
            match outer {
                Some(outer) if passes(&exit, outer) => (flag, pass_on(exit, outer, passing)),
                _ => {
                    out.set(flag, false);
                    (flag, exit)
                }
            }
        }));
        out.effect(Op::Loop(label, body), &[]);
        for (flag, next) in stages {
            out.when_set(flag, |out| out.effect(next, &[]));
        }
    }
}

fn passes(exit: &Op, innermost: Label) -> bool {
    exit.target().is_some_and(|label| label != innermost)
}

/// Notes that an exit goes on past a loop, and gives the exit from that.
fn pass_on(exit: Op, innermost: Label, passing: &mut Vec<Op>) -> Op {
    if !passing.contains(&exit) {
        passing.push(exit);
    }
    Op::Break(innermost)
}
