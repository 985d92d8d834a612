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

use super::tokens::{self, tile_width};
use super::{Layout, TALLEST, WIDEST};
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
#[allow(clippy::too_many_arguments)]
pub(super) fn gradients<T: Numeric, S: Score, M: Mask, const F: usize>(
    [query, d_output, key, value]: [&Tensor<Line<T>>; 4],
    statistics: &[Line<f32>],
    mut outputs: [Option<&mut Tensor<Line<T>>>; 2],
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

    let (plane, tall) = (UNIT_POS as usize / 32, 2 * numbers.rows / numbers.units);
    let panels = panels.map(|tile| tile.block(plane, 0, 16 * tall, tile.columns()));
    let own_rows = |head: u32, down: usize| OwnRows::new(panel, head, 16 * (plane * tall + down));
    let mut sums = [[[Fragment::new(0.0f32); WIDEST]; TALLEST]; 2];
    let mut turn = 0u32;
    for head in own_head * group..(own_head + 1) * group {
        let start = padding.index(rules.sequences, panel.sequence.index, head, 0);
        let of_rows: [_; TALLEST] = core::array::from_fn(|down| {
            let queries = own_rows(head, down).tokens.map(|row| start + row as usize);
            [Statistic::Offset, Statistic::Delta, Statistic::Origin]
                .map(|kind| kind.of_rows(statistics, queries))
        });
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
        let blocks = sweep.blocks(panel, head);
        let mut ahead = blocks;
        copy_block(ahead.next(), turn);
        for block in blocks {
            wait_copies(0);
            sync_cube();
            copy_block(ahead.next(), turn + 1);
            let tiles = stages.map(|tiles| tiles.get(turn as usize % 2));
            let [products, d_weights] = [0, 1].map(|which| {
                let mut products = [[Fragment::new(0.0f32); F]; TALLEST];
                tokens::multiply_pairs(&mut products, (panels[which], tiles[which]), dims[which]);
                products
            });
            // The scores' gradients, and the weights.
            let mut lefts = [[[Left::from_fragment(Fragment::new(T::ZERO)); F]; TALLEST]; 2];
            #[unroll]
            for down in 0..tall {
                let statistic = |kind: Statistic, fragment: usize| match is_transposed {
                    true => kind.of_columns(statistics, start + block.left as usize, fragment),
                    false => of_rows[down][kind as usize],
                };
                let own = own_rows(head, down);
                let visible = own.visible(&rules, block, F);
                let weights = own.weights(&rules, visible, products[down], (statistic, true));
                let terms = |at: usize| (d_weights[down][at], statistic(Statistic::Delta, at));
                let (weights, d_scores) =
                    own.gradients::<T, S, M, F>(&rules, (block, weights), terms);
                lefts[0][down] = d_scores.map(Left::from_fragment);
                lefts[1][down] = weights.map(Left::from_fragment);
            }
            #[unroll]
            for which in 0..2 {
                if outputs[which].is_some() {
                    let columns = (tiles[which], dims[which]);
                    tokens::add_weighted(&mut sums[which], (lefts[which], tall), columns);
                }
            }
            turn += 1;
        }
    }
    wait_copies(0);

    #[unroll]
    for which in 0..2 {
        let Some(output) = &mut outputs[which] else { continue };
        let factor = [rules.scale, rules.kept_scale()][which];
        #[unroll]
        for down in 0..tall {
            let own = own_rows(own_head, down);
            tokens::store((output, 0), own, (sums[which][down], dims[which]), [factor; 2]);
        }
    }
}
