//! Floating-point numbers.

use core::ops::Neg;

use cubecl_ir::{Binary, Constant, DType, Unary, eval};
use cubecl_runtime::{bf16, e4m3, e5m2, f16};

use super::{Int, Numeric, on_host, on_host_with, power};
use crate::mirror::element::{Accepts, Scalar, ScalarType};
use crate::{Element, comptime, cube, mirror, select};

/// What [`Float::new`] takes. With two impls, rustc gives a literal its default type.
#[diagnostic::on_unimplemented(
    message = "`new` takes an `f32` or an `f64`, and this is a `{Self}`",
    note = "convert any other scalar with `cast_from`"
)]
pub trait F32OrF64: Element {}

impl F32OrF64 for f32 {}

impl F32OrF64 for f64 {}

macro_rules! float_trait {
    (unary { $($(#[$doc:meta])* $name:ident $op:ident,)* } binary { $($(#[$doc2:meta])* $name2:ident $op2:ident,)* }) => {
        /// `e4m3`, `e5m2`, `f16`, `bf16`, `f32` or `f64`, with the methods of `f32`.
        ///
        /// The narrower floats compute each function but `mul_add` in `f32`, and round the result.
        #[cube(builtin, decoys = ImportFloat, inherent = InherentFloat)]
        pub trait Float: Numeric + Neg<Output = Self> + mirror::bounds::Neg + Accepts<f32> + Accepts<f64> {
            /// The unsigned integer of the same size.
            type Bits: Int;

            /// ∞, or in `e4m3`, which has none, the highest value.
            const INFINITY: Self;
            /// −∞, or in `e4m3` the lowest value.
            const NEG_INFINITY: Self;
            /// Not a number.
            const NAN: Self;
            /// The distance from 1 to the next value.
            const EPSILON: Self;
            /// The least positive normal value.
            const MIN_POSITIVE: Self;

            /// The nearest value to an `f32` or an `f64`. A literal without a suffix is an `f64`.
            fn new<S: F32OrF64>(value: S) -> Self {
                Self::cast_from(value)
            }

            $(
                $(#[$doc])*
                fn $name(self) -> Self {
                    intrinsic!(|cx, args| cx.unary(Unary::$op, args), on_host(Unary::$op, self))
                }
            )*

            $(
                $(#[$doc2])*
                fn $name2(self, other: Self) -> Self {
                    intrinsic!(|cx, args| cx.binary(Binary::$op2, args), on_host_with(Binary::$op2, self, other))
                }
            )*

            /// `self * factor + addend`, rounded once.
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                intrinsic!(
                    |cx, args| cx.lanewise(args, |cx, x| Ok(cx.ir.mul_add(x[0], x[1], x[2]))),
                    Self::from_constant(eval::mul_add(self.to_constant(), factor.to_constant(), addend.to_constant()))
                )
            }

            /// The representation.
            fn to_bits(self) -> Self::Bits {
                reinterpret(self)
            }

            /// The value with this representation.
            fn from_bits(bits: Self::Bits) -> Self {
                reinterpret(bits)
            }

            /// `self - self.trunc()`
            fn fract(self) -> Self {
                self - self.trunc()
            }

            /// `1 / self`
            fn recip(self) -> Self {
                Self::ONE / self
            }

            /// 1 or −1 by the sign bit, or NaN.
            fn signum(self) -> Self {
                select(self.is_nan(), Self::NAN, Self::ONE.copysign(self))
            }

            /// An integer power, by repeated multiplication.
            fn powi(self, exponent: i32) -> Self {
                let magnitude = power(Self::ONE, self, exponent.unsigned_abs(), |a, b| a * b);
                if exponent < 0 { magnitude.recip() } else { magnitude }
            }

            /// The logarithm to a base.
            fn log(self, base: Self) -> Self {
                self.ln() / base.ln()
            }

            /// The sine and the cosine.
            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            /// Radians as degrees.
            fn to_degrees(self) -> Self {
                self * Self::new(comptime!(180.0 / core::f64::consts::PI))
            }

            /// Degrees as radians.
            fn to_radians(self) -> Self {
                self * Self::new(comptime!(core::f64::consts::PI / 180.0))
            }

            /// The quotient that goes with [`Float::rem_euclid`].
            fn div_euclid(self, divisor: Self) -> Self {
                let quotient = (self / divisor).trunc();
                let adjusted = select(divisor > Self::ZERO, quotient - Self::ONE, quotient + Self::ONE);
                select(self % divisor < Self::ZERO, adjusted, quotient)
            }

            /// The least remainder that is not negative.
            fn rem_euclid(self, divisor: Self) -> Self {
                let remainder = self % divisor;
                select(remainder < Self::ZERO, remainder + divisor.abs(), remainder)
            }

            /// The value halfway to `other`, without overflowing.
            fn midpoint(self, other: Self) -> Self {
                let half = Self::new(0.5);
                let is_small = (self.abs() <= Self::MAX * half) & (other.abs() <= Self::MAX * half);
                select(is_small, (self + other) * half, self * half + other * half)
            }

            /// Whether this is NaN.
            #[allow(clippy::eq_op)]
            fn is_nan(self) -> bool {
                self != self
            }

            /// Whether this is ∞ or −∞.
            fn is_infinite(self) -> bool {
                has_infinity::<Self>() && self.abs() == Self::INFINITY
            }

            /// Whether this is neither infinite nor NaN.
            fn is_finite(self) -> bool {
                if has_infinity::<Self>() { self.abs() < Self::INFINITY } else { !self.is_nan() }
            }

            /// Whether this is finite, and neither zero nor subnormal.
            fn is_normal(self) -> bool {
                self.is_finite() & (self.abs() >= Self::MIN_POSITIVE)
            }

            /// Whether this lies between zero and the normal values.
            fn is_subnormal(self) -> bool {
                let magnitude = self.to_bits() << 1;
                (magnitude != Self::Bits::ZERO) & (magnitude < Self::MIN_POSITIVE.to_bits() << 1)
            }

            /// Whether the sign bit is set.
            fn is_sign_negative(self) -> bool {
                self.to_bits().cast_signed().is_negative()
            }

            /// Whether the sign bit is clear.
            fn is_sign_positive(self) -> bool {
                !self.is_sign_negative()
            }
        }
    };
}

float_trait! {
    unary {
        /// Rounds down.
        floor Floor,
        /// Rounds up.
        ceil Ceil,
        /// Rounds toward zero.
        trunc Trunc,
        /// Rounds to the nearest integer, with halves away from zero.
        round Round,
        /// Rounds to the nearest integer, with halves to the even one.
        round_ties_even RoundTiesEven,
        /// The square root.
        sqrt Sqrt,
        /// `1 / self.sqrt()`
        inverse_sqrt InverseSqrt,
        /// The cube root.
        cbrt Cbrt,
        /// `e` to this power.
        exp Exp,
        /// 2 to this power.
        exp2 Exp2,
        /// `self.exp() - 1`, accurate near zero.
        exp_m1 ExpM1,
        /// The natural logarithm.
        ln Ln,
        /// The logarithm to base 2.
        log2 Log2,
        /// The logarithm to base 10.
        log10 Log10,
        /// `(1 + self).ln()`, accurate near zero.
        ln_1p Ln1p,
        /// The sine.
        sin Sin,
        /// The cosine.
        cos Cos,
        /// The tangent.
        tan Tan,
        /// The arcsine.
        asin Asin,
        /// The arccosine.
        acos Acos,
        /// The arctangent.
        atan Atan,
        /// The hyperbolic sine.
        sinh Sinh,
        /// The hyperbolic cosine.
        cosh Cosh,
        /// The hyperbolic tangent.
        tanh Tanh,
        /// The inverse hyperbolic sine.
        asinh Asinh,
        /// The inverse hyperbolic cosine.
        acosh Acosh,
        /// The inverse hyperbolic tangent.
        atanh Atanh,
        /// The error function.
        erf Erf,
        /// `1 - self.erf()`, accurate for large values.
        erfc Erfc,
    }
    binary {
        /// This to the power of `other`.
        powf Pow,
        /// The angle of the point whose y is this and whose x is `other`.
        atan2 Atan2,
        /// `(self² + other²).sqrt()`, without overflowing.
        hypot Hypot,
        /// This magnitude with the sign of `other`.
        copysign Copysign,
    }
}

#[cube(builtin)]
fn has_infinity<F: Scalar>() -> bool {
    intrinsic!(
        |cx, _| Ok((cx.dtype(F::TYPE)? != DType::E4M3).into()),
        F::TYPE != ScalarType::Fixed(DType::E4M3)
    )
}

/// The same bits as another type of the same size.
#[cube(builtin)]
fn reinterpret<A: Scalar, B: Scalar>(value: A) -> B {
    intrinsic!(
        |cx, args| {
            let (value, ty) = (cx.scalar(&args[0])?, cx.dtype(B::TYPE)?);
            Ok(cx.ir.bitcast(value, ty).into())
        },
        {
            let ty = B::from_constant(false.into()).to_constant().ty();
            B::from_constant(Constant::from_bits(ty, value.to_constant().bits()))
        }
    )
}

macro_rules! floats {
    ($($ty:ident: $bits:ident, $($other:ident)*;)*) => {$(
        #[cube(builtin)]
        impl Float for $ty {
            type Bits = $bits;

            const INFINITY: Self = $ty::INFINITY;
            const NEG_INFINITY: Self = $ty::NEG_INFINITY;
            const NAN: Self = $ty::NAN;
            const EPSILON: Self = $ty::EPSILON;
            const MIN_POSITIVE: Self = $ty::MIN_POSITIVE;
        }

        $(impl Accepts<$other> for $ty {})*
    )*};
}

floats! {
    e4m3: u8, f32 f64;
    e5m2: u8, f32 f64;
    f16: u16, f32 f64;
    bf16: u16, f32 f64;
    f32: u32, f64;
    f64: u64, f32;
}
