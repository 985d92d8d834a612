//! The kernels for Hopper. A cube stays resident and takes one panel after another. Its first warpgroup
//! loads tiles by tensor maps, and each of the others multiplies 64 rows.

mod backward;
mod forward;
mod loader;
mod query_sums;
mod tasks;

use cubecl::prelude::*;
use cubecl::wgmma;
use cubecl_runtime::{DeviceInfo, Feature, Result};
use cubecl_tiles::{OutputArgument, Tiling, lined_output, mapped_output, slab_bytes};

use self::tasks::Order;
use super::{Decline, Kernel, Numbers, Pass, mma, multiprocessors, require, require_room};
use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::problem::{Extent, Problem};
use crate::statistics::{self, Padding};
use crate::sweep::Shape;

/// What a cube's barriers take of shared memory, at most.
const BARRIER_BYTES: usize = 1024;
/// The keys that a cube owns in the backward pass.
const KEYS: usize = 128;

pub(crate) struct Hopper;

/// A variant of the forward kernel, with what else is constant in it.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    numbers: Numbers,
    /// The columns of a tile of queries or keys, and of one of values.
    dim: usize,
    value_dim: usize,
    /// With 2, the next panel's queries are loaded ahead.
    query_stages: usize,
    /// The columns of the output's slabs.
    slab: usize,
}

impl Layout {
    /// The roomiest that fits, if any does.
    fn new(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let [dim, value_dim] = [problem.dim, problem.value_dim].map(|it| it.next_multiple_of(32));
        let layout = |(query_stages, slab)| Self { numbers, dim, value_dim, query_stages, slab };
        let fits = |it: &Self| require_room(device, 0, it.shared_bytes(problem.dtype)).is_ok();
        [(2, 64), (2, 32), (1, 32), (1, 16)].map(layout).into_iter().find(fits)
    }

    fn shared_bytes(self, dtype: DType) -> usize {
        let (Numbers { rows, columns, stages, .. }, Self { dim, value_dim, .. }) =
            (self.numbers, self);
        let elements = self.query_stages * rows * dim + stages * columns * (dim + value_dim);
        let slabs = slab_bytes(Tiling::new(rows, value_dim), self.slab, dtype);
        elements * dtype.size() + slabs + BARRIER_BYTES
    }
}

/// The columns of all tiles in the backward pass.
fn backward_dim(problem: &Problem) -> usize {
    problem.dim.max(problem.value_dim).next_multiple_of(64)
}

fn units(rows: usize) -> usize {
    (rows / wgmma::ROWS + 1) * wgmma::UNITS as usize
}

/// A tensor map would store past the end of a packed sequence.
fn output<'a>(tensor: &'a mut TensorHandle, side: Extent, problem: &Problem) -> OutputArgument<'a> {
    if side.is_packed { lined_output(tensor, problem.width()) } else { mapped_output(tensor) }
}

impl Kernel for Hopper {
    fn prefers(problem: &Problem, pass: Pass, device: &DeviceInfo) -> bool {
        // Few panels against many keys are better split, and few queries better share their keys.
        let (batches, slots) = problem.queries.slots(problem.sequences, 128);
        let is_narrow = 4 * batches * slots * problem.heads <= multiprocessors(device)
            && problem.reach() >= 2048;
        pass == Pass::Backward || !(mma::is_decoding(problem) || is_narrow)
    }

    fn choices(problem: &Problem, pass: Pass, _: &DeviceInfo) -> Vec<Numbers> {
        let dim = problem.dim.max(problem.value_dim);
        // Each is rows, columns, stages and cluster.
        let ladder: &[[usize; 4]] = match pass {
            Pass::Forward if dim <= 128 => &[[128, 128, 2, 1], [128, 64, 2, 1]],
            Pass::Forward => &[[128, 64, 2, 1]],
            Pass::Backward if dim <= 64 => &[[KEYS, 128, 2, 1]],
            Pass::Backward => &[[KEYS, 64, 3, 1]],
        };
        let numbers = |&[rows, columns, stages, cluster]: &[usize; 4]| Numbers {
            rows,
            columns,
            stages,
            cluster,
            ..Numbers::default()
        };
        ladder.iter().map(numbers).collect()
    }

    fn check(
        numbers: Numbers,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline> {
        let Numbers { rows, columns, stages, cluster, .. } = numbers;
        let features = [Feature::Wgmma, Feature::TensorMaps, Feature::Clusters];
        require(features.iter().all(|&it| device.supports(it)), "the device is no Hopper")?;
        require(problem.dtype.size() == 2, "it takes f16 and bf16")?;
        require(!problem.is_paged, "it takes no pages")?;
        require((2..=8).contains(&stages), "it takes 2 to 8 stages")?;
        if pass == Pass::Backward {
            let dim = backward_dim(problem);
            require(dim <= 128, "its backward pass takes a dim of up to 128")?;
            let is_shaped = (rows, columns * dim, cluster) == (KEYS, 64 * 128, 1);
            require(is_shaped, "its backward pass has one shape for each dim")?;
            let padded = Padding::new(problem).queries(problem);
            require(padded <= i32::MAX as usize, "its padded queries need more than 31 bits")?;
            return require_room(
                device,
                units(rows),
                backward::shared_bytes(numbers, dim) + BARRIER_BYTES / 2,
            );
        }
        require(matches!(rows, 64 | 128 | 192 | 256), "it takes 64, 128, 192 or 256 rows")?;
        require(matches!(columns, 64 | 128), "it takes 64 or 128 columns")?;
        require(matches!(cluster, 1 | 2), "it takes clusters of 1 or 2")?;
        require(cluster == 1 || !problem.keys.is_ragged, "ragged keys take no cluster")?;
        require(
            problem.value_dim / 2 + columns * 3 / 4 + 24 <= forward::consumer_registers(rows),
            "its sums do not fit the registers",
        )?;
        Layout::new(numbers, problem, device).ok_or("it needs too much shared memory")?;
        require_room(device, units(rows), 0)
    }

    fn splits(_: Numbers, _: &Problem, _: &DeviceInfo) -> Option<usize> {
        None
    }

    fn forward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        _splits: usize,
        outputs: Outputs,
    ) -> Result<()> {
        let problem = &job.problem;
        let layout = Layout::new(numbers, problem, client.info()).expect("the plan was checked");
        let shape = Shape { rows: (numbers.rows * numbers.cluster) as u32, ..numbers.shape(false) };
        let route = job.route(client, shape)?;
        let (grid, order) = Order::new(client.info(), problem, (&route, problem.heads), numbers);
        macro_rules! launch {
            ($fragments:literal) => {
                forward::attend::launch::<F::Score, F::Mask, $fragments>(
                    client,
                    grid,
                    [&job.query, &job.key, &job.value],
                    output(outputs.output, problem.queries, problem),
                    outputs.log_sum_exp,
                    job.rules(),
                    (route.argument(), order),
                    layout,
                    problem.dtype,
                )
            };
        }
        if numbers.columns == 64 { launch!(4) } else { launch!(8) }
    }

    fn backward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        tensors: Backward,
    ) -> Result<()> {
        let (problem, padding) = (&job.problem, Padding::new(&job.problem));
        let shape = [padding.queries(problem), backward_dim(problem)];
        let sums =
            (!problem.is_deterministic).then(|| TensorHandle::empty(client, DType::F32, &shape));
        let mut sums = sums.transpose()?;
        let statistics = statistics::prepare(client, job, &tensors, sums.as_mut())?;
        let route = job.route(client, numbers.shape(true))?;
        let (grid, order) =
            Order::new(client.info(), problem, (&route, problem.key_heads), numbers);
        let Backward { d_output, d_query, d_key, d_value, .. } = tensors;
        macro_rules! launch {
            ($fragments:literal) => {
                backward::gradients::launch::<F::Score, F::Mask, $fragments>(
                    client,
                    grid,
                    [&job.query, d_output, &job.key, &job.value],
                    &statistics,
                    [d_key, d_value].map(|it| output(it, problem.keys, problem)),
                    sums.as_mut(),
                    job.rules(),
                    (route.argument(), order, padding),
                    numbers,
                    problem.dtype,
                )
            };
        }
        if numbers.columns == 64 { launch!(4) } else { launch!(8) }?;
        match sums {
            Some(sums) => query_sums::narrow(client, job, &sums, d_query),
            None => mma::sum_query_gradients(client, job, [d_output, &statistics], d_query),
        }
    }
}
