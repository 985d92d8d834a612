//! A user's function of one or two tensors.

use cubecl::prelude::*;
use cubecl::{Argument, Result};

use super::operation::{AnyNumber, Domain};
use super::{Binary, Elementwise, Unary};
use crate::check;
use crate::layout::{Operand, View, ViewMut, broadcast_shapes};

/// Reads an input, or in place the output.
#[cube]
fn read<T: Element>(input: &Option<View<'_, T>>, output: &ViewMut<'_, T>) -> Line<T> {
    match input {
        Some(input) => input.read(ABSOLUTE_POS),
        None => output.read(ABSOLUTE_POS),
    }
}

#[cube(launch)]
fn map_lines<T: AnyNumber, D: Domain, O: Unary<D>>(
    input: Option<View<'_, T>>,
    mut output: ViewMut<'_, T>,
    operation: O,
    #[define(T)] dtype: DType,
) {
    if ABSOLUTE_POS < output.len() {
        let result = operation.call(read(&input, &output));
        output.write(ABSOLUTE_POS, result);
    }
}

#[cube(launch)]
fn zip_lines<T: AnyNumber, D: Domain, O: Binary<D>>(
    a: Option<View<'_, T>>,
    b: View<'_, T>,
    mut output: ViewMut<'_, T>,
    operation: O,
    #[define(T)] dtype: DType,
) {
    if ABSOLUTE_POS < output.len() {
        let result = operation.call(read(&a, &output), b.read(ABSOLUTE_POS));
        output.write(ABSOLUTE_POS, result);
    }
}

/// A function of each element.
///
/// ```
/// use cubecl::prelude::*;
/// use cubecl::std::{FloatUnary, download, map};
///
/// #[cube(operation(Square: FloatUnary))]
/// fn square<F: Float>(x: Line<F>) -> Line<F> {
///     x * x
/// }
///
/// # let client = cubecl::default_client()?;
/// let input = TensorHandle::upload(&client, &[1.0f32, -2.0, 3.0], &[3])?;
/// assert_eq!(download::<f32>(&client, &map(&client, &input, Square)?)?, [1.0, 4.0, 9.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub fn map<D: Domain, O: Unary<D>>(
    client: &ComputeClient,
    input: &TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, input.dtype(), input.shape())?;
    map_into(client, input, &mut output, operation)?;
    Ok(output)
}

/// [`map`] into a tensor of the input's type and shape.
pub fn map_into<D: Domain, O: Unary<D>>(
    client: &ComputeClient,
    input: &TensorHandle,
    output: &mut TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    D::check("input", input.dtype())?;
    check::output(output, input.dtype(), input.shape(), &[])?;
    launch_map(client, &[input], output, operation)
}

/// [`map`] that replaces each element.
pub fn map_in_place<D: Domain, O: Unary<D>>(
    client: &ComputeClient,
    tensor: &mut TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    D::check("tensor", tensor.dtype())?;
    launch_map(client, &[], tensor, operation)
}

fn launch_map<D: Domain, O: Unary<D>>(
    client: &ComputeClient,
    inputs: &[&TensorHandle],
    output: &mut TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    let dtype = output.dtype();
    Elementwise::new().run(client, inputs, output, |pass| {
        let (input, output) = (pass.inputs.first().map(Operand::view), pass.output.view_mut());
        map_lines::launch::<D, O>(client, pass.grid, input, output, operation, dtype)
    })
}

/// A function of each pair of elements of two tensors of one type, which broadcast as in NumPy.
pub fn zip<D: Domain, O: Binary<D>>(
    client: &ComputeClient,
    a: &TensorHandle,
    b: &TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<TensorHandle> {
    let shape = broadcast_shapes(&[a.shape(), b.shape()])?;
    let mut output = TensorHandle::empty(client, a.dtype(), &shape)?;
    zip_into(client, a, b, &mut output, operation)?;
    Ok(output)
}

/// [`zip`] into a tensor of the inputs' type and their broadcast shape.
pub fn zip_into<D: Domain, O: Binary<D>>(
    client: &ComputeClient,
    a: &TensorHandle,
    b: &TensorHandle,
    output: &mut TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    D::check("a", a.dtype())?;
    check::output(output, a.dtype(), &broadcast_shapes(&[a.shape(), b.shape()])?, &[])?;
    launch_zip(client, &[b, a], output, operation)
}

/// [`zip`] that replaces each element of `a`, to whose shape `b` broadcasts.
pub fn zip_in_place<D: Domain, O: Binary<D>>(
    client: &ComputeClient,
    a: &mut TensorHandle,
    b: &TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    D::check("a", a.dtype())?;
    launch_zip(client, &[b], a, operation)
}

/// `inputs` are `b`, and then `a` unless that is the output.
fn launch_zip<D: Domain, O: Binary<D>>(
    client: &ComputeClient,
    inputs: &[&TensorHandle],
    output: &mut TensorHandle,
    operation: impl Argument<O> + Copy,
) -> Result<()> {
    let dtype = output.dtype();
    check::dtype("b", inputs[0], dtype)?;
    Elementwise::new().run(client, inputs, output, |pass| {
        let (a, b) = (pass.inputs.get(1).map(Operand::view), pass.inputs[0].view());
        zip_lines::launch::<D, O>(client, pass.grid, a, b, pass.output.view_mut(), operation, dtype)
    })
}
