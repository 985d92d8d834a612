//! Stops a unit at a failed check.
//!
//! Where no barrier can follow, the unit returns. Elsewhere it may not leave its cube waiting, so
//! the code between barriers is cut into *stretches*, and a unit that fails a check skips the rest
//! of its stretch. It thus touches no memory and runs no loop after the failure. Each stretch with
//! a check ends in a vote at a barrier, the program's own if one is next: if any unit has failed,
//! all return together, before they can read what it left unwritten or branch on what it left
//! uncomputed.
//!
//! Plane operations do not wait for a unit that has gone elsewhere. See [`super::waits`] for the
//! loops that could.

use core::slice::from_ref;

use cubecl_ir::{
    Atomic, Binary, Compare, DType, Inst, Kernel, Memory, MemoryId, Op, Region, Space, Sync, Unary,
    walk,
};

use super::waits::SILENT;
use super::{ExitFlags, Variable, compute, effect, expand, holds, when};

pub(super) fn lower(kernel: &mut Kernel, body: Region) -> Region {
    let mut pass = Pass { kernel, vote: None };
    let body = pass.region(body, false);
    let Some(Vote { failed, ballot, round }) = pass.vote else { return body };
    let clear = effect(Op::Atomic(Atomic::Store, ballot), &[0.into(), 0.into()]);
    let start = [failed.set(false), round.set(1), clear, effect(Op::Sync(Sync::Cube), &[])];
    start.into_iter().chain(body).collect()
}

struct Pass<'a> {
    kernel: &'a mut Kernel,
    vote: Option<Vote>,
}

#[derive(Clone, Copy)]
struct Vote {
    /// Whether this unit has failed.
    failed: Variable,
    /// The round in which a unit of the cube failed, or zero.
    ballot: MemoryId,
    /// Alternates between 1 and 2, so that a slow unit does not take a fast one's vote in the next
    /// round for one in its own.
    round: Variable,
}

impl Pass<'_> {
    fn region(&mut self, region: Region, barrier_follows: bool) -> Region {
        let holds_barrier = |inst: &Inst| holds(from_ref(inst), is_barrier);
        let barriers_end = region.iter().rposition(holds_barrier).map_or(0, |last| last + 1);
        let (mut out, mut stretch) = (Vec::with_capacity(region.len()), Vec::new());
        for (at, mut inst) in region.into_iter().enumerate() {
            if !barrier_follows && at >= barriers_end {
                out.extend(self.stop_at_checks(vec![inst], &[effect(Op::Return, &[])]));
            } else if is_barrier(&inst.op) && !stretch.is_empty() {
                self.vote_after(&mut stretch, Some(inst), &mut out);
            } else if holds_barrier(&inst) || inst.op.is_exit() {
                self.vote_after(&mut stretch, None, &mut out);
                let repeats = matches!(inst.op, Op::Loop(..));
                let follows = barrier_follows || repeats || at + 1 < barriers_end;
                for inner in inst.op.regions_mut() {
                    *inner = self.region(core::mem::take(inner), follows);
                }
                out.push(inst);
            } else if !stretch.is_empty() || holds(from_ref(&inst), |op| matches!(op, Op::Check(_)))
            {
                stretch.push(inst);
            } else {
                out.push(inst);
            }
        }
        self.vote_after(&mut stretch, None, &mut out);
        out
    }

    fn stop_at_checks(&mut self, mut region: Region, stop: &[Inst]) -> Region {
        expand(&mut region, &mut |mut inst, out| {
            let Op::Check(message) = inst.op else { return out.push(inst) };
            let ok = core::mem::replace(&mut inst.args[0], false.into());
            let failure = (message != SILENT).then_some(inst).into_iter().chain(stop.to_vec());
            let failed = compute(self.kernel, out, Op::Unary(Unary::Not), &[ok], DType::Bool);
            out.push(when(failed, failure.collect()));
        });
        region
    }

    /// Moves a stretch to `out`, followed by a vote.
    fn vote_after(&mut self, stretch: &mut Region, barrier: Option<Inst>, out: &mut Region) {
        if stretch.is_empty() {
            return;
        }
        let Vote { failed, ballot, round } = self.vote();
        let label = self.kernel.new_label();
        let skip = effect(Op::Break(label), &[]);
        let exits = self.defer_exits(stretch, &skip);
        let body = self.stop_at_checks(core::mem::take(stretch), &[failed.set(true), skip]);
        out.extend(exits.0.iter().map(|(_, flag)| flag.set(false)));
        out.push(effect(Op::Block(label, body), &[]));

        let kernel = &mut *self.kernel;
        let now = round.get(kernel, out);
        failed.guard(
            kernel,
            out,
            vec![effect(Op::Atomic(Atomic::Store, ballot), &[0.into(), now])],
        );
        out.push(barrier.unwrap_or_else(|| effect(Op::Sync(Sync::Cube), &[])));
        let cast = compute(kernel, out, Op::Atomic(Atomic::Load, ballot), &[0.into()], DType::U32);
        let any_failed = compute(kernel, out, Op::Compare(Compare::Eq), &[cast, now], DType::Bool);
        out.push(when(any_failed, vec![effect(Op::Return, &[])]));
        let next = compute(kernel, out, Op::Binary(Binary::Sub), &[3.into(), now], DType::U32);
        out.push(round.set(next));

        for (exit, flag) in exits.0 {
            flag.guard(kernel, out, vec![effect(exit, &[])]);
        }
    }

    /// Makes the exits from a stretch wait until after its vote, which every unit must attend.
    fn defer_exits(&mut self, stretch: &mut Region, skip: &Inst) -> ExitFlags {
        let mut own = Vec::new();
        walk(stretch, &mut |inst| {
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                own.push(label);
            }
        });
        let mut exits = ExitFlags::default();
        expand(stretch, &mut |inst, out| match inst.op {
            Op::Break(label) | Op::Continue(label) if own.contains(&label) => out.push(inst),
            ref exit if exit.is_exit() => {
                out.extend([exits.of(self.kernel, exit).set(true), skip.clone()]);
            }
            _ => out.push(inst),
        });
        exits
    }

    fn vote(&mut self) -> Vote {
        let kernel = &mut *self.kernel;
        *self.vote.get_or_insert_with(|| Vote {
            failed: Variable::new(kernel, "panicked", DType::Bool),
            ballot: kernel.new_memory(Memory {
                name: "panic_round".into(),
                ty: DType::U32,
                space: Space::Shared { len: 1, align: 4 },
                atomic: true,
            }),
            round: Variable::new(kernel, "vote_round", DType::U32),
        })
    }
}

fn is_barrier(op: &Op) -> bool {
    matches!(op, Op::Sync(Sync::Cube | Sync::Storage))
}
