//! From a handle to a tensor for another library.

use core::ffi::c_void;
use core::ptr::{NonNull, null_mut, with_exposed_provenance_mut};

use cubecl_runtime::{ComputeClient, Error, Result, TensorHandle, interop};

use crate::abi::{
    DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
};
use crate::{ManagedTensor, refuse};

/// Lends a tensor's memory to another library.
///
/// The storage lives until the consumer calls the deleter. What the consumer has queued on the
/// device by then still runs before the memory is used for anything else.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Export<'a> {
    tensor: &'a TensorHandle,
    is_read_only: bool,
    is_copied: bool,
    is_legacy: bool,
    stream: Option<isize>,
}

/// What a consumer passes for a stream when it sees to the order itself.
const UNORDERED: isize = -1;

impl<'a> Export<'a> {
    /// An export in the versioned form. It is read-only if the tensor is.
    pub fn new(tensor: &'a TensorHandle) -> Self {
        Self {
            tensor,
            is_read_only: tensor.is_read_only(),
            is_copied: false,
            is_legacy: false,
            stream: None,
        }
    }

    /// Forbids the consumer to write. A read-only tensor stays so either way.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only: is_read_only || self.tensor.is_read_only(), ..self }
    }

    /// Tells the consumer that the tensor is a copy which was made for it alone.
    pub fn copied(self, is_copied: bool) -> Self {
        Self { is_copied, ..self }
    }

    /// Gives the form from before DLPack 1.0, which cannot be read-only.
    pub fn legacy(self, is_legacy: bool) -> Self {
        Self { is_legacy, ..self }
    }

    /// Makes the consumer's CUDA stream wait for the work on the tensor, and not the host. 1 is the
    /// legacy default stream, 2 the calling thread's own, and with -1 nothing waits.
    ///
    /// # Safety
    /// Any greater number is a `CUstream` that is alive until [`Export::run`] returns.
    pub unsafe fn stream(self, stream: isize) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// Without a [`stream`](Export::stream), this waits for the client's work and returns its first
    /// kernel panic. With one, a panic that nothing has reported yet comes at the next `sync`.
    pub fn run(self, client: &ComputeClient) -> Result<ManagedTensor> {
        let Self { tensor, is_read_only, is_copied, is_legacy, .. } = self;
        let device = crate::device(client)?;
        self.check(device)?;
        let dtype = DLDataType::of(tensor.dtype());
        let dtype = dtype.ok_or_else(|| refuse(format!("DLPack has no {}", tensor.dtype())))?;
        let (mut shape, mut strides) = (signed(tensor.shape())?, signed(tensor.strides())?);
        let dl_tensor = DLTensor {
            data: self.hand_over(client)?,
            device,
            ndim: shape.len() as i32,
            dtype,
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            // Several consumers ignore or refuse any other.
            byte_offset: 0,
        };
        let loan = Loan { client: client.clone(), tensor: tensor.clone(), _axes: [shape, strides] };
        let manager_ctx = Box::into_raw(Box::new(loan)).cast();
        if is_legacy {
            let managed = DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete_legacy) };
            // SAFETY: the loan keeps alive all that it points to.
            return Ok(unsafe { ManagedTensor::from_legacy(leak(managed)) });
        }
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let managed = DLManagedTensorVersioned {
            version: DLPackVersion::CURRENT,
            manager_ctx,
            deleter: Some(delete_versioned),
            flags: flag(is_read_only, DLManagedTensorVersioned::READ_ONLY)
                | flag(is_copied, DLManagedTensorVersioned::IS_COPIED),
            dl_tensor,
        };
        // SAFETY: as above.
        Ok(unsafe { ManagedTensor::from_versioned(leak(managed)) })
    }

    fn check(&self, device: DLDevice) -> Result<()> {
        if self.is_legacy && self.is_read_only {
            return Err(refuse(
                "it is read-only, which DLPack cannot say before version 1.0".into(),
            ));
        }
        let message = match self.stream {
            None | Some(UNORDERED) => return Ok(()),
            Some(_) if device.device_type == DLDevice::CPU => "the host has no streams".into(),
            Some(1..) => return Ok(()),
            Some(stream) => format!("{stream} is no stream; DLPack calls the default one 1"),
        };
        Err(Error::invalid_argument("stream", message))
    }

    /// Orders the consumer after the work on the tensor, and gives the first element's address.
    fn hand_over(&self, client: &ComputeClient) -> Result<*mut c_void> {
        let (addressing, binding) = (interop::addressing(client)?, self.tensor.binding());
        let address =
            interop::share_memory(client, binding, !self.is_read_only, |span, stream| {
                if let Some(other @ 1..) = self.stream {
                    // SAFETY: whoever named the stream vouched for it.
                    unsafe { addressing.lead(stream, other as usize)? };
                }
                Ok(span.memory.address().map(|start| start + span.offset))
            })?;
        if self.stream.is_none() {
            client.sync()?;
        }
        let address = address.filter(|_| !self.tensor.is_empty());
        Ok(address.map_or(null_mut(), |address| with_exposed_provenance_mut(address as usize)))
    }
}

fn signed(numbers: &[usize]) -> Result<Vec<i64>> {
    let converted = numbers.iter().map(|&number| i64::try_from(number)).collect::<Result<_, _>>();
    converted.map_err(|_| refuse(format!("{numbers:?} does not fit DLPack's 64-bit axes")))
}

fn leak<T>(value: T) -> NonNull<T> {
    NonNull::from(Box::leak(Box::new(value)))
}

/// What an exported tensor keeps alive.
struct Loan {
    client: ComputeClient,
    tensor: TensorHandle,
    _axes: [Vec<i64>; 2],
}

/// Consumers call a deleter while their own work on the memory is still queued, on streams that
/// were never named here.
///
/// # Safety
/// `loan` is the `manager_ctx` of an export, and is not used again.
unsafe fn end(loan: *mut c_void) {
    // SAFETY: it came from a box.
    let loan = unsafe { Box::from_raw(loan.cast::<Loan>()) };
    if !matches!(interop::reclaim(&loan.client, &loan.tensor), Ok(()) | Err(Error::DeviceLost(_))) {
        // That work may still be running, so only leaking the memory is safe.
        core::mem::forget(loan.tensor);
    }
}

unsafe extern "C" fn delete_versioned(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer passes the exported structure, once.
    unsafe { end(Box::from_raw(tensor).manager_ctx) }
}

unsafe extern "C" fn delete_legacy(tensor: *mut DLManagedTensor) {
    // SAFETY: the consumer passes the exported structure, once.
    unsafe { end(Box::from_raw(tensor).manager_ctx) }
}
