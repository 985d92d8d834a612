//! The forward pass.
//!
//! A step starts `S = Q Kᵀ` for one block and `O += P V` for the block before, and does the softmax of
//! `S` under the second product. Steps run on from one panel into the next, so the pipeline fills once.

use cubecl::barrier::{Barriers, Ring};
use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::Tiles;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};
use cubecl_tiles::{Output, Tiling, Writer};

use super::Layout;
use super::loader::{Loader, Tokens};
use super::tasks::{Order, Task, Tasks};
use crate::functions::{Mask, Score};
use crate::kernels::fragments::{OwnRows, narrow, scaled, set_sums};
use crate::kernels::softmax::Softmax;
use crate::rules::Rules;
use crate::sweep::{Block, Sweep};

/// The registers that each unit of the first warpgroup keeps.
#[cube]
fn producer_registers(rows: usize) -> usize {
    if rows == 192 { 32 } else { 24 }
}

/// Those that the others then get. A multiprocessor has 512 for each unit of one warpgroup, and hands
/// them out in eights.
pub(super) fn consumer_registers(rows: usize) -> usize {
    let groups = rows / wgmma::ROWS;
    let all = 512 / (groups + 1) / 8 * 8 * (groups + 1);
    ((all - producer_registers(rows)) / groups / 8 * 8).min(255)
}

/// An operand's stages, and one unit's place among them.
#[cube]
#[derive(Clone, Copy)]
struct Stages<T: Numeric> {
    tiles: Tiles<T>,
    ring: Ring,
}

#[cube]
impl<T: Numeric> Stages<T> {
    fn release(&mut self) {
        self.ring.release();
        self.ring.advance();
    }
}

/// Lets warpgroups start their products in turn, so that one's softmax runs under another's products.
#[cube]
#[derive(Clone, Copy)]
struct Turns {
    barriers: Barriers,
    groups: usize,
    taken: u32,
}

#[cube]
impl Turns {
    fn take(&mut self, group: usize) {
        self.barriers.get(group).wait(self.taken);
        self.taken += 1;
    }

    fn pass(&self, group: usize) {
        if UNIT_POS % 32 == 0 {
            self.barriers.get((group + 1) % self.groups).arrive();
        }
    }
}

/// A warpgroup that multiplies, with blocks of `16 * F` keys.
#[cube]
struct Consumer<T: Numeric, const F: usize> {
    group: usize,
    queries: Stages<T>,
    keys: Stages<T>,
    values: Stages<T>,
    /// Without turns, the sums shrink under the next block's `Q Kᵀ`. With them, the tensor cores would
    /// wait for that, so they shrink at the end of a step.
    turns: Option<Turns>,
    scores: Accumulator<f32>,
    sums: Accumulator<f32>,
    /// Those of the latest block, which have yet to meet its values.
    weights: [Left<T>; F],
    /// What the sums must be multiplied by before that.
    shrink: [f32; 2],
}

#[cube]
impl<T: Numeric, const F: usize> Consumer<T, F> {
    /// Starts the products of a block's keys, and unless it `is_first` those of the values before them.
    fn start(&mut self, is_first: bool) {
        let queries = self.queries.tiles.get(self.queries.ring.stage());
        let queries = queries.block(self.group, 0, wgmma::ROWS, queries.columns());
        self.keys.ring.wait();
        if let Some(turns) = &mut self.turns {
            turns.take(self.group);
        }
        self.scores.multiply(
            queries,
            self.keys.tiles.get(self.keys.ring.stage()).transposed(),
            false,
        );
        if !is_first {
            self.start_values();
        }
        if let Some(turns) = &self.turns {
            turns.pass(self.group);
        }
    }

    fn shrink(&mut self) {
        let shrink = self.shrink;
        set_sums(&mut self.sums, |sums, index| scaled(sums.fragment(index), shrink));
    }

    fn start_values(&mut self) {
        if self.turns.is_none() {
            self.shrink();
        }
        self.values.ring.wait();
        let values = self.values.tiles.get(self.values.ring.stage());
        self.sums.multiply_registers(self.weights, values, true);
    }

    fn finish_values(&mut self) {
        wgmma::wait(0);
        self.values.release();
    }

    /// Makes a step. The sums then hold all blocks before this one, and have yet to shrink.
    fn step<S: Score, M: Mask>(
        &mut self,
        rules: &Rules<'_, S, M>,
        (own, softmax): (OwnRows, &mut Softmax),
        block: Block,
        is_first: bool,
    ) {
        self.start(is_first);
        let visible = own.visible(rules, block, F);
        wgmma::wait(if is_first { 0 } else { 1 });
        self.keys.release();
        let products: [_; F] = core::array::from_fn(|index| self.scores.fragment(index));
        let (weights, shrink) = softmax.absorb(rules, own.masked_logits(rules, visible, products));
        let weights = own.dropped(rules, block, weights);
        if !is_first {
            self.finish_values();
        }
        self.weights = narrow(weights);
        self.shrink = shrink;
    }
}

/// Fills the stages of the keys, or of the values, for each block of each task.
#[cube]
fn stream<T: Numeric, S: Score, M: Mask>(
    (map, tiles): (&TensorMap<T>, Tiles<T>),
    mut loader: Loader,
    (rules, sweep, tasks): (&Rules<'_, S, M>, Sweep<'_>, Tasks<'_>),
) {
    if !loader.is_needed() {
        return;
    }
    for Task { panel, head } in tasks {
        let (mut blocks, head) = (sweep.blocks(panel, head), rules.key_head(head));
        let mut next = Some(blocks.first(panel));
        while let Some(block) = next {
            let tile = tiles.get(loader.stage());
            let tokens = Tokens { span: panel.columns(), head, first: block.left };
            loader.fill(([tile], 0), tokens, |landed| tokens.load(map, tile, landed));
            next = blocks.next();
        }
    }
}

#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn attend<T: Numeric, S: Score, M: Mask, const F: usize>(
    [query, key, value]: [&TensorMap<T>; 3],
    output: Output<'_, T>,
    mut denominators: Option<&mut Tensor<f32>>,
    rules: Rules<'_, S, M>,
    (sweep, order): (Sweep<'_>, Order),
    #[comptime] layout: Layout,
    #[define(T)] _dtype: DType,
) {
    let Layout { numbers, dim, value_dim, query_stages, slab } = layout;
    let (rows, groups) = (numbers.rows, numbers.rows / wgmma::ROWS);
    let stages = |map: &TensorMap<T>, count: usize, rows: usize, dim: usize| Stages {
        tiles: map.tiles(count, rows, dim),
        ring: Ring::new(count, 4 * groups),
    };
    let queries = stages(query, query_stages, rows, dim);
    let keys = stages(key, numbers.stages, 16 * F, dim);
    let values = stages(value, numbers.stages, 16 * F, value_dim);
    // The masks hide what follows a sequence's queries or keys.
    let value_loader = Loader::new(values.ring, rules.sequences.keys.is_ragged());
    // With narrow heads the softmax takes longer than the products.
    let turns = (groups > 1 && dim + value_dim <= 128).then(|| Turns {
        barriers: Barriers::new(groups, 4),
        groups,
        taken: 0,
    });
    let mut writer = Writer::new(output, Tiling::new(rows, value_dim), slab);
    wait_for_previous_launch();
    start_next_launch();
    rules.sequences.check();
    let tasks = Tasks::new(rules.sequences, sweep, order);

    let produce = || match wgmma::plane() {
        0 => stream((key, keys.tiles), Loader::new(keys.ring, false), (&rules, sweep, tasks)),
        1 => stream((value, values.tiles), value_loader, (&rules, sweep, tasks)),
        2 => {
            let mut loader = Loader::new(queries.ring, false);
            if loader.is_needed() {
                for Task { panel, head } in tasks {
                    let tile = queries.tiles.get(loader.stage());
                    let tokens = Tokens { span: panel.rows(), head, first: panel.top };
                    loader.fill(([tile], 0), tokens, |landed| tokens.load(query, tile, landed));
                }
            }
        }
        _ => {}
    };

    wgmma::specialize(producer_registers(rows), produce, |plane| {
        let (mut tasks, top) = (tasks, 16 * plane);
        let Some(mut task) = tasks.next() else { return };
        let mut consumer = Consumer::<T, F> {
            group: plane / 4,
            queries,
            keys,
            values,
            turns,
            scores: Accumulator::<f32>::new(16 * F),
            sums: Accumulator::<f32>::new(value_dim),
            weights: [Left::from_fragment(Fragment::new(T::ZERO)); F],
            shrink: [1.0; 2],
        };
        if let Some(turns) = turns
            && consumer.group + 1 == groups
        {
            turns.pass(consumer.group);
        }
        let own = |task: Task| OwnRows::new(task.panel, task.head, top);
        let (mut blocks, mut softmax) = (sweep.blocks(task.panel, task.head), Softmax::new());
        consumer.queries.ring.wait();
        consumer.step(&rules, (own(task), &mut softmax), blocks.first(task.panel), true);
        loop {
            set_sums(&mut consumer.sums, |_, _| Fragment::new(0.0));
            for block in blocks {
                consumer.step(&rules, (own(task), &mut softmax), block, false);
                if turns.is_some() {
                    consumer.shrink();
                }
            }
            consumer.queries.release();
            let (finished, totals, next) = (task, softmax, tasks.next());
            if let Some(next) = next {
                // The first keys of the next panel share a step with the last values of this one.
                (task, blocks, softmax) =
                    (next, sweep.blocks(next.panel, next.head), Softmax::new());
                consumer.queries.ring.wait();
                consumer.step(&rules, (own(task), &mut softmax), blocks.first(task.panel), false);
            } else {
                consumer.start_values();
                consumer.finish_values();
            }
            let factors = totals.finish(&rules, own(finished), (&mut denominators, 0));
            writer.write(plane, finished.corner(rules.heads, top), value_dim, |index| {
                scaled(consumer.sums.fragment(index), factors).cast::<T>()
            });
            if next.is_none() {
                break;
            }
        }
        writer.drain();
    });
}
