//! The gradients of the queries, while cubes with different keys add to them.
//!
//! They are `f32`, in *pieces* of 64 padded queries by 64 columns. A piece lies in the order of a
//! warpgroup's registers, so that a plane's atomic additions are to neighbouring addresses.

use cubecl::prelude::*;
use cubecl::wgmma::Accumulator;
use cubecl_runtime::Result;

use crate::functions::Functions;
use crate::job::Job;
use crate::sequences::Sequences;
use crate::statistics::Padding;

pub(super) const SIDE: usize = 64;
/// A plane's part of a piece.
const PART: usize = 16 * SIDE;

/// Adds a plane's sums to the pieces of the queries from `padded` on, which two warpgroups share.
#[cube]
pub(super) fn add(
    sums: &[Atomic<f32>],
    (padded, dim): (usize, usize),
    plane: usize,
    own: &Accumulator<f32>,
) {
    let start = padded * dim + plane * PART + UNIT_POS as usize % 32;
    // One test for all, and none that can panic.
    let Some(sums) = sums.get(start..start + PART - 31) else { return };
    #[unroll]
    for index in 0..PART / 32 {
        if let Some(sum) = sums.get(32 * index) {
            sum.fetch_add(own.fragment(index / 8).values[index % 8]);
        }
    }
}

/// Queues the kernel that scales the sums into the gradients' own tensor.
pub(super) fn narrow<F: Functions>(
    client: &ComputeClient,
    job: &Job<F>,
    sums: &TensorHandle,
    d_query: &mut TensorHandle,
) -> Result<()> {
    let problem = &job.problem;
    narrow_pieces::launch(
        client,
        Grid::linear_cubes(sums.len() / (SIDE * SIDE), CubeDim::new_1d(256))
            .with_dependent_launch(),
        sums.lines(4),
        d_query.lines_mut(problem.width()),
        (job.sequences(), Padding::new(problem)),
        job.scale,
        sums.shape()[1] / SIDE,
        problem.dtype,
    )
}

/// A cube takes a piece, of which `across` lie side by side, and a unit takes a line of two rows.
#[cube(launch)]
fn narrow_pieces<T: Numeric>(
    sums: &[Line<f32>],
    d_query: &mut Tensor<Line<T>>,
    (sequences, padding): (Sequences<'_>, Padding),
    scale: f32,
    #[comptime] across: usize,
    #[define(T)] _dtype: DType,
) {
    let pieces = sums.len() / (SIDE * SIDE / 4);
    if CUBE_POS >= pieces {
        return;
    }
    // The last pieces are still in the cache.
    let (piece, unit) = (pieces - 1 - CUBE_POS, UNIT_POS as usize);
    let (line, row, plane) = (unit % 8, unit / 8 % 8, unit / 64);
    // Each has one register of the four units that share the row.
    let registers: [Line<f32>; 4] = core::array::from_fn(|register| {
        sums[(4 * piece + plane) * PART / 4 + 8 * (4 * line + register) + row]
    });
    let (span, head, top) = padding.locate(sequences, piece / across * SIDE);
    let line = piece % across * 8 + line;
    #[unroll]
    for half in 0..2 {
        let query = top + (16 * plane + 8 * half + row) as u32;
        if query < span.room && 8 * line < d_query.shape(3) {
            let index = span.line(d_query, head, query) + line;
            d_query[index] = Line::from_fn(8, |column| {
                T::cast_from(scale * registers[2 * half + column % 2][column / 2])
            });
        }
    }
}
