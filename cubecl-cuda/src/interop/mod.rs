//! Shares a context, streams and memory with other CUDA code, with no copy.
//!
//! The functions here take and give [`cudarc`]'s types. Those in [`raw`] do the same with the
//! driver's handles, for any other binding or language.
//!
//! Memory can be shared within one context. The `cuda` devices use each card's primary context,
//! as `CudaContext::new` and the CUDA runtime do. No call changes which context is current on its
//! thread, except that the client's is current while a buffer is lent out.

mod addressing;
pub mod raw;

use core::mem::ManuallyDrop;
use std::sync::Arc;

use cubecl_runtime::backend::{Stream, downcast};
use cubecl_runtime::launch::Binding;
use cubecl_runtime::{
    AsSlice, AsSliceMut, Buffer, BufferElement, BufferSlice, ComputeClient, Error, Result, interop,
};
pub use cudarc;
use cudarc::driver::sys::{CUcontext, CUstream};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtrMut};

use crate::context::Context;
use crate::device::{CudaDevice, examine};
use crate::resources::CudaEvent;
use crate::stream;

/// A client that queues its work on the application's stream, in that stream's context.
///
/// It is a device of its own, with its own pool and buffers. To share those of a client that
/// exists, use [`on_stream`].
pub fn adopt(stream: Arc<CudaStream>) -> Result<ComputeClient> {
    let owner = stream.context().clone();
    let target = examine(owner.ordinal())?;
    // SAFETY: the owner keeps the context alive.
    let context = unsafe { Context::new(owner.cu_ctx(), Some(owner))? };
    on_stream(&interop::client(Arc::new(CudaDevice { target, context }))?, stream)
}

/// A client on the same device that queues its work on the application's stream.
pub fn on_stream(client: &ComputeClient, stream: Arc<CudaStream>) -> Result<ComputeClient> {
    same_context(client, stream.context().cu_ctx(), "stream")?;
    // SAFETY: the stream is of the client's context, and its owner is kept.
    unsafe { adopt_stream(client, stream.cu_stream(), Some(stream)) }
}

/// The context of a client.
pub fn context(client: &ComputeClient) -> Result<Arc<CudaContext>> {
    context_of(client)?.owner.clone().ok_or_else(only_raw)
}

/// The stream of a client. What is queued on it runs in order with the client's own work.
pub fn stream(client: &ComputeClient) -> Result<Arc<CudaStream>> {
    context_of(client)?;
    interop::with_stream(client, |stream| owner_of(stream).cloned())
}

/// Makes a buffer of the application's memory. Work on the buffer runs after what was queued on
/// the slice, and the slice is freed with the buffer.
pub fn adopt_slice<T: BufferElement + 'static>(
    client: &ComputeClient,
    mut slice: CudaSlice<T>,
) -> Result<Buffer<T>> {
    let (stream, len) = (slice.stream().clone(), slice.len());
    let context = same_context(client, stream.context().cu_ctx(), "slice")?;
    let _current = context.enter()?;
    // This orders the slice's own stream after its uses on other streams.
    let address = slice.device_ptr_mut(&stream).0;
    // SAFETY: the stream is alive and of this context.
    let ready = unsafe { CudaEvent::record(context, stream.cu_stream(), false)? };
    // SAFETY: the slice owns that many elements, and is given up. The wait below orders its uses.
    let buffer = unsafe { raw::adopt_buffer(client, address, len, slice)? };
    interop::export_memory(client, buffer.binding(), true, |_, stream| stream.wait_for(&ready))?;
    Ok(buffer)
}

/// Lends a buffer, or a part of one, to cudarc for reading.
///
/// What `visit` queues on the stream that it is given is ordered with every other use of the
/// buffer. `visit` must use no client of the device.
///
/// A kernel can leave any byte in a `bool`, and cudarc trusts that it has not. So a type that is not
/// `Pod` goes through the host, as in a download, and `visit` gets a copy.
pub fn with_view<T: BufferElement, R>(
    client: &ComputeClient,
    buffer: impl AsSlice<T>,
    visit: impl FnOnce(&Arc<CudaStream>, CudaView<'_, T>) -> R,
) -> Result<R> {
    let copy = valid_copy(client, buffer.as_slice())?;
    let binding = copy.as_ref().map_or(buffer.as_slice().binding(), Buffer::binding);
    lend(client, binding, false, |stream, slice| visit(stream, slice.as_view()))
}

/// As [`with_view`], for writing too.
pub fn with_view_mut<T: BufferElement, R>(
    client: &ComputeClient,
    buffer: impl AsSliceMut<T>,
    visit: impl FnOnce(&Arc<CudaStream>, CudaViewMut<'_, T>) -> R,
) -> Result<R> {
    let copy = valid_copy(client, buffer.as_slice())?;
    let binding = copy.as_ref().map_or(buffer.as_slice().binding(), Buffer::binding);
    let result = lend(client, binding, true, |stream, slice| visit(stream, slice.as_view_mut()))?;
    copy.map_or(Ok(()), |copy| client.copy(&copy, buffer)).map(|()| result)
}

/// A copy whose values are all valid, if the type has bit patterns that are not.
fn valid_copy<T: BufferElement>(
    client: &ComputeClient,
    buffer: BufferSlice<'_, T>,
) -> Result<Option<Buffer<T>>> {
    context_of(client)?;
    if interop::takes_any_bits::<T>() {
        return Ok(None);
    }
    client.upload(&client.download(buffer)?).map(Some)
}

fn lend<T, R>(
    client: &ComputeClient,
    binding: Binding<'_>,
    writable: bool,
    visit: impl FnOnce(&Arc<CudaStream>, &mut CudaSlice<T>) -> R,
) -> Result<R> {
    let _current = context_of(client)?.enter()?;
    interop::export_memory(client, binding, writable, |span, stream| {
        let (address, stream) = (stream::address(span)?, owner_of(stream)?);
        // SAFETY: the span holds that many elements, and the slice never frees them.
        let slice = unsafe { stream.upgrade_device_ptr(address, binding.elements()) };
        let mut slice = ManuallyDrop::new(slice);
        let result = visit(stream, &mut slice);
        // This also orders the stream after any other that `visit` used the slice on.
        ManuallyDrop::into_inner(slice).leak();
        Ok(result)
    })
}

fn context_of(client: &ComputeClient) -> Result<&Arc<Context>> {
    match downcast::<CudaDevice>(interop::backend_of(client)) {
        Ok(device) => Ok(&device.context),
        Err(_) => {
            let message = format!("{} is not a CUDA device", client.info());
            Err(Error::invalid_argument("client", message))
        }
    }
}

fn same_context<'a>(
    client: &'a ComputeClient,
    raw: CUcontext,
    name: &str,
) -> Result<&'a Arc<Context>> {
    let context = context_of(client)?;
    if context.raw.0 != raw {
        let message = format!("it belongs to another CUDA context than {}", client.info());
        return Err(Error::invalid_argument(name, message + "; `adopt` a stream of that context"));
    }
    Ok(context)
}

/// # Safety
/// `raw` is a stream of the client's context, and lives as long as `owner` or else the new client.
unsafe fn adopt_stream(
    client: &ComputeClient,
    raw: CUstream,
    owner: Option<Arc<CudaStream>>,
) -> Result<ComputeClient> {
    const PER_THREAD: usize = 2;
    if raw.addr() == PER_THREAD {
        let message = "the per-thread stream is a different one on each thread that uses a client";
        return Err(Error::invalid_argument("stream", message));
    }
    // SAFETY: the caller vouches for the stream.
    let stream = unsafe { stream::CudaStream::adopt(context_of(client)?, raw, owner) };
    Ok(interop::adopt_stream(client, Box::new(stream)))
}

fn owner_of(stream: &dyn Stream) -> Result<&Arc<CudaStream>> {
    downcast::<stream::CudaStream>(stream)?.owner.as_ref().ok_or_else(only_raw)
}

fn only_raw() -> Error {
    Error::invalid_argument("client", "it was made from raw handles; use the `raw` functions")
}
