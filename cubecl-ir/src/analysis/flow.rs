//! Forward data flow of one fact.

use crate::{Inst, Kernel, Op};

/// For each instruction, whether a fact that is false at the start may hold before it, on some path.
///
/// `transfer` says whether the fact holds after an instruction, given whether it did before. For a
/// branch, block or loop it is called where the paths through that have met again.
pub(crate) fn may_hold_before(
    kernel: &Kernel,
    transfer: &dyn Fn(&Inst, bool) -> bool,
) -> Vec<bool> {
    let labels = vec![false; kernel.labels as usize];
    let before = vec![false; kernel.instruction_count()];
    let mut flow = Flow { transfer, before, breaks: labels.clone(), turns: labels, changed: true };
    while core::mem::take(&mut flow.changed) {
        flow.region(&kernel.body, false);
    }
    flow.before
}

struct Flow<'a> {
    transfer: &'a dyn Fn(&Inst, bool) -> bool,
    before: Vec<bool>,
    /// For each label, whether the fact may hold at a `Break`, and where its loop starts another turn.
    breaks: Vec<bool>,
    turns: Vec<bool>,
    changed: bool,
}

impl Flow<'_> {
    fn region(&mut self, region: &[Inst], mut holds: bool) -> bool {
        for inst in region {
            self.before[inst.id.index()] = holds;
            match &inst.op {
                Op::If { then, otherwise } => {
                    holds = self.region(then, holds) | self.region(otherwise, holds);
                }
                Op::Block(label, body) => {
                    holds = self.region(body, holds) | self.breaks[label.index()];
                }
                Op::Loop(label, body) => {
                    let repeated = self.turns[label.index()];
                    self.turns[label.index()] |= self.region(body, holds | repeated);
                    self.changed |= self.turns[label.index()] != repeated;
                    holds = self.breaks[label.index()];
                }
                Op::Break(label) => self.breaks[label.index()] |= holds,
                Op::Continue(label) => self.turns[label.index()] |= holds,
                _ => {}
            }
            holds = !inst.op.is_exit() && (self.transfer)(inst, holds);
        }
        holds
    }
}
