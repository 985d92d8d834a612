//! The kernel for cooperative matrices of any square shape: wgpu's, and those of sm_75.

use cubecl::Argument;
use cubecl::cmma::{MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};
use cubecl_tiles::{Matrix, Order, Strip, Tiling, load_or_zero};

use super::strip;
use super::{Decline, Kernel, Needs, is_gpu, numbers, require, require_order, require_room};
use crate::epilogue::Epilogue;
use crate::finish::{Finish, position};
use crate::job::Job;
use crate::matrices::LINE_BYTES;
use crate::problem::Problem;

/// The most matrices along a side of a plane's sums.
const MOST: usize = 4;
/// The sums in a line.
const SUMS: usize = 4;

numbers! {
    /// A cube computes `m × n` outputs, `k` terms at a time, and each of its planes
    /// `plane_m × plane_n`.
    Cmma {
        m = 128,
        n = 128,
        k = 32,
        plane_m = 64,
        plane_n = 64,
        /// With 2, the next tiles are stored while these are read, which saves a barrier.
        buffers = 1,
    }
}

/// The side of the device's largest square matrices of the problem's types.
fn side(problem: &Problem, device: &DeviceInfo) -> Option<usize> {
    let fits = |it: &&cmma::Config| {
        (it.n, it.k, it.input, it.accumulator)
            == (it.m, it.m, problem.input(), problem.accumulator())
    };
    device.cmma.iter().filter(fits).map(|config| config.m as usize).max()
}

impl Cmma {
    fn planes(&self) -> usize {
        (self.m / self.plane_m) * (self.n / self.plane_n)
    }

    /// Where the driver chooses smaller planes than the largest, the extra ones only load.
    fn units(&self, device: &DeviceInfo) -> usize {
        self.planes() * device.limits.max_plane_size as usize
    }

    /// From the fastest on a large problem to the smallest.
    fn ladder(problem: &Problem, device: &DeviceInfo) -> impl Iterator<Item = Self> {
        let side = side(problem, device).unwrap_or(0);
        // A software renderer takes minutes to compile many matrices.
        let (rungs, k): (&[_], _) = match is_gpu(device) {
            true => (&[[8, 8, 4, 4], [4, 4, 2, 2]], 32),
            false => (&[[4, 2, 2, 1]], side),
        };
        // Through Vulkan, a second buffer is slower.
        let most_buffers = if device.compute_capability.is_some() { 2 } else { 1 };
        rungs.iter().filter_map(move |matrices| {
            let [m, n, plane_m, plane_n] = matrices.map(|count| count * side);
            let plans =
                [most_buffers, 1].map(|buffers| Self { m, n, k, plane_m, plane_n, buffers });
            plans.into_iter().find(|plan| plan.check(problem, device).is_ok())
        })
    }
}

impl Kernel for Cmma {
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let mut ladder = Self::ladder(problem, device).filter(|_| is_gpu(device));
        ladder.find(|plan| plan.m <= 64 || strip::suits(problem, device, plan.m, plan.n))
    }

    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        Self::ladder(problem, device).collect()
    }

    fn splits(&self, problem: &Problem, device: &DeviceInfo) -> usize {
        strip::splits(problem, device, self.m, self.n)
    }

    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        let &Self { m, n, k, plane_m, plane_n, buffers } = self;
        let side =
            side(problem, device).ok_or("the device has no square matrices of these types")?;
        require(
            [m, n, k, plane_m, plane_n].iter().all(|size| size.is_power_of_two() && *size >= side),
            "its sizes must be powers of two, from the side of the device's matrices",
        )?;
        require(
            plane_m <= m.min(MOST * side) && plane_n <= n.min(MOST * side),
            "a plane's sides must fit the cube's, and 4 matrices",
        )?;
        require(matches!(buffers, 1 | 2), "it takes 1 or 2 buffers")?;
        // Whichever way an operand lies, each row of its tile has one more line.
        let padding = (m.max(k) + n.max(k)) * LINE_BYTES;
        let tiles = buffers * ((m + n) * k * problem.input().size() + padding);
        let sums = self.planes() * side * side * problem.accumulator().size();
        require_room(device, self.units(device), tiles + sums)?;
        require(problem.stepwise == [None; 2], "it takes no scales along K")?;
        require_order(problem, Tiling::new(m, n))?;
        Ok(strip::needs(problem, false))
    }

    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        let (problem, device, mut out) = (&job.problem, client.info(), job.operands.out.clone());
        let units = CubeDim::new_1d(self.units(device) as u32);
        let order = job.order(client, Tiling::new(self.m, self.n))?;
        let [_, dtypes @ ..] = job.dtypes();
        cooperative::launch::<E>(
            client,
            Grid::linear_cubes(order.count(), units),
            job.operands.a.lines(strip::width(problem)),
            job.operands.b.lines(strip::width(problem)),
            out.lines_mut(problem.out.width.min(SUMS)),
            job.finish::<E>(),
            epilogue,
            order.argument(),
            (*self, side(problem, device).unwrap_or(0), strip::are_along_k(problem)),
            dtypes,
        )
    }
}

/// One operand on its way from global memory, through registers, into shared memory.
#[cube]
struct Feed<'a, I: Numeric> {
    strip: Strip<'a, I>,
    fetched: Array<Line<I>>,
    tiles: SharedMemory<Line<I>>,
    /// The lines from one row of a tile to the next. It is odd, so that rows start in other banks.
    pitch: usize,
}

#[cube]
impl<'a, I: Numeric> Feed<'a, I> {
    fn new(strip: Strip<'a, I>, buffers: usize) -> Self {
        let (width, pitch) = (strip.data.line_size(), strip.tile.1 | 1);
        let fetched = Array::<I>::new_lined(strip.turns(), width);
        let tiles = SharedMemory::<I>::new_lined(buffers * strip.tile.0 * pitch, width);
        Self { strip, fetched, tiles, pitch }
    }

    /// Starts to load the next tile.
    fn fetch(&mut self) {
        #[unroll]
        for turn in 0..self.strip.turns() {
            let (index, exists) = self.strip.source(turn);
            self.fetched[turn] = load_or_zero(self.strip.data, index, exists);
        }
        self.strip.advance();
    }

    /// Writes what was fetched into a tile.
    fn stash(&mut self, buffer: usize) {
        #[unroll]
        for turn in 0..self.strip.turns() {
            let (Strip { tile, block, own, .. }, (down, across)) =
                (&self.strip, self.strip.block_of(turn));
            if self.strip.takes_part() {
                let row = buffer * tile.0 + down * block.0 + own.0;
                self.tiles[row * self.pitch + across * block.1 + own.1] = self.fetched[turn];
            }
        }
    }

    /// The matrix of a tile that starts at this row of A or column of B, and at this K.
    fn matrix(
        &self,
        ident: MatrixIdent,
        side: usize,
        buffer: usize,
        (first, k): (usize, usize),
    ) -> cmma::Matrix<I> {
        let (is_along_k, width) = (self.strip.is_along_k, self.tiles.line_size());
        let is_row_major = is_along_k == (ident == MatrixIdent::A);
        let layout = if is_row_major { MatrixLayout::RowMajor } else { MatrixLayout::ColMajor };
        let (row, column) = if is_along_k { (first, k) } else { (k, first) };
        let start = (buffer * self.strip.tile.0 + row) * self.pitch + column / width;
        let mut matrix = cmma::Matrix::<I>::new(ident, side, side, side, layout);
        cmma::load(&mut matrix, &self.tiles[start..], self.pitch * width);
        matrix
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments, clippy::needless_range_loop)]
fn cooperative<I: Numeric, A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<I>>,
    b: &Tensor<Line<I>>,
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    order: Order<'_>,
    #[comptime] numbers: (Cmma, usize, [bool; 2]),
    #[define(I, A, O, B)] _dtypes: [DType; 4],
) {
    let (Cmma { m, n, k, plane_m, plane_n, buffers }, side, are_along_k) = numbers;
    let Some(corner) = order.corner(CUBE_POS as u32) else { return };
    let (at, matrix) = (position(corner, 0, 0), corner.matrix(out));
    let (left, right) = (Matrix::of(a, at.batch), Matrix::of(b, at.batch).transposed());
    let mut a = Feed::new(Strip::new(a, left, at.row, (m, k), are_along_k[0]), buffers);
    let mut b = Feed::new(Strip::new(b, right, at.column, (n, k), are_along_k[1]), buffers);
    let (plane, planes_m, planes_n) = (PLANE_POS as usize, m / plane_m, n / plane_n);
    let (own_row, own_column) = (plane % planes_m * plane_m, plane / planes_m % planes_n * plane_n);

    let mut sums: [[Option<cmma::Matrix<A>>; MOST]; MOST] = core::array::from_fn(|i| {
        core::array::from_fn(|j| {
            let (ident, layout) = (MatrixIdent::Accumulator, MatrixLayout::RowMajor);
            let is_used = i * side < plane_m && j * side < plane_n;
            if is_used {
                Some(cmma::Matrix::<A>::new(ident, side, side, side, layout))
            } else {
                None
            }
        })
    });
    a.fetch();
    b.fetch();
    for step in 0..left.columns.div_ceil(k) {
        let buffer = step % buffers;
        a.stash(buffer);
        b.stash(buffer);
        sync_cube();
        a.fetch();
        b.fetch();
        if plane < planes_m * planes_n {
            #[unroll]
            for slice in 0..k / side {
                let lefts: [_; MOST] = core::array::from_fn(|i| {
                    let corner = (own_row + i * side, slice * side);
                    if i * side < plane_m {
                        Some(a.matrix(MatrixIdent::A, side, buffer, corner))
                    } else {
                        None
                    }
                });
                #[unroll]
                for j in 0..plane_n / side {
                    let right = b.matrix(
                        MatrixIdent::B,
                        side,
                        buffer,
                        (own_column + j * side, slice * side),
                    );
                    #[unroll]
                    for i in 0..MOST {
                        if let (Some(left), Some(sum)) = (&lefts[i], &mut sums[i][j]) {
                            cmma::execute(left, &right, sum);
                        }
                    }
                }
            }
        }
        if buffers == 1 {
            sync_cube();
        }
    }

    // Only by way of memory can a unit tell which sums it has.
    let lines = side * side / SUMS;
    let mut staged = SharedMemory::<A>::new_lined(planes_m * planes_n * lines, SUMS);
    if plane >= planes_m * planes_n {
        terminate!();
    }
    #[unroll]
    for index in 0..MOST * MOST {
        let (i, j) = (index / MOST, index % MOST);
        if let Some(sum) = &sums[i][j] {
            cmma::store(&mut staged[plane * lines..], sum, side);
            sync_plane();
            for line in (UNIT_POS_PLANE as usize..lines).step_by(PLANE_DIM as usize) {
                let row = own_row + i * side + line * SUMS / side;
                let column = own_column + j * side + line * SUMS % side;
                let sums = staged[plane * lines + line % lines];
                finish.store(&epilogue, (out, matrix), position(corner, row, column), sums);
            }
            sync_plane();
        }
    }
}
