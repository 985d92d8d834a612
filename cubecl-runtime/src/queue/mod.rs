//! A stream, with what the runtime knows about the work in it.
//!
//! Each command gets a serial number. A block remembers the last serial at which each queue used
//! it, which is enough to order queues and to know when memory can be freed.
//!
//! Locks nest in this order: a queue, then a block. No thread holds two queues.

mod faults;
mod messages;
mod staging;
mod usage;

use core::sync::atomic::{AtomicU64, Ordering};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use smallvec::SmallVec;

pub(crate) use faults::{Inquiry, Write};
pub(crate) use messages::Speaker;
pub(crate) use staging::{CHUNK, Incoming, Staging};
pub(crate) use usage::{Mode, Point, Usage};

use crate::backend::{Backend, Event, Stream};
use crate::memory::Block;
use crate::{Result, has_ended, lock};

/// A batch of work ends after this many commands, or this many bytes written from the host.
const BATCH_COMMANDS: u64 = 256;
const BATCH_BYTES: u64 = 4 << 20;
/// The host runs at most this many batches ahead of the device.
const BATCHES_IN_FLIGHT: usize = 8;

/// The part of a device that its queues need. It holds no queue, so there is no cycle.
pub(crate) struct Driver {
    pub staging: Staging,
    /// The loaded kernels, by the id that they report under.
    pub speakers: Mutex<Vec<Arc<Speaker>>>,
    pub backend: Arc<dyn Backend>,
}

impl Driver {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { staging: Staging::default(), speakers: Mutex::default(), backend }
    }
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// Every command up to this serial is known to have finished.
    completed: AtomicU64,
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
}

impl Queue {
    pub fn new(driver: Arc<Driver>, stream: Box<dyn Stream>) -> Self {
        let state = State {
            stream,
            serial: 0,
            batches: VecDeque::with_capacity(BATCHES_IN_FLIGHT + 1),
            batch_bytes: 0,
            latest: None,
            reports: faults::Reports::default(),
        };
        Self { state: Mutex::new(state), completed: AtomicU64::new(0), driver }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Runs `command`, which queues work on the given blocks, in order with their other uses.
    #[inline]
    pub fn submit<'a, R>(
        self: &Arc<Self>,
        blocks: impl Iterator<Item = (&'a Block, Mode)> + Clone,
        command: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<R> {
        let mut state = self.lock();
        self.bound_work(&mut state)?;
        let claim = |(block, mode): (&Block, Mode)| lock(&block.usage).claim(self, &state, mode);
        if blocks.clone().all(claim) {
            state.serial += 1;
            return command(&mut state);
        }
        // A claim names a serial that must come to be.
        state.serial += 1;
        drop(state);
        self.submit_in_order(blocks, command)
    }

    /// The general case, in which other queues or earlier faults are involved.
    #[cold]
    fn submit_in_order<'a, R>(
        self: &Arc<Self>,
        blocks: impl Iterator<Item = (&'a Block, Mode)> + Clone,
        command: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<R> {
        let mut conflicts = usage::Conflicts::default();
        for (block, mode) in blocks.clone() {
            lock(&block.usage).find_conflicts(self, mode, &mut conflicts);
        }
        let mut events = SmallVec::<[Marker; 2]>::new();
        for point in &conflicts.points {
            events.extend(point.queue.marker_after(point.serial)?);
        }

        let mut state = self.lock();
        for marker in &events {
            state.stream.wait_for(&*marker.event)?;
        }
        state.serial += 1;
        let outcome = command(&mut state);
        for (block, mode) in blocks {
            // A failed command may have queued a part of its work, but it wrote no result.
            let mut usage = lock(&block.usage);
            usage.note_use(self, state.serial);
            if mode == Mode::Write && outcome.is_ok() {
                usage.note_write(self, &state, &conflicts);
            }
        }
        for write in &conflicts.sources {
            state.inherit(write);
        }
        outcome
    }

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
        // An event costs wgpu a submission, so one that a flush or a sync left is used if it will do.
        let will_do = |latest: &Marker| {
            latest.serial >= batch_start + BATCH_COMMANDS / 2 && state.batch_bytes == 0
        };
        let marker = state.latest.clone().filter(will_do).map_or_else(|| state.mark(), Ok)?;
        state.batches.push_back(marker);
        state.batch_bytes = 0;
        Ok(())
    }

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
        let known = state.batches.iter().chain(&state.latest).find(|known| known.serial >= serial);
        known.cloned().map_or_else(|| state.mark(), Ok).map(Some)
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
        self.conclude(self.inquire()?)?;
        self.take_fault()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let serial = self.lock().serial;
        if !has_ended(self.wait_until(serial)) {
            // Kernels may still be writing the report buffer.
            core::mem::forget(core::mem::take(&mut self.lock().reports));
        }
    }
}
