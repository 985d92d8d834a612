//! Sharing a device and its buffers with an application that uses wgpu, without copies.
//!
//! The application and the client use the device's one queue, which runs submissions in order. The
//! client holds its work back to submit it in batches, so: submit your own commands before you
//! launch a kernel that depends on them, and export a buffer after the launches whose results you
//! want, each time, as that submits them.

use core::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use cubecl_runtime::backend::{Memory, downcast};
use cubecl_runtime::launch::Binding;
use cubecl_runtime::{
    AsSlice, AsSliceMut, Buffer, BufferElement, ComputeClient, DType, Error, Result, TensorHandle,
    interop,
};
/// The version of wgpu whose types this module takes and gives.
pub use wgpu;

use crate::device::{Allocation, Context, Device};

/// The optional features that kernels make use of. Ask for those that your adapter has.
pub const FEATURES: wgpu::Features = crate::target::USEFUL_FEATURES;

/// A client that works on an application's device and its queue, with the features and limits that
/// the device was created with. The device's error and loss handlers stay as they are.
///
/// Each call gives a device with a memory pool of its own; clone the client to share one.
pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<ComputeClient> {
    let context = Context::sharing("wgpu:adopted", device.clone(), queue.clone())?;
    interop::client(Arc::new(Device(Arc::new(context))))
}

/// The device of a client.
pub fn device(client: &ComputeClient) -> Result<wgpu::Device> {
    Ok(context(client)?.device.clone())
}

/// The queue of a client.
pub fn queue(client: &ComputeClient) -> Result<wgpu::Queue> {
    Ok(context(client)?.queue.clone())
}

/// Makes a buffer of a range of bytes in an application's buffer, which must be of the client's
/// device and have the `STORAGE` usage. Transfers need `COPY_SRC` and `COPY_DST` too.
///
/// Mapping or destroying `buffer` while the client has work on it queued loses the client's device.
pub fn adopt_buffer<T: BufferElement>(
    client: &ComputeClient,
    buffer: &wgpu::Buffer,
    bytes: impl RangeBounds<u64>,
) -> Result<Buffer<T>> {
    let start = match bytes.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bytes.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => buffer.size(),
    };
    let memory = foreign(client, buffer, start..end)?;
    let size = size_of::<T>() as u64;
    if size == 0 || !(end - start).is_multiple_of(size) {
        let message = format!("{start}..{end} is not a whole number of elements of {size} bytes");
        return Err(Error::invalid_argument("bytes", message));
    }
    interop::adopt_memory(client, memory, start, ((end - start) / size) as usize)
}

/// As [`adopt_buffer`], for a tensor whose first element is `offset` bytes into the buffer.
pub fn adopt_tensor(
    client: &ComputeClient,
    buffer: &wgpu::Buffer,
    offset: u64,
    dtype: DType,
    shape: &[usize],
    strides: &[usize],
) -> Result<TensorHandle> {
    let memory = foreign(client, buffer, offset..offset)?;
    let tensor = interop::adopt_tensor(client, memory, offset, dtype, shape, strides)?;
    check_range(buffer, tensor.binding().byte_range()).map(|()| tensor)
}

/// A range of one of the client's buffers.
///
/// Its memory is never given to another buffer, so it stays valid after the [`Buffer`] or
/// [`TensorHandle`] is dropped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The whole allocation. Unless it was adopted, its usages are `STORAGE`, `COPY_SRC`,
    /// `COPY_DST`, `INDIRECT`, `VERTEX` and `INDEX`.
    pub buffer: wgpu::Buffer,
    /// The bytes of it that were exported.
    pub bytes: Range<u64>,
}

/// Submits the work that writes a buffer, and hands it out to be read.
pub fn export_buffer<T: BufferElement>(
    client: &ComputeClient,
    buffer: impl AsSlice<T>,
) -> Result<Exported> {
    export(client, buffer.as_slice().binding(), false)
}

/// Submits the work that uses a buffer, and hands it out to be read and written.
pub fn export_buffer_mut<T: BufferElement>(
    client: &ComputeClient,
    buffer: impl AsSliceMut<T>,
) -> Result<Exported> {
    export(client, buffer.as_slice().binding(), true)
}

/// As [`export_buffer`], for the elements that a tensor's strides reach.
pub fn export_tensor(client: &ComputeClient, tensor: &TensorHandle) -> Result<Exported> {
    export(client, tensor.binding(), false)
}

/// As [`export_buffer_mut`], for the elements that a tensor's strides reach.
pub fn export_tensor_mut(client: &ComputeClient, tensor: &mut TensorHandle) -> Result<Exported> {
    export(client, tensor.binding(), true)
}

fn context(client: &ComputeClient) -> Result<&Arc<Context>> {
    let device = downcast::<Device>(interop::backend_of(client)).map_err(|_| {
        Error::invalid_argument("client", format!("{} is not a wgpu device", client.info()))
    })?;
    Ok(&device.0)
}

fn foreign(
    client: &ComputeClient,
    buffer: &wgpu::Buffer,
    bytes: Range<u64>,
) -> Result<Box<dyn Memory>> {
    check_range(buffer, bytes)?;
    Ok(Box::new(Allocation::adopt(context(client)?, buffer)?))
}

/// The device moves whole words, so a buffer's odd bytes at the end are out of reach.
fn check_range(buffer: &wgpu::Buffer, Range { start, end }: Range<u64>) -> Result<()> {
    let size = buffer.size() / wgpu::COPY_BUFFER_ALIGNMENT * wgpu::COPY_BUFFER_ALIGNMENT;
    if start <= end && end <= size {
        return Ok(());
    }
    let message = format!("bytes {start}..{end} are not within its {size} bytes of whole words");
    Err(Error::invalid_argument("buffer", message))
}

fn export(client: &ComputeClient, binding: Binding<'_>, writable: bool) -> Result<Exported> {
    context(client)?;
    interop::share_memory(client, binding, writable, |span, _| {
        let buffer = Allocation::of(&span)?.export();
        Ok(Exported { buffer, bytes: span.offset..span.offset + span.len })
    })
}
