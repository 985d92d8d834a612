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

use cubecl::barrier::Ring;
use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::Tile;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};
use cubecl_tiles::{Output, Tiling, Writer, rows, slab_bytes};

use super::exchange::Exchange;
use super::loader::{Loader, Tokens};
use super::query_sums::{self, SIDE};
use super::tasks::{Order, Task, Tasks};
use super::{KEYS, PLANES};
use crate::functions::{Mask, Score};
use crate::kernels::Numbers;
use crate::kernels::fragments::{OwnRows, scaled, set_sums};
use crate::rules::Rules;
use crate::statistics::{CHUNK, KINDS, Padding, Statistic};
use crate::sweep::{Block, Sweep};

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

/// The statistics of a block's queries, in shared memory.
#[cube]
#[derive(Clone, Copy)]
struct Statistics {
    lines: Tile<f32>,
}

#[cube]
impl Statistics {
    fn fragment(self, kind: Statistic, index: usize) -> Fragment<f32> {
        let (line, own) = (kind.place(16 * index) / 4, UNIT_POS as usize % 4);
        let line = self.lines.block(line / 8, 0, 8, 4).get_line(line % 8 + own, 0, 4);
        rows::from_columns(line.to_array())
    }

    /// Whether any query has an origin. The plane calls it together.
    fn has_origins(self) -> bool {
        let first = 4 * (UNIT_POS as usize % (self.lines.rows() / KINDS));
        let line = (first / CHUNK * KINDS * CHUNK + Statistic::Origin.place(0) + first % CHUNK) / 4;
        plane_any(self.lines.get_line(line % self.lines.rows(), 0, 4).not_equal(0.0).any())
    }
}

/// Finds a block's weights and the gradients of its scores, from a warpgroup's keys and values and the
/// block's queries and `dO`. It calls `meanwhile` before it waits for the second product.
#[cube]
fn differentiate<T: Numeric, S: Score, M: Mask, const F: usize>(
    rules: &Rules<'_, S, M>,
    (own, block, is_first): (OwnRows, Block, bool),
    ([keys, values], [queries, d_outputs]): ([Tile<T>; 2], [Tile<T>; 2]),
    statistics: Statistics,
    meanwhile: impl FnOnce(),
) -> ([Fragment<T>; F], [Fragment<T>; F]) {
    let statistic = |kind: Statistic, index: usize| statistics.fragment(kind, index);
    let mut scores = Accumulator::<f32>::new(16 * F);
    let mut d_weights = Accumulator::<f32>::new(16 * F);
    // Starting from the deltas saves registers, and takes their subtraction out of the time between two
    // products. Dropout must come before it, though.
    let preloads = rules.dropout.is_none();
    // In a first step, the assembler would wait for the scores before it set the deltas.
    if !is_first {
        scores.multiply(keys, queries.transposed(), false);
    }
    if preloads {
        set_sums(&mut d_weights, |_, at| statistic(Statistic::Delta, at).map(|it, _, _| -it));
    }
    if is_first {
        scores.multiply(keys, queries.transposed(), false);
    }
    d_weights.multiply(values, d_outputs.transposed(), preloads);
    let (visible, has_origins) = (own.visible(rules, block, F), statistics.has_origins());
    wgmma::wait(1);
    // Where the products are the logits, doing this in place spares the usual path a copy of them.
    if rules.folds_scale && has_origins {
        set_sums(&mut scores, |old, at| {
            rows::zip(old.fragment(at), statistic(Statistic::Origin, at), |a, b| a - b)
        });
    }
    let products: [_; F] = core::array::from_fn(|at| scores.fragment(at));
    let weights =
        own.weights(rules, visible, products, (statistic, !rules.folds_scale && has_origins));
    meanwhile();
    wgmma::wait(0);
    own.gradients::<T, S, M, F>(rules, (block, weights), |at| {
        let deltas = if preloads { Fragment::new(0.0) } else { statistic(Statistic::Delta, at) };
        (d_weights.fragment(at), deltas)
    })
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
        padding.index(sequences, task.panel.sequence.index, head, block.left) as u32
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
                        padded(task, head, block) / 4 * KINDS as u32,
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
        let (mut key_sums, mut value_sums) =
            (Accumulator::<f32>::new(dim), Accumulator::<f32>::new(dim));
        let mut d_query = Accumulator::<f32>::new(SIDE);
        // Starting `dV` before `dS` is stored is faster, but with 128 queries it spills registers.
        let starts_early = queries == 64;
        // How many steps there have been, and where the last one's queries are.
        let (mut count, mut previous) = (0u32, 0u32);
        for task in tasks {
            key_ring.wait();
            let [keys, values] = key_tiles.map(|tiles| tiles.get(key_ring.stage()));

            let has_stepped = for_each_step(sweep, task, rules.group, |head, block, is_first| {
                let own = OwnRows::new(task.panel, head, 16 * plane);
                query_ring.wait();
                let [queries, d_outputs] = query_tiles.map(|tiles| tiles.get(query_ring.stage()));
                let halves = [keys, values].map(|it| it.block(group, 0, wgmma::ROWS, dim));
                let (weights, d_scores) = differentiate::<T, S, M, F>(
                    &rules,
                    (own, block, is_first),
                    (halves, [queries, d_outputs]),
                    Statistics { lines: statistic_tiles.get(query_ring.stage()) },
                    || {
                        if let Some((_, exchange)) = exchange
                            && !starts_early
                        {
                            exchange.claim(count);
                        }
                    },
                );
                let mut start_values = || {
                    value_sums.multiply_registers(
                        weights.map(Left::from_fragment),
                        d_outputs,
                        !is_first,
                    )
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
                key_sums.multiply_registers(d_scores.map(Left::from_fragment), queries, !is_first);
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
                (count, previous) = (count + 1, padded(task, head, block));
            });
            if let Some((_, exchange)) = exchange
                && has_stepped
            {
                exchange.multiply(count - 1, group, keys, &mut d_query);
                wgmma::wait(0);
                exchange.release(count - 1);
            }
            if !has_stepped {
                set_sums(&mut key_sums, |_, _| Fragment::new(0.0));
                set_sums(&mut value_sums, |_, _| Fragment::new(0.0));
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
