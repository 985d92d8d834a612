//! The kernel for any device and type: tiles in shared memory, and sums in registers.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};
use cubecl_tiles::{Matrix, Order, Tiling};

use super::{
    Decline, Kernel, Needs, is_gpu, multiprocessors, numbers, require, require_order, require_room,
};
use crate::epilogue::{Epilogue, Position};
use crate::finish::{Finish, position};
use crate::job::Job;
use crate::matrices::{Fetched, Major, fit, is_narrow};
use crate::problem::Problem;
use crate::scales::Scales;
use crate::{packed, split};

/// The width of the lines in shared memory. A unit's sums are squares with this side.
const SIDE: usize = 4;

numbers! {
    /// A cube computes `m × n` outputs, `k` terms at a time.
    Tiled {
        m = 128,
        n = 128,
        k = 8,
        /// The rows of each unit.
        unit_m = 8,
        /// The columns of each unit.
        unit_n = 8,
        /// With 2, the next tiles are stored while these are read, which saves a barrier.
        buffers = 2,
        /// How many terms at most are unrolled together.
        unroll = 8,
        /// With 1, a term is read while the one before is multiplied, which takes more registers.
        ahead = 0,
    }
}

impl Tiled {
    fn units(&self) -> usize {
        (self.m / self.unit_m) * (self.n / self.unit_n)
    }

    /// How many cubes keep the device busy.
    fn cubes_at_once(&self, device: &DeviceInfo) -> usize {
        multiprocessors(device) * if is_gpu(device) { 256usize.div_ceil(self.units()) } else { 1 }
    }

    /// From the fastest on a large problem to the smallest.
    fn ladder(problem: &Problem, device: &DeviceInfo) -> impl Iterator<Item = Self> {
        const SMALL: [[usize; 5]; 3] = [[32, 32, 16, 4, 4], [16, 16, 8, 4, 4], [4, 4, 4, 4, 4]];
        // 128 sums need the 255 registers that a unit has on NVIDIA's cards.
        let has_registers = device.compute_capability.is_some() && problem.input() != DType::F64;
        let large: &'static [_] = match (is_gpu(device), has_registers) {
            (true, true) => &[[128, 128, 16, 8, 16], [128, 64, 16, 8, 8], [64, 64, 16, 4, 4]],
            (true, false) => &[[128, 128, 16, 8, 8], [128, 64, 16, 8, 8], [64, 64, 16, 4, 4]],
            (false, _) => &[[64, 64, 16, 8, 8]],
        };
        // NVRTC takes seconds to compile all 16 terms, and a CPU gains nothing by unrolling.
        let (unroll, ahead) = match (device.is_gpu, has_registers) {
            (false, _) => (1, 0),
            (true, true) => (8, 1),
            (true, false) => (16, 0),
        };
        large.iter().copied().chain(SMALL).filter_map(move |[m, n, k, unit_m, unit_n]| {
            let plans =
                [2, 1].map(|buffers| Self { m, n, k, unit_m, unit_n, buffers, unroll, ahead });
            plans.into_iter().find(|plan| plan.check(problem, device).is_ok())
        })
    }

    /// How to stage A or B.
    fn staging(&self, job: &Job, is_right: bool) -> Staging {
        let (side, tensor, layout, along_k) = match is_right {
            false => (self.m, &job.operands.a, job.problem.a, Major::Row),
            true => (self.n, &job.operands.b, job.problem.b, Major::Column),
        };
        let is_f16 = job.problem.input() == DType::F16;
        let is_along_k = layout.major == along_k;
        let most = if is_along_k { side * self.k / (SIDE * self.units()) } else { SIDE };
        let width = layout.width.min(most.clamp(1, SIDE));
        let depth = if is_along_k { width } else { 1 };
        Staging { side, k: self.k, width, depth, is_along_k, is_narrow: is_narrow(tensor), is_f16 }
    }
}

impl Kernel for Tiled {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let is_busy = |plan: &Self| {
            let [rows, columns] = problem.sides();
            let fills = rows * 2 > plan.m && columns * 2 > plan.n;
            let cubes = problem.tiles(plan.m, plan.n) * plan.splits(problem, device);
            plan.m <= 32 || (fills && cubes * 4 >= plan.cubes_at_once(device) * 3)
        };
        Self::ladder(problem, device).find(is_busy)
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        Self::ladder(problem, device).filter(|plan| plan.m >= 32).collect()
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        split::even(problem, self.cubes_at_once(device) / problem.tiles(self.m, self.n), 512)
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let &Self { m, n, k, unit_m, unit_n, buffers, unroll, .. } = self;
        let is_valid = |size: usize| size.is_power_of_two() && size >= SIDE;
        require(
            [m, n, k, unit_m, unit_n].into_iter().all(is_valid),
            "its sizes must be powers of two from 4",
        )?;
        require(
            unit_m <= m.min(16) && unit_n <= n.min(16),
            "a unit's sides must fit the cube's, and 16",
        )?;
        require(k <= 64, "k must be at most 64")?;
        require(unroll.is_power_of_two(), "unroll must be a power of two")?;
        require(matches!(buffers, 1 | 2), "it takes 1 or 2 buffers")?;
        let lines = buffers * k * ((m + n) / SIDE + 2);
        require_room(device, self.units(), lines * SIDE * problem.accumulator().size())?;
        if problem.grouped.is_some() {
            require_order(problem, Tiling::new(m, n))?;
        }
        Ok(Needs::NOTHING)
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, mut out) = (&job.problem, job.operands.out.clone());
        let [a, b] = [false, true].map(|is_right| self.staging(job, is_right));
        // Without groups the kernel finds its tile itself, and so takes outputs of any size.
        let order =
            problem.grouped.map(|_| job.order(client, Tiling::new(self.m, self.n))).transpose()?;
        let cubes = order.as_ref().map_or(problem.tiles(self.m, self.n), |it| it.count());
        tiled::launch::<E>(
            client,
            Grid::linear_cubes(cubes, CubeDim::new_1d(self.units() as u32)),
            job.operands.a.lines(a.width),
            job.operands.b.lines(b.width),
            job.scales(true),
            out.lines_mut(problem.out.width.min(SIDE)),
            job.finish::<E>(),
            epilogue,
            (problem.batch, order.as_ref().map(|it| it.argument())),
            (Self { unroll: self.unroll.min(self.k), ..*self }, a, b),
            job.stored_dtypes(),
        )
    }
}

/// How the units bring one operand's tile into shared memory, where its lines run across K.
///
/// A unit moves blocks of [`SIDE`] by `depth`, and transposes them in registers if need be.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Staging {
    side: usize,
    k: usize,
    /// The width of the operand's lines.
    width: usize,
    /// A block's size along K.
    depth: usize,
    /// Whether the operand's lines run along K.
    is_along_k: bool,
    is_narrow: bool,
    /// Whether packed weights are `f16`, and not `bf16`.
    is_f16: bool,
}

#[cube]
impl Staging {
    fn fit(self, index: usize) -> usize {
        fit(index, self.is_narrow)
    }

    fn blocks(self) -> usize {
        self.side / SIDE * (self.k / self.depth)
    }

    fn blocks_per_unit(self) -> usize {
        self.blocks().div_ceil(CUBE_DIM as usize)
    }

    /// The line across K and the first K of a unit's block. Neighbours read neighbouring memory.
    fn block(self, turn: usize) -> (usize, usize) {
        let block = (turn * CUBE_DIM as usize + UNIT_POS as usize) % self.blocks();
        let (lines, deep) = (self.side / SIDE, self.k / self.depth);
        if self.is_along_k {
            (block / deep, block % deep * self.depth)
        } else {
            (block % lines, block / lines)
        }
    }

    /// Where a line is in a tile. The skew puts blocks that differ in K into different banks.
    fn slot(self, line: usize, k: usize) -> usize {
        k * (self.side / SIDE) + line + if self.is_along_k { k / self.depth } else { 0 }
    }

    fn tile_len(self) -> usize {
        self.slot(0, self.k)
    }
}

/// One operand on its way from global memory, through registers, into shared memory.
#[cube]
struct Feed<'a, I: Numeric, A: Numeric> {
    data: &'a [Line<I>],
    /// With K along its columns.
    matrix: Matrix,
    scales: Option<Scales<'a>>,
    batch: usize,
    first_row: usize,
    fetched: Fetched<I>,
    tiles: SharedMemory<Line<A>>,
    staging: Staging,
}

#[cube]
impl<'a, I: Numeric, A: Numeric> Feed<'a, I, A> {
    fn new(
        (data, matrix): (&'a [Line<I>], Matrix),
        scales: Option<Scales<'a>>,
        (batch, first_row): (usize, usize),
        staging: Staging,
        buffers: usize,
    ) -> Self {
        let loads = staging.blocks_per_unit() * SIDE * staging.depth / staging.width;
        let fetched = Fetched::<I>::new(loads, staging.width);
        let tiles = SharedMemory::<A>::new_lined(buffers * staging.tile_len(), SIDE);
        let data = &data[..staging.fit(data.len())];
        Self { data, matrix, scales, batch, first_row, fetched, tiles, staging }
    }

    fn bits(&self) -> Option<usize> {
        self.scales?.encoding.bits
    }

    /// Starts to load the tile of a step. Past the last K it is zeros.
    fn fetch(&mut self, step: usize) {
        let (staging, matrix) = (self.staging, self.matrix);
        let rows_per_load = staging.width / staging.depth;
        let stride = if staging.depth > 1 { 1 } else { matrix.column_stride };
        let (loads, advance) = (SIDE / rows_per_load, step * (staging.k * stride / staging.width));
        #[unroll]
        for turn in 0..staging.blocks_per_unit() {
            let (line, k) = staging.block(turn);
            let (k, advance, column) = match self.bits() {
                Some(bits) => {
                    let (half, _) = packed::locate(step * staging.k + k, bits);
                    (half, 0, half)
                }
                None => (k, advance, step * staging.k + k),
            };
            let is_inside = staging.fit(column) < staging.fit(matrix.columns);
            #[unroll]
            for load in 0..loads {
                // Rows past the edge repeat the last, as their sums are never stored.
                let row = self.first_row + line * SIDE + load * rows_per_load;
                let index = matrix.index(row.min(matrix.rows - rows_per_load), k) / staging.width;
                self.fetched.load(
                    turn * loads + load,
                    self.data,
                    staging.fit(index + advance),
                    is_inside,
                );
            }
        }
    }

    /// Writes what was fetched for the step from the term `first` on into a tile.
    fn stash(&mut self, buffer: usize, first: usize) {
        let staging = self.staging;
        let rows_per_load = staging.width / staging.depth;
        #[unroll]
        for turn in 0..staging.blocks_per_unit() {
            let (line, k) = staging.block(turn);
            if (UNIT_POS as usize) < staging.blocks() {
                #[unroll]
                for step in 0..staging.depth {
                    let values = Line::from_fn(SIDE, |row| {
                        let load = (turn * SIDE + row) / rows_per_load;
                        let stored = self.fetched.get(load, row % rows_per_load + step);
                        let Some(scales) = self.scales else { return A::cast_from(stored) };
                        // The terms of a block share their scale.
                        let word =
                            scales.word(self.batch, self.first_row + line * SIDE + row, first + k);
                        A::cast_from(scales.encoding.decode(
                            stored,
                            first + k + step,
                            word,
                            staging.is_f16,
                        ))
                    });
                    let slot = staging.slot(line, k) + step * (staging.side / SIDE);
                    self.tiles[buffer * staging.tile_len() + slot] = values;
                }
            }
        }
    }

    /// The values of unit `own` among `units`, at the `term`th term of the `run`th `len` of a tile.
    fn read(
        &self,
        buffer: usize,
        (own, units): (usize, usize),
        (run, len, term): (usize, usize, usize),
    ) -> Line<A> {
        let staging = self.staging;
        // Whole blocks lie evenly apart, which leaves one index to compute for all terms of a run.
        let start = match len.is_multiple_of(staging.depth) {
            true => run * staging.slot(0, len) + staging.slot(0, term),
            false => staging.slot(0, run * len + term),
        };
        let start = buffer * staging.tile_len() + own + start;
        let mut lines = Array::<A>::new_lined(staging.side / SIDE / units, SIDE);
        #[unroll]
        for index in 0..lines.len() {
            lines[index] = self.tiles[start + index * units];
        }
        Line::from_fn(lines.len() * SIDE, |lane| lines[lane / SIDE][lane % SIDE])
    }
}

/// Adds the products of a unit's values of one term to its rows of sums.
#[cube(fused_math)]
fn multiply<A: Numeric>(sums: &mut Array<Line<A>>, (left, right): (Line<A>, Line<A>)) {
    // Down one column and up the next, each product shares a factor with the one before.
    #[unroll]
    for index in 0..left.size() * right.size() {
        let (column, down) = (index / left.size(), index % left.size());
        let row = if column % 2 == 0 { down } else { left.size() - 1 - down };
        sums[row][column] += right[column] * left[row];
    }
}

/// Where this cube's tile starts, if it has one, and its matrix of the output.
#[cube]
fn own_tile<T>(
    plan: Tiled,
    (batches, order): (usize, Option<Order<'_>>),
    out: &Tensor<T>,
) -> Option<(Position, Matrix)> {
    if let Some(order) = order {
        return order.corner(CUBE_POS as u32).map(|it| (position(it, 0, 0), it.matrix(out)));
    }
    let Matrix { rows, columns, .. } = Matrix::of(out, 0);
    let (down, across) = (rows.div_ceil(plan.m).max(1), columns.div_ceil(plan.n).max(1));
    let at = Position::new(
        CUBE_POS / across / down,
        CUBE_POS / across % down * plan.m,
        CUBE_POS % across * plan.n,
    );
    (at.batch < batches).then_some((at, Matrix::of(out, at.batch)))
}

#[cube(launch, fused_math)]
#[allow(clippy::too_many_arguments)]
fn tiled<L: Numeric, R: Numeric, A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<L>>,
    b: &Tensor<Line<R>>,
    scales: [Option<Scales<'_>>; 2],
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    tiles: (usize, Option<Order<'_>>),
    #[comptime] numbers: (Tiled, Staging, Staging),
    #[define(L, R, A, O, B)] _dtypes: [DType; 5],
) {
    let plan = numbers.0;
    let Some((at, matrix)) = own_tile(plan, tiles, out) else { return };
    let (left, right) = (Matrix::of(a, at.batch), Matrix::of(b, at.batch).transposed());
    let mut a =
        Feed::<L, A>::new((a, left), scales[0], (at.batch, at.row), numbers.1, plan.buffers);
    let mut b =
        Feed::<R, A>::new((b, right), scales[1], (at.batch, at.column), numbers.2, plan.buffers);
    let terms = if a.bits().is_some() { right.columns } else { left.columns };

    // A unit's squares are spread over the tile, so that neighbours read neighbouring lines. Eight
    // units in a row then come before the next row, so that a plane reads few distinct lines.
    let (units_m, units_n) = (plan.m / plan.unit_m, plan.n / plan.unit_n);
    let (unit, run) = (UNIT_POS as usize, units_n.min(8));
    let (own_m, own_n) = (unit / run % units_m, unit / run / units_m * run + unit % run);
    let mut sums = Array::<A>::new_lined(plan.unit_m, plan.unit_n);
    #[unroll]
    for row in 0..plan.unit_m {
        sums[row] = Line::splat(A::ZERO, plan.unit_n);
    }

    // While a step is multiplied, the next one's tiles are on their way into registers.
    let advance = |a: &mut Feed<'_, L, A>, b: &mut Feed<'_, R, A>, step: usize| {
        a.stash(step % plan.buffers, step * plan.k);
        b.stash(step % plan.buffers, step * plan.k);
        // After the barrier, the compiler would put off these loads until they are nearly due.
        a.fetch(step + 1);
        b.fetch(step + 1);
        sync_cube();
    };
    let read = |a: &Feed<'_, L, A>, b: &Feed<'_, R, A>, step: usize, run: u32, term: usize| {
        let (buffer, k) = (step % plan.buffers, (run as usize, plan.unroll, term));
        (a.read(buffer, (own_m, units_m), k), b.read(buffer, (own_n, units_n), k))
    };
    a.fetch(0);
    b.fetch(0);
    let (runs, steps) = ((plan.k / plan.unroll) as u32, a.staging.fit(terms.div_ceil(plan.k)));
    if plan.ahead == 0 {
        for step in 0..steps {
            advance(&mut a, &mut b, step);
            for run in 0..runs {
                #[unroll]
                for term in 0..plan.unroll {
                    multiply(&mut sums, read(&a, &b, step, run, term));
                }
            }
            if plan.buffers == 1 {
                sync_cube();
            }
        }
    } else {
        advance(&mut a, &mut b, 0);
        let (mut step, mut run, mut next) = (0, 0, read(&a, &b, 0, 0, 0));
        while step < steps {
            #[unroll]
            for term in 0..plan.unroll {
                if term + 1 == plan.unroll {
                    run = (run + 1) % runs;
                    if run == 0 {
                        if plan.buffers == 1 {
                            sync_cube();
                        }
                        step += 1;
                        advance(&mut a, &mut b, step);
                    }
                }
                let following = read(&a, &b, step, run % runs, (term + 1) % plan.unroll);
                multiply(&mut sums, core::mem::replace(&mut next, following));
            }
        }
    }

    #[unroll]
    for i in 0..plan.unit_m {
        let row = at.row + (own_m + i / SIDE * units_m) * SIDE + i % SIDE;
        #[unroll]
        for j in 0..plan.unit_n / SIDE {
            let at = Position::new(at.batch, row, at.column + (own_n + j * units_n) * SIDE);
            // Adding zero frees the sums from a line's neighbouring registers, whose banks would clash
            // with the operands' in the loop.
            let line = Line::from_fn(SIDE, |lane| sums[i][j * SIDE + lane] + A::ZERO);
            finish.store(&epilogue, (out, matrix), at, line);
        }
    }
}
