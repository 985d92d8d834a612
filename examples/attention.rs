//! Attention with your own functions in its inner loop, forward and backward: soft capping and ALiBi
//! change the scores, and a mask keeps packed documents apart.

use cubecl::attention::{Attention, Dual, Mask, Position, Score};
use cubecl::prelude::*;
use cubecl::random::{Generator, random_normal};
use cubecl::std::download;

const TOKENS: usize = 24;
const DIM: usize = 16;
const CAP: f32 = 2.0;
/// One for each head.
const SLOPES: [f32; 2] = [0.25, 0.0625];

/// A `Dual` carries its derivative, so the backward pass needs no code of yours.
#[cube]
fn soft_cap(score: Dual) -> Dual {
    (score / CAP).tanh() * CAP
}

#[cube(launch)]
struct CappedAlibi<'a> {
    slopes: &'a [f32],
}

#[cube]
impl Score for CappedAlibi<'_> {
    fn apply(&self, score: Dual, at: Position) -> Dual {
        soft_cap(score) - self.slopes[at.head] * at.distance as f32
    }
}

#[cube(launch)]
struct SameDocument<'a> {
    documents: &'a [u32],
}

#[cube]
impl Mask for SameDocument<'_> {
    const VARIES_BY_HEAD: bool = false;

    fn apply(&self, at: Position) -> bool {
        self.documents[at.query] == self.documents[at.key]
    }
}

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let (mut generator, shape) = (Generator::new(42), [1, SLOPES.len(), TOKENS, DIM]);
    let mut normal = || random_normal(&client, &mut generator, DType::F32, &shape, 0.0, 1.0);
    let (query, key, value, d_output) = (normal()?, normal()?, normal()?, normal()?);
    let slopes = client.upload(&SLOPES)?;
    let documents = client.upload(&Vec::from_iter((0..TOKENS).map(document)))?;

    let attention = Attention::new(&query, &key, &value)
        .causal(true)
        .score_function(CappedAlibiLaunch { slopes: &slopes })
        .mask_function(SameDocumentLaunch { documents: &documents });
    let attended = attention.forward(&client)?;
    let gradients = attention.backward(&client, &attended, &d_output)?;

    let fetch = |tensor| -> cubecl::Result<Vec<f64>> {
        Ok(download::<f32>(&client, tensor)?.into_iter().map(f64::from).collect())
    };
    let (operands, d_output) = ([fetch(&query)?, fetch(&key)?, fetch(&value)?], fetch(&d_output)?);
    let (output, expected) = (fetch(&attended.output)?, on_host(&operands));
    assert!(output.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4));

    // A gradient predicts what a small step in its operand does to the loss.
    for (index, gradient) in [&gradients.query, &gradients.key, &gradients.value].iter().enumerate()
    {
        let (gradient, mut moved) = (fetch(gradient)?, operands.clone());
        moved[index].iter_mut().zip(&gradient).for_each(|(x, slope)| *x += 1e-6 * slope);
        let change = dot(&on_host(&moved), &d_output) - dot(&expected, &d_output);
        assert!((change / (1e-6 * dot(&gradient, &gradient)) - 1.0).abs() < 1e-3);
    }
    println!("{:.3?} on {}", &output[output.len() - 4..], client.info());
    Ok(())
}

fn document(token: usize) -> u32 {
    token as u32 / 10
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn on_host([query, key, value]: &[Vec<f64>; 3]) -> Vec<f64> {
    let (cap, mut output) = (f64::from(CAP), Vec::new());
    for (row, query) in query.chunks(DIM).enumerate() {
        let (head, token) = (row / TOKENS, row % TOKENS);
        let (mut sums, mut total) = ([0.0; DIM], 0.0);
        for distance in (0..=token).filter(|it| document(token - it) == document(token)) {
            let start = (row - distance) * DIM;
            let score = dot(query, &key[start..]) / (DIM as f64).sqrt();
            let weight =
                ((score / cap).tanh() * cap - f64::from(SLOPES[head]) * distance as f64).exp();
            sums.iter_mut().zip(&value[start..]).for_each(|(sum, value)| *sum += weight * value);
            total += weight;
        }
        output.extend(sums.map(|sum| sum / total));
    }
    output
}
