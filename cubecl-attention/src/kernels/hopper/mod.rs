//! The kernels for Hopper. A cube stays resident and takes one panel after another. Its first warpgroup
//! loads tiles by tensor maps, and each of the others multiplies 64 rows.

mod backward;
mod exchange;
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

/// What a cube's barriers take of shared memory, with their padding and those that checks add.
const BARRIER_BYTES: usize = 1024 + 128;
/// The keys that a cube owns in the backward pass, and the planes that share them.
const KEYS: usize = 128;
const PLANES: usize = KEYS / 16;

/// The rows, columns and stages of the forward variants for a dim of up to 64, with their TFLOP/s on an
/// H100 in a long sweep. More warpgroups hide more of the softmax, but pad more rows.
const NARROW: [([usize; 3], usize); 3] =
    [([128, 128, 2], 497), ([192, 128, 2], 581), ([256, 64, 4], 533)];
/// Starting a panel takes as long as this many keys.
const PANEL_KEYS: usize = 100;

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

/// About how many scores the busiest cube of a forward pass computes.
fn work(problem: &Problem, Numbers { rows, columns, .. }: Numbers, device: &DeviceInfo) -> usize {
    let (batches, slots) = problem.queries.slots(problem.sequences, rows);
    let rounds = (batches * slots * problem.heads).div_ceil(multiprocessors(device));
    // At the edge of a window, a panel computes a triangle that is masked.
    let edges = usize::from(problem.window.0.is_some()) + usize::from(problem.window.1.is_some());
    let masked = edges * (rows + rows % columns) / 2;
    let keys = problem.reach() / if problem.is_triangular() { 2 } else { 1 };
    (rounds * rows).saturating_mul(keys + masked + PANEL_KEYS)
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
        match pass {
            Pass::Forward => !(mma::is_decoding(problem) || is_narrow),
            // With fewer queries, its sums and its blocks would be mostly padding.
            Pass::Backward => problem.queries.mean(problem.sequences) > 32,
        }
    }

    fn choices(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Numbers> {
        let numbers = |[rows, columns, stages]: [usize; 3]| Numbers {
            rows,
            columns,
            stages,
            ..Numbers::default()
        };
        let dim = problem.dim.max(problem.value_dim);
        if pass == Pass::Backward {
            return vec![numbers(if dim <= 64 { [KEYS, 128, 2] } else { [KEYS, 64, 3] })];
        }
        // A bias is loaded into registers, which are too few for 128 columns.
        if dim > 128 || problem.has_bias {
            return vec![numbers([128, 64, 2])];
        }
        if dim > 64 || problem.changes_scores || problem.has_dropout || problem.has_mask {
            return vec![numbers([128, 128, 2]), numbers([128, 64, 2])];
        }
        let mut narrow = NARROW.map(|(shape, speed)| (numbers(shape), speed));
        narrow.sort_by_key(|&(numbers, speed)| work(problem, numbers, device) / speed);
        narrow.map(|(numbers, _)| numbers).to_vec()
    }

    fn check(
        numbers: Numbers,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline> {
        let Numbers { rows, columns, stages, .. } = numbers;
        let features = [Feature::Wgmma, Feature::TensorMaps];
        require(features.iter().all(|&it| device.supports(it)), "the device is no Hopper")?;
        require(problem.dtype.size() == 2, "it takes f16 and bf16")?;
        require(!problem.is_paged, "it takes no pages")?;
        require((2..=8).contains(&stages), "it takes 2 to 8 stages")?;
        if pass == Pass::Backward {
            let dim = backward_dim(problem);
            require(dim <= 128, "its backward pass takes a dim of up to 128")?;
            let is_shaped = (rows, columns * dim) == (KEYS, 64 * 128);
            require(is_shaped, "its backward pass has one shape for each dim")?;
            let padded = Padding::new(problem).queries();
            require(padded <= i32::MAX as usize, "its padded queries need more than 31 bits")?;
            return require_room(
                device,
                units(rows),
                backward::shared_bytes(numbers, dim) + BARRIER_BYTES,
            );
        }
        require(matches!(rows, 64 | 128 | 192 | 256), "it takes 64, 128, 192 or 256 rows")?;
        require(matches!(columns, 64 | 128), "it takes 64 or 128 columns")?;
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
        let route = job.route(client, numbers.shape(false))?;
        let (grid, order) = Order::new(client.info(), problem, (&route, problem.heads), numbers);
        macro_rules! launch {
            ($fragments:literal) => {
                forward::attend::launch::<F::Score, F::Mask, $fragments>(
                    client,
                    grid,
                    [&job.query, &job.key, &job.value],
                    output(outputs.output, problem.queries, problem),
                    outputs.denominators,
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
        let shape = [padding.queries(), backward_dim(problem)];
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
