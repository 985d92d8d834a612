//! Has a team stop together when one of its units panics.
//!
//! A unit that stopped alone would leave the others waiting at a barrier, or would break the plane's
//! matrix instructions. On NVIDIA's cards, the mere chance of it costs each later plane operation a
//! second copy, and the kernel its uniform registers.
//!
//! So where a team's operation may follow, the code between such operations is a *stretch*. A unit
//! that fails a check reports it and skips the rest of the stretch, so it touches no memory and runs
//! no loop afterwards. Then the team votes, and if any has failed they all stop, before they can read
//! what it left unwritten or branch on what it left uncomputed. A check that has the same outcome in
//! the whole team needs no vote.

use super::deferred_exits::{ExitFlags, exits_from};
use super::mailbox::{Mailbox, Subject, Word};
use super::{Barriers, scopes};
use crate::analysis::{Dependence, Divergence};
use crate::rewrite::Rewriter;
use crate::{
    Barrier, Binary, Compare, DType, Inst, Kernel, MemoryId, Op, Operand, Plane, Region, Sync,
    Team, holds, walk,
};

pub(super) fn stop_together(kernel: &mut Kernel, barriers: Barriers, mailbox: &Mailbox) {
    let team = if barriers == Barriers::SkipStopped { Team::Plane } else { Team::Cube };
    if holds(&kernel.body, |op| may_stop(op, team)) && holds(&kernel.body, |op| needs(op, team)) {
        let uniformity = Dependence::uniformity(kernel);
        let has_matrices = holds(&kernel.body, |op| matches!(op, Op::Cmma(_) | Op::Matrix(_)));
        let mut pass = Pass { team, barriers, has_matrices, uniformity, mailbox, ballot: None };
        Rewriter::run(kernel, |out, body| {
            let body = out.region(|out| pass.region(out, body, false));
            pass.prologue(out);
            out.extend(body);
        });
        scopes::repair(kernel);
    }
    if team == Team::Cube && holds(&kernel.body, |op| matches!(op, Op::Check(_))) {
        Rewriter::each(kernel, &mut |out, inst| expand_check(out, inst, &abort));
    }
}

pub(super) fn abort(out: &mut Rewriter<'_>) {
    out.effect(Op::Abort, &[]);
}

/// Writes a check as a branch that reports the panic and then does `stop`. Anything else stays.
pub(super) fn expand_check(out: &mut Rewriter<'_>, inst: Inst, stop: &dyn Fn(&mut Rewriter<'_>)) {
    let Op::Check(message) = inst.op else { return out.push(inst) };
    let fails = out.not(inst.args[0]);
    out.when(fails, |out| {
        out.effect(Op::Panic(message), &inst.args[1..]);
        stop(out);
    });
}

/// Whether an operation may stop a unit in a way that its team must vote on. So far an `Abort` only
/// ends a loop that waits. A plane needs no vote on that, since `rendezvous` counts its units.
fn may_stop(op: &Op, team: Team) -> bool {
    matches!(op, Op::Check(_)) || *op == Op::Abort && team == Team::Cube
}

/// Whether an operation needs all units of a team that are still running to have stayed together.
fn needs(op: &Op, team: Team) -> bool {
    match team {
        Team::Cube => op.is_barrier(),
        _ => matches!(op.team(), Team::Plane | Team::Warpgroup),
    }
}

fn cube_sync(op: &Op) -> Option<Sync> {
    match *op {
        Op::Sync(scope @ (Sync::Cube | Sync::Storage)) => Some(scope),
        _ => None,
    }
}

fn releases(op: &Op) -> bool {
    matches!(op, Op::Atomic(..))
        || matches!(op, Op::Barrier(Barrier::Arrive | Barrier::ArriveExpecting, _))
}

struct Pass<'a> {
    team: Team,
    barriers: Barriers,
    has_matrices: bool,
    uniformity: Dependence,
    mailbox: &'a Mailbox,
    ballot: Option<Ballot>,
}

/// How a cube votes.
#[derive(Clone, Copy)]
struct Ballot {
    /// The round in which a unit failed, or zero.
    failed_in: Word,
    /// Alternates between 1 and 2, so that a slow unit does not take a fast one's vote in the next
    /// round for one in its own.
    round: MemoryId,
}

impl Pass<'_> {
    /// `is_needed_later` says that an operation of the team may follow the region.
    fn region(&mut self, out: &mut Rewriter<'_>, region: Region, is_needed_later: bool) {
        let team = self.team;
        let last_need = region.iter().rposition(|inst| inst.holds(|op| needs(op, team)));
        let mut stretch = Vec::new();
        for (at, mut inst) in region.into_iter().enumerate() {
            if !is_needed_later && Some(at) > last_need {
                out.push(inst);
            } else if inst.op.is_exit() || inst.holds(|op| op.team() >= team) {
                if self.vote_after(out, core::mem::take(&mut stretch), Some(&inst.op)) {
                    continue;
                }
                let repeats = matches!(inst.op, Op::Loop(..));
                let is_needed =
                    is_needed_later || Some(at) < last_need || repeats && Some(at) == last_need;
                out.inside(&mut inst, |out, inner| self.region(out, inner, is_needed));
                out.push(inst);
            } else if !stretch.is_empty() || self.may_split_team(&inst) {
                stretch.push(inst);
            } else {
                out.push(inst);
            }
        }
        self.vote_after(out, stretch, None);
    }

    /// Whether some units of a team could stop in an instruction while others go on.
    fn may_split_team(&self, inst: &Inst) -> bool {
        let mut splits = false;
        walk(core::slice::from_ref(inst), &mut |inst| {
            // Each unit looks for a panic by itself, so an `Abort` has no uniform outcome.
            splits |= may_stop(&inst.op, self.team)
                && (inst.op == Op::Abort || self.uniformity.splits(inst, self.team));
        });
        splits
    }

    /// Whether the team can vote after a stretch, and gains from it.
    fn votes_on(&self, stretch: &[Inst], next: Option<&Op>) -> bool {
        // `late_exits` has kept a cube together.
        if self.team == Team::Cube {
            return true;
        }
        let is_together = self.uniformity.of_control(&stretch[0]) <= Divergence::Planes
            || next.is_some_and(|op| op.team() >= Team::Plane) && exits_from(stretch).is_empty();
        // A stretch costs registers. It gains nothing before a barrier, which gathers the plane anyway,
        // or around a loop that waits, after which the assembler cannot know it to be together.
        let gains = next.and_then(cube_sync).is_none() && !holds(stretch, |op| *op == Op::AnyPanic);
        is_together && (gains || self.has_matrices)
    }

    /// Writes a stretch and its vote. Gives whether the vote took the place of the next operation.
    fn vote_after(
        &mut self,
        out: &mut Rewriter<'_>,
        mut stretch: Region,
        next: Option<&Op>,
    ) -> bool {
        let team = self.team;
        let own_barrier = next.and_then(cube_sync).filter(|_| team == Team::Cube);
        // Units that are not in the stretch yet may be waiting for a lock or a barrier that it releases.
        let precedes_vote = |op: &Op| may_stop(op, team) || releases(op);
        let Some(last) = stretch.iter().rposition(|inst| inst.holds(precedes_vote)) else {
            return false;
        };
        if !self.votes_on(&stretch, next) {
            out.extend(stretch);
            return false;
        }
        let rest = if own_barrier.is_some() { Vec::new() } else { stretch.split_off(last + 1) };
        out.location = stretch[last].location;
        if let ([Inst { op: Op::Check(message), args, .. }], Team::Plane) = (&stretch[..], team) {
            let fails = out.not(args[0]);
            let any_fails = self.vote(out, fails, None);
            out.when(any_fails, |out| {
                out.when(fails, |out| out.effect(Op::Panic(*message), &args[1..]));
                abort(out);
            });
        } else {
            self.skip_and_vote(out, stretch, own_barrier);
        }
        out.extend(rest);
        own_barrier.is_some()
    }

    fn skip_and_vote(&mut self, out: &mut Rewriter<'_>, stretch: Region, barrier: Option<Sync>) {
        let (label, panicked) = (out.kernel.new_label(), out.variable_from("panicked", false));
        let skip = |out: &mut Rewriter<'_>| {
            out.set(panicked, true);
            out.effect(Op::Break(label), &[]);
        };
        // Every unit must attend the vote before it goes elsewhere.
        let mut exits = exits_from(&stretch);
        exits.retain(|exit| *exit != Op::Abort);
        let body = out.region(|out| {
            out.expand(stretch, &mut |out, inst| match inst.op {
                Op::Abort => skip(out),
                _ => expand_check(out, inst, &skip),
            });
        });
        let deferred = ExitFlags::defer(out, label, body, &exits);
        let failed = out.get(panicked);
        let any_failed = self.vote(out, failed, barrier);
        out.when(any_failed, abort);
        for (exit, flag) in deferred.0 {
            out.when_set(flag, |out| out.effect(exit, &[]));
        }
    }

    /// Whether any unit of the team has failed. A cube also passes the kernel's own barrier.
    fn vote(&mut self, out: &mut Rewriter<'_>, failed: Operand, barrier: Option<Sync>) -> Operand {
        if self.team == Team::Plane {
            return out.compute(Op::Plane(Plane::Reduce(Binary::Or)), &[failed], DType::Bool);
        }
        let Ballot { failed_in, round } = *self.ballot.get_or_insert_with(|| Ballot {
            failed_in: self.mailbox.word(out, Subject::Panic),
            round: out.variable("vote_round", DType::U32),
        });
        let now = out.get(round);
        out.when(failed, |out| failed_in.store(out, now));
        let is_proved = self.barriers == Barriers::NeedProof;
        if !is_proved || barrier == Some(Sync::Storage) {
            out.effect(Op::Sync(barrier.unwrap_or(Sync::Cube)), &[]);
        }
        let seen = if is_proved { failed_in.load_together(out) } else { failed_in.load(out) };
        let next = out.binary(Binary::Sub, 3.into(), now);
        let any_failed = out.compare(Compare::Eq, seen, now);
        out.set(round, next);
        any_failed
    }

    fn prologue(&self, out: &mut Rewriter<'_>) {
        if let Some(Ballot { failed_in, round }) = self.ballot {
            out.set(round, 1);
            failed_in.store(out, 0);
            out.effect(Op::Sync(Sync::Cube), &[]);
        }
    }
}
