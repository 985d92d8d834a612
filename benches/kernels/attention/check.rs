//! Compares some rows of the first and the last head with sums in `f64`.

use cubecl::prelude::*;

use super::workload::{CAP, Operands, Rule, Workload};
use crate::harness::{Result, download, ensure};

/// One head's tokens.
type Matrix = Vec<Vec<f64>>;

/// Runs a workload over results that are NaN, and checks them.
pub fn check(
    client: &ComputeClient,
    workload: &Workload,
    operands: &Operands,
    run: impl FnOnce() -> cubecl::Result<()>,
) -> Result<()> {
    let results = match &operands.gradients {
        Some((_, gradients)) => vec![&gradients.query, &gradients.key, &gradients.value],
        None => vec![&operands.attended.output],
    };
    for result in results {
        cubecl::std::fill(client, &mut result.clone(), f32::NAN)?;
    }
    run()?;
    let [batch, heads, ..] = workload.shape;
    for (sequence, head) in [(0, 0), (batch - 1, heads - 1)] {
        let head = Head::new(client, workload, operands, sequence, head)?;
        head.check_output()?;
        head.check_gradients()?;
    }
    Ok(())
}

fn matrix(
    client: &ComputeClient,
    tensor: &TensorHandle,
    [batch, head]: [usize; 2],
) -> Result<Matrix> {
    let values = download(client, &tensor.slice(0, batch..=batch)?.slice(1, head..=head)?)?;
    Ok(values.chunks(values.len() / tensor.shape()[2]).map(Vec::from).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The sum of the rows, each times its weight.
fn weighted(rows: &Matrix, weight: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; rows[0].len()];
    for (index, row) in rows.iter().enumerate() {
        let weight = weight(index);
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

fn samples(tokens: usize) -> [usize; 4] {
    [0, tokens / 3, tokens * 5 / 7, tokens - 1]
}

struct Head<'a> {
    client: &'a ComputeClient,
    workload: &'a Workload,
    operands: &'a Operands,
    /// The sequence and the head.
    place: [usize; 2],
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    documents: Vec<u32>,
}

impl<'a> Head<'a> {
    fn new(
        client: &'a ComputeClient,
        workload: &'a Workload,
        operands: &'a Operands,
        sequence: usize,
        head: usize,
    ) -> Result<Self> {
        let ([batch, heads, keys, _], place) = (workload.shape, [sequence, head]);
        let table =
            if workload.is_paged { workload.page_table() } else { (0..batch as u32).collect() };
        let pages = &table[sequence * table.len() / batch..][..table.len() / batch];
        let cache = |tensor| -> Result<Matrix> {
            let key_head = head / (heads / workload.key_heads);
            let pages = pages.iter().map(|&page| matrix(client, tensor, [page as usize, key_head]));
            Ok(pages.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        };
        Ok(Self {
            client,
            workload,
            operands,
            place,
            query: matrix(client, &operands.query, place)?,
            key: cache(&operands.key)?,
            value: cache(&operands.value)?,
            output: matrix(client, &operands.attended.output, place)?,
            documents: workload.documents()[sequence * keys..][..keys].into(),
        })
    }

    /// A score, and its derivative by the product of the query and the key.
    fn score(&self, query: usize, key: usize) -> (f64, f64) {
        if self.workload.is_causal()
            && (key > query || self.documents[key] != self.documents[query])
        {
            return (f64::NEG_INFINITY, 0.0);
        }
        let scale = (self.query[query].len() as f64).sqrt().recip();
        let score = scale * dot(&self.query[query], &self.key[key]);
        if self.workload.rule != Rule::SoftCap {
            return (score, scale);
        }
        let tanh = (score / f64::from(CAP)).tanh();
        (tanh * f64::from(CAP), scale * (1.0 - tanh * tanh))
    }

    fn check_output(&self) -> Result<()> {
        samples(self.query.len()).into_iter().try_for_each(|query| {
            let weights =
                Vec::from_iter((0..self.key.len()).map(|key| self.score(query, key).0.exp()));
            let total: f64 = weights.iter().sum();
            self.compare(
                "output",
                &self.output,
                query,
                weighted(&self.value, |key| weights[key] / total),
            )
        })
    }

    /// A key's gradient needs the output and the log-sum-exp of every query, which would take the host
    /// minutes. So those are the device's, and samples of them are checked.
    fn check_gradients(&self) -> Result<()> {
        let Some((d_output, gradients)) = &self.operands.gradients else { return Ok(()) };
        let fetch = |tensor| matrix(self.client, tensor, self.place);
        let (d_output, log_sum_exp) =
            (fetch(d_output)?, fetch(&self.operands.attended.log_sum_exp)?);
        let (d_query, d_key, d_value) =
            (fetch(&gradients.query)?, fetch(&gradients.key)?, fetch(&gradients.value)?);
        let weight = |query: usize, key| (self.score(query, key).0 - log_sum_exp[query][0]).exp();
        let d_product = |query: usize, key: usize| {
            let d_weight = dot(&d_output[query], &self.value[key]);
            let mean = dot(&d_output[query], &self.output[query]);
            weight(query, key) * (d_weight - mean) * self.score(query, key).1
        };
        samples(self.key.len()).into_iter().try_for_each(|row| {
            let total: f64 = (0..self.key.len()).map(|key| weight(row, key)).sum();
            ensure(
                (total - 1.0).abs() < 0.01,
                format_args!("query {row}'s weights sum to {total}"),
            )?;
            self.compare("d_query", &d_query, row, weighted(&self.key, |key| d_product(row, key)))?;
            self.compare(
                "d_key",
                &d_key,
                row,
                weighted(&self.query, |query| d_product(query, row)),
            )?;
            self.compare("d_value", &d_value, row, weighted(&d_output, |query| weight(query, row)))
        })
    }

    fn compare(&self, name: &str, actual: &Matrix, row: usize, expected: Vec<f64>) -> Result<()> {
        let tolerance = match self.workload.dtype {
            DType::BF16 => 2e-2,
            DType::F16 => 5e-3,
            _ => 1e-4,
        };
        let errors = Vec::from_iter(actual[row].iter().zip(&expected).map(|(a, b)| a - b));
        // Some rows cancel to nothing. A usual one has elements of about 1 / √keys.
        let least = 0.1 * (expected.len() as f64 / self.key.len() as f64).sqrt();
        let error = dot(&errors, &errors).sqrt() / dot(&expected, &expected).sqrt().max(least);
        let [sequence, head] = self.place;
        let what =
            format_args!("{name}[{sequence}, {head}, {row}] has a relative error of {error:.1e}");
        ensure(error <= tolerance, what)
    }
}
