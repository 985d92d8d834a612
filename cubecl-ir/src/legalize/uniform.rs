//! Lets a compiler prove that every unit of a cube reaches each barrier.
//!
//! A kernel may decide that by a value that is the same in all units, and that no compiler can know to
//! be, such as one from shared memory. The first unit then broadcasts it with an [`Op::UniformLoad`].
//! A unit that disagrees has broken the rule of barriers, and panics.

use super::deferred_exits::{ExitFlags, exits_from};
use super::mailbox::{Mailbox, Subject};
use super::polls::MISSED_BARRIER;
use super::scopes;
use crate::analysis::{Dependence, Divergence};
use crate::rewrite::Rewriter;
use crate::{Compare, DType, Inst, Kernel, Label, Op, Operand, Position, Region, holds, walk};

pub(super) fn prove(kernel: &mut Kernel, mailbox: &Mailbox) {
    if holds(&kernel.body, Op::is_barrier) {
        let mut pass =
            Pass { uniformity: Dependence::uniformity(kernel), mailbox, open: Vec::new() };
        Rewriter::run(kernel, |out, body| pass.region(out, body, None));
        scopes::repair(kernel);
    }
}

struct Pass<'a> {
    uniformity: Dependence,
    mailbox: &'a Mailbox,
    /// The enclosing regions, each with its label and whether a barrier is still to come in it.
    open: Vec<(Option<Label>, bool)>,
}

impl Pass<'_> {
    fn region(&mut self, out: &mut Rewriter<'_>, region: Region, label: Option<(Label, bool)>) {
        let last_barrier = region.iter().rposition(|inst| inst.holds(Op::is_barrier));
        let repeats = label.is_some_and(|(_, is_loop)| is_loop);
        for (at, mut inst) in region.into_iter().enumerate() {
            self.open.push((label.map(|(label, _)| label), repeats || Some(at) < last_barrier));
            out.location = inst.location;
            if inst.holds(Op::is_barrier) {
                if matches!(inst.op, Op::If { .. })
                    && self.uniformity.of(inst.args[0]) != Divergence::None
                {
                    inst.args[0] = self.broadcast(out, inst.args[0]);
                }
                let own = match inst.op {
                    Op::Block(label, _) => Some((label, false)),
                    Op::Loop(label, _) => Some((label, true)),
                    _ => None,
                };
                out.inside(&mut inst, |out, inner| self.region(out, inner, own));
                out.push(inst);
            } else {
                self.without_barriers(out, inst);
            }
            self.open.pop();
        }
    }

    /// Has the cube take together each exit from an instruction that decides about a barrier.
    fn without_barriers(&mut self, out: &mut Rewriter<'_>, inst: Inst) {
        let mut is_uniform = true;
        walk(core::slice::from_ref(&inst), &mut |inner| {
            let is_branch = matches!(inner.op, Op::If { .. });
            is_uniform &= !is_branch || self.uniformity.of(inner.args[0]) == Divergence::None;
        });
        let mut exits =
            if is_uniform { Vec::new() } else { exits_from(core::slice::from_ref(&inst)) };
        exits.retain(|exit| self.skips_barrier(exit));
        if exits.is_empty() {
            return out.push(inst);
        }
        let label = out.kernel.new_label();
        for (exit, flag) in ExitFlags::defer(out, label, vec![inst], &exits).0 {
            let own = out.get(flag);
            let agreed = self.broadcast(out, own);
            out.when(agreed, |out| out.effect(exit, &[]));
        }
    }

    fn skips_barrier(&self, exit: &Op) -> bool {
        let is_target =
            |&(label, _): &(Option<Label>, bool)| label.is_some() && label == exit.target();
        let target = self.open.iter().position(is_target).unwrap_or(0);
        self.open[target..].iter().any(|&(_, has_barrier)| has_barrier)
    }

    fn broadcast(&self, out: &mut Rewriter<'_>, own: Operand) -> Operand {
        let word = self.mailbox.word(out, Subject::Branch);
        let unit = out.compute(Op::Position(Position::Unit), &[], DType::U32);
        let leads = out.compare(Compare::Eq, unit, 0);
        out.when(leads, |out| {
            let bits = out.cast(own, DType::U32);
            word.store(out, bits);
        });
        let bits = word.load_together(out);
        let agreed = out.cast(bits, DType::Bool);
        let message = out.message(MISSED_BARRIER);
        let disagrees = out.compare(Compare::Ne, own, agreed);
        out.when(disagrees, |out| out.effect(Op::Panic(message), &[]));
        agreed
    }
}
