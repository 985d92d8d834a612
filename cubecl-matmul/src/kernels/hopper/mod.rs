//! The kernel for Hopper's warpgroup multiplies, fed by tensor maps.

mod choice;
mod kernel;

use cubecl::prelude::*;
use cubecl::{Argument, tma, wgmma};
use cubecl_runtime::{DeviceInfo, Feature, Result};
use cubecl_tiles::{Cut, Tiling, Workspace, lined_output, mapped_output, pipeline, slab_bytes};

use super::{Decline, Kernel, Needs, numbers, require, require_order, require_room};
use crate::epilogue::Epilogue;
use crate::job::Job;
use crate::matrices::{LINE_BYTES, Major};
use crate::problem::Problem;
use crate::repack::Need;

numbers! {
    /// A cube computes `m × n` outputs at a time.
    Hopper {
        /// 64 for each warpgroup that multiplies.
        m = 128,
        /// A multiple of 16.
        n = 256,
        /// How much of K a stage holds, in units of 128 bytes of B.
        depth = 1,
        /// 0 takes as many as fit.
        stages = 0,
        /// The cubes of a cluster along M, which share their tiles of B.
        down = 2,
        /// Those along N, which share their tiles of A.
        across = 1,
        /// With 1 it computes `outᵀ = bᵀ × aᵀ`, so that few rows become the short side `n`.
        swap = 0,
        /// Into how many pieces at most each tile of a ragged last round is cut along K.
        pieces = 1,
    }
}

/// How a stage gets into the sums.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Method {
    Direct,
    /// For fp8, of whose sums the matrix unit keeps only 14 bits.
    Promoting,
    /// For a column-major A of tf32, which the matrix unit cannot transpose.
    Transposing,
    /// For a packed A.
    Expanding,
}

impl Method {
    fn of(problem: &Problem) -> Self {
        if problem.bits()[0].is_some() {
            Self::Expanding
        } else if problem.input().is_fp8() && (!problem.fast_sums || problem.stepwise != [None; 2])
        {
            Self::Promoting
        } else if problem.tf32
            && problem.k > 1
            && problem.a.major == Major::Column
            && problem.a.alignment == LINE_BYTES
        {
            Self::Transposing
        } else {
            Self::Direct
        }
    }
}

/// How shared memory is shared out.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Room {
    stages: usize,
    /// The columns of the slabs that the output goes through.
    slab: usize,
}

/// The barriers, and the padding between allocations.
const OVERHEAD_BYTES: usize = 512;

/// A tensor map has five axes.
pub(super) const MOST_BATCH_AXES: usize = 3;

/// More hide no more latency.
const MOST_STAGES: usize = 16;

impl Hopper {
    fn tiling(self) -> Tiling {
        Tiling { m: self.m, n: self.n, down: self.down, across: self.across }
    }

    fn units(self) -> usize {
        (1 + self.m / wgmma::ROWS) * wgmma::UNITS as usize
    }

    fn depths(self, problem: &Problem) -> [usize; 2] {
        problem.depths(128 * self.depth)
    }

    fn steps(self, problem: &Problem) -> usize {
        problem.k.div_ceil(self.depths(problem)[1])
    }

    fn shared_bytes(self, problem: &Problem, Room { stages, slab }: Room) -> usize {
        let stage = problem.stage_bytes([self.m, self.n], self.depths(problem));
        stages * stage + slab_bytes(self.tiling(), slab, problem.output) + OVERHEAD_BYTES
    }

    fn room(self, problem: &Problem, device: &DeviceInfo) -> Room {
        let [wide, narrow] = [128, 64].map(|bytes| {
            let slab = bytes / problem.output.size();
            let [fixed, one] =
                [0, 1].map(|stages| self.shared_bytes(problem, Room { stages, slab }));
            let fit =
                (device.limits.max_shared_bytes as usize).saturating_sub(fixed) / (one - fixed);
            Room { stages: fit.min(if self.stages == 0 { MOST_STAGES } else { self.stages }), slab }
        });
        // One of the first few stages is worth more than wide slabs.
        let room = if narrow.stages > wide.stages && (wide.stages < 5 || self.stages != 0) {
            narrow
        } else {
            wide
        };
        Room { stages: room.stages.max(self.stages), ..room }
    }

    fn cut(self, problem: &Problem, device: &DeviceInfo) -> Option<Cut> {
        let may_cut = self.pieces > 1 && problem.grouped.is_none();
        may_cut.then(|| choice::work(self, problem, device).cut(device, self.pieces))?
    }

    /// Whether the numbers make a kernel of some kind.
    fn check_numbers(self) -> Result<(), Decline> {
        let Self { m, n, depth, down, across, .. } = self;
        require(matches!(m, 64 | 128 | 192 | 256), "m must be 64, 128, 192 or 256")?;
        require((16..=256).contains(&n) && n.is_multiple_of(16), "n must be 16, 32, … or 256")?;
        require(m * n <= 192 * 192 && (m < 256 || n <= 128), "its sums do not fit the registers")?;
        require(matches!(depth, 1 | 2 | 4), "depth must be 1, 2 or 4")?;
        let is_cluster = [down, across, down * across].iter().all(|size| matches!(size, 1 | 2 | 4));
        require(is_cluster, "a cluster must have 1, 2 or 4 cubes")?;
        require(n.is_multiple_of(8 * down), "down must divide n / 8")?;
        require(self.swap <= 1, "swap must be 0 or 1")?;
        require(self.pieces >= 1, "pieces must be at least 1")
    }
}

impl Kernel for Hopper {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        choice::ranked(problem, device).first().map(|estimate| estimate.plan)
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        let ranked = choice::ranked(problem, device);
        let contenders =
            ranked.iter().take_while(|it| it.microseconds < 1.25 * ranked[0].microseconds);
        contenders.take(5).map(|it| it.plan).collect()
    }

    fn transposes(&self, _problem: &Problem) -> bool {
        self.swap != 0
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        let needs = self.check(problem, device).unwrap_or(Needs::NOTHING);
        choice::best_split(*self, &choice::repacked(problem, needs).0, device).0
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        require(device.supports(Feature::Wgmma), "the device has no warpgroup multiplies")?;
        require(problem.suits_matrix_units(), "it takes f16, bf16, fp8, i8, and f32 as tf32")?;
        self.check_numbers()?;
        let (Self { m, n, depth, .. }, method) = (*self, Method::of(problem));
        require(
            problem.bits()[1].is_none(),
            "packed weights need swap=1, or 0 with a column-major output",
        )?;
        require(
            method != Method::Expanding || depth > 1,
            "with packed weights, depth must be 2 or 4",
        )?;
        let can_promote = depth == 1 && (n <= 128 || n.is_multiple_of(32));
        require(
            method != Method::Promoting || can_promote,
            "to promote sums, depth must be 1, and an n past 128 a multiple of 32",
        )?;
        require(
            method == Method::Direct || m <= 128 || n <= 64,
            "its sums do not fit the registers",
        )?;
        let room = self.room(problem, device);
        let least = if problem.stepwise == [None; 2] { 2 } else { pipeline::GATHERERS };
        require_room(device, self.units(), self.shared_bytes(problem, room))?;
        require(room.stages >= least, "it needs room for 2 stages, or for 3 with scales along K")?;
        require(problem.batch_axes <= MOST_BATCH_AXES, "there are more than 3 batch axes")?;
        require_order(problem, self.tiling())?;

        // The hardware transposes only 16-bit elements.
        let is_half = problem.input().size() == 2;
        let need = Need { alignment: LINE_BYTES, ..Need::NOTHING };
        Ok(Needs::both(problem, need, [!is_half && method != Method::Transposing, !is_half]))
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, device, mut out) = (&job.problem, client.info(), job.operands.out.clone());
        let (order, cut) = (job.order(client, self.tiling())?, self.cut(problem, device));
        let (grid, schedule) = order.schedule(self.steps(problem) as u32, cut, self.units() as u32);
        let workspace =
            cut.map(|cut| Workspace::new(client, cut, self.tiling(), problem.accumulator()));
        let mut workspace = workspace.transpose()?;

        let out = match can_map_output(problem) && tma::is_transposed(&out, true).is_ok() {
            true => mapped_output(&mut out),
            false => lined_output(&mut out, problem.out.width),
        };
        kernel::hopper::launch::<E>(
            client,
            grid,
            &unrepeated(&job.operands.a)?.reinterpret(problem.inputs[0])?,
            &unrepeated(&job.operands.b)?,
            job.scales(true),
            out,
            job.finish::<E>(),
            epilogue,
            schedule,
            workspace.as_mut().map(Workspace::argument),
            (Method::of(problem), self.room(problem, device), self.depths(problem)),
            job.dtypes(),
        )
    }
}

fn can_map_output(problem: &Problem) -> bool {
    let is_whole = problem.out.width * problem.output.size() == LINE_BYTES;
    is_whole && !problem.reads_output && problem.grouped.is_none()
}

/// The tensor with size 1 along each batch axis that repeats one matrix.
fn unrepeated(tensor: &TensorHandle) -> Result<TensorHandle> {
    let repeats = |&axis: &usize| tensor.strides()[axis] == 0 && tensor.shape()[axis] > 1;
    (0..tensor.rank() - 2).filter(repeats).try_fold(tensor.clone(), |it, axis| it.slice(axis, ..1))
}
