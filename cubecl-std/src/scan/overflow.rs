//! Finds out whether a running sum or product of integers has wrapped.

use cubecl::Result;
use cubecl::prelude::*;

use crate::layout::{Divisor, Operand, View};

/// The arithmetic of an operation that can overflow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// A sum.
    Add,
    /// A product.
    Mul,
}

/// Repeats each step from the result before it. Up to the first that wraps, those are the true ones.
/// `results` is `&mut` so that a panic spoils it.
#[cube(launch)]
fn check_steps<I: Int>(
    input: View<'_, I>,
    results: &mut [I],
    stride: Divisor,
    len: Divisor,
    is_exclusive: bool,
    #[comptime] is_product: bool,
    #[define(I)] dtype: DType,
) {
    let at = ABSOLUTE_POS;
    if at < results.len() && len.div_rem(stride.div_rem(at).0).1 > 0 {
        let before = at - stride.value();
        let (total, value) = (results[before], input.read(select(is_exclusive, before, at))[0]);
        let next = if is_product { total.checked_mul(value) } else { total.checked_add(value) };
        assert!(
            next.is_some(),
            "a running result does not fit the input's type; name a wider `dtype`, or this one to wrap"
        );
    }
}

/// Makes it a kernel panic if the contiguous `output`, the scan of `input`, has wrapped.
pub(super) fn check(
    client: &ComputeClient,
    input: &TensorHandle,
    output: &mut TensorHandle,
    axis: usize,
    arithmetic: Arithmetic,
    is_exclusive: bool,
) -> Result<()> {
    let (grid, dtype) = (Grid::linear(input.len()), input.dtype());
    let stride = Divisor::new(input.shape()[axis + 1..].iter().product(), input.len());
    let len = Divisor::new(input.shape()[axis], input.len());
    let (input, is_product) =
        (Operand::new(input, 0..input.len(), 1)?, arithmetic == Arithmetic::Mul);
    check_steps::launch(
        client,
        grid,
        input.view(),
        output,
        stride,
        len,
        is_exclusive,
        is_product,
        dtype,
    )
}
