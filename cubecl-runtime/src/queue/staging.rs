//! Page-locked host memory that transfers pass through.

use core::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::{Driver, Marker, State};
use crate::backend::{Event, Pinned, Readback, Span, Stream};
use crate::{Result, lock};

/// The most bytes that one command moves between the host and the device.
pub(crate) const CHUNK: usize = 4 << 20;
/// Writes up to this size go straight into the stream, and reads use a slot of this size.
const SMALL: usize = 64 << 10;
/// How many slots of each size are kept.
const KEPT_SLOTS: usize = 16;

#[derive(Default)]
pub(crate) struct Staging {
    /// The free lists of small and of large slots. Those that the device may still be reading are
    /// at the back, oldest first.
    free_lists: [Mutex<VecDeque<Slot>>; 2],
}

struct Slot {
    /// `None` only during the drop.
    memory: Option<Box<dyn Pinned>>,
    is_large: bool,
    device: DeviceUse,
}

/// Whether the device may be using a slot.
enum DeviceUse {
    No,
    Until(Arc<dyn Event>),
    /// A copy is queued, and no event follows it yet.
    Indefinitely,
}

impl Slot {
    fn address(&self) -> *mut u8 {
        self.memory.as_ref().expect("a slot has its memory until it is dropped").address().as_ptr()
    }

    fn wait(&mut self) -> Result<()> {
        if let DeviceUse::Until(event) = &self.device {
            event.wait()?;
            self.device = DeviceUse::No;
        }
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.wait().is_err() || matches!(self.device, DeviceUse::Indefinitely) {
            core::mem::forget(self.memory.take());
        }
    }
}

impl Staging {
    /// A slot of at least `bytes` that the device is not using, if the back end has pinned memory.
    fn take(&self, driver: &Driver, bytes: usize) -> Result<Option<Slot>> {
        let is_large = bytes > SMALL;
        let mut free_list = lock(&self.free_lists[usize::from(is_large)]);
        let is_ready = match free_list.front().map(|slot| &slot.device) {
            Some(DeviceUse::Until(event)) => {
                free_list.len() >= KEPT_SLOTS / 2 || event.is_done()?
            }
            front => front.is_some(),
        };
        let slot = if is_ready { free_list.pop_front() } else { None };
        drop(free_list);
        if let Some(mut slot) = slot {
            slot.wait()?;
            return Ok(Some(slot));
        }
        let memory = driver.backend.allocate_pinned(if is_large { CHUNK } else { SMALL })?;
        Ok(memory.map(|memory| Slot { memory: Some(memory), is_large, device: DeviceUse::No }))
    }

    fn give_back(&self, slot: Slot) {
        let mut free_list = lock(&self.free_lists[usize::from(slot.is_large)]);
        if free_list.len() < KEPT_SLOTS {
            match slot.device {
                DeviceUse::No => free_list.push_front(slot),
                _ => free_list.push_back(slot),
            }
        }
    }

    pub fn trim(&self) {
        for free_list in &self.free_lists {
            let _slots = core::mem::take(&mut *lock(free_list));
        }
    }
}

/// At most a [`CHUNK`] of bytes, ready to be written to the device.
pub(crate) struct StagedWrite<'a> {
    source: Source<'a>,
    len: usize,
}

enum Source<'a> {
    Pageable(&'a [u8]),
    Pinned(Slot),
    Staged(Box<dyn Any>),
}

impl Driver {
    /// Does the slow part of a write, for which the queue need not be locked.
    pub fn stage<'a>(&self, data: &'a [u8]) -> Result<StagedWrite<'a>> {
        let len = data.len();
        assert!(len <= CHUNK);
        let source = if len <= SMALL {
            Source::Pageable(data)
        } else if let Some(slot) = self.staging.take(self, len)? {
            // SAFETY: the slot has room for `data`, and neither the device nor anybody else is
            // using it.
            unsafe { slot.address().copy_from_nonoverlapping(data.as_ptr(), len) };
            Source::Pinned(slot)
        } else {
            self.backend.stage(data)?.map_or(Source::Pageable(data), Source::Staged)
        };
        Ok(StagedWrite { source, len })
    }
}

impl StagedWrite<'_> {
    pub fn send(self, driver: &Driver, state: &mut State, to: Span<'_>) -> Result<()> {
        assert_eq!(to.len, self.len as u64);
        if !matches!(self.source, Source::Pinned(_)) {
            state.batch_bytes += to.len;
        }
        let mut slot = match self.source {
            Source::Pageable(data) => return state.stream.write(to, data),
            Source::Staged(staged) => return state.stream.write_staged(to, staged),
            Source::Pinned(slot) => slot,
        };
        // SAFETY: the slot holds `to.len` bytes, and is neither reused nor freed before the event.
        unsafe { state.stream.write_pinned(to, slot.address())? };
        slot.device = DeviceUse::Indefinitely;
        slot.device = DeviceUse::Until(state.mark()?.event);
        driver.staging.give_back(slot);
        Ok(())
    }
}

/// At most a [`CHUNK`] of bytes on their way to the host.
pub(crate) struct PendingRead {
    route: Route,
    len: usize,
}

enum Route {
    Pinned(Slot, Arc<Driver>),
    Readback(Box<dyn Readback>),
}

impl PendingRead {
    /// Queues the read. An event must follow, and be given to [`PendingRead::until`].
    pub fn start(driver: &Arc<Driver>, stream: &mut dyn Stream, from: Span<'_>) -> Result<Self> {
        let len = from.len as usize;
        assert!(len <= CHUNK);
        let Some(mut slot) = driver.staging.take(driver, len)? else {
            return Ok(Self { route: Route::Readback(stream.read(from)?), len });
        };
        // SAFETY: the slot has room, and is neither read nor freed until an event has passed.
        unsafe { stream.read_pinned(from, slot.address())? };
        slot.device = DeviceUse::Indefinitely;
        Ok(Self { route: Route::Pinned(slot, driver.clone()), len })
    }

    pub fn until(mut self, marker: &Marker) -> Self {
        if let Route::Pinned(slot, _) = &mut self.route {
            slot.device = DeviceUse::Until(marker.event.clone());
        }
        self
    }

    /// Hands over the bytes. The caller has waited for the event.
    pub fn finish(self, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (mut slot, driver) = match self.route {
            Route::Readback(readback) => return readback.finish(receive),
            Route::Pinned(slot, driver) => (slot, driver),
        };
        slot.device = DeviceUse::No;
        // SAFETY: the device has written these bytes, and is done with the slot.
        receive(unsafe { core::slice::from_raw_parts(slot.address(), self.len) });
        driver.staging.give_back(slot);
        Ok(())
    }
}
