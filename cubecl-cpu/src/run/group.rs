//! Units that run in lockstep, and how they diverge and reconverge.

use core::ops::Range;

use super::Actor;
use crate::mask::Mask;
use crate::program::Pc;
use crate::registers::{Reg, Registers};

/// An entry of the reconvergence stack: lanes that have jumped ahead to a step, and wait there.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Path {
    pub pc: Pc,
    pub mask: Mask,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum State {
    Ready,
    /// It waits for the rest of its cube at a barrier.
    AtBarrier,
    /// It waits for a phase of a barrier in shared memory.
    Waiting,
    /// It waits at a plane operation for lanes that were split off.
    Converging,
    /// It was converging, but those lanes will not come, so it runs the operation without them.
    Diverged,
    Done,
}

/// Consecutive units of a cube, or what a split left of them. Lane 0 is unit `first_unit`.
///
/// The lanes that are furthest behind run, and take up the others as they reach them. If they
/// have to wait for one of those, the group splits in two, each with its own registers.
pub(crate) struct Group {
    /// The index of its cube in the cluster.
    pub cube: usize,
    pub first_unit: usize,
    pub(super) registers: Registers,
    pub state: State,
    pub pc: Pc,
    /// The running lanes.
    pub mask: Mask,
    /// The chunks that hold them.
    pub chunks: Range<usize>,
    /// The reconvergence stack, which holds the other lanes. The nearest step is last.
    pub parked: Vec<Path>,
    /// Where the nearest of them is.
    pub next_parked: Pc,
    /// Whether other groups may hold some of its units.
    pub is_split: bool,
    /// What was running when it last used up its turn. If that recurs, the lanes may be spinning.
    pub last_yield: Option<(Pc, Mask)>,
}

impl Group {
    pub(super) fn new(cube: usize, first_unit: usize, mask: Mask, registers: Registers) -> Self {
        Self {
            cube,
            first_unit,
            registers,
            state: State::Ready,
            pc: 0,
            mask,
            chunks: mask.chunks(),
            parked: Vec::new(),
            next_parked: Pc::MAX,
            is_split: false,
            last_yield: None,
        }
    }

    /// The running lanes in which a `bool` is true.
    #[inline(always)]
    pub fn truth(&self, register: Reg) -> Mask {
        self.registers.truth(register, self.mask, self.chunks.start..self.chunks.end)
    }

    /// The first running unit.
    pub fn first_running(&self) -> usize {
        self.first_unit + self.mask.first().unwrap_or(0)
    }

    /// The running units.
    pub fn units(&self) -> impl Iterator<Item = usize> + Clone {
        self.mask.lanes().map(|lane| self.first_unit + lane)
    }

    /// A lane at the step that has just begun.
    pub fn actor(&self, lane: usize) -> Actor {
        Actor { cube: self.cube, unit: self.first_unit + lane, pc: self.pc - 1 }
    }

    /// The first running unit of a group that is not having its turn.
    pub fn waiter(&self) -> Actor {
        Actor { cube: self.cube, unit: self.first_running(), pc: self.pc }
    }

    pub fn parked_lanes(&self) -> Mask {
        self.parked.iter().fold(Mask::NONE, |all, path| all | path.mask)
    }

    pub fn set_mask(&mut self, mask: Mask) {
        (self.mask, self.chunks) = (mask, mask.chunks());
    }

    /// Sends some running lanes ahead to a later step.
    #[inline(always)]
    pub fn jump(&mut self, lanes: Mask, to: Pc) {
        if lanes.is_empty() {
            return;
        }
        let staying = self.mask - lanes;
        if staying.is_empty() && to <= self.next_parked {
            self.pc = to;
        } else {
            self.park(Path { pc: to, mask: lanes });
            if staying.is_empty() { self.resume() } else { self.set_mask(staying) }
        }
    }

    fn park(&mut self, path: Path) {
        let index = self.parked.partition_point(|other| other.pc > path.pc);
        match self.parked.get_mut(index) {
            Some(other) if other.pc == path.pc => other.mask = other.mask | path.mask,
            _ => self.parked.insert(index, path),
        }
        self.next_parked = self.next_parked.min(path.pc);
    }

    fn unpark(&mut self) -> Option<Path> {
        let path = self.parked.pop();
        self.next_parked = self.parked.last().map_or(Pc::MAX, |next| next.pc);
        path
    }

    /// Takes up the lanes that are parked at the current step.
    pub fn reconverge(&mut self) {
        if let Some(path) = self.unpark() {
            self.set_mask(self.mask | path.mask);
        }
    }

    /// Forgets the running lanes and runs the nearest parked ones.
    pub fn resume(&mut self) {
        match self.unpark() {
            Some(path) => {
                self.pc = path.pc;
                self.set_mask(path.mask);
            }
            None => self.state = State::Done,
        }
    }

    /// Keeps only some of the running lanes, and gives all other lanes as a group of their own.
    pub fn keep_only(&mut self, lanes: Mask) -> Option<Self> {
        let running = self.mask - lanes;
        if running.is_empty() && self.parked.is_empty() {
            return None;
        }
        let mut rest = Self::new(self.cube, self.first_unit, running, self.registers.clone());
        rest.pc = self.pc;
        rest.parked = core::mem::take(&mut self.parked);
        rest.next_parked = core::mem::replace(&mut self.next_parked, Pc::MAX);
        if running.is_empty() {
            rest.resume();
        }
        self.set_mask(lanes);
        (self.is_split, rest.is_split) = (true, true);
        Some(rest)
    }

    /// Whether both are parts of one group that wait at the same step.
    pub fn meets(&self, other: &Self) -> bool {
        matches!(self.state, State::AtBarrier | State::Converging)
            && (self.cube, self.first_unit, self.pc, self.state)
                == (other.cube, other.first_unit, other.pc, other.state)
    }

    /// Takes over a group that it [meets](Self::meets).
    pub fn absorb(&mut self, other: &Self) {
        self.registers.merge(&other.registers, &other.mask);
        self.set_mask(self.mask | other.mask);
    }
}
