//! `u128` and `i128` as [`Int`]s, and those of their operations that are written in the language.
//! `lower::int128` has the others.

use cubecl_ir::{Binary, Constant, DType, Unary};

use super::{Extremes, Float, Int, Numeric};
use crate::launch::Launch;
use crate::lower::{Flow, Int128, Lowerer, Type, Value};
use crate::mirror::element::{Accepts, Builtin, Scalar, ScalarType};
use crate::{CubeType, Element, cube, select};

#[cube(builtin)]
fn join(high: u64, low: u64) -> u128 {
    (high as u128) << 64 | low as u128
}

#[cube(builtin)]
fn upper(x: u128) -> u64 {
    (x >> 64) as u64
}

/// The upper half of a product, on the bits of either type.
#[cube(builtin)]
pub(crate) fn mul_high(a: u128, b: u128, is_signed: bool) -> u128 {
    let product = |x: u64, y: u64| x as u128 * y as u128;
    let first = product(upper(a), b as u64) + (product(a as u64, b as u64) >> 64);
    let second = product(a as u64, upper(b)) + first as u64 as u128;
    let unsigned = product(upper(a), upper(b)) + (first >> 64) + (second >> 64);
    // A negative factor was taken as 2^128 more than it is.
    let excess = |x: u128, other: u128| select(is_signed & (x >> 127 == 1), other, 0);
    unsigned.wrapping_sub(excess(a, b)).wrapping_sub(excess(b, a))
}

/// One step of long division in base 2^32: the quotient and the remainder of `rest` followed by
/// `digit`. The divisor has its top bit set, and exceeds `rest`.
#[cube(builtin)]
fn divide_digit(rest: u64, digit: u64, divisor: u64) -> (u64, u64) {
    let dividend = (rest as u128) << 32 | digit as u128;
    // Estimated from the divisor's upper digit, the quotient is at most 2 too large.
    let mut quotient = Extremes::min(rest / Extremes::max(divisor >> 32, 1), 0xffff_ffff);
    #[unroll]
    for _ in 0..2 {
        quotient -= (quotient as u128 * divisor as u128 > dividend) as u64;
    }
    (quotient, (dividend as u64).wrapping_sub(quotient.wrapping_mul(divisor)))
}

/// A quotient that is known to fit 64 bits.
#[cube(builtin)]
fn divide_by_word(dividend: u128, divisor: u64) -> u64 {
    let shift = divisor.leading_zeros() % 64;
    let (dividend, divisor) = (dividend << shift, divisor << shift);
    let (first, rest) = divide_digit(upper(dividend), dividend as u64 >> 32, divisor);
    first << 32 | divide_digit(rest, dividend as u64 & 0xffff_ffff, divisor).0
}

#[cube(builtin)]
fn unsigned_quotient(dividend: u128, divisor: u128) -> u128 {
    if upper(divisor) == 0 {
        let (high, word) = (upper(dividend), divisor as u64);
        return join(high / word, divide_by_word(join(high % word, dividend as u64), word));
    }
    // The divisor's leading word gives the quotient or one more.
    let shift = upper(divisor).leading_zeros();
    let estimate = divide_by_word(dividend >> 1, upper(divisor << shift)) >> (63 - shift);
    let quotient = estimate.saturating_sub(1) as u128;
    quotient + (dividend - quotient * divisor >= divisor) as u128
}

/// `a / b` or `a % b`, on the bits of either type.
#[cube(builtin)]
pub(crate) fn divide(a: u128, b: u128, is_signed: bool, is_remainder: bool) -> u128 {
    let overflows = is_signed & (a == 1 << 127) & (b == u128::MAX);
    if is_remainder {
        assert!(b != 0, "attempt to calculate the remainder with a divisor of zero");
        assert!(!overflows, "attempt to calculate the remainder with overflow");
    } else {
        assert!(b != 0, "attempt to divide by zero");
        assert!(!overflows, "attempt to divide with overflow");
    }
    let is_negative = |x: u128| is_signed & (x >> 127 == 1);
    let negated_if = |condition: bool, x: u128| select(condition, x.wrapping_neg(), x);
    let magnitude = unsigned_quotient(negated_if(is_negative(a), a), negated_if(is_negative(b), b));
    let quotient = negated_if(is_negative(a) != is_negative(b), magnitude);
    if is_remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient }
}

/// A word and two powers of two, whose product rounds to any float as `x` does. The word's last bit
/// stands for all that are cut off, so that a tie is seen only where there is one.
#[cube(builtin)]
pub(crate) fn leading_word(x: u128) -> [u64; 3] {
    let shift = 64 - upper(x).leading_zeros();
    let is_inexact = x >> shift << shift != x;
    [(x >> shift) as u64 | is_inexact as u64, 1 << (shift / 2), 1 << (shift - shift / 2)]
}

/// The bits of `x as u128` or `x as i128`.
#[cube(builtin)]
pub(crate) fn from_float<F: Float>(x: F, is_signed: bool) -> u128 {
    let (base, size, is_negative) = (F::new(18_446_744_073_709_551_616.0), x.abs(), x < F::ZERO);
    // Dividing by a power of two is exact, and so is what the upper word leaves.
    let words = size * base.recip();
    let high = u64::cast_from(words);
    let magnitude = join(high, u64::cast_from(size - F::cast_from(high) * base));
    if is_signed {
        let limit = select(is_negative, 1 << 127, u128::MAX >> 1);
        let exact = select(is_negative, magnitude.wrapping_neg(), magnitude);
        select(words >= base * F::new(0.5), limit, exact)
    } else {
        select(is_negative, 0, select(words >= base, u128::MAX, magnitude))
    }
}

/// A narrower scalar's value for a 128-bit integer, as `as` converts.
pub(crate) fn narrowed(bits: u128, is_signed: bool, to: ScalarType) -> Constant {
    let is_negative = is_signed && bits.cast_signed() < 0;
    let magnitude = if is_negative { bits.wrapping_neg() } else { bits };
    let float =
        |value: f64| Constant::from_float(DType::F64, if is_negative { -value } else { value });
    match to {
        ScalarType::Fixed(DType::Bool) => (bits != 0).into(),
        ScalarType::Fixed(DType::F64) => float(magnitude as f64),
        // Rounding to odd leaves a second rounding as good as the only one.
        ScalarType::Fixed(ty) if ty.is_float() => {
            let shift = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
            let is_inexact = magnitude.trailing_zeros() < shift;
            float(((magnitude >> shift | u128::from(is_inexact)) << shift) as f64)
        }
        _ => Constant::from_bits(if is_signed { DType::I64 } else { DType::U64 }, bits as u64),
    }
}

/// Methods that are instructions for narrower integers. On the host they are std's.
macro_rules! instructions {
    ($ty:ident: $implemented:ident { $($items:tt)* } $($name:ident($($other:ident: $param:ty)?) -> $result:ty = $lower:ident $op:expr;)*) => {
        #[cube(builtin)]
        impl $implemented for $ty {
            $($items)*

            $(fn $name(self $(, $other: $param)?) -> $result {
                intrinsic!(|cx, args| cx.$lower($op, args), <$ty>::$name(self $(, $other)?))
            })*
        }
    };
}

macro_rules! integers {
    ($($ty:ident $is_signed:literal,)*) => {$(
        impl Scalar for $ty {
            const TYPE: ScalarType = ScalarType::Int128 { is_signed: $is_signed };

            fn to_constant(self) -> Constant {
                panic!("a line cannot hold 128-bit integers")
            }

            fn from_constant(constant: Constant) -> Self {
                if constant.ty().is_float() { constant.to_float() as Self } else { constant.to_int() as Self }
            }

            fn convert<T: Scalar>(self) -> T {
                T::from_int128(self as u128, $is_signed)
            }

            fn from_int128(bits: u128, _: bool) -> Self {
                bits as Self
            }
        }

        impl Builtin for $ty {}
        impl Accepts<Self> for $ty {}

        #[cube(builtin)]
        impl Element for $ty {}

        impl CubeType for $ty {
            fn to_kernel(&self, _: &mut Lowerer) -> Flow {
                Ok(Int128::constant(*self as u128, $is_signed).value())
            }

            fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
                launch.identify(*self);
            }

            fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
                let known = Int128::of(value).and_then(Int128::known);
                known.map_or_else(|| cx.refuse("this value is only known at run time"), |bits| Ok(bits as Self))
            }

            fn describe(_: &Lowerer, _: bool) -> Flow<Type> {
                Ok(Int128::layout($is_signed))
            }
        }

        #[cube(builtin)]
        impl Numeric for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;

            fn abs(self) -> Self {
                select(self < Self::ZERO, self.wrapping_neg(), self)
            }
        }

        #[cube(builtin)]
        impl Extremes for $ty {
            fn min(self, other: Self) -> Self {
                select(other < self, other, self)
            }

            fn max(self, other: Self) -> Self {
                select(other < self, self, other)
            }
        }

        instructions! {
            $ty: Int {
                type Signed = i128;
                type Unsigned = u128;

                fn mul_high(self, other: Self) -> Self {
                    mul_high(self as u128, other as u128, $is_signed) as Self
                }
            }
            wrapping_add(other: Self) -> Self = binary Binary::Add;
            wrapping_sub(other: Self) -> Self = binary Binary::Sub;
            wrapping_mul(other: Self) -> Self = binary Binary::Mul;
            wrapping_shl(count: u32) -> Self = binary Binary::Shl;
            wrapping_shr(count: u32) -> Self = binary Binary::Shr;
            count_ones() -> u32 = unary Unary::CountOnes;
            leading_zeros() -> u32 = unary Unary::LeadingZeros;
            trailing_zeros() -> u32 = unary Unary::TrailingZeros;
            reverse_bits() -> Self = unary Unary::ReverseBits;
        }
    )*};
}

#[allow(clippy::unnecessary_cast)]
const _: () = {
    integers!(u128 false, i128 true,);
};
