//! Checks of a library kernel's arguments. Each gives an `Error::InvalidArgument` that names the
//! argument and the values at fault.

use cubecl_runtime::{DType, Error, Result, TensorHandle};

fn require(holds: bool, name: &str, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid_argument(name, message())) }
}

/// The tensor has this axis.
pub fn axis(tensor: &TensorHandle, axis: usize) -> Result<()> {
    require(axis < tensor.rank(), "axis", || {
        format!("shape {:?} has no axis {axis}", tensor.shape())
    })
}

/// The tensor has these axes, and none is named twice.
pub fn axes(tensor: &TensorHandle, axes: &[usize]) -> Result<()> {
    axes.iter().enumerate().try_for_each(|(index, each)| {
        axis(tensor, *each)?;
        require(!axes[..index].contains(each), "axes", || {
            format!("{axes:?} names axis {each} twice")
        })
    })
}

/// The argument `name` has this shape.
pub fn shape(name: &str, tensor: &TensorHandle, shape: &[usize]) -> Result<()> {
    require(tensor.shape() == shape, name, || {
        format!("its shape is {:?}, and must be {shape:?}", tensor.shape())
    })
}

/// The argument `name` has this element type.
pub fn dtype(name: &str, tensor: &TensorHandle, dtype: DType) -> Result<()> {
    holds(name, tensor.dtype(), dtype)
}

pub(crate) fn holds(name: &str, actual: DType, wanted: DType) -> Result<()> {
    require(actual == wanted, name, || format!("it holds {actual}, and must hold {wanted}"))
}

/// A kernel can write `output` while it reads `inputs`: it overlaps neither itself nor them.
pub fn writable(output: &TensorHandle, inputs: &[&TensorHandle]) -> Result<()> {
    let describe = |tensor: &TensorHandle| {
        let (shape, strides, offset) = (tensor.shape(), tensor.strides(), tensor.offset());
        format!("shape {shape:?}, strides {strides:?}, offset {offset}")
    };
    require(!output.overlaps_itself(), "output", || {
        format!("it overlaps itself ({}), so it cannot be written", describe(output))
    })?;
    inputs.iter().try_for_each(|input| {
        require(!output.overlaps(input), "output", || {
            let (output, input) = (describe(output), describe(input));
            format!("it ({output}) overlaps an input ({input}); write to a tensor of its own")
        })
    })
}

/// `output` has this element type and shape, and is [`writable`].
pub fn output(
    output: &TensorHandle,
    dtype: DType,
    shape: &[usize],
    inputs: &[&TensorHandle],
) -> Result<()> {
    self::dtype("output", output, dtype)?;
    self::shape("output", output, shape)?;
    writable(output, inputs)
}
