//! A checked call on its way to a kernel.

use cubecl::Argument;
use cubecl_runtime::{ComputeClient, DType, Grid, Result, TensorHandle};

use crate::aligned;
use crate::dropout::Dropout;
use crate::functions::Functions;
use crate::options::Alignment;
use crate::problem::{Extent, Problem};
use crate::request::{Ragged, Request};
use crate::rules::{BiasLaunch, Rules, RulesLaunch};
use crate::sequences::{self, PagesLaunch, Sequences, SequencesLaunch, Side, SideLaunch};
use crate::survey::Findings;
use crate::sweep::{Route, Shape};

/// The scales that can be folded into the exponential, without that product overflowing or vanishing.
const FOLDED_SCALES: core::ops::Range<f32> = 1e-20..1e20;

/// A call whose tensors are as kernels take them.
pub(crate) struct Job<'a, F> {
    pub problem: Problem,
    pub query: TensorHandle,
    pub key: TensorHandle,
    pub value: TensorHandle,
    pub scale: f32,
    request: &'a Request<'a>,
    functions: &'a F,
    /// The offsets and the lengths of the queries, and those of the keys.
    lists: [[Option<TensorHandle>; 2]; 2],
    pages: Option<TensorHandle>,
    mask: Option<TensorHandle>,
    bias: Option<TensorHandle>,
}

/// What a forward kernel writes: `[batch, heads, queries, value_dim]`, and its
/// [denominators](crate::denominators).
///
/// If the keys are split, the output holds `f32`, and both have a whole batch for each part in turn.
pub(crate) struct Outputs<'a> {
    pub output: &'a mut TensorHandle,
    pub denominators: Option<&'a mut TensorHandle>,
}

/// What a backward kernel reads beside the operands, and what it writes.
pub(crate) struct Backward<'a> {
    pub output: &'a TensorHandle,
    pub log_sum_exp: &'a TensorHandle,
    pub denominators: Option<&'a TensorHandle>,
    pub d_output: &'a TensorHandle,
    pub d_query: &'a mut TensorHandle,
    pub d_key: &'a mut TensorHandle,
    pub d_value: &'a mut TensorHandle,
}

impl<'a, F: Functions> Job<'a, F> {
    pub fn new(
        client: &ComputeClient,
        request: &'a Request<'a>,
        problem: Problem,
        functions: &'a F,
    ) -> Result<Self> {
        let list = |tensor: Option<&TensorHandle>| {
            tensor.map(|it| cubecl_std::contiguous(client, it)?.reinterpret(DType::I32)).transpose()
        };
        let lists = |side: Ragged| Result::<_>::Ok([list(side.offsets)?, list(side.lengths)?]);
        let mut scores = request.output_shape()?;
        scores[3] = problem.keys.tokens;
        let broadcast = |tensor: Option<&TensorHandle>| tensor.map(|it| it.broadcast(&scores));
        Ok(Self {
            problem,
            query: aligned::input(client, request.query)?,
            key: aligned::input(client, request.key)?,
            value: aligned::input(client, request.value)?,
            scale: request.scale.unwrap_or((request.query.shape()[3] as f64).powf(-0.5) as f32),
            request,
            functions,
            lists: [lists(request.queries)?, lists(request.keys)?],
            pages: list(request.pages)?,
            mask: broadcast(request.mask).transpose()?,
            bias: broadcast(request.bias).transpose()?,
        })
    }

    /// The panels and blocks of this shape. If there is a mask, this queues its survey.
    pub fn route(&self, client: &ComputeClient, shape: Shape) -> Result<Route> {
        let route = Route::new(&self.problem, shape);
        let findings = self.problem.has_mask.then(|| Findings::new(client, self, &route));
        Ok(Route { findings: findings.transpose()?, ..route })
    }

    /// The buffers in [`Job::rules`]. Those of the user's functions are unknown, and taken to be two each.
    pub fn rule_buffers(&self) -> usize {
        let tensors = self.lists.iter().flatten().chain([&self.pages, &self.mask, &self.bias]);
        let functions = [self.request.has_score_function, self.request.mask_function.is_some()];
        tensors.flatten().count() + 2 * functions.iter().filter(|&&it| it).count()
    }

    fn folds_scale(&self) -> bool {
        !self.problem.changes_scores && FOLDED_SCALES.contains(&self.scale)
    }

    /// As [`Rules::unit`].
    pub fn unit(&self) -> f32 {
        if self.folds_scale() { self.scale } else { 1.0 }
    }

    /// Queues the check of the lengths, offsets and pages, for a call that runs no other kernel.
    pub fn check_sequences(&self, client: &ComputeClient) -> Result<()> {
        if !self.problem.queries.is_ragged && !self.problem.keys.is_ragged {
            return Ok(());
        }
        sequences::check_alone::launch(
            client,
            Grid::linear(self.problem.sequences),
            self.sequences(),
        )
    }

    /// What to pass for a kernel's [`Sequences`].
    pub fn sequences(&self) -> impl Argument<Sequences<'static>> {
        let (problem, cache) = (&self.problem, self.key.shape());
        let pages = self.pages.as_ref().map(|table| PagesLaunch {
            table,
            width: table.shape()[1] as u32,
            count: cache[0].min(i32::MAX as usize) as u32,
            size: cache[2] as u32,
        });
        SequencesLaunch {
            count: problem.sequences as u32,
            queries: side(problem.queries, &self.lists[0]),
            keys: side(problem.keys, &self.lists[1]),
            pages,
            before: problem.window.0.map(|it| it as i32),
            after: problem.window.1.map(|it| it as i32),
            aligns_ends: self.request.alignment == Alignment::End,
        }
    }

    /// What to pass for a kernel's [`Rules`].
    pub fn rules(&self) -> impl Argument<Rules<'static, F::Score, F::Mask>> {
        let problem = &self.problem;
        let bias = self.bias.as_ref().map(|bias| {
            let of = |dtype| (bias.dtype() == dtype).then_some(bias);
            BiasLaunch { single: of(DType::F32), half: of(DType::F16), brain: of(DType::BF16) }
        });
        let dropout = self.request.dropout.map(|(probability, philox)| {
            Dropout::new(probability, philox, problem.heads, problem.queries.tokens)
        });
        RulesLaunch {
            sequences: self.sequences(),
            heads: problem.heads as u32,
            group: problem.group() as u32,
            scale: self.scale,
            folds_scale: self.folds_scale(),
            score: self.functions.score(),
            bias,
            mask: self.functions.mask(),
            mask_tensor: self.mask.as_ref(),
            dropout,
        }
    }
}

fn side(
    extent: Extent,
    [offsets, lengths]: &[Option<TensorHandle>; 2],
) -> impl Argument<Side<'static>> {
    SideLaunch {
        tokens: extent.tokens as u32,
        offsets: offsets.as_ref(),
        lengths: lengths.as_ref(),
    }
}
