//! From a back end's objects to clients and buffers, and back.
//!
//! A [`backend`](crate::backend) knows nothing of clients. Its crate calls these functions to
//! offer one, and to share streams and memory with other libraries.

mod addresses;

use core::sync::atomic::Ordering::Relaxed;
use std::sync::Arc;

pub use addresses::{addressing, adopt_address, await_producer, reclaim};

use crate::backend::{Backend, Memory, Span, Stream, Target};
use crate::client::Device;
pub use crate::element::takes_any_bits;
pub use crate::exit::before_exit;
use crate::kernels::Mirror;
use crate::launch::Binding;
use crate::memory::{Allocation, Block, Storage};
use crate::queue::Mode;
use crate::{
    Buffer, BufferElement, ComputeClient, DType, Error, Inspector, Result, TensorHandle, lock,
    tensor,
};

/// Makes a device of a back end, with a pool and caches of its own, and gives a client on a new
/// stream of it.
pub fn client(backend: Arc<dyn Backend>) -> Result<ComputeClient> {
    let stream = backend.create_stream()?;
    Ok(ComputeClient::new(Device::new(backend, false), stream))
}

/// A second device on the same back end, which shares no buffer, pool or cache with the first.
pub fn reopen(first: &ComputeClient) -> Result<ComputeClient> {
    client(first.device.driver.backend.clone())
}

/// An [`Inspector`] that generates code for a target.
pub fn inspector(target: Arc<dyn Target>) -> Inspector {
    Inspector::new(target)
}

/// Has every kernel that the client's device loads from now on also lowered and compiled for
/// `target`, so that a machine without that device still tests its code generator.
///
/// A failure to compile fails the launch. A kernel that needs a feature that the target lacks, or
/// exceeds its limits, is skipped, and `on_skip` is told why. A device may have several mirrors.
pub fn mirror(
    client: &ComputeClient,
    target: Arc<dyn Target>,
    on_skip: impl Fn(&Error) + Send + Sync + 'static,
) {
    let mirror = Mirror { target, on_skip: Box::new(on_skip) };
    lock(&client.device.kernels.mirrors).push(Arc::new(mirror));
}

/// The back end behind a client, to [`downcast`](crate::backend::downcast).
pub fn backend_of(client: &ComputeClient) -> &dyn Backend {
    client.device.backend()
}

/// A client on the same device that queues its work on a given stream.
pub fn adopt_stream(client: &ComputeClient, stream: Box<dyn Stream>) -> ComputeClient {
    ComputeClient::new(client.device.clone(), stream)
}

/// Lends out the client's stream. What `visit` queues on it counts as one command. It must use no
/// client of the device.
pub fn with_stream<R>(
    client: &ComputeClient,
    visit: impl FnOnce(&mut dyn Stream) -> Result<R>,
) -> Result<R> {
    client.refuse_while_recording("lend out a stream")?;
    client.queue().submit(&[], |state| visit(&mut *state.stream))
}

/// Makes a buffer of the `len` elements that start `offset` bytes into foreign memory.
///
/// The caller has checked that they exist, also when widened to the
/// [`transfer_alignment`](Backend::transfer_alignment). The memory's own start counts as a multiple
/// of [`ALLOCATION_ALIGNMENT`](crate::backend::ALLOCATION_ALIGNMENT): round an address down, and
/// pass the rest as `offset`. The memory never enters the pool. Dropping the buffer waits for the
/// work that uses it, and then drops `memory`.
pub fn adopt_memory<T: BufferElement>(
    client: &ComputeClient,
    memory: Box<dyn Memory>,
    offset: u64,
    len: usize,
) -> Result<Buffer<T>> {
    Ok(Buffer::new(adopt(client, memory, offset, len, size_of::<T>(), align_of::<T>())?, len))
}

/// As [`adopt_memory`], for the elements that a tensor's strides reach from `offset` bytes on.
pub fn adopt_tensor(
    client: &ComputeClient,
    memory: Box<dyn Memory>,
    offset: u64,
    dtype: DType,
    shape: &[usize],
    strides: &[usize],
) -> Result<TensorHandle> {
    let (len, size) = (tensor::extent(shape, strides)?, dtype.size());
    TensorHandle::new(adopt(client, memory, offset, len, size, size)?, dtype, shape, strides, 0)
}

fn adopt(
    client: &ComputeClient,
    memory: Box<dyn Memory>,
    offset: u64,
    len: usize,
    size: usize,
    alignment: usize,
) -> Result<Allocation> {
    if !offset.is_multiple_of(alignment as u64) {
        let message = format!("it must start at a multiple of {alignment} bytes");
        return Err(Error::invalid_argument("memory", message));
    }
    let end = (len as u64).checked_mul(size as u64).and_then(|bytes| bytes.checked_add(offset));
    let end = end.ok_or_else(|| Error::invalid_argument("len", format!("{len} is too large")))?;
    let storage = Storage::new(&client.device, Block::new(memory, end), None);
    Ok(Allocation { storage, offset, len: end - offset })
}

/// Hands a buffer's memory to foreign code.
///
/// The client's stream is first ordered after the other streams' conflicting uses, and its work is
/// handed to the device. What `visit` then queues on it counts as a use of the memory, as a write
/// if `writable`. `visit` must use no client of the device. A buffer known to be spoiled by a kernel
/// panic is an error.
pub fn export_memory<R>(
    client: &ComputeClient,
    binding: Binding<'_>,
    writable: bool,
    visit: impl FnOnce(Span<'_>, &mut dyn Stream) -> Result<R>,
) -> Result<R> {
    client.refuse_while_recording("export a buffer")?;
    let region = binding.region("buffer")?;
    region.check_device(&client.device, "buffer")?;
    region.sources().known_fault()?;
    if writable {
        region.check_writable("buffer")?;
        region.block().memory.lend(binding.byte_range());
    }
    let mode = if writable { Mode::Update } else { Mode::Read };
    client.queue().submit(&[(region, mode)], |state| {
        // This hands the batch to the device. `State::mark` would too, but its event would be taken
        // for the end of this command, although `visit` has yet to queue its part.
        state.stream.record_event(false)?;
        visit(region.span(), &mut *state.stream)
    })
}

/// As [`export_memory`], for foreign code that keeps the memory after `visit` returns.
pub fn share_memory<R>(
    client: &ComputeClient,
    binding: Binding<'_>,
    writable: bool,
    visit: impl FnOnce(Span<'_>, &mut dyn Stream) -> Result<R>,
) -> Result<R> {
    let result = export_memory(client, binding, writable, visit)?;
    binding.region("buffer")?.storage.is_exported.fetch_or(writable, Relaxed);
    Ok(result)
}
