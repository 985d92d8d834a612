//! From another library's tensor to a handle.

use cubecl_runtime::backend::Foreign;
use cubecl_runtime::{ComputeClient, Result, TensorHandle, interop};

use crate::abi::{DLDataType, DLDevice, DLManagedTensorVersioned, DLTensor};
use crate::{ManagedTensor, refuse};

/// A handle to a producer's memory, on the client's device. If the producer marked it read-only,
/// whatever would write it is an error.
///
/// The deleter is called on an error, or else when the last handle to the storage is dropped. That
/// drop first waits for the work that uses it.
///
/// # Safety
/// The producer has ordered its earlier work before the client's [`stream`](crate::stream). While
/// the handle's work runs, nothing else writes what it reads, or touches what it writes.
pub unsafe fn import(client: &ComputeClient, tensor: ManagedTensor) -> Result<TensorHandle> {
    let (view, flags) = tensor.contents()?;
    check_device(client, view.device)?;
    let dtype = view.dtype.dtype().ok_or_else(|| {
        let DLDataType { code, bits, lanes } = view.dtype;
        refuse(format!(
            "no element type has DLPack's code {code}, {bits} bits and {lanes} lanes; \
             convert it to integers, bool, or floats of 16 bits or more"
        ))
    })?;
    // SAFETY: the view is that of `tensor`, which is alive.
    let (shape, strides) = unsafe { axes(&view)? };
    let sizes = shape.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<Vec<_>>>();
    let shape = sizes.ok_or_else(|| refuse(format!("its shape {shape:?} has a negative size")))?;
    if shape.contains(&0) {
        return TensorHandle::empty(client, dtype, &shape);
    }
    let strides = strides.map_or_else(|| Ok(contiguous(&shape)), |given| forward(&shape, given))?;
    let address = (view.data.expose_provenance() as u64).checked_add(view.byte_offset);
    let Some(address) = address.filter(|_| !view.data.is_null()) else {
        let DLTensor { data, byte_offset, .. } = view;
        return Err(refuse(format!("its elements cannot be {byte_offset} bytes after {data:?}")));
    };
    let is_read_only = flags & DLManagedTensorVersioned::READ_ONLY != 0;
    let foreign = Foreign { address, is_read_only, owner: Box::new(tensor) };
    // SAFETY: the elements live until the deleter is called, and the caller orders their uses.
    let handle = unsafe { interop::adopt_address(client, foreign, dtype, &shape, &strides)? };
    // Other streams then wait for this one, which waits for the producer.
    interop::await_producer(client, &handle)?;
    Ok(handle)
}

fn check_device(client: &ComputeClient, theirs: DLDevice) -> Result<()> {
    let ours = crate::device(client)?;
    match (ours.device_type, theirs.device_type) {
        (DLDevice::CPU, DLDevice::CPU | DLDevice::CUDA_HOST) => Ok(()),
        (DLDevice::CUDA, DLDevice::CUDA_MANAGED) => Ok(()),
        _ if ours == theirs => Ok(()),
        _ => Err(refuse(format!("it is on {theirs}, and the client is on {}", client.info()))),
    }
}

/// The shape, and the strides if there are any.
///
/// # Safety
/// The view's pointers are null or valid, as long as it is borrowed.
unsafe fn axes(view: &DLTensor) -> Result<(&[i64], Option<&[i64]>)> {
    let rank = usize::try_from(view.ndim).ok().filter(|&rank| rank == 0 || !view.shape.is_null());
    let rank = rank.ok_or_else(|| refuse(format!("it has no shape of {} axes", view.ndim)))?;
    let read = |start: *mut i64| {
        // SAFETY: a pointer that is not null is to one number for each axis.
        (rank > 0 && !start.is_null()).then(|| unsafe { core::slice::from_raw_parts(start, rank) })
    };
    Ok((read(view.shape).unwrap_or_default(), read(view.strides)))
}

/// A product that overflows is refused with the shape, later.
fn contiguous(shape: &[usize]) -> Vec<usize> {
    let step =
        |axis: usize| shape[axis + 1..].iter().fold(1, |step, &size| size.saturating_mul(step));
    (0..shape.len()).map(step).collect()
}

/// No step is ever taken along an axis of one element, so its stride may be anything.
fn forward(shape: &[usize], strides: &[i64]) -> Result<Vec<usize>> {
    let convert = |(&size, &stride)| usize::try_from(stride).ok().or((size == 1usize).then_some(0));
    shape.iter().zip(strides).map(convert).collect::<Option<_>>().ok_or_else(|| {
        refuse(format!("its strides {strides:?} run backwards; make a contiguous copy of it"))
    })
}
