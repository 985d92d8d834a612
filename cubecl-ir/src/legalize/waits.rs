//! Ends the loops that could wait forever for a unit that has panicked.
//!
//! What such a unit would have told the others never arrives, or is garbage. So each loop whose exits
//! depend on other units looks now and then whether there has been a panic.

use super::Barriers;
use crate::analysis::{Dependence, Divergence};
use crate::rewrite::Rewriter;
use crate::{Binary, Compare, DType, Effect, Kernel, Op, Space, Sync, Team, holds};

/// A look takes a trip to device memory, which a loop that soon ends should not pay for.
const TURNS_PER_LOOK: u32 = 256;

pub(super) fn end_on_panic(kernel: &mut Kernel, barriers: Barriers) {
    if !holds(&kernel.body, |op| matches!(op, Op::Loop(..))) {
        return;
    }
    let is_foreign = foreign_results(kernel, barriers);
    if !holds(&kernel.body, &is_foreign) {
        return;
    }
    let dependence = Dependence::on(kernel, &is_foreign);
    drop(is_foreign);
    Rewriter::each(kernel, &mut |out, mut inst| {
        if matches!(inst.op, Op::Loop(label, _) if dependence.of_exits(label) != Divergence::None) {
            let turns = out.variable_from("turn", 0);
            out.before_next_turn(&mut inst, &|out| {
                let turn = out.get(turns);
                let next = out.binary(Binary::Add, turn, 1);
                out.set(turns, next);
                let turn = out.get(turns);
                let since_look = out.binary(Binary::Rem, turn, TURNS_PER_LOOK);
                let is_due = out.compare(Compare::Eq, since_look, 0);
                out.when(is_due, |out| {
                    let any = out.compute(Op::AnyPanic, &[], DType::Bool);
                    out.when(any, |out| out.effect(Op::Abort, &[]));
                });
            });
        }
        out.push(inst);
    });
}

/// The operations whose results a panic in another unit can spoil.
fn foreign_results(kernel: &Kernel, barriers: Barriers) -> impl Fn(&Op) -> bool {
    let panics = holds(&kernel.body, |op| op.effect() == Effect::Check);
    // Where every unit must arrive at a cube's barrier, none passes one after a panic.
    let passes_barriers = barriers == Barriers::SkipStopped;
    let shared =
        panics && (passes_barriers || holds(&kernel.body, |op| *op == Op::Sync(Sync::Plane)));
    let buffers = panics && passes_barriers && holds(&kernel.body, Op::orders_memory);
    // There a kernel without checks can look too, and so sees that an earlier one left a lock taken.
    let atomics = panics || !passes_barriers;
    move |op| match *op {
        Op::Load(id) => match kernel[id].space {
            Space::Shared { .. } => shared,
            Space::Buffer { writable } => writable && buffers,
            Space::Local { .. } | Space::Matrix(_) | Space::Constant(_) => false,
        },
        Op::Atomic(..) => atomics,
        Op::Sync(_) | Op::Schedule(_) => false,
        _ => panics && op.team() > Team::Unit,
    }
}
