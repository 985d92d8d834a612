//! Keeps a cube in one piece for as long as it may have to vote.
//!
//! After the last barrier of a turn, units may go different ways: some `continue`, some `return`. A
//! barrier that a later pass puts there would not be reached by all. So a unit only notes such an exit,
//! and takes it once it is out of every construct that holds a barrier. What is left are exits that
//! skip a barrier, and by the rule of barriers the whole cube agrees on those.

use super::deferred_exits::{ExitFlags, exits_from};
use super::scopes;
use crate::analysis::{Dependence, Divergence};
use crate::rewrite::Rewriter;
use crate::{Inst, Kernel, Label, MemoryId, Op, Region, Team, holds, walk};

pub(super) fn postpone(kernel: &mut Kernel) {
    if holds(&kernel.body, is_barrier) {
        let pass = Pass { uniformity: Dependence::uniformity(kernel) };
        Rewriter::run(kernel, |out, body| pass.region(out, body, &mut Owner::new(Kind::Kernel)));
        scopes::repair(kernel);
    }
}

pub(super) fn is_barrier(op: &Op) -> bool {
    op.team() == Team::Cube
}

/// A construct that holds a barrier.
struct Owner {
    kind: Kind,
    /// The exits that units have noted in it.
    noted: ExitFlags,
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
        Self { kind, noted: ExitFlags::default() }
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
}

/// Consecutive instructions without a barrier.
#[derive(Default)]
struct Run {
    insts: Region,
    /// The distinct exits from them that only some units may take.
    divergent: Vec<Op>,
}

impl Run {
    /// Writes it as a block, which a unit leaves in place of each exit, after setting `left`.
    fn defer(self, out: &mut Rewriter<'_>, owner: &mut Owner, left: Option<MemoryId>) {
        let (label, exits) = (out.kernel.new_label(), exits_from(&self.insts));
        let body = out.region(|out| {
            out.expand(self.insts, &mut |out, inst| {
                if !exits.contains(&inst.op) {
                    return out.push(inst);
                }
                owner.note(out, &inst.op);
                left.into_iter().for_each(|left| out.set(left, true));
                out.effect(Op::Break(label), &[]);
            });
        });
        out.effect(Op::Block(label, body), &[]);
    }
}

struct Pass {
    uniformity: Dependence,
}

impl Pass {
    fn region(&self, out: &mut Rewriter<'_>, region: Region, owner: &mut Owner) {
        let (mut insts, mut run) = (region.into_iter(), Run::default());
        while let Some(inst) = insts.next() {
            if !inst.holds(is_barrier) {
                self.append(&mut run, inst);
            } else if run.divergent.len() > 1 {
                // Units agree on whether they skip the barrier, but not on where they go.
                let left = out.variable_from("left", false);
                run.defer(out, owner, Some(left));
                let has_left = out.get(left);
                let (stays, rest) = (out.not(has_left), [inst].into_iter().chain(insts).collect());
                return out.when(stays, |out| self.region(out, rest, owner));
            } else {
                out.extend(run.insts);
                run = self.with_barrier(out, inst);
            }
        }
        let can_stay = match (owner.kind, &run.divergent[..]) {
            (Kind::Kernel, _) | (_, []) => true,
            // It skips the next turn's barriers.
            (Kind::Loop(own), [exit]) => *exit != Op::Continue(own),
            _ => false,
        };
        if can_stay { out.extend(run.insts) } else { run.defer(out, owner, None) }
    }

    fn append(&self, run: &mut Run, inst: Inst) {
        let exits = exits_from(core::slice::from_ref(&inst));
        walk(core::slice::from_ref(&inst), &mut |inner| {
            if exits.contains(&inner.op)
                && self.uniformity.of_control(inner) != Divergence::None
                && !run.divergent.contains(&inner.op)
            {
                run.divergent.push(inner.op.clone());
            }
        });
        run.insts.push(inst);
    }

    /// Writes an instruction, and gives the start of the next run: the exits that were noted in it.
    fn with_barrier(&self, out: &mut Rewriter<'_>, mut inst: Inst) -> Run {
        let mut owner = Owner::new(match inst.op {
            Op::Block(label, _) => Kind::Block(label),
            Op::Loop(label, _) => Kind::Loop(label),
            _ => Kind::Branch,
        });
        let own_break = if let Kind::Loop(own) = owner.kind { Some(Op::Break(own)) } else { None };
        let is_own = |(exit, _): &(Op, MemoryId)| Some(exit) == own_break.as_ref();
        out.inside(&mut inst, |out, inner| {
            self.region(out, inner, &mut owner);
            if let Some((exit, flag)) = owner.noted.0.iter().find(|noted| is_own(noted)) {
                out.when_set(*flag, |out| out.effect(exit.clone(), &[]));
            }
        });
        owner.noted.0.iter().for_each(|&(_, flag)| out.set(flag, false));
        out.push(inst);
        let mut divergent = Vec::new();
        let insts = out.region(|out| {
            for (exit, flag) in owner.noted.0.into_iter().filter(|noted| !is_own(noted)) {
                out.when_set(flag, |out| out.effect(exit.clone(), &[]));
                divergent.push(exit);
            }
        });
        Run { insts, divergent }
    }
}
