//! The sums of a warpgroup's products of 8-bit floats, which keep fewer digits than an `f32`.
//!
//! [`Matrix::WarpgroupMultiply`](cubecl_ir::Matrix::WarpgroupMultiply) specifies them.

use cubecl_ir::{DType, e4m3, e5m2};

use crate::lanes::multiply;
use crate::registers::each;

/// The products of one instruction.
const DEPTH: usize = 32;
/// The fraction bits that are kept.
const KEPT: u32 = 13;
const EXPONENT: u32 = 0xff << 23;

/// The power of two that a value's exponent field stands for, or 0 for a zero.
#[inline(always)]
fn scale(value: f32, least_normal: f32) -> f32 {
    let power = f32::from_bits(value.to_bits() & EXPONENT);
    if value != 0.0 && power < least_normal { least_normal } else { power }
}

/// Each value of a row of `a` or a column of `b`, with its [`scale`].
type Run = [[f32; 2]; DEPTH];

/// The `count` runs of a matrix, with these distances between them and along each.
fn runs(values: &[f32], ty: DType, count: usize, [across, along]: [usize; 2]) -> Vec<Run> {
    let least_normal =
        if ty == DType::E4M3 { e4m3::MIN_POSITIVE.to_f32() } else { e5m2::MIN_POSITIVE.to_f32() };
    let mut runs = vec![[[0.0; 2]; DEPTH]; count];
    for (index, run) in runs.iter_mut().enumerate() {
        each!(k in 0..DEPTH => {
            let value = values[index * across + k * along];
            run[k] = [value, scale(value, least_normal)];
        });
    }
    runs
}

/// `old + a · b`, where all are finite.
#[inline(always)]
fn add_products(old: f32, a: &Run, b: &Run) -> f32 {
    // Positive floats are ordered as their bits.
    let mut top = scale(old, f32::MIN_POSITIVE).to_bits();
    each!(k in 0..DEPTH => {
        let scale = (a[k][1] * b[k][1]).to_bits();
        top = if scale > top { scale } else { top };
    });
    if top == 0 {
        return 0.0;
    }
    // Counted in the last digit that is kept, each term is under 2^15 and a cast cuts it.
    let step = f64::from(f32::from_bits(top)) / f64::from(1 << KEPT);
    let per_step = 1.0 / step;
    let mut steps = (f64::from(old) * per_step) as i32;
    each!(k in 0..DEPTH => {
        steps = steps.wrapping_add(((a[k][0] * b[k][0]) as f64 * per_step) as i32);
    });
    f32::from_bits(((f64::from(steps) * step) as f32).to_bits() & !0 << (23 - KEPT))
}

/// `sums += a * b` by one instruction, on row-major matrices of these types.
pub(super) fn multiply_fp8(a: &[f32], b: &[f32], sums: &mut [f32], types: [DType; 2]) {
    let (rows, columns) = (a.len() / DEPTH, b.len() / DEPTH);
    let (left, right) =
        (runs(a, types[0], rows, [DEPTH, 1]), runs(b, types[1], columns, [1, columns]));
    // Finite terms cannot overflow, so this finds the sums that an infinity or a NaN reaches.
    let mut plain = sums.to_vec();
    multiply(a, b, &mut plain, [columns, DEPTH]);
    each!(at in 0..sums.len() => {
        sums[at] = match plain[at].to_bits() & EXPONENT {
            EXPONENT => plain[at],
            _ => add_products(sums[at], &left[at / columns], &right[at % columns]),
        };
    });
}
