//! The methods of concrete integers and floats, and bytes as ASCII.

use core::num::FpCategory;

use cubecl::prelude::*;

use super::Log;

#[cube]
impl Log {
    fn flagged<I: Int>(&mut self, (value, flag): (I, bool)) {
        self.int(value);
        self.flag(flag);
    }

    fn checked<I: Int>(&mut self, value: Option<I>) {
        self.flagged((value.unwrap_or(I::ZERO), value.is_some()));
    }
}

/// The word in the top and the bottom bits, so that edge values stay so at each width.
#[cube]
pub fn spread<I: Int>(word: u32) -> I {
    let is_edge = word & 0x7fff_ffff == 0 || word | 0x8000_0000 == u32::MAX;
    let edge = select(
        word >> 31 == word & 1,
        I::cast_from(word as i32),
        I::MIN ^ I::cast_from((word << 1) as i32 >> 31),
    );
    select(
        is_edge,
        edge,
        I::cast_from(word).rotate_left(32 * (word >> 8 & 1)) ^ I::cast_from(word >> 16),
    )
}

macro_rules! integers {
    ($($name:ident $ty:ident |$x:ident, $y:ident, $log:ident| $own:block)*) => {$(
        #[cube]
        fn $name(a: u32, b: u32, xs: &[u32]) -> u32 {
            let ($x, $y, count, mut $log) = (spread::<$ty>(a), spread::<$ty>(b), xs[0] % 70, Log(0));
            $log.int($x.to_be() ^ $y.to_le());
            $log.int($ty::from_be($x) ^ $ty::from_le($y));
            $log.int($ty::from_be_bytes($x.to_ne_bytes()) ^ $ty::from_ne_bytes($y.to_le_bytes()));
            $log.flagged($x.overflowing_shl(count));
            $log.flagged($x.overflowing_shr(count));
            $log.int($x.unbounded_shl(count));
            $log.int($x.unbounded_shr(count));
            $log.checked($x.checked_div_euclid($y));
            $log.checked($x.checked_rem_euclid($y));
            $log.option($x.checked_ilog($y % 9));
            $log.option($x.checked_ilog10());
            if $y != 0 {
                $log.flagged($x.overflowing_div($y));
                $log.flagged($x.overflowing_rem($y));
                $log.flagged($x.overflowing_div_euclid($y));
                $log.flagged($x.overflowing_rem_euclid($y));
                $log.int($x.wrapping_div_euclid($y) ^ $x.wrapping_rem_euclid($y).swap_bytes());
                $log.int($x.saturating_div($y));
            }
            $log.checked($x.checked_div($y).map(|_| $x.strict_div($y) ^ $x.strict_rem_euclid($y)));
            $log.checked($x.checked_div($y).map(|_| $x.strict_rem($y) ^ $x.strict_div_euclid($y)));
            $log.checked($x.checked_neg().map(|_| $x.strict_neg()));
            $log.checked($x.checked_pow(count % 4).map(|_| $x.strict_pow(count % 4)));
            // SAFETY: each runs only where its checked form succeeds.
            unsafe {
                $log.checked($x.checked_add($y).map(|_| $x.strict_add($y) & $x.unchecked_add($y)));
                $log.checked($x.checked_sub($y).map(|_| $x.strict_sub($y) & $x.unchecked_sub($y)));
                $log.checked($x.checked_mul($y).map(|_| $x.strict_mul($y) & $x.unchecked_mul($y)));
                if count < $ty::BITS {
                    $log.int($x.strict_shl(count) ^ $y.unchecked_shr(count));
                    $log.int($x.strict_shr(count) ^ $y.unchecked_shl(count));
                }
            }
            $own;
            $log.0
        }
    )*};
}

macro_rules! signed {
    ($($name:ident $ty:ident),*) => {$(
        integers!($name $ty |x, y, log| {
            let other = y.cast_unsigned();
            log.flagged(x.overflowing_abs());
            log.flagged(x.overflowing_add_unsigned(other));
            log.flagged(x.overflowing_sub_unsigned(other));
            log.int(x.wrapping_add_unsigned(other) ^ x.saturating_sub_unsigned(other));
            log.int(x.wrapping_sub_unsigned(other) ^ x.saturating_add_unsigned(other));
            log.checked(x.checked_add_unsigned(other).map(|sum| sum & x.strict_add_unsigned(other)));
            log.checked(x.checked_sub_unsigned(other).map(|sum| sum & x.strict_sub_unsigned(other)));
            log.checked(x.checked_isqrt());
            if x != $ty::MIN {
                // SAFETY: only `MIN` has no negative.
                log.int(x.strict_abs() ^ unsafe { x.unchecked_neg() }.swap_bytes());
            }
        });
    )*};
}

macro_rules! unsigned {
    ($($name:ident $ty:ident),*) => {$(
        integers!($name $ty |x, y, log| {
            let other = y.cast_signed();
            #[unroll]
            for carry in [false, true] {
                log.flagged(x.carrying_add(y, carry));
                log.flagged(x.borrowing_sub(y, carry));
            }
            let (product, with_addend) = (x.carrying_mul(y, x), x.carrying_mul_add(y, y, x));
            log.int(product.0 ^ with_addend.1);
            log.int(product.1 ^ with_addend.0);
            log.flagged(x.overflowing_add_signed(other));
            log.flagged(x.overflowing_sub_signed(other));
            log.int(x.wrapping_sub_signed(other));
            log.int(x.saturating_sub_signed(other));
            log.checked(x.checked_add_signed(other).map(|_| x.strict_add_signed(other)));
            log.checked(x.checked_sub_signed(other).map(|rest| rest & x.strict_sub_signed(other)));
            log.checked(x.checked_signed_diff(y));
            log.checked(x.checked_next_multiple_of(y));
        });
    )*};
}

signed!(of_i8 i8, of_i64 i64);
unsigned!(of_u16 u16, of_u32 u32);

#[cube]
fn floats_are_classified(a: u32, b: u32, _: &[u32]) -> u32 {
    let (x, mut log) = (f32::from_bits(a >> (b & 8)), Log(0));
    log.add(x.classify() as u32);
    log.flag(matches!(x.classify(), FpCategory::Zero) != (x.classify() == FpCategory::Normal));
    if !x.is_nan() {
        log.add(f32::from_ne_bytes(x.to_le_bytes()).to_bits());
        log.add(u32::from_le_bytes(x.to_ne_bytes()));
    }
    // SAFETY: the value is finite and fits.
    log.int(unsafe { ((b as i16) as f32 * 0.25).to_int_unchecked::<i32>() });
    log.0
}

#[cube]
fn bytes_as_ascii(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut byte, mut log) = (a as u8, Log(0));
    let tests = [
        byte.is_ascii(),
        byte.is_ascii_alphabetic(),
        byte.is_ascii_alphanumeric(),
        byte.is_ascii_control(),
        (a as u8).is_ascii_digit(),
        byte.is_ascii_graphic(),
        byte.is_ascii_hexdigit(),
        byte.is_ascii_lowercase(),
        byte.is_ascii_punctuation(),
        byte.is_ascii_uppercase(),
        byte.is_ascii_whitespace(),
        byte.eq_ignore_ascii_case(&(byte ^ (b as u8 & 0x21))),
    ];
    tests.into_iter().for_each(|test| log.flag(test));
    log.int(byte.to_ascii_lowercase());
    log.int(byte.to_ascii_uppercase());
    if b % 2 == 0 {
        byte.make_ascii_lowercase()
    } else {
        byte.make_ascii_uppercase()
    }
    log.int(byte);
    log.0
}

#[cube]
fn slices_as_ascii(a: u32, b: u32, xs: &[u32]) -> u32 {
    const LETTERS: [u8; 8] = [b' ', b'\n', 0x0b, b'a', b'Z', b'[', b'\t', 0xe1];
    let original: [u8; 5] = core::array::from_fn(|index| LETTERS[xs[index] as usize % 8]);
    let (mut bytes, mut log) = (original, Log(0));
    let text = &mut bytes[..a as usize % 6];
    log.flag(text.is_ascii());
    for trimmed in [text.trim_ascii(), text.trim_ascii_start(), text.trim_ascii_end()] {
        log.add(trimmed.iter().fold(1u32, |all, &byte| all.rotate_left(8) ^ byte as u32));
    }
    if b % 2 == 0 {
        text.make_ascii_lowercase()
    } else {
        text.make_ascii_uppercase()
    }
    log.flag(text.eq_ignore_ascii_case(&original[b as usize / 2 % 2..][..4]));
    bytes.into_iter().for_each(|byte| log.int(byte));
    log.0
}

cases![of_i8, of_i64, of_u16, of_u32, floats_are_classified, bytes_as_ascii, slices_as_ascii];
