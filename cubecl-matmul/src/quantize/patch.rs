//! The kernels that round to 8-bit floats.
//!
//! A *team* of units holds a *patch* of a matrix in registers, as *runs* along its rows. If a patch has
//! all that shares its scales, memory is read once. Otherwise a first launch finds each scale's *peak*.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::{DeviceInfo, Result};
use cubecl_tiles::Matrix;

use super::runs::{RUN, Runs, fold};
use super::team;
use crate::matrices::{Axes, Layout, fit, is_narrow, sides, view};
use crate::scales::BLOCK;

/// So many runs for each unit keep memory busy, and outweigh the work of finding them.
const USUAL_RUNS: usize = 4;

/// More would not leave registers for two cubes.
const MOST_RUNS: usize = 8;

/// How matrices are cut into patches. Each pair counts down and then across.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Tiling {
    /// The elements that share a scale, or 0 for all.
    spans: [usize; 2],
    /// A team's units, which are powers of two, and each unit's runs.
    units: [usize; 2],
    runs: [usize; 2],
    is_narrow: bool,
}

impl Tiling {
    fn new(device: &DeviceInfo, [rows, columns]: [usize; 2], spans: [usize; 2]) -> Self {
        let runs = columns.div_ceil(RUN);
        let (units, runs) = if spans[1] != 1 && (spans[0] == 1 || rows == 1) {
            let runs = if spans[1] == 0 { runs } else { runs.min(BLOCK / RUN) };
            let units = team::units(device, runs.div_ceil(USUAL_RUNS).min(512).next_power_of_two());
            ([1, units], [1, runs.div_ceil(units).min(MOST_RUNS)])
        } else {
            let across = team::units(device, runs.min(BLOCK / RUN).next_power_of_two());
            let rows = rows.min(BLOCK).next_power_of_two();
            let down = team::units(device, across * rows.div_ceil(MOST_RUNS)) / across;
            ([down, across], [rows.min(MOST_RUNS), 1])
        };
        Self { spans, units, runs, is_narrow: false }
    }

    /// Whether a patch has all that shares its scales.
    fn is_whole(self, sides: [usize; 2]) -> bool {
        let shared = |axis: usize| match self.spans[axis] {
            0 => sides[axis],
            span => span.min(sides[axis]),
        };
        (0..2).all(|axis| self.sides()[axis] >= shared(axis))
    }
}

#[cube]
impl Tiling {
    fn team(self) -> usize {
        self.units[0] * self.units[1]
    }

    /// How far down and across a unit's run is from its first.
    fn offset(self, run: usize) -> (usize, usize) {
        (run / self.runs[1] * self.units[0], run % self.runs[1] * self.units[1] * RUN)
    }

    /// The rows and columns of a patch.
    fn sides(self) -> [usize; 2] {
        [self.units[0] * self.runs[0], self.units[1] * self.runs[1] * RUN]
    }

    /// The scales that a unit's runs have between them.
    fn lanes(self) -> usize {
        if self.spans[1] == 1 { RUN } else { 1 }
    }
}

/// Fills `values`, which is contiguous and padded to whole runs, and `scales`. The input is not empty.
pub(super) fn quantize(
    client: &ComputeClient,
    input: &TensorHandle,
    spans: [usize; 2],
    values: &TensorHandle,
    scales: &TensorHandle,
) -> Result<()> {
    let (input, mut scales) = (with_batch_axis(input)?, with_batch_axis(scales)?);
    let ([rows, columns], pitch) = (sides(&input), sides(values)[1]);
    let matrices = input.len() / (rows * columns);
    let mut values = values.reshape(&[matrices, rows, pitch])?;
    let is_narrow = is_narrow(&input) && is_narrow(&values);
    let tiling = Tiling { is_narrow, ..Tiling::new(client.info(), [rows, columns], spans) };
    let counts = [rows.div_ceil(tiling.sides()[0]), columns.div_ceil(tiling.sides()[1])];
    let (count, units) = (matrices * counts[0] * counts[1], team::units(client.info(), 256));
    let units = units.max(tiling.team());
    let cubes = count.div_ceil(units / tiling.team());
    let grid = Grid::linear_cubes(cubes, CubeDim::new_1d(units as u32)).with_dependent_launch();
    let width = Layout::of(&input).row_width().min(RUN);
    let patches = || PatchesLaunch { input: input.lines(width), count, counts, tiling };

    let mut peaks = None;
    if !tiling.is_whole([rows, columns]) {
        let peaks = peaks.insert(TensorHandle::zeros(client, DType::U32, scales.shape())?);
        measure::launch(client, grid, patches(), peaks, input.dtype())?;
    }
    let (dtypes, values) = ([input.dtype(), values.dtype()], values.lines_mut(RUN));
    convert::launch(client, grid, patches(), peaks.as_ref(), values, &mut scales, dtypes)
}

fn with_batch_axis(tensor: &TensorHandle) -> Result<TensorHandle> {
    let mut shape = Axes::from(tensor.shape());
    if shape.len() == 2 {
        shape.insert(0, 1);
    }
    view(tensor, &shape, tensor.broadcast(&shape)?.strides())
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Patches<'a, T: Float> {
    input: &'a Tensor<Line<T>>,
    /// All patches, and those down and across a matrix.
    count: usize,
    counts: [usize; 2],
    #[comptime]
    tiling: Tiling,
}

/// A unit's part of a patch.
#[cube]
struct Part<T: Float> {
    tiling: Tiling,
    batch: usize,
    /// Where its first run starts.
    row: usize,
    column: usize,
    /// The matrix, which has no rows for a team without a patch.
    matrix: Matrix,
    runs: Runs<T>,
}

#[cube]
impl<T: Float> Part<T> {
    fn load(patches: Patches<'_, T>, is_backwards: bool) -> Self {
        let (tiling, input, width) = (patches.tiling, patches.input, patches.input.line_size());
        let fit = |index: usize| fit(index, tiling.is_narrow);
        let div_rem = |index: usize, count: usize| {
            (fit(index) / fit(count).max(1), fit(index) % fit(count).max(1))
        };
        let (unit, teams) = (UNIT_POS as usize, CUBE_DIM as usize / tiling.team());
        let index = CUBE_POS * teams + unit / tiling.team();
        let (exists, last) = (index < patches.count, patches.count.saturating_sub(1));
        let index = if is_backwards { last - index.min(last) } else { index.min(last) };
        let (rest, across) = div_rem(index, patches.counts[1]);
        let (batch, down) = div_rem(rest, patches.counts[0]);
        let row = fit(down * tiling.sides()[0] + unit % tiling.team() / tiling.units[1]);
        let column = fit(across * tiling.sides()[1] + unit % tiling.units[1] * RUN);
        let matrix = Matrix::of(input, batch);

        wait_for_previous_launch();
        start_next_launch();
        // Past the edges it repeats the patch's last row or line, which changes no peak.
        let ends = [matrix.rows - 1, matrix.columns - width].map(fit);
        let runs = Runs::<T>::load(input, tiling.runs[0] * tiling.runs[1], |run, lane| {
            let (down, across) = tiling.offset(run);
            fit(matrix
                .index(fit(row + down).min(ends[0]), fit(column + across + lane).min(ends[1])))
        });
        let matrix = Matrix { rows: select(exists, matrix.rows, 0), ..matrix };
        Self { tiling, batch, row, column, matrix, runs }
    }

    /// The patch's greatest magnitudes, as the bits of `f32`. These order NaN above infinity, where the
    /// `max` of floats drops it.
    fn peaks(&self) -> Line<u32> {
        let (tiling, runs) = (self.tiling, &self.runs);
        let magnitudes = |line: Line<T>| line.cast::<f32>().reinterpret::<u32>() & 0x7FFF_FFFF;
        let (own, stride) = if tiling.lanes() > 1 {
            (greatest(runs.len(), |run| magnitudes(runs.get(run))), tiling.units[1])
        } else if runs.words(0).size() == RUN / 2 {
            // Halves are compared as they are stored, once a shift has dropped their signs.
            let keys =
                greatest(runs.len(), |run| (runs.words(run) << 1).max(runs.words(run) << 17));
            let half = (fold(keys, |a, b| a.max(b)) >> 17) as u16;
            (magnitudes(Line::splat(half, 1).reinterpret()), 1)
        } else {
            let all = greatest(runs.len(), |run| magnitudes(runs.get(run)));
            (Line::splat(fold(all, |a, b| a.max(b)), 1), 1)
        };
        team::reduce(own, (stride, tiling.team()), |a, b| a.max(b))
    }

    /// Where a lane's scale is, in a tensor of the scales' shape, if the lane is inside the matrix.
    fn scale_index<S>(&self, scales: &Tensor<S>, lane: usize) -> Option<usize> {
        let (spans, column) = (self.tiling.spans, self.column + lane);
        let own = |index: usize, span: usize| index.checked_div(span).unwrap_or(0);
        let (matrix, exists) =
            (Matrix::of(scales, self.batch), self.matrix.contains(self.row, column));
        exists.then(|| matrix.index(own(self.row, spans[0]), own(column, spans[1])))
    }

    /// Whether it starts a block with these sides, of which 0 stands for a whole axis.
    fn starts(&self, sides: [usize; 2]) -> bool {
        let starts = |index: usize, side: usize| index.checked_rem(side).unwrap_or(index) == 0;
        starts(self.row, sides[0]) & starts(self.column, sides[1])
    }
}

#[cube]
fn greatest(count: usize, line: impl Fn(usize) -> Line<u32>) -> Line<u32> {
    let mut all = line(0);
    #[unroll]
    for index in 1..count {
        all = all.max(line(index));
    }
    all
}

/// A maximum does not depend on the order of its atomics, so results repeat.
#[cube(launch)]
fn measure<T: Float>(
    patches: Patches<'_, T>,
    peaks: &Tensor<Atomic<u32>>,
    #[define(T)] _dtype: DType,
) {
    let (part, [rows, columns]) = (Part::<T>::load(patches, false), patches.tiling.sides());
    let own = part.peaks();
    if part.starts([rows, if own.size() == 1 { columns } else { 1 }]) {
        #[unroll]
        for lane in 0..own.size() {
            if let Some(index) = part.scale_index(peaks, lane)
                && index < peaks.len()
            {
                peaks[index].fetch_max(own[lane]);
            }
        }
    }
}

#[cube(launch)]
fn convert<T: Float, Q: Float>(
    patches: Patches<'_, T>,
    peaks: Option<&Tensor<u32>>,
    values: &mut Tensor<Line<Q>>,
    scales: &mut Tensor<f32>,
    #[define(T, Q)] _dtypes: [DType; 2],
) {
    // What `measure` read last is still in the L2 cache.
    let (part, tiling) = (Part::<T>::load(patches, peaks.is_some()), patches.tiling);
    let peaks = match peaks {
        Some(peaks) => Line::from_fn(tiling.lanes(), |lane| {
            part.scale_index(peaks, lane)
                .map_or(0, |it| if it < peaks.len() { peaks[it] } else { 0 })
        }),
        None => part.peaks(),
    };
    let mut factors = Line::splat(0f32, peaks.size());
    #[unroll]
    for lane in 0..peaks.size() {
        let scale = scale_for::<Q>(peaks[lane]);
        factors[lane] = 1.0 / scale;
        if part.starts(tiling.spans)
            && let Some(index) = part.scale_index(scales, lane)
            && index < scales.len()
        {
            scales[index] = scale;
        }
    }
    let target = Matrix::of(values, part.batch);
    let factors = Line::from_fn(RUN, |lane| factors[lane % factors.size()]);
    #[unroll]
    for run in 0..part.runs.len() {
        let (row, column) = (part.row + tiling.offset(run).0, part.column + tiling.offset(run).1);
        if part.matrix.contains(row, column) {
            let index = fit(target.index(row, column), tiling.is_narrow) / RUN;
            if let Some(line) = values.get_mut(index) {
                *line = (part.runs.get(run).cast::<f32>() * factors).cast();
            }
        }
    }
}

/// It is never subnormal, so its reciprocal is finite. For an infinity it is NaN, as `e4m3` would saturate.
#[cube]
fn scale_for<Q: Float>(peak: u32) -> f32 {
    let scale = (f32::from_bits(peak) / f32::cast_from(Q::MAX)).max(f32::MIN_POSITIVE);
    f32::from_bits(select(peak < f32::INFINITY.to_bits(), scale.to_bits(), f32::NAN.to_bits()))
}
