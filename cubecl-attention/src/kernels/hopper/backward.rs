//! The backward pass.
//!
//! A cube keeps 128 keys and values in shared memory, and streams the queries of their heads past them.
//! With `dO` for the output's gradient, a step is
//!
//! ```text
//! Sᵀ = K Qᵀ      dPᵀ = V dOᵀ     and from those, the weights Pᵀ and the scores' gradients dSᵀ
//! dV += Pᵀ dO    dK += dSᵀ Q     dQ = dS K, for the step before
//! ```
//!
//! `dK` and `dV` stay in registers. `dQ` needs the `dS` of both warpgroups, so it runs a step late, when
//! neither has to wait for the other. It is added to memory atomically, or left to another kernel.

use cubecl::barrier::{Barriers, Ring};
use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::{self, TensorMap};
use cubecl::wgmma::{self, Accumulator};
use cubecl_tiles::{Output, Tiling, Writer, rows, slab_bytes};

use super::KEYS;
use super::loader::{Loader, Tokens};
use super::query_sums::{self, SIDE};
use super::tasks::{Order, Task, Tasks};
use crate::functions::{Mask, Score};
use crate::kernels::Numbers;
use crate::kernels::fragments::{OwnRows, scaled};
use crate::rules::Rules;
use crate::statistics::{CHUNK, KINDS, Padding, Statistic};
use crate::sweep::{Block, Sweep};

const PLANES: usize = KEYS / 16;
const SLAB: usize = 32;

/// With 2, the next task's keys and values are loaded ahead.
#[cube]
fn key_stages(dim: usize) -> usize {
    if dim == 64 { 2 } else { 1 }
}

pub(super) fn shared_bytes(Numbers { columns, stages, .. }: Numbers, dim: usize) -> usize {
    let elements = 2 * (key_stages(dim) * KEYS * dim + stages * columns * dim + KEYS * columns);
    2 * elements
        + stages * 4 * KINDS * columns
        + slab_bytes(Tiling::new(KEYS, dim), SLAB, DType::F16)
}

/// Calls `step(head, block, is_first)` for each block of each head of queries that reads a task's keys.
/// It says whether there was any.
#[cube]
fn for_each_step(
    sweep: Sweep<'_>,
    task: Task,
    group: u32,
    mut step: impl FnMut(u32, Block, bool),
) -> bool {
    let (mut first, end) = (task.head * group, (task.head + 1) * group);
    let mut blocks = sweep.blocks(task.panel, first);
    let mut block = blocks.next();
    // Only a mask can hide more from one head than from another.
    while sweep.survey.is_some() && block.is_none() && first + 1 < end {
        first += 1;
        blocks = sweep.blocks(task.panel, first);
        block = blocks.next();
    }
    let Some(block) = block else { return false };
    step(first, block, true);
    for head in first..end {
        for block in blocks {
            step(head, block, false);
        }
        blocks = sweep.blocks(task.panel, head + 1);
    }
    true
}

/// Whether any query in a stage's statistics has an origin. The plane calls it together.
#[cube]
fn has_origins(list: Tile<f32>) -> bool {
    let first = 4 * (UNIT_POS as usize % (list.rows() / KINDS));
    let line = (first / CHUNK * KINDS * CHUNK + Statistic::Origin.place(0) + first % CHUNK) / 4;
    plane_any(list.get_line(line % list.rows(), 0, 4).not_equal(0.0).any())
}

/// Hands `dS` from the planes that find it to the warpgroups that multiply it by the keys.
#[cube]
#[derive(Clone, Copy)]
struct Exchange<T: Numeric> {
    tiles: Tiles<T>,
    full: Barriers,
    free: Barriers,
}

#[cube]
impl<T: Numeric> Exchange<T> {
    fn new(queries: usize) -> Self {
        let (full, free) = (Barriers::new(2, PLANES), Barriers::new(2, PLANES));
        Self { tiles: Tiles::<T>::new(2, KEYS, queries), full, free }
    }

    /// Waits until a step's stage may be written. The first two pass at once.
    fn claim(self, step: u32) {
        self.free.get(step as usize % 2).wait(step / 2 + 1);
    }

    fn store<const F: usize>(self, step: u32, plane: usize, d_scores: [Fragment<T>; F]) {
        #[unroll]
        for index in 0..F {
            d_scores[index].store(self.tiles.get(step as usize % 2).block(plane, index, 16, 16));
        }
    }

    fn publish(self, step: u32) {
        tma::fence();
        sync_plane();
        if UNIT_POS % 32 == 0 {
            self.full.get(step as usize % 2).arrive();
        }
    }

    /// Starts a warpgroup's half of a step's `dQ`: by queries or by columns, whichever are 128.
    fn multiply(self, step: u32, group: usize, keys: Tile<T>, d_query: &mut Accumulator<f32>) {
        self.full.get(step as usize % 2).wait(step / 2);
        let d_scores = self.tiles.get(step as usize % 2);
        let half = |tile: Tile<T>| tile.block(0, group % (tile.columns() / SIDE), KEYS, SIDE);
        d_query.multiply(half(d_scores).transposed(), half(keys), false);
    }

    fn release(self, step: u32) {
        if UNIT_POS % 32 == 0 {
            self.free.get(step as usize % 2).arrive();
        }
    }
}

/// A block has `16 * F` queries: 64 at a dim of 128, and 128 at one of 64.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn gradients<T: Numeric, S: Score, M: Mask, const F: usize>(
    [query, d_output, key, value]: [&TensorMap<T>; 4],
    statistics: &TensorMap<f32>,
    [d_key, d_value]: [Output<'_, T>; 2],
    query_sums: Option<&[Atomic<f32>]>,
    rules: Rules<'_, S, M>,
    (sweep, order, padding): (Sweep<'_>, Order, Padding),
    #[comptime] numbers: Numbers,
    #[define(T)] _dtype: DType,
) {
    let (queries, dim, sequences) = (16 * F, 512 / F, rules.sequences);
    let key_tiles = [key, value].map(|map| map.tiles(key_stages(dim), KEYS, dim));
    let query_tiles = [query, d_output].map(|map| map.tiles(numbers.stages, queries, dim));
    let statistic_tiles = statistics.tiles(numbers.stages, queries * KINDS / 4, 4);
    let exchange = query_sums.map(|sums| (sums, Exchange::<T>::new(queries)));
    let (key_ring, query_ring) =
        (Ring::new(key_stages(dim), PLANES), Ring::new(numbers.stages, PLANES));
    let key_loader = Loader::new(key_ring, sequences.keys.is_ragged());
    let query_loader = Loader::new(query_ring, sequences.queries.is_ragged());
    let mut key_writer = Writer::new(d_key, Tiling::new(KEYS, dim), SLAB);
    let mut value_writer = key_writer.beside(d_value);
    wait_for_previous_launch();
    start_next_launch();
    let tasks = Tasks::new(sequences, sweep, order);
    let padded = |task: Task, head: u32, block: Block| {
        padding.index(sequences, task.panel.sequence.index, head, block.left)
    };

    let produce = || {
        let (mut keys, mut loader, plane) = (key_loader, query_loader, wgmma::plane());
        if plane == 0 && keys.is_needed() {
            for Task { panel, head } in tasks {
                let tiles = key_tiles.map(|tiles| tiles.get(keys.stage()));
                let tokens = Tokens { span: panel.rows(), head, first: panel.top };
                keys.fill((tiles, 0), tokens, |landed| {
                    tokens.load(key, tiles[0], landed);
                    tokens.load(value, tiles[1], landed);
                });
            }
        } else if plane == 1 && loader.is_needed() {
            for task in tasks {
                // With one stage, the keys wait for the task before to end. This plane is a few steps
                // ahead of that, which is the time to fetch them.
                if key_stages(dim) == 1 && loader.leads() {
                    let tokens =
                        Tokens { span: task.panel.rows(), head: task.head, first: task.panel.top };
                    tokens.prefetch(key, key_tiles[0].get(0));
                    tokens.prefetch(value, key_tiles[1].get(0));
                }
                for_each_step(sweep, task, rules.group, |head, block, _| {
                    let tiles = query_tiles.map(|tiles| tiles.get(loader.stage()));
                    let (list, line) = (
                        statistic_tiles.get(loader.stage()),
                        padded(task, head, block) / 4 * KINDS,
                    );
                    let tokens = Tokens { span: task.panel.columns(), head, first: block.left };
                    loader.fill((tiles, list.bytes()), tokens, |landed| {
                        tokens.load(query, tiles[0], landed);
                        tokens.load(d_output, tiles[1], landed);
                        statistics.load(list, [line as i32, 0], landed);
                    });
                });
            }
        }
    };

    wgmma::specialize(24, produce, |plane| {
        let (mut key_ring, mut query_ring, group) = (key_ring, query_ring, plane / 4);
        let (mut scores, mut d_weights) =
            (Accumulator::<f32>::new(queries), Accumulator::<f32>::new(queries));
        let (mut key_sums, mut value_sums) =
            (Accumulator::<f32>::new(dim), Accumulator::<f32>::new(dim));
        let mut d_query = Accumulator::<f32>::new(SIDE);
        // Starting `dV` before `dS` is stored is faster, but with 128 queries it spills registers.
        let starts_early = queries == 64;
        // How many steps there have been, and where the last one's queries are.
        let (mut count, mut previous) = (0u32, 0u32);
        for task in tasks {
            #[unroll]
            for index in 0..dim / 16 {
                key_sums.set_fragment(index, Fragment::new(0.0));
                value_sums.set_fragment(index, Fragment::new(0.0));
            }
            key_ring.wait();
            let [keys, values] = key_tiles.map(|tiles| tiles.get(key_ring.stage()));

            let has_stepped = for_each_step(sweep, task, rules.group, |head, block, is_first| {
                let own = OwnRows::new(task.panel, head, 16 * plane);
                query_ring.wait();
                let [queries, d_outputs] = query_tiles.map(|tiles| tiles.get(query_ring.stage()));
                let list = statistic_tiles.get(query_ring.stage());
                let statistic = |kind: Statistic, fragment: usize| {
                    let (line, own) = (kind.place(16 * fragment) / 4, UNIT_POS as usize % 4);
                    rows::from_columns(
                        list.block(line / 8, 0, 8, 4).get_line(line % 8 + own, 0, 4).to_array(),
                    )
                };
                let mut start_scores = || {
                    scores.multiply(
                        keys.block(group, 0, wgmma::ROWS, dim),
                        queries.transposed(),
                        false,
                    )
                };
                // Starting from the deltas saves registers, and takes their subtraction out of the time
                // between two products. Dropout must come before it, though.
                let preloads = rules.dropout.is_none();
                // In a first step, the assembler would wait for the scores before it set the deltas.
                if !is_first {
                    start_scores();
                }
                if preloads {
                    #[unroll]
                    for at in 0..F {
                        d_weights
                            .set_fragment(at, statistic(Statistic::Delta, at).map(|it, _, _| -it));
                    }
                }
                if is_first {
                    start_scores();
                }
                d_weights.multiply(
                    values.block(group, 0, wgmma::ROWS, dim),
                    d_outputs.transposed(),
                    preloads,
                );
                let (visible, has_origins) = (own.visible(&rules, block, F), has_origins(list));
                wgmma::wait(1);
                let products: [_; F] = core::array::from_fn(|at| scores.fragment(at));
                let weights = own.weights(&rules, visible, products, (statistic, has_origins));
                if let Some((_, exchange)) = exchange
                    && !starts_early
                {
                    exchange.claim(count);
                }
                wgmma::wait(0);
                let terms = |at: usize| {
                    (
                        d_weights.fragment(at),
                        if preloads { Fragment::new(0.0) } else { statistic(Statistic::Delta, at) },
                    )
                };
                let (weights, d_scores) =
                    own.gradients::<T, S, M, F>(&rules, (block, weights), terms);
                let mut start_values = || {
                    value_sums.multiply_registers(weights.map(Left::from_fragment), d_outputs, true)
                };
                if let Some((_, exchange)) = exchange {
                    if starts_early {
                        start_values();
                        exchange.claim(count);
                    }
                    exchange.store(count, plane, d_scores);
                    if !starts_early {
                        start_values();
                    }
                    exchange.publish(count);
                    if !is_first {
                        exchange.multiply(count - 1, group, keys, &mut d_query);
                    }
                } else {
                    start_values();
                }
                key_sums.multiply_registers(d_scores.map(Left::from_fragment), queries, true);
                if let Some((sums, exchange)) = exchange
                    && !is_first
                {
                    wgmma::wait(1);
                    exchange.release(count - 1);
                    query_sums::add(sums, (previous as usize, dim), plane, &d_query);
                }
                wgmma::wait(0);
                query_ring.release();
                query_ring.advance();
                (count, previous) = (count + 1, padded(task, head, block) as u32);
            });
            if let Some((_, exchange)) = exchange
                && has_stepped
            {
                exchange.multiply(count - 1, group, keys, &mut d_query);
                wgmma::wait(0);
                exchange.release(count - 1);
            }
            sync_plane();
            key_ring.release();
            key_ring.advance();

            let corner = task.corner(rules.heads / rules.group.max(1), 16 * plane);
            key_writer.write(plane, corner, dim, |at| {
                scaled(key_sums.fragment(at), [rules.scale; 2]).cast::<T>()
            });
            value_writer.write(plane, corner, dim, |at| {
                scaled(value_sums.fragment(at), [rules.kept_scale(); 2]).cast::<T>()
            });
            // The writers' fences would wait for these additions.
            if let Some((sums, _)) = exchange
                && has_stepped
            {
                query_sums::add(sums, (previous as usize, dim), plane, &d_query);
            }
        }
        key_writer.drain();
    });
}
