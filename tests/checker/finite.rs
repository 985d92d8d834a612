//! The option that stops at the first NaN or infinity.

use cubecl::CheckKind::NonFinite;
use cubecl::f16;
use cubecl::prelude::*;

use crate::pair::{Expect, expect, grid, with_output};

fn finite() -> Expect {
    expect(NonFinite).device("cpu-check:finite")
}

#[cube(launch)]
fn softmax(output: &mut [f32], #[comptime] mended: bool) {
    let logit = (UNIT_POS / 2) as f32 * 200.0;
    // Starting from an infinity is no fault.
    let most = plane_max(logit).max(f32::NEG_INFINITY);
    let weight = (logit - if mended { most } else { 0.0 }).exp(); //~ operation
    output[ABSOLUTE_POS] = weight / plane_sum(weight);
}

#[test]
fn an_exponential_overflows() {
    let run = with_output!(softmax, grid(1, 4), 4);
    assert!(run(&cubecl::client("cpu-check").unwrap(), false).unwrap()[3].is_nan());
    let report = finite().by(0, 2).check(run, [0.0, 0.0, 0.5, 0.5]);
    assert!(report.is_none_or(|report| report.note == "it makes inf of [200.0_f32]"));
}

#[cube(launch)]
fn normalise(output: &mut [f32], #[comptime] mended: bool) {
    let x = UNIT_POS as f32 - 2.0;
    let length = if mended { x.abs().max(1e-9) } else { x.abs() };
    output[ABSOLUTE_POS] = x / length; //~ operation
}

#[test]
fn zero_by_zero() {
    finite().by(0, 2).check(with_output!(normalise, grid(1, 4), 4), [-1.0, -1.0, 0.0, 1.0]);
}

#[cube(launch)]
fn masked_row(output: &mut [f32], #[comptime] mended: bool) {
    let logit = if UNIT_POS == 1 { f32::NEG_INFINITY } else { 3.0 };
    let most = if mended { logit.max(f32::MIN) } else { logit };
    let shifted = logit - most; //~ operation
    output[ABSOLUTE_POS] = shifted.exp();
}

#[test]
fn infinity_minus_infinity() {
    finite().by(0, 1).check(with_output!(masked_row, grid(1, 3), 3), [1.0, 0.0, 1.0]);
}

#[cube(launch)]
fn quantise(output: &mut [f32], #[comptime] mended: bool) {
    let x = if UNIT_POS == 1 { f32::INFINITY } else { 1e9 };
    // This type saturates, and its one value past the finite ones is NaN.
    let (x, zero) = (e4m3::cast_from(x), e4m3::cast_from(UNIT_POS / 2));
    output[ABSOLUTE_POS] = f32::from(if mended { x } else { x % zero }); //~ operation
}

#[test]
fn an_8_bit_float_saturates_and_can_become_nan() {
    finite().by(0, 0).check(with_output!(quantise, grid(1, 2), 2), [448.0; 2]);
}

#[cube(launch)]
fn sum_halves(output: &mut [f32], #[comptime] mended: bool) {
    let x = f16::cast_from(4096 * (UNIT_POS / 32));
    output[ABSOLUTE_POS] = if mended {
        plane_sum(f32::cast_from(x))
    } else {
        f32::cast_from(plane_sum(x)) //~ operation
    };
}

#[test]
fn a_plane_sum_overflows_f16() {
    let sums = [[0.0; 32], [131_072.0; 32]].concat();
    finite().by(0, 32).check(with_output!(sum_halves, grid(1, 64), 64), sums);
}
