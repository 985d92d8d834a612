//! The forward kernel for square cooperative matrices: wgpu's, and those of sm_75.

mod forward;
mod matrices;

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::task::Task;
use super::{
    Decline, Kernel, Numbers, Pass, even_splits, multiprocessors, panels, require, require_room,
};
use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::problem::Problem;

/// The elements in a line of queries, scores, weights or outputs.
const WIDTH: usize = 4;
/// The most matrices that a plane has of one kind.
const MOST_MATRICES: usize = 32;
/// The 16-bit elements in 16 bytes, to which the rows of a matrix in memory must be aligned.
const ALIGNMENT: usize = 8;

pub(crate) struct Cmma;

/// A variant, with what else is constant in it.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    numbers: Numbers,
    dim: usize,
    value_dim: usize,
    /// That of a matrix.
    side: usize,
    /// The least and the greatest that the driver may choose.
    plane_sizes: (usize, usize),
}

#[cube]
impl Layout {
    /// The planes that share a band of rows, each with its part of the columns. Two of them read each
    /// key and value half as often as they would with a band each, but hold twice the queries.
    fn partners(self) -> usize {
        let planes = self.numbers.units / self.plane_sizes.1;
        let halves = planes.is_multiple_of(2)
            && self.numbers.columns.is_multiple_of(2 * self.side)
            && self.value_dim.div_ceil(self.side).is_multiple_of(2);
        let pays = self.numbers.rows <= planes * self.side && self.dim <= 128;
        if halves && pays { 2 } else { 1 }
    }

    /// The bands that a panel's rows are cut into.
    fn bands(self) -> usize {
        (self.numbers.units / self.plane_sizes.1 / self.partners())
            .min(self.numbers.rows / self.side)
    }

    /// The planes that multiply. Others, as when the driver chooses small planes, only load and weigh.
    fn planes(self) -> usize {
        self.bands() * self.partners()
    }

    /// Whether the unit's plane is one of those.
    fn multiplies(self) -> bool {
        self.planes() * self.plane_sizes.0 == self.numbers.units
            || (PLANE_POS as usize) < self.planes()
    }

    /// The plane's band. The remainder proves indices in bounds.
    fn band(self) -> usize {
        PLANE_POS as usize % self.bands()
    }

    /// The first of the plane's matrices along a row of this many columns, and their number.
    fn part(self, columns: usize) -> (usize, usize) {
        let wide = columns.div_ceil(self.side) / self.partners();
        (PLANE_POS as usize / self.bands() % self.partners() * wide, wide)
    }

    fn plane_rows(self) -> usize {
        self.numbers.rows / self.bands()
    }

    /// The matrices that a plane has above each other.
    fn tall(self) -> usize {
        self.plane_rows() / self.side
    }

    /// The units that share a row's softmax.
    fn sharers(self) -> usize {
        self.numbers.units / self.numbers.rows
    }

    /// The elements from one row of an operand to the next. The padding starts them in other banks.
    fn operand_pitch(self, len: usize) -> usize {
        ((len.next_multiple_of(self.side) / ALIGNMENT) | 1) * ALIGNMENT
    }

    /// The same for scores, of which neighbouring units read neighbouring lines.
    fn score_pitch(self) -> usize {
        self.numbers.columns + self.sharers().min(2) * WIDTH
    }
}

impl Layout {
    fn new(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Self {
        let limits = &device.limits;
        Self {
            numbers,
            dim: problem.dim,
            value_dim: problem.value_dim,
            side: side(problem, device).unwrap_or(0),
            plane_sizes: (limits.min_plane_size as usize, limits.max_plane_size as usize),
        }
    }

    fn shared_bytes(self) -> usize {
        let Numbers { rows, columns, .. } = self.numbers;
        let tokens = columns * (self.operand_pitch(self.dim) + self.operand_pitch(self.value_dim));
        2 * (tokens + rows * self.operand_pitch(columns)) + 4 * rows * (self.score_pitch() + 1)
    }
}

/// The side of the device's largest square matrices that sum the problem's 16-bit type in `f32`.
fn side(problem: &Problem, device: &DeviceInfo) -> Option<usize> {
    let fits = |it: &&cmma::Config| {
        (it.n, it.k, it.input, it.accumulator) == (it.m, it.m, problem.dtype, DType::F32)
    };
    let sides = device.cmma.iter().filter(fits).map(|config| config.m as usize);
    sides.filter(|side| problem.dtype.size() == 2 && side.is_multiple_of(ALIGNMENT)).max()
}

impl Kernel for Cmma {
    fn prefers(_: &Problem, _: Pass, device: &DeviceInfo) -> bool {
        device.is_gpu
    }

    fn choices(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Numbers> {
        if pass == Pass::Backward {
            return Vec::new();
        }
        let (side, plane) = (side(problem, device).unwrap_or(16), device.limits.max_plane_size);
        let rows = problem.queries.mean(problem.sequences) * problem.heads_in_panel(16);
        // Through Vulkan, one large cube is much faster than two of half the size.
        let is_busy = panels(problem, 128) >= multiprocessors(device);
        // Each is rows, columns and planes. A software renderer takes long to compile many matrices.
        let ladder: &[[usize; 3]] = match device.is_gpu {
            false => &[[2 * side, 16, 2]],
            true if rows <= 16 => &[[16, 32, 4], [16, 16, 2]],
            true if rows > 64 && is_busy => {
                &[[128, 32, 8], [128, 16, 8], [64, 32, 4], [64, 16, 4], [32, 16, 4], [16, 16, 1]]
            }
            true => &[[64, 32, 4], [64, 16, 4], [32, 16, 4], [16, 16, 1]],
        };
        let numbers = |&[rows, columns, planes]: &[usize; 3]| Numbers {
            rows,
            columns,
            units: planes * plane as usize,
            ..Numbers::default()
        };
        // One that is declined must stay, to tell a user who asks for this kernel why.
        let mut choices = Vec::from_iter(ladder.iter().map(numbers));
        choices.sort_by_key(|&it| Self::check(it, problem, pass, device).is_err());
        choices.truncate(2);
        choices
    }

    fn check(
        numbers: Numbers,
        problem: &Problem,
        _: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline> {
        let Numbers { rows, columns, units, .. } = numbers;
        let layout = Layout::new(numbers, problem, device);
        let Layout { side, plane_sizes: (least, most), .. } = layout;
        require(side > 0, "the device has no square matrices of this type in 16 bits")?;
        require(device.supports(Feature::Planes), "the device has no planes")?;
        require(units >= most && units.is_multiple_of(most), "it takes whole planes")?;
        require(
            rows >= side
                && rows.is_multiple_of(layout.bands() * side)
                && columns.is_multiple_of(side),
            "its columns and each plane's rows must be whole matrices",
        )?;
        let sharers = layout.sharers();
        require(
            sharers * rows == units && sharers.is_power_of_two() && sharers <= least,
            "the units for each row must be a power of two, up to a plane",
        )?;
        require(
            columns.is_multiple_of(sharers * WIDTH) && columns <= 32 * sharers,
            "a unit takes a multiple of 4 columns, up to 32",
        )?;
        let widest = problem.dim.max(problem.value_dim).max(columns).div_ceil(side);
        require(layout.tall() * widest <= MOST_MATRICES, "a plane would hold too many matrices")?;
        require_room(device, units, layout.shared_bytes())
    }

    fn splits(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Option<usize> {
        let each = if device.is_gpu { 384usize.div_ceil(numbers.units) } else { 1 };
        Some(even_splits(problem, numbers.rows, each * multiprocessors(device), 128))
    }

    fn forward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        splits: usize,
        Outputs { output, denominators }: Outputs,
    ) -> Result<()> {
        let (problem, layout) = (&job.problem, Layout::new(numbers, &job.problem, client.info()));
        let (shape, heads) = Task::shape(problem, numbers);
        let (route, dtypes) = (job.route(client, shape)?, [problem.dtype, output.dtype()]);
        let (cube, width) = (CubeDim::new_1d(numbers.units as u32), problem.width());
        forward::attend_cmma::launch::<F::Score, F::Mask>(
            client,
            Grid::linear_cubes(panels(problem, numbers.rows) * splits, cube),
            [job.query.lines(WIDTH), job.key.lines(width), job.value.lines(width)],
            output.lines_mut(WIDTH),
            denominators,
            job.rules(),
            route.argument(),
            splits as u32,
            (layout, heads),
            dtypes,
        )
    }

    fn backward<F: Functions>(
        _: &ComputeClient,
        _: &Job<F>,
        _: Numbers,
        _: Backward,
    ) -> Result<()> {
        unreachable!("it has no choices for this pass")
    }
}
