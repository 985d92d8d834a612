//! A case's seeded data, and its call on a device.

use cubecl::attention::{Attended, Attention, Gradients, Mask, Plan, Score};
use cubecl::prelude::*;
use cubecl::random::Generator;
use cubecl::{Argument, Result};
use cubecl_std::testing::{Rng, round_to, upload_f64};

use crate::case::{Case, Side};
use crate::functions::{Changer, ChangerLaunch, Masker, MaskerLaunch, Pattern, slope};
use crate::storage::{Array, Order, Stored};

/// The data on the host. Whatever no sequence has is NaN.
#[derive(Clone)]
pub struct Inputs {
    pub query: Array,
    pub key: Array,
    pub value: Array,
    pub d_output: Array,
    pub mask: Option<Array>,
    pub bias: Option<Array>,
    pub documents: Vec<u32>,
    pub generator: Generator,
}

impl Inputs {
    pub fn new(case: &Case) -> Self {
        let rng = &mut Rng::new(case.seed);
        let [query, key, value, d_output] = [0, 1, 2, 3].map(|index| operand(case, index, rng));
        let mask = case.mask.map(|axes| {
            let mut mask = Array::full(case.pairs(axes), 0.0);
            mask.values.fill_with(|| f64::from(rng.below(3) != 0));
            mask
        });
        let bias = case.bias.map(|(dtype, axes)| {
            let mut bias = Array::full(case.pairs(axes), 0.0);
            let lives = |side: &Side, batch: usize, token: usize| {
                (0..case.sequences).any(|sequence| {
                    let span = side.span(sequence);
                    (!axes[0] || case.queries.span(sequence).batch == batch)
                        && (span.start..span.start + span.len).contains(&token)
                })
            };
            bias.update(|[batch, _, query, key], _| {
                let is_used = (!axes[2] || lives(&case.queries, batch, query))
                    && (!axes[3] || lives(&case.keys, batch, key));
                if is_used { round_to(dtype, rng.unit() * 4.0 - 2.0) } else { f64::NAN }
            });
            bias
        });
        let mut document = 0;
        let documents = (0..case.queries.tokens.max(case.keys.tokens)).map(|_| {
            document += u32::from(rng.below(40) == 0);
            document
        });
        let documents = documents.collect();
        // The blocks' numbers carry into the counter's second word.
        let generator = Generator::new(rng.bits()).with_offset((1 << 32) - 20);
        let mut inputs = Self { query, key, value, d_output, mask, bias, documents, generator };
        case.edit.inspect(|edit| edit(&mut inputs));
        inputs
    }
}

/// The queries, keys, values or the output's gradient.
fn operand(case: &Case, index: usize, rng: &mut Rng) -> Array {
    let mut array = Array::full(case.shapes()[index], f64::NAN);
    let side = if matches!(index, 1 | 2) { &case.keys } else { &case.queries };
    // Scores then spread by about 1, so that each key matters, and no two weigh alike.
    let mut random = || match (rng.unit() * 2.0 - 1.0, index < 2) {
        (uniform, true) if case.is_exact => (uniform * 4.0).round(),
        (uniform, true) => round_to(case.dtype, uniform * 1.7),
        (uniform, false) => round_to(case.dtype, uniform),
    };
    for span in (0..case.sequences).map(|sequence| side.span(sequence)) {
        for head in 0..array.shape[1] {
            for token in span.start..span.start + span.len {
                array.row_mut([span.batch, head, token]).fill_with(&mut random);
            }
        }
    }
    if let Order::Broadcast(axis) = case.orders[index] {
        let source = array.clone();
        array.update(|mut at, _| {
            at[axis] = 0;
            source.row([at[0], at[1], at[2]])[at[3]]
        });
    }
    array
}

/// The keys and values on shuffled pages, among others that hold NaN, and the table of pages.
fn paginate(case: &Case, inputs: &Inputs, size: usize) -> ([Array; 2], Vec<f64>) {
    let (rng, width) = (&mut Rng::new(!case.seed), case.keys.tokens.div_ceil(size));
    let count = case.sequences * width + 2;
    let mut free = Vec::from_iter(0..count);
    let mut caches = [case.dim, case.value_dim]
        .map(|dim| Array::full([count, case.key_heads, size, dim], f64::NAN));
    let junk = [-1.0, count as f64, i32::MAX.into(), i32::MIN.into(), 0.0];
    let mut table = Vec::from_iter((0..case.sequences * width).map(|_| rng.pick(&junk)));
    for sequence in 0..case.sequences {
        let len = case.keys.span(sequence).len;
        for place in 0..len.div_ceil(size) {
            let page = free.swap_remove(rng.below(free.len()));
            table[sequence * width + place] = page as f64;
            for (cache, source) in caches.iter_mut().zip([&inputs.key, &inputs.value]) {
                for head in 0..case.key_heads {
                    for key in place * size..len.min((place + 1) * size) {
                        let row = source.row([sequence, head, key]);
                        cache.row_mut([page, head, key % size]).copy_from_slice(row);
                    }
                }
            }
        }
    }
    (caches, table)
}

/// The data on a device.
pub struct Call<'a> {
    case: &'a Case,
    generator: Generator,
    operands: [TensorHandle; 3],
    /// The offsets and lengths of the queries, and those of the keys.
    lists: [Option<TensorHandle>; 4],
    pages: Option<TensorHandle>,
    mask: Option<TensorHandle>,
    bias: Option<TensorHandle>,
    slopes: Buffer<f32>,
    lengths: Buffer<u32>,
    documents: Buffer<u32>,
}

/// A pass with its tensors.
pub enum Pass<'a> {
    Output(&'a mut TensorHandle),
    Forward(&'a mut Attended),
    Backward(&'a Attended, &'a TensorHandle, &'a mut Gradients),
}

impl<'a> Call<'a> {
    pub fn new(client: &ComputeClient, case: &'a Case, inputs: &Inputs) -> Result<Self> {
        let store = |dtype, data: &Array, index: usize| {
            Stored::input(client, dtype, data, case.orders[index]).map(|it| it.tensor)
        };
        let paged = case.page_size.map(|size| paginate(case, inputs, size));
        let [key, value] =
            paged.as_ref().map_or([&inputs.key, &inputs.value], |it| it.0.each_ref());
        let pages = paged.as_ref().map(|(_, table)| {
            upload_f64(client, DType::I32, table, &[case.sequences, table.len() / case.sequences])
        });
        let list = |list: &Option<Vec<usize>>, dtype| {
            let values = list.as_ref().map(|it| Vec::from_iter(it.iter().map(|&it| it as f64)));
            values.map(|it| upload_f64(client, dtype, &it, &[it.len()])).transpose()
        };
        let pairs = |dtype, data: &Array| {
            Stored::input(client, dtype, data, case.orders[0].unshared()).map(|it| it.tensor)
        };
        let bias = case.bias.zip(inputs.bias.as_ref()).map(|((dtype, _), it)| pairs(dtype, it));
        let lengths = (0..case.sequences)
            .flat_map(|index| [&case.queries, &case.keys].map(|it| it.span(index).len as u32));
        Ok(Self {
            case,
            generator: inputs.generator.clone(),
            operands: [
                store(case.dtype, &inputs.query, 0)?,
                store(case.dtype, key, 1)?,
                store(case.dtype, value, 2)?,
            ],
            lists: [
                list(&case.queries.offsets, DType::I32)?,
                list(&case.queries.lengths, DType::U32)?,
                list(&case.keys.offsets, DType::U32)?,
                list(&case.keys.lengths, DType::I32)?,
            ],
            pages: pages.transpose()?,
            mask: inputs.mask.as_ref().map(|it| pairs(DType::Bool, it)).transpose()?,
            bias: bias.transpose()?,
            slopes: client.upload(&Vec::from_iter((0..case.heads).map(slope)))?,
            lengths: client.upload(&Vec::from_iter(lengths))?,
            documents: client.upload(&inputs.documents)?,
        })
    }

    /// Those of the forward pass, and those of the backward pass.
    pub fn plans(&self) -> Result<[Vec<Plan>; 2]> {
        self.with(None, |it| it.plans())
    }

    pub fn run(&self, client: &ComputeClient, plan: Option<Plan>, pass: Pass) -> Result<()> {
        self.with(plan, |it| it.run(client, pass))
    }

    fn with<T>(&self, plan: Option<Plan>, then: impl FnOnce(&dyn Built) -> T) -> T {
        let (case, [query, key, value]) = (self.case, &self.operands);
        let mut it = Attention::new(query, key, value)
            .causal(case.is_causal)
            .alignment(case.alignment)
            .deterministic(case.is_deterministic);
        it = plan.into_iter().fold(it, |it, plan| it.plan(plan).backward_plan(plan));
        it = case.scale.into_iter().fold(it, Attention::scale);
        it = case.window.into_iter().fold(it, |it, (before, after)| it.window(before, after));
        it = case.dropout.into_iter().fold(it, |it, p| it.dropout(p, &mut self.generator.clone()));
        it = self.lists[0].iter().fold(it, Attention::query_offsets);
        it = self.lists[1].iter().fold(it, Attention::query_lengths);
        it = self.lists[2].iter().fold(it, Attention::key_offsets);
        it = self.lists[3].iter().fold(it, Attention::key_lengths);
        it = self.pages.iter().fold(it, Attention::pages);
        it = self.mask.iter().fold(it, Attention::mask);
        it = self.bias.iter().fold(it, Attention::bias);

        let (slopes, lengths, documents) = (&self.slopes, &self.lengths, &self.documents);
        let score = |change| ChangerLaunch { slopes, lengths, change };
        let mask = |pattern| MaskerLaunch { documents, pattern };
        match (case.change, case.pattern) {
            (None, None) => then(&it),
            (Some(change), None) => then(&it.score_function::<Changer, _>(score(change))),
            (None, Some(Pattern::PerHead)) => {
                then(&it.mask_function::<Masker<true>, _>(mask(Pattern::PerHead)))
            }
            (None, Some(pattern)) => then(&it.mask_function::<Masker<false>, _>(mask(pattern))),
            (Some(change), Some(pattern)) => then(
                &it.score_function::<Changer, _>(score(change))
                    .mask_function::<Masker<true>, _>(mask(pattern)),
            ),
        }
    }
}

/// An [`Attention`] with any functions.
trait Built {
    fn plans(&self) -> Result<[Vec<Plan>; 2]>;

    fn run(&self, client: &ComputeClient, pass: Pass) -> Result<()>;
}

impl<S, M, A, B> Built for Attention<'_, S, M, A, B>
where
    S: Score + 'static,
    M: Mask + 'static,
    A: Argument<S> + Clone,
    B: Argument<M> + Clone,
{
    fn plans(&self) -> Result<[Vec<Plan>; 2]> {
        Ok([Attention::plans(self)?, self.backward_plans()?])
    }

    fn run(&self, client: &ComputeClient, pass: Pass) -> Result<()> {
        match pass {
            Pass::Output(output) => self.run_into(client, output),
            Pass::Forward(attended) => self.forward_into(client, attended),
            Pass::Backward(attended, d_output, gradients) => {
                self.backward_into(client, attended, d_output, gradients)
            }
        }
    }
}
