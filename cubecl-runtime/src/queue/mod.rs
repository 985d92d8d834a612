//! A stream, with what the runtime knows about the work in it.
//!
//! Each command gets a serial number. A block, which is one allocation of the driver's, remembers
//! the last serial at which each queue used it. That is enough to order queues, and to know when
//! memory can be freed.
//!
//! Locks nest in this order: [`Driver::cross_queue`], a queue, a block. Only the holder of the first
//! locks two queues, so two queues that wait for each other cannot deadlock.

mod faults;
mod messages;
mod staging;
mod submit;
mod taint;
mod usage;

use core::sync::atomic::{AtomicU64, Ordering};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

pub(crate) use faults::PendingReport;
pub(crate) use messages::KernelInfo;
use messages::KernelRegistry;
pub(crate) use staging::{CHUNK, PendingRead, Staging};
pub(crate) use taint::{Sources, Taint};
pub(crate) use usage::{Mode, SyncPoint, Usage};

use crate::backend::{Backend, Event, Stream};
use crate::{Result, has_ended, lock};

/// A batch of work ends after this many commands, or this many bytes written from the host.
const BATCH_COMMANDS: u64 = 256;
const BATCH_BYTES: u64 = 4 << 20;
/// The host runs at most this many batches ahead of the device.
const BATCHES_IN_FLIGHT: usize = 8;

/// The part of a device that its queues need. It holds no queue, so there is no cycle.
pub(crate) struct Driver {
    pub staging: Staging,
    registry: Mutex<KernelRegistry>,
    /// Held while one queue is made to wait for others.
    cross_queue: Mutex<()>,
    queues: Mutex<Vec<Weak<Queue>>>,
    pub backend: Arc<dyn Backend>,
}

impl Driver {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let (staging, registry, cross_queue, queues) = Default::default();
        Self { staging, registry, cross_queue, queues, backend }
    }

    /// Waits for the work of every queue, and reads what its kernels have reported.
    pub fn drain(&self) -> Result<()> {
        let queues = Vec::from_iter(lock(&self.queues).iter().filter_map(Weak::upgrade));
        let mut busy = queues.iter().filter(|queue| !queue.is_idle());
        busy.try_for_each(|queue| queue.examine(queue.read_report()?))
    }
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// Every command up to this serial is known to have finished.
    completed: AtomicU64,
    /// Held during a replay, so that no other comes between its commands.
    pub replaying: Mutex<()>,
    driver: Arc<Driver>,
}

pub(crate) struct State {
    pub stream: Box<dyn Stream>,
    /// The serial of the latest command.
    pub serial: u64,
    /// The ends of the batches in flight, oldest first.
    batches: VecDeque<Marker>,
    /// The bytes that the back end has had to buffer in this batch.
    pub batch_bytes: u64,
    latest: Option<Marker>,
    reports: faults::Reports,
}

/// An event, and the serial of the last command before it.
#[derive(Clone)]
pub(crate) struct Marker {
    serial: u64,
    pub event: Arc<dyn Event>,
}

impl State {
    /// Records an event after the latest command.
    pub fn mark(&mut self) -> Result<Marker> {
        let marker = Marker { serial: self.serial, event: self.stream.record_event(false)?.into() };
        self.latest = Some(marker.clone());
        Ok(marker)
    }

    fn marker_after(&self, serial: u64) -> Option<Marker> {
        self.batches.iter().chain(&self.latest).find(|known| known.serial >= serial).cloned()
    }
}

impl Queue {
    pub fn new(driver: &Arc<Driver>, stream: Box<dyn Stream>) -> Arc<Self> {
        let queue = Arc::new_cyclic(|queue| Self {
            state: Mutex::new(State {
                stream,
                serial: 0,
                batches: VecDeque::with_capacity(BATCHES_IN_FLIGHT + 1),
                batch_bytes: 0,
                latest: None,
                reports: faults::Reports::new(queue.clone()),
            }),
            completed: AtomicU64::new(0),
            replaying: Mutex::default(),
            driver: driver.clone(),
        });
        let mut queues = lock(&driver.queues);
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
            let live = queues.len();
            queues.reserve(live);
        }
        queues.push(Arc::downgrade(&queue));
        queue
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Ends the batch if it is full, which blocks while too many are in flight.
    #[inline]
    fn bound_work(&self, state: &mut State) -> Result<()> {
        let batch_start = state.batches.back().map_or(0, |marker| marker.serial);
        let is_full =
            state.serial - batch_start >= BATCH_COMMANDS || state.batch_bytes >= BATCH_BYTES;
        if is_full { self.end_batch(state, batch_start) } else { Ok(()) }
    }

    #[cold]
    fn end_batch(&self, state: &mut State, batch_start: u64) -> Result<()> {
        if state.batches.len() >= BATCHES_IN_FLIGHT {
            self.wait(&state.batches[0])?;
            state.batches.pop_front();
        }
        // An event costs wgpu a submission, so the one from a recent flush or sync ends the batch if
        // it covers at least half of it.
        let is_recent = |latest: &Marker| {
            latest.serial >= batch_start + BATCH_COMMANDS / 2 && state.batch_bytes == 0
        };
        let marker = state.latest.clone().filter(is_recent).map_or_else(|| state.mark(), Ok)?;
        state.batches.push_back(marker);
        state.batch_bytes = 0;
        Ok(())
    }

    #[inline]
    fn has_completed(&self, serial: u64) -> bool {
        self.completed.load(Ordering::Acquire) >= serial
    }

    /// Whether all work has finished, and there is nothing left to report.
    pub fn is_idle(&self) -> bool {
        let state = self.lock();
        self.has_completed(state.serial) && state.reports.is_settled()
    }

    /// An event that follows the command with this serial, unless that is known to have finished.
    fn marker_after(&self, serial: u64) -> Result<Option<Marker>> {
        if self.has_completed(serial) {
            return Ok(None);
        }
        let mut state = self.lock();
        state.marker_after(serial).map_or_else(|| state.mark(), Ok).map(Some)
    }

    /// As [`Queue::marker_after`], but polls an existing event first. Otherwise the progress of a
    /// queue that nobody syncs would never be noted, and its readers would always take the slow path.
    fn pending_marker(&self, serial: u64) -> Result<Option<Marker>> {
        let mut state = self.lock();
        match state.marker_after(serial) {
            None => state.mark().map(Some),
            Some(marker) if marker.event.is_done()? => {
                self.completed.fetch_max(marker.serial, Ordering::AcqRel);
                Ok(None)
            }
            pending => Ok(pending),
        }
    }

    pub fn wait(&self, marker: &Marker) -> Result<()> {
        marker.event.wait()?;
        self.completed.fetch_max(marker.serial, Ordering::AcqRel);
        Ok(())
    }

    /// Waits for the command with this serial.
    pub fn wait_until(&self, serial: u64) -> Result<()> {
        self.marker_after(serial)?.map_or(Ok(()), |marker| self.wait(&marker))
    }

    /// Waits for all work, and returns the first fault in it.
    pub fn sync(&self) -> Result<()> {
        self.examine_with_inputs(self.read_report()?)?;
        self.take_fault()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let serial = self.lock().serial;
        if !has_ended(self.wait_until(serial)) {
            // Kernels may still be writing the report buffer.
            core::mem::forget(self.lock().reports.buffer.take());
        }
    }
}
