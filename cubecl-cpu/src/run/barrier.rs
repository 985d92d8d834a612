//! Barriers that count arrivals and bytes.

use std::collections::VecDeque;

use cubecl_ir::{Barrier, MemoryId};
use cubecl_runtime::{AccessKind, CheckKind};

use super::flight::Actor;
use super::group::{Group, State};
use super::transfer::BoxCopy;
use super::{Fault, Outcome, Worker};
use crate::mask::Mask;
use crate::program::{Action, Step};

/// A barrier: the index of its cube in the cluster, its memory, and its element there.
pub(crate) type BarrierId = (usize, MemoryId, usize);

/// The most places that a report of a deadlock names.
const MAX_PLACES: usize = 4;

#[derive(Default)]
pub(super) struct Phases {
    /// What each phase takes.
    arrivals: u32,
    /// The number of the current phase, and the arrivals and bytes that it lacks.
    number: u64,
    lacking: u32,
    bytes: i64,
    pub loads: VecDeque<BoxCopy>,
}

impl Worker<'_> {
    /// Says whether the group goes on.
    pub(super) fn barrier(
        &mut self,
        group: &mut Group,
        step: &Step,
        (op, memory): (Barrier, MemoryId),
    ) -> Outcome<bool> {
        let mut blocked = Mask::NONE;
        // Neighbouring lanes mostly wait for the same thing.
        let mut last_wait = None;
        for lane in group.mask.lanes() {
            let (actor, input) =
                (group.actor(lane), |at| group.registers.get(step.inputs[at], lane));
            let own = (group.cube, memory, input(0) as usize);
            match op {
                Barrier::Init => {
                    self.within((AccessKind::Write, actor), memory, input(0), 1)?;
                    self.check(|checker, worker| checker.await_turn(worker))?;
                    let arrivals = input(1) as u32;
                    let phases = Phases { arrivals, lacking: arrivals, ..Phases::default() };
                    self.cubes[own.0].flights.barriers.insert((memory, own.2), phases);
                }
                Barrier::Arrive => self.arrive(actor, own, 0)?,
                Barrier::ArriveExpecting => self.arrive(actor, own, input(1) as i64)?,
                Barrier::ArriveInCube => {
                    self.arrive(actor, (input(1) as usize, memory, own.2), 0)?
                }
                Barrier::Wait => {
                    let wait = (own, input(1) & 1);
                    let is_over = match last_wait {
                        Some((last, is_over)) if last == wait => is_over,
                        _ => self.settle(actor, own)? & 1 != wait.1,
                    };
                    last_wait = Some((wait, is_over));
                    if !is_over {
                        blocked = blocked | Mask::only(lane);
                    }
                }
            }
        }
        if !blocked.is_empty() {
            group.pc -= 1;
            self.groups.extend(group.keep_only(blocked));
            group.state = State::Waiting;
        }
        Ok(blocked.is_empty())
    }

    pub(super) fn phases(&mut self, actor: Actor, id: BarrierId) -> Outcome<&mut Phases> {
        let (cube, memory, index) = id;
        if !self
            .cubes
            .get(cube)
            .is_some_and(|it| it.flights.barriers.contains_key(&(memory, index)))
        {
            let note = format!("the cluster's cube {cube} has not set this barrier up");
            let accesses = [(AccessKind::Atomic, actor)];
            return Err(self.fault(CheckKind::UninitializedRead, (memory, index), &accesses, note));
        }
        Ok(self.cubes[cube].flights.barriers.entry((memory, index)).or_default())
    }

    fn arrive(&mut self, actor: Actor, id: BarrierId, bytes: i64) -> Outcome {
        if self.phases(actor, id)?.lacking == 0 {
            self.settle(actor, id)?;
        }
        let phases = self.phases(actor, id)?;
        if phases.lacking == 0 {
            let note = format!("it arrives once too often: {}", phases.state());
            let accesses = [(AccessKind::Atomic, actor)];
            return Err(self.fault(CheckKind::Divergence, (id.1, id.2), &accesses, note));
        }
        (phases.lacking, phases.bytes) = (phases.lacking - 1, phases.bytes + bytes);
        self.check(|checker, _| checker.arrive(actor, id))?;
        self.advance(actor, id)
    }

    /// Ends the current phase if it lacks nothing, and has the waiting groups look again.
    pub(super) fn advance(&mut self, actor: Actor, id: BarrierId) -> Outcome {
        let phases = self.phases(actor, id)?;
        let (has_all, is_over) = (phases.lacking == 0, phases.bytes == 0);
        if has_all && is_over {
            (phases.number, phases.lacking) = (phases.number + 1, phases.arrivals);
            self.check(|checker, _| checker.end_phase(id))?;
        }
        self.has_signal |= has_all;
        Ok(())
    }

    /// Lands loads for as long as the phase lacks only bytes, and gives the current phase's number.
    fn settle(&mut self, actor: Actor, id: BarrierId) -> Outcome<u64> {
        loop {
            let phases = self.phases(actor, id)?;
            let lacks_only_bytes = phases.lacking == 0;
            let Some(load) = phases.loads.pop_front_if(|_| lacks_only_bytes) else {
                return Ok(phases.number);
            };
            self.phases(actor, id)?.bytes -= self.land(&load, id)? as i64;
            self.advance(actor, id)?;
        }
    }

    /// Wakes the groups that wait at barriers that may have changed. It fails if nothing else can.
    pub(super) fn wake(&mut self) -> Outcome {
        let has_signal = core::mem::take(&mut self.has_signal);
        let is_waiting = |group: &Group| group.state == State::Waiting;
        if has_signal {
            let waiting = self.groups.iter_mut().filter(|group| is_waiting(group));
            waiting.for_each(|group| group.state = State::Ready);
        }
        let is_stuck = self.groups.iter().all(|group| group.state != State::Ready);
        if is_stuck && self.groups.iter().any(is_waiting) { Err(self.deadlock()) } else { Ok(()) }
    }

    #[cold]
    fn deadlock(&self) -> Box<Fault> {
        let mut groups = Vec::from_iter(&self.groups);
        groups.sort_by_key(|group| {
            (group.state != State::Waiting, group.cube, group.first_running())
        });
        let (mut accesses, mut notes, mut first) = (Vec::<(_, Actor)>::new(), Vec::new(), None);
        for group in groups {
            if accesses.len() == MAX_PLACES || accesses.iter().any(|(_, it)| it.pc == group.pc) {
                continue;
            }
            let (step, unit) = (&self.program.steps[group.pc as usize], group.first_running());
            accesses.push((AccessKind::Wait, Actor { cube: group.cube, unit, pc: group.pc }));
            if let Action::Barrier(_, memory) = step.action {
                let index = group.registers.get(step.inputs[0], unit - group.first_unit) as usize;
                let state = self.cubes[group.cube].flights.barriers[&(memory, index)].state();
                notes.push(format!("unit {unit} waits at barrier {index}, where {state}"));
                first.get_or_insert((memory, index));
            }
        }
        let place = first.expect("a group waits at a barrier");
        self.fault(CheckKind::Deadlock, place, &accesses, notes.join("; "))
    }
}

impl Phases {
    fn state(&self) -> String {
        let Self { arrivals, number, lacking, bytes, .. } = self;
        match bytes {
            _ if *lacking > 0 => format!("phase {number} lacks {lacking} of {arrivals} arrivals"),
            0.. => format!("phase {number} expects {bytes} bytes that nothing loads"),
            _ => format!("phase {number} has had {} more bytes than it expects", -bytes),
        }
    }
}
