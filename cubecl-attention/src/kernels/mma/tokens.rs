//! Moves tokens between tensors, tiles and fragments, and multiplies them.

use cubecl::mma::{Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::tile::Tile;
use cubecl_tiles::rows;

use super::{TALLEST, WIDEST};
use crate::kernels::fragments::{OwnRows, scaled};
use crate::sequences::Span;

/// The lines of a token that neighbouring units copy, where it has as many: a line of the cache.
const RUN: usize = 8;

/// The columns of a tile for tokens of `dim` elements.
#[cube]
pub(super) fn tile_width(dim: usize) -> usize {
    if dim <= 32 { 32 } else { dim.next_multiple_of(64) }
}

/// Starts to copy a token of `dim` elements into each row of a tile. `locate` gives the index of a row's
/// first line, and whether it exists. It gets the row as the unit's first and a comptime distance from
/// that, so that most of the index is computed once. The rest of the tile is zeros.
#[cube]
pub(super) fn copy<T: Numeric>(
    tile: Tile<T>,
    (data, dim): (&[Line<T>], usize),
    locate: impl Fn(u32, u32) -> (usize, bool),
) {
    let (unit, width) = (UNIT_POS as usize, data.line_size());
    // A cube of one plane decodes, where longer runs are a little faster.
    let lines = tile.columns() / width;
    let run =
        if CUBE_DIM == 32 && lines.is_multiple_of(2 * RUN) { 2 * RUN } else { RUN.min(lines) };
    let rows = CUBE_DIM as usize / run;
    #[unroll]
    for down in 0..tile.rows() / rows {
        let (start, exists) = locate((unit / run) as u32, (down * rows) as u32);
        #[unroll]
        for across in 0..tile.columns() / (run * width) {
            let line = across * run + unit % run;
            let (index, exists) = (start + line, exists & (line < dim / width));
            // The outer condition always holds with the inner, but proves the copy in bounds.
            let lanes = select(index < data.len(), select(exists, width, 0), 0);
            // Within a block, a unit's place is the same in each turn.
            let (top, height) = (down * rows, rows.max(8));
            let block = tile.block(top / height, across, height, run * width);
            block.copy_async(top % height + unit / run, unit % run, data, index, lanes);
        }
    }
}

/// As [`copy`], for one head's tokens of a sequence from `first` on.
#[cube]
pub(super) fn copy_span<T: Numeric>(
    tile: Tile<T>,
    (tensor, dim): (&Tensor<Line<T>>, usize),
    (span, head, first): (Span, u32, u32),
) {
    let pitch = tensor.stride(2) / tensor.line_size();
    copy(tile, (tensor, dim), |own, distance| {
        let exists = span.len as i32 - (first + own) as i32 > distance as i32;
        (span.line(tensor, head, first + own) + distance as usize * pitch, exists)
    });
}

/// Adds the products of each of a plane's rows with each of a block's columns, all tokens of `dim`
/// elements. `rows` has 16 tokens for each of the first `tall` of `products`.
#[cube]
pub(super) fn multiply_pairs<T: Numeric, const F: usize>(
    products: &mut [[Fragment<f32>; F]; TALLEST],
    (rows, columns): (Tile<T>, Tile<T>),
    dim: usize,
) {
    let tall = rows.rows() / 16;
    #[unroll]
    for slice in 0..dim.div_ceil(16) {
        let lefts: [Left<T>; TALLEST] =
            core::array::from_fn(|down| Left::load(rows.block(down % tall, slice, 16, 16)));
        #[unroll]
        for across in 0..F {
            let right = Right::load(columns.block(across, slice, 16, 16).transposed());
            #[unroll]
            for down in 0..tall {
                products[down][across].multiply_add(lefts[down], right);
            }
        }
    }
}

/// Adds a block's tokens of `dim` elements, each times its weight, to the first `tall` of `sums`.
#[cube]
pub(super) fn add_weighted<T: Numeric, const F: usize>(
    sums: &mut [[Fragment<f32>; WIDEST]; TALLEST],
    (weights, tall): ([[Left<T>; F]; TALLEST], usize),
    (tokens, dim): (Tile<T>, usize),
) {
    #[unroll]
    for slice in 0..F {
        #[unroll]
        for across in 0..dim.div_ceil(16) {
            let right = Right::load(tokens.block(slice, across, 16, 16));
            #[unroll]
            for down in 0..tall {
                sums[down][across].multiply_add(weights[down][slice], right);
            }
        }
    }
}

/// Stores a plane's sums times each row's factor, `entries` further along the batch axis.
#[cube]
pub(super) fn store<O: Numeric>(
    (output, entries): (&mut Tensor<Line<O>>, u32),
    own: OwnRows,
    (sums, dim): ([Fragment<f32>; WIDEST], usize),
    factors: [f32; 2],
) {
    #[unroll]
    for across in 0..dim.div_ceil(16) {
        #[unroll]
        for half in 0..2 {
            let (_, column, run) = rows::run_of_four(scaled(sums[across], factors), half);
            let place = ((16 * across + column) / run.size(), dim / run.size());
            own.row(half).store((output, entries), place, run);
        }
    }
}
