//! The kernels that choose, pack and unpack the codes of weights.

use cubecl::prelude::*;
use cubecl_tiles::Matrix;

use super::runs::{RUN, Runs, fold};
use super::team;
use crate::packed::{self, codes_per_half};

/// The terms that a unit takes at a time. A group's size is a multiple of this, so that no line of codes
/// spans two.
pub(super) const GRAIN: usize = 32;

const RUNS: usize = GRAIN / RUN;

/// Packed weights that are being written, one group by each team of units.
#[cube(launch)]
pub(super) struct Target<'a> {
    pub halves: &'a mut Tensor<Line<u16>>,
    pub words: &'a mut Tensor<u32>,
    pub group: usize,
    #[comptime]
    pub bits: usize,
    /// If the input is column-major, the units of a team. Neighbouring units then go down a column, and
    /// otherwise across the columns, with a group each.
    #[comptime]
    pub team: Option<usize>,
}

/// A unit's share of a group.
#[cube]
#[derive(Clone, Copy)]
struct Share {
    batch: usize,
    group: usize,
    column: usize,
    /// It has a grain at every `stride`th term from `start` up to `end`. Past the last group it has none.
    start: usize,
    end: usize,
    stride: usize,
}

#[cube]
impl Share {
    /// Visits the first term of each grain.
    fn for_each(self, mut visit: impl FnMut(usize)) {
        for first in (self.start..self.end).step_by(self.stride) {
            visit(first);
        }
    }

    /// A grain of a tensor of `[matrices, n, k]`.
    fn load<T: Numeric>(self, input: &Tensor<Line<T>>, first: usize) -> Runs<T> {
        let matrix = Matrix::of(input, self.batch);
        Runs::<T>::load(input, RUNS, |run, lane| {
            matrix.index(self.column, first + run * RUN + lane)
        })
    }

    /// The row and the value of a grain's first element that is not `allowed`. It is slow.
    fn culprit<T: Numeric>(
        self,
        input: &Tensor<Line<T>>,
        first: usize,
        allowed: impl Fn(Line<T>) -> Line<bool>,
    ) -> (usize, T) {
        let (matrix, width) = (Matrix::of(input, self.batch), input.line_size());
        let value = |row: usize| input[matrix.index(self.column, row) / width][row % width];
        let mut row = first;
        while row + 1 < first + GRAIN && allowed(Line::splat(value(row), 1)).all() {
            row += 1;
        }
        (row, value(row))
    }
}

#[cube]
impl Target<'_> {
    fn share(&self) -> Share {
        let (groups, columns) = (self.words.shape(1).max(1), self.words.shape(2).max(1));
        let team = self.team.unwrap_or(1);
        let index = ABSOLUTE_POS / team;
        let (group, column) = match self.team {
            Some(_) => (index % groups, index / groups % columns),
            None => (index / columns % groups, index % columns),
        };
        let start = group * self.group + ABSOLUTE_POS % team * GRAIN;
        let end = select(index < self.words.len(), (group + 1) * self.group, 0);
        Share { batch: index / groups / columns, group, column, start, end, stride: team * GRAIN }
    }

    /// Whether this unit writes its group's scale and zero.
    fn leads(&self, share: Share) -> bool {
        share.start + self.group == share.end
    }

    fn write_scale<T: Float>(&mut self, share: Share, scale_and_zero: [T; 2]) {
        self.words[[share.batch, share.group, share.column]] =
            Line::from(scale_and_zero).reinterpret::<u32>()[0];
    }

    /// `codes` gives those of each run of a grain.
    fn write_codes(&mut self, share: Share, first: usize, codes: impl Fn(usize) -> Line<i32>) {
        let (bits, per_half) = (self.bits, codes_per_half(self.bits));
        let start =
            Matrix::of(self.halves, share.batch).index(share.column, first / per_half) / RUN;
        let mut halves = [Line::splat(0u32, RUN); RUNS];
        #[unroll]
        for run in 0..RUNS {
            let (codes, (half, shift)) = (codes(run), packed::locate(run * RUN, bits));
            halves[half / RUN] |= Line::from_fn(RUN, |at| packed::encode(codes[at], bits) << shift);
        }
        #[unroll]
        for line in 0..RUNS / per_half {
            self.halves[start + line] = halves[line].cast();
        }
    }
}

/// `weights` is `[matrices, n, k]`.
#[cube(launch)]
pub(super) fn round<W: Float, T: Float>(
    weights: &Tensor<Line<W>>,
    mut out: Target<'_>,
    #[define(W, T)] _dtypes: [DType; 2],
) {
    let (share, half) = (out.share(), 1i32 << (out.bits - 1));
    let allowed = |line: Line<W>| line.cast::<f32>().cast::<T>().is_finite();
    let (mut least, mut greatest) = (Line::splat(f32::MAX, RUN), Line::splat(f32::MIN, RUN));
    share.for_each(|first| {
        let (runs, mut is_sound) = (share.load(weights, first), true);
        #[unroll]
        for run in 0..RUNS {
            let values = runs.get(run).cast::<f32>();
            (least, greatest) = (least.min(values), greatest.max(values));
            is_sound &= allowed(runs.get(run)).all();
        }
        if !is_sound {
            let (row, value) = share.culprit(weights, first, allowed);
            let (value, column) = (f32::cast_from(value), share.column);
            panic!("cannot quantize {value}, in row {row} and column {column}");
        }
    });
    let range = (fold(least, |a, b| a.min(b)), fold(greatest, |a, b| a.max(b)));
    let widen = |a: (f32, f32), b: (f32, f32)| (a.0.min(b.0), a.1.max(b.1));
    let range = team::reduce(range, (1, out.team.unwrap_or(1)), widen);
    let stored = scale_and_zero::<T>(range, (2 * half - 1) as f32);
    if out.leads(share) {
        out.write_scale(share, stored);
    }
    // The codes are chosen for the scale and the zero as they are stored.
    let [scale, zero] = stored.map(|it| f32::cast_from(it));
    let divisor = select(scale == 0.0, f32::MAX, scale);
    share.for_each(|first| {
        let runs = share.load(weights, first);
        out.write_codes(share, first, |run| {
            let codes = ((runs.get(run).cast::<f32>() - zero) / divisor).round_ties_even();
            codes.cast::<i32>().max(Line::splat(-half, RUN)).min(Line::splat(half - 1, RUN))
        });
    });
}

/// Those that cut a range into this many steps, of which the zero ends the middle one.
///
/// The scale is rounded up, or the ends would be out of the codes' reach: by many steps, if it is
/// subnormal. Near the type's `MAX`, both are rounded toward 0 instead, so that no weight overflows.
#[cube]
fn scale_and_zero<T: Float>((least, greatest): (f32, f32), steps: f32) -> [T; 2] {
    let most = f32::cast_from(T::MAX);
    let [least, greatest] = [least, greatest].map(|it| it.max(-most).min(most));
    let is_huge = greatest.max(-least) > most / 2.0;
    let scale = directed::<T>(greatest / steps - least / steps, !is_huge);
    let zero = least / 2.0 + greatest / 2.0 + f32::cast_from(scale) / 2.0;
    [scale, if is_huge { directed::<T>(zero, false) } else { T::cast_from(zero) }]
}

/// Rounds to a type of 16 bits, away from 0 or toward it.
#[cube]
fn directed<T: Float>(value: f32, is_away: bool) -> T {
    let nearest = T::cast_from(value);
    let (wanted, found) = (value.abs(), f32::cast_from(nearest).abs());
    let bits = Line::splat(nearest, 1).reinterpret::<u16>()[0];
    let bits =
        bits + u16::from(is_away & (found < wanted)) - u16::from(!is_away & (found > wanted));
    Line::splat(bits, 1).reinterpret::<T>()[0]
}

/// `codes` is `[matrices, n, k]`.
#[cube(launch)]
pub(super) fn pack<T: Float>(
    codes: &Tensor<Line<i8>>,
    scales: &Tensor<T>,
    zeros: &Tensor<T>,
    mut out: Target<'_>,
    #[define(T)] _dtype: DType,
) {
    let (share, half) = (out.share(), 1i32 << (out.bits - 1));
    if out.leads(share) {
        let place = [share.batch, share.group, share.column];
        out.write_scale(share, [scales[place], zeros[place]]);
    }
    let allowed = |line: Line<i8>| {
        (line.cast::<i32>() + half)
            .cast::<u32>()
            .less_than(Line::splat(2 * half as u32, line.size()))
    };
    share.for_each(|first| {
        let runs = share.load(codes, first);
        out.write_codes(share, first, |run| {
            if !allowed(runs.get(run)).all() {
                let (row, code) = share.culprit(codes, first, allowed);
                let (column, least, most) = (share.column, -half, half - 1);
                panic!("the code {code}, in row {row} and column {column}, is not from {least} to {most}");
            }
            runs.get(run).cast()
        });
    });
}

#[cube(launch)]
pub(super) fn split<T: Float>(
    words: &[u32],
    scales: &mut [T],
    zeros: &mut [T],
    #[define(T)] _dtype: DType,
) {
    if ABSOLUTE_POS < words.len() {
        [scales[ABSOLUTE_POS], zeros[ABSOLUTE_POS]] =
            Line::splat(words[ABSOLUTE_POS], 1).reinterpret::<T>().to_array();
    }
}

#[cube(launch)]
pub(super) fn expand<T: Float, O: Numeric>(
    halves: &Tensor<u16>,
    words: &Tensor<u32>,
    out: &mut [O],
    group: usize,
    #[comptime] numbers: (usize, bool),
    #[define(T, O)] _dtypes: [DType; 2],
) {
    let (bits, wants_codes) = numbers;
    if ABSOLUTE_POS < out.len() {
        let (k, n) = (words.shape(1) * group, words.shape(2));
        let [batch, term, column] = [ABSOLUTE_POS / n / k, ABSOLUTE_POS / n % k, ABSOLUTE_POS % n];
        let code =
            packed::code(halves[[batch, column, packed::locate(term, bits).0]].into(), term, bits);
        out[ABSOLUTE_POS] = match wants_codes {
            true => O::cast_from(code),
            false => O::cast_from(packed::weight::<T>(code, words[[batch, term / group, column]])),
        };
    }
}
