//! Which queues have used a block, and so which of them a new use must wait for.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Queue, Taint};
use crate::Result;

/// How a command uses some bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It computes from them, so a fault in their making spoils its own results.
    Read,
    /// It hands them to the host, which asks about faults itself.
    Export,
    /// It may read them, and may change them.
    Update,
    /// It may change any of them, and reads none.
    Write,
    /// It replaces all of them, and reads none.
    Overwrite,
}

impl Mode {
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Update)
    }

    #[inline]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Export)
    }
}

/// One command of one queue.
#[derive(Clone)]
pub(crate) struct SyncPoint {
    pub queue: Arc<Queue>,
    pub serial: u64,
}

impl SyncPoint {
    pub fn wait(&self) -> Result<()> {
        self.queue.wait_until(self.serial)
    }
}

/// The serials of one queue's latest use and latest write of a block.
struct Use {
    queue: Arc<Queue>,
    last: u64,
    last_write: u64,
}

impl Use {
    #[inline]
    fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    /// The command here that a new one on `queue` must wait for, if there is one.
    #[inline]
    fn conflict(&self, queue: &Arc<Queue>, mode: Mode) -> Option<u64> {
        let serial = if mode.writes() { self.last } else { self.last_write };
        (!self.is_on(queue) && !self.queue.has_completed(serial)).then_some(serial)
    }
}

#[derive(Default)]
pub(crate) struct Usage {
    uses: SmallVec<[Use; 1]>,
    pub taint: Taint,
    /// How many writes have been queued or recorded.
    pub writes: u64,
}

impl Usage {
    /// The latest use by each queue.
    pub fn uses(&self) -> SmallVec<[SyncPoint; 1]> {
        let point = |used: &Use| SyncPoint { queue: used.queue.clone(), serial: used.last };
        self.uses.iter().map(point).collect()
    }

    /// Whether `queue` could use the block without waiting for another.
    #[inline]
    pub fn is_free_for(&self, queue: &Arc<Queue>, mode: Mode) -> bool {
        self.uses.iter().all(|used| used.conflict(queue, mode).is_none())
    }

    /// Adds to `found` what a use by `queue` must wait for, keeping the latest point of each queue.
    pub(super) fn find_conflicts(
        &self,
        queue: &Arc<Queue>,
        mode: Mode,
        found: &mut Vec<SyncPoint>,
    ) {
        for used in &self.uses {
            let Some(serial) = used.conflict(queue, mode) else { continue };
            match found.iter_mut().find(|point| used.is_on(&point.queue)) {
                Some(point) => point.serial = point.serial.max(serial),
                None => found.push(SyncPoint { queue: used.queue.clone(), serial }),
            }
        }
    }

    /// Notes a use by the command of `queue` with this serial.
    #[inline]
    pub(super) fn claim(&mut self, queue: &Arc<Queue>, serial: u64, mode: Mode) {
        let at = self.uses.iter().position(|used| used.is_on(queue)).unwrap_or_else(|| {
            self.uses.retain(|used| !used.queue.has_completed(used.last));
            self.uses.push(Use { queue: queue.clone(), last: 0, last_write: 0 });
            self.uses.len() - 1
        });
        self.uses[at].last = serial;
        if mode.writes() {
            self.uses[at].last_write = serial;
            self.writes += 1;
        }
    }

    /// Forgets the other queues, once a write on `queue` has been made to wait for them all.
    pub(super) fn keep_only(&mut self, queue: &Arc<Queue>) {
        self.uses.retain(|used| used.is_on(queue));
    }
}
