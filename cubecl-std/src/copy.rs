//! Moving elements between layouts and types, and to and from the host.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result, TensorElement};

use crate::layout::{View, ViewMut};
use crate::transpose::Transpose;
use crate::{Elementwise, check};

#[cube(launch)]
fn copy_lines<From: Element, To: Element>(
    input: View<'_, From>,
    mut output: ViewMut<'_, To>,
    #[define(From, To)] dtypes: [DType; 2],
) {
    if ABSOLUTE_POS < output.len() {
        output.write(ABSOLUTE_POS, input.read(ABSOLUTE_POS).cast());
    }
}

/// A new contiguous tensor with the same elements.
pub fn copy(client: &ComputeClient, input: &TensorHandle) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, input.dtype(), input.shape())?;
    copy_into(client, input, &mut output)?;
    Ok(output)
}

/// Copies each element, bit for bit, into a tensor of the same type and shape.
pub fn copy_into(
    client: &ComputeClient,
    input: &TensorHandle,
    output: &mut TensorHandle,
) -> Result<()> {
    check::dtype("output", output, input.dtype())?;
    cast_into(client, input, output)
}

/// The tensor itself if it is contiguous, and otherwise a [`copy`].
pub fn contiguous(client: &ComputeClient, input: &TensorHandle) -> Result<TensorHandle> {
    if input.is_contiguous() { Ok(input.clone()) } else { copy(client, input) }
}

/// A new contiguous tensor with each element converted as `as` does. Anything but zero is `true`.
pub fn cast(client: &ComputeClient, input: &TensorHandle, dtype: DType) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, dtype, input.shape())?;
    cast_into(client, input, &mut output)?;
    Ok(output)
}

/// [`cast`] into a tensor of the same shape, to that tensor's type.
pub fn cast_into(
    client: &ComputeClient,
    input: &TensorHandle,
    output: &mut TensorHandle,
) -> Result<()> {
    check::output(output, output.dtype(), input.shape(), &[input])?;
    let mut dtypes = [input.dtype(), output.dtype()];
    if dtypes[0] == dtypes[1] {
        // This keeps a NaN's bits, and lets all types of one size share a kernel.
        dtypes = dtypes.map(DType::to_unsigned);
    }
    let (input, mut output) = (input.reinterpret(dtypes[0])?, output.reinterpret(dtypes[1])?);
    if let Some(transpose) = Transpose::plan(client.info(), &input, &output) {
        return transpose.launch(client, &input, &mut output);
    }
    Elementwise::new().run(client, &[&input], &mut output, |pass| {
        copy_lines::launch(client, pass.grid, pass.inputs[0].view(), pass.output.view_mut(), dtypes)
    })
}

#[cube(launch)]
fn fill_lines<T: Element>(mut output: ViewMut<'_, T>, value: T, #[define(T)] dtype: DType) {
    if ABSOLUTE_POS < output.len() {
        output.write(ABSOLUTE_POS, Line::new(value));
    }
}

/// Sets every element to a value, converted as `as` does. An integer that an integer type cannot
/// hold is an error.
pub fn fill(client: &ComputeClient, output: &mut TensorHandle, value: impl Element) -> Result<()> {
    let dtype = output.dtype();
    Elementwise::new().run(client, &[], output, |pass| {
        fill_lines::launch(client, pass.grid, pass.output.view_mut(), value, dtype)
    })
}

/// A new contiguous tensor with one value in every element; see [`fill`].
pub fn full(
    client: &ComputeClient,
    dtype: DType,
    shape: &[usize],
    value: impl Element,
) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, dtype, shape)?;
    fill(client, &mut output, value)?;
    Ok(output)
}

/// The elements of any view, with the last axis counting fastest.
pub fn download<T: TensorElement>(client: &ComputeClient, tensor: &TensorHandle) -> Result<Vec<T>> {
    check::dtype("tensor", tensor, T::DTYPE)?;
    client.download(contiguous(client, tensor)?.as_slice::<T>()?)
}

/// Overwrites the elements of any view with as many `values`, with the last axis counting fastest.
pub fn write<T: TensorElement>(
    client: &ComputeClient,
    output: &mut TensorHandle,
    values: &[T],
) -> Result<()> {
    check::dtype("output", output, T::DTYPE)?;
    if values.len() != output.len() {
        let (given, shape, len) = (values.len(), output.shape(), output.len());
        let message = format!("there are {given}, and shape {shape:?} has {len} elements");
        return Err(Error::invalid_argument("values", message));
    }
    if output.is_contiguous() {
        return client.write(output.as_slice_mut()?, values);
    }
    copy_into(client, &TensorHandle::upload(client, values, output.shape())?, output)
}
