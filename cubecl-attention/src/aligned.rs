//! The one layout that kernels take: each token is a run of whole, aligned lines.
//!
//! The other axes may have any strides. A tensor in another layout goes by way of a copy, whose tokens
//! are padded with zeros.

use cubecl_runtime::{ComputeClient, Result, TensorHandle};

use crate::problem::LINE_BYTES;

fn width(tensor: &TensorHandle) -> usize {
    LINE_BYTES / tensor.dtype().size()
}

fn is_aligned(tensor: &TensorHandle) -> bool {
    let (width, shape, strides) = (width(tensor), tensor.shape(), tensor.strides());
    (strides[3] == 1 && shape[3].is_multiple_of(width) && tensor.fits_lines(width))
        && (0..3).all(|axis| shape[axis] == 1 || strides[axis].is_multiple_of(width))
}

fn padded_like(client: &ComputeClient, tensor: &TensorHandle) -> Result<TensorHandle> {
    let mut shape = tensor.shape().to_vec();
    shape[3] = shape[3].next_multiple_of(width(tensor));
    TensorHandle::empty(client, tensor.dtype(), &shape)
}

/// An input of four axes, in that layout.
pub(crate) fn input(client: &ComputeClient, tensor: &TensorHandle) -> Result<TensorHandle> {
    if is_aligned(tensor) {
        return Ok(tensor.clone());
    }
    let (copy, dim) = (padded_like(client, tensor)?, tensor.shape()[3]);
    cubecl_std::fill(client, &mut copy.slice(3, dim..)?, 0)?;
    cubecl_std::copy_into(client, tensor, &mut copy.slice(3, ..dim)?)?;
    Ok(copy)
}

/// Has `write` fill outputs of four axes, which it gets in that layout.
pub(crate) fn write<const N: usize>(
    client: &ComputeClient,
    outputs: [&mut TensorHandle; N],
    write: impl FnOnce(&mut [TensorHandle; N]) -> Result<()>,
) -> Result<()> {
    // One launch cannot write two tensors that interleave, so the earlier goes by way of a copy too.
    let is_direct: [bool; N] = core::array::from_fn(|index| {
        let meets = |later: &&mut TensorHandle| later.overlaps(outputs[index]);
        is_aligned(outputs[index]) && !outputs[index + 1..].iter().any(meets)
    });
    let mut targets = outputs.each_ref().map(|output| (**output).clone());
    for (target, _) in targets.iter_mut().zip(is_direct).filter(|(_, is_direct)| !is_direct) {
        *target = padded_like(client, target)?;
    }
    write(&mut targets)?;
    for ((output, target), is_direct) in outputs.into_iter().zip(targets).zip(is_direct) {
        if !is_direct {
            cubecl_std::copy_into(client, &target.slice(3, ..output.shape()[3])?, output)?;
        }
    }
    Ok(())
}
