//! Making narrow operands on the device.

use cubecl::matmul::{QuantizedWeights, Span, quantize_fp8};
use cubecl::prelude::*;

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, download, ensure};

const SCALES: [(&str, [Span; 2]); 4] = [
    ("row", [Span::One, Span::All]),
    ("1x128", [Span::One, Span::Block]),
    ("128x128", [Span::Block, Span::Block]),
    ("tensor", [Span::All, Span::All]),
];

const COLUMNS: usize = 4096;
const GROUP: usize = 128;

pub fn rows(suite: &mut Suite) {
    let [tokens, outputs] = if suite.client().info().is_gpu { [16384, 14336] } else { [256; 2] };
    for (name, spans) in SCALES {
        let name = format!("quantize bf16 [{tokens}, {COLUMNS}] e4m3 {name} scales");
        suite.row(&name, |client| to_fp8(client, tokens, spans));
    }
    let name = format!("quantize bf16 [{outputs}, {COLUMNS}] int4 weights");
    suite.row(&name, |client| to_codes(client, outputs));
}

fn input(client: &ComputeClient, rows: usize) -> Result<(Pattern<bf16>, TensorHandle)> {
    let pattern = Pattern::new(1, bf16::from_f32);
    let tensor =
        TensorHandle::from_buffer(pattern.upload(client, rows * COLUMNS)?, &[rows, COLUMNS])?;
    Ok((pattern, tensor))
}

fn to_fp8(client: &ComputeClient, rows: usize, spans: [Span; 2]) -> Result<Measurement> {
    let (pattern, input) = input(client, rows)?;
    let quantize = || quantize_fp8(client, &input, DType::E4M3, spans);
    let (time, (values, scales)) = (device_time(client, || quantize().map(drop))?, quantize()?);

    let [height, width] = [rows / scales.shape()[0], COLUMNS / scales.shape()[1]];
    let element = |row: usize, column: usize| pattern.at(row * COLUMNS + column).to_f32();
    for row in [0, rows / 3, rows - 1] {
        let found = download(client, &values.slice(0, row..=row)?)?;
        let own = row / height;
        for (block, scale) in
            download(client, &scales.slice(0, own..=own)?)?.into_iter().enumerate()
        {
            let (columns, scale) = (block * width..(block + 1) * width, scale as f32);
            // So many rows hold the pattern's whole period.
            let rows =
                (own * height..(own + 1) * height).take(Pattern::<bf16>::PERIOD.div_ceil(COLUMNS));
            let sizes = rows.flat_map(|row| columns.clone().map(move |it| element(row, it).abs()));
            ensure(scale == sizes.fold(0.0, f32::max) / 448.0, format_args!("a scale is {scale}"))?;
            for column in columns {
                let right = e4m3::from_f32(element(row, column) * (1.0 / scale)).to_f32();
                ensure(found[column] == f64::from(right), format_args!("at {row}, {column}"))?;
            }
        }
    }
    Ok(time.bytes(3 * input.len() + 4 * scales.len()))
}

/// A linear layer's `[n, k]`.
fn to_codes(client: &ComputeClient, n: usize) -> Result<Measurement> {
    let (pattern, input) = input(client, n)?;
    let input = input.transpose(0, 1)?;
    let quantize = || QuantizedWeights::quantize(client, &input, 4, GROUP, DType::BF16);
    let time = device_time(client, || quantize().map(drop))?;

    let weights = quantize()?.dequantize(client)?;
    for column in [0, n / 3, n - 1] {
        let found = download(client, &weights.slice(1, column..=column)?)?;
        let right =
            Vec::from_iter((0..COLUMNS).map(|it| pattern.at(column * COLUMNS + it).to_f64()));
        for (found, right) in found.chunks(GROUP).zip(right.chunks(GROUP)) {
            // Half of a step of at most 2 / 15 of this, and the rounding to `bf16`.
            let slack = 0.08 * right.iter().fold(0.0, |most, it| it.abs().max(most));
            let is_right =
                found.iter().zip(right).all(|(found, right)| (found - right).abs() <= slack);
            ensure(is_right, format_args!("in column {column}"))?;
        }
    }
    Ok(time.bytes(2 * input.len() + input.len() / 2 + 4 * input.len() / GROUP))
}
