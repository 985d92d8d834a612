//! The main loop.
//!
//! A cube walks over many tiles of the output. One unit fills a ring of stages through tensor maps,
//! and a warpgroup for each 64 rows empties it. The cubes of a cluster have neighbouring tiles, and
//! load what they share only once. Loads past an edge give zeros, so any shape will do.

use cubecl::barrier::{Barrier, Ring};
use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size, start_next_launch, wait_for_previous_launch};
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};

use super::order::{Corner, Order, place_in_cluster};
use super::output::{Bias, Output, Writer};
use super::{Hopper, PRODUCER_REGISTERS};
use crate::epilogue::Epilogue;
use crate::finish::Finish;

/// The tiles of A and B on their way through shared memory.
#[cube]
#[derive(Clone, Copy)]
struct Stages<T: Numeric> {
    a: Tiles<T>,
    b: Tiles<T>,
    ring: Ring,
    /// How many stages one tile of the output takes.
    steps: u32,
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
pub(super) fn hopper<T: Numeric, S: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &TensorMap<T>,
    b: &TensorMap<T>,
    out: Output<'_, O>,
    finish: Finish<'_, B>,
    epilogue: E,
    order: Order,
    #[comptime] plan: Hopper,
    #[define(T, S, O, B)] _dtypes: [DType; 4],
) {
    let (k, planes) = (4 * cubecl::mma::depth::<T>() * plan.depth, plan.m / 16);
    let (a_tiles, b_tiles) = (a.tiles(plan.stages, plan.m, k), b.tiles(plan.stages, k, plan.n));
    if UNIT_POS == 32 {
        a.prefetch(a_tiles.get(0));
    }
    let steps = (a.shape(a.rank() - 1) as u32).div_ceil(k as u32);
    let stages = Stages { a: a_tiles, b: b_tiles, ring: Ring::new(plan.stages, planes), steps };
    let mut writer = Writer::<S, O>::new(out, planes, plan.n);
    wait_for_previous_launch();
    start_next_launch();

    wgmma::specialize(
        PRODUCER_REGISTERS,
        || {
            if UNIT_POS == 0 {
                produce(a, b, stages, order, plan);
            }
        },
        |plane| {
            let (mut stages, mut sums) = (stages, Accumulator::<S>::new(plan.n));
            order.for_each(plan, |corner| {
                let corner = Corner { row: corner.row + 16 * plane as u32, ..corner };
                let bias = Bias::fetch(&finish, corner, plan.n);
                multiply(&mut stages, plane / 4, &mut sums);
                writer.write(&sums, plane, &bias, &finish, &epilogue);
            });
            writer.drain();
        },
    );
}

#[cube]
fn produce<T: Numeric>(
    a: &TensorMap<T>,
    b: &TensorMap<T>,
    stages: Stages<T>,
    order: Order,
    plan: Hopper,
) {
    let (mut ring, (down, across)) = (stages.ring, place_in_cluster(plan));
    let same_rows = Sharers { count: plan.across, apart: plan.down, own: across };
    let same_columns = Sharers { count: plan.down, apart: 1, own: down };
    order.for_each(plan, |corner| {
        for step in 0..stages.steps {
            let (a_tile, b_tile) = (stages.a.get(ring.stage()), stages.b.get(ring.stage()));
            let landed = ring.fill(a_tile.bytes() + b_tile.bytes());
            let depth = step * a_tile.columns() as u32;
            same_rows.load(a, a_tile, Corner { column: depth, ..corner }, landed);
            same_columns.load(b, b_tile, Corner { row: depth, ..corner }, landed);
            ring.advance();
        }
    });
    ring.finish();
}

/// The cubes of a cluster that need the same tile.
#[cube]
struct Sharers {
    count: usize,
    /// The difference between the ranks of two neighbours among them.
    apart: usize,
    /// Which of them this cube is.
    own: usize,
}

#[cube]
impl Sharers {
    /// Loads this cube's slice of the tile for all of them.
    fn load<T: Numeric>(
        &self,
        tensor: &TensorMap<T>,
        tile: Tile<T>,
        from: Corner,
        landed: Barrier,
    ) {
        // The cut leaves the rows in memory whole.
        let (down, across) = if tile.is_transposed() { (1, self.count) } else { (self.count, 1) };
        let (rows, columns) = (tile.rows() / down, tile.columns() / across);
        let (down, across) = (self.own % down, self.own % across);
        let (row, column) = ((down * rows) as u32, (across * columns) as u32);
        let slice = tile.block(down, across, rows, columns);
        let at = from.in_tensor(tensor, from.row + row, from.column + column);
        if self.count == 1 {
            return tensor.load(slice, at, landed);
        }
        let ranks = ((1u32 << (self.count * self.apart)) - 1) / ((1u32 << self.apart) - 1);
        #[unroll]
        for first in 0..cluster_size() {
            if (first / self.apart).is_multiple_of(self.count)
                && cluster_rank() - self.own * self.apart == first
            {
                tensor.load_multicast_to(slice, at, landed, ranks << first);
            }
        }
    }
}

/// Replaces the sums by a warpgroup's rows of the next tile.
#[cube]
fn multiply<T: Numeric, S: Numeric>(
    stages: &mut Stages<T>,
    warpgroup: usize,
    sums: &mut Accumulator<S>,
) {
    let (a, b) = (stages.a, stages.b);
    let mut start = |ring: &Ring, accumulate: bool| {
        let (a, b) = (a.get(ring.stage()), b.get(ring.stage()));
        ring.wait();
        sums.multiply(a.block(warpgroup, 0, wgmma::ROWS, a.columns()), b, accumulate);
    };
    // One product is always under way while the stage of the one before is handed back.
    start(&stages.ring, false);
    for _ in 1..stages.steps {
        let previous = stages.ring;
        stages.ring.advance();
        start(&stages.ring, true);
        wgmma::wait(1);
        previous.release();
    }
    wgmma::wait(0);
    stages.ring.release();
    stages.ring.advance();
}
