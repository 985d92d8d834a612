//! Which queues have used a block, and so which of them a new use must wait for.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Queue, State, Write};
use crate::Result;

/// How a command uses a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It computes from the contents, so a fault in their making spoils its own results.
    Read,
    /// It hands the contents to the host, which asks about faults itself.
    Export,
    /// It may change the contents.
    Write,
}

/// One command of one queue.
#[derive(Clone)]
pub(crate) struct Point {
    pub queue: Arc<Queue>,
    pub serial: u64,
}

impl Point {
    pub fn wait(&self) -> Result<()> {
        self.queue.wait_until(self.serial)
    }

    fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    fn has_completed(&self) -> bool {
        self.queue.has_completed(self.serial)
    }
}

#[derive(Default)]
pub(crate) struct Usage {
    /// The latest use by each queue that no later write has waited for.
    uses: SmallVec<[Point; 1]>,
    writer: Option<Write>,
}

/// What a command depends on in other queues.
#[derive(Default)]
pub(super) struct Conflicts {
    /// The latest command to wait for in each queue.
    pub points: Vec<Point>,
    /// The writes whose results it reads.
    pub sources: Vec<Write>,
}

impl Conflicts {
    fn add(&mut self, point: &Point) {
        match self.points.iter_mut().find(|known| known.is_on(&point.queue)) {
            Some(known) => known.serial = known.serial.max(point.serial),
            None => self.points.push(point.clone()),
        }
    }

    fn cover(&self, point: &Point) -> bool {
        self.points.iter().any(|known| known.is_on(&point.queue) && known.serial >= point.serial)
    }
}

impl Usage {
    pub fn uses(&self) -> SmallVec<[Point; 1]> {
        self.uses.clone()
    }

    /// The command that last wrote the block.
    pub fn writer(&self) -> Option<Write> {
        self.writer.clone()
    }

    /// For a new owner, to whom the old contents and their faults mean nothing.
    pub fn forget_contents(&mut self) -> Option<Write> {
        self.writer.take()
    }

    /// Whether `queue` could write the block without waiting for another.
    pub fn is_free_for(&self, queue: &Arc<Queue>) -> bool {
        self.uses.iter().all(|point| point.is_on(queue) || point.has_completed())
    }

    /// Notes the next command of `queue` if no other queue and no past fault has to do with the
    /// block. Should the command then fail, the block is merely trusted less than it could be.
    #[inline]
    pub(super) fn claim(&mut self, queue: &Arc<Queue>, state: &State, mode: Mode) -> bool {
        let is_local = self.uses.iter().all(|point| point.is_on(queue))
            && self.writer.as_ref().is_none_or(|write| write.is_in_epoch_of(state));
        if is_local {
            self.note_use(queue, state.serial + 1);
            if mode == Mode::Write {
                self.writer.get_or_insert_with(|| Write::new(queue, state)).at.serial =
                    state.serial + 1;
            }
        }
        is_local
    }

    pub(super) fn find_conflicts(&self, queue: &Arc<Queue>, mode: Mode, found: &mut Conflicts) {
        if mode == Mode::Write {
            self.uses.iter().filter(|point| !point.is_on(queue)).for_each(|point| found.add(point));
        }
        let Some(write) = self.writer.as_ref().filter(|write| !write.at.is_on(queue)) else {
            return;
        };
        if !write.at.has_completed() {
            found.add(&write.at);
        }
        let may_spread_a_fault = match mode {
            Mode::Read => true,
            Mode::Export => false,
            // It may work in place. But a user who knows of the fault is writing the block anew.
            Mode::Write => !write.is_reported(),
        };
        if may_spread_a_fault && !write.is_known_sound() {
            found.sources.push(write.clone());
        }
    }

    pub(super) fn note_use(&mut self, queue: &Arc<Queue>, serial: u64) {
        match self.uses.iter_mut().find(|point| point.is_on(queue)) {
            Some(point) => point.serial = serial,
            None => {
                self.uses.retain(|point| !point.has_completed());
                self.uses.push(Point { queue: queue.clone(), serial });
            }
        }
    }

    /// Notes that the latest command of `queue`, which waited for `waited`, wrote the block.
    pub(super) fn note_write(&mut self, queue: &Arc<Queue>, state: &State, waited: &Conflicts) {
        if self.uses.len() > 1 {
            self.uses.retain(|point| !waited.cover(point));
        }
        match &mut self.writer {
            Some(write) if write.is_in_epoch_of(state) => write.at.serial = state.serial,
            writer => *writer = Some(Write::new(queue, state)),
        }
    }
}
