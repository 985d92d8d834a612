//! The public calls.

use core::marker::PhantomData;

use cubecl::Argument;
use cubecl_runtime::{Autotune, ComputeClient, DType, Error, Result, TensorHandle};

use crate::epilogue::{Epilogue, NoEpilogue};
use crate::finish::Coefficients;
use crate::groups;
use crate::job::{Job, Shortcuts};
use crate::operands::Operands;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::quantize::QuantizedWeights;
use crate::request::{Request, Right};

/// The product of `[…, m, k]` and `[…, k, n]`, as a new contiguous `[…, m, n]`.
///
/// As in NumPy, batch axes broadcast, and a tensor of one axis is a vector. The operands may have
/// any strides. The result has their type, except that `i8` gives `i32` and fp8 gives `bf16`.
///
/// ```
/// use cubecl::matmul::matmul;
/// use cubecl::prelude::*;
///
/// # let client = cubecl::default_client()?;
/// let a = TensorHandle::upload(&client, &[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let product = matmul(&client, &a, &a.transpose(0, 1)?)?;
/// assert_eq!(client.download(product.as_slice::<f32>()?)?, [5.0, 11.0, 11.0, 25.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub fn matmul(client: &ComputeClient, a: &TensorHandle, b: &TensorHandle) -> Result<TensorHandle> {
    Matmul::new(a, b).run(client)
}

/// A product with options: `out = epilogue(alpha × a × b + beta × out + bias)`.
///
/// `E` is the epilogue, and `A` its launch argument.
///
/// ```
/// use cubecl::matmul::Matmul;
/// use cubecl::prelude::*;
/// use cubecl::std::FloatUnary;
///
/// #[cube(operation(Relu: FloatUnary))]
/// fn relu<F: Float>(x: Line<F>) -> Line<F> {
///     x.max(Line::new(F::ZERO))
/// }
///
/// # let client = cubecl::default_client()?;
/// let x = TensorHandle::upload(&client, &[1.0f32, 2.0], &[1, 2])?;
/// let weight = TensorHandle::upload(&client, &[1.0f32, -1.0, 2.0, -2.0], &[2, 2])?;
/// let bias = TensorHandle::upload(&client, &[0.5f32, 0.5], &[2])?;
/// let y = Matmul::new(&x, &weight).bias(&bias).epilogue(Relu).run(&client)?;
/// assert_eq!(client.download(y.as_slice::<f32>()?)?, [5.5, 0.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[must_use = "nothing happens until `run` or `run_into`"]
#[derive(Debug)]
pub struct Matmul<'a, E = NoEpilogue, A = E> {
    settings: Settings<'a>,
    epilogue: A,
    kind: PhantomData<fn(E)>,
}

// A derive would ask `E` to be `Clone` too.
impl<E, A: Clone> Clone for Matmul<'_, E, A> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), epilogue: self.epilogue.clone(), kind: PhantomData }
    }
}

/// All but the epilogue, so that most code is compiled once.
#[derive(Clone, Debug)]
struct Settings<'a> {
    request: Request<'a>,
    alpha: f64,
    beta: f64,
    dtype: Option<DType>,
    shortcuts: Shortcuts,
    plan: Option<Plan>,
    autotune: bool,
    has_epilogue: bool,
}

impl<'a> Matmul<'a> {
    /// The product that [`matmul`] computes.
    pub fn new(a: &'a TensorHandle, b: &'a TensorHandle) -> Self {
        Self::of(a, Right::Dense(b))
    }

    /// The product of `f16` or `bf16` activations and weights of 4 or 8 bits for that type.
    pub fn quantized(a: &'a TensorHandle, weights: &'a QuantizedWeights) -> Self {
        Self::of(a, Right::Quantized(weights))
    }

    fn of(a: &'a TensorHandle, b: Right<'a>) -> Self {
        let settings = Settings {
            request: Request { a, b, bias: None, scales: None, groups: None },
            alpha: 1.0,
            beta: 0.0,
            dtype: None,
            shortcuts: Shortcuts::default(),
            plan: None,
            autotune: false,
            has_epilogue: false,
        };
        Self { settings, epilogue: NoEpilogue, kind: PhantomData }
    }

    /// Applies a function to each element before it is stored. The output must be of floats.
    pub fn epilogue<E: Epilogue, A: Argument<E> + Clone>(self, epilogue: A) -> Matmul<'a, E, A> {
        let settings = Settings { has_epilogue: true, ..self.settings };
        Matmul { settings, epilogue, kind: PhantomData }
    }
}

impl<'a, E: Epilogue + 'static, A: Argument<E> + Clone> Matmul<'a, E, A> {
    /// Scales the product. At 0 the operands do not count, so a NaN there does not spread.
    /// For an output of `i32` it must be a whole number.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.settings.alpha = alpha;
        self
    }

    /// Adds this much of what the output held. At 0, the default, the output is not read, so a NaN
    /// there does not spread. For an output of `i32` it must be a whole number.
    pub fn beta(mut self, beta: f64) -> Self {
        self.settings.beta = beta;
        self
    }

    /// Adds a tensor that broadcasts to the output's shape, such as `[n]`. Its type may differ.
    pub fn bias(mut self, bias: &'a TensorHandle) -> Self {
        self.settings.request.bias = Some(bias);
        self
    }

    /// Multiplies the operands by `f32` scales, whose batch axes broadcast to the product's.
    ///
    /// Along M and N there is one scale, one for each index, or one for each block of 128. Along K
    /// there is one, or for fp8 one for each block of 128. So `[]` scales a whole operand, `[m, 1]`
    /// the rows of A, `[1, n]` the columns of B, and `[m, k / 128]` with `[k / 128, n / 128]` blocks.
    /// A last block may be short.
    pub fn scales(mut self, a: &'a TensorHandle, b: &'a TensorHandle) -> Self {
        self.settings.request.scales = Some([a, b]);
        self
    }

    /// Cuts the rows of `[m, k]` into consecutive groups, and multiplies each by its own matrix of
    /// `[groups, k, n]`, giving `[m, n]`. A bias broadcasts to `[groups, m, n]`.
    ///
    /// `sizes` holds an integer for each group, which may be 0, and only the device reads it. It is a
    /// kernel panic if one is negative, or if they add up to more than `m`. Rows after the last group
    /// are zeros from [`Matmul::run`], and [`Matmul::run_into`] leaves them as they are.
    pub fn groups(mut self, sizes: &'a TensorHandle) -> Self {
        self.settings.request.groups = Some(sizes);
        self
    }

    /// Sets the type of the output: `f64` for `f64`, and otherwise `f32`, `f16` or `bf16`, or
    /// `i32` for integers. [`Matmul::run_into`] takes it from the output.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.settings.dtype = Some(dtype);
        self
    }

    /// Lets matrix units round `f32` operands to tf32, which keeps 10 bits of the mantissa.
    pub fn tf32(mut self, is_on: bool) -> Self {
        self.settings.shortcuts.tf32 = is_on;
        self
    }

    /// Lets Hopper's matrix units add up all of an fp8 sum, of which they keep only 14 bits. It is a
    /// few percent faster, and a sum of 16,384 positive terms can come out a quarter too small. It
    /// changes nothing if scales vary along K.
    pub fn fast_sums(mut self, is_on: bool) -> Self {
        self.settings.shortcuts.fast_sums = is_on;
        self
    }

    /// Forces a plan. It is an error if that cannot run this product on this device.
    pub fn plan(mut self, plan: Plan) -> Self {
        self.settings.plan = Some(plan);
        self
    }

    /// Times each of [`Matmul::plans`] when it first meets a product of about this size, and from
    /// then on uses the fastest. A forced plan comes first.
    pub fn autotune(mut self, is_on: bool) -> Self {
        self.settings.autotune = is_on;
        self
    }

    /// Queues the product into a new contiguous tensor.
    pub fn run(&self, client: &ComputeClient) -> Result<TensorHandle> {
        let mut out = self.settings.allocate(client)?;
        self.run_into(client, &mut out)?;
        if let Some(sizes) = self.settings.request.groups {
            groups::clear_rest(client, sizes, &mut out)?;
        }
        Ok(out)
    }

    /// Queues the product into `output`, which may have any strides, and writes nothing outside it.
    pub fn run_into(&self, client: &ComputeClient, output: &mut TensorHandle) -> Result<()> {
        self.settings
            .run(client, output, &|client, job, plan| job.run(client, plan, self.epilogue.clone()))
    }

    /// The plans that suit this product on the output's device, starting with the default one.
    /// There are none if the output is empty.
    pub fn plans(&self, output: &TensorHandle) -> Result<Vec<Plan>> {
        let job = self.settings.job(output)?;
        job.map_or(Ok(Vec::new()), |job| Plan::candidates(&job.problem, output.device()))
    }
}

type Run<'a> = dyn Fn(&ComputeClient, &Job, Plan) -> Result<()> + 'a;

impl Settings<'_> {
    fn allocate(&self, client: &ComputeClient) -> Result<TensorHandle> {
        if self.beta != 0.0 {
            return Err(Error::invalid_argument(
                "beta",
                "a new output holds nothing; use `run_into`",
            ));
        }
        let dtype = self.dtype.unwrap_or(self.request.usual_dtype());
        TensorHandle::empty(client, dtype, &self.request.product_shape()?)
    }

    fn coefficients(&self, output: DType) -> Result<Coefficients> {
        let alpha = Some(self.alpha).filter(|&alpha| alpha != 1.0);
        let beta = Some(self.beta).filter(|&beta| beta != 0.0);
        let whole = |name, scale: Option<f64>| match scale {
            Some(scale) if f64::from(scale as i32) != scale => {
                Err(Error::invalid_argument(name, format!("{scale} is no i32, as the output is")))
            }
            _ => Ok(scale.map(|scale| scale as i32)),
        };
        match output {
            DType::I32 if self.has_epilogue => {
                Err(Error::invalid_argument("epilogue", "it needs an output of floats, not of i32"))
            }
            DType::I32 => Ok(Coefficients::I32(whole("alpha", alpha)?, whole("beta", beta)?)),
            DType::F64 => Ok(Coefficients::F64(alpha, beta)),
            _ => Ok(Coefficients::F32(alpha.map(|it| it as f32), beta.map(|it| it as f32))),
        }
    }

    /// `None` if there is nothing to do.
    fn job(&self, out: &TensorHandle) -> Result<Option<Job>> {
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != out.dtype()) {
            let message =
                format!("{:?} holds {}, but {dtype} was asked for", out.shape(), out.dtype());
            return Err(Error::invalid_argument("output", message));
        }
        let operands = Operands::new(&self.request, out)?;
        let coefficients = self.coefficients(out.dtype())?;
        Ok(operands.map(|operands| Job::new(operands, coefficients, self.shortcuts)))
    }

    fn run(&self, client: &ComputeClient, out: &mut TensorHandle, run: &Run) -> Result<()> {
        let Some(job) = self.job(out)? else { return Ok(()) };
        match self.plan {
            Some(plan) => run(client, &job, plan),
            None if self.autotune => self.tune(client, &job.problem, out, run),
            None => run(client, &job, Plan::usual(&job.problem, client.info())?),
        }
    }

    fn tune(
        &self,
        client: &ComputeClient,
        problem: &Problem,
        out: &mut TensorHandle,
        run: &Run,
    ) -> Result<()> {
        // Keeping the three highest bits gives four sizes for each doubling.
        let round = |size: usize| size.next_multiple_of(1 << size.max(4).ilog2().saturating_sub(2));
        let [batch, m, n, k] = [problem.batch, problem.m, problem.n, problem.k].map(round);
        let key = (
            Problem { batch, m, n, k, ..*problem },
            self.request.bias.is_some(),
            self.has_epilogue,
        );
        let with = |plan| {
            move |client: &ComputeClient, out: &mut TensorHandle| {
                self.job(out)?.map_or(Ok(()), |job| run(client, &job, plan))
            }
        };
        let plans = Plan::candidates(problem, client.info())?;
        let mut tuner = Autotune::new("matmul", (key, plans[0]), with(plans[0]));
        if problem.tf32 || problem.input().is_fp8() {
            tuner = tuner.tolerance(0.03);
        }
        let tuner =
            plans[1..].iter().fold(tuner, |it, &plan| it.candidate(plan.to_string(), with(plan)));
        tuner.run(client, out).map(drop)
    }
}
