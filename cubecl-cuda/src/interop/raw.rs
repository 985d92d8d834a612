//! Interop through the driver's handles: `CUcontext` and `CUstream` (which is also `cudaStream_t`)
//! as pointers, and device addresses as `u64`.

use core::any::Any;
use core::ffi::c_void;
use core::ptr::null_mut;
use std::sync::Arc;

use cubecl_runtime::backend::{ALLOCATION_ALIGNMENT, Foreign, downcast};
use cubecl_runtime::launch::Binding;
use cubecl_runtime::{
    AsSlice, AsSliceMut, Buffer, BufferElement, ComputeClient, DType, Error, Result, TensorHandle,
    interop,
};

use super::{adopt_stream, context_of, same_context};
use crate::context::{Context, call};
use crate::device::{CudaDevice, examine};
use crate::stream::{CudaStream, address};

/// A client that queues its work on the application's stream, as [`adopt`](super::adopt) gives.
/// A null `stream` is the context's default stream.
///
/// # Safety
/// `context` is a `CUcontext` and `stream` is one of its streams. They outlive the client and all
/// that is made with it.
pub unsafe fn adopt(context: *mut c_void, stream: *mut c_void) -> Result<ComputeClient> {
    if context.is_null() {
        return Err(Error::invalid_argument("context", "it is null"));
    }
    // SAFETY: the caller vouches for both handles.
    unsafe {
        let context = Context::new(context.cast(), None)?;
        let target = examine(context.card()? as usize)?;
        on_stream(&interop::client(Arc::new(CudaDevice { target, context }))?, stream)
    }
}

/// A client on the same device that queues its work on the application's stream. A null `stream`
/// is the context's default stream.
///
/// # Safety
/// `stream` is a `CUstream` that outlives the new client and the buffers that it uses.
pub unsafe fn on_stream(client: &ComputeClient, stream: *mut c_void) -> Result<ComputeClient> {
    let mut context = null_mut();
    // SAFETY: the caller vouches for the stream, and its context is checked.
    unsafe {
        call!(context_of(client)?, cuStreamGetCtx(stream.cast(), &mut context))?;
        same_context(client, context, "stream")?;
        adopt_stream(client, stream.cast(), None)
    }
}

/// The `CUcontext` of a client. It lives as long as the client.
pub fn context(client: &ComputeClient) -> Result<*mut c_void> {
    Ok(context_of(client)?.raw.0.cast())
}

/// The `CUstream` of a client. It lives as long as the client.
pub fn stream(client: &ComputeClient) -> Result<*mut c_void> {
    context_of(client)?;
    interop::with_stream(client, |stream| Ok(downcast::<CudaStream>(stream)?.raw.0.cast()))
}

/// Makes a buffer of `len` elements of the application's memory. `owner` is dropped when the buffer
/// has been dropped and the work on it is done.
///
/// # Safety
/// The elements stay allocated in the client's context until then. The application's own uses of
/// them are ordered with the buffer's, for instance by sharing one stream.
pub unsafe fn adopt_buffer<T: BufferElement>(
    client: &ComputeClient,
    address: u64,
    len: usize,
    owner: impl Any + Send + Sync,
) -> Result<Buffer<T>> {
    context_of(client)?;
    let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
    // SAFETY: the caller vouches for these bytes.
    let memory = unsafe { interop::addressing(client)?.adopt(foreign(address, owner), bytes)? };
    interop::adopt_memory(client, memory, address % ALLOCATION_ALIGNMENT, len)
}

/// As [`adopt_buffer`], for the tensor whose first element is at `address`. Strides count elements.
///
/// # Safety
/// As for [`adopt_buffer`], with every element that the strides reach.
pub unsafe fn adopt_tensor(
    client: &ComputeClient,
    address: u64,
    dtype: DType,
    shape: &[usize],
    strides: &[usize],
    owner: impl Any + Send + Sync,
) -> Result<TensorHandle> {
    context_of(client)?;
    // SAFETY: the caller vouches for the elements.
    unsafe { interop::adopt_address(client, foreign(address, owner), dtype, shape, strides) }
}

/// Lends out the address of a buffer, or of a part of one, with the client's `CUstream`.
///
/// The reads that `visit` queues on that stream are ordered with every other use of the buffer.
/// `visit` must use no client of the device.
pub fn with_address<T, R>(
    client: &ComputeClient,
    buffer: impl AsSlice<T>,
    visit: impl FnOnce(u64, *mut c_void) -> R,
) -> Result<R> {
    lend(client, buffer.as_slice().binding(), false, visit)
}

/// As [`with_address`], for writing too.
pub fn with_address_mut<T, R>(
    client: &ComputeClient,
    buffer: impl AsSliceMut<T>,
    visit: impl FnOnce(u64, *mut c_void) -> R,
) -> Result<R> {
    lend(client, buffer.as_slice().binding(), true, visit)
}

fn lend<R>(
    client: &ComputeClient,
    binding: Binding<'_>,
    writable: bool,
    visit: impl FnOnce(u64, *mut c_void) -> R,
) -> Result<R> {
    let _current = context_of(client)?.enter()?;
    interop::export_memory(client, binding, writable, |span, stream| {
        Ok(visit(address(span)?, downcast::<CudaStream>(stream)?.raw.0.cast()))
    })
}

fn foreign(address: u64, owner: impl Any + Send + Sync) -> Foreign {
    Foreign { address, is_read_only: false, owner: Box::new(owner) }
}
