//! Writes the sums of the matrix units to the output, from step 3 on.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tiles::rows;

/// The width of the output's lines.
pub const OUT_WIDTH: usize = 4;

/// Writes a plane's fragment at `(top, left)` of a row-major matrix with this many `columns`.
#[cube]
pub fn store(
    out: &mut [Line<bf16>],
    columns: usize,
    (top, left): (usize, usize),
    fragment: Fragment<f32>,
) {
    #[unroll]
    for half in 0..2 {
        let (row, column, line) = rows::run_of_four(fragment, half);
        // Indexing could panic, and a kernel that can panic pays for it at each warpgroup product.
        if let Some(slot) = out.get_mut(((top + row) * columns + left + column) / OUT_WIDTH) {
            *slot = line.cast();
        }
    }
}
