//! The backward pass, as one kernel that runs once for each side. No cube adds to another's sums, so
//! results repeat.
//!
//! Each side has two tensors: the queries with the output's gradient `dO`, and the keys with the values.
//! The products of the first of each give the weights `P`, those of the second give `dP`, and both give
//! the scores' gradients `dS`. Then `dQ = dS K`, or with keys for rows `dK = dS Q` and `dV = P dO`.

use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::{Tile, Tiles, commit_copies, wait_copies};
use cubecl_tiles::rows;

use super::tokens::{self, tile_width};
use super::{Layout, WIDEST};
use crate::functions::{Mask, Score};
use crate::kernels::fragments::OwnRows;
use crate::rules::Rules;
use crate::sequences::Span;
use crate::statistics::{Padding, Statistic};
use crate::sweep::{Block, Sweep};

/// Starts to copy some tokens of both tensors of a side.
#[cube]
fn copy_side<T: Numeric>(
    tiles: [Tile<T>; 2],
    (tensors, dims): ([&Tensor<Line<T>>; 2], [usize; 2]),
    tokens: (Span, u32, u32),
) {
    #[unroll]
    for which in 0..2 {
        tokens::copy_span(tiles[which], (tensors[which], dims[which]), tokens);
    }
}

/// A block has `16 * F` columns. The outputs are the gradients of the rows' two tensors.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments, clippy::type_complexity)]
pub(super) fn gradients<T: Numeric, S: Score, M: Mask, const F: usize>(
    [query, d_output, key, value]: [&Tensor<Line<T>>; 4],
    statistics: &[f32],
    outputs: (Option<&mut Tensor<Line<T>>>, Option<&mut Tensor<Line<T>>>),
    rules: Rules<'_, S, M>,
    (sweep, padding): (Sweep<'_>, Padding),
    #[comptime] layout: Layout,
    #[define(T)] _dtype: DType,
) {
    wait_for_previous_launch();
    start_next_launch();
    let (numbers, dims) = (layout.numbers, [layout.dim, layout.value_dim]);
    let is_transposed = sweep.shape.is_transposed;
    let (row_tensors, column_tensors, group) = match is_transposed {
        true => ([key, value], [query, d_output], rules.group),
        false => ([query, d_output], [key, value], 1),
    };
    let task = sweep.task(rules.sequences, CUBE_POS as u32, rules.heads / group.max(1));
    let Some((panel, own_head)) = task else { return };
    let panels = dims.map(|dim| Tile::<T>::new(numbers.rows, tile_width(dim)));
    let stages = dims.map(|dim| Tiles::<T>::new(2, numbers.columns, tile_width(dim)));
    copy_side(panels, (row_tensors, dims), (panel.rows(), own_head, panel.top));

    let plane = UNIT_POS as usize / 32;
    let panels = panels.map(|tile| tile.block(plane, 0, 16, tile.columns()));
    let (mut first_sums, mut second_sums) =
        ([[Fragment::new(0.0f32); WIDEST]; 1], [[Fragment::new(0.0f32); WIDEST]; 1]);
    let mut turn = 0u32;
    for head in own_head * group..(own_head + 1) * group {
        let own = OwnRows::new(panel, head, 16 * plane);
        let start = padding.index(rules.sequences, panel.sequence.index, head, 0);
        let statistic = |kind: Statistic, block: Block, fragment: usize| {
            let read =
                |query: usize| statistics.get(kind.place(start + query)).copied().unwrap_or(0.0);
            let left = block.left as usize + 16 * fragment;
            match is_transposed {
                true => rows::from_columns(rows::own_columns().map(|column| read(left + column))),
                false => rows::from_rows(own.tokens.map(|row| read(row as usize))),
            }
        };
        let column_head = if is_transposed { head } else { rules.key_head(head) };
        let copy_block = |block: Option<Block>, turn: u32| {
            if let Some(block) = block {
                let tiles = stages.map(|tiles| tiles.get(turn as usize % 2));
                copy_side(
                    tiles,
                    (column_tensors, dims),
                    (panel.columns(), column_head, block.left),
                );
            }
            commit_copies();
        };
        let mut blocks = sweep.blocks(panel, head);
        let mut next = blocks.next();
        copy_block(next, turn);
        while let Some(block) = next {
            wait_copies(0);
            sync_cube();
            next = blocks.next();
            copy_block(next, turn + 1);
            let tiles = stages.map(|tiles| tiles.get(turn as usize % 2));
            let [products, d_weights] = [0, 1].map(|which| {
                let mut products = [[Fragment::new(0.0f32); F]; 1];
                tokens::multiply_pairs(&mut products, (panels[which], tiles[which]), dims[which]);
                products[0]
            });
            let weights =
                own.weights(&rules, block, products, |at| statistic(Statistic::Offset, block, at));
            let terms = |at: usize| (d_weights[at], statistic(Statistic::Delta, block, at));
            let (weights, d_scores) = own.gradients::<T, S, M, F>(&rules, (block, weights), terms);
            let operands = |block: [Fragment<T>; F]| ([block.map(Left::from_fragment)], 1);
            if outputs.0.is_some() {
                tokens::add_weighted(&mut first_sums, operands(d_scores), (tiles[0], dims[0]));
            }
            if outputs.1.is_some() {
                tokens::add_weighted(&mut second_sums, operands(weights), (tiles[1], dims[1]));
            }
            turn += 1;
        }
    }
    wait_copies(0);

    let own = OwnRows::new(panel, own_head, 16 * plane);
    if let Some(output) = outputs.0 {
        tokens::store((output, 0), own, (first_sums[0], dims[0]), [rules.scale; 2]);
    }
    if let Some(output) = outputs.1 {
        tokens::store((output, 0), own, (second_sums[0], dims[1]), [rules.kept_scale(); 2]);
    }
}
