//! Lets cubes that share an atomic be checked on several threads, with the result of one.
//!
//! Until its first fence or atomic on a buffer, a cluster cannot have synchronised with another.
//! There it waits for its *turn*, which comes when all earlier clusters have finished.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::time::Duration;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use cubecl_ir::MemoryId;

use super::order::{ClockGraph, VectorClock};
use crate::run::View;

/// Turns are short, and waking a thread takes longer than most.
const SPIN: Duration = Duration::from_micros(300);
/// How often a sleeping thread looks whether an earlier cluster has had a fault.
const NAP: Duration = Duration::from_millis(2);

/// The vector clocks of a launch, which pass from cluster to cluster with the turn.
#[derive(Default)]
pub(super) struct SyncState {
    pub graph: ClockGraph,
    /// The clock that a read of each atomic observes, by its cube's id (0 in a buffer) and address.
    pub published: HashMap<(u32, MemoryId, usize), VectorClock>,
}

#[derive(Default)]
pub(super) struct Turns {
    /// The first cluster that has not finished. It changes under the lock.
    current: AtomicU64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    finished_early: BTreeSet<u64>,
    sync: SyncState,
}

impl Turns {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a cluster's turn, which never comes after an earlier one's fault.
    pub fn take(&self, view: View<'_>, cluster: u64) -> Option<SyncState> {
        let (start, is_due) = (Instant::now(), || self.current.load(Relaxed) == cluster);
        while !is_due() && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        let mut state = self.lock();
        while !is_due() {
            if view.has_fault_before(cluster) {
                return None;
            }
            state = self.changed.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner).0;
        }
        Some(core::mem::take(&mut state.sync))
    }

    /// Ends a cluster, which hands back what it took if it had its turn.
    pub fn finish(&self, cluster: u64, sync: Option<SyncState>) {
        let mut state = self.lock();
        if let Some(sync) = sync {
            state.sync = sync;
        }
        state.finished_early.insert(cluster);
        let mut current = self.current.load(Relaxed);
        while state.finished_early.remove(&current) {
            current += 1;
        }
        self.current.store(current, Relaxed);
        drop(state);
        self.changed.notify_all();
    }
}
