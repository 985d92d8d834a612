//! The right results in `f64`, and how far rounding may move each.
//!
//! A kernel may round each weight and each score's gradient to the operands' type once, and each result
//! once, and does all else in `f32`. The errors of a sum's terms are independent, so they add as squares.
//! That keeps the slack far below what one key contributes, however many there are.

use cubecl::DType;
use cubecl::attention::{Alignment, Position};
use cubecl::random::{Generator, philox4x32};
use cubecl_std::testing::round_to;

use crate::case::Case;
use crate::inputs::Inputs;
use crate::storage::Array;

/// The greatest relative error of a rounding to `f32`.
const SINGLE: f64 = f32::EPSILON as f64 / 2.0;
/// The slack, in roots of the summed squares of the terms' greatest errors. It is over 7 deviations.
const SPREAD: f64 = 4.0;

pub struct Expected {
    pub right: Array,
    pub slack: Array,
}

pub struct Reference {
    pub output: Expected,
    pub log_sum_exp: Expected,
    /// They follow from the output as it is rounded, which is what a backward pass gets.
    pub gradients: [Expected; 3],
}

/// A key that a query sees.
struct Pair {
    /// Along the token axis.
    key: usize,
    score: f64,
    /// That of the score by the product.
    derivative: f64,
    /// What dropout multiplies the weight by.
    kept: f64,
    /// How far the score may be off.
    noise: f64,
}

/// The greatest relative error of a rounding to a type, and the greatest absolute one near zero.
pub fn rounding(dtype: DType) -> (f64, f64) {
    match dtype {
        DType::F16 => (2f64.powi(-11), 2f64.powi(-25)),
        DType::BF16 => (2f64.powi(-8), 1e-37),
        _ => (SINGLE, 1e-37),
    }
}

/// The 16 bits that decide about a pair, whose query has this row among those of all heads.
pub fn dropout_bits(generator: &Generator, first_row: usize, query: usize, key: usize) -> u32 {
    let block = generator.offset().wrapping_add((first_row + (query & !8)) as u64);
    let counter = [block as u32, (block >> 32) as u32, (key / 16 * 4 + key % 8 / 2) as u32, 0];
    let words = philox4x32(counter, [generator.seed() as u32, (generator.seed() >> 32) as u32]);
    words[key / 8 % 2 * 2 + query / 8 % 2] >> (key % 2 * 16) & 0xffff
}

// Iterators would make these inner loops several times slower in a debug build.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (mut sum, mut index, len) = (0.0, 0, a.len());
    while index < len {
        sum += a[index] * b[index];
        index += 1;
    }
    sum
}

impl Expected {
    fn zeros(shape: [usize; 4]) -> Self {
        Self { right: Array::full(shape, 0.0), slack: Array::full(shape, 0.0) }
    }

    /// Adds a row times a factor, which may be off by `error`.
    fn add(&mut self, at: [usize; 3], factor: f64, error: f64, row: &[f64]) {
        let (sums, squares) = (self.right.row_mut(at), self.slack.row_mut(at));
        let (mut index, len, square) = (0, row.len(), error * error);
        while index < len {
            let element = row[index];
            sums[index] += factor * element;
            squares[index] += square * element * element;
            index += 1;
        }
    }

    /// Turns the summed squares into slack. What has no terms must be exactly zero.
    fn finish(&mut self, (step, least): (f64, f64)) {
        for (slack, right) in self.slack.values.iter_mut().zip(&self.right.values) {
            if *slack != 0.0 || *right != 0.0 {
                // Equal weights are all rounded the same way, which is the second step.
                *slack = SPREAD * slack.sqrt() + 2.0 * step * right.abs() + least;
            }
        }
    }
}

/// The length of each row.
fn norms(array: &Array) -> Array {
    let [batch, heads, tokens, dim] = array.shape;
    let values = array.values.chunks(dim).map(|row| dot(row, row).sqrt()).collect();
    Array { shape: [batch, heads, tokens, 1], values }
}

/// The size of a score, for its rounding. Huge ones are exact in these tests, or swallow all else.
fn size(score: f64) -> f64 {
    if score.abs() < 1e7 { score.abs() } else { 0.0 }
}

struct Solver<'a> {
    case: &'a Case,
    inputs: &'a Inputs,
    scale: f64,
    /// Of the keys and the values.
    norms: [Array; 2],
    /// As [`rounding`] gives them, with what long sums in `f32` add.
    rounding: (f64, f64),
}

impl Reference {
    pub fn new(case: &Case, inputs: &Inputs) -> Self {
        let [query, key, value, output] = case.shapes();
        let rows = [query[0], query[1], query[2], 1];
        let mut reference = Self {
            output: Expected::zeros(output),
            log_sum_exp: Expected::zeros(rows),
            gradients: [query, key, value].map(Expected::zeros),
        };
        reference.log_sum_exp.right.values.fill(f64::NEG_INFINITY);
        let (step, least) = rounding(case.dtype);
        let terms = case.keys.tokens.max(case.queries.tokens * case.heads).min(4096);
        let solver = Solver {
            case,
            inputs,
            scale: case.scale.map_or((case.dim as f64).powf(-0.5), f64::from),
            norms: [&inputs.key, &inputs.value].map(norms),
            rounding: (step + SINGLE * (8 + terms / 16) as f64, least),
        };
        for sequence in 0..case.sequences {
            for head in 0..case.heads {
                for query in 0..case.queries.span(sequence).len {
                    solver.solve(sequence, head, query, &mut reference);
                }
            }
        }
        reference.output.finish(solver.rounding);
        reference.gradients.iter_mut().for_each(|it| it.finish(solver.rounding));
        reference
    }
}

impl Solver<'_> {
    fn pairs(&self, sequence: usize, head: usize, query: usize) -> Vec<Pair> {
        let Self { case, inputs, scale, .. } = *self;
        let (queries, keys) = (case.queries.span(sequence), case.keys.span(sequence));
        let place = match case.alignment {
            Alignment::End => (query + keys.len) as i64 - queries.len as i64,
            Alignment::Start => query as i64,
        };
        let (own, key_head) =
            ([queries.batch, head, queries.start + query], head / (case.heads / case.key_heads));
        let row = inputs.query.row(own);
        let norm = if case.is_exact { 0.0 } else { dot(row, row).sqrt() * scale.abs() };
        let element = |array: &Option<Array>, key: usize| {
            array.as_ref().map(|it| it.row(own)[if it.shape[3] == 1 { 0 } else { key }])
        };
        let first_row = (queries.batch * case.heads + head) * case.queries.tokens + queries.start;
        let pair = |key: usize| {
            let distance = place - key as i64;
            let at = Position::new(sequence, head, query, key, distance as i32);
            let is_near = case.window.is_none_or(|(before, after)| {
                distance.unsigned_abs() as usize <= if distance < 0 { after } else { before }
            });
            let is_shown = (is_near && (!case.is_causal || distance >= 0))
                && case.pattern.is_none_or(|it| it.shows(&inputs.documents, at))
                && element(&inputs.mask, keys.start + key) != Some(0.0);
            if !is_shown {
                return None;
            }
            let other = [keys.batch, key_head, keys.start + key];
            let scaled = scale * dot(row, inputs.key.row(other));
            let (changed, slope) = case.change.map_or((scaled, 1.0), |it| it.reference(scaled, at));
            let score = changed + element(&inputs.bias, other[2]).unwrap_or(0.0);
            let kept = case.dropout.map_or(1.0, |probability| {
                let threshold = (probability * 65536.0).round();
                let bits = dropout_bits(&inputs.generator, first_row, query, key);
                if f64::from(bits) < threshold { 0.0 } else { 65536.0 / (65536.0 - threshold) }
            });
            let products = 2.0 * norm * self.norms[0].row(other)[0];
            let noise = SINGLE * (8.0 + products + 2.0 * (size(changed) + size(score)));
            let pair = Pair { key: other[2], score, derivative: slope * scale, kept, noise };
            (score != f64::NEG_INFINITY).then_some(pair)
        };
        (0..keys.len).filter_map(pair).collect()
    }

    /// Adds all that one query gives.
    fn solve(&self, sequence: usize, head: usize, query: usize, to: &mut Reference) {
        let Self { case, inputs, rounding: (step, least), .. } = *self;
        let pairs = self.pairs(sequence, head, query);
        if pairs.is_empty() {
            return;
        }
        let (queries, keys) = (case.queries.span(sequence), case.keys.span(sequence));
        let own = [queries.batch, head, queries.start + query];
        let other = |pair: &Pair| [keys.batch, head / (case.heads / case.key_heads), pair.key];

        let max = pairs.iter().map(|pair| pair.score).fold(f64::NEG_INFINITY, f64::max);
        let mut weights = Vec::from_iter(pairs.iter().map(|pair| (pair.score - max).exp()));
        let sum: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= sum);
        let log = max + sum.ln();
        let common = pairs.iter().zip(&weights).map(|(it, weight)| it.noise * weight).sum::<f64>()
            + SINGLE * (2.0 * size(log) + (pairs.len() as f64).sqrt());
        to.log_sum_exp.right.row_mut(own)[0] = log;
        to.log_sum_exp.slack.row_mut(own)[0] = SPREAD * (common + SINGLE * log.abs());

        let error =
            |pair: &Pair, weight: f64| pair.kept * (weight * (step + pair.noise + common) + least);
        for (pair, &weight) in pairs.iter().zip(&weights) {
            let value = inputs.value.row(other(pair));
            to.output.add(own, pair.kept * weight, error(pair, weight), value);
        }
        if !case.has_backward || case.page_size.is_some() {
            return;
        }

        let output = to.output.right.row(own).iter().map(|&it| round_to(case.dtype, it));
        let (output, d_output) = (Vec::from_iter(output), inputs.d_output.row(own));
        let delta = dot(&output, d_output);
        let [output_norm, d_norm] = [&output, d_output].map(|row| dot(row, row).sqrt());
        let ([d_query, d_key, d_value], row) = (&mut to.gradients, inputs.query.row(own));
        for (pair, &weight) in pairs.iter().zip(&weights) {
            let other = other(pair);
            d_value.add(other, pair.kept * weight, error(pair, weight), d_output);
            let excess = pair.kept * dot(d_output, inputs.value.row(other)) - delta;
            let d_product = weight * excess * pair.derivative;
            let sums =
                2.0 * SINGLE * d_norm * (pair.kept * self.norms[1].row(other)[0] + output_norm);
            let error = step * d_product.abs()
                + weight * self.scale.abs() * (sums + excess.abs() * (pair.noise + common))
                + least * self.scale.abs().max(1.0);
            d_query.add(own, d_product, error, inputs.key.row(other));
            d_key.add(other, d_product, error, row);
        }
    }
}
