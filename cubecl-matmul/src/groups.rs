//! Clears the rows of a new output that no group has.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_std::cube_reduce;

use crate::kernels::multiprocessors;
use crate::matrices::Layout;

/// `out` is a contiguous matrix, and `sizes` has one axis of integers.
pub(crate) fn clear_rest(
    client: &ComputeClient,
    sizes: &TensorHandle,
    out: &mut TensorHandle,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (width, dtypes) = (Layout::of(out).row_width(), [sizes.dtype(), out.dtype()]);
    let units = (out.len() / width).min(1024 * multiprocessors(client.info()));
    clear::launch(
        client,
        Grid::linear(units).with_dependent_launch(),
        sizes,
        out.lines_mut(width),
        dtypes,
    )
}

#[cube(launch)]
fn clear<I: Numeric, O: Numeric>(
    sizes: &Tensor<I>,
    out: &mut Tensor<Line<O>>,
    #[define(I, O)] _dtypes: [DType; 2],
) {
    wait_for_previous_launch();
    start_next_launch();
    let mut own = 0;
    for group in (UNIT_POS as usize..sizes.shape(0)).step_by(CUBE_DIM as usize) {
        own += u32::cast_from(sizes[[group]]);
    }
    let (rows, width) = (cube_reduce(own, |a, b| a + b) as usize, out.line_size());
    let first = rows.min(out.shape(0)) * (out.shape(1) / width);
    for index in (first + ABSOLUTE_POS..out.len()).step_by(CUBE_COUNT * CUBE_DIM as usize) {
        out[index] = Line::splat(O::ZERO, width);
    }
}
