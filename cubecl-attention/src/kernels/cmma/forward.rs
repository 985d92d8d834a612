//! The forward pass. For each block, planes multiply queries by keys into shared memory, units turn
//! those scores into weights there, and planes multiply the weights by the values.

use cubecl::cmma::{MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::matrices::{Matrices, Staged};
use super::{Layout, WIDTH};
use crate::functions::{Mask, Score};
use crate::kernels::feed::Feed;
use crate::kernels::row::{Row, RowSoftmax, greater};
use crate::kernels::task::Task;
use crate::rules::Rules;
use crate::sweep::{Block, Sweep};

/// Weights may grow to two to this power before the sums are rescaled, which is slow. `f16` holds them.
const SLACK: f32 = 8.0;

/// The keys or the values of one head, on their way into shared memory.
#[cube]
struct Stream<'a, T: Numeric> {
    tensor: &'a Tensor<Line<T>>,
    dim: usize,
    feed: Feed<'a, T>,
    tile: Staged<T>,
}

#[cube]
impl<'a, T: Numeric> Stream<'a, T> {
    fn new(layout: Layout, tensor: &'a Tensor<Line<T>>, dim: usize) -> Self {
        let (columns, width) = (layout.numbers.columns, tensor.line_size());
        let feed = Feed::new(tensor, columns, dim.next_multiple_of(layout.side) / width);
        let tile = Staged::<T>::new(layout, (columns, layout.operand_pitch(dim)), width);
        Self { tensor, dim, feed, tile }
    }

    /// Starts to load a block, if there is one.
    fn fetch<S: Score, M: Mask>(
        &mut self,
        rules: &Rules<'_, S, M>,
        task: Task<'_>,
        block: Option<Block>,
    ) {
        let (tensor, sequence) = (self.tensor, task.panel.sequence);
        let left = block.map_or(sequence.keys.len, |block| block.left);
        self.feed.aim(|column| {
            let key = left + column as u32;
            (
                rules.sequences.key_line(tensor, sequence, task.key_head, key),
                key < sequence.keys.len,
            )
        });
        self.feed.fetch(0, self.dim / tensor.line_size());
    }

    fn stash(&mut self) {
        self.feed.stash(&mut self.tile.lines, 0, self.tile.pitch);
    }
}

/// Brings the plane's queries into matrices, as many columns at a time as `tile` has.
#[cube]
fn load_queries<T: Numeric>(
    layout: Layout,
    (query, task): (&Tensor<Line<T>>, Task<'_>),
    tile: &mut Staged<T>,
) -> Matrices<T> {
    let mut queries = Matrices::<T>::zeros(layout, MatrixIdent::A, layout.dim);
    let (lines, wide) = (layout.numbers.columns / WIDTH, layout.numbers.columns / layout.side);
    let mut feed = Feed::new(query, layout.numbers.rows, lines);
    feed.aim(|row| task.row(row).locate(query));
    feed.fetch(0, layout.dim / WIDTH);
    #[unroll]
    for slice in 0..queries.wide.div_ceil(wide) {
        feed.stash(&mut tile.lines, 0, tile.pitch);
        feed.fetch((slice + 1) * lines, layout.dim / WIDTH);
        sync_cube();
        if layout.multiplies() {
            #[unroll]
            for across in 0..wide.min(queries.wide - slice * wide) {
                queries.load(slice * wide + across, (tile, across));
            }
        }
        sync_cube();
    }
    queries
}

/// Combines a number among the neighbouring units that share a row.
#[cube]
fn reduce(layout: Layout, mut value: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    #[unroll]
    for step in 0..layout.sharers().trailing_zeros() {
        value = combine(value, plane_shuffle_xor(value, 1 << step));
    }
    value
}

/// Turns the unit's share of a row's scores into weights, and gives the factor for the earlier sums.
#[cube]
fn weigh<T: Numeric, S: Score, M: Mask>(
    (layout, rules): (Layout, &Rules<'_, S, M>),
    (row, block): (Row, Block),
    softmax: &mut RowSoftmax,
    (scores, weights): (&Staged<f32>, &mut Staged<T>),
) -> f32 {
    let (unit, sharers) = (UNIT_POS as usize, layout.sharers());
    let (own_row, count) = (unit / sharers, layout.numbers.columns / sharers);
    let line = |turn: usize| turn * sharers + unit % sharers;
    let column = |at: usize| block.left + (line(at / WIDTH) * WIDTH + at % WIDTH) as u32;
    let mut logits = Array::<f32>::new(count);
    #[unroll]
    for turn in 0..count / WIDTH {
        let products = scores.lines[own_row * scores.pitch + line(turn)];
        #[unroll]
        for at in turn * WIDTH..(turn + 1) * WIDTH {
            logits[at] = row.logit(rules, column(at), products[at % WIDTH]).0;
        }
    }
    if !block.is_whole {
        #[unroll]
        for at in 0..count {
            logits[at] = select(row.sees(rules, column(at)), logits[at], f32::NEG_INFINITY);
        }
    }
    let mut max = logits[0];
    #[unroll]
    for at in 1..count {
        max = greater(max, logits[at]);
    }
    let shrink = softmax.raise(rules, reduce(layout, max, greater), SLACK);
    let kept = row.kept(rules, count, column);
    #[unroll]
    for turn in 0..count / WIDTH {
        let values = Line::from_fn(WIDTH, |lane| {
            let at = turn * WIDTH + lane;
            select(kept >> at as u32 & 1 == 1, softmax.absorb(rules, logits[at]), 0.0)
        });
        weights.lines[own_row * weights.pitch + line(turn)] = values.cast();
    }
    shrink
}

/// Whether any of the plane's rows has a factor other than 1. The plane calls it together.
#[cube]
fn any_shrinks(layout: Layout, factors: &SharedMemory<f32>) -> bool {
    let (rows, mut shrinks) = (layout.plane_rows(), false);
    #[unroll]
    for turn in 0..rows.div_ceil(layout.plane_sizes.0) {
        let row = (turn * layout.plane_sizes.0 + UNIT_POS_PLANE as usize) % rows;
        shrinks |= factors[layout.band() * rows + row] != 1.0;
    }
    plane_any(shrinks)
}

/// The constants are the layout, and the heads in a panel.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn attend_cmma<T: Numeric, O: Numeric, S: Score, M: Mask>(
    [query, key, value]: [&Tensor<Line<T>>; 3],
    output: &mut Tensor<Line<O>>,
    mut denominators: Option<&mut Tensor<f32>>,
    rules: Rules<'_, S, M>,
    sweep: Sweep<'_>,
    splits: u32,
    #[comptime] constants: (Layout, u32),
    #[define(T, O)] _dtypes: [DType; 2],
) {
    let ((layout, heads), sequences) = (constants, rules.sequences);
    let Some(task) = Task::new(&rules, sweep, splits, heads) else { return sequences.check() };
    let (rows, columns) = (layout.numbers.rows, layout.numbers.columns);
    let mut keys = Stream::new(layout, key, layout.dim);
    let mut values = Stream::new(layout, value, layout.value_dim);
    let mut scores = Staged::<f32>::new(layout, (rows, layout.score_pitch()), WIDTH);
    let mut weights = Staged::<T>::new(layout, (rows, layout.operand_pitch(columns)), WIDTH);
    let mut factors = SharedMemory::<f32>::new(rows);

    // Keys run one block ahead of values, so that both tiles are free while the scores are weighed.
    let mut blocks = task.blocks;
    let (mut current, mut next) = (blocks.next(), blocks.next());
    keys.fetch(&rules, task, current);
    keys.stash();
    keys.fetch(&rules, task, next);
    values.fetch(&rules, task, current);
    let queries = load_queries(layout, (query, task), &mut weights);

    let own_row = UNIT_POS as usize / layout.sharers();
    let (row, is_first) = (task.row(own_row), (UNIT_POS as usize).is_multiple_of(layout.sharers()));
    let mut softmax = RowSoftmax::new();
    let mut sums = Matrices::<f32>::zeros(layout, MatrixIdent::Accumulator, layout.value_dim);
    // There are no more blocks than keys. On wgpu, a loop without a bound pays for counting its turns.
    for _ in 0..task.panel.sequence.keys.len {
        let Some(block) = current else { break };
        if layout.multiplies() {
            let mut products = Matrices::<f32>::zeros(layout, MatrixIdent::Accumulator, columns);
            products.multiply_add(&queries, |term, across| {
                keys.tile.load(MatrixIdent::B, MatrixLayout::ColMajor, (across, term))
            });
            #[unroll]
            for across in 0..products.wide {
                products.store(across, (&mut scores, products.first + across));
            }
        }
        sync_cube();
        (current, next) = (next, blocks.next());
        keys.stash();
        values.stash();
        keys.fetch(&rules, task, next);
        values.fetch(&rules, task, current);
        let shrink = weigh((layout, &rules), (row, block), &mut softmax, (&scores, &mut weights));
        if is_first {
            factors[own_row] = shrink;
        }
        sync_cube();
        if layout.multiplies() {
            if any_shrinks(layout, &factors) {
                sums.update(&mut scores, |row, _, line| line * factors[row]);
            }
            let mut left = Matrices::<T>::zeros(layout, MatrixIdent::A, columns);
            #[unroll]
            for across in 0..left.wide {
                left.load(across, (&weights, across));
            }
            sums.multiply_add(&left, |term, across| {
                values.tile.load(MatrixIdent::B, MatrixLayout::RowMajor, (term, across))
            });
        }
    }

    let (factor, denominator) =
        rules.finish(softmax.max, reduce(layout, softmax.sum, |a, b| a + b));
    sync_cube();
    if is_first {
        factors[own_row] = factor;
        row.store_denominator((&mut denominators, task.entries), denominator);
    }
    sync_cube();
    if layout.multiplies() {
        sums.update(&mut scores, |row, index, line| {
            let place = (index, layout.value_dim / WIDTH);
            task.row(row).store((output, task.entries), place, line * factors[row]);
            line
        });
    }
    sequences.check();
}
