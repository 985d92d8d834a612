//! The kernel for Hopper's warpgroup multiplies, fed by tensor maps.

mod cost;
mod kernel;
mod order;
mod output;

use cubecl::prelude::*;
use cubecl::{Argument, tma, wgmma};
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::{Decline, Kernel, Needs, numbers, require, require_room};
use crate::epilogue::Epilogue;
use crate::job::Job;
use crate::matrices::{LINE_BYTES, Major};
use crate::problem::Problem;
use crate::repack::Need;
use order::Order;
use output::{OutputLaunch, SLAB_BYTES};

numbers! {
    /// A cube computes `m × n` outputs at a time.
    Hopper {
        /// 64 for each warpgroup that multiplies.
        m = 128,
        /// A multiple of 16.
        n = 256,
        /// How much of K a stage holds, in units of 128 bytes.
        depth = 1,
        /// 0 takes as many as fit.
        stages = 0,
        /// The cubes of a cluster along M, which share their tiles of B.
        down = 2,
        /// Those along N, which share their tiles of A.
        across = 1,
        /// The rows of the output that are finished before those below them.
        band = 2048,
    }
}

/// What the warpgroup that only starts loads keeps.
const PRODUCER_REGISTERS: usize = 40;

/// The barriers, and the padding between allocations.
const OVERHEAD_BYTES: usize = 2048;

/// More hide no more latency.
const MOST_STAGES: usize = 16;

impl Hopper {
    fn cluster(self) -> usize {
        self.down * self.across
    }

    fn units(self) -> usize {
        (1 + self.m / wgmma::ROWS) * wgmma::UNITS as usize
    }

    fn shared_bytes(self, stages: usize) -> usize {
        stages * (self.m + self.n) * 128 * self.depth + self.m / 16 * SLAB_BYTES + OVERHEAD_BYTES
    }

    /// The tiles of whole clusters in one matrix, down and across.
    fn tiles(self, problem: &Problem) -> [usize; 2] {
        [problem.m.div_ceil(self.m * self.down), problem.n.div_ceil(self.n * self.across)]
    }

    /// The same with a number of stages.
    fn staged(self, device: &DeviceInfo) -> Self {
        let fits =
            |&stages: &usize| self.shared_bytes(stages) as u64 <= device.limits.max_shared_bytes;
        let most = (2..=MOST_STAGES).rfind(fits).unwrap_or(2);
        Self { stages: if self.stages == 0 { most } else { self.stages }, ..self }
    }
}

impl Kernel for Hopper {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let estimates =
            device.supports(Feature::Wgmma).then(|| cost::estimates(problem, device))?;
        let (plan, _) = estimates.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(plan.staged(device))
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        let mut estimates = cost::estimates(problem, device);
        estimates.sort_by(|a, b| a.1.total_cmp(&b.1));
        let contenders = estimates.iter().take_while(|(_, time)| *time < 1.25 * estimates[0].1);
        contenders.take(5).map(|(plan, _)| plan.staged(device)).collect()
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        self.best_split(problem, device).0
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let Self { m, n, depth, stages, down, across, .. } = self.staged(device);
        require(device.supports(Feature::Wgmma), "the device has no warpgroup multiplies")?;
        let is_half = matches!(problem.input, DType::F16 | DType::BF16);
        let is_taken = is_half || problem.tf32 || problem.input == DType::I8;
        require(is_taken, "it takes f16, bf16, i8, and f32 as tf32")?;
        require(matches!(m, 64 | 128 | 192 | 256), "m must be 64, 128, 192 or 256")?;
        require((16..=256).contains(&n) && n.is_multiple_of(16), "n must be 16, 32, … or 256")?;
        require(m * n <= 192 * 192 && (m < 256 || n <= 128), "its sums do not fit the registers")?;
        require(matches!(depth, 1 | 2 | 4), "depth must be 1, 2 or 4")?;
        require(stages >= 2, "it needs at least 2 stages")?;
        let is_cluster = [down, across, down * across].iter().all(|size| matches!(size, 1 | 2 | 4));
        require(is_cluster, "a cluster must have 1, 2 or 4 cubes")?;
        require(n.is_multiple_of(8 * down), "down must divide n / 8")?;
        require_room(device, self.units(), self.shared_bytes(stages))?;
        require(problem.batch_axes <= 3, "there are more than 3 batch axes")?;
        let [rows, columns] = self.tiles(problem);
        let sizes = [problem.m, problem.n, problem.k, problem.batch * rows * columns];
        require(sizes.iter().all(|&size| size < 1 << 29), "its sizes need more than 29 bits")?;

        // The hardware transposes only 16-bit elements.
        let operand = |major| Need {
            alignment: LINE_BYTES,
            major: (!is_half).then_some(major),
            ..Need::NOTHING
        };
        Ok(Needs { a: operand(Major::Row), b: operand(Major::Column), out: Need::NOTHING })
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        let [rows, columns] = self.tiles(problem);
        let count = problem.batch * rows * columns;
        let size = |back: usize| {
            (problem.batch_axes > back).then(|| out.shape()[problem.batch_axes - back] as u32)
        };
        let order = Order {
            rows: rows as u32,
            columns: columns as u32,
            group: (self.band / (self.m * self.down)).clamp(1, rows) as u32,
            count: count as u32,
            batch_sizes: [size(2), size(1)],
        };
        let grid = Grid::persistent(count * self.cluster(), CubeDim::new_1d(self.units() as u32));
        let grid = grid.with_cluster_size(self.cluster() as u32).with_dependent_launch();

        let is_upright = problem.out.major == Major::Row;
        let is_mappable = problem.out.width * problem.output.size() == LINE_BYTES && is_upright;
        let out = if is_mappable
            && !problem.reads_output
            && tma::is_transposed(&out, true) == Ok(false)
        {
            OutputLaunch { mapped: Some(&mut out), lined: None }
        } else {
            let width = if is_upright { problem.out.width.min(4) } else { 1 };
            OutputLaunch { mapped: None, lined: Some(out.lines_mut(width)) }
        };
        let (a, b) = (unrepeated(&job.operands.a)?, unrepeated(&job.operands.b)?);
        let (finish, dtypes) = (job.finish(), job.dtypes());
        kernel::hopper::launch::<E>(
            client,
            grid,
            &a,
            &b,
            out,
            finish,
            epilogue,
            order,
            self.staged(client.info()),
            dtypes,
        )
    }
}

/// The tensor with size 1 along each batch axis that repeats one matrix.
fn unrepeated(tensor: &TensorHandle) -> Result<TensorHandle> {
    let repeats = |&axis: &usize| tensor.strides()[axis] == 0 && tensor.shape()[axis] > 1;
    (0..tensor.rank() - 2).filter(repeats).try_fold(tensor.clone(), |it, axis| it.slice(axis, ..1))
}
