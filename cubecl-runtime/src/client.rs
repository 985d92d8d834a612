//! A device and a stream on it.

use core::fmt;
use std::sync::{Arc, Mutex};

use crate::autotune::Rankings;
use crate::backend::{Backend, Stream};
use crate::counters::Counters;
use crate::kernels::KernelCache;
use crate::memory::{Allocation, Pool};
use crate::queue::{Driver, Queue};
use crate::recording::Recorder;
use crate::{
    Buffer, DeviceInfo, DiskCache, Error, Feature, KernelReport, MemoryUsage, Result, lock,
};

/// What all the clients of one device share.
pub(crate) struct Device {
    pub pool: Pool,
    pub kernels: KernelCache,
    pub rankings: Rankings,
    pub disk_cache: Mutex<DiskCache>,
    /// Held while `launch::spoiled` finds out which spoiled elements a launch overwrites.
    pub repairing: Mutex<()>,
    pub info: DeviceInfo,
    /// Whether the device only generates code, and has no data.
    pub offline: bool,
    pub driver: Arc<Driver>,
}

impl Device {
    pub fn new(backend: Arc<dyn Backend>, offline: bool) -> Arc<Self> {
        Arc::new(Self {
            pool: Pool::default(),
            kernels: KernelCache::default(),
            rankings: Rankings::default(),
            disk_cache: Mutex::new(DiskCache::from_env()),
            repairing: Mutex::default(),
            info: backend.info().clone(),
            offline,
            driver: Arc::new(Driver::new(backend)),
        })
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.driver.backend
    }

    pub fn disk_cache(&self) -> DiskCache {
        lock(&self.disk_cache).clone()
    }
}

/// A device, and a stream of work on it.
///
/// Work runs in the order that it was queued, and the host waits for it only in `download` and
/// `sync`. Clones share the stream. Dropping the last one waits for the stream's work.
///
/// ```
/// use cubecl::prelude::*;
///
/// #[cube(launch)]
/// fn double(values: &mut [f32]) {
///     if ABSOLUTE_POS < values.len() {
///         values[ABSOLUTE_POS] *= 2.0;
///     }
/// }
///
/// let client = cubecl::default_client()?;
/// let mut values = client.upload(&[1.0f32, 2.0, 3.0])?;
/// double::launch(&client, Grid::linear(values.len()), &mut values)?;
/// assert_eq!(client.download(&values)?, [2.0, 4.0, 6.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone)]
pub struct ComputeClient {
    /// Declared first so that it is dropped first: that waits for the stream's work, which the
    /// device's kernels must outlive.
    stream: Arc<StreamOwner>,
    pub(crate) device: Arc<Device>,
    /// Set on the client that [`ComputeClient::record`] lends out.
    pub(crate) attached_recorder: Option<Arc<Recorder>>,
}

/// The clients' share of a queue. Buffers keep the queue alive too, but only a client can report its
/// faults and prints, so the last one to be dropped does.
struct StreamOwner {
    queue: Arc<Queue>,
    counters: Mutex<Counters>,
}

impl Drop for StreamOwner {
    fn drop(&mut self) {
        if !self.queue.is_idle()
            && let Err(error @ (Error::KernelPanic(_) | Error::Check(_))) = self.queue.sync()
        {
            eprintln!("cubecl: a client was dropped before it could report this: {error}");
        }
        self.queue.retire();
    }
}

impl ComputeClient {
    pub(crate) fn new(device: Arc<Device>, stream: Box<dyn Stream>) -> Self {
        let queue = Queue::new(&device.driver, stream);
        let stream = Arc::new(StreamOwner { queue, counters: Mutex::default() });
        Self { device, stream, attached_recorder: None }
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.stream.queue
    }

    pub(crate) fn stream_counters(&self) -> &Mutex<Counters> {
        &self.stream.counters
    }

    /// The device's name, features and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    /// Whether the device has a feature.
    pub fn supports(&self, feature: Feature) -> bool {
        self.info().supports(feature)
    }

    /// Whether two clients are on the same device, and so can use each other's buffers.
    pub fn shares_device_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.device, &other.device)
    }

    /// A client on the same device with a stream of its own, whose work may overlap with this one's.
    ///
    /// A buffer can be used on any stream: each use waits for the earlier ones that conflict with it.
    pub fn new_stream(&self) -> Result<Self> {
        let stream = self.device.pool.retry_after_trim(|| self.device.backend().create_stream())?;
        // An open recording then refuses its work, on any thread.
        Ok(Self {
            attached_recorder: self.attached_recorder.clone(),
            ..Self::new(self.device.clone(), stream)
        })
    }

    /// Allocates a buffer without clearing it: its values are unspecified.
    ///
    /// Only a [`BufferElement`](crate::BufferElement) can be transferred, but kernels can keep
    /// tuples and structs of any layout in a buffer.
    pub fn empty<T: Copy>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.allocate(len, size_of::<T>())?, len))
    }

    pub(crate) fn allocate(&self, len: usize, element_bytes: usize) -> Result<Allocation> {
        let bytes = (len as u64).saturating_mul(element_bytes as u64);
        let allocation = Pool::allocate(&self.device, self.queue(), bytes)?;
        if let Some(recording) = self.recording_id() {
            allocation.storage.recording.get_or_init(|| recording);
        }
        Ok(allocation)
    }

    /// Waits for all work on this stream, and returns the first kernel panic in it.
    pub fn sync(&self) -> Result<()> {
        self.refuse_while_recording("sync")?;
        self.queue().sync()
    }

    /// Has the device start on the queued work, without waiting for it. On wgpu, launches are
    /// otherwise handed over in batches.
    pub fn flush(&self) -> Result<()> {
        self.queue().lock().mark().map(drop)
    }

    /// Sends what this stream's kernels print to `sink`, in place of standard output. Prints
    /// arrive during `download` and `sync`.
    pub fn on_print(&self, sink: impl Fn(&str) + Send + Sync + 'static) {
        self.queue().set_print_sink(Arc::new(sink));
    }

    /// How much of the device's memory its pool holds, over all streams.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.device.pool.usage()
    }

    /// Gives the pool's unused memory back to the driver, waiting for the work that last used it.
    pub fn trim_memory(&self) -> Result<()> {
        *lock(self.stream_counters()) = Counters::default();
        self.device.driver.staging.trim();
        self.device.pool.trim()
    }

    /// Limits the bytes that the device's pool may hold, used or not. `None` lifts the limit.
    ///
    /// Buffers that exist are not affected. An allocation past the budget is an
    /// [`Error::OutOfMemory`].
    pub fn set_memory_budget(&self, bytes: Option<u64>) -> Result<()> {
        self.device.pool.set_budget(bytes)
    }

    /// Limits how many kernels the device keeps loaded, which is 1,024 by default. Past the limit,
    /// those that were used longest ago are dropped. Those of live recordings do not count.
    pub fn set_kernel_limit(&self, kernels: usize) {
        self.device.kernels.set_limit(kernels);
    }

    /// Reports on each kernel that the device has loaded, in the order of their first launches.
    pub fn kernel_reports(&self) -> Vec<KernelReport> {
        self.device.kernels.reports()
    }

    /// Changes where the device keeps compiled kernels and tuning results.
    pub fn set_disk_cache(&self, cache: DiskCache) {
        *lock(&self.device.disk_cache) = cache;
    }
}

impl fmt::Debug for ComputeClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ComputeClient({})", self.info())
    }
}
