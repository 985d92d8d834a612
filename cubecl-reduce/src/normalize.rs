//! The ways to call a softmax or a normalisation.

use core::cmp::Ordering;

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_std::layout::Operand;
use cubecl_std::{check, copy, full};

use crate::Strategy;
use crate::builtin::Real;
use crate::plan::Plan;
use crate::problem::{Abilities, Problem};
use crate::rows::{Fit, Kind, Settings, normalize, rescaling};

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

fn working_type(input: &TensorHandle) -> DType {
    if input.dtype() == DType::F64 { DType::F64 } else { DType::F32 }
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

    /// The result of a layer norm or an RMS norm, and the square root that each row was divided by,
    /// which a gradient needs. Those are `f32`, or `f64` for `f64`, and keep the axis with size 1.
    pub fn run_with_deviations(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
    ) -> Result<(TensorHandle, TensorHandle)> {
        if self.kind == Kind::Softmax {
            return Err(Error::invalid_argument("self", "a softmax has no deviations; call `run`"));
        }
        let mut shape = input.shape().to_vec();
        shape[self.checked_axis(input)?] = 1;
        let deviations = match input.is_empty() {
            true => full(client, working_type(input), &shape, f32::NAN)?,
            false => TensorHandle::empty(client, working_type(input), &shape)?,
        };
        let output = TensorHandle::empty(client, input.dtype(), input.shape())?;
        self.check_and_launch(client, input, &output, Some(&deviations))?;
        Ok((output, deviations))
    }

    /// Writes the result to a tensor of the input's type and shape, with any strides.
    pub fn run_into(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &mut TensorHandle,
    ) -> Result<()> {
        self.check_and_launch(client, input, output, None)
    }

    fn checked_axis(&self, input: &TensorHandle) -> Result<usize> {
        let axis = self.axis.unwrap_or(input.rank().saturating_sub(1));
        check::axis(input, axis).map(|()| axis)
    }

    fn check_and_launch(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &TensorHandle,
        deviations: Option<&TensorHandle>,
    ) -> Result<()> {
        let axis = self.checked_axis(input)?;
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
        let working = working_type(input);
        let greatest = if working == DType::F64 { f64::MAX } else { f32::MAX.into() };
        if !(0.0..=greatest).contains(&self.epsilon) {
            let message = format!("{:?} is negative, or is no finite {working}", self.epsilon);
            return Err(Error::invalid_argument("epsilon", message));
        }
        self.strategy.check(client.info())?;
        let dtypes = [input.dtype(), parameter_type];
        match working {
            _ if input.is_empty() => Ok(()),
            DType::F64 => self.launch::<f64>(client, input, axis, output, deviations, dtypes),
            _ => self.launch::<f32>(client, input, axis, output, deviations, dtypes),
        }
    }

    fn launch<F: Real>(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        axis: usize,
        output: &TensorHandle,
        deviations: Option<&TensorHandle>,
        dtypes: [DType; 2],
    ) -> Result<()> {
        let (device, tuning) = (client.info(), self.strategy.tuning());
        let abilities =
            Abilities { ignores_index: true, width_along: tuning.widest_line(), width_across: 1 };
        let problem = Problem::new(device, input, &[axis], abilities)?;
        let tuning = tuning.for_normalizing(&problem);
        let Plan { tile, tiles, .. } = Plan::new(device, &problem, 3 * size_of::<F>(), tuning);
        let in_order = |tensor: &TensorHandle, width| {
            Operand::new(&tensor.permute(&problem.order)?, 0..tensor.len(), width)
        };
        let mut output = in_order(output, tile.width)?;
        let mut deviations = deviations.map(|tensor| in_order(tensor, 1)).transpose()?;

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
        let up = f64::cast_from(rescaling::<F>());
        let is_coarse = input.dtype().size() < 4;
        let can_be_extreme =
            input.dtype() != DType::F16 || !(up.recip()..up).contains(&self.epsilon);
        normalize::launch::<F>(
            client,
            Grid::linear_cubes(tiles, CubeDim::new_1d(tile.units() as u32)),
            problem.source(),
            output.view_mut(),
            weight.as_ref().map(|weight| weight.lines(tile.width)),
            bias.as_ref().map(|bias| bias.lines(tile.width)),
            deviations.as_mut().map(Operand::view_mut),
            (F::new(self.epsilon), F::new(self.epsilon * up * up)),
            Settings { kind: self.kind, fit, tile, is_coarse, can_be_extreme },
            dtypes,
        )
    }
}
