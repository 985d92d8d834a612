//! The 8-bit floats on the host. Their conversions are the reference for every device.

use core::cmp::Ordering;
use core::iter::{Product, Sum};
use core::{fmt, ops};

use crate::constant::to_odd;

const SIGN: u8 = 0x80;
/// What every conversion makes of a NaN, as NVIDIA's instruction does.
const NAN: u8 = 0x7f;

#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u32,
    bias: u32,
    /// The bits of the greatest finite value.
    max: u8,
    /// The bits that ∞ converts to.
    infinity: u8,
}

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

impl Format {
    /// The exponent of the distance between subnormal values.
    const fn least_step(self) -> i32 {
        1 - (self.bias + self.fraction_bits) as i32
    }

    #[inline(always)]
    const fn encode(self, value: f32) -> u8 {
        let (size, lost) = (value.to_bits() & !(1 << 31), 23 - self.fraction_bits);
        let bits = if value.is_nan() {
            return NAN;
        } else if value.is_infinite() {
            self.infinity
        } else if size < (128 - self.bias) << 23 {
            // The last digit of this sum is one subnormal step, so the addition rounds to those.
            (value.abs() + power_of_two(23 + self.least_step())).to_bits() as u8
        } else {
            let to_even = (1 << (lost - 1)) - 1 + (size >> lost & 1);
            let rounded = (size - ((127 - self.bias) << 23) + to_even) >> lost;
            if rounded < self.max as u32 { rounded as u8 } else { self.max }
        };
        bits | (value.to_bits() >> 24) as u8 & SIGN
    }

    const fn decode(self, bits: u8) -> f32 {
        let size = bits & !SIGN;
        let value = if size > self.infinity {
            f32::NAN
        } else if size > self.max {
            f32::INFINITY
        } else if size >> self.fraction_bits == 0 {
            size as f32 * power_of_two(self.least_step())
        } else {
            f32::from_bits(((size as u32) << (23 - self.fraction_bits)) + ((127 - self.bias) << 23))
        };
        if bits & SIGN == 0 { value } else { -value }
    }

    const fn values(self) -> [f32; 256] {
        let (mut values, mut bits) = ([0.0; 256], 0);
        while bits < values.len() {
            values[bits] = self.decode(bits as u8);
            bits += 1;
        }
        values
    }
}

macro_rules! operators {
    ($ty:ident: $($operator:ident $method:ident $assignment:ident $assign:ident),*) => {$(
        impl ops::$operator for $ty {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::from_f32(ops::$operator::$method(self.to_f32(), other.to_f32()))
            }
        }

        impl ops::$operator<&$ty> for $ty {
            type Output = Self;

            fn $method(self, other: &Self) -> Self {
                ops::$operator::$method(self, *other)
            }
        }

        impl ops::$operator<$ty> for &$ty {
            type Output = $ty;

            fn $method(self, other: $ty) -> $ty {
                ops::$operator::$method(*self, other)
            }
        }

        impl ops::$operator<&$ty> for &$ty {
            type Output = $ty;

            fn $method(self, other: &$ty) -> $ty {
                ops::$operator::$method(*self, *other)
            }
        }

        impl ops::$assignment for $ty {
            fn $assign(&mut self, other: Self) {
                *self = ops::$operator::$method(*self, other);
            }
        }

        impl ops::$assignment<&$ty> for $ty {
            fn $assign(&mut self, other: &Self) {
                *self = ops::$operator::$method(*self, *other);
            }
        }
    )*};
}

macro_rules! totals {
    ($ty:ident: $($total:ident $method:ident),*) => {$(
        /// Works in `f32`, and rounds at the end.
        impl $total for $ty {
            fn $method<I: Iterator<Item = Self>>(items: I) -> Self {
                Self::from_f32(items.map(Self::to_f32).$method())
            }
        }

        impl<'a> $total<&'a $ty> for $ty {
            fn $method<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                items.copied().$method()
            }
        }
    )*};
}

macro_rules! formats {
    ($ty:ident: $($format:ident),*) => {$(
        impl fmt::$format for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$format::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

macro_rules! fp8 {
    ($(#[$doc:meta])* $ty:ident: $format:expr) => {
        $(#[$doc])*
        ///
        /// Arithmetic computes in `f32` and converts the result. A conversion rounds once, to the
        /// nearest value and from halfway to the even one. A finite number past [`Self::MAX`] becomes
        /// that, with its sign, and a NaN becomes [`Self::NAN`].
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $ty {
            bits: u8,
        }

        impl $ty {
            const FORMAT: Format = $format;

            /// 0
            pub const ZERO: Self = Self::from_bits(0);
            /// 1
            pub const ONE: Self = Self::from_f32(1.0);
            /// The lowest finite value.
            pub const MIN: Self = Self::from_bits(Self::FORMAT.max | SIGN);
            /// The highest finite value.
            pub const MAX: Self = Self::from_bits(Self::FORMAT.max);
            /// The least positive normal value.
            pub const MIN_POSITIVE: Self = Self::from_bits(1 << Self::FORMAT.fraction_bits);
            /// The distance from 1 to the next value.
            pub const EPSILON: Self =
                Self::from_f32(power_of_two(-(Self::FORMAT.fraction_bits as i32)));
            /// What ∞ converts to.
            pub const INFINITY: Self = Self::from_f32(f32::INFINITY);
            /// What −∞ converts to.
            pub const NEG_INFINITY: Self = Self::from_f32(f32::NEG_INFINITY);
            /// Not a number, with the bits `0x7f`.
            pub const NAN: Self = Self::from_bits(NAN);

            /// The value with this representation.
            #[inline(always)]
            pub const fn from_bits(bits: u8) -> Self {
                Self { bits }
            }

            /// The representation.
            #[inline(always)]
            pub const fn to_bits(self) -> u8 {
                self.bits
            }

            /// The nearest value.
            #[inline(always)]
            pub const fn from_f32(value: f32) -> Self {
                Self::from_bits(Self::FORMAT.encode(value))
            }

            /// The nearest value.
            pub fn from_f64(value: f64) -> Self {
                Self::from_f32(to_odd(value))
            }

            /// The same value.
            #[inline(always)]
            pub const fn to_f32(self) -> f32 {
                const VALUES: &[f32; 256] = &$ty::FORMAT.values();
                VALUES[self.bits as usize]
            }

            /// The same value.
            pub const fn to_f64(self) -> f64 {
                self.to_f32() as f64
            }

            /// Whether this is NaN.
            pub const fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }

            /// The lesser. A NaN is ignored.
            pub fn min(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().min(other.to_f32()))
            }

            /// The greater. A NaN is ignored.
            pub fn max(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().max(other.to_f32()))
            }

            /// As [`f32::clamp`].
            pub fn clamp(self, min: Self, max: Self) -> Self {
                let clamped = self.to_f32().clamp(min.to_f32(), max.to_f32());
                if self.is_nan() { self } else { Self::from_f32(clamped) }
            }

            /// As [`f32::total_cmp`].
            pub fn total_cmp(&self, other: &Self) -> Ordering {
                let key = |bits: u8| if bits & SIGN == 0 { bits | SIGN } else { !bits };
                key(self.bits).cmp(&key(other.bits))
            }
        }

        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl ops::Neg for $ty {
            type Output = Self;

            fn neg(self) -> Self {
                Self::from_f32(-self.to_f32())
            }
        }

        impl From<$ty> for f32 {
            fn from(value: $ty) -> Self {
                value.to_f32()
            }
        }

        impl From<$ty> for f64 {
            fn from(value: $ty) -> Self {
                value.to_f64()
            }
        }

        operators!($ty: Add add AddAssign add_assign, Sub sub SubAssign sub_assign,
            Mul mul MulAssign mul_assign, Div div DivAssign div_assign, Rem rem RemAssign rem_assign);
        totals!($ty: Sum sum, Product product);
        formats!($ty: Debug, Display, LowerExp, UpperExp);
    };
}

fp8! {
    /// An 8-bit float with 3 fraction bits and values up to 448: OCP's E4M3, and PyTorch's
    /// `float8_e4m3fn`. It has no infinity, so ±∞ converts to ±448.
    e4m3: Format { fraction_bits: 3, bias: 7, max: 0x7e, infinity: 0x7e }
}

fp8! {
    /// An 8-bit float with 2 fraction bits, values up to 57344, and infinities: the upper half of
    /// an `f16`. Only an infinity converts to an infinity.
    e5m2: Format { fraction_bits: 2, bias: 15, max: 0x7b, infinity: 0x7c }
}
