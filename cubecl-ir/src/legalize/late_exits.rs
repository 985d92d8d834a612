//! Keeps a cube in one piece for as long as it may have to vote.
//!
//! After the last barrier of a turn, units may go different ways: some `continue`, some `return`. A
//! barrier that a later pass puts there would not be reached by all. So a unit only notes such an exit,
//! and takes it once it is out of every construct that holds a barrier. What is left are exits that
//! are sure to skip a barrier, and by the rule of barriers the whole cube agrees on those. `polls` has
//! the answer to those that may or may not skip one.

use core::slice::from_ref;

use super::deferred_exits::{ExitFlags, exits_from, leave_block};
use super::mailbox::Mailbox;
use super::polls::{Poll, reaches_barrier, without_barriers};
use super::scopes;
use crate::analysis::{Dependence, Divergence};
use crate::rewrite::Rewriter;
use crate::{Inst, Kernel, Label, MemoryId, Op, Operand, Region, holds, walk};

pub(super) fn postpone(kernel: &mut Kernel, mailbox: &Mailbox) {
    if holds(&kernel.body, Op::is_barrier) {
        let mut pass = Pass { uniformity: Dependence::uniformity(kernel), mailbox, poll: None };
        Rewriter::run(kernel, |out, body| {
            let body = out.region(|out| pass.region(out, body, &mut Owner::new(Kind::Kernel)));
            pass.poll.into_iter().for_each(|poll| poll.prologue(out));
            out.extend(body);
        });
        scopes::repair(kernel);
    }
}

/// A construct that holds a barrier.
struct Owner {
    kind: Kind,
    /// The exits that units have noted in it.
    noted: ExitFlags,
    /// Whether it is a loop whose turns are sure to reach a barrier.
    turns_reach_barrier: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Branch,
    Block(Label),
    Loop(Label),
}

impl Owner {
    fn new(kind: Kind) -> Self {
        Self { kind, noted: ExitFlags::default(), turns_reach_barrier: false }
    }

    /// Notes an exit for a unit that is about to go to the end of the region.
    fn note(&mut self, out: &mut Rewriter<'_>, exit: &Op) {
        let mut set = |exit: &Op| {
            let flag = self.noted.of(out, exit);
            out.set(flag, true);
        };
        match self.kind {
            Kind::Block(own) if *exit == Op::Break(own) => {}
            Kind::Loop(own) if *exit == Op::Continue(own) => {}
            Kind::Loop(own) if *exit != Op::Break(own) => {
                set(&Op::Break(own));
                set(exit);
            }
            _ => set(exit),
        }
    }

    /// Writes instructions without a barrier. In place of each exit from them, a unit notes it, sets
    /// `left` and skips to their end.
    fn defer(&mut self, out: &mut Rewriter<'_>, insts: Region, left: Option<MemoryId>) {
        let (label, exits) = (out.kernel.new_label(), exits_from(&insts));
        leave_block(out, label, insts, &exits, &mut |out, exit| {
            self.note(out, exit);
            left.into_iter().for_each(|left| out.set(left, true));
        });
    }
}

/// Consecutive instructions without a barrier.
#[derive(Default)]
struct Run {
    insts: Region,
    /// The exits from them that only some units may take, once for each instruction that has them.
    divergent: Vec<Op>,
}

fn unless_set(out: &mut Rewriter<'_>, flag: MemoryId, then: impl FnOnce(&mut Rewriter<'_>)) {
    let is_set = out.get(flag);
    let is_clear = out.not(is_set);
    out.when(is_clear, then);
}

struct Pass<'a> {
    uniformity: Dependence,
    mailbox: &'a Mailbox,
    poll: Option<Poll>,
}

impl Pass<'_> {
    fn region(&mut self, out: &mut Rewriter<'_>, region: Region, owner: &mut Owner) {
        let (mut insts, mut run) = (region.into_iter(), Run::default());
        // Set in the units that have noted an exit. They still attend the polls of this region.
        let mut left = None;
        while let Some(inst) = insts.next() {
            if !inst.holds(Op::is_barrier) {
                self.append(&mut run, inst);
                continue;
            }
            let is_whole = left.is_none() && run.divergent.is_empty();
            let agrees = is_whole || reaches_barrier([&inst].into_iter().chain(insts.as_slice()));
            if agrees && left.is_none() && run.divergent.len() <= 1 {
                out.extend(run.insts);
                run = self.with_barrier(out, inst);
                continue;
            }
            let left = *left.get_or_insert_with(|| out.variable_from("left", false));
            unless_set(out, left, |out| owner.defer(out, run.insts, Some(left)));
            if agrees {
                // Units agree on whether they skip the barrier, but not on which exit they take.
                let rest = [inst].into_iter().chain(insts).collect();
                return unless_set(out, left, |out| self.region(out, rest, owner));
            }
            let has_left = out.get(left);
            run = self.construct(out, Kind::Branch, |this, out, branch| {
                this.polled_branch(out, has_left, [Vec::new(), vec![inst]], branch);
            });
        }
        let can_stay = match (owner.kind, &run.divergent[..]) {
            (Kind::Kernel, _) | (_, []) => true,
            (Kind::Loop(own), [exit]) => owner.turns_reach_barrier && *exit != Op::Continue(own),
            _ => false,
        };
        match left {
            Some(left) => unless_set(out, left, |out| owner.defer(out, run.insts, None)),
            None if can_stay => out.extend(run.insts),
            None => owner.defer(out, run.insts, None),
        }
    }

    fn append(&self, run: &mut Run, inst: Inst) {
        let (exits, first) = (exits_from(from_ref(&inst)), run.divergent.len());
        walk(from_ref(&inst), &mut |inner| {
            if exits.contains(&inner.op)
                && self.uniformity.of_control(inner) != Divergence::None
                && !run.divergent[first..].contains(&inner.op)
            {
                run.divergent.push(inner.op.clone());
            }
        });
        run.insts.push(inst);
    }

    /// Writes an instruction, and gives the start of the next run.
    fn with_barrier(&mut self, out: &mut Rewriter<'_>, mut inst: Inst) -> Run {
        let kind = match inst.op {
            Op::Block(label, _) => Kind::Block(label),
            Op::Loop(label, _) => Kind::Loop(label),
            _ => Kind::Branch,
        };
        out.location = inst.location;
        self.construct(out, kind, |this, out, owner| match inst.op {
            Op::Loop(label, _) => this.repeat(out, inst, label, owner),
            Op::If { then, otherwise }
                if this.uniformity.of(inst.args[0]) != Divergence::None
                    && !(reaches_barrier(&then) || reaches_barrier(&otherwise)) =>
            {
                this.polled_branch(out, inst.args[0], [then, otherwise], owner);
            }
            _ => {
                out.inside(&mut inst, |out, inner| this.region(out, inner, owner));
                out.push(inst);
            }
        })
    }

    /// Writes a construct, and gives a run that takes the exits that were noted in it.
    fn construct(
        &mut self,
        out: &mut Rewriter<'_>,
        kind: Kind,
        write: impl FnOnce(&mut Self, &mut Rewriter<'_>, &mut Owner),
    ) -> Run {
        let mut owner = Owner::new(kind);
        let written = out.region(|out| write(self, out, &mut owner));
        owner.noted.0.iter().for_each(|&(_, flag)| out.set(flag, false));
        out.extend(written);
        let mut onward = owner.noted.0;
        onward.retain(|(exit, _)| exit.target().is_none_or(|label| kind != Kind::Loop(label)));
        let insts = out.region(|out| {
            for (exit, flag) in &onward {
                out.when_set(*flag, |out| out.effect(exit.clone(), &[]));
            }
        });
        Run { insts, divergent: onward.into_iter().map(|(exit, _)| exit).collect() }
    }

    /// Writes a loop, which units that have noted an exit leave at the end of the turn.
    fn repeat(&mut self, out: &mut Rewriter<'_>, mut inst: Inst, label: Label, owner: &mut Owner) {
        owner.turns_reach_barrier = reaches_barrier([&inst]);
        let original = (!owner.turns_reach_barrier).then(|| inst.clone());
        let leave = |out: &mut Rewriter<'_>| out.effect(Op::Break(label), &[]);
        out.inside(&mut inst, |out, body| {
            self.region(out, body, owner);
            let Some(leaves) = owner.noted.find(&Op::Break(label)) else { return };
            let Some(original) = &original else { return out.when_set(leaves, leave) };
            let is_leaving = out.get(leaves);
            let any_leaves = self.any(out, is_leaving);
            out.when(any_leaves, |out| {
                let other_turns = without_barriers(out, from_ref(original));
                unless_set(out, leaves, |out| owner.defer(out, other_turns, None));
                leave(out);
            });
        });
        out.push(inst);
    }

    /// Writes a branch on which units may differ. Only a whole cube enters an arm with a barrier.
    fn polled_branch(
        &mut self,
        out: &mut Rewriter<'_>,
        condition: Operand,
        [then, otherwise]: [Region; 2],
        owner: &mut Owner,
    ) {
        if holds(&otherwise, Op::is_barrier) {
            let copy = without_barriers(out, &otherwise);
            let any_stays_out = self.any(out, condition);
            let apart = out.region(|out| self.polled_branch(out, condition, [then, copy], owner));
            let together = out.region(|out| self.region(out, otherwise, owner));
            out.branch(any_stays_out, apart, together);
        } else if holds(&then, Op::is_barrier) {
            let opposite = out.not(condition);
            self.polled_branch(out, opposite, [otherwise, then], owner);
        } else {
            let branch = out.region(|out| out.branch(condition, then, otherwise));
            owner.defer(out, branch, None);
        }
    }

    fn any(&mut self, out: &mut Rewriter<'_>, condition: Operand) -> Operand {
        self.poll.get_or_insert_with(|| Poll::new(out, self.mailbox)).any(out, condition)
    }
}
