//! The kernels for any device and type. They compute in `f32`, with tiles in shared memory and sums in
//! registers, and need no planes.

mod backward;
mod buffers;
mod forward;
mod products;

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};

use self::buffers::Savings;
use super::task::Task;
use super::{
    Decline, Kernel, Numbers, Pass, even_splits, multiprocessors, panels, require, require_room,
};
use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::problem::Problem;
use crate::statistics::{self, Padding};

/// The elements in a line, of any type.
const WIDTH: usize = 4;
/// The most rows that a unit has.
const TALLEST: usize = 8;

pub(crate) struct Tiled;

/// A variant, with what else is constant in it.
///
/// A cube's units form a grid, which is laid over a block again and again. So a unit's rows lie
/// [`Layout::down`] apart, and its columns [`Layout::across`].
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    numbers: Numbers,
    dim: usize,
    value_dim: usize,
    /// The most terms of a step that is unrolled. A software renderer would take long to compile one.
    unrolled: usize,
}

#[cube]
impl Layout {
    /// The units that share a row. A step of a product has as many terms.
    fn across(self) -> usize {
        if self.numbers.columns >= 64 { 16 } else { 8 }
    }

    /// The units that share a column.
    fn down(self) -> usize {
        self.numbers.units / self.across()
    }

    /// The rows that a unit has.
    fn tall(self) -> usize {
        self.numbers.rows / self.down()
    }

    /// The columns that a unit has.
    fn wide(self) -> usize {
        self.numbers.columns / self.across()
    }

    /// The lines that a unit sums of a token with `dim` elements.
    fn own_lines(self, dim: usize) -> usize {
        dim.div_ceil(WIDTH * self.across())
    }

    /// The lines from one token to the next in a step. It is odd, so that they start in other banks.
    fn token_pitch(self) -> usize {
        self.across() / WIDTH + 1
    }

    /// The lines from one column's weights to the next. Neighbouring units write two lines of each.
    fn shared_pitch(self) -> usize {
        self.numbers.rows / WIDTH + 2
    }

    /// The lines that a step of either product takes.
    fn stage_lines(self) -> usize {
        let token = self.own_lines(self.dim.max(self.value_dim)) * self.across();
        let pairs = (self.numbers.rows + self.numbers.columns) * self.token_pitch();
        pairs.max(self.across() * (self.shared_pitch() + token))
    }
}

impl Layout {
    fn new(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Self {
        let unrolled = if device.is_gpu { 16 } else { 0 };
        Self { numbers, dim: problem.dim, value_dim: problem.value_dim, unrolled }
    }

    fn grid(self, cubes: usize) -> Grid {
        Grid::linear_cubes(cubes, CubeDim::new_1d(self.numbers.units as u32))
    }
}

/// Rows, columns and units that suit a problem, the best first. The last fit any device.
fn ladder(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<[usize; 3]> {
    let rows = match pass {
        Pass::Forward => problem.queries.mean(problem.sequences) * problem.heads_in_panel(32),
        Pass::Backward => usize::MAX,
    };
    if !device.is_gpu {
        return if rows <= 8 { vec![[8, 16, 16]] } else { vec![[32, 16, 64], [8, 16, 16]] };
    }
    let is_plain = !problem.changes_scores && !problem.has_mask;
    let is_busy = pass == Pass::Backward || panels(problem, 64) >= multiprocessors(device);
    let is_cuda = device.compute_capability.is_some();
    // 64 scores beside 64 sums need the 255 registers that a unit has on NVIDIA's cards.
    let has_registers =
        pass == Pass::Forward && is_plain && (is_cuda || device.name.contains("NVIDIA"));
    // Through Vulkan, one large cube is faster than two of half the size.
    let is_large = pass == Pass::Forward
        && !is_cuda
        && rows > 64
        && panels(problem, 128) >= multiprocessors(device);
    let is_wide = problem.dim.max(problem.value_dim) > 128;
    let best: &[[usize; 3]] = match rows {
        ..=8 => &[[8, 64, 32]],
        9..=16 => &[[16, 64, 64]],
        17..=32 => &[[32, 64, 128]],
        _ if is_wide && is_large && has_registers => &[[64, 128, 256], [64, 64, 256]],
        _ if is_wide => &[[64, 64, 256], [32, 64, 128]],
        _ if !is_busy => &[[32, 64, 128]],
        // More units each have less code, which Vulkan's driver is slow to compile.
        _ if pass == Pass::Backward && !is_cuda => &[[64, 64, 256], [64, 64, 128]],
        _ if is_large && has_registers => &[[128, 128, 256], [128, 64, 256], [64, 64, 128]],
        _ if is_large => &[[128, 64, 256], [64, 64, 128]],
        _ if has_registers => &[[64, 128, 128], [64, 64, 128]],
        _ => &[[64, 64, 128], [64, 64, 256]],
    };
    [best, &[[32, 32, 64], [8, 16, 16]]].concat()
}

impl Kernel for Tiled {
    fn prefers(_: &Problem, _: Pass, _: &DeviceInfo) -> bool {
        true
    }

    fn choices(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Numbers> {
        let fitted =
            ladder(problem, pass, device).into_iter().filter_map(|[rows, columns, units]| {
                let numbers = |stages| Numbers { rows, columns, units, stages };
                [2, 1]
                    .map(numbers)
                    .into_iter()
                    .find(|&it| Self::check(it, problem, pass, device).is_ok())
            });
        fitted.take(if device.is_gpu { 2 } else { 1 }).collect()
    }

    fn check(
        numbers: Numbers,
        problem: &Problem,
        _: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline> {
        let Numbers { rows, columns, units, stages, .. } = numbers;
        let layout = Layout::new(numbers, problem, device);
        require(matches!(columns, 16 | 32 | 64 | 128), "it takes 16, 32, 64 or 128 columns")?;
        require(
            matches!(rows, 8 | 16 | 32 | 64 | 128),
            "its rows are a power of two from 8 to 128",
        )?;
        require(
            [WIDTH, TALLEST].iter().any(|tall| tall * units == rows * layout.across()),
            "a unit takes 4 or 8 rows, which 16 units share, or 8 below 64 columns",
        )?;
        require(layout.down() >= 2, "it takes more units for these columns")?;
        require(matches!(stages, 1 | 2), "it takes 1 or 2 stages")?;
        require_room(device, units, stages * layout.stage_lines() * WIDTH * size_of::<f32>())
    }

    fn splits(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Option<usize> {
        let each = if device.is_gpu { 256usize.div_ceil(numbers.units) } else { 1 };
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
        // The other buffers are the queries and the outputs.
        let savings = Savings::new(client, job, 1, 2 + usize::from(denominators.is_some()));
        let keys = savings.pair(client, [&job.key, &job.value])?;
        let (route, dtypes) = (savings.route(client, job, shape)?, [problem.dtype, output.dtype()]);
        forward::attend_tiled::launch::<F::Score, F::Mask>(
            client,
            layout.grid(panels(problem, numbers.rows) * splits),
            job.query.lines(WIDTH),
            keys.lines(),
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
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        tensors: Backward,
    ) -> Result<()> {
        let (problem, layout) = (&job.problem, Layout::new(numbers, &job.problem, client.info()));
        let statistics = statistics::prepare(client, job, &tensors, None)?;
        let Backward { d_output, d_query, d_key, d_value, .. } = tensors;
        // The other buffers are the statistics and one gradient.
        let savings = Savings::new(client, job, 2, 2);
        let queries = savings.pair(client, [&job.query, d_output])?;
        let keys = savings.pair(client, [&job.key, &job.value])?;
        let by_queries = savings.route(client, job, numbers.shape(false))?;
        let by_keys = savings.route(client, job, numbers.shape(true))?;
        for (output, route, heads, is_of_values) in [
            (d_query, &by_queries, problem.heads, false),
            (d_key, &by_keys, problem.key_heads, false),
            (d_value, &by_keys, problem.key_heads, true),
        ] {
            backward::gradient_tiled::launch::<F::Score, F::Mask>(
                client,
                layout.grid(route.all_slots() * heads),
                [queries.lines(), keys.lines()],
                &statistics,
                output.lines_mut(WIDTH),
                job.rules(),
                (route.argument(), Padding::new(problem)),
                (layout, is_of_values),
                problem.dtype,
            )?;
        }
        Ok(())
    }
}
