//! `cubecl::std`: broadcasts, transposes and scans.

use cubecl::prelude::*;
use cubecl::std::{ScanOptions, copy_into, fill, ops, scan_into, zip_into};
use cubecl::{BufferElement, TensorElement};

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, spot_check};

const SIDE: usize = 16384;
const SQUARE: [usize; 2] = [SIDE; 2];

trait Value: Float + TensorElement + BufferElement {}

impl<T: Float + TensorElement> Value for T {}

pub fn rows(suite: &mut Suite) {
    if suite.client().info().limits.max_binding_bytes < 5 << 28 {
        return suite.skip("std", "the device's buffers are too small");
    }
    suite.row("write only", write_only);
    rows_of::<f32>(suite);
    rows_of::<bf16>(suite);
    suite.row("cumsum f32", |client| cumsum::<f32>(client, [1, SIDE * SIDE], 1));
    suite.row("cumsum f32 / odd length", |client| cumsum::<f32>(client, [1, SIDE * SIDE - 1], 1));
}

fn rows_of<T: Value>(suite: &mut Suite) {
    let (dtype, odd) = (T::DTYPE, [SIDE - 1, SIDE + 1]);
    suite.row(&format!("add row {dtype}"), |client| add::<T>(client, SQUARE, [0, 1]));
    suite.row(&format!("add row {dtype} / odd sides"), |client| add::<T>(client, odd, [0, 1]));
    suite.row(&format!("add column {dtype}"), |client| add::<T>(client, SQUARE, [1, 0]));
    suite.row(&format!("add transposed {dtype}"), |client| add::<T>(client, SQUARE, [1, SIDE]));
    suite.row(&format!("transpose {dtype}"), |client| transpose::<T>(client, SQUARE));
    suite.row(&format!("transpose {dtype} / odd sides"), |client| transpose::<T>(client, odd));
    suite.row(&format!("cumsum rows {dtype}"), |client| cumsum::<T>(client, SQUARE, 1));
    suite.row(&format!("cumsum columns {dtype}"), |client| cumsum::<T>(client, SQUARE, 0));
}

/// The values of an input, the input, and an output.
fn operands<T: Value>(
    client: &ComputeClient,
    shape: [usize; 2],
) -> Result<(Pattern<T>, TensorHandle, TensorHandle)> {
    let pattern = Pattern::new(1, T::cast_from);
    let input = TensorHandle::from_buffer(pattern.upload(client, shape[0] * shape[1])?, &shape)?;
    Ok((pattern, input, TensorHandle::zeros(client, T::DTYPE, &shape)?))
}

fn write_only(client: &ComputeClient) -> Result<Measurement> {
    let mut output = TensorHandle::zeros(client, DType::F32, &SQUARE)?;
    let time = device_time(client, || fill(client, &mut output, 1.2345f32))?;
    spot_check(client, output.as_slice::<f32>()?, |_, value| value == 1.2345)?;
    Ok(time.bytes(4 * output.len()))
}

/// Adds another view of the input, with these strides.
fn add<T: Value>(
    client: &ComputeClient,
    shape: [usize; 2],
    strides: [usize; 2],
) -> Result<Measurement> {
    let (pattern, input, mut output) = operands::<T>(client, shape)?;
    let other = input.as_strided(&shape, &strides, 0)?;
    let time = device_time(client, || zip_into(client, &input, &other, &mut output, ops::Add))?;
    spot_check(client, output.as_slice::<T>()?, |index, value| {
        let place = index / shape[1] * strides[0] + index % shape[1] * strides[1];
        value == pattern.at(index) + pattern.at(place)
    })?;
    Ok(time.bytes((2 * input.len() + other.extent()) * size_of::<T>()))
}

fn transpose<T: Value>(client: &ComputeClient, [rows, columns]: [usize; 2]) -> Result<Measurement> {
    let (pattern, input, output) = operands::<T>(client, [rows, columns])?;
    let (input, mut output) = (input.transpose(0, 1)?, output.reshape(&[columns, rows])?);
    let time = device_time(client, || copy_into(client, &input, &mut output))?;
    spot_check(client, output.as_slice::<T>()?, |index, value| {
        value == pattern.at(index % rows * columns + index / rows)
    })?;
    Ok(time.bytes(2 * input.len() * size_of::<T>()))
}

fn cumsum<T: Value>(client: &ComputeClient, shape: [usize; 2], axis: usize) -> Result<Measurement> {
    let (pattern, input, mut output) = operands::<T>(client, shape)?;
    let options = ScanOptions::new();
    let time =
        device_time(client, || scan_into(client, &input, &mut output, axis, ops::Add, options))?;

    // The last row or column, summed in `f64`.
    let (len, step) = (shape[axis], input.strides()[axis]);
    let first = input.len() - 1 - (len - 1) * step;
    let sums = output.as_strided(&[len], &[step], first)?;
    let mut period = vec![0.0];
    for index in 0..len.min(Pattern::<T>::PERIOD) {
        period.push(period[index] + f64::cast_from(pattern.at(first + index * step)));
    }
    let (count, total) = (period.len() - 1, period[period.len() - 1]);
    spot_check(
        client,
        cubecl::std::contiguous(client, &sums)?.as_slice::<T>()?,
        |index, value| {
            let expected = (index / count) as f64 * total + period[index % count + 1];
            let allowed = 1e-5 * (index as f64 + 1.0).sqrt()
                + 8.0 * f64::cast_from(T::EPSILON) * expected.abs();
            (f64::cast_from(value) - expected).abs() <= allowed
        },
    )?;
    Ok(time.bytes(2 * input.len() * size_of::<T>()))
}
