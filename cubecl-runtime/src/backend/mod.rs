//! What a back end implements.
//!
//! A back end is a thin layer over a driver. The runtime above it does the pooling, staging,
//! caching, argument checks, ordering between streams and decoding of faults. It promises:
//!
//! - Every object that it passes was made by, or adopted for, the same [`Backend`], so
//!   [`downcast`] to the back end's own type succeeds.
//! - Every [`Span`] lies within its memory, and nothing exceeds the device's
//!   [`Limits`](crate::Limits). No transfer and no grid is empty.
//! - A [`Memory`], [`Pinned`], [`Module`], [`Graph`] or [`Stream`] is dropped only after the work
//!   that uses it has finished, or the device is lost. Events and readbacks are dropped at any time.
//! - It records an [`Event`] every few hundred commands at most, and waits for old ones, so a back
//!   end may batch commands until the next event and need not bound its queue.
//!
//! In return a back end never panics or hangs, whatever the driver does. Any method may be called,
//! and any object dropped, on any thread. A failed call leaves nothing queued. Once the device is
//! unusable every call gives [`Error::DeviceLost`], and no wait reports success for work that did
//! not run.
//!
//! # What a back-end crate offers
//!
//! - `devices() -> Result<Vec<DeviceInfo>>`, best first, with [`Error::Unavailable`] if there is
//!   no driver or compiler;
//! - `open(index) -> Result<Arc<dyn Backend>>`. The `cubecl` crate opens each device once;
//! - a [`Target`] that needs no device;
//! - an interop module, built on [`interop`](crate::interop).
//!
//! This module is a leaf: it knows nothing of clients, queues or pools.

mod addressing;
pub mod report;

use core::any::Any;
use core::ops::Range;
use core::ptr::NonNull;
use core::time::Duration;

use cubecl_ir::{Message, ValidKernel};

pub use addressing::{AddressSpace, Addressing, Foreign};

use crate::{DeviceInfo, Error, KernelReport, Result};

/// Every size passed to [`Backend::allocate`] is a multiple of this, and the runtime takes every
/// allocation's address for one.
pub const ALLOCATION_ALIGNMENT: u64 = 256;

/// Turns kernels into code for one kind of device, which need not be present.
pub trait Target: Any + Send + Sync {
    /// The device.
    fn info(&self) -> &DeviceInfo;

    /// The kernel's source text, which is a function of the kernel and the device alone.
    ///
    /// An operation that the device cannot do is an [`Error::KernelRefused`]. A device that runs
    /// the IR returns it printed, and is asked only when a user wants to see it.
    fn source(&self, kernel: &ValidKernel) -> Result<String>;

    /// Names everything but the source that [`Target::compile`]'s result depends on: compiler,
    /// version, options and architecture. It is part of the disk cache's key.
    ///
    /// With `None` there is no such step: nothing is cached on disk, `compile` is never called,
    /// and [`Backend::load`] gets no bytes.
    fn compiler(&self) -> Option<&str> {
        None
    }

    /// Compiles the kernel's source into bytes that another process could load.
    ///
    /// Rejected source is an [`Error::Compile`].
    fn compile(&self, _kernel: &ValidKernel, _source: &str) -> Result<Compiled> {
        Err(unsupported("compile ahead of loading"))
    }

    /// Adds to a kernel's report what the target knows, and what [`Compiled::log`] says.
    fn describe(&self, _kernel: &ValidKernel, _log: &str, _report: &mut KernelReport) {}
}

/// What a compiler made of a kernel.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// What [`Backend::load`] takes.
    pub binary: Vec<u8>,
    /// What the compiler said.
    pub log: String,
}

/// An open device.
pub trait Backend: Target {
    /// Makes a kernel launchable. `binary` is what [`Target::compile`] gave for it, perhaps in
    /// another process. Without a [`Target::compiler`] it is empty, and the back end works from
    /// the kernel.
    ///
    /// A rejected kernel is an [`Error::Compile`], here and not at a later launch. Lack of room is
    /// an [`Error::OutOfMemory`], as in any other call.
    fn load(&self, kernel: &ValidKernel, binary: &[u8]) -> Result<Box<dyn Module>>;

    /// Allocates device memory straight from the driver, usable at once on every stream. Its
    /// contents are unspecified. `bytes` is a positive multiple of [`ALLOCATION_ALIGNMENT`].
    ///
    /// Lack of room is an [`Error::OutOfMemory`], on which the runtime frees its cache and retries.
    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>>;

    /// Allocates page-locked host memory, or gives `None` if the back end has no such thing.
    ///
    /// A back end that has it implements [`Stream::write_pinned`] and [`Stream::read_pinned`].
    /// One that does not implements [`Stream::read`].
    fn allocate_pinned(&self, _bytes: usize) -> Result<Option<Box<dyn Pinned>>> {
        Ok(None)
    }

    /// For a back end without pinned memory: copies a few MiB into a staging buffer of its own, for
    /// [`Stream::write_staged`]. No stream is held meanwhile, so several threads can do it at once.
    /// With `None` the runtime calls [`Stream::write`].
    fn stage(&self, _data: &[u8]) -> Result<Option<Box<dyn Any>>> {
        Ok(None)
    }

    /// Makes a stream. Streams may share one hardware queue.
    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// What the offset and length of every [`Span`] in a write, read, copy or zeroing are a
    /// multiple of: 1 or 4. The runtime widens other transfers, or does them with a kernel on `u8`.
    fn transfer_alignment(&self) -> u64 {
        1
    }

    /// Whether [`Stream::launch`] takes [`Cubes::Indirect`]. If not, the runtime reads the count
    /// back and launches directly.
    fn launches_indirectly(&self) -> bool {
        false
    }

    /// How it shares memory with other libraries by address, if it can.
    fn addressing(&self) -> Option<&dyn Addressing> {
        None
    }
}

/// A queue of commands that take effect in the order of the calls. A call may do its work at once,
/// or return before the device starts on it.
pub trait Stream: Any + Send {
    /// Queues a kernel. This is the hot path: it should not allocate.
    ///
    /// A refusal by the driver is an [`Error::Launch`]. A panic in the kernel is no error here: it
    /// goes into the [`report`] buffer. An [`Error::Check`] means that the kernel ran; the runtime
    /// holds it back and treats it as it does a panic.
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()>;

    /// Queues a write of `data`, which is as long as `to` and free for reuse on return. Like every
    /// command it takes effect after the earlier ones, batched or not. The runtime passes at most a
    /// few MiB at a time.
    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()>;

    /// As [`Stream::write`], for what [`Backend::stage`] gave.
    fn write_staged(&mut self, _to: Span<'_>, _staged: Box<dyn Any>) -> Result<()> {
        Err(unsupported("write from staging"))
    }

    /// Queues a copy to the host of what `from` holds at this point of the stream. The runtime
    /// asks for at most a few MiB at a time, and keeps several readbacks in flight.
    fn read(&mut self, _from: Span<'_>) -> Result<Box<dyn Readback>> {
        Err(unsupported("read into pageable memory"))
    }

    /// Queues a copy of `to.len` bytes from the host.
    ///
    /// # Safety
    /// The bytes at `from` lie in a [`Pinned`] of this device, and stay there unchanged until an
    /// event recorded after this call is done.
    unsafe fn write_pinned(&mut self, _to: Span<'_>, _from: *const u8) -> Result<()> {
        Err(unsupported("write from pinned memory"))
    }

    /// Queues a copy of `from.len` bytes to the host.
    ///
    /// # Safety
    /// The bytes at `to` lie in a [`Pinned`] of this device, and nothing else touches them until
    /// an event recorded after this call is done.
    unsafe fn read_pinned(&mut self, _from: Span<'_>, _to: *mut u8) -> Result<()> {
        Err(unsupported("read into pinned memory"))
    }

    /// Queues a copy between spans of one length, in two different memories.
    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()>;

    /// Queues a fill with zeros.
    fn zero(&mut self, span: Span<'_>) -> Result<()>;

    /// Hands all queued commands to the device, and gives an event that is done when they are.
    /// Only a `timed` event is asked for its time.
    fn record_event(&mut self, timed: bool) -> Result<Box<dyn Event>>;

    /// Makes later commands wait for an event of another stream, if possible without blocking the
    /// host. Streams that share one in-order queue have nothing to do.
    fn wait_for(&mut self, event: &dyn Event) -> Result<()>;

    /// Calls `commands` on a stream that records them and runs nothing. They are direct launches,
    /// copies and zeroings. The stream must be usable afterwards even if they fail.
    ///
    /// With `None`, `commands` was not called, and the runtime replays by queueing each anew.
    fn capture(&mut self, _commands: &mut Commands<'_>) -> Result<Option<Box<dyn Graph>>> {
        Ok(None)
    }

    /// Queues the commands that [`Stream::capture`] recorded on this stream.
    fn replay(&mut self, _graph: &dyn Graph) -> Result<()> {
        Err(unsupported("replay a graph"))
    }
}

/// Queues commands on a stream, for [`Stream::capture`].
pub type Commands<'a> = dyn FnMut(&mut dyn Stream) -> Result<()> + 'a;

/// A point in a stream. Several threads may wait on one, while others use the stream.
pub trait Event: Any + Send + Sync {
    /// Whether the commands before it have finished. It does not block, and asking again and
    /// again is enough for the answer to become `true`.
    fn is_done(&self) -> Result<bool>;

    /// Blocks until the commands before it have finished.
    fn wait(&self) -> Result<()>;

    /// The time on the device from `start` to this event. Both are timed, done, and of one stream.
    /// A device without a clock gives [`Error::Unsupported`], and the runtime uses the host's.
    fn elapsed_since(&self, start: &dyn Event) -> Result<Duration>;
}

/// Bytes on their way to the host.
pub trait Readback: Send {
    /// Calls `receive` once with all the bytes. The runtime has first waited for an event recorded
    /// after the read; this may block further, as for mapping. It does not hold the stream.
    fn finish(self: Box<Self>, receive: &mut dyn FnMut(&[u8])) -> Result<()>;
}

/// For a device whose reads are done at once.
impl Readback for Vec<u8> {
    fn finish(self: Box<Self>, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        receive(&self);
        Ok(())
    }
}

/// One allocation on the device. Dropping it frees it, or lets go of it if it was adopted.
pub trait Memory: Any + Send + Sync {
    /// Tells a checker that the pool is handing the memory out again, so that its contents count as
    /// never written.
    fn recycle(&self) {}

    /// Whether the pool may hand it out again. It may not if other code can still reach it.
    fn is_reusable(&self) -> bool {
        true
    }

    /// Tells a checker that another library may write these bytes.
    fn lend(&self, _bytes: Range<u64>) {}

    /// Where it starts, on a back end with [`Addressing`]. This never changes.
    fn address(&self) -> Option<u64> {
        None
    }

    /// Whether it is [`Foreign`] memory that the runtime must let nothing write.
    fn is_read_only(&self) -> bool {
        false
    }
}

/// One allocation of page-locked host memory. Dropping it frees it.
///
/// # Safety
/// [`Pinned::address`] always gives the same address, a multiple of [`ALLOCATION_ALIGNMENT`], of as
/// many readable and writable bytes as were asked for, which the back end itself leaves alone.
pub unsafe trait Pinned: Send + Sync {
    /// Where the memory starts. Its contents are unspecified at first.
    fn address(&self) -> NonNull<u8>;
}

/// A loaded kernel.
pub trait Module: Any + Send + Sync {
    /// How many of its cubes the device runs at once, where that is known.
    fn resident_cubes(&self) -> Option<u32> {
        None
    }

    /// The panics that legalising added, whose ids follow those of the kernel's own messages.
    fn added_messages(&self) -> &[Message] {
        &[]
    }
}

/// Recorded commands.
pub trait Graph: Any + Send + Sync {}

/// A run of bytes in one allocation.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// The allocation.
    pub memory: &'a dyn Memory,
    /// Where the run starts in it, in bytes.
    pub offset: u64,
    /// The number of bytes.
    pub len: u64,
}

/// One launch of a kernel.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The kernel. The size of its cubes and of its shared memory were fixed when it was loaded.
    pub module: &'a dyn Module,
    /// How many cubes run it.
    pub cubes: Cubes<'a>,
    /// One span for each of [`Kernel::buffers`](cubecl_ir::Kernel::buffers), in order.
    ///
    /// An offset is aligned as [`Op::Load`](cubecl_ir::Op::Load) says, and no further. A span may
    /// be empty, even at the very end of its memory. One memory may appear several times, writable
    /// or not; a writable span shares no element that the kernel touches with another.
    pub buffers: &'a [Span<'a>],
    /// The bits of each of [`Kernel::params`](cubecl_ir::Kernel::params), in order. Bits beyond a
    /// parameter's type are unspecified.
    pub scalars: &'a [u64],
    /// The stream's [`report`] buffer, from its first byte. It is the same in every launch on a
    /// stream, and is no other argument's memory.
    pub report: &'a dyn Memory,
    /// Tells the runtime which kernel and which launch a report is from. Pass it to the kernel as
    /// two hidden parameters: it changes with each launch and must stay out of the source.
    pub tag: [u32; 2],
}

impl<'a> Dispatch<'a> {
    /// A launch with a zero tag and no options.
    pub fn new(
        module: &'a dyn Module,
        cubes: Cubes<'a>,
        buffers: &'a [Span<'a>],
        scalars: &'a [u64],
        report: &'a dyn Memory,
    ) -> Self {
        Self { module, cubes, buffers, scalars, report, tag: [0; 2] }
    }
}

/// The number of cubes in a launch.
#[derive(Clone, Copy)]
pub enum Cubes<'a> {
    /// Along x, y and z. None is zero.
    Direct([u32; 3]),
    /// Three `u32` on the device, at a multiple of 4 bytes, read when the launch's turn comes. Their
    /// memory is not that of a writable argument. They may be zero, or past the device's limits.
    Indirect(Span<'a>),
}

/// The back end's own type behind a [`Memory`], [`Module`], [`Event`], [`Graph`] or [`Backend`].
#[inline]
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| unsupported("use an object of another back end"))
}

#[cold]
fn unsupported(what: &str) -> Error {
    Error::Unsupported(format!("this back end cannot {what}"))
}
