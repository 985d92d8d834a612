//! Floats round as in Rust, unless a function asks for more speed.

#![allow(clippy::eq_op, clippy::manual_clamp)]

use cubecl::prelude::*;
use cubecl::{BackendKind, BufferElement, Feature, Inspector};

use crate::harness::{cubes, has, one, output};
use common::each_device;

/// A float of either sign from 2⁻⁷ to 2⁹, with all its digits in use.
#[cube]
fn float(word: u32) -> f32 {
    f32::from_bits((word & 0x87ff_ffff) | 0x3c00_0000)
}

/// The bits, which for NaN are unspecified.
#[cube]
fn bits(x: f32) -> u32 {
    if x.is_nan() { 1 } else { x.to_bits() }
}

#[cube]
pub fn equal_squares_cancel(a: u32, b: u32, _: &[u32]) -> u32 {
    // A compiler cannot tell that these are often equal.
    let (a, b) = (float(a), float(a ^ (b & 1)));
    bits((a * a - b * b).sqrt())
}

#[cube]
pub fn adding_a_large_number_rounds(a: u32, b: u32, _: &[u32]) -> u32 {
    let x = if b & 3 == 0 { 1.25 } else { float(a) };
    bits((x + 12582912.0) - 12582912.0)
}

#[cube]
pub fn a_sum_is_compensated(a: u32, _: u32, xs: &[u32]) -> u32 {
    let (mut sum, mut lost) = (float(a) * 1000.0, 0.0);
    for &x in xs {
        let term = float(x) - lost;
        let next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    bits(sum) ^ bits(lost).rotate_left(16)
}

#[cube]
pub fn a_polynomial_rounds_each_step(a: u32, _: u32, xs: &[u32]) -> u32 {
    let x = float(a);
    let unrolled = ((x * 0.3 + 1.7) * x - 0.9) * x + 0.1;
    bits(xs.iter().fold(0.0, |sum, &next| sum * x + float(next))) ^ bits(unrolled)
}

#[cube]
pub fn a_dot_product_keeps_its_order(_: u32, _: u32, xs: &[u32]) -> u32 {
    bits((0..4).map(|index| float(xs[index]) * float(xs[index + 4])).sum())
}

#[cube]
pub fn a_product_stays_rounded_in_an_array(a: u32, b: u32, xs: &[u32]) -> u32 {
    let products: [f32; 2] = core::array::from_fn(|index| float(xs[index]) * float(a));
    bits(products[b as usize % 2] + float(b))
}

#[cube]
pub fn quotients_and_roots_are_nearest(a: u32, b: u32, _: &[u32]) -> u32 {
    let (a, b) = (float(a) * 1e-32, float(b));
    bits(a / b) ^ bits(a.abs().sqrt()).rotate_left(8) ^ bits(b.abs().inverse_sqrt()).rotate_left(16)
}

#[cube]
pub fn an_integer_is_rounded_by_a_float(a: u32, b: u32, _: &[u32]) -> u32 {
    (a as f32 as u32) ^ (b as i32 as f32 as i32 as u32).rotate_left(16)
}

#[cube(fused_math)]
fn fused_sum(a: f32, b: f32) -> f32 {
    a + b
}

#[cube(strict_math)]
fn strict_product(a: f32, b: f32) -> f32 {
    a * b
}

#[cube(fused_math)]
fn sum_of_strict_products(a: f32, b: f32) -> f32 {
    strict_product(a, a) - strict_product(b, b)
}

#[cube]
pub fn fusing_stops_at_a_strict_function(a: u32, b: u32, _: &[u32]) -> u32 {
    let (a, b) = (float(a), float(b));
    bits(fused_sum(a * b, b)) ^ bits(sum_of_strict_products(a, b)).rotate_left(16)
}

cases![
    equal_squares_cancel,
    adding_a_large_number_rounds,
    a_sum_is_compensated,
    a_polynomial_rounds_each_step,
    a_dot_product_keeps_its_order,
    a_product_stays_rounded_in_an_array,
    quotients_and_roots_are_nearest,
    an_integer_is_rounded_by_a_float,
    fusing_stops_at_a_strict_function,
];

#[cube]
fn affine(x: f32) -> f32 {
    x * 3.0 + 1.0
}

#[cube(launch, fused_math)]
fn fused_caller(values: &mut [f32]) {
    values[0] = affine(values[0]);
}

#[test]
#[cfg(feature = "cuda")]
fn a_callee_inherits_fusing() -> cubecl::Result<()> {
    let inspector = Inspector::new("cuda")?;
    fused_caller::launch(inspector.client(), one(), &mut inspector.client().empty(1)?)?;
    let source = &inspector.kernels()[0].source;
    assert!(source.contains(" * 3.0f + 1.0f"), "{source}");
    Ok(())
}

/// The ways to write what a compiler takes for `min` or `max`.
#[cube]
fn choices<F: Float>(x: F, y: F) -> [F; 8] {
    // A compiler finds this zero by unrolling.
    let mut least = F::ZERO;
    for value in [x, y] {
        least = if value < least { value } else { least };
    }
    let mut greatest = x;
    if y > greatest {
        greatest = y;
    }
    [
        if x > F::ONE { F::ONE } else { x },
        if x < F::ZERO { F::ZERO } else { x },
        if x < F::ZERO {
            F::ZERO
        } else if x > F::ONE {
            F::ONE
        } else {
            x
        },
        select(x <= y, x, y),
        fused_clamp(x),
        greatest,
        if x < F::ZERO { x } else { F::ZERO },
        least,
    ]
}

#[cube(launch)]
fn choose<F: Float>(pairs: &[[F; 2]], output: &mut [[F; 8]]) {
    let [x, y] = pairs[ABSOLUTE_POS];
    output[ABSOLUTE_POS] = choices(x, y);
}

#[cube(fused_math)]
fn fused_clamp<F: Float>(x: F) -> F {
    x.clamp(F::ZERO, F::ONE)
}

fn check_choices<F: Float + BufferElement + bytemuck::Pod>(
    client: &ComputeClient,
) -> cubecl::Result<()> {
    let values = [f64::NAN, -0.0, 0.0, 0.5, 2.0, f64::NEG_INFINITY].map(F::new);
    let pairs = Vec::from_iter(values.iter().flat_map(|&x| values.map(|y| [x, y])));
    let (input, grid) = (client.upload(&pairs)?, cubes(1, pairs.len() as u32));
    let actual = output(client, pairs.len(), |out| choose::launch::<F>(client, grid, &input, out))?;
    let text =
        |values: &[F]| format!("{:?}", Vec::from_iter(values.iter().map(|&x| f64::cast_from(x))));
    for (&[x, y], actual) in pairs.iter().zip(actual) {
        assert_eq!(text(&actual), text(&choices(x, y)), "of {}", text(&[x, y]));
    }
    Ok(())
}

#[test]
fn a_choice_keeps_nan_and_the_sign_of_zero() {
    each_device(|client| {
        check_choices::<f32>(client)?;
        check_choices::<f16>(client)?;
        check_choices::<bf16>(client)?;
        if has(client, Feature::Float64, "choices of `f64`") {
            check_choices::<f64>(client)?;
        }
        Ok(())
    });
}

#[cube(launch)]
fn convert<A: Numeric, F: Float>(input: &[A], output: &mut [F]) {
    output[ABSOLUTE_POS] = F::cast_from(input[ABSOLUTE_POS]);
}

/// Checks the host and the device. Each expected value is exact in `F`.
fn check_casts<A: Numeric + BufferElement, F: Float + BufferElement>(
    client: &ComputeClient,
    cases: &[(A, f64)],
) -> cubecl::Result<()> {
    let (input, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    assert_eq!(Vec::from_iter(input.iter().map(|&x| f64::cast_from(F::cast_from(x)))), expected);
    let (input, grid) = (client.upload(&input)?, cubes(1, cases.len() as u32));
    let actual =
        output(client, cases.len(), |out| convert::launch::<A, F>(client, grid, &input, out))?;
    assert_eq!(Vec::from_iter(actual.into_iter().map(f64::cast_from)), expected);
    Ok(())
}

/// Integers at and around two ties of `bf16` above `2^power`, with the values that they round to.
fn near_ties(power: u32) -> [(i128, f64); 6] {
    let (base, half) = (1i128 << power, 1i128 << (power - 8));
    [(half - 1, 0), (half, 0), (half + 1, 2), (3 * half - 1, 2), (3 * half, 4), (3 * half + 1, 4)]
        .map(|(offset, halves)| (base + offset, (base + halves * half) as f64))
}

#[test]
fn a_cast_to_16_bits_rounds_once() {
    each_device(|client| {
        check_casts::<u32, bf16>(client, &near_ties(31).map(|(x, y)| (x as u32, y)))?;
        check_casts::<i32, bf16>(client, &near_ties(30).map(|(x, y)| (-x as i32, -y)))?;
        check_casts::<i32, f16>(
            client,
            &[(2049, 2048.0), (2051, 2052.0), (65519, 65504.0), (65520, f64::INFINITY)],
        )?;
        if has(client, Feature::Int64, "casts of 64-bit integers") {
            check_casts::<u64, bf16>(client, &near_ties(63).map(|(x, y)| (x as u64, y)))?;
            check_casts::<i64, bf16>(client, &near_ties(40).map(|(x, y)| (-x as i64, -y)))?;
        }
        if has(client, Feature::Float64, "casts of `f64`") {
            let two = |power| 2f64.powi(power);
            check_casts::<f64, bf16>(client, &near_ties(50).map(|(x, y)| (x as f64, y)))?;
            let halves = [
                (1.0 + two(-11) + two(-40), 1.0 + two(-10)),
                (-1.0 - 3.0 * two(-11) + two(-52), -1.0 - two(-10)),
                (1.0 + two(-11), 1.0),
                (two(-25) + two(-70), two(-24)),
                (65520.0 - two(-30), 65504.0),
                (1e300, f64::INFINITY),
                (1e-300, 0.0),
            ];
            check_casts::<f64, f16>(client, &halves)?;
        }
        Ok(())
    });
}

#[cube(launch)]
fn multiply_add<F: Float>(input: &[F], output: &mut [F]) {
    output[0] = input[0].mul_add(input[1], input[2]);
}

fn check_mul_add<F: Float + BufferElement>(
    client: &ComputeClient,
    operands: [f64; 3],
    expected: f64,
) -> cubecl::Result<()> {
    let [a, b, c] = operands.map(F::new);
    assert_eq!(f64::cast_from(a.mul_add(b, c)), expected, "{operands:?} on the host");
    let input = client.upload(&[a, b, c])?;
    let actual = output(client, 1, |out| multiply_add::launch::<F>(client, one(), &input, out))?;
    assert_eq!(f64::cast_from(actual[0]), expected, "{operands:?}");
    Ok(())
}

#[test]
fn mul_add_rounds_once() {
    each_device(|client| {
        // Each product is a tie, which an addend too small for `f32` decides.
        let two = |power| 2f64.powi(power);
        check_mul_add::<f16>(client, [3.0, 683.0, two(-24)], 2050.0)?;
        check_mul_add::<f16>(client, [7.0, 293.0, -two(-24)], 2050.0)?;
        check_mul_add::<bf16>(client, [9.0, 29.0, two(-100)], 262.0)?;
        check_mul_add::<bf16>(client, [-7.0, 37.0, two(-100)], -258.0)?;
        check_mul_add::<bf16>(client, [two(127), 2.0, -two(127)], two(127))?;
        // Without `f64`, wgpu has only the driver's `fma`, which may round twice.
        if client.info().backend != BackendKind::Wgpu || client.info().supports(Feature::Float64) {
            check_mul_add::<f32>(client, [4097.0, 4097.0, -two(24) - 8192.0], 1.0)?;
        }
        Ok(())
    });
}

#[cube(launch)]
fn total<F: Float>(input: &[F], output: &mut [F]) {
    output[0] = input.iter().copied().sum();
    output[1] = input[..300].iter().copied().product();
}

#[cube(launch)]
fn total_by_reference(input: &[f16], output: &mut [f16]) {
    output[0] = input.iter().sum();
}

#[test]
fn totals_of_16_bit_floats_round_once() {
    fn check<F: Float + BufferElement>(client: &ComputeClient) -> cubecl::Result<()> {
        let values = [F::ONE + F::EPSILON; 4000];
        let input = client.upload(&values)?;
        let actual = output(client, 2, |out| total::launch::<F>(client, one(), &input, out))?;
        let step = f32::cast_from(values[0]);
        let expected: [f32; 2] = [[step; 4000].iter().sum(), [step; 300].iter().product()];
        assert!(actual == expected.map(F::cast_from));
        Ok(())
    }
    each_device(|client| {
        let input = client.upload(&[f16::ONE; 4000])?;
        let sum = output(client, 1, |out| total_by_reference::launch(client, one(), &input, out))?;
        assert_eq!(sum, [f16::from_f32(4000.0)]);
        check::<f16>(client).and(check::<bf16>(client))
    });
}

#[cube(launch)]
fn add_atomically(addends: &[f32], total: &Atomic<f32>) {
    total.fetch_add(addends[ABSOLUTE_POS % addends.len()]);
}

#[test]
fn atomic_sums_keep_subnormal_numbers() {
    each_device(|client| {
        // WGSL lets a driver flush them in any arithmetic.
        if client.info().backend != BackendKind::Wgpu {
            let (addends, mut total) =
                (client.upload(&[f32::from_bits(3), 0.0])?, client.zeros(1)?);
            add_atomically::launch(client, cubes(4, 64), &addends, &mut total)?;
            assert_eq!(client.download(&total)?[0].to_bits(), 3 * 128);
        }
        Ok(())
    });
}
