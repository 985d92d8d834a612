//! The public calls.

use core::marker::PhantomData;

use cubecl::Argument;
use cubecl_random::Generator;
use cubecl_runtime::{ComputeClient, DType, Error, Result, TensorHandle};
use cubecl_std::{check, copy_into, fill};

use crate::functions::{Functions, Mask, NoMask, NoScore, Score};
use crate::job::{Backward, Job, Outputs};
use crate::kernels::Pass;
use crate::plan::Plan;
use crate::request::Request;
use crate::results::{Attended, Gradients};
use crate::{aligned, denominators};

/// `softmax(query × keyᵀ / √dim) × value`, for each head of each sequence.
///
/// The operands are `[batch, heads, tokens, dim]` in any strides, and all hold `f16`, `bf16` or `f32`.
/// Keys and values may have another number of tokens than the queries, and a divisor of their heads.
/// Values may have another `dim`. The result is a new contiguous `[batch, heads, queries, dim]`.
///
/// ```
/// use cubecl::attention::attention;
/// use cubecl::prelude::*;
///
/// # let client = cubecl::default_client()?;
/// let query = TensorHandle::upload(&client, &[0.0f32], &[1, 1, 1, 1])?;
/// let key = TensorHandle::upload(&client, &[1.0f32, 2.0], &[1, 1, 2, 1])?;
/// let output = attention(&client, &query, &key, &key)?;
/// assert_eq!(client.download(output.as_slice::<f32>()?)?, [1.5]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub fn attention(
    client: &ComputeClient,
    query: &TensorHandle,
    key: &TensorHandle,
    value: &TensorHandle,
) -> Result<TensorHandle> {
    Attention::new(query, key, value).run(client)
}

/// Which key is at a query's own place, in a sequence with more of one than of the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// The last query is at the last key, as when new tokens follow a cache.
    #[default]
    End,
    /// The first query is at the first key, as with PyTorch's `is_causal`.
    Start,
}

/// [`attention`] with options, and its backward pass.
///
/// A query sees the keys that every mask shows, and gives zeros if there are none. `S` and `M` are the
/// score and mask functions, and `A` and `B` their launch arguments.
///
/// ```
/// use cubecl::attention::Attention;
/// use cubecl::prelude::*;
///
/// # let client = cubecl::default_client()?;
/// let zeros = TensorHandle::zeros(&client, DType::F32, &[1, 1, 2, 1])?;
/// let value = TensorHandle::upload(&client, &[1.0f32, 2.0], &[1, 1, 2, 1])?;
/// let causal = Attention::new(&zeros, &zeros, &value).causal(true);
/// let attended = causal.forward(&client)?;
/// assert_eq!(client.download(attended.output.as_slice::<f32>()?)?, [1.0, 1.5]);
/// let gradients = causal.backward(&client, &attended, &zeros)?;
/// assert_eq!(client.download(gradients.value.as_slice::<f32>()?)?, [0.0, 0.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[must_use = "nothing happens until `run`, `forward` or `backward`"]
#[derive(Debug)]
pub struct Attention<'a, S = NoScore, M = NoMask, A = S, B = M> {
    request: Request<'a>,
    plan: Option<Plan>,
    backward_plan: Option<Plan>,
    score: A,
    mask: B,
    kinds: PhantomData<fn(S, M)>,
}

// A derive would ask `S` and `M` to be `Clone` too.
impl<S, M, A: Clone, B: Clone> Clone for Attention<'_, S, M, A, B> {
    fn clone(&self) -> Self {
        let (score, mask) = (self.score.clone(), self.mask.clone());
        Self {
            request: self.request.clone(),
            plan: self.plan,
            backward_plan: self.backward_plan,
            score,
            mask,
            kinds: PhantomData,
        }
    }
}

impl<'a> Attention<'a> {
    /// What [`attention`] computes.
    pub fn new(query: &'a TensorHandle, key: &'a TensorHandle, value: &'a TensorHandle) -> Self {
        let request = Request::new(query, key, value);
        Self {
            request,
            plan: None,
            backward_plan: None,
            score: NoScore,
            mask: NoMask,
            kinds: PhantomData,
        }
    }
}

impl<'a, M, B> Attention<'a, NoScore, M, NoScore, B> {
    /// Applies a function to each scaled product, before the bias is added.
    pub fn score_function<S: Score, A: Argument<S> + Clone>(
        self,
        score: A,
    ) -> Attention<'a, S, M, A, B> {
        let request = Request { has_score_function: true, ..self.request };
        Attention {
            request,
            plan: self.plan,
            backward_plan: self.backward_plan,
            score,
            mask: self.mask,
            kinds: PhantomData,
        }
    }
}

impl<'a, S, A> Attention<'a, S, NoMask, A, NoMask> {
    /// Hides the keys for which a function gives `false`. A small kernel first asks it about every pair
    /// within the window, to find the blocks that can be skipped.
    pub fn mask_function<M: Mask, B: Argument<M> + Clone>(
        self,
        mask: B,
    ) -> Attention<'a, S, M, A, B> {
        let request = Request { mask_function: Some(M::VARIES_BY_HEAD), ..self.request };
        Attention {
            request,
            plan: self.plan,
            backward_plan: self.backward_plan,
            score: self.score,
            mask,
            kinds: PhantomData,
        }
    }
}

impl<'a, S, M, A, B> Attention<'a, S, M, A, B> {
    /// Multiplies the products of queries and keys by this, and not by `1 / √dim`.
    pub fn scale(mut self, scale: f32) -> Self {
        self.request.scale = Some(scale);
        self
    }

    /// Hides the keys after each query's own place, which [`Attention::alignment`] decides.
    pub fn causal(mut self, is_on: bool) -> Self {
        self.request.is_causal = is_on;
        self
    }

    /// Shows a query only the key at its own place, and so many before and after that.
    pub fn window(mut self, before: usize, after: usize) -> Self {
        self.request.window = Some((before, after));
        self
    }

    /// Says where the queries lie among the keys. By default the last query is at the last key.
    pub fn alignment(mut self, alignment: Alignment) -> Self {
        self.request.alignment = alignment;
        self
    }

    /// Gives each sequence a number of queries. The others are padding, which may hold anything, and
    /// gives zeros.
    ///
    /// Lengths, offsets and page numbers hold `i32` or `u32`, and only the device reads them. One that
    /// does not fit is a kernel panic with its value.
    pub fn query_lengths(mut self, lengths: &'a TensorHandle) -> Self {
        self.request.queries.lengths = Some(lengths);
        self
    }

    /// Gives each sequence a number of keys and values, as [`Attention::query_lengths`] does.
    pub fn key_lengths(mut self, lengths: &'a TensorHandle) -> Self {
        self.request.keys.lengths = Some(lengths);
        self
    }

    /// Packs the queries of all sequences into a batch of one. `offsets` starts with 0, and then has the
    /// end of each sequence. What follows the last is padding.
    pub fn query_offsets(mut self, offsets: &'a TensorHandle) -> Self {
        self.request.queries.offsets = Some(offsets);
        self
    }

    /// Packs the keys and values, as [`Attention::query_offsets`] does.
    pub fn key_offsets(mut self, offsets: &'a TensorHandle) -> Self {
        self.request.keys.offsets = Some(offsets);
        self
    }

    /// Takes the keys and values for caches of `[pages, heads, page size, dim]`. `table` has a row of
    /// page numbers for each sequence, of which those past its [length](Attention::key_lengths) may be
    /// anything. There is no backward pass through pages.
    pub fn pages(mut self, table: &'a TensorHandle) -> Self {
        self.request.pages = Some(table);
        self
    }

    /// Hides the keys where a tensor of `bool` is `false`. It broadcasts to
    /// `[batch, heads, queries, keys]`. Hidden values must still be finite: only lengths and offsets make
    /// padding.
    pub fn mask(mut self, mask: &'a TensorHandle) -> Self {
        self.request.mask = Some(mask);
        self
    }

    /// Adds a tensor of `f16`, `bf16` or `f32` to the scores. It broadcasts as a mask does, and gets no
    /// gradient.
    pub fn bias(mut self, bias: &'a TensorHandle) -> Self {
        self.request.bias = Some(bias);
        self
    }

    /// Drops each weight with this probability, rounded to a multiple of 2⁻¹⁶, and scales up the others.
    ///
    /// This call takes one block from the generator for each query of each head, unless the probability
    /// is 0 or invalid. So every pass of this builder drops the same weights. Another builder does so if
    /// it gets a clone of the generator as it was before.
    pub fn dropout(mut self, probability: f64, generator: &mut Generator) -> Self {
        let queries = self.request.query.shape().iter().take(3).product();
        let blocks = if probability <= 1.0 && probability > 0.0 { queries } else { 0 };
        self.request.dropout =
            (probability != 0.0).then(|| (probability, generator.reserve(blocks)));
        self
    }

    /// Makes the backward pass give the same bits on every run, as the forward pass always does. It is
    /// slower on Hopper, and changes nothing elsewhere.
    pub fn deterministic(mut self, is_on: bool) -> Self {
        self.request.is_deterministic = is_on;
        self
    }

    /// Forces a plan for the forward pass. It is an error if that cannot run it on this device.
    pub fn plan(mut self, plan: Plan) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Forces one for the backward pass.
    pub fn backward_plan(mut self, plan: Plan) -> Self {
        self.backward_plan = Some(plan);
        self
    }

    /// The plans that suit the forward pass on the operands' device, starting with the default one.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        Ok(Plan::candidates(&self.request.problem()?, Pass::Forward, self.request.query.device()))
    }

    /// Those that suit the backward pass.
    pub fn backward_plans(&self) -> Result<Vec<Plan>> {
        Ok(Plan::candidates(&self.request.problem()?, Pass::Backward, self.request.query.device()))
    }
}

impl<S, M, A, B> Attention<'_, S, M, A, B>
where
    S: Score + 'static,
    M: Mask + 'static,
    A: Argument<S> + Clone,
    B: Argument<M> + Clone,
{
    /// Queues the forward pass into a new contiguous tensor.
    pub fn run(&self, client: &ComputeClient) -> Result<TensorHandle> {
        let dtype = self.request.problem()?.dtype;
        let mut output = TensorHandle::empty(client, dtype, &self.request.output_shape()?)?;
        self.run_into(client, &mut output).map(|()| output)
    }

    /// Queues the forward pass into `output`, which may have any strides.
    pub fn run_into(&self, client: &ComputeClient, output: &mut TensorHandle) -> Result<()> {
        self.attend(client, output, None)
    }

    /// As [`Attention::run`], with the log-sum-exp.
    pub fn forward(&self, client: &ComputeClient) -> Result<Attended> {
        let (dtype, shape) = (self.request.problem()?.dtype, self.request.output_shape()?);
        let mut attended = Attended::empty(client, dtype, shape)?;
        self.forward_into(client, &mut attended).map(|()| attended)
    }

    /// As [`Attention::run_into`], with the log-sum-exp. Unless `attended` is from [`Attended::empty`],
    /// that goes by way of a copy.
    pub fn forward_into(&self, client: &ComputeClient, attended: &mut Attended) -> Result<()> {
        let Attended { output, log_sum_exp, denominators } = attended;
        self.request.problem()?;
        let shape = &self.request.output_shape()?[..3];
        self.request.check_output(
            ("log_sum_exp", log_sum_exp),
            (DType::F32, shape),
            &[],
            &[output],
        )?;
        let mut kept = match denominators.clone().filter(|it| it.shape()[..3] == *shape) {
            Some(kept) if kept.overlaps(log_sum_exp) => kept,
            _ => denominators::empty(client, shape)?,
        };
        self.attend(client, output, Some(&mut kept))?;
        let written = denominators::log_sum_exp(&kept)?;
        if !written.overlaps(log_sum_exp) {
            copy_into(client, &written, log_sum_exp)?;
        }
        *denominators = Some(kept);
        Ok(())
    }

    /// Queues the backward pass into new contiguous tensors. `attended` is from a forward pass with the
    /// same operands and options, and `d_output` is the gradient of its output.
    pub fn backward(
        &self,
        client: &ComputeClient,
        attended: &Attended,
        d_output: &TensorHandle,
    ) -> Result<Gradients> {
        let like =
            |operand: &TensorHandle| TensorHandle::empty(client, operand.dtype(), operand.shape());
        let Request { query, key, value, .. } = self.request;
        let mut gradients = Gradients { query: like(query)?, key: like(key)?, value: like(value)? };
        self.backward_into(client, attended, d_output, &mut gradients).map(|()| gradients)
    }

    /// As [`Attention::backward`], into tensors of any strides, such as views of one projection.
    pub fn backward_into(
        &self,
        client: &ComputeClient,
        Attended { output, log_sum_exp, denominators }: &Attended,
        d_output: &TensorHandle,
        Gradients { query, key, value }: &mut Gradients,
    ) -> Result<()> {
        let (request, problem) = (&self.request, self.request.problem()?);
        if problem.is_paged {
            return Err(Error::invalid_argument("pages", "a paged cache has no backward pass"));
        }
        let (dtype, shape) = (problem.dtype, request.output_shape()?);
        for (name, tensor, dtype, shape) in [
            ("output", output, dtype, &shape[..]),
            ("log_sum_exp", log_sum_exp, DType::F32, &shape[..3]),
            ("d_output", d_output, dtype, &shape[..]),
        ] {
            check::dtype(name, tensor, dtype)?;
            check::shape(name, tensor, shape)?;
        }
        let inputs = &[output, log_sum_exp, d_output];
        let check = |gradient, operand: &TensorHandle, earlier: &[&TensorHandle]| {
            request.check_output(gradient, (dtype, operand.shape()), inputs, earlier)
        };
        check(("gradients.query", query), request.query, &[])?;
        check(("gradients.key", key), request.key, &[query])?;
        check(("gradients.value", value), request.value, &[query, key])?;
        let job = Job::new(client, request, problem, self)?;
        if query.is_empty() || key.is_empty() {
            job.check_sequences(client)?;
            return [query, key, value].into_iter().try_for_each(|it| fill(client, it, 0));
        }
        let plan = Plan::resolve(self.backward_plan, &problem, Pass::Backward, client.info())?;
        let denominators = denominators.as_ref().filter(|it| it.shape()[..3] == shape[..3]);
        let (output, d_output) =
            (&aligned::input(client, output)?, &aligned::input(client, d_output)?);
        aligned::write(client, [query, key, value], |[d_query, d_key, d_value]| {
            let tensors =
                Backward { output, log_sum_exp, denominators, d_output, d_query, d_key, d_value };
            plan.backward(client, &job, tensors)
        })
    }

    fn attend(
        &self,
        client: &ComputeClient,
        output: &mut TensorHandle,
        denominators: Option<&mut TensorHandle>,
    ) -> Result<()> {
        let (request, problem) = (&self.request, self.request.problem()?);
        let shape = request.output_shape()?;
        request.check_output(("output", output), (problem.dtype, &shape), &[], &[])?;
        let job = Job::new(client, request, problem, self)?;
        if output.is_empty() || problem.keys.tokens == 0 {
            job.check_sequences(client)?;
            fill(client, output, 0)?;
            return denominators.map_or(Ok(()), |it| fill(client, it, f32::NEG_INFINITY));
        }
        let plan = Plan::resolve(self.plan, &problem, Pass::Forward, client.info())?;
        aligned::write(client, [output], |[output]| {
            plan.forward(client, &job, Outputs { output, denominators })
        })
    }
}

impl<S, M, A, B> Functions for Attention<'_, S, M, A, B>
where
    S: Score + 'static,
    M: Mask + 'static,
    A: Argument<S> + Clone,
    B: Argument<M> + Clone,
{
    type Score = S;
    type Mask = M;

    fn score(&self) -> Option<impl Argument<S>> {
        self.request.has_score_function.then(|| self.score.clone())
    }

    fn mask(&self) -> Option<impl Argument<M>> {
        self.request.mask_function.map(|_| self.mask.clone())
    }
}
