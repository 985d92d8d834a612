//! Loops that may never end.
//!
//! In Rust, what follows an endless loop never runs, and a bounds check may rely on that. Vendors'
//! compilers assume that every loop without a side effect ends: they delete it, or move what
//! follows in front of it.

mod termination;
mod turn;

use hashbrown::HashSet;
use termination::Termination;
use turn::{Change, Turn};

use crate::rewrite::Rewriter;
use crate::{Binary, Compare, Effect, Inst, Kernel, Label, Op, Operand, holds};

fn has_loops(kernel: &Kernel) -> bool {
    holds(&kernel.body, |op| matches!(op, Op::Loop(..)))
}

/// Panics where a loop would repeat a turn that changed nothing.
pub fn panic_in_idle_loops(kernel: &mut Kernel) {
    use Effect::{Check, Exit, Load, Nest, Pure};
    let acts = |op: &Op| {
        !(matches!(op.effect(), Pure | Load | Check | Nest | Exit) || matches!(op, Op::Discard(_)))
    };
    if !has_loops(kernel) {
        return;
    }
    Rewriter::each(kernel, &mut |out, mut inst| {
        if let Op::Loop(label, body) = &inst.op
            && Turn::of(*label, body, &acts).is_some_and(|turn| turn.change == Change::None)
        {
            let message = out.message("this loop never ends: a turn changes nothing");
            out.before_next_turn(&mut inst, &|out| out.effect(Op::Check(message), &[false.into()]));
        }
        out.push(inst);
    });
}

/// Gives a side effect to each loop that is not known to end, which keeps compilers from assuming
/// that it does. It runs once in 2³² turns.
pub(crate) fn keep_endless_loops(kernel: &mut Kernel) {
    if !has_loops(kernel) {
        return;
    }
    let finite: HashSet<Label> = kernel.finite_loops.iter().copied().collect();
    Rewriter::each(kernel, &mut |out, inst| {
        let (may_not_end, body) = match &inst.op {
            Op::Loop(label, body) if !finite.contains(label) => {
                (Termination::new(out, body).may_not_end(*label), body)
            }
            _ => return out.push(inst),
        };
        if let Some(value) = may_not_end.value() {
            out.kernel.values[value.index()].name = Some("may_not_end");
        }
        if may_not_end == false.into() {
            out.push(inst);
        } else if may_not_end == true.into() || holds(body, prevents_copying) {
            count_turns(out, inst, may_not_end);
        } else {
            // A compiler does not unroll a loop with a side effect, so the usual case gets its own.
            let counted = out.copy(core::slice::from_ref(&inst)).remove(0);
            let then = out.region(|out| count_turns(out, counted, true.into()));
            out.branch(may_not_end, then, vec![inst]);
        }
    });
}

/// Units that work together must not be in different copies of a loop, and copies within copies
/// would multiply.
fn prevents_copying(op: &Op) -> bool {
    matches!(op.effect(), Effect::Collective | Effect::Asynchronous) || matches!(op, Op::Loop(..))
}

/// Writes a loop that counts its turns if `condition` holds, with a side effect when the count wraps.
fn count_turns(out: &mut Rewriter<'_>, mut inst: Inst, condition: Operand) {
    let turns = out.variable_from("turns", 0);
    let count = |out: &mut Rewriter<'_>| {
        let turn = out.get(turns);
        let (next, wraps) =
            (out.binary(Binary::Add, turn, 1), out.compare(Compare::Eq, turn, u32::MAX));
        out.when(wraps, |out| out.effect(Op::SideEffect, &[]));
        out.set(turns, next);
    };
    out.before_next_turn(&mut inst, &|out| match condition == true.into() {
        true => count(out),
        false => out.when(condition, count),
    });
    out.push(inst);
}
