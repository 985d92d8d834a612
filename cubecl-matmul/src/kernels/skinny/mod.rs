//! The kernel for few rows or few columns, whose speed is that of reading the large operand.
//!
//! Operands go straight into registers. The units of a cube share out K, and add up their sums at
//! the end in a fixed order.

mod kernel;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::{Decline, Kernel, Needs, is_gpu, multiprocessors, numbers, require, require_room};
use crate::epilogue::Epilogue;
use crate::job::Job;
use crate::matrices::{LINE_BYTES, Major, is_narrow};
use crate::operands::Operands;
use crate::packed::codes_per_half;
use crate::problem::Problem;
use crate::split;
use kernel::Form;

numbers! {
    /// A cube computes `m × n` outputs, where `m` is along the shorter side.
    Skinny {
        m = 1,
        n = 32,
        /// The columns that a unit loads.
        unit_n = 8,
        /// The terms that a unit loads at a time.
        unit_k = 8,
        units = 256,
        /// Whether planes multiply with `mma`. A plane then spans 8 units along M and N, and 4
        /// along K.
        mma = 0,
    }
}

#[cube]
impl Skinny {
    fn units_n(self) -> usize {
        self.n / self.unit_n
    }

    fn units_k(self) -> usize {
        self.units / self.units_n()
    }

    /// The rows that a unit loads.
    fn unit_m(self) -> usize {
        if self.mma == 0 { self.m } else { self.m / 8 }
    }

    /// The columns of a unit's sums.
    fn sums_n(self) -> usize {
        if self.mma == 0 { self.unit_n } else { 2 * self.unit_n }
    }
}

/// The problem with its shorter side as M.
fn upright(problem: &Problem) -> Problem {
    problem.transposed_if(Skinny::DEFAULT.transposes(problem))
}

/// The terms in a line of a packed operand.
fn packed_run(problem: &Problem) -> Option<usize> {
    problem.bits().into_iter().flatten().next().map(|bits| 8 * codes_per_half(bits))
}

impl Skinny {
    /// The variant of an upright problem for any device.
    fn plain(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let (m, line) =
            (problem.m.next_power_of_two().min(8), (LINE_BYTES / problem.input().size()).min(8));
        let (unit_n, units_n) = match problem.b.major {
            // Four lines side by side are the least that memory delivers at full speed.
            Major::Row => (line, 4),
            Major::Column if packed_run(problem).is_some() => (2, 4),
            Major::Column => (4, 2),
        };
        let unit_n = unit_n.min(problem.n.next_power_of_two());
        let lines = problem.n.div_ceil(unit_n).next_power_of_two();
        // Memory answers slowly, so many units with few loads each beat few with many.
        let is_wide = is_gpu(device) && m <= 2 && problem.b.major == Major::Row;
        let (most, unit_k) = match is_wide {
            true => (1024, line.min(4)),
            false => (256, if m > 4 { line.min(4) } else { line }),
        };
        let (m, unit_k) = packed_run(problem).map_or((m, unit_k), |run| (m.min(4), run));
        let units_n = units_n.min(lines);
        let units = most.min(units_n * problem.k.div_ceil(unit_k).next_power_of_two());
        let plan = Self { m, n: units_n * unit_n, unit_n, unit_k, units, mma: 0 };
        plan.shrunk(problem, device).filter(|_| problem.m <= 16)
    }

    fn with_mma(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let (m, unit_k) =
            (problem.m.next_power_of_two().max(16), LINE_BYTES / problem.input().size());
        let units = 8 * problem.k.div_ceil(unit_k).next_power_of_two().clamp(4, (2048 / m).max(4));
        Self { m, n: 32, unit_n: 4, unit_k, units, mma: 1 }.shrunk(problem, device)
    }

    /// With as many of its units as the device has room for.
    fn shrunk(self, problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let mut plans =
            (0..=self.units_k().ilog2()).map(|shift| Self { units: self.units >> shift, ..self });
        plans.find(|plan| plan.check(problem, device).is_ok())
    }
}

impl Kernel for Skinny {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let problem = &upright(problem);
        // Tensor maps stream a large operand faster, if they can take it as it is.
        let is_mappable = problem.b.alignment == LINE_BYTES
            && (problem.input().size() == 2 || problem.b.major == Major::Column);
        let is_hoppers = device.supports(Feature::Wgmma)
            && problem.suits_matrix_units()
            && is_mappable
            && problem.n >= 64
            && problem.batch_axes <= super::hopper::MOST_BATCH_AXES;
        if is_hoppers || packed_run(problem).is_some() && device.supports(Feature::Mma) {
            return None;
        }
        let with_mma =
            Some(problem).filter(|it| it.m > 2).and_then(|it| Self::with_mma(it, device));
        // With few terms there is nothing for the units of a cube to share out.
        with_mma.or_else(|| Self::plain(problem, device)).filter(|_| problem.k >= 64)
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        let problem = &upright(problem);
        [Self::with_mma(problem, device), Self::plain(problem, device)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn transposes(&self, problem: &Problem) -> bool {
        problem.n < problem.m
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        let cubes = problem.tiles(self.m, self.n);
        split::even(problem, multiprocessors(device) / cubes, 4 * self.units_k() * self.unit_k)
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let &Self { m, n, unit_n, unit_k, units, mma } = self;
        require(
            [m, n, unit_n, unit_k, units].iter().all(|it| it.is_power_of_two()),
            "its sizes must be powers of two",
        )?;
        require((1..=units).contains(&self.units_n()), "n must hold from one to all of its units")?;
        if mma != 0 {
            require(device.supports(Feature::Mma), "the device has no mma")?;
            require(problem.suits_matrix_units(), "mma would round the operands")?;
            require(problem.stepwise == [None; 2], "with mma, it takes no scales along K")?;
            require(
                matches!(m, 16 | 32) && self.units_n() == 8,
                "with mma, m must be 16 or 32, and n 8 times unit_n",
            )?;
            require(
                units >= 32 && unit_n >= 2 && unit_k * problem.input().size() >= 8,
                "its blocks are too small for mma",
            )?;
        }
        require(
            self.unit_m().max(self.sums_n()) <= 16
                && (unit_k <= 16 || packed_run(problem).is_some()),
            "a unit's sides must be at most 16",
        )?;
        require(
            packed_run(problem).is_none_or(|run| run == unit_k),
            "unit_k must be 16 bytes of codes",
        )?;
        require(problem.grouped.is_none(), "it takes no groups")?;
        let sums = self.unit_m() * self.sums_n() * problem.accumulator().size();
        require_room(device, units, units * sums)?;
        Ok(Needs::NOTHING)
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        let Operands { a, b, .. } = &job.operands;
        // Both with K along their columns.
        let layouts = [problem.a, problem.b.transposed()];
        let width = |side: usize, rows: usize| {
            let columns = self.unit_k / problem.bits()[side].map_or(1, codes_per_half);
            layouts[side].width.min(if layouts[side].major == Major::Row { columns } else { rows })
        };
        let is_f16 = problem.input() == DType::F16;
        let form = |side: usize, tensor| Form {
            major: layouts[side].major,
            is_narrow: is_narrow(tensor),
            is_f16,
        };
        kernel::skinny::launch::<E>(
            client,
            Grid::linear_cubes(problem.tiles(self.m, self.n), CubeDim::new_1d(self.units as u32))
                .with_dependent_launch(),
            a.lines(width(0, self.unit_m())),
            b.lines(width(1, self.unit_n)),
            job.scales(true),
            out.lines_mut(problem.out.row_width().min(self.sums_n())),
            job.finish::<E>(),
            epilogue,
            problem.batch,
            (*self, form(0, a), form(1, b)),
            job.stored_dtypes(),
        )
    }
}
