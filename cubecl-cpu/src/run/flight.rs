//! Operations that have been started and have not taken effect.
//!
//! Each takes effect as late as it may, at the wait that covers it, so that a kernel that lacks a
//! wait computes with stale values.

use std::collections::{BTreeMap, VecDeque};

use cubecl_ir::MemoryId;

use super::barrier::Phases;
use super::transfer::{BoxCopy, LineCopy};
use super::warpgroup::Multiplication;

/// What one cube has in flight.
#[derive(Default)]
pub(super) struct Flights {
    /// By unit.
    pub copies: Queues<LineCopy>,
    /// By unit.
    pub stores: Queues<BoxCopy>,
    /// By plane.
    pub products: Queues<Multiplication>,
    pub barriers: BTreeMap<(MemoryId, usize), Phases>,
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
