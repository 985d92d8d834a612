//! What Rust's rounding costs kernels that do little but arithmetic, beside `fused_math`.

use std::cell::LazyCell;

use cubecl::prelude::*;

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, spot_check};

const BODIES: usize = 256;
const DEGREE: usize = 16;
const ROUNDS: usize = 64;

#[cube]
#[derive(Clone, Copy, Hash)]
enum Work {
    Pull,
    Polynomial,
    Series,
    Dots,
}

#[cube]
impl Work {
    fn of(self, x: f32, table: &[f32]) -> f32 {
        match self {
            Self::Pull => pull([x, 0.5 * x, 1.0 - x], &table[..4 * BODIES]),
            Self::Polynomial => polynomial(x, core::array::from_fn(|index| table[index])),
            Self::Series => series(x),
            Self::Dots => dots(x, &table[..4 * BODIES]),
        }
    }

    fn flops(self) -> usize {
        match self {
            Self::Pull => 20 * BODIES,
            Self::Polynomial => 2 * 4 * DEGREE * ROUNDS,
            Self::Series => 2 * DEGREE * ROUNDS,
            Self::Dots => 2 * 16 * 4 * BODIES,
        }
    }
}

/// The loop of an n-body step, over bodies that are each a position and a mass.
#[cube]
fn pull(at: [f32; 3], bodies: &[f32]) -> f32 {
    let mut sum = [0.0; 3];
    for body in 0..BODIES {
        let [x, y, z] = core::array::from_fn(|axis| bodies[4 * body + axis] - at[axis]);
        let nearness = (x * x + y * y + z * z + 0.01).inverse_sqrt();
        let strength = bodies[4 * body + 3] * nearness * nearness * nearness;
        sum = [sum[0] + x * strength, sum[1] + y * strength, sum[2] + z * strength];
    }
    sum[0] + sum[1] + sum[2]
}

/// Horner's rule at four points, with the coefficients repeated. Every operation could be fused.
#[cube]
fn polynomial(x: f32, coefficients: [f32; DEGREE]) -> f32 {
    let points = Line::from([0.125, -0.125, 0.1, -0.1]) * x;
    let mut sums = Line::splat(0.0, 4);
    for _ in 0..ROUNDS {
        #[unroll]
        for coefficient in coefficients {
            sums = sums * points + coefficient;
        }
    }
    sums.sum()
}

/// The same at one point, with constant coefficients.
#[cube]
fn series(x: f32) -> f32 {
    let (x, mut sum) = (x * 0.125, 0.0);
    for _ in 0..ROUNDS {
        #[unroll]
        for term in 0..DEGREE {
            sum = sum * x + 1.0 / (DEGREE - term) as f32;
        }
    }
    sum
}

/// Running sums of products in registers, as in a matrix product.
#[cube]
fn dots(x: f32, values: &[f32]) -> f32 {
    let factors: [f32; 16] = core::array::from_fn(|index| x + index as f32 / 16.0);
    let mut sums = [0.0; 16];
    for &value in values {
        sums = core::array::from_fn(|index| sums[index] + factors[index] * value);
    }
    let mut total = 0.0;
    #[unroll]
    for sum in sums {
        total += sum;
    }
    total
}

#[cube(fused_math)]
fn fused(work: Work, x: f32, table: &[f32]) -> f32 {
    work.of(x, table)
}

#[cube(launch)]
fn compute(
    input: &[f32],
    table: &[f32],
    output: &mut [f32],
    #[comptime] work: Work,
    #[comptime] is_fused: bool,
) {
    if let Some(&x) = input.get(ABSOLUTE_POS) {
        output[ABSOLUTE_POS] = if is_fused { fused(work, x, table) } else { work.of(x, table) };
    }
}

fn measure(
    client: &ComputeClient,
    pattern: &Pattern<f32>,
    work: Work,
    is_fused: bool,
) -> Result<Measurement> {
    let len = if client.info().is_gpu { 1 << 22 } else { 1 << 12 };
    let values = Vec::from_iter((0..4 * BODIES).map(|index| pattern.at(len + index)));
    let (input, table) = (pattern.upload(client, len)?, client.upload(&values)?);
    let mut output = client.empty(len)?;
    let time = device_time(client, || {
        compute::launch(client, Grid::linear(len), &input, &table, &mut output, work, is_fused)
    })?;
    spot_check(client, output.slice(..64), |index, value| {
        let expected = work.of(pattern.at(index), &values);
        value == expected || is_fused && (value - expected).abs() < 1e-3 * (1.0 + expected.abs())
    })?;
    Ok(time.flops(len * work.flops()))
}

pub fn rows(suite: &mut Suite) {
    let pattern = LazyCell::new(|| Pattern::new(3, |x| x));
    let works = [
        ("n-body", Work::Pull),
        ("polynomial", Work::Polynomial),
        ("series", Work::Series),
        ("dots", Work::Dots),
    ];
    for (name, work) in works {
        suite.row(&format!("{name} / default"), |client| measure(client, &pattern, work, false));
        suite.row(&format!("{name} / fused_math"), |client| measure(client, &pattern, work, true));
    }
}
