//! Kernels that reduce each row and then rescale it, with one read of the device's memory.

use core::cmp::Ordering;
use core::marker::PhantomData;

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_std::layout::{Operand, ViewMut};
use cubecl_std::{check, copy};

use crate::builtin::{LogSumExp, Real, Squares, Variance, quick_exp};
use crate::merge::States;
use crate::plan::{Plan, Tile};
use crate::problem::{Abilities, Problem};
use crate::source::{Round, Source};
use crate::{Reduction, Strategy};

#[cube(launch)]
#[derive(Clone, Copy, Debug)]
enum Kind {
    Softmax,
    LayerNorm,
    RmsNorm,
}

/// How a row compares with one round of loads.
#[cube(launch)]
#[derive(Clone, Copy, PartialEq)]
enum Fit {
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

    /// Reduces this unit's row, and writes `apply(x, factors(state, len))` for each element.
    fn normalize<F: Real, R: Reduction>(
        &mut self,
        reduction: &R,
        factors: impl Fn(R::State, usize) -> (F, F),
        apply: impl Fn(F, (F, F)) -> F,
    ) {
        let (tile, row, end) = (self.tile, self.row(), self.input.lines());
        let mut states = States::new(tile, reduction.identity());
        if self.fit != Fit::Longer {
            let round = Round::only(tile, end, self.fit == Fit::Equal);
            let lines = self.input.load(tile, row, round);
            self.input.add(reduction, tile, round, &lines, &mut states.own);
            states.merge(reduction);
            let factors = factors(states.own[0], end * tile.width);
            self.write(round, &lines, |x: F| apply(x, factors));
        } else {
            Round::each(tile, 0, 1, end, |round: Round| {
                let lines = self.input.load(tile, row, round);
                self.input.add(reduction, tile, round, &lines, &mut states.own);
            });
            states.merge(reduction);
            let factors = factors(states.own[0], end * tile.width);
            Round::each(tile, 0, 1, end, |round: Round| {
                let lines = self.input.load(tile, row, round);
                self.write(round, &lines, |x: F| apply(x, factors));
            });
        }
    }

    fn write<F: Real>(&mut self, round: Round, lines: &[Line<T>], apply: impl Fn(F) -> F) {
        // The stores have checks, so they come after all loads.
        let mut results = Array::<T>::new_lined(self.tile.loads, self.tile.width);
        #[unroll]
        for load in 0..self.tile.loads {
            let mut line = lines[load].map(|x: T| apply(F::cast_from(x)));
            if let Some(weight) = self.weight {
                line *= parameter::<W, F>(weight, round, load);
            }
            if let Some(bias) = self.bias {
                line += parameter::<W, F>(bias, round, load);
            }
            results[load] = line.cast::<T>();
        }
        let (row, end) = (self.row(), self.input.lines());
        #[unroll]
        for load in 0..self.tile.loads {
            if round.has(load) & (row < self.input.outputs()) {
                self.output.write(row * end + round.position(load), results[load]);
            }
        }
    }
}

/// The part of a launch that is not a tensor.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Settings {
    kind: Kind,
    fit: Fit,
    #[comptime]
    tile: Tile,
    /// Whether the result is too coarse to show the error of the hardware's exponential.
    #[comptime]
    is_coarse: bool,
}

#[cube(launch)]
fn normalize<T: Element, W: Element, F: Real>(
    input: Source<'_, T>,
    output: ViewMut<'_, T>,
    weight: Option<&[Line<W>]>,
    bias: Option<&[Line<W>]>,
    epsilon: F,
    settings: Settings,
    #[define(T, W)] dtypes: [DType; 2],
) {
    let mut rows = Rows { input, output, weight, bias, tile: settings.tile, fit: settings.fit };
    match settings.kind {
        Kind::Softmax => rows.normalize(
            &LogSumExp::<F>(PhantomData),
            |(max, sum): (F, F), _: usize| (max, select(max.is_finite(), sum.recip(), F::NAN)),
            |x: F, (max, scale): (F, F)| {
                scale * if settings.is_coarse { quick_exp(x - max) } else { (x - max).exp() }
            },
        ),
        Kind::LayerNorm => {
            let variance = Variance::<F> { correction: 0, float: PhantomData };
            rows.normalize(
                &variance,
                |state, len| (state.mean, (variance.finish(state, len) + epsilon).inverse_sqrt()),
                |x: F, (mean, scale): (F, F)| (x - mean) * scale,
            )
        }
        Kind::RmsNorm => {
            let squares = Squares::<F>(PhantomData);
            rows.normalize(
                &squares,
                |sum, len| (F::ZERO, (squares.finish(sum, len) + epsilon).inverse_sqrt()),
                |x: F, (_, scale): (F, F)| x * scale,
            )
        }
    }
}

/// `exp(x) / sum(exp(x))` along an axis.
pub fn softmax(client: &ComputeClient, input: &TensorHandle, axis: usize) -> Result<TensorHandle> {
    Normalize::softmax().axis(axis).run(client, input)
}

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis.
pub fn layer_norm(
    client: &ComputeClient,
    input: &TensorHandle,
    weight: &TensorHandle,
    bias: &TensorHandle,
    epsilon: f64,
) -> Result<TensorHandle> {
    Normalize::layer_norm(epsilon).weight(weight).bias(bias).run(client, input)
}

/// `x / sqrt(mean(x²) + epsilon) * weight` along the last axis.
pub fn rms_norm(
    client: &ComputeClient,
    input: &TensorHandle,
    weight: &TensorHandle,
    epsilon: f64,
) -> Result<TensorHandle> {
    Normalize::rms_norm(epsilon).weight(weight).run(client, input)
}

/// A softmax or a normalisation with options. It takes floats, and computes in `f32` or `f64`.
///
/// ```
/// use cubecl::prelude::*;
/// use cubecl::reduce::Normalize;
///
/// # let client = cubecl::default_client()?;
/// let x = TensorHandle::upload(&client, &[1.0f32, 3.0], &[2])?;
/// let y = Normalize::layer_norm(0.0).run(&client, &x)?;
/// let y = client.download(y.as_slice::<f32>()?)?;
/// assert!((y[0] + 1.0).abs() < 1e-5 && (y[1] - 1.0).abs() < 1e-5);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens until `run` or `run_into`"]
pub struct Normalize<'a> {
    kind: Kind,
    epsilon: f64,
    axis: Option<usize>,
    weight: Option<&'a TensorHandle>,
    bias: Option<&'a TensorHandle>,
    strategy: Strategy,
}

fn check_float(name: &str, tensor: &TensorHandle) -> Result<()> {
    match tensor.dtype() {
        dtype if dtype.is_float() => Ok(()),
        dtype => Err(Error::invalid_argument(name, format!("it holds {dtype}, and not floats"))),
    }
}

impl<'a> Normalize<'a> {
    fn new(kind: Kind, epsilon: f64) -> Self {
        Self { kind, epsilon, axis: None, weight: None, bias: None, strategy: Strategy::default() }
    }

    /// `exp(x) / sum(exp(x))`. A row whose greatest element is not finite becomes NaN.
    pub fn softmax() -> Self {
        Self::new(Kind::Softmax, 0.0)
    }

    /// `(x - mean) / sqrt(variance + epsilon)`, with the variance of a population.
    pub fn layer_norm(epsilon: f64) -> Self {
        Self::new(Kind::LayerNorm, epsilon)
    }

    /// `x / sqrt(mean(x²) + epsilon)`
    pub fn rms_norm(epsilon: f64) -> Self {
        Self::new(Kind::RmsNorm, epsilon)
    }

    /// Works along this axis, and not the last.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Multiplies each row by a vector of its length, of any float type.
    pub fn weight(self, weight: &'a TensorHandle) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Then adds a vector to each row, of the weight's type if there is one.
    pub fn bias(self, bias: &'a TensorHandle) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Chooses how the work is shared out. A row always has one cube, and a unit one row.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// The result, as a new contiguous tensor.
    pub fn run(&self, client: &ComputeClient, input: &TensorHandle) -> Result<TensorHandle> {
        let mut output = TensorHandle::empty(client, input.dtype(), input.shape())?;
        self.run_into(client, input, &mut output)?;
        Ok(output)
    }

    /// Writes the result to a tensor of the input's type and shape, with any strides.
    pub fn run_into(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &mut TensorHandle,
    ) -> Result<()> {
        let axis = self.axis.unwrap_or(input.rank().saturating_sub(1));
        check::axis(input, axis)?;
        check_float("input", input)?;
        check::output(output, input.dtype(), input.shape(), &[input])?;
        let parameter_type = self.weight.or(self.bias).unwrap_or(input).dtype();
        for (name, parameter) in [("weight", self.weight), ("bias", self.bias)] {
            let Some(parameter) = parameter else { continue };
            check_float(name, parameter)?;
            check::dtype(name, parameter, parameter_type)?;
            check::shape(name, parameter, &input.shape()[axis..=axis])?;
            check::writable(output, &[parameter])?;
        }
        if !(0.0..f64::INFINITY).contains(&self.epsilon) {
            let message = format!("{} is negative or not finite", self.epsilon);
            return Err(Error::invalid_argument("epsilon", message));
        }
        self.strategy.check(client.info())?;
        let dtypes = [input.dtype(), parameter_type];
        match input.dtype() {
            _ if input.is_empty() => Ok(()),
            DType::F64 => self.launch::<f64>(client, input, axis, output, dtypes),
            _ => self.launch::<f32>(client, input, axis, output, dtypes),
        }
    }

    fn launch<F: Real>(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        axis: usize,
        output: &TensorHandle,
        dtypes: [DType; 2],
    ) -> Result<()> {
        let (device, tuning) = (client.info(), self.strategy.tuning());
        let abilities =
            Abilities { ignores_index: true, width_along: tuning.widest_line(), width_across: 1 };
        let problem = Problem::new(device, input, &[axis], abilities)?;
        let tuning = tuning.for_normalizing(&problem);
        let Plan { tile, tiles, .. } = Plan::new(device, &problem, 3 * size_of::<F>(), tuning);
        let mut output =
            Operand::new(&output.permute(&problem.order)?, 0..input.len(), tile.width)?;

        let as_lines = |vector: &TensorHandle| {
            let fits = vector.is_contiguous() && vector.fits_lines(tile.width);
            if fits { Ok(vector.clone()) } else { copy(client, vector) }
        };
        let weight = self.weight.map(as_lines).transpose()?;
        let bias = self.bias.map(as_lines).transpose()?;
        let fit = match problem.lines().cmp(&tile.round()) {
            Ordering::Less => Fit::Shorter,
            Ordering::Equal => Fit::Equal,
            Ordering::Greater => Fit::Longer,
        };
        normalize::launch::<F>(
            client,
            Grid::linear_cubes(tiles, CubeDim::new_1d(tile.units() as u32)),
            problem.source(),
            output.view_mut(),
            weight.as_ref().map(|weight| weight.lines(tile.width)),
            bias.as_ref().map(|bias| bias.lines(tile.width)),
            F::new(self.epsilon),
            Settings { kind: self.kind, fit, tile, is_coarse: input.dtype().size() < 4 },
            dtypes,
        )
    }
}
