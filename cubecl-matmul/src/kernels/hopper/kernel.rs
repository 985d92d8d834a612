//! The kernel, and the ways in which a warpgroup multiplies a tile's stages.
//!
//! One unit fills a ring of stages through tensor maps, and a warpgroup for each 64 rows empties it.

use cubecl::barrier::Ring;
use cubecl::mma::{self, Fragment, Left, Pair};
use cubecl::prelude::*;
use cubecl::tile::Tile;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};
use cubecl_tiles::{Corner, Mapped, Output, Partials, Schedule, Writer, pipeline, rows};

use super::{Method, Room};
use crate::epilogue::Epilogue;
use crate::finish::Finish;
use crate::packed;
use crate::scales::Scales;
use crate::staged::{self, Staged};

/// What the warpgroup that only loads keeps.
const PRODUCER_REGISTERS: usize = 40;

/// The operands of 16 terms in one product of packed weights.
const SLICES: usize = 4;

/// The most operands of halves, and the most groups, in a stage of packed weights.
const MOST_LOADS: usize = 8;

/// A and B on their way through shared memory.
#[cube]
#[derive(Clone, Copy)]
struct Stages<'a, L: Numeric, R: Numeric> {
    a: Mapped<'a, L>,
    b: Mapped<'a, R>,
    scales: [Option<Staged<'a>>; 2],
    ring: Ring,
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
pub(super) fn hopper<L: Numeric, R: Numeric, S: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &TensorMap<L>,
    b: &TensorMap<R>,
    scales: [Option<Scales<'_>>; 2],
    out: Output<'_, O>,
    finish: Finish<'_, B>,
    epilogue: E,
    schedule: Schedule<'_>,
    mut partials: Option<Partials<'_, S>>,
    #[comptime] numbers: (Method, Room, [usize; 2]),
    #[define(L, R, S, O, B)] _dtypes: [DType; 5],
) {
    let ((method, Room { stages: count, slab }, depths), tiling) =
        (numbers, schedule.order().tiling());
    let (planes, sides) = (tiling.m / 16, [tiling.m, tiling.n]);
    let (a, b) =
        (Mapped::left(a, tiling, count, depths[0]), Mapped::right(b, tiling, count, depths[1]));
    let mut writer = Writer::new(out, tiling, slab);
    let scales =
        [0, 1].map(|side| Some(Staged::new(scales[side]?, count, (sides[side], depths[1]), 32)));
    let gathers = scales[0].is_some() || scales[1].is_some();
    let ring = Ring::with_producers(count, 1 + usize::from(gathers), planes);
    let stages = Stages { a, b, scales, ring };

    wgmma::specialize(
        PRODUCER_REGISTERS,
        || {
            if gathers {
                stages.gather_scales(&schedule);
            }
            pipeline::produce(ring, &schedule, &(a, b));
        },
        |plane| {
            let (mut stages, mut sums) = (stages, Accumulator::<S>::new(tiling.n));
            schedule.for_each(|task| {
                if task.corner.moved(plane / 4 * wgmma::ROWS, 0).is_past_group() {
                    return pipeline::skip(&mut stages.ring, task.steps);
                }
                let corner = task.corner.moved(16 * plane, 0);
                let ahead = finish.fetch_ahead(corner, tiling.n);
                match method {
                    Method::Direct => stages.multiply(task.steps, plane, &mut sums),
                    Method::Promoting => stages.promote(task.steps, plane, &mut sums),
                    Method::Transposing => stages.transpose(task.steps, plane, &mut sums),
                    Method::Expanding => stages.expand(task.steps, plane, &mut sums),
                }
                if partials.as_mut().is_some_and(|it| !it.combine(task, (plane, planes), &mut sums))
                {
                    return;
                }
                let mut write = |is_guarded: bool| {
                    let fragment = |index, old| {
                        finish.fragment(
                            &epilogue,
                            &ahead,
                            (index, sums.fragment(index)),
                            old,
                            is_guarded,
                        )
                    };
                    match finish.coefficients.has_beta() {
                        true => writer.update(plane, corner, tiling.n, fragment),
                        false => writer.write(plane, corner, tiling.n, |index| {
                            fragment(index, Fragment::new(O::ZERO))
                        }),
                    }
                };
                // A branch for each element is slow, so only the edges get a copy with those.
                if finish.needs_guard(corner, tiling.n) { write(true) } else { write(false) }
            });
            writer.drain();
        },
    );
}

/// The rows of a tile that a plane's warpgroup multiplies.
#[cube]
fn warpgroup_rows<T: Numeric>(tile: Tile<T>, plane: usize) -> Tile<T> {
    tile.block(plane / 4, 0, wgmma::ROWS, tile.columns())
}

/// Those that take `steps` replace the sums by the product of that many stages.
#[cube]
impl<L: Numeric, R: Numeric> Stages<'_, L, R> {
    fn gather_scales(&self, schedule: &Schedule<'_>) {
        let fetch = |corner: Corner, step: u32| {
            let first = [corner.row, corner.column];
            [0, 1].map(|side| Some(self.scales[side]?.fetch(corner.batch, first[side], step)))
        };
        pipeline::gather(self.ring, schedule, fetch, |stage, fetched| {
            #[unroll]
            for side in 0..2 {
                if let (Some(scales), Some(fetched)) = (self.scales[side], &fetched[side]) {
                    scales.table.stash(stage, fetched);
                }
            }
        });
    }

    fn multiply<S: Numeric>(&mut self, steps: u32, plane: usize, sums: &mut Accumulator<S>) {
        let (a, b) = (self.a, self.b);
        pipeline::consume(&mut self.ring, steps, 1, |stage, _, accumulate| {
            sums.multiply(warpgroup_rows(a.tile(stage), plane), b.tile(stage), accumulate);
        });
    }

    /// A goes through registers, and so may have either layout.
    fn transpose<S: Numeric>(&mut self, steps: u32, plane: usize, sums: &mut Accumulator<S>) {
        let (a, b, depth) = (self.a, self.b, mma::depth::<L>());
        let chunks = a.tile(0).columns() / (2 * depth);
        pipeline::consume(&mut self.ring, steps, chunks, |stage, chunk, accumulate| {
            let load =
                |slice: usize| Left::load(a.tile(stage).block(plane, 2 * chunk + slice, 16, depth));
            let left = [0, 1].map(|slice| load(slice).reinterpret::<R>());
            let right = b.tile(stage).block(chunk, 0, 2 * depth, sums.columns());
            sums.multiply_registers(left, right, accumulate);
        });
    }

    /// A is packed, and becomes weights in registers.
    fn expand<S: Numeric>(&mut self, steps: u32, plane: usize, sums: &mut Accumulator<S>) {
        let (a, b, scales) = (self.a, self.b, self.scales[0].unwrap());
        let (bits, depth) = (scales.bits().unwrap(), b.tile(0).rows());
        let slices = packed::codes_per_half(bits);
        // All of a stage is read at once, so that a plane waits for shared memory only once.
        let mut halves = [Left::from_pairs([Pair::from_bits(0); 4]); MOST_LOADS];
        let mut words = [[0; 2]; MOST_LOADS];
        pipeline::consume(
            &mut self.ring,
            steps,
            depth / (16 * SLICES),
            |stage, chunk, accumulate| {
                #[unroll]
                for index in 0..if chunk == 0 { MOST_LOADS } else { 0 } {
                    if index < depth / 16 / slices {
                        halves[index] = Left::load(a.tile(stage).block(plane, index, 16, 16));
                    }
                    if index < depth / scales.terms() {
                        words[index] =
                            scales.get(stage, plane, rows::own_rows(), index * scales.terms());
                    }
                }
                let left: [_; SLICES] = core::array::from_fn(|own| {
                    let slice = SLICES * chunk + own;
                    let words = words[16 * slice / scales.terms()];
                    packed::expand(halves[slice / slices], slice % slices, words, bits)
                        .reinterpret::<R>()
                });
                let right = b.tile(stage).block(chunk, 0, 16 * SLICES, sums.columns());
                sums.multiply_registers(left, right, accumulate);
            },
        );
    }

    /// The matrix unit sums one stage at a time, and ordinary instructions add those sums up, each
    /// times its scales. Meanwhile another warpgroup has the matrix unit.
    fn promote<S: Numeric>(&mut self, steps: u32, plane: usize, totals: &mut Accumulator<S>) {
        let parts = totals.columns().div_ceil(128);
        let (mut sums, fragments) =
            (Accumulator::<S>::new(totals.columns() / parts), totals.columns() / parts / 16);
        #[unroll]
        for index in 0..parts * fragments {
            totals.set_fragment(index, Fragment::new(S::ZERO));
        }
        // A scale for each column would take too many registers if it were read early.
        let reads_late = self.scales[1].is_some_and(|it| it.is_per_row());
        for _ in 0..steps {
            self.ring.wait();
            let stage = self.ring.stage();
            let (a, b) = (warpgroup_rows(self.a.tile(stage), plane), self.b.tile(stage));
            let factors = |index: usize| staged::factors::<S>(self.scales, stage, (plane, index));
            let early: [_; 16] = core::array::from_fn(|index| {
                (index < parts * fragments && !reads_late).then(|| factors(index))
            });
            #[unroll]
            for part in 0..parts {
                sums.multiply(a, b.block(0, part, b.rows(), sums.columns()), false);
                wgmma::wait(0);
                if part + 1 == parts && !reads_late {
                    self.ring.release();
                }
                #[unroll]
                for index in 0..fragments {
                    let own = part * fragments + index;
                    let factors = early[own].unwrap_or_else(|| factors(own));
                    totals.set_fragment(
                        own,
                        staged::add_scaled(totals.fragment(own), sums.fragment(index), factors),
                    );
                }
            }
            if reads_late {
                sync_plane();
                self.ring.release();
            }
            self.ring.advance();
        }
    }
}
