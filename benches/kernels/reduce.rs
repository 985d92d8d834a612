//! Reductions, softmax and normalisations.

use std::cell::LazyCell;

use cubecl::prelude::*;
use cubecl::reduce::{Normalize, Op, Reduce};
use cubecl::std::testing::download_f64;
use cubecl::{ComputeClient, TensorElement};

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, ensure};

const SQUARE: &[usize] = &[16384, 16384];
const SHAPES: [(&[usize], usize); 8] = [
    (&[1 << 28], 0),
    (SQUARE, 1),
    (SQUARE, 0),
    (&[1 << 22, 64], 1),
    (&[1 << 22, 64], 0),
    (&[64, 1 << 22], 1),
    (&[64, 1 << 22], 0),
    (&[256, 1024, 1024], 1),
];
const ODD_SHAPES: [&[usize]; 2] = [&[16383, 16385], &[1 << 26, 3]];
const OPS: [(&str, Op); 3] = [("sum", Op::Sum), ("max", Op::Max), ("argmax", Op::ArgMax)];
const MORE_OPS: [(&str, Op); 2] =
    [("variance", Op::Variance { correction: 1 }), ("logsumexp", Op::LogSumExp)];
const EPSILON: f64 = 1e-5;

pub fn rows(suite: &mut Suite) {
    rows_of::<f32>(suite);
    rows_of::<bf16>(suite);
}

fn rows_of<F: Float + TensorElement>(suite: &mut Suite) {
    let (kind, pattern) = (F::DTYPE, LazyCell::new(|| Pattern::new(1, F::cast_from)));
    let usual = SHAPES.into_iter().flat_map(|(shape, axis)| OPS.map(|op| (op, shape, axis, "")));
    let others = [1, 0].into_iter().flat_map(|axis| {
        let odd = ODD_SHAPES.map(|shape| (OPS[0], shape, axis, ""));
        let more = MORE_OPS.map(|op| (op, SQUARE, axis, ""));
        odd.into_iter().chain([(OPS[0], SQUARE, axis, " transposed")]).chain(more)
    });
    for ((name, op), shape, axis, view) in usual.chain(others) {
        suite.row(&format!("{name} {kind} {shape:?}{view} axis {axis}"), |client| {
            let input = tensor(client, &pattern, shape)?;
            let input = if view.is_empty() { input } else { input.transpose(0, 1)? };
            reduction(client, &pattern, &input, op, axis)
        });
    }
    let suffix = if kind == DType::BF16 { String::new() } else { format!(" {kind}") };
    for shape in [[32768, 4096], [4096, 32768]] {
        for name in ["softmax", "layer norm", "rms norm"] {
            suite.row(&format!("{name}{suffix} {shape:?}"), |client| {
                normalisation(client, &pattern, name, shape)
            });
        }
    }
}

fn tensor<F: Float + TensorElement>(
    client: &ComputeClient,
    pattern: &Pattern<F>,
    shape: &[usize],
) -> cubecl::Result<TensorHandle> {
    TensorHandle::from_buffer(pattern.upload(client, shape.iter().product())?, shape)
}

fn bytes(tensor: &TensorHandle) -> usize {
    tensor.len() * tensor.dtype().size()
}

fn ensure_close(actual: f64, expected: f64, dtype: DType, slack: f64) -> Result<()> {
    let rounding = match dtype {
        DType::U32 => return ensure(actual == expected, format!("{actual} for {expected}")),
        DType::BF16 => 1.0 / 128.0,
        _ => 1e-5,
    };
    let is_close = (actual - expected).abs() <= rounding * expected.abs() + slack;
    ensure(is_close, format_args!("{actual} for {expected}"))
}

/// The result for a row of `len` elements that repeats `period` over and over.
fn expected(op: Op, period: &[f64], len: usize) -> f64 {
    let sum = |term: &dyn Fn(f64) -> f64| {
        let part = |count: usize| period[..count].iter().map(|&x| term(x)).sum::<f64>();
        part(period.len()) * (len / period.len()) as f64 + part(len % period.len())
    };
    let best =
        || (0..period.len()).fold(0, |best, i| if period[i] > period[best] { i } else { best });
    match op {
        Op::Max => period[best()],
        Op::ArgMax => best() as f64,
        Op::LogSumExp => sum(&f64::exp).ln(),
        Op::Variance { correction } => {
            (sum(&|x| x * x) - sum(&|x| x).powi(2) / len as f64) / (len - correction) as f64
        }
        _ => sum(&|x| x),
    }
}

fn reduction<F: Float + TensorElement>(
    client: &ComputeClient,
    pattern: &Pattern<F>,
    input: &TensorHandle,
    op: Op,
    axis: usize,
) -> Result<Measurement> {
    let reduce = Reduce::new(op).axes(&[axis]).keep_axes(true);
    let mut output = reduce.run(client, input)?;
    let time = device_time(client, || reduce.run_into(client, input, &mut output))?;

    let (len, step) = (input.shape()[axis], input.strides()[axis]);
    for halves in 0..output.len().min(3) {
        let (mut one, mut start) = (output.clone(), 0);
        for (axis, &size) in output.shape().iter().enumerate() {
            let index = (size - 1) * halves / 2;
            (one, start) = (one.slice(axis, index..=index)?, start + index * input.strides()[axis]);
        }
        let period = 0..len.min(Pattern::<F>::PERIOD);
        let period = Vec::from_iter(period.map(|index| value(pattern, start + index * step)));
        let slack = if op == Op::Sum { 2e-5 * (len as f64).sqrt() } else { 0.0 };
        let actual = download_f64(client, &one)?[0];
        ensure_close(actual, expected(op, &period, len), one.dtype(), slack)?;
    }
    Ok(time.bytes(bytes(input) + bytes(&output)))
}

fn value<F: Float + TensorElement>(pattern: &Pattern<F>, index: usize) -> f64 {
    f64::cast_from(pattern.at(index))
}

fn normalisation<F: Float + TensorElement>(
    client: &ComputeClient,
    pattern: &Pattern<F>,
    name: &str,
    [rows, len]: [usize; 2],
) -> Result<Measurement> {
    let input = tensor(client, pattern, &[rows, len])?;
    let parameters = tensor(client, pattern, &[2 * len])?;
    let (weight, bias) = (parameters.slice(0, ..len)?, parameters.slice(0, len..)?);
    let normalize = match name {
        "softmax" => Normalize::softmax(),
        "layer norm" => Normalize::layer_norm(EPSILON).weight(&weight).bias(&bias),
        _ => Normalize::rms_norm(EPSILON).weight(&weight),
    };
    let mut output = normalize.run(client, &input)?;
    let time = device_time(client, || normalize.run_into(client, &input, &mut output))?;

    for index in [0, rows - 1] {
        let row = Vec::from_iter((0..len).map(|place| value(pattern, index * len + place)));
        let [total, variance] =
            [Op::LogSumExp, Op::Variance { correction: 0 }].map(|op| expected(op, &row, len));
        let mean = expected(Op::Sum, &row, len) / len as f64;
        let results = download_f64(client, &output.slice(0, index..=index)?)?;
        for (place, (x, actual)) in row.into_iter().zip(results).enumerate() {
            let (weight, bias) = (value(pattern, place), value(pattern, len + place));
            let (expected, slack) = match name {
                "softmax" => ((x - total).exp(), 0.0),
                "layer norm" => ((x - mean) / (variance + EPSILON).sqrt() * weight + bias, 1e-5),
                _ => (x / (variance + mean * mean + EPSILON).sqrt() * weight, 0.0),
            };
            ensure_close(actual, expected, F::DTYPE, slack)?;
        }
    }
    Ok(time.bytes(2 * bytes(&input)))
}
