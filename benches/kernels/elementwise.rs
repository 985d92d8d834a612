//! `cubecl::std`: broadcasts, transposes and scans.

use std::cell::LazyCell;

use cubecl::TensorElement;
use cubecl::prelude::*;
use cubecl::std::{Scan, copy_into, fill, ops, zip_into};

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, spot_check};

const SIDE: usize = 16384;
const SQUARE: [usize; 2] = [SIDE; 2];

trait Value: Float + TensorElement {}

impl<T: Float + TensorElement> Value for T {}

pub fn rows(suite: &mut Suite) {
    if suite.client().info().limits.max_binding_bytes < 5 << 28 {
        return suite.skip("std", "the device's buffers are too small");
    }
    suite.row("write only", write_only);
    rows_of::<f32>(suite);
    rows_of::<bf16>(suite);
}

fn rows_of<T: Value>(suite: &mut Suite) {
    let pattern = LazyCell::new(|| Pattern::new(1, T::cast_from));
    let odd = [SIDE - 1, SIDE + 1];
    let rows: [(_, _, _, Row<T>); _] = [
        ("add row", "", SQUARE, |case| add(case, [0, 1])),
        ("add row", " / odd sides", odd, |case| add(case, [0, 1])),
        ("add column", "", SQUARE, |case| add(case, [1, 0])),
        ("add transposed", "", SQUARE, |case| add(case, [1, SIDE])),
        ("transpose", "", SQUARE, transpose),
        ("transpose", " / odd sides", odd, transpose),
        ("cumsum", "", [1, SIDE * SIDE], |case| cumsum(case, 1)),
        ("cumsum", " / odd length", [1, SIDE * SIDE - 1], |case| cumsum(case, 1)),
        ("cumsum rows", "", SQUARE, |case| cumsum(case, 1)),
        ("cumsum rows", " / odd sides", odd, |case| cumsum(case, 1)),
        ("cumsum columns", "", SQUARE, |case| cumsum(case, 0)),
    ];
    for (name, variant, shape, measure) in rows {
        suite.row(&format!("{name} {}{variant}", T::DTYPE), |client| {
            let input =
                TensorHandle::from_buffer(pattern.upload(client, shape[0] * shape[1])?, &shape)?;
            let output = TensorHandle::zeros(client, T::DTYPE, &shape)?;
            measure(Case { client, pattern: &pattern, shape, input, output })
        });
    }
}

struct Case<'a, T> {
    client: &'a ComputeClient,
    /// The input's values.
    pattern: &'a Pattern<T>,
    shape: [usize; 2],
    input: TensorHandle,
    output: TensorHandle,
}

type Row<T> = fn(Case<'_, T>) -> Result<Measurement>;

fn write_only(client: &ComputeClient) -> Result<Measurement> {
    let mut output = TensorHandle::zeros(client, DType::F32, &SQUARE)?;
    let time = device_time(client, || fill(client, &mut output, 1.2345f32))?;
    spot_check(client, output.as_slice::<f32>()?, |_, value| value == 1.2345)?;
    Ok(time.bytes(4 * output.len()))
}

/// Adds another view of the input, with these strides.
fn add<T: Value>(case: Case<'_, T>, strides: [usize; 2]) -> Result<Measurement> {
    let Case { client, pattern, shape, input, mut output } = case;
    let other = input.as_strided(&shape, &strides, 0)?;
    let time = device_time(client, || zip_into(client, &input, &other, &mut output, ops::Add))?;
    spot_check(client, output.as_slice::<T>()?, |index, value| {
        let place = index / shape[1] * strides[0] + index % shape[1] * strides[1];
        value == pattern.at(index) + pattern.at(place)
    })?;
    Ok(time.bytes((2 * input.len() + other.extent()) * size_of::<T>()))
}

fn transpose<T: Value>(case: Case<'_, T>) -> Result<Measurement> {
    let Case { client, pattern, shape: [rows, columns], input, output } = case;
    let (input, mut output) = (input.transpose(0, 1)?, output.reshape(&[columns, rows])?);
    let time = device_time(client, || copy_into(client, &input, &mut output))?;
    spot_check(client, output.as_slice::<T>()?, |index, value| {
        value == pattern.at(index % rows * columns + index / rows)
    })?;
    Ok(time.bytes(2 * input.len() * size_of::<T>()))
}

fn cumsum<T: Value>(case: Case<'_, T>, axis: usize) -> Result<Measurement> {
    let Case { client, pattern, shape, input, mut output } = case;
    let scan = Scan::new(ops::Add, axis);
    let time = device_time(client, || scan.run_into(client, &input, &mut output))?;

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
            let allowed = 1e-3 * (index as f64 + 1.0).sqrt().min(10.0)
                + 8.0 * f64::cast_from(T::EPSILON) * expected.abs();
            (f64::cast_from(value) - expected).abs() <= allowed
        },
    )?;
    Ok(time.bytes(2 * input.len() * size_of::<T>()))
}
