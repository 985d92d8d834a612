//! Keeps freed blocks for the next allocation of about their size.
//!
//! A block is reused at once, even while queued work still needs it: its usage record goes with it,
//! so the new owner's first write is ordered after that work like any other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::{Allocation, Block, Storage};
use crate::backend::ALLOCATION_ALIGNMENT;
use crate::client::Device;
use crate::exit::before_exit;
use crate::queue::{Mode, Queue, Taint};
use crate::{Error, Result, lock};

/// Drivers hand out large allocations in pages of this size.
const PAGE: u64 = 2 << 20;
/// The cache may exceed twice the peak of used memory by this much before it is emptied.
const SPARE_CACHE: u64 = 256 << 20;
/// No pool holds more, not even an inspector's, which keeps sums of sizes from overflowing.
const MOST_BYTES: u64 = 1 << 62;

/// The memory that a device's pool holds. Sizes are rounded up, as the pool rounds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// The bytes that buffers and tensors hold.
    pub used_bytes: u64,
    /// The bytes that are kept for later allocations.
    pub cached_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: u64,
    /// The number of allocations in use.
    pub allocations: u64,
    /// The limit on [`MemoryUsage::reserved_bytes`], if one is set.
    pub budget_bytes: Option<u64>,
}

impl MemoryUsage {
    /// All the bytes that were taken from the driver.
    pub fn reserved_bytes(&self) -> u64 {
        self.used_bytes + self.cached_bytes
    }

    fn limit(&self) -> u64 {
        self.budget_bytes.unwrap_or(u64::MAX).min(MOST_BYTES)
    }

    fn fits(&self, more: u64) -> bool {
        self.reserved_bytes() + more <= self.limit()
    }

    fn add(&mut self, bytes: u64) {
        self.used_bytes += bytes;
        self.allocations += 1;
        self.peak_used_bytes = self.peak_used_bytes.max(self.used_bytes);
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    state: Mutex<State>,
    /// Held while the driver is asked for memory, so that threads cannot pass the budget together.
    growing: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// By size. Empty lists stay, so that freeing does not allocate.
    #[expect(clippy::vec_box, reason = "a block moves between here and its storage as a pointer")]
    free: BTreeMap<u64, Vec<Box<Block>>>,
    usage: MemoryUsage,
}

impl State {
    /// Puts a block on the free list of its size. One that must not be reused goes under size 0,
    /// which no allocation asks for, and is freed by the next trim.
    fn push_free(&mut self, block: Box<Block>) {
        let size = if block.memory.is_reusable() { block.bytes } else { 0 };
        self.free.entry(size).or_default().push(block);
    }
}

impl Pool {
    pub fn allocate(device: &Arc<Device>, queue: &Arc<Queue>, bytes: u64) -> Result<Allocation> {
        let limit =
            device.info.limits.max_buffer_bytes / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
        if bytes > limit.min(MOST_BYTES) {
            let reason = format!(
                "the largest buffer on {} has {limit} bytes; split the data into smaller buffers",
                device.info
            );
            return Err(Error::OutOfMemory { bytes, reason });
        }
        let size = size_class(bytes).min(limit);
        let block = match device.pool.reuse(size, queue) {
            Some(block) => block,
            None => device.pool.grow(device, size, bytes)?,
        };
        Ok(Allocation { storage: Storage::new(device, block, Some(bytes)), offset: 0, len: bytes })
    }

    /// The smallest cached block that wastes at most a quarter.
    fn reuse(&self, size: u64, queue: &Arc<Queue>) -> Option<Box<Block>> {
        let mut state = lock(&self.state);
        let mut bins = state.free.range_mut(size..=size + size / 4).map(|(_, bin)| bin);
        let bin = bins.find(|bin| !bin.is_empty())?;
        // A block that another stream is still busy with would make this one wait.
        let ready = bin.iter().rev().take(8).position(|block| {
            let mut usage = lock(&block.usage);
            // The old contents and their faults mean nothing to a new owner.
            usage.taint = Taint::default();
            usage.is_free_for(queue, Mode::Write)
        });
        let block = bin.swap_remove(bin.len() - 1 - ready.unwrap_or(0));
        state.usage.cached_bytes -= block.bytes;
        state.usage.add(block.bytes);
        drop(state);
        block.memory.recycle();
        Some(block)
    }

    fn grow(&self, device: &Device, size: u64, bytes: u64) -> Result<Box<Block>> {
        let _growing = lock(&self.growing);
        let usage = self.usage();
        if !usage.fits(size) || usage.cached_bytes > 2 * usage.peak_used_bytes + SPARE_CACHE {
            self.trim()?;
        }
        let attempt = |size| {
            let usage = self.usage();
            if !usage.fits(size) {
                let reason = format!("the memory budget is {} bytes", usage.limit());
                return Err(Error::OutOfMemory { bytes, reason });
            }
            before_exit(|| device.backend().allocate(size)).map(|memory| Block::new(memory, size))
        };
        let outcome = match attempt(size) {
            Err(Error::OutOfMemory { .. }) => {
                self.trim()?;
                attempt(bytes.max(1).next_multiple_of(ALLOCATION_ALIGNMENT))
            }
            outcome => outcome,
        };
        let block = outcome.map_err(|error| match error {
            Error::OutOfMemory { reason, .. } => {
                let used = self.usage().used_bytes;
                let reason =
                    format!("{reason}, and buffers hold {used}; drop some or ask for less");
                Error::OutOfMemory { bytes, reason }
            }
            error => error,
        })?;
        lock(&self.state).usage.add(block.bytes);
        Ok(block)
    }

    pub(super) fn give_back(&self, block: Box<Block>) {
        let mut state = lock(&self.state);
        state.usage.used_bytes -= block.bytes;
        state.usage.allocations -= 1;
        state.usage.cached_bytes += block.bytes;
        state.push_free(block);
    }

    pub fn usage(&self) -> MemoryUsage {
        lock(&self.state).usage
    }

    pub fn set_budget(&self, bytes: Option<u64>) -> Result<()> {
        lock(&self.state).usage.budget_bytes = bytes;
        if self.usage().fits(0) { Ok(()) } else { self.trim() }
    }

    /// Runs a command for which the back end may allocate, and again with the cache freed if there
    /// was no room.
    #[inline]
    pub fn retry_after_trim<R>(&self, command: impl Fn() -> Result<R>) -> Result<R> {
        match command() {
            Err(Error::OutOfMemory { .. }) => self.trim().and_then(|()| command()),
            outcome => outcome,
        }
    }

    /// Frees every cached block.
    pub fn trim(&self) -> Result<()> {
        let free = core::mem::take(&mut lock(&self.state).free);
        let mut outcome = Ok(());
        for block in free.into_values().flatten() {
            let waited = block.wait();
            let mut state = lock(&self.state);
            match waited {
                Ok(()) => state.usage.cached_bytes -= block.bytes,
                Err(error) => {
                    state.push_free(block);
                    outcome = Err(error);
                }
            }
        }
        outcome
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let free = core::mem::take(&mut lock(&self.state).free);
        free.into_values().flatten().for_each(Block::release);
    }
}

/// Rounds up by at most an eighth, and by at most a page.
fn size_class(bytes: u64) -> u64 {
    let step = (bytes.next_power_of_two() / 16).clamp(ALLOCATION_ALIGNMENT, PAGE);
    bytes.max(1).next_multiple_of(step)
}
