//! Making masks, and choosing by them.

use cubecl::Result;
use cubecl::prelude::*;

use super::Elementwise;
use crate::check;
use crate::layout::{View, ViewMut, broadcast_shapes};

/// A comparison, as Rust's operator makes it: only `NotEqual` holds of a NaN.
#[cube(launch)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `a == b`
    Equal,
    /// `a != b`
    NotEqual,
    /// `a < b`
    Less,
    /// `a <= b`
    LessEqual,
    /// `a > b`
    Greater,
    /// `a >= b`
    GreaterEqual,
}

#[cube]
impl Comparison {
    pub(crate) fn holds<T: Element>(self, a: Line<T>, b: Line<T>) -> Line<bool> {
        match self {
            Self::Equal => a.equal(b),
            Self::NotEqual => a.not_equal(b),
            Self::Less => a.less_than(b),
            Self::LessEqual => a.less_equal(b),
            Self::Greater => a.greater_than(b),
            Self::GreaterEqual => a.greater_equal(b),
        }
    }
}

#[cube(launch)]
fn compare_lines<T: Element>(
    a: View<'_, T>,
    b: View<'_, T>,
    mut output: ViewMut<'_, bool>,
    comparison: Comparison,
    #[define(T)] dtype: DType,
) {
    if ABSOLUTE_POS < output.len() {
        output.write(ABSOLUTE_POS, comparison.holds(a.read(ABSOLUTE_POS), b.read(ABSOLUTE_POS)));
    }
}

/// Compares two tensors of one type, which broadcast as in NumPy, and gives a tensor of `bool`.
pub fn compare(
    client: &ComputeClient,
    a: &TensorHandle,
    b: &TensorHandle,
    comparison: Comparison,
) -> Result<TensorHandle> {
    let shape = broadcast_shapes(&[a.shape(), b.shape()])?;
    let mut output = TensorHandle::empty(client, DType::Bool, &shape)?;
    compare_into(client, a, b, &mut output, comparison)?;
    Ok(output)
}

/// [`compare`] into a tensor of `bool` with the inputs' broadcast shape.
pub fn compare_into(
    client: &ComputeClient,
    a: &TensorHandle,
    b: &TensorHandle,
    output: &mut TensorHandle,
    comparison: Comparison,
) -> Result<()> {
    let dtype = a.dtype();
    check::dtype("b", b, dtype)?;
    check::output(output, DType::Bool, &broadcast_shapes(&[a.shape(), b.shape()])?, &[])?;
    Elementwise::new().run(client, &[a, b], output, |pass| {
        let (a, b) = (pass.inputs[0].view(), pass.inputs[1].view());
        compare_lines::launch(client, pass.grid, a, b, pass.output.view_mut(), comparison, dtype)
    })
}

#[cube(launch)]
fn select_lines<T: Element>(
    mask: View<'_, bool>,
    if_true: View<'_, T>,
    if_false: View<'_, T>,
    mut output: ViewMut<'_, T>,
    #[define(T)] dtype: DType,
) {
    let at = ABSOLUTE_POS;
    if at < output.len() {
        output.write(at, select_many(mask.read(at), if_true.read(at), if_false.read(at)));
    }
}

/// Each element from `if_true` or from `if_false`, by a tensor of `bool`. All three broadcast.
pub fn mask_select(
    client: &ComputeClient,
    mask: &TensorHandle,
    if_true: &TensorHandle,
    if_false: &TensorHandle,
) -> Result<TensorHandle> {
    let shape = broadcast_shapes(&[mask.shape(), if_true.shape(), if_false.shape()])?;
    let mut output = TensorHandle::empty(client, if_true.dtype(), &shape)?;
    mask_select_into(client, mask, if_true, if_false, &mut output)?;
    Ok(output)
}

/// [`mask_select`] into a tensor of the values' type and the inputs' broadcast shape.
pub fn mask_select_into(
    client: &ComputeClient,
    mask: &TensorHandle,
    if_true: &TensorHandle,
    if_false: &TensorHandle,
    output: &mut TensorHandle,
) -> Result<()> {
    let (inputs, dtype) = ([mask, if_true, if_false], if_true.dtype());
    check::dtype("mask", mask, DType::Bool)?;
    check::dtype("if_false", if_false, dtype)?;
    check::output(output, dtype, &broadcast_shapes(&inputs.map(TensorHandle::shape))?, &[])?;
    Elementwise::new().run(client, &inputs, output, |pass| {
        let [mask, if_true, if_false] = [0, 1, 2].map(|index| pass.inputs[index].view());
        let output = pass.output.view_mut();
        select_lines::launch(client, pass.grid, mask, if_true, if_false, output, dtype)
    })
}
