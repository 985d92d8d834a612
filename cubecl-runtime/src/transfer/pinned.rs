//! Host memory that the device reaches directly.

use core::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use crate::backend::Pinned;
use crate::client::Device;
use crate::element::receive;
use crate::queue::{Mode, SyncPoint};
use crate::{AsSlice, AsSliceMut, BufferElement, ComputeClient, Result, has_ended, lock};

/// A slice in page-locked host memory, which transfers use without staging it.
///
/// On a device that has no such memory it is an ordinary allocation, and works the same.
pub struct PinnedBuffer<T> {
    memory: Host<T>,
    len: usize,
    /// The queued transfers that use it.
    uses: Mutex<Vec<SyncPoint>>,
    device: Arc<Device>,
}

enum Host<T> {
    Pinned(Box<dyn Pinned>),
    Pageable(Vec<T>),
}

impl ComputeClient {
    /// Allocates `len` zeros in page-locked host memory.
    pub fn pinned<T: BufferElement + Pod>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        let bytes = len.checked_mul(size_of::<T>()).filter(|_| align_of::<T>() <= 256);
        let pinned = match bytes.filter(|bytes| (1..=isize::MAX as usize).contains(bytes)) {
            Some(bytes) => self.device.backend().allocate_pinned(bytes)?,
            None => None,
        };
        let memory = match pinned {
            Some(pinned) => {
                // SAFETY: the memory is new, aligned, and has room for `len` values.
                unsafe { pinned.address().cast::<T>().write_bytes(0, len) };
                Host::Pinned(pinned)
            }
            None => Host::Pageable(receive(len, |_| Ok(()))?),
        };
        Ok(PinnedBuffer { memory, len, uses: Mutex::default(), device: self.device.clone() })
    }

    /// As [`ComputeClient::write`], but it returns at once. The next change to `values`, or its
    /// drop, waits for the transfer.
    pub fn write_pinned<T: BufferElement + Pod>(
        &self,
        to: impl AsSliceMut<T>,
        values: &PinnedBuffer<T>,
    ) -> Result<()> {
        let Some(address) = values.address_for(self) else { return self.write(to, values) };
        self.refuse_while_recording("write from the host")?;
        let to = to.as_slice();
        let to = self.own_exactly(to.binding(), "to", values.len)?;
        to.check_writable("to")?;
        self.queue().submit(&[(to, Mode::Overwrite)], |state| {
            values.note_use(self, state.serial);
            // SAFETY: the buffer has `to.len` bytes, and waits for this use before they change.
            unsafe { state.stream.write_pinned(to.span(), address) }
        })
    }

    /// As [`ComputeClient::download_into`], with no copy on the host.
    pub fn download_pinned<T: BufferElement + Pod>(
        &self,
        from: impl AsSlice<T>,
        to: &mut PinnedBuffer<T>,
    ) -> Result<()> {
        let Some(address) = to.address_for(self) else { return self.download_into(from, to) };
        let from = from.as_slice();
        let from = self.readable(from.binding(), to.len)?;
        let queue = self.queue();
        to.wait()?;
        let ((), sources) = queue.export(from, |state| {
            // SAFETY: the buffer has `from.len` bytes, and is borrowed until the wait below.
            unsafe { state.stream.read_pinned(from.span(), address) }
        })?;
        if let Err(error) =
            queue.read_report().and_then(|pending| queue.examine_with_inputs(pending))
        {
            to.replace_memory(vec![T::zeroed(); to.len]);
            return Err(error);
        }
        queue.take_fault()?;
        sources.fault()
    }
}

impl<T> PinnedBuffer<T> {
    /// The memory's address, if the client's device can use it directly.
    fn address_for(&self, client: &ComputeClient) -> Option<*mut u8> {
        let is_direct = Arc::ptr_eq(&self.device, &client.device)
            && self.device.backend().transfer_alignment() == 1;
        match &self.memory {
            Host::Pinned(pinned) if is_direct => Some(pinned.address().as_ptr()),
            _ => None,
        }
    }

    fn note_use(&self, client: &ComputeClient, serial: u64) {
        let mut uses = lock(&self.uses);
        match uses.iter_mut().find(|point| Arc::ptr_eq(&point.queue, client.queue())) {
            Some(point) => point.serial = serial,
            None => uses.push(SyncPoint { queue: client.queue().clone(), serial }),
        }
    }

    fn wait(&mut self) -> Result<()> {
        let mut uses = lock(&self.uses);
        uses.iter().try_for_each(SyncPoint::wait)?;
        uses.clear();
        Ok(())
    }

    /// Whether the device may still be using the memory, after trying to wait for it.
    fn is_stuck(&mut self) -> bool {
        !has_ended(self.wait())
    }

    /// Leaves the memory to a transfer whose end cannot be known, and goes on with `values`.
    fn replace_memory(&mut self, values: Vec<T>) {
        core::mem::forget(core::mem::replace(&mut self.memory, Host::Pageable(values)));
        lock(&self.uses).clear();
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.memory {
            // SAFETY: the memory holds `len` initialised values, which the device writes only while
            // the buffer is mutably borrowed.
            Host::Pinned(pinned) => unsafe {
                core::slice::from_raw_parts(pinned.address().as_ptr().cast(), self.len)
            },
            Host::Pageable(values) => values,
        }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        if self.is_stuck() {
            self.replace_memory(self.to_vec());
        }
        match &mut self.memory {
            // SAFETY: as in `deref`, and no transfer is using the memory.
            Host::Pinned(pinned) => unsafe {
                core::slice::from_raw_parts_mut(pinned.address().as_ptr().cast(), self.len)
            },
            Host::Pageable(values) => values,
        }
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        if self.is_stuck() {
            self.replace_memory(Vec::new());
        }
    }
}

impl<T> core::fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "PinnedBuffer<{}>({})", core::any::type_name::<T>(), self.len)
    }
}
