//! The kernel for NVIDIA cards from sm_80 on: a ring of tiles that asynchronous copies fill, and
//! planes that multiply fragments of them in registers.

use cubecl::Argument;
use cubecl::mma::{Fragment, Left, Right, depth};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl::tile::Tiles;
use cubecl_runtime::{DeviceInfo, Feature, Result};
use cubecl_tiles::{Matrix, Order, Strip, Tiling, pipeline, rows};

use super::{Decline, Kernel, Needs, numbers, require, require_order, require_room, strip};
use crate::epilogue::Epilogue;
use crate::finish::{Finish, position};
use crate::job::Job;
use crate::packed::{self, codes_per_half};
use crate::problem::Problem;
use crate::scales::Scales;
use crate::staged::{self, Staged};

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

    fn depths(&self, problem: &Problem) -> [usize; 2] {
        problem.depths(self.steps * STEP_BYTES)
    }

    /// From the fastest on a large problem to the smallest. The problem is as the kernel takes it.
    fn ladder(problem: Problem, device: &DeviceInfo) -> impl Iterator<Item = Self> {
        let (small, few) =
            ([64, 64, 4, 3, 32, 32], problem.sides()[1].next_power_of_two().clamp(SIDE, 64));
        let rungs = match problem.stepwise {
            [None, None] => vec![[128, 256, 4, 3, 64, 64], [128, 128, 4, 3, 64, 64], small],
            // Each plane expands weights of its own.
            _ if problem.bits()[0].is_some() => {
                vec![[128, 128, 4, 3, 32, 64], [64, few, 8, 3, 16, few]]
            }
            _ => vec![[128, 128, 4, 3, 64, 32], small],
        };
        let plan = |[m, n, steps, stages, plane_m, plane_n]: [usize; 6]| Self {
            m,
            n,
            steps,
            stages,
            plane_m,
            plane_n,
        };
        rungs.into_iter().map(plan).filter_map(move |plan| {
            let shallow = Self { steps: 2, stages: 4, ..plan };
            [plan, shallow].into_iter().find(|plan| plan.check(&problem, device).is_ok())
        })
    }
}

impl Kernel for Mma {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let problem = problem.transposed_if(Self::DEFAULT.transposes(problem));
        Self::ladder(problem, device)
            .find(|it| it.m <= 64 || strip::suits(&problem, device, it.m, it.n))
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        Self::ladder(problem.transposed_if(Self::DEFAULT.transposes(problem)), device).collect()
    }

    /// Packed weights are expanded as the left operand.
    fn transposes(&self, problem: &Problem) -> bool {
        problem.bits()[1].is_some()
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        strip::splits(problem, device, self.m, self.n)
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let &Self { m, n, steps, stages, plane_m, plane_n } = self;
        let has_units = device.supports(Feature::Mma) && device.supports(Feature::AsyncCopy);
        require(has_units, "the device lacks `Mma` or `AsyncCopy`")?;
        require(problem.suits_matrix_units(), "it takes f16, bf16, fp8, i8, and f32 as tf32")?;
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
        let depths = self.depths(problem);
        require(
            depths[0] * problem.input().size() >= STEP_BYTES,
            "packed weights need more steps",
        )?;
        if problem.stepwise != [None; 2] && problem.bits()[0].is_none() {
            require(steps <= 4, "with scales along K, it takes 2 or 4 steps")?;
            require(plane_m * plane_n <= 64 * 32, "its sums do not fit the registers")?;
        }
        require_room(device, self.units(), stages * problem.stage_bytes([m, n], depths))?;
        require_order(problem, Tiling::new(m, n))?;
        // Fragments of bytes cannot be transposed as they are loaded.
        Ok(strip::needs(problem, problem.input().size() == 1))
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        let order = job.order(client, Tiling::new(self.m, self.n))?;
        mma::launch::<E>(
            client,
            Grid::linear_cubes(order.count(), CubeDim::new_1d(self.units() as u32))
                .with_dependent_launch(),
            job.operands.a.reinterpret(problem.inputs[0])?.lines(strip::width(problem)),
            job.operands.b.lines(strip::width(problem)),
            job.scales(true),
            out.lines_mut(problem.out.row_width().min(4)),
            job.finish::<E>(),
            epilogue,
            order.argument(),
            (*self, strip::are_along_k(problem), self.depths(problem)),
            job.dtypes(),
        )
    }
}

/// A plane's part of a product of fragments.
#[cube]
#[derive(Clone, Copy)]
struct Slice<L: Numeric, R: Numeric, S: Numeric> {
    lefts: [Option<Left<L>>; MOST],
    rights: [Option<Right<R>>; MOST],
    /// At the end of a stage, what its sums must be scaled by.
    factors: Option<[[Option<Fragment<S>>; MOST]; MOST]>,
}

/// The stages as one plane reads them. Both operands have K along their columns.
#[cube]
#[derive(Clone, Copy)]
struct Stages<'a, L: Numeric, R: Numeric> {
    a: Tiles<L>,
    b: Tiles<R>,
    scales: [Option<Staged<'a>>; 2],
    /// How many planes are above this one, and how many to its left.
    place: (usize, usize),
    plan: Mma,
}

/// The first `count` of [`MOST`] values.
#[cube]
fn first<T>(count: usize, value: impl Fn(usize) -> T) -> [Option<T>; MOST] {
    core::array::from_fn(|index| if index < count { Some(value(index)) } else { None })
}

#[cube]
impl<L: Numeric, R: Numeric> Stages<'_, L, R> {
    fn bits(&self) -> Option<usize> {
        self.scales[0]?.bits()
    }

    /// Whether the sums of each stage are scaled before they join the totals.
    fn promotes(&self) -> bool {
        self.bits().is_none() && (self.scales[0].is_some() || self.scales[1].is_some())
    }

    fn load<S: Numeric>(&self, stage: usize, slice: usize) -> Slice<L, R, S> {
        let (Mma { plane_m, plane_n, steps, .. }, (down, across)) = (self.plan, self.place);
        let (a, b, (tall, wide)) =
            (self.a.get(stage), self.b.get(stage), (plane_m / SIDE, plane_n / SIDE));
        let (a, b) =
            (a.block(down, 0, plane_m, a.columns()), b.block(across, 0, plane_n, b.columns()));
        let lefts = first(tall, |index| {
            let load = |slice: usize| Left::load(a.block(index, slice, SIDE, depth::<L>()));
            let (Some(bits), Some(scales)) = (self.bits(), self.scales[0]) else {
                return load(slice);
            };
            let scales = scales.get(stage, down * tall + index, rows::own_rows(), SIDE * slice);
            packed::expand(
                load(slice / codes_per_half(bits)),
                slice % codes_per_half(bits),
                scales,
                bits,
            )
        });
        let rights = first(wide, |index| {
            Right::load(b.block(index, slice, SIDE, depth::<R>()).transposed())
        });
        let factors = (self.promotes() && slice + 1 == steps).then(|| {
            core::array::from_fn(|i| {
                let factors = |j| {
                    staged::factors::<S>(self.scales, stage, (down * tall + i, across * wide + j))
                };
                first(if i < tall { wide } else { 0 }, factors)
            })
        });
        Slice { lefts, rights, factors }
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments, clippy::needless_range_loop)]
fn mma<L: Numeric, R: Numeric, S: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<L>>,
    b: &Tensor<Line<R>>,
    scales: [Option<Scales<'_>>; 2],
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    order: Order<'_>,
    #[comptime] numbers: (Mma, [bool; 2], [usize; 2]),
    #[define(L, R, S, O, B)] _dtypes: [DType; 5],
) {
    wait_for_previous_launch();
    start_next_launch();
    let Some(corner) = order.corner(CUBE_POS as u32) else { return };
    let ((plan, are_along_k, depths), at) = (numbers, position(corner, 0, 0));
    let (left, right) = (Matrix::of(a, at.batch), Matrix::of(b, at.batch).transposed());
    let mut a = Strip::new(a, left, at.row, (plan.m, depths[0]), are_along_k[0]);
    let mut b = Strip::new(b, right, at.column, (plan.n, depths[1]), are_along_k[1]);
    let (sides, firsts) = ([plan.m, plan.n], [corner.row, corner.column]);
    let stage = |side: usize| {
        Some(Staged::new(scales[side]?, plan.stages, (sides[side], depths[1]), CUBE_DIM as usize))
    };
    let (plane, planes_m) = (UNIT_POS as usize / PLANE, plan.m / plan.plane_m);
    let (scales, place) = ([0, 1].map(stage), (plane % planes_m, plane / planes_m));
    let stages = Stages { a: a.tiles(plan.stages), b: b.tiles(plan.stages), scales, place, plan };

    let mut step = 0;
    let copy = |stage: usize, share: usize, shares: usize| {
        a.copy(stages.a.get(stage), share, shares);
        b.copy(stages.b.get(stage), share, shares);
        if share == 0 {
            #[unroll]
            for side in 0..2 {
                if let Some(scales) = scales[side] {
                    scales.table.stash(stage, &scales.fetch(corner.batch, firsts[side], step));
                }
            }
            step += 1;
        }
    };
    let zeros = [[Fragment::new(S::ZERO); MOST]; MOST];
    let (mut sums, mut totals) = (zeros, zeros);
    let multiply = |slice: Slice<L, R, S>, _| {
        #[unroll]
        for index in 0..MOST * MOST {
            let (i, j) = (index / MOST, index % MOST);
            if let (Some(left), Some(right)) = (slice.lefts[i], slice.rights[j]) {
                sums[i][j].multiply_add(left, right);
            }
            if let Some(factors) = slice.factors.and_then(|factors| factors[i][j]) {
                totals[i][j] = staged::add_scaled(totals[i][j], sums[i][j], factors);
                sums[i][j] = zeros[i][j];
            }
        }
    };
    let load = |stage, slice| stages.load::<S>(stage, slice);
    pipeline::copy_ahead(
        right.columns.div_ceil(depths[1]),
        (plan.stages, plan.steps),
        copy,
        load,
        multiply,
    );

    let (sums, matrix) = (if stages.promotes() { totals } else { sums }, corner.matrix(out));
    let corner = corner.moved(place.0 * plan.plane_m, place.1 * plan.plane_n);
    #[unroll]
    for i in 0..plan.plane_m / SIDE {
        #[unroll]
        for j in 0..plan.plane_n / SIDE {
            #[unroll]
            for half in 0..2 {
                let (row, column, run) = rows::run_of_four(sums[i][j], half);
                finish.store(
                    &epilogue,
                    (out, matrix),
                    position(corner, i * SIDE + row, j * SIDE + column),
                    run,
                );
            }
        }
    }
}
