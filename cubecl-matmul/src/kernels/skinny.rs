//! The kernel for few rows or few columns, whose speed is that of reading the large operand.
//!
//! Operands go straight into registers. The units of a cube share out K, and add up their sums at
//! the end in a fixed order.

use cubecl::Argument;
use cubecl::mma::{self, Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::{DeviceInfo, Feature, Result};

use super::{Decline, Kernel, Needs, is_gpu, multiprocessors, numbers, require, require_room};
use crate::epilogue::{Epilogue, Position};
use crate::finish::Finish;
use crate::job::Job;
use crate::matrices::{Fetched, LINE_BYTES, Layout, Major, Matrix, fit, is_narrow};
use crate::problem::Problem;
use crate::split;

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
    if problem.n < problem.m { problem.transposed() } else { *problem }
}

impl Skinny {
    /// The variant of an upright problem for any device.
    fn plain(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let (m, line) =
            (problem.m.next_power_of_two().min(8), (LINE_BYTES / problem.input.size()).min(8));
        let (unit_n, units_n) = match problem.b.major {
            // Four lines side by side are the least that memory delivers at full speed.
            Major::Row => (line, 4),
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
        let units_n = units_n.min(lines);
        let units = most.min(units_n * problem.k.div_ceil(unit_k).next_power_of_two());
        let plan = Self { m, n: units_n * unit_n, unit_n, unit_k, units, mma: 0 };
        plan.shrunk(problem, device).filter(|_| problem.m <= 16)
    }

    fn with_mma(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let (m, unit_k) =
            (problem.m.next_power_of_two().max(16), LINE_BYTES / problem.input.size());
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

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        let cubes = upright(problem).tiles(self.m, self.n);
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
            require(problem.tf32 || problem.input.size() < 4, "mma would round the operands")?;
            require(
                matches!(m, 16 | 32) && self.units_n() == 8,
                "with mma, m must be 16 or 32, and n 8 times unit_n",
            )?;
            require(
                units >= 32 && unit_n >= 2 && unit_k * problem.input.size() >= 8,
                "its blocks are too small for mma",
            )?;
        }
        require(
            self.unit_m().max(self.sums_n()).max(unit_k) <= 16,
            "a unit's sides must be at most 16",
        )?;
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
        let job = &if job.problem.n < job.problem.m { job.transposed()? } else { job.clone() };
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        let width = |layout: Layout, rows: usize, columns: usize| {
            layout.width.min(if layout.major == Major::Row { columns } else { rows })
        };
        skinny::launch::<E>(
            client,
            Grid::linear_cubes(problem.tiles(self.m, self.n), CubeDim::new_1d(self.units as u32))
                .with_dependent_launch(),
            job.operands.a.lines(width(problem.a, self.unit_m(), self.unit_k)),
            job.operands.b.lines(width(problem.b, self.unit_k, self.unit_n)),
            out.lines_mut(width(problem.out, 1, self.sums_n())),
            job.finish(),
            epilogue,
            problem.batch,
            (
                *self,
                (problem.a.major, is_narrow(&job.operands.a)),
                (problem.b.major, is_narrow(&job.operands.b)),
            ),
            job.dtypes(),
        )
    }
}

/// A unit's block of a matrix, in registers. Past the edges it is zeros.
#[cube]
struct Block<'a, I: Numeric> {
    data: &'a [Line<I>],
    matrix: Matrix,
    is_narrow: bool,
    lines: Fetched<I>,
    /// The rows and columns of a line.
    line: (usize, usize),
    rows: usize,
    columns: usize,
}

#[cube]
impl<'a, I: Numeric> Block<'a, I> {
    fn new(
        data: &'a [Line<I>],
        matrix: Matrix,
        (major, is_narrow): (Major, bool),
        (rows, columns): (usize, usize),
    ) -> Self {
        let width = data.line_size();
        let lines = Fetched::<I>::new(rows * columns / width, width);
        let line = if major == Major::Row { (1, width) } else { (width, 1) };
        Self {
            data: &data[..fit(data.len(), is_narrow)],
            matrix,
            is_narrow,
            lines,
            line,
            rows,
            columns,
        }
    }

    /// Starts to load the block whose corner is here.
    fn load(&mut self, row: usize, column: usize) {
        let (matrix, is_narrow, (down, along)) = (self.matrix, self.is_narrow, self.line);
        let (narrow, width) = (|index: usize| fit(index, is_narrow), down * along);
        let start = matrix.index(row, column) / width;
        let row_step = if down > 1 { 1 } else { matrix.row_stride / width };
        let column_step = if along > 1 { 1 } else { matrix.column_stride / width };
        #[unroll]
        for slot in 0..self.rows * self.columns / width {
            let (i, j) = (slot / (self.columns / along), slot % (self.columns / along));
            let is_inside = (narrow(row + i * down) < narrow(matrix.rows))
                & (narrow(column + j * along) < narrow(matrix.columns));
            self.lines.load(
                slot,
                self.data,
                narrow(start + i * row_step + j * column_step),
                is_inside,
            );
        }
    }

    fn at(&self, row: usize, column: usize) -> I {
        let (down, along) = self.line;
        self.lines
            .get(row / down * (self.columns / along) + column / along, row % down + column % along)
    }
}

/// Adds the product of a unit's blocks to its sums.
#[cube]
fn multiply<I: Numeric, A: Numeric>(
    plan: Skinny,
    left: &Block<'_, I>,
    right: &Block<'_, I>,
    sums: &mut [A],
) {
    #[unroll]
    for k in 0..plan.unit_k {
        #[unroll]
        for index in 0..sums.len() {
            let (row, column) = (index / plan.unit_n, index % plan.unit_n);
            sums[index] += A::cast_from(left.at(row, k)) * A::cast_from(right.at(k, column));
        }
    }
}

/// As [`multiply()`], for a plane. The matrix unit does not care which row, column or term is
/// which, so each unit passes its blocks as they are, two rows and two columns at a time.
#[cube]
fn multiply_together<I: Numeric, A: Numeric>(
    plan: Skinny,
    left: &Block<'_, I>,
    right: &Block<'_, I>,
    sums: &mut [A],
) {
    let (depth, pairs_n) = (mma::depth::<I>() / 4, plan.unit_n / 2);
    #[unroll]
    for pair in 0..plan.unit_m() / 2 * pairs_n {
        let (i, j) = (pair / pairs_n * 2, pair % pairs_n * 2);
        // A unit gets the sums of the columns that two neighbouring groups of units loaded.
        let place = |index: usize| {
            (i + index / 2 % 2) * plan.sums_n() + index % 2 * plan.unit_n + j + index / 4
        };
        let mut fragment = Fragment { values: core::array::from_fn(|index| sums[place(index)]) };
        #[unroll]
        for step in 0..plan.unit_k / depth {
            let row = |i: usize| Line::from_fn(depth, |k| left.at(i, step * depth + k));
            let column = |j: usize| Line::from_fn(depth, |k| right.at(step * depth + k, j));
            fragment.multiply_add(
                Left::from_rows(row(i), row(i + 1)),
                Right::from_columns(column(j), column(j + 1)),
            );
        }
        #[unroll]
        for index in 0..8 {
            sums[place(index)] = fragment.values[index];
        }
    }
}

/// Adds up the sums of `count` groups of `size` units, into those of group 0.
#[cube]
fn add_groups<A: Numeric>(
    sums: &mut Array<A>,
    group: usize,
    count: usize,
    member: usize,
    size: usize,
) {
    let units = count * size;
    let mut handed = SharedMemory::<A>::new(sums.len() * units);
    // Each round leaves a quarter of the groups. A group hands over once, so its slots are its own.
    #[unroll]
    for round in 0..count.ilog2().div_ceil(2) {
        let before = count >> (2 * round);
        let after = (before / 4).max(1);
        if group >= after && group < before {
            #[unroll]
            for index in 0..sums.len() {
                handed[index * units + group * size + member] = sums[index];
            }
        }
        sync_cube();
        if group < after {
            #[unroll]
            for other in 1..before / after {
                #[unroll]
                for index in 0..sums.len() {
                    sums[index] += handed[index * units + (other * after + group) * size + member];
                }
            }
        }
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn skinny<I: Numeric, A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<I>>,
    b: &Tensor<Line<I>>,
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    batches: usize,
    #[comptime] numbers: (Skinny, (Major, bool), (Major, bool)),
    #[define(I, A, O, B)] _dtypes: [DType; 4],
) {
    let (plan, a_kind, b_kind) = numbers;
    let (down, across) =
        (finish.sides.0.div_ceil(plan.m).max(1), finish.sides.1.div_ceil(plan.n).max(1));
    let batch = CUBE_POS / down / across;
    if batch >= batches {
        terminate!();
    }
    // Neighbouring units read neighbouring lines of B.
    let (unit, units_n, units_k) = (UNIT_POS as usize, plan.units_n(), plan.units_k());
    let (own_k, own_n) = match b_kind.0 {
        _ if plan.mma != 0 => (unit / 32 * 4 + unit % 4, unit / 4 % 8),
        Major::Row => (unit / units_n, unit % units_n),
        Major::Column => (unit % units_k, unit / units_k),
    };
    let first_row =
        CUBE_POS % down * plan.m + if plan.mma == 0 { 0 } else { own_n * plan.unit_m() };
    let first_column = CUBE_POS / down % across * plan.n;
    let mut left = Block::new(a, Matrix::of(a, batch), a_kind, (plan.unit_m(), plan.unit_k));
    let mut right = Block::new(b, Matrix::of(b, batch), b_kind, (plan.unit_k, plan.unit_n));

    let mut sums = Array::<A>::new(plan.unit_m() * plan.sums_n());
    #[unroll]
    for index in 0..sums.len() {
        sums[index] = A::ZERO;
    }
    let column = first_column + own_n * plan.unit_n;
    wait_for_previous_launch();
    // Loading a step ahead keeps the compiler from waiting for some loads before it starts others.
    right.load(own_k * plan.unit_k, column);
    left.load(first_row, own_k * plan.unit_k);
    for step in 0..left.matrix.columns.div_ceil(units_k * plan.unit_k) {
        if plan.mma == 0 {
            multiply(plan, &left, &right, &mut sums);
        } else {
            multiply_together(plan, &left, &right, &mut sums);
        }
        let k = ((step + 1) * units_k + own_k) * plan.unit_k;
        right.load(k, column);
        left.load(first_row, k);
    }
    start_next_launch();

    let (group, member, size, place) = match plan.mma {
        0 => (own_k, own_n, units_n, own_n),
        _ => (unit / 32, unit % 32, 32, unit % 4),
    };
    add_groups(&mut sums, group, plan.units / size, member, size);
    if group == 0 {
        #[unroll]
        for row in 0..plan.unit_m() {
            let at = Position::new(batch, first_row + row, first_column + place * plan.sums_n());
            finish.store(
                &epilogue,
                out,
                at,
                Line::from_fn(plan.sums_n(), |column| sums[row * plan.sums_n() + column]),
            );
        }
    }
}
