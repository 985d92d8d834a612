//! From a plane's sums to the output, by way of *slabs* of 16 rows in shared memory.
//!
//! Each plane has slabs of its own, so no other waits for it.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::{self, TensorMap};
use cubecl::wgmma::Accumulator;

use crate::matrix::{Matrix, load_or_zero};
use crate::order::{Corner, Tiling};

/// The most shared memory that a [`Writer`] takes.
pub fn slab_bytes(tiling: Tiling) -> usize {
    // One slab of sums, or two of a 32-bit output.
    tiling.m * 4 * widest(tiling.n, 64).max(2 * widest(tiling.n, 32))
}

/// The widest slabs, up to `most`, that make up these columns.
#[cube]
fn widest(columns: usize, most: usize) -> usize {
    most.min(1 << columns.trailing_zeros())
}

/// An output of shape `[batch axes…, m, n]` as a kernel's parameter. Exactly one form is given.
#[cube(launch)]
pub struct Output<'a, O: Numeric> {
    /// The faster form, for an output that is not read, has no groups, and can be a tensor map.
    pub mapped: Option<&'a mut TensorMap<O>>,
    /// Any other, in lines of up to 4.
    pub lined: Option<&'a mut Tensor<Line<O>>>,
    /// Whether those lines run down the columns.
    #[comptime]
    pub is_transposed: bool,
}

#[cube]
enum Target<'a, S: Numeric, O: Numeric> {
    /// Each plane fills one of two slabs with finished elements while the other is stored.
    Mapped(&'a mut TensorMap<O>, Tiles<O>),
    /// Each plane turns its sums into lines through one slab, and finishes and stores those.
    Lined(&'a mut Tensor<Line<O>>, Tiles<S>),
}

/// Finishes and stores the sums of a cube's warpgroups, leaving out what lies past an edge.
#[cube]
pub struct Writer<'a, S: Numeric, O: Numeric> {
    target: Target<'a, S, O>,
}

#[cube]
impl<'a, S: Numeric, O: Numeric> Writer<'a, S, O> {
    /// Allocates the slabs for a cube's tiles.
    pub fn new(out: Output<'a, O>, tiling: Tiling) -> Self {
        let planes = tiling.m / 16;
        let target = match (out.mapped, out.lined) {
            (Some(map), _) => {
                let width = widest(tiling.n, 4 * cubecl::mma::depth::<O>());
                let slabs = map.tiles(2 * planes, 16, width);
                if UNIT_POS == 32 {
                    map.prefetch(slabs.get(0));
                }
                Target::Mapped(map, slabs)
            }
            (_, lines) => {
                let slabs =
                    Tiles::<S>::with_layout(planes, 16, widest(tiling.n, 64), out.is_transposed);
                Target::Lined(lines.expect("an output needs one of its forms"), slabs)
            }
        };
        Self { target }
    }

    /// Writes a plane's 16 rows, which start at `corner`. It calls one of two functions, by the
    /// output's form, and they must agree:
    ///
    /// - `fragment(index, sums)` finishes the accumulator's fragment of that index.
    /// - `element(row, column, sum, old)` finishes one element, given what the output held.
    pub fn write(
        &mut self,
        sums: &Accumulator<S>,
        plane: usize,
        corner: Corner,
        fragment: impl Fn(usize, Fragment<S>) -> Fragment<O>,
        element: impl Fn(usize, usize, S, O) -> O,
    ) {
        match &mut self.target {
            Target::Mapped(map, slabs) => {
                let width = slabs.get(0).columns();
                let parts = sums.columns() / width;
                #[unroll]
                for part in 0..parts {
                    let slab = slabs.get(2 * plane + part % 2);
                    if plane_elect() {
                        // After an odd number of parts, the latest store is from the first slab.
                        tma::wait_stores(if part == 0 { 1 - parts % 2 } else { 1 });
                    }
                    sync_plane();
                    #[unroll]
                    for within in 0..width / 16 {
                        let index = part * width / 16 + within;
                        fragment(index, sums.fragment(index)).store(slab.block(0, within, 16, 16));
                    }
                    tma::fence();
                    sync_plane();
                    if plane_elect() {
                        let column = corner.column + (part * width) as u32;
                        map.store(slab, corner.coordinates(map, corner.row, column));
                        tma::commit_stores();
                    }
                }
            }
            Target::Lined(out, slabs) => {
                let (slab, matrix) = (slabs.get(plane), corner.matrix(out));
                #[unroll]
                for part in 0..sums.columns() / slab.columns() {
                    let first = part * slab.columns();
                    #[unroll]
                    for index in 0..slab.columns() / 16 {
                        sums.fragment(first / 16 + index).store(slab.block(0, index, 16, 16));
                    }
                    sync_plane();
                    let (row, column) = (corner.row as usize, corner.column as usize + first);
                    if slab.is_transposed() {
                        let element = |column, row, sum, old| element(row, column, sum, old);
                        store_rows(
                            slab.transposed(),
                            out,
                            matrix.transposed(),
                            (column, row),
                            element,
                        );
                    } else {
                        store_rows(slab, out, matrix, (row, column), &element);
                    }
                    sync_plane();
                }
            }
        }
    }

    /// Waits until the slabs are no longer read. Each plane that wrote calls it before it ends.
    pub fn drain(&self) {
        if matches!(self.target, Target::Mapped(..)) && plane_elect() {
            tma::wait_stores(0);
        }
    }
}

/// Finishes and stores the sums in a slab, with neighbouring units on neighbouring lines.
#[cube]
fn store_rows<S: Numeric, O: Numeric>(
    slab: Tile<S>,
    out: &mut Tensor<Line<O>>,
    matrix: Matrix,
    (top, left): (usize, usize),
    element: impl Fn(usize, usize, S, O) -> O,
) {
    let width = out.line_size();
    let across = slab.columns() / width;
    // The old values of several lines are read before any is written, so that the reads overlap.
    let (lines, lane) = (slab.rows() * across / 32, UNIT_POS_PLANE as usize);
    let together = lines.min(8);
    for round in 0..lines / together {
        let place = |step: usize| {
            let line = (round * together + step) * 32 + lane;
            let (row, index) = (line / across % slab.rows(), line % across);
            (slab.get_line(row, index, width), top + row, left + index * width)
        };
        let mut old = Array::<O>::new_lined(together, width);
        #[unroll]
        for step in 0..together {
            let (_, row, column) = place(step);
            let index = matrix.index(row, column) / width;
            old[step] = load_or_zero(out, index, matrix.contains(row, column));
        }
        #[unroll]
        for step in 0..together {
            let (sums, row, column) = place(step);
            let index = matrix.index(row, column) / width;
            if matrix.contains(row, column) & (index < out.len()) {
                out[index] =
                    Line::from_fn(width, |at| element(row, column + at, sums[at], old[step][at]));
            }
        }
    }
}
