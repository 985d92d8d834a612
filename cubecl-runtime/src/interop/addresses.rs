//! Sharing memory with other libraries by its address, alike on every back end that has addresses.

use super::{adopt_tensor, backend_of};
use crate::backend::{ALLOCATION_ALIGNMENT, Addressing, Foreign};
use crate::queue::Mode;
use crate::{ComputeClient, DType, Error, Result, TensorHandle, tensor};

/// The client's back end, if its memory has addresses.
pub fn addressing(client: &ComputeClient) -> Result<&dyn Addressing> {
    backend_of(client).addressing().ok_or_else(|| {
        let device = client.info();
        Error::Unsupported(format!(
            "the memory of {device} has no addresses to share; use a `cuda` or `cpu` device"
        ))
    })
}

/// The tensor whose first element is at a foreign address. Strides count elements.
///
/// # Safety
/// The elements from the first to the last stay allocated on the client's device until the owner is
/// dropped. The other library's uses of them are ordered with the tensor's.
pub unsafe fn adopt_address(
    client: &ComputeClient,
    foreign: Foreign,
    dtype: DType,
    shape: &[usize],
    strides: &[usize],
) -> Result<TensorHandle> {
    let (address, extent) = (foreign.address, tensor::extent(shape, strides)?);
    let fits = |&bytes: &u64| bytes <= isize::MAX as u64 && address.checked_add(bytes).is_some();
    let Some(bytes) = (extent as u64).checked_mul(dtype.size() as u64).filter(fits) else {
        let message = format!("{strides:?} for shape {shape:?} reach past the last address");
        return Err(Error::invalid_argument("strides", message));
    };
    // SAFETY: the caller vouches for these bytes.
    let memory = unsafe { addressing(client)?.adopt(foreign, bytes)? };
    adopt_tensor(client, memory, address % ALLOCATION_ALIGNMENT, dtype, shape, strides)
}

/// Ends a loan that [`share_memory`](super::share_memory) began: the tensor's memory is not
/// written again, or freed, before the work that other libraries have queued by now is done.
pub fn reclaim(client: &ComputeClient, tensor: &TensorHandle) -> Result<()> {
    let (addressing, region) = (addressing(client)?, tensor.region());
    client
        .queue()
        .submit(&[(region, Mode::Export)], |state| addressing.follow_all(&mut *state.stream))
}

/// Counts what the client's stream has been made to wait for as a write of an adopted tensor, so
/// that the other streams wait for it too.
pub fn await_producer(client: &ComputeClient, tensor: &TensorHandle) -> Result<()> {
    client.queue().submit(&[(tensor.region(), Mode::Write)], |_| Ok(()))
}
