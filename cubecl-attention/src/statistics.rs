//! The three numbers that the backward pass needs of each query.
//!
//! With `P` for the weights and `dP` for their gradients, the scores' gradients are `P × (dP - delta)`.
//! A query's *delta* is its output times that output's gradient. Its *origin* and its *offset* give `P`
//! again, as `exp2((logit - origin) × factor + offset)`. The origin is 0 unless the logits are so large
//! that the offset alone would be too coarse, so a kernel can mostly skip it.
//!
//! They lie as the queries do, with each sequence padded to whole slots, in *chunks* of 64 queries: first
//! the offsets, then the deltas, and then the origins.

use core::f32::consts::LOG2_E;

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_tiles::{load_or_zero, rows};

use crate::denominators::Denominator;
use crate::functions::Functions;
use crate::job::{Backward, Job};
use crate::kernels::cube_of;
use crate::problem::Problem;
use crate::sequences::{Sequences, Span};

/// The queries in a slot. Blocks of queries must divide it.
pub(crate) const SLOT: u32 = 128;
pub(crate) const CHUNK: usize = 64;
pub(crate) const KINDS: usize = 3;
/// From this score on, a query gets an origin. Below it, an offset's rounding is under 2⁻¹⁶.
const COARSE: f32 = 128.0;
/// The units that share a query while its delta is summed.
const SHARERS: usize = 4;

#[cube]
#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Offset,
    Delta,
    Origin,
}

#[cube]
impl Statistic {
    /// Where this number of a [padded](Padding::index) query is. The four columns that a unit has of a
    /// fragment lie side by side.
    pub fn place(self, query: usize) -> usize {
        let within = query % 8 / 2 * 4 + query % 16 / 8 * 2 + query % 2;
        (query / CHUNK * KINDS + self as usize) * CHUNK + query % CHUNK / 16 * 16 + within
    }

    /// This number for each of the unit's two rows of a fragment, which are these padded queries.
    pub fn of_rows(self, statistics: &[Line<f32>], queries: [usize; 2]) -> Fragment<f32> {
        rows::from_rows(queries.map(|query| {
            let line = load_or_zero(statistics, self.place(query) / 4, true);
            let [even, odd] = [0, 1].map(|at| select(query % 16 < 8, line[at], line[at + 2]));
            select(query % 2 == 0, even, odd)
        }))
    }

    /// This number for each column of a fragment, in a block that starts at this padded query.
    pub fn of_columns(
        self,
        statistics: &[Line<f32>],
        first: usize,
        fragment: usize,
    ) -> Fragment<f32> {
        let block = (first / CHUNK * KINDS * CHUNK + first % CHUNK) / 4 + UNIT_POS as usize % 4;
        rows::from_columns(
            load_or_zero(statistics, block + self.place(16 * fragment) / 4, true).to_array(),
        )
    }
}

/// Numbers the queries of all heads, with their padding.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Padding {
    /// The sizes of the queries' batch and head axes, and the slots of each entry along them.
    batches: u32,
    heads: u32,
    slots: u32,
}

impl Padding {
    pub fn new(problem: &Problem) -> Self {
        let (batches, slots) = problem.queries.slots(problem.sequences, SLOT as usize);
        Self { batches: batches as u32, heads: problem.heads as u32, slots: slots as u32 }
    }

    /// How many there are.
    pub fn queries(self) -> usize {
        [self.batches, self.heads, self.slots, SLOT].iter().map(|&it| it as usize).product()
    }
}

#[cube]
impl Padding {
    pub fn index(self, sequences: Sequences<'_>, sequence: u32, head: u32, query: u32) -> usize {
        let slot = match sequences.queries.offsets {
            None => (sequence * self.heads + head) * self.slots,
            Some(_) => head * self.slots + sequences.queries.first_slot(sequence, SLOT),
        };
        slot as usize * SLOT as usize + query as usize
    }

    /// The sequence's queries, the head and the query that have this index.
    pub fn locate(self, sequences: Sequences<'_>, index: usize) -> (Span, u32, u32) {
        let (slot, slots, heads) =
            ((index / SLOT as usize) as u32, self.slots.max(1), self.heads.max(1));
        let (batch, head) = (slot / slots / heads, slot / slots % heads);
        let (sequence, top) =
            sequences.queries.locate(batch * slots + slot % slots, SLOT, sequences.count);
        (sequences.queries.span(sequence, sequences.count), head, top + index as u32 % SLOT)
    }
}

/// Queues the statistics into a new tensor of `[lines, 4]`, and the check of the sequences. If there are
/// `sums`, with as many for each padded query, it sets them to zero.
pub(crate) fn prepare<F: Functions>(
    client: &ComputeClient,
    job: &Job<F>,
    tensors: &Backward,
    sums: Option<&mut TensorHandle>,
) -> Result<TensorHandle> {
    let (problem, padding) = (&job.problem, Padding::new(&job.problem));
    let (queries, cube) = (padding.queries(), cube_of(client.info(), SHARERS * CHUNK));
    let mut statistics = TensorHandle::empty(client, DType::F32, &[queries * KINDS / 4, 4])?;
    let sum_lines = sums.as_ref().map_or(0, |sums| sums.len() / queries / 4);
    measure::launch(
        client,
        Grid::linear_cubes(queries * SHARERS / cube.x as usize, cube).with_dependent_launch(),
        [tensors.output.lines(problem.width()), tensors.d_output.lines(problem.width())],
        (tensors.log_sum_exp, tensors.denominators, job.unit()),
        &mut statistics,
        sums.map(|sums| sums.lines_mut(4)),
        (job.sequences(), padding),
        (problem.value_dim / problem.width(), sum_lines),
        problem.dtype,
    )?;
    Ok(statistics)
}

/// `lines` are those of a query's output, and those of its sums.
#[cube(launch, fused_math)]
fn measure<T: Float>(
    outputs: [&Tensor<Line<T>>; 2],
    (log_sum_exp, denominators, logit_unit): (&Tensor<f32>, Option<&Tensor<f32>>, f32),
    statistics: &mut [f32],
    sums: Option<&mut [Line<f32>]>,
    (sequences, padding): (Sequences<'_>, Padding),
    #[comptime] lines: (usize, usize),
    #[define(T)] _dtype: DType,
) {
    wait_for_previous_launch();
    start_next_launch();
    sequences.check();
    let (unit, units) = (UNIT_POS as usize, CUBE_DIM as usize);
    // From the last query to the first, which the next kernel then finds in the cache.
    let Some(first) = (statistics.len() / KINDS).checked_sub((CUBE_POS + 1) * (units / SHARERS))
    else {
        return;
    };
    let (span, head, top) = padding.locate(sequences, first);
    let query = top + UNIT_POS / SHARERS as u32;
    let mut share = 0.0;
    #[unroll]
    for turn in 0..lines.0.div_ceil(SHARERS) {
        let line = turn * SHARERS + unit % SHARERS;
        let exists = (query < span.len) & (line < lines.0);
        let [output, d_output] = outputs.map(|tensor| {
            load_or_zero(tensor, span.line(tensor, head, query) + line, exists).cast::<f32>()
        });
        share += output.dot(d_output);
    }
    if let Some(sums) = sums {
        #[unroll]
        for turn in 0..lines.1 / SHARERS {
            sums[first * lines.1 + turn * units + unit] = Line::splat(0.0, 4);
        }
    }
    let mut shares = SharedMemory::<[f32; SHARERS]>::new(units / SHARERS);
    shares[unit / SHARERS][unit % SHARERS] = share;
    sync_cube();
    let padded = first + unit / SHARERS;
    if unit % SHARERS == 0 {
        statistics[Statistic::Delta.place(padded)] = shares[unit / SHARERS].iter().sum();
    } else if unit % SHARERS == 1 {
        let exists = query < span.len;
        let log = if exists {
            log_sum_exp[span.index(log_sum_exp, head, query)]
        } else {
            f32::NEG_INFINITY
        };
        let kept = denominators
            .map(|it| Denominator::load(it, (span.index(it, head, query), exists), logit_unit));
        let (origin, offset) = origin_and_offset(log, kept, logit_unit);
        statistics[Statistic::Origin.place(padded)] = origin;
        statistics[Statistic::Offset.place(padded)] = offset;
    }
}

#[cube(strict_math)]
fn origin_and_offset(log_sum_exp: f32, kept: Option<Denominator>, unit: f32) -> (f32, f32) {
    if log_sum_exp == f32::NEG_INFINITY {
        return (0.0, f32::NEG_INFINITY);
    }
    if log_sum_exp.abs() < COARSE {
        return (0.0, -LOG2_E * log_sum_exp);
    }
    // The caller may have replaced the log-sum-exp, as when the keys are shared among devices.
    if let Some(kept) = kept
        && (kept.log_sum_exp() - log_sum_exp).abs() <= 2.0 * f32::EPSILON * log_sum_exp.abs()
    {
        return (kept.max, -kept.sum.log2());
    }
    (log_sum_exp / unit, 0.0)
}
