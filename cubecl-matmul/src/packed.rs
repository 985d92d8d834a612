//! How codes of 4 or 8 bits lie in memory, and how they become weights.
//!
//! A row of weights is a row of 16-bit *halves*. Each run of eight halves holds `8 × 16 / bits`
//! consecutive terms: term `8 × i + j` of them is code `i` of half `j`, from the lowest bits up. So
//! each word that a unit loads as a part of a left operand holds its own pairs of several such operands.
//!
//! A code of 4 bits is stored plus 8, and one of 8 bits in two's complement. Its weight is
//! `code × scale + zero`, rounded to the activations' type. The scale and the zero are of that
//! type too, and are the low and the high half of one word.

use cubecl::mma::{Left, Pair};
use cubecl::prelude::*;

/// The codes in a half.
#[cube]
pub(crate) fn codes_per_half(bits: usize) -> usize {
    16 / bits
}

/// The half of its row that holds a term's code, and the code's lowest bit there.
#[cube]
pub(crate) fn locate(term: usize, bits: usize) -> (usize, u32) {
    let codes = codes_per_half(bits);
    (term / (8 * codes) * 8 + term % 8, (term / 8 % codes * bits) as u32)
}

/// The bits that stand for a code.
#[cube]
pub(crate) fn encode(code: i32, bits: usize) -> u32 {
    (if bits == 4 { code + 8 } else { code & 0xFF }) as u32
}

/// The code of a term, from the half that holds it.
#[cube]
pub(crate) fn code(half: u32, term: usize, bits: usize) -> i32 {
    let stored = half >> locate(term, bits).1;
    if bits == 4 { (stored & 0xF) as i32 - 8 } else { (stored << 24) as i32 >> 24 }
}

/// The weight of a code.
#[cube]
pub(crate) fn weight<T: Float>(code: i32, scale_and_zero: u32) -> T {
    let pair = Line::splat(scale_and_zero, 1).reinterpret::<T>();
    T::cast_from(code).mul_add(pair[0], pair[1])
}

/// As [`weight()`], mostly in far fewer instructions where a device must emulate `T`.
#[cube(fused_math)]
pub(crate) fn weight_as_f32<T: Float>(code: i32, scale_and_zero: u32, bits: usize) -> f32 {
    let pair = Line::splat(scale_and_zero, 1).reinterpret::<T>().cast::<f32>();
    // Unless the scale and the zero lie far apart, `f32` holds each sum exactly, so it is rounded once.
    let (scale, zero, most) = (pair[0].abs(), pair[1].abs(), (1u32 << (bits - 1)) as f32);
    let room = f32::cast_from(T::EPSILON) * (1 << 22) as f32;
    if (zero == 0.0) | ((most * scale).max(zero) < room * scale.min(zero)) {
        f32::cast_from(T::cast_from(code as f32 * pair[0] + pair[1]))
    } else {
        f32::cast_from(weight::<T>(code, scale_and_zero))
    }
}

/// The weights of 16 rows by 16 terms. `halves` is 16 rows by 16 halves, loaded as if they were
/// weights, and `slice` says which 16 of their terms. `scales` are those of the unit's two rows.
#[cube]
pub(crate) fn expand<T: Numeric>(
    halves: Left<T>,
    slice: usize,
    scales: [u32; 2],
    bits: usize,
) -> Left<T> {
    let splat = |value: f32| Pair::splat(T::cast_from(value));
    // From this number up to its double, the type's steps are 1. So bits that are put into its
    // fraction are added to it, which is much cheaper than a conversion.
    let base = if f32::cast_from(T::cast_from(1025.0f32)) == 1025.0 { 1024.0f32 } else { 128.0 };
    let (words, slices_per_run) = (halves.pairs(), codes_per_half(bits) / 2);
    Left::from_pairs(core::array::from_fn(|register| {
        let (row, index) = (register % 2, slice % slices_per_run * 2 + register / 2);
        let word = words[slice / slices_per_run * 2 + row].to_bits() >> (index * bits) as u32;
        let plus_base = |mask: u32| Pair::<T>::from_masked(word, mask, splat(base).to_bits());
        let codes = match bits {
            4 => plus_base(0x000F_000F).mul_add(splat(1.0), splat(-base - 8.0)),
            _ => plus_base(0x0080_0080).mul_add(splat(-1.0), plus_base(0x007F_007F)),
        };
        let scale_and_zero = Pair::<T>::from_bits(scales[row]);
        codes.mul_add(scale_and_zero.splat_low(), scale_and_zero.splat_high())
    }))
}
