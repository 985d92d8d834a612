//! The kernel for NVIDIA cards from sm_80 on: a ring of tiles that asynchronous copies fill, and
//! planes that multiply fragments of them in registers.

use cubecl::Argument;
use cubecl::mma::{Fragment, Left, Right, depth};
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles, commit_copies, wait_copies};
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::strip::{self, Strip};
use super::{Decline, Kernel, Needs, numbers, require, require_room};
use crate::epilogue::{Epilogue, Position};
use crate::finish::Finish;
use crate::job::Job;
use crate::matrices::{Major, Matrix};
use crate::problem::Problem;
use crate::repack::Need;

const PLANE: usize = 32;
/// The side of a fragment of sums, and the bytes of K that one product of fragments takes.
const SIDE: usize = 16;
const STEP_BYTES: usize = 32;
/// The most fragments along a side of a plane's sums.
const MOST: usize = 4;

numbers! {
    /// A cube computes `m × n` outputs, and each of its planes `plane_m × plane_n`.
    Mma {
        m = 128,
        n = 128,
        /// The depth of a tile, in products of fragments.
        steps = 4,
        /// The tiles in the ring.
        stages = 3,
        plane_m = 64,
        plane_n = 64,
    }
}

impl Mma {
    fn units(&self) -> usize {
        PLANE * (self.m / self.plane_m) * (self.n / self.plane_n)
    }

    /// From the fastest on a large problem to the smallest.
    fn ladder(problem: &Problem, device: &DeviceInfo) -> impl Iterator<Item = Self> {
        let rungs = [[128, 256, 4, 3, 64, 64], [128, 128, 4, 3, 64, 64], [64, 64, 4, 3, 32, 32]];
        let plan = |[m, n, steps, stages, plane_m, plane_n]: [usize; 6]| Self {
            m,
            n,
            steps,
            stages,
            plane_m,
            plane_n,
        };
        rungs.into_iter().map(plan).filter_map(|plan| {
            let shallow = Self { steps: 2, stages: 4, ..plan };
            [plan, shallow].into_iter().find(|plan| plan.check(problem, device).is_ok())
        })
    }
}

impl Kernel for Mma {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        Self::ladder(problem, device).find(|plan| strip::suits(problem, device, plan.m, plan.n))
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        Self::ladder(problem, device).collect()
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        strip::splits(problem, device, self.m, self.n)
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let &Self { m, n, steps, stages, plane_m, plane_n } = self;
        let has_units = device.supports(Feature::Mma) && device.supports(Feature::AsyncCopy);
        require(has_units, "the device lacks `Mma` or `AsyncCopy`")?;
        require(
            problem.tf32 || matches!(problem.input, DType::F16 | DType::BF16 | DType::I8),
            "it takes f16, bf16, i8, and f32 as tf32",
        )?;
        let is_valid = |(all, own): (usize, usize)| {
            all.is_power_of_two()
                && own.is_power_of_two()
                && (SIDE..=all.min(MOST * SIDE)).contains(&own)
        };
        require(
            [(m, plane_m), (n, plane_n)].into_iter().all(is_valid),
            "its sides must be powers of two, and a plane's from 16 to 64 within the cube's",
        )?;
        require(matches!(steps, 2 | 4 | 8), "it takes 2, 4 or 8 steps")?;
        require((2..=8).contains(&stages), "it takes 2 to 8 stages")?;
        require_room(device, self.units(), stages * (m + n) * steps * STEP_BYTES)?;
        // Fragments of bytes cannot be transposed as they are loaded.
        let need = |along_k| Need {
            major: (problem.input == DType::I8).then_some(along_k),
            ..strip::need(problem)
        };
        Ok(Needs { a: need(Major::Row), b: need(Major::Column), out: Need::NOTHING })
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        mma::launch::<E>(
            client,
            Grid::linear_cubes(problem.tiles(self.m, self.n), CubeDim::new_1d(self.units() as u32)),
            job.operands.a.lines(strip::width(problem)),
            job.operands.b.lines(strip::width(problem)),
            out.lines_mut(problem.out.width.min(2)),
            job.finish(),
            epilogue,
            problem.batch,
            (*self, strip::are_along_k(problem)),
            job.dtypes(),
        )
    }
}

/// One operand on its way through the ring.
#[cube]
struct Feed<'a, I: Numeric> {
    strip: Strip<'a, I>,
    tiles: Tiles<I>,
    /// The rows of A or columns of B that each plane takes, and which of those blocks is this one's.
    plane_side: usize,
    block: usize,
}

#[cube]
impl<'a, I: Numeric> Feed<'a, I> {
    fn new(strip: Strip<'a, I>, stages: usize, plane_side: usize, block: usize) -> Self {
        let tiles = Tiles::<I>::new(stages, strip.tile.0, strip.tile.1 * strip.data.line_size());
        Self { strip, tiles, plane_side, block }
    }

    /// Starts one of `shares` shares of the copies of the next tile.
    fn copy(&mut self, stage: usize, share: usize, shares: usize) {
        let (tile, turns) = (self.tiles.get(stage), self.strip.turns());
        let Strip { data, block: (rows, lines), own, .. } = self.strip;
        #[unroll]
        for turn in share * turns / shares..(share + 1) * turns / shares {
            let ((down, across), (index, exists)) =
                (self.strip.block_of(turn), self.strip.source(turn));
            let block = tile.block(down, across, rows, lines * data.line_size());
            // The outer condition always holds with the inner, but proves the copy in bounds.
            let lanes = select(index < data.len(), select(exists, data.line_size(), 0), 0);
            if self.strip.takes_part() {
                block.copy_async(own.0, own.1, data, index, lanes);
            }
        }
        if share + 1 == shares {
            self.strip.advance();
        }
    }

    /// Loads this plane's fragments for one step. `load` gets each with K along its columns.
    fn fragments<F>(
        &self,
        stage: usize,
        step: usize,
        load: impl Fn(Tile<I>) -> F,
    ) -> [Option<F>; MOST] {
        let tile = self.tiles.get(stage);
        let tile = if self.strip.is_along_k { tile } else { tile.transposed() };
        let own = tile.block(self.block, 0, self.plane_side, tile.columns());
        core::array::from_fn(|index| {
            if index < self.plane_side / SIDE {
                Some(load(own.block(index, step, SIDE, depth::<I>())))
            } else {
                None
            }
        })
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments, clippy::needless_range_loop)]
fn mma<I: Numeric, A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<I>>,
    b: &Tensor<Line<I>>,
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    batches: usize,
    #[comptime] numbers: (Mma, [bool; 2]),
    #[define(I, A, O, B)] _dtypes: [DType; 4],
) {
    let (Mma { m, n, steps, stages, plane_m, plane_n }, are_along_k) = numbers;
    let (at, k) = (strip::corner(batches, finish.sides, m, n), steps * depth::<I>());
    let (left, right) = (Matrix::of(a, at.batch), Matrix::of(b, at.batch).transposed());
    let plane = UNIT_POS as usize / PLANE;
    let (down, across) = (plane % (m / plane_m), plane / (m / plane_m));
    let a = Strip::new(a, left, at.row, (m, k), are_along_k[0]);
    let b = Strip::new(b, right, at.column, (n, k), are_along_k[1]);
    let (mut a, mut b) =
        (Feed::new(a, stages, plane_m, down), Feed::new(b, stages, plane_n, across));

    #[unroll]
    for stage in 0..stages - 1 {
        a.copy(stage, 0, 1);
        b.copy(stage, 0, 1);
        commit_copies();
    }
    wait_copies(stages - 2);
    sync_cube();

    // Each step loads the next one's fragments before it multiplies its own, and starts a share of
    // the copies into the stage that was read last.
    let mut sums = [[Fragment::new(A::ZERO); MOST]; MOST];
    let mut lefts = a.fragments(0, 0, |tile| Left::load(tile));
    let mut rights = b.fragments(0, 0, |tile| Right::load(tile.transposed()));
    let (mut reading, mut writing) = (0u32, stages as u32 - 1);
    // This changes nothing, but proves it in bounds.
    let stage = |counter: u32| counter.min(stages as u32 - 1) as usize;
    for _ in 0..left.columns.div_ceil(k) {
        #[unroll]
        for step in 0..steps {
            if step + 1 == steps {
                commit_copies();
                wait_copies(stages - 2);
                sync_cube();
                (writing, reading) =
                    (reading, select(reading + 1 == stages as u32, 0, reading + 1));
            }
            let (own_lefts, own_rights, next) = (lefts, rights, (step + 1) % steps);
            lefts = a.fragments(stage(reading), next, |tile| Left::load(tile));
            rights = b.fragments(stage(reading), next, |tile| Right::load(tile.transposed()));
            if step + 1 < steps {
                a.copy(stage(writing), step, steps - 1);
                b.copy(stage(writing), step, steps - 1);
            }
            #[unroll]
            for i in 0..MOST {
                #[unroll]
                for j in 0..MOST {
                    if let (Some(left), Some(right)) = (own_lefts[i], own_rights[j]) {
                        sums[i][j].multiply_add(left, right);
                    }
                }
            }
        }
    }

    let (first_row, first_column) = (at.row + down * plane_m, at.column + across * plane_n);
    #[unroll]
    for i in 0..plane_m / SIDE {
        #[unroll]
        for j in 0..plane_n / SIDE {
            #[unroll]
            for pair in 0..4 {
                let ((row, column), values) =
                    (Fragment::<A>::position(2 * pair), sums[i][j].values);
                let (row, column) = (first_row + i * SIDE + row, first_column + j * SIDE + column);
                let pair = Line::from([values[2 * pair], values[2 * pair + 1]]);
                finish.store(&epilogue, out, Position::new(at.batch, row, column), pair);
            }
        }
    }
}
