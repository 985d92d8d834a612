//! From a plane's sums to the output, by way of *slabs* of 16 rows in shared memory.
//!
//! Each plane has slabs of its own, so no other waits for it.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::{self, TensorMap};
use cubecl::wgmma::Accumulator;

use super::order::Corner;
use crate::epilogue::{Epilogue, Position};
use crate::finish::Finish;
use crate::matrices::{Matrix, load_or_zero};

/// The most shared memory that a plane's slabs take.
pub(super) const SLAB_BYTES: usize = 4096;

/// The output, in one of two forms.
#[cube(launch)]
pub(super) struct Output<'a, O: Numeric> {
    /// The faster, where it is not read and its rows are whole multiples of 16 bytes.
    pub mapped: Option<&'a mut TensorMap<O>>,
    pub lined: Option<&'a mut Tensor<Line<O>>>,
}

/// A bias that is the same in every row, spread over a plane's units. It is fetched ahead of the
/// product, which hides the wait for it.
#[cube]
pub(super) struct Bias<B: Numeric> {
    /// Where the plane's rows start.
    corner: Corner,
    /// That of the unit's own column among each 32.
    values: Array<B>,
}

#[cube]
impl<B: Numeric> Bias<B> {
    pub fn fetch(finish: &Finish<'_, B>, corner: Corner, columns: usize) -> Self {
        let mut values = Array::<B>::new(columns.div_ceil(32));
        #[unroll]
        for index in 0..values.len() {
            values[index] =
                finish.bias_at(corner.position(0, 32 * index + UNIT_POS_PLANE as usize));
        }
        Self { corner, values }
    }

    /// The output for the sums in the 16 columns from `start` on.
    fn finish<S: Numeric, O: Numeric, E: Epilogue>(
        &self,
        sums: Fragment<S>,
        start: usize,
        finish: &Finish<'_, B>,
        epilogue: &E,
    ) -> Fragment<O> {
        let is_fetched = finish.bias.is_some() && !finish.bias_varies.0;
        let (mut values, mut bias) = ([O::ZERO; 8], B::ZERO);
        // Elements that share a column follow each other.
        #[unroll]
        for index in [0, 2, 1, 3, 4, 6, 5, 7] {
            let (row, column) = Fragment::<S>::position(index);
            let at = self.corner.position(row, start + column);
            if !is_fetched {
                bias = finish.bias_at(at);
            } else if index & 2 == 0 {
                bias = plane_shuffle(self.values[start / 32], (start % 32 + column) as u32);
            }
            values[index] = finish.element(epilogue, at, sums.values[index], O::ZERO, bias);
        }
        Fragment { values }
    }
}

#[cube]
pub(super) enum Writer<'a, S: Numeric, O: Numeric> {
    /// Each plane fills one of two slabs with finished elements while the other is stored.
    Mapped(&'a mut TensorMap<O>, Tiles<O>),
    /// Each plane turns its sums into rows through one slab, and finishes and stores those.
    Lined(&'a mut Tensor<Line<O>>, Tiles<S>),
}

#[cube]
impl<'a, S: Numeric, O: Numeric> Writer<'a, S, O> {
    pub fn new(out: Output<'a, O>, planes: usize, columns: usize) -> Self {
        let widest = |most: usize| most.min(1 << columns.trailing_zeros());
        match (out.mapped, out.lined) {
            (Some(map), _) => {
                let slabs = map.tiles(2 * planes, 16, widest(4 * cubecl::mma::depth::<O>()));
                Self::Mapped(map, slabs)
            }
            (_, lines) => Self::Lined(lines.unwrap(), Tiles::<S>::new(planes, 16, widest(64))),
        }
    }

    /// Writes a plane's 16 rows, for which the bias was fetched.
    pub fn write<B: Numeric, E: Epilogue>(
        &mut self,
        sums: &Accumulator<S>,
        plane: usize,
        bias: &Bias<B>,
        finish: &Finish<'_, B>,
        epilogue: &E,
    ) {
        let corner = bias.corner;
        match self {
            Self::Mapped(map, slabs) => {
                let width = slabs.get(0).columns();
                let parts = sums.columns() / width;
                #[unroll]
                for part in 0..parts {
                    let (slab, first) = (slabs.get(2 * plane + part % 2), part * width);
                    if plane_elect() {
                        // After an odd number of parts, the latest store is from the first slab.
                        tma::wait_stores(if part == 0 { 1 - parts % 2 } else { 1 });
                    }
                    sync_plane();
                    #[unroll]
                    for index in 0..width / 16 {
                        let start = first + 16 * index;
                        let finished =
                            bias.finish(sums.fragment(start / 16), start, finish, epilogue);
                        finished.store(slab.block(0, index, 16, 16));
                    }
                    tma::fence();
                    sync_plane();
                    if plane_elect() {
                        let at = corner.in_tensor(map, corner.row, corner.column + first as u32);
                        map.store(slab, at);
                        tma::commit_stores();
                    }
                }
            }
            Self::Lined(out, slabs) => {
                let slab = slabs.get(plane);
                #[unroll]
                for part in 0..sums.columns() / slab.columns() {
                    let first = part * slab.columns();
                    #[unroll]
                    for index in 0..slab.columns() / 16 {
                        sums.fragment(first / 16 + index).store(slab.block(0, index, 16, 16));
                    }
                    sync_plane();
                    store_rows(slab, out, corner.position(0, first), finish, epilogue);
                    sync_plane();
                }
            }
        }
    }

    /// Waits until the slabs are no longer read.
    pub fn drain(&self) {
        if matches!(self, Self::Mapped(..)) && plane_elect() {
            tma::wait_stores(0);
        }
    }
}

/// Finishes and stores the sums in a slab, with neighbouring units on neighbouring lines.
#[cube]
fn store_rows<S: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    slab: Tile<S>,
    out: &mut Tensor<Line<O>>,
    corner: Position,
    finish: &Finish<'_, B>,
    epilogue: &E,
) {
    let (matrix, width) = (Matrix::of(out, corner.batch), out.line_size());
    let across = slab.columns() / width;
    // The old values of several lines are read before any is written, so that the reads overlap.
    let (lines, lane) = (16 * across / 32, UNIT_POS_PLANE as usize);
    let together = lines.min(8);
    for round in 0..lines / together {
        let place = |step: usize| {
            let line = (round * together + step) * 32 + lane;
            let (row, index) = (line / across % 16, line % across);
            let at = Position::new(corner.batch, corner.row + row, corner.column + index * width);
            (slab.get_line(row, index, width), at, matrix.index(at.row, at.column) / width)
        };
        let mut old = Array::<O>::new_lined(together, width);
        #[unroll]
        for step in 0..together {
            let (_, at, index) = place(step);
            old[step] = load_or_zero(out, index, matrix.contains(at.row, at.column));
        }
        #[unroll]
        for step in 0..together {
            let (sums, at, index) = place(step);
            if matrix.contains(at.row, at.column) & (index < out.len()) {
                out[index] = finish.apply(epilogue, at, sums, old[step]);
            }
        }
    }
}
