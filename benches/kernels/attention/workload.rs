//! One attention problem: its name, its operands and our call.

use cubecl::Argument;
use cubecl::attention::{Attended, Attention, Dual, Gradients, Mask, Plan, Position, Score};
use cubecl::prelude::*;
use cubecl::random::{Generator, random_normal_into};

use crate::harness::seeded;

pub const CAP: f32 = 50.0;

/// The tokens in a page.
const PAGE: usize = 16;

#[cube(operation(SoftCap: Score), fast_math)]
fn soft_cap(score: Dual, _at: Position) -> Dual {
    (score * (1.0 / CAP)).tanh() * CAP
}

/// Shows a query the keys of its own document.
#[cube(launch)]
struct SameDocument<'a> {
    documents: &'a [u32],
    tokens: usize,
}

#[cube]
impl Mask for SameDocument<'_> {
    const VARIES_BY_HEAD: bool = false;

    fn apply(&self, at: Position) -> bool {
        let start = at.batch * self.tokens;
        self.documents[start + at.query] == self.documents[start + at.key]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// With the log-sum-exp, as in training.
    Forward,
    Backward,
    /// One query for each sequence.
    Decode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Plain,
    Causal,
    SoftCap,
    /// Causal within each document.
    Documents,
}

/// How we compute a workload.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Default,
    Forced(Plan),
    Deterministic,
    /// A product, a softmax and a product.
    Composed,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub stage: Stage,
    pub rule: Rule,
    pub dtype: DType,
    /// The batch, the heads of the queries, the keys and the dim.
    pub shape: [usize; 4],
    pub key_heads: usize,
    pub is_paged: bool,
}

pub struct Operands {
    pub query: TensorHandle,
    pub key: TensorHandle,
    pub value: TensorHandle,
    pub attended: Attended,
    /// For a backward pass, the gradient of the output and those of the operands.
    pub gradients: Option<(TensorHandle, Gradients)>,
    documents: Option<TensorHandle>,
    key_lengths: Option<TensorHandle>,
    pages: Option<TensorHandle>,
}

impl Workload {
    pub fn new(stage: Stage, shape: [usize; 4]) -> Self {
        let (rule, dtype) = (Rule::Plain, DType::BF16);
        Self { stage, rule, dtype, shape, key_heads: shape[1], is_paged: false }
    }

    pub fn name(&self) -> String {
        let Self { dtype, shape: [batch, heads, keys, dim], key_heads, .. } = *self;
        let dtype = if dtype == DType::BF16 { String::new() } else { format!("{dtype} ") };
        let start = match self.stage {
            Stage::Forward => format!("attention {dtype}{batch}x{heads}"),
            Stage::Backward => format!("attention backward {dtype}{batch}x{heads}"),
            Stage::Decode => format!("decode {dtype}{batch}x{heads}/{key_heads}"),
        };
        let rule = match self.rule {
            Rule::Plain => "",
            Rule::Causal => " causal",
            Rule::SoftCap => " soft cap",
            Rule::Documents => " documents",
        };
        format!("{start}x{keys}x{dim}{rule}{}", if self.is_paged { " / paged" } else { "" })
    }

    pub fn is_causal(&self) -> bool {
        matches!(self.rule, Rule::Causal | Rule::Documents)
    }

    /// A causal mask counts half of the operations, and a backward pass 2.5 times as many.
    pub fn flops(&self) -> usize {
        let [_, heads, _, dim] = self.shape;
        let pairs: usize = self.document_lengths().iter().map(|length| length * length).sum();
        let each = if self.stage == Stage::Backward { 10 } else { 4 };
        each * heads * pairs * dim / if self.is_causal() { 2 } else { 1 }
    }

    /// Those of the keys and values.
    pub fn cache_bytes(&self) -> usize {
        let [batch, _, keys, dim] = self.shape;
        2 * batch * self.key_heads * keys * dim * self.dtype.size()
    }

    /// The documents that fill one sequence after another. Under other rules each sequence is one.
    pub fn document_lengths(&self) -> Vec<usize> {
        let [batch, _, tokens, _] = self.shape;
        if self.rule != Rule::Documents {
            return vec![tokens; batch];
        }
        let (mut below, mut lengths) = (seeded(3), Vec::new());
        for mut left in vec![tokens; batch] {
            while left > 0 {
                let length = left.min(tokens / 32 + below(tokens / 2));
                lengths.push(length);
                left -= length;
            }
        }
        lengths
    }

    /// The document of each token of the batch.
    pub fn documents(&self) -> Vec<u32> {
        let lengths = (0..).zip(self.document_lengths());
        lengths.flat_map(|(document, length)| std::iter::repeat_n(document, length)).collect()
    }

    /// The shuffled pages of each sequence.
    pub fn page_table(&self) -> Vec<u32> {
        let [batch, _, keys, _] = self.shape;
        let (mut below, mut pages) = (seeded(5), Vec::from_iter(0..(batch * keys / PAGE) as u32));
        (1..pages.len()).for_each(|last| pages.swap(last, below(last + 1)));
        pages
    }

    /// Operands whose floats are not set yet.
    pub fn allocate(&self, client: &ComputeClient) -> cubecl::Result<Operands> {
        let [batch, heads, keys, dim] = self.shape;
        let is_decode = self.stage == Stage::Decode;
        let query_shape = [batch, heads, if is_decode { 1 } else { keys }, dim];
        let page = if self.is_paged { PAGE } else { keys };
        let key_shape = [batch * keys / page, self.key_heads, page, dim];
        let like_query = || TensorHandle::empty(client, self.dtype, &query_shape);
        let like_key = || TensorHandle::empty(client, self.dtype, &key_shape);
        let gradients = || -> cubecl::Result<_> {
            let gradients =
                Gradients { query: like_query()?, key: like_key()?, value: like_key()? };
            Ok((like_query()?, gradients))
        };
        let documents = || TensorHandle::upload(client, &self.documents(), &[batch * keys]);
        let key_lengths = || TensorHandle::upload(client, &vec![keys as u32; batch], &[batch]);
        let pages = || TensorHandle::upload(client, &self.page_table(), &[batch, keys / PAGE]);

        Ok(Operands {
            query: like_query()?,
            key: like_key()?,
            value: like_key()?,
            attended: Attended::empty(client, self.dtype, query_shape)?,
            gradients: (self.stage == Stage::Backward).then(gradients).transpose()?,
            documents: (self.rule == Rule::Documents).then(documents).transpose()?,
            key_lengths: is_decode.then(key_lengths).transpose()?,
            pages: self.is_paged.then(pages).transpose()?,
        })
    }

    /// Gives the inputs normally distributed values, and a backward pass its forward one.
    pub fn prepare(
        &self,
        client: &ComputeClient,
        generator: &mut Generator,
        operands: &mut Operands,
    ) -> cubecl::Result<()> {
        let Operands { query, key, value, gradients, .. } = operands;
        for input in [query, key, value].into_iter().chain(gradients.as_mut().map(|it| &mut it.0)) {
            random_normal_into(client, generator, input, 0.0, 1.0)?;
        }
        if self.stage == Stage::Backward {
            Self { stage: Stage::Forward, ..*self }.run(client, operands, Method::Default)?;
        }
        Ok(())
    }

    pub fn run(
        &self,
        client: &ComputeClient,
        operands: &Operands,
        method: Method,
    ) -> cubecl::Result<()> {
        let call = Attention::new(&operands.query, &operands.key, &operands.value);
        let call = operands.key_lengths.iter().fold(call, Attention::key_lengths);
        let call = operands.pages.iter().fold(call, Attention::pages).causal(self.is_causal());
        let call = match method {
            Method::Default => call,
            Method::Forced(plan) => call.plan(plan).backward_plan(plan),
            Method::Deterministic => call.deterministic(true),
            #[cfg(all(feature = "matmul", feature = "reduce"))]
            Method::Composed => return super::composed::run(client, operands),
            #[cfg(not(all(feature = "matmul", feature = "reduce")))]
            Method::Composed => {
                let reason = "it needs the features `matmul` and `reduce`";
                return Err(cubecl::Error::Unsupported(reason.into()));
            }
        };
        if let Some(documents) = &operands.documents {
            let mask = SameDocumentLaunch { documents, tokens: self.shape[2] };
            self.queue(client, call.mask_function(mask), operands)
        } else if self.rule == Rule::SoftCap {
            self.queue(client, call.score_function(SoftCap), operands)
        } else {
            self.queue(client, call, operands)
        }
    }

    fn queue<S: Score + 'static, M: Mask + 'static>(
        &self,
        client: &ComputeClient,
        call: Attention<S, M, impl Argument<S> + Clone, impl Argument<M> + Clone>,
        operands: &Operands,
    ) -> cubecl::Result<()> {
        let mut attended = operands.attended.clone();
        match (self.stage, operands.gradients.clone()) {
            (Stage::Backward, Some((d_output, mut gradients))) => {
                call.backward_into(client, &attended, &d_output, &mut gradients)
            }
            (Stage::Decode, _) => call.run_into(client, &mut attended.output),
            _ => call.forward_into(client, &mut attended),
        }
    }
}
