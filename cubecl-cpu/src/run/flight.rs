//! Operations that have been started and have not taken effect.
//!
//! Each takes effect as late as it may, at the wait that covers it, so that a kernel that lacks a
//! wait computes with stale values.

use core::ops::Range;
use std::collections::{BTreeMap, VecDeque};

use cubecl_ir::MemoryId;
use cubecl_runtime::{AccessKind, CheckKind};

use super::barrier::Phases;
use super::group::Group;
use super::transfer::{BoxCopy, LineCopy};
use super::warpgroup::Multiplication;
use super::{Fault, Worker};
use crate::program::Pc;

/// A unit at a step.
#[derive(Clone, Copy)]
pub(crate) struct Actor {
    /// The index of its cube in the cluster.
    pub cube: usize,
    pub unit: usize,
    pub pc: Pc,
}

/// Some elements of a shared memory of one cube of the cluster.
#[derive(Clone, Copy)]
pub(crate) struct Area<'a> {
    pub cube: usize,
    pub memory: MemoryId,
    pub runs: &'a [Range<usize>],
}

/// What one cube has in flight.
#[derive(Default)]
pub(crate) struct Flights {
    /// By unit.
    pub(super) copies: Queues<LineCopy>,
    /// By unit.
    pub(super) stores: Queues<BoxCopy>,
    /// By plane.
    pub(super) products: Queues<Multiplication>,
    pub(super) barriers: BTreeMap<(MemoryId, usize), Phases>,
}

/// For each owner, how many groups it has committed, and its operations with their groups.
pub(super) struct Queues<T>(Vec<(u64, VecDeque<(u64, T)>)>);

impl<T> Default for Queues<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Queues<T> {
    fn of(&mut self, owner: usize) -> &mut (u64, VecDeque<(u64, T)>) {
        if self.0.len() <= owner {
            self.0.resize_with(owner + 1, Default::default);
        }
        &mut self.0[owner]
    }

    pub fn push(&mut self, owner: usize, operation: T) {
        let (commits, queue) = self.of(owner);
        queue.push_back((*commits, operation));
    }

    pub fn commit(&mut self, owner: usize) {
        self.of(owner).0 += 1;
    }

    /// Takes the oldest operation, unless it is in no group or in one of the latest `pending`.
    pub fn pop_due(&mut self, owner: usize, pending: u32) -> Option<T> {
        let (commits, queue) = self.of(owner);
        let due = queue.pop_front_if(|(group, _)| *group + u64::from(pending) < *commits);
        due.map(|(_, operation)| operation)
    }

    pub fn iter(&self, owner: usize) -> impl Iterator<Item = &T> {
        self.0.get(owner).into_iter().flat_map(|(_, queue)| queue).map(|(_, operation)| operation)
    }

    pub fn into_all(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flat_map(|(_, queue)| queue).map(|(_, operation)| operation)
    }
}

impl Group {
    /// A lane at the step that has just begun.
    pub fn actor(&self, lane: usize) -> Actor {
        Actor { cube: self.cube, unit: self.first_unit + lane, pc: self.pc - 1 }
    }
}

impl Worker<'_> {
    /// A report on an element of a memory.
    #[cold]
    pub(crate) fn fault(
        &self,
        kind: CheckKind,
        (memory, element): (MemoryId, usize),
        accesses: &[(AccessKind, Actor)],
        note: impl Into<String>,
    ) -> Box<Fault> {
        let accesses =
            accesses.iter().map(|&(kind, by)| self.describe(kind, by.pc, by.cube, by.unit));
        let mut report = self.report(kind, accesses.collect(), note);
        report.variable = Some(self.program.kernel[memory].name.clone());
        report.element = Some(element as u64);
        report.into()
    }

    /// The `len` elements from `start` on, if the memory has them.
    pub(super) fn within(
        &self,
        access: (AccessKind, Actor),
        memory: MemoryId,
        start: u64,
        len: usize,
    ) -> Result<Range<usize>, Box<Fault>> {
        let all = self.elements(access.1.cube, memory).len();
        if start.saturating_add(len as u64) <= all as u64 {
            return Ok(start as usize..start as usize + len);
        }
        let (place, note) = ((memory, start as usize), format!("it has {all} elements"));
        Err(self.fault(CheckKind::OutOfBounds, place, &[access], note))
    }
}
