//! Barriers that count arrivals and bytes.

use std::collections::VecDeque;

use cubecl_ir::{Barrier, MemoryId};
use cubecl_runtime::{AccessKind, CheckKind};

use super::group::{Group, State};
use super::transfer::BoxCopy;
use super::{Actor, Event, Fault, Outcome, Worker};
use crate::mask::Mask;
use crate::program::{Action, Step};

/// A barrier: the index of its cube in the cluster, its memory, and its element there.
pub(crate) type BarrierId = (usize, MemoryId, usize);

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
                    self.within(actor.access(AccessKind::Write, memory), input(0), 1)?;
                    self.notify(Event::BarrierInit)?;
                    let arrivals = input(1) as u32;
                    let phases = Phases { arrivals, lacking: arrivals, ..Phases::default() };
                    self.cubes[own.0].flights.barriers.insert((memory, own.2), phases);
                }
                Barrier::Arrive => self.arrive(actor, own, 0)?,
                Barrier::ArriveExpecting => self.arrive(actor, own, input(1) as i64)?,
                Barrier::ArriveInCube => {
                    self.arrive(actor, (input(1) as usize, memory, own.2), 0)?
                }
                Barrier::Wait | Barrier::WaitOrAbort { .. } => {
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
            self.suspend(group, blocked, State::Waiting);
        }
        Ok(blocked.is_empty())
    }

    pub(super) fn phases(&mut self, actor: Actor, id: BarrierId) -> Outcome<&mut Phases> {
        let (cube, memory, index) = id;
        let barriers = self.cubes.get(cube).map(|it| &it.flights.barriers);
        if !barriers.is_some_and(|all| all.contains_key(&(memory, index))) {
            let note = format!("the cluster's cube {cube} has not set this barrier up");
            let access = actor.access(AccessKind::Atomic, memory);
            return Err(self.view().fault(CheckKind::UninitializedRead, access, index, &note));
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
            let access = actor.access(AccessKind::Atomic, id.1);
            return Err(self.view().fault(CheckKind::Divergence, access, id.2, &note));
        }
        (phases.lacking, phases.bytes) = (phases.lacking - 1, phases.bytes + bytes);
        self.notify(Event::Arrival(actor, id))?;
        self.advance(actor, id)
    }

    /// Ends the current phase if it lacks nothing, and has the waiting groups look again.
    pub(super) fn advance(&mut self, actor: Actor, id: BarrierId) -> Outcome {
        let phases = self.phases(actor, id)?;
        let (has_all, is_over) = (phases.lacking == 0, phases.bytes == 0);
        if has_all && is_over {
            (phases.number, phases.lacking) = (phases.number + 1, phases.arrivals);
            self.notify(Event::PhaseEnded(id))?;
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
        let awaited = |group: &Group| {
            let step = &self.program.steps[group.pc as usize];
            let Action::Barrier(_, memory) = step.action else { return None };
            let index = group.registers.get(step.inputs[0], group.mask.first()?);
            Some((group.pc, (memory, index as usize)))
        };
        let explain = |&(by, at @ (memory, index)): &(Actor, (MemoryId, usize))| {
            let state = self.cubes[by.cube].flights.barriers[&at].state();
            let name = &self.program.kernel[memory].name;
            format!("unit {} waits at `{name}[{index}]`, where {state}", by.unit)
        };
        let note = |waits: &[_]| Vec::from_iter(waits.iter().map(explain)).join("; ");
        self.view().deadlock(State::Waiting, awaited, note)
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
