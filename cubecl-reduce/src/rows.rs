//! The kernel that reduces each row and then rescales it, with one read of the device's memory.

use core::marker::PhantomData;

use cubecl::prelude::*;
use cubecl_std::layout::ViewMut;

use crate::Reduction;
use crate::builtin::{LogSumExp, Moments, Real, Squares, Variance, quick_exp};
use crate::merge::States;
use crate::plan::Tile;
use crate::source::{Round, Source};

/// The lines that a unit has registers for, beside the longest row that it keeps.
const SPARE_LINES: usize = 4;

#[cube(launch)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Softmax,
    LayerNorm,
    RmsNorm,
}

/// How a row compares with one round of loads.
#[cube(launch)]
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// The row stays in registers.
    Shorter,
    /// So it does, and no load needs a test.
    Equal,
    /// The row is read a second time, from the cache.
    Longer,
}

/// A cube's rows, and what becomes of them.
#[cube]
struct Rows<'a, T: Element, W: Element> {
    input: Source<'a, T>,
    output: ViewMut<'a, T>,
    weight: Option<&'a [Line<W>]>,
    bias: Option<&'a [Line<W>]>,
    tile: Tile,
    fit: Fit,
    can_be_extreme: bool,
}

/// The power of two by which a row is divided if its squares overflow, and multiplied if their mean
/// is below the reciprocal. Either brings the squares well within range.
#[cube]
pub fn rescaling<F: Float>() -> F {
    if size_of::<F>() == 8 {
        F::new(const { f64::from_bits((1023 + 768) << 52) })
    } else {
        F::cast_from(const { f32::from_bits((127 + 96) << 23) })
    }
}

/// A round's part of a weight or a bias.
#[cube]
#[allow(unsafe_code)]
fn parameter<W: Element, F: Real>(values: &[Line<W>], round: Round, load: usize) -> Line<F> {
    // SAFETY: `Normalize::launch` passes as many lines as a row has, and the round is over a row.
    let line = unsafe { *values.get_unchecked(round.position(load)) };
    line.cast::<F>()
}

#[cube]
impl<'a, T: Element, W: Element> Rows<'a, T, W> {
    fn row(&self) -> usize {
        CUBE_POS * self.tile.slots + self.tile.slot()
    }

    /// The round of a row that stays in registers.
    fn only_round(&self) -> Round {
        Round::only(self.tile, self.input.lines(), self.fit == Fit::Equal)
    }

    /// Reduces this unit's row. Its lines come too, if they stay in registers.
    fn reduce<R: Reduction>(&self, reduction: &R) -> (States<R::State>, Option<Array<Line<T>>>) {
        let (tile, row) = (self.tile, self.row());
        let mut states = States::new(tile, reduction.identity());
        let kept = if self.fit != Fit::Longer {
            let lines = self.input.load(tile, row, self.only_round());
            self.input.add(reduction, tile, self.only_round(), &lines, &mut states.own);
            Some(lines)
        } else {
            Round::each(tile, 0, 1, self.input.lines(), |round: Round| {
                let lines = self.input.load(tile, row, round);
                self.input.add(reduction, tile, round, &lines, &mut states.own);
            });
            None
        };
        states.merge(reduction);
        (states, kept)
    }

    /// Writes `apply(x)` for each element of this unit's row, which is read again unless it was kept.
    fn map<F: Real>(&mut self, tile: Tile, kept: Option<Array<Line<T>>>, apply: impl Fn(F) -> F) {
        match kept {
            Some(lines) => self.write(tile, self.only_round(), &lines, |x: F| apply(x)),
            None => Round::each(tile, 0, 1, self.input.lines(), |round: Round| {
                let lines = self.input.load(tile, self.row(), round);
                self.write(tile, round, &lines, |x: F| apply(x));
            }),
        }
    }

    /// Divides this unit's row by its deviation, which it gives. `moments` gives the row's centre,
    /// and the mean of the squares about that. `centred` subtracts the centre.
    fn standardize<F: Real, R: Reduction<Value = F>>(
        &mut self,
        reduction: &R,
        moments: impl Fn(R::State, usize) -> (F, F),
        centred: impl Fn(F, F) -> F,
        (epsilon, enlarged_epsilon): (F, F),
    ) -> F {
        let (len, up) = (self.input.lines() * self.tile.width, rescaling::<F>());
        let (mut states, kept) = self.reduce(reduction);
        let (centre, square) = moments(states.own[0], len);
        let (square, down) = (square + epsilon, F::ONE / up);
        let is_ordinary = (square >= down) & square.is_finite();
        if !(self.can_be_extreme && states.any(!is_ordinary)) {
            let factor = square.inverse_sqrt();
            self.map(self.tile, kept, |x: F| centred(x, centre) * factor);
            return square.sqrt();
        }

        // The elements of a row that hardly varies may be too large to enlarge, so they are shifted.
        let shift = states.agreed(centre);
        let (shift, scale, epsilon) = match states.agreed(square) {
            square if square < down => (shift, up, enlarged_epsilon),
            // Nearer to the limit, another sharer's copy may have overflowed.
            square if square <= up => (F::ZERO, F::ONE, epsilon),
            _ => (F::ZERO, down, epsilon * down * down),
        };
        let rescaled = |x: F| centred(x, shift) * scale;
        // With one line at a time, this takes fewer registers than ordinary rows do.
        let tile = Tile { loads: 1, ..self.tile };
        self.reduce_again(reduction, tile, &mut states, |x: F| rescaled(x));
        // An ordinary row beside an extreme one gives the bits that it would give alone.
        let (new_centre, new_square) = moments(states.own[0], len);
        let (centre, square) =
            select(scale == F::ONE, (centre, square), (new_centre, new_square + epsilon));
        let factor = square.inverse_sqrt();
        self.map(tile, None, |x: F| centred(rescaled(x), centre) * factor);
        square.sqrt() / scale
    }

    fn reduce_again<F: Real, R: Reduction<Value = F>>(
        &self,
        reduction: &R,
        tile: Tile,
        states: &mut States<R::State>,
        convert: impl Fn(F) -> F,
    ) {
        states.fill(reduction.identity());
        Round::each(tile, 0, 1, self.input.lines(), |round: Round| {
            let line = self.input.load(tile, self.row(), round)[0];
            #[unroll]
            for lane in 0..tile.width {
                states.own[0] = reduction.add(states.own[0], convert(F::cast_from(line[lane])), 0);
            }
        });
        if tile.shared_states() > 0 {
            sync_cube();
        }
        states.merge(reduction);
    }

    fn write<F: Real>(
        &mut self,
        tile: Tile,
        round: Round,
        lines: &[Line<T>],
        apply: impl Fn(F) -> F,
    ) {
        // The stores have checks, so they come after the loads of their batch. The longest rows
        // leave registers for only a few lines of weights and biases.
        let parameters = self.weight.is_some() as usize + self.bias.is_some() as usize;
        let is_tight = tile.loads > SPARE_LINES && parameters > 0;
        let batch = if is_tight { SPARE_LINES / parameters } else { tile.loads };
        let (row, end) = (self.row(), self.input.lines());
        let mut results = Array::<T>::new_lined(tile.loads, tile.width);
        #[unroll]
        for first in (0..tile.loads).step_by(batch) {
            let loads = first..tile.loads.min(first + batch);
            #[unroll]
            for load in loads.clone() {
                let mut line = lines[load].map(|x: T| apply(F::cast_from(x)));
                if let Some(weight) = self.weight {
                    line *= parameter::<W, F>(weight, round, load);
                }
                if let Some(bias) = self.bias {
                    line += parameter::<W, F>(bias, round, load);
                }
                results[load] = line.cast::<T>();
            }
            #[unroll]
            for load in loads {
                if round.has(load) & (row < self.input.outputs()) {
                    self.output.write(row * end + round.position(load), results[load]);
                }
            }
        }
    }
}

/// The part of a launch that is not a tensor.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Settings {
    pub kind: Kind,
    pub fit: Fit,
    #[comptime]
    pub tile: Tile,
    /// Whether the result is too coarse to show the error of the hardware's exponential.
    #[comptime]
    pub is_coarse: bool,
    /// Whether a row can be too large or too small for the working type to hold its squares.
    #[comptime]
    pub can_be_extreme: bool,
}

/// `epsilon` comes plain, and multiplied by the square of [`rescaling`].
#[cube(launch, fused_math)]
#[allow(clippy::too_many_arguments)]
pub fn normalize<T: Element, W: Element, F: Real>(
    input: Source<'_, T>,
    output: ViewMut<'_, T>,
    weight: Option<&[Line<W>]>,
    bias: Option<&[Line<W>]>,
    deviations: Option<ViewMut<'_, F>>,
    epsilon: (F, F),
    settings: Settings,
    #[define(T, W)] dtypes: [DType; 2],
) {
    let Settings { tile, fit, can_be_extreme, .. } = settings;
    let mut rows = Rows { input, output, weight, bias, tile, fit, can_be_extreme };
    let deviation = match settings.kind {
        Kind::Softmax => {
            let (states, kept) = rows.reduce(&LogSumExp::<F>(PhantomData));
            let (max, sum) = states.own[0];
            let scale = select(max.is_finite(), sum.recip(), F::NAN);
            rows.map(tile, kept, |x: F| {
                scale * if settings.is_coarse { quick_exp(x - max) } else { (x - max).exp() }
            });
            return;
        }
        Kind::LayerNorm => {
            let variance = Variance::<F> { correction: 0, float: PhantomData };
            let moments = |state: Moments<F>, len: usize| (state.mean, variance.finish(state, len));
            rows.standardize(&variance, moments, |x: F, mean: F| x - mean, epsilon)
        }
        Kind::RmsNorm => {
            let squares = Squares::<F>(PhantomData);
            let moments = |sum: F, len: usize| (F::ZERO, squares.finish(sum, len));
            rows.standardize(&squares, moments, |x: F, _: F| x, epsilon)
        }
    };
    if let Some(mut deviations) = deviations
        && tile.sharer() == 0
        && rows.row() < rows.input.outputs()
    {
        deviations.write(rows.row(), Line::splat(deviation, 1));
    }
}
