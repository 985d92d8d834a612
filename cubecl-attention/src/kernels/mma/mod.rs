//! The kernels for NVIDIA cards from sm_80 on: asynchronous copies fill tiles, and planes multiply
//! fragments of them in registers. With panels of one plane, the forward kernel also decodes.

mod backward;
mod forward;
mod tokens;

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::task::Task;
use super::{
    Decline, Kernel, Numbers, Pass, even_splits, multiprocessors, panels, require, require_room,
};
use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::problem::Problem;
use crate::statistics::{self, Padding};

/// The most fragments that sum one row's output, and the most that a plane has above each other.
const WIDEST: usize = 16;
const TALLEST: usize = 2;
/// The elements in a line of an output.
const OUTPUT_WIDTH: usize = 4;

pub(crate) struct Mma;

/// A variant, with what else is constant in it.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    numbers: Numbers,
    dim: usize,
    value_dim: usize,
}

impl Layout {
    fn new(numbers: Numbers, problem: &Problem) -> Self {
        Self { numbers, dim: problem.dim, value_dim: problem.value_dim }
    }

    fn shared_bytes(self, pass: Pass) -> usize {
        let Numbers { rows, columns, stages, .. } = self.numbers;
        let [key, value] = [self.dim, self.value_dim].map(|dim| 2 * tokens::tile_width(dim));
        let own = if pass == Pass::Forward { key } else { key + value };
        rows * own + stages * columns * (key + value)
    }

    fn grid(self, cubes: usize) -> Grid {
        Grid::linear_cubes(cubes, CubeDim::new_1d(self.numbers.units as u32))
            .with_dependent_launch()
    }
}

/// Calls a kernel's `launch` with the fragments across a block as its last generic argument.
macro_rules! launch {
    ($kernel:ident::$name:ident::<$functions:ty>($columns:expr; $($argument:expr),* $(,)?)) => {
        match $columns {
            32 => $kernel::$name::launch::<<$functions>::Score, <$functions>::Mask, 2>($($argument),*),
            64 => $kernel::$name::launch::<<$functions>::Score, <$functions>::Mask, 4>($($argument),*),
            _ => $kernel::$name::launch::<<$functions>::Score, <$functions>::Mask, 8>($($argument),*),
        }
    };
}

/// Whether a pass has so few queries that reading the keys is all its cost.
pub(crate) fn is_decoding(problem: &Problem) -> bool {
    problem.queries.mean(problem.sequences) <= 16
}

impl Kernel for Mma {
    fn prefers(_: &Problem, _: Pass, _: &DeviceInfo) -> bool {
        true
    }

    fn choices(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Numbers> {
        let dim = problem.dim.max(problem.value_dim);
        let rows = problem.queries.mean(problem.sequences) * problem.heads_in_panel(64);
        let is_plain = !problem.changes_scores && !problem.has_dropout;
        let is_large = rows > 64 && panels(problem, 128) >= multiprocessors(device);
        // Each is rows, columns, planes and stages.
        let ladder: &[[usize; 4]] = match pass {
            Pass::Forward if rows <= 16 => &[[16, 32, 1, 3], [16, 32, 1, 2]],
            Pass::Forward if rows <= 32 => &[[32, 32, 2, 3], [32, 32, 2, 2]],
            Pass::Forward if is_large && dim <= 64 && is_plain => {
                &[[128, 128, 4, 1], [64, 64, 4, 2]]
            }
            Pass::Forward if is_large && dim <= 128 && is_plain => {
                &[[128, 64, 4, 1], [64, 64, 4, 2]]
            }
            Pass::Forward => &[[64, 64, 4, 2], [64, 32, 4, 2]],
            Pass::Backward if dim <= 128 && is_plain => &[[128, 32, 4, 2], [64, 32, 4, 2]],
            Pass::Backward => &[[64, 32, 4, 2], [32, 32, 2, 2]],
        };
        let numbers = |&[rows, columns, planes, stages]: &[usize; 4]| Numbers {
            rows,
            columns,
            units: 32 * planes,
            stages,
        };
        ladder.iter().map(numbers).collect()
    }

    fn check(
        numbers: Numbers,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline> {
        let Numbers { rows, columns, units, stages, .. } = numbers;
        let has_units = device.supports(Feature::Mma) && device.supports(Feature::AsyncCopy);
        require(has_units, "the device lacks `Mma` or `AsyncCopy`")?;
        require(problem.dtype.size() == 2, "it takes f16 and bf16")?;
        require(matches!(units, 32 | 64 | 128 | 256), "it takes 32, 64, 128 or 256 units")?;
        require(matches!(columns, 32 | 64 | 128), "it takes 32, 64 or 128 columns")?;
        require(units <= 4 * columns, "it takes at most 4 units for each column")?;
        require(2 * rows == units || rows == units, "a plane takes 16 or 32 rows")?;
        require((1..=8).contains(&stages), "it takes 1 to 8 stages")?;
        require(pass == Pass::Forward || stages == 2, "its backward pass takes 2 stages")?;
        require_room(device, units, Layout::new(numbers, problem).shared_bytes(pass))
    }

    fn splits(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Option<usize> {
        let bytes = Layout::new(numbers, problem).shared_bytes(Pass::Forward);
        let most = if numbers.units <= 64 { 8 } else { 2 };
        let resident = (device.limits.max_shared_bytes as usize / (bytes + 1024)).clamp(1, most);
        Some(even_splits(
            problem,
            numbers.rows,
            resident * multiprocessors(device),
            4 * numbers.columns,
        ))
    }

    fn forward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        splits: usize,
        Outputs { output, denominators }: Outputs,
    ) -> Result<()> {
        let (problem, layout) = (&job.problem, Layout::new(numbers, &job.problem));
        let (shape, heads) = Task::shape(problem, numbers);
        let (route, dtypes) = (job.route(client, shape)?, [problem.dtype, output.dtype()]);
        launch!(forward::attend::<F>(numbers.columns;
            client,
            layout.grid(panels(problem, numbers.rows) * splits),
            [&job.query, &job.key, &job.value].map(|it| it.lines(problem.width())),
            output.lines_mut(OUTPUT_WIDTH),
            denominators,
            job.rules(),
            route.argument(),
            splits as u32,
            (layout, heads),
            dtypes,
        ))
    }

    fn backward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        tensors: Backward,
    ) -> Result<()> {
        let statistics = statistics::prepare(client, job, &tensors, None)?;
        let Backward { d_output, d_query, d_key, d_value, .. } = tensors;
        let sum = |is_transposed, outputs| {
            sum_gradients(client, job, (numbers, is_transposed), [d_output, &statistics], outputs)
        };
        sum(false, [Some(d_query), None])?;
        if job.problem.dim + job.problem.value_dim <= 16 * WIDEST {
            return sum(true, [Some(d_key), Some(d_value)]);
        }
        // The registers cannot hold both.
        sum(true, [Some(d_key), None])?;
        sum(true, [None, Some(d_value)])
    }
}

/// Queues the gradients of the queries alone, with the same bits on every run.
pub(crate) fn sum_query_gradients<F: Functions>(
    client: &ComputeClient,
    job: &Job<F>,
    inputs: [&TensorHandle; 2],
    d_query: &mut TensorHandle,
) -> Result<()> {
    let numbers = Mma::choices(&job.problem, Pass::Backward, client.info())[0];
    sum_gradients(client, job, (numbers, false), inputs, [Some(d_query), None])
}

/// Queues the gradients of the queries, or if transposed those of the keys and the values.
fn sum_gradients<F: Functions>(
    client: &ComputeClient,
    job: &Job<F>,
    (numbers, is_transposed): (Numbers, bool),
    [d_output, statistics]: [&TensorHandle; 2],
    outputs: [Option<&mut TensorHandle>; 2],
) -> Result<()> {
    let problem = &job.problem;
    // With sums too wide for 32 rows, a plane takes 16.
    let width = |which: usize| outputs[which].as_ref().map_or(0, |output| output.shape()[3]);
    let rows = if width(0) + width(1) > 8 * WIDEST { numbers.units / 2 } else { numbers.rows };
    let layout = Layout::new(Numbers { rows, ..numbers }, problem);
    let route = job.route(client, layout.numbers.shape(is_transposed))?;
    let heads = if is_transposed { problem.key_heads } else { problem.heads };

    launch!(backward::gradients::<F>(numbers.columns;
        client,
        layout.grid(route.all_slots() * heads),
        [&job.query, d_output, &job.key, &job.value].map(|it| it.lines(problem.width())),
        statistics.lines(4),
        outputs.map(|output| output.map(|it| it.lines_mut(OUTPUT_WIDTH))),
        job.rules(),
        (route.argument(), Padding::new(problem)),
        layout,
        problem.dtype,
    ))
}
