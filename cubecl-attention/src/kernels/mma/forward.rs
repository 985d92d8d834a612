//! The forward pass. Keys and values have stages of their own, and each is copied under the product
//! with the other, so that even one stage overlaps copies with work.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::{Tile, Tiles, commit_copies, wait_copies};
use cubecl_tiles::rows;

use super::tokens::{self, tile_width};
use super::{Layout, TALLEST, WIDEST};
use crate::functions::{Mask, Score};
use crate::kernels::Numbers;
use crate::kernels::fragments::{OwnRows, narrow, scaled};
use crate::kernels::softmax::Softmax;
use crate::kernels::task::Task;
use crate::rules::Rules;
use crate::sequences::{Sequence, Sequences};
use crate::sweep::{Blocks, Sweep};

/// The keys or the values of one head, on their way through shared memory.
#[cube]
struct Stream<'a, T: Numeric> {
    tensor: &'a Tensor<Line<T>>,
    dim: usize,
    tiles: Tiles<T>,
    /// Those that are yet to be copied.
    blocks: Blocks<'a>,
}

#[cube]
impl<'a, T: Numeric> Stream<'a, T> {
    fn new(tensor: &'a Tensor<Line<T>>, dim: usize, numbers: Numbers, blocks: Blocks<'a>) -> Self {
        let tiles = Tiles::<T>::new(numbers.stages, numbers.columns, tile_width(dim));
        Self { tensor, dim, tiles, blocks }
    }

    /// Starts to copy the next block, if there is one, as one group of copies.
    fn copy(&mut self, stage: usize, (sequences, sequence, head): (Sequences<'_>, Sequence, u32)) {
        if let Some(block) = self.blocks.next() {
            let (tile, tensor) = (self.tiles.get(stage), self.tensor);
            match sequences.pages {
                None => {
                    tokens::copy_span(tile, (tensor, self.dim), (sequence.keys, head, block.left))
                }
                Some(pages) => tokens::copy(tile, (tensor, self.dim), |own, distance| {
                    // Rows on one page share the look at its table.
                    let run = 1 << (pages.size | tile.rows() as u32).trailing_zeros();
                    let (key, within) = (block.left + own + distance / run * run, distance % run);
                    let line = sequences.key_line(tensor, sequence, head, key);
                    let pitch = tensor.stride(2) / tensor.line_size();
                    (line + within as usize * pitch, key + within < sequence.keys.len)
                }),
            }
        }
        commit_copies();
    }
}

/// A block has `16 * F` keys. The constants are the layout, and the heads in a panel.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn attend<T: Numeric, O: Numeric, S: Score, M: Mask, const F: usize>(
    [query, key, value]: [&Tensor<Line<T>>; 3],
    output: &mut Tensor<Line<O>>,
    mut denominators: Option<&mut Tensor<f32>>,
    rules: Rules<'_, S, M>,
    sweep: Sweep<'_>,
    splits: u32,
    #[comptime] constants: (Layout, u32),
    #[define(T, O)] _dtypes: [DType; 2],
) {
    wait_for_previous_launch();
    start_next_launch();
    let ((Layout { numbers, dim, value_dim }, heads), sequences) = (constants, rules.sequences);
    let Some(task) = Task::new(&rules, sweep, splits, heads) else { return sequences.check() };
    let queries = Tile::<T>::new(numbers.rows, tile_width(dim));
    tokens::copy(queries, (query, dim), |own, distance| {
        task.row((own + distance) as usize).locate(query)
    });
    let (stages, source) = (numbers.stages, (sequences, task.panel.sequence, task.key_head));
    let mut keys = Stream::new(key, dim, numbers, task.blocks);
    let mut values = Stream::new(value, value_dim, numbers, task.blocks);
    #[unroll]
    for stage in 0..stages {
        keys.copy(stage, source);
        if stage + 1 < stages {
            values.copy(stage, source);
        }
    }

    let (plane, tall) = (UNIT_POS as usize / 32, 2 * numbers.rows / numbers.units);
    let own: [OwnRows; TALLEST] = core::array::from_fn(|down| {
        let own = rows::own_rows().map(|row| task.row(16 * (plane * tall + down) + row));
        OwnRows {
            panel: task.panel,
            tokens: own.map(|row| row.token),
            heads: own.map(|row| row.head),
        }
    });
    let queries = queries.block(plane, 0, 16 * tall, queries.columns());
    let mut softmax = [Softmax::new(); TALLEST];
    let mut sums = [[Fragment::new(0.0f32); WIDEST]; TALLEST];
    for (turn, block) in (0u32..).zip(task.blocks) {
        let stage = (turn % stages as u32) as usize;
        wait_copies(2 * stages - 2);
        sync_cube();
        values.copy((stage + stages - 1) % stages, source);
        let visible: [_; TALLEST] = core::array::from_fn(|down| {
            own[down % tall].visible(&rules, block, F * usize::from(down < tall))
        });
        let mut scores = [[Fragment::new(0.0f32); F]; TALLEST];
        tokens::multiply_pairs(&mut scores, (queries, keys.tiles.get(stage)), dim);
        wait_copies(2 * stages - 2);
        sync_cube();
        keys.copy(stage, source);
        #[unroll]
        for down in 0..tall {
            let logits = own[down].masked_logits(&rules, visible[down], scores[down]);
            let (weights, shrink) = softmax[down].absorb(&rules, logits);
            scores[down] = own[down].dropped(&rules, block, weights);
            #[unroll]
            for across in 0..value_dim.div_ceil(16) {
                sums[down][across] = scaled(sums[down][across], shrink);
            }
        }
        let weights = scores.map(narrow::<T, F>);
        tokens::add_weighted(&mut sums, (weights, tall), (values.tiles.get(stage), value_dim));
    }
    wait_copies(0);

    let entries = task.entries;
    #[unroll]
    for down in 0..tall {
        let factors = softmax[down].finish(&rules, own[down], (&mut denominators, entries));
        tokens::store((output, entries), own[down], (sums[down], value_dim), factors);
    }
    sequences.check();
}
