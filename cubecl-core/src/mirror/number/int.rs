//! Integers.

use core::ops::{
    BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not, Shl, ShlAssign, Shr,
    ShrAssign,
};

use cubecl_ir::{Binary, Unary};

use super::{Numeric, on_host, on_host_with, power};
use crate::{Element, cube, mirror, select};

/// An integer, with the methods of `i32` and `u32`.
///
/// Each method means what std's of the same name means in a release build, and those that std has
/// for one signedness work for both.
#[cube(builtin, decoys = ImportInt, inherent = InherentInt)]
#[allow(missing_docs)]
pub trait Int:
    Numeric
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + BitAndAssign
    + BitOrAssign
    + BitXorAssign
    + ShlAssign<u32>
    + ShrAssign<u32>
    + mirror::bounds::Not
    + mirror::bounds::BitAnd
    + mirror::bounds::BitOr
    + mirror::bounds::BitXor
    + mirror::bounds::Shl<u32>
    + mirror::bounds::Shr<u32>
    + mirror::bounds::BitAndAssign
    + mirror::bounds::BitOrAssign
    + mirror::bounds::BitXorAssign
    + mirror::bounds::ShlAssign<u32>
    + mirror::bounds::ShrAssign<u32>
{
    /// The signed integer of the same size.
    type Signed: Int;
    /// The unsigned integer of the same size.
    type Unsigned: Int;

    /// The upper half of the product at twice the width.
    fn mul_high(self, other: Self) -> Self {
        intrinsic!(
            |cx, args| cx.binary(Binary::MulHigh, args),
            on_host_with(Binary::MulHigh, self, other)
        )
    }

    fn wrapping_add(self, other: Self) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Add, args), on_host_with(Binary::Add, self, other))
    }

    fn wrapping_sub(self, other: Self) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Sub, args), on_host_with(Binary::Sub, self, other))
    }

    fn wrapping_mul(self, other: Self) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Mul, args), on_host_with(Binary::Mul, self, other))
    }

    fn wrapping_shl(self, count: u32) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Shl, args), on_host_with(Binary::Shl, self, count))
    }

    fn wrapping_shr(self, count: u32) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Shr, args), on_host_with(Binary::Shr, self, count))
    }

    fn count_ones(self) -> u32 {
        intrinsic!(|cx, args| cx.unary(Unary::CountOnes, args), on_host(Unary::CountOnes, self))
    }

    fn leading_zeros(self) -> u32 {
        intrinsic!(
            |cx, args| cx.unary(Unary::LeadingZeros, args),
            on_host(Unary::LeadingZeros, self)
        )
    }

    fn trailing_zeros(self) -> u32 {
        intrinsic!(
            |cx, args| cx.unary(Unary::TrailingZeros, args),
            on_host(Unary::TrailingZeros, self)
        )
    }

    fn reverse_bits(self) -> Self {
        intrinsic!(|cx, args| cx.unary(Unary::ReverseBits, args), on_host(Unary::ReverseBits, self))
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn cast_signed(self) -> Self::Signed {
        Self::Signed::cast_from(self)
    }

    fn cast_unsigned(self) -> Self::Unsigned {
        Self::Unsigned::cast_from(self)
    }

    fn rotate_left(self, count: u32) -> Self {
        let bits = self.cast_unsigned();
        Self::cast_from(bits.wrapping_shl(count) | bits.wrapping_shr(count.wrapping_neg()))
    }

    fn rotate_right(self, count: u32) -> Self {
        self.rotate_left(count.wrapping_neg())
    }

    fn swap_bytes(self) -> Self {
        // Swaps neighbouring bytes, then pairs of them, and so on.
        let mut bits = self.cast_unsigned();
        #[unroll]
        for level in 3..width::<Self>().ilog2() {
            let step = 1 << level;
            let mask = Self::Unsigned::MAX / ((Self::Unsigned::ONE << step) + Self::Unsigned::ONE);
            bits = (bits & mask) << step | (bits >> step) & mask;
        }
        Self::cast_from(bits)
    }

    fn is_negative(self) -> bool {
        self < Self::ZERO
    }

    fn is_positive(self) -> bool {
        self > Self::ZERO
    }

    fn signum(self) -> Self {
        Self::cast_from(self.is_positive()).wrapping_sub(Self::cast_from(self.is_negative()))
    }

    fn unsigned_abs(self) -> Self::Unsigned {
        self.abs().cast_unsigned()
    }

    fn abs_diff(self, other: Self) -> Self::Unsigned {
        self.max(other).wrapping_sub(self.min(other)).cast_unsigned()
    }

    fn wrapping_neg(self) -> Self {
        Self::ZERO.wrapping_sub(self)
    }

    fn wrapping_abs(self) -> Self {
        self.abs()
    }

    fn wrapping_div(self, divisor: Self) -> Self {
        self / select(division_overflows(self, divisor), Self::ONE, divisor)
    }

    fn wrapping_rem(self, divisor: Self) -> Self {
        self % select(division_overflows(self, divisor), Self::ONE, divisor)
    }

    fn wrapping_pow(self, exponent: u32) -> Self {
        power(Self::ONE, self, exponent, Self::wrapping_mul)
    }

    fn wrapping_add_signed(self, other: Self::Signed) -> Self {
        self.wrapping_add(Self::cast_from(other))
    }

    fn pow(self, exponent: u32) -> Self {
        self.wrapping_pow(exponent)
    }

    fn overflowing_add(self, other: Self) -> (Self, bool) {
        let sum = self.wrapping_add(other);
        (sum, (sum < self) != other.is_negative())
    }

    fn overflowing_sub(self, other: Self) -> (Self, bool) {
        let difference = self.wrapping_sub(other);
        (
            difference,
            select(is_signed::<Self>(), (difference > self) != other.is_negative(), self < other),
        )
    }

    fn overflowing_mul(self, other: Self) -> (Self, bool) {
        let product = self.wrapping_mul(other);
        (product, self.mul_high(other) != Self::cast_from(product.is_negative()).wrapping_neg())
    }

    fn overflowing_neg(self) -> (Self, bool) {
        Self::ZERO.overflowing_sub(self)
    }

    fn overflowing_pow(self, exponent: u32) -> (Self, bool) {
        power((Self::ONE, false), (self, false), exponent, |(a, first), (b, second)| {
            let (product, overflowed) = a.overflowing_mul(b);
            (product, first | second | overflowed)
        })
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        unless_overflowed(self.overflowing_add(other))
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        unless_overflowed(self.overflowing_sub(other))
    }

    fn checked_mul(self, other: Self) -> Option<Self> {
        unless_overflowed(self.overflowing_mul(other))
    }

    fn checked_neg(self) -> Option<Self> {
        unless_overflowed(self.overflowing_neg())
    }

    fn checked_abs(self) -> Option<Self> {
        unless_overflowed((self.abs(), self.abs().is_negative()))
    }

    fn checked_pow(self, exponent: u32) -> Option<Self> {
        unless_overflowed(self.overflowing_pow(exponent))
    }

    fn checked_add_signed(self, other: Self::Signed) -> Option<Self> {
        let sum = self.wrapping_add_signed(other);
        unless_overflowed((sum, (sum < self) != other.is_negative()))
    }

    fn checked_div(self, divisor: Self) -> Option<Self> {
        (divisor != Self::ZERO && !division_overflows(self, divisor)).then(|| self / divisor)
    }

    fn checked_rem(self, divisor: Self) -> Option<Self> {
        (divisor != Self::ZERO && !division_overflows(self, divisor)).then(|| self % divisor)
    }

    fn checked_shl(self, count: u32) -> Option<Self> {
        (count < width::<Self>()).then_some(self.wrapping_shl(count))
    }

    fn checked_shr(self, count: u32) -> Option<Self> {
        (count < width::<Self>()).then_some(self.wrapping_shr(count))
    }

    fn checked_ilog2(self) -> Option<u32> {
        self.is_positive().then_some((width::<Self>() - 1).wrapping_sub(self.leading_zeros()))
    }

    fn checked_next_power_of_two(self) -> Option<Self> {
        let power = self.next_power_of_two();
        power.is_positive().then_some(power)
    }

    fn saturating_add(self, other: Self) -> Self {
        saturate(self.overflowing_add(other), other.is_negative())
    }

    fn saturating_sub(self, other: Self) -> Self {
        saturate(self.overflowing_sub(other), !other.is_negative())
    }

    fn saturating_mul(self, other: Self) -> Self {
        saturate(self.overflowing_mul(other), self.is_negative() != other.is_negative())
    }

    fn saturating_neg(self) -> Self {
        Self::ZERO.saturating_sub(self)
    }

    fn saturating_abs(self) -> Self {
        self.checked_abs().unwrap_or(Self::MAX)
    }

    fn saturating_pow(self, exponent: u32) -> Self {
        saturate(self.overflowing_pow(exponent), self.is_negative() & (exponent % 2 == 1))
    }

    fn saturating_add_signed(self, other: Self::Signed) -> Self {
        self.checked_add_signed(other).unwrap_or(select(other.is_negative(), Self::MIN, Self::MAX))
    }

    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        select((self % divisor).is_negative(), quotient.wrapping_sub(divisor.signum()), quotient)
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        select(remainder.is_negative(), remainder.wrapping_add(divisor.abs()), remainder)
    }

    fn div_ceil(self, divisor: Self) -> Self {
        let (quotient, remainder) = (self / divisor, self % divisor);
        let rounds_up =
            (remainder != Self::ZERO) & (remainder.is_negative() == divisor.is_negative());
        quotient + Self::cast_from(rounds_up)
    }

    fn next_multiple_of(self, other: Self) -> Self {
        self.div_ceil(other).wrapping_mul(other)
    }

    fn is_multiple_of(self, other: Self) -> bool {
        if other == Self::ZERO {
            self == Self::ZERO
        } else {
            self.wrapping_rem(other) == Self::ZERO
        }
    }

    fn is_power_of_two(self) -> bool {
        self.is_positive() & (self.count_ones() == 1)
    }

    fn next_power_of_two(self) -> Self {
        let below =
            (!Self::Unsigned::ZERO).wrapping_shr(self.wrapping_sub(Self::ONE).leading_zeros());
        select(self <= Self::ONE, Self::ONE, Self::cast_from(below).wrapping_add(Self::ONE))
    }

    fn midpoint(self, other: Self) -> Self {
        let down = ((self ^ other) >> 1).wrapping_add(self & other);
        down + (Self::cast_from(down.is_negative()) & (self ^ other))
    }

    fn ilog2(self) -> u32 {
        self.checked_ilog2().expect("argument of integer logarithm must be positive")
    }

    fn ilog10(self) -> u32 {
        self.ilog(Self::cast_from(10u32))
    }

    fn ilog(self, base: Self) -> u32 {
        assert!(base > Self::ONE, "base of integer logarithm must be at least 2");
        assert!(self.is_positive(), "argument of integer logarithm must be positive");
        let (mut rest, mut digits) = (self, 0);
        while rest >= base {
            rest /= base;
            digits += 1;
        }
        digits
    }

    fn isqrt(self) -> Self {
        assert!(!self.is_negative(), "argument of integer square root cannot be negative");
        let mut root = Self::Unsigned::ZERO;
        for bit in (0..width::<Self>() / 2).rev() {
            let candidate = root | Self::Unsigned::ONE << bit;
            root = select(candidate * candidate <= self.cast_unsigned(), candidate, root);
        }
        Self::cast_from(root)
    }
}

/// The number of bits. For `usize` and under `#[define]`, only the launch knows it.
#[cube(builtin)]
fn width<I: Int>() -> u32 {
    I::ZERO.leading_zeros()
}

#[cube(builtin)]
fn is_signed<I: Int>() -> bool {
    I::MIN.is_negative()
}

#[cube(builtin)]
fn division_overflows<I: Int>(dividend: I, divisor: I) -> bool {
    is_signed::<I>() & (dividend == I::MIN) & (divisor == !I::ZERO)
}

#[cube(builtin)]
fn unless_overflowed<I: Int>((value, overflowed): (I, bool)) -> Option<I> {
    (!overflowed).then_some(value)
}

#[cube(builtin)]
fn saturate<I: Int>((value, overflowed): (I, bool), downward: bool) -> I {
    select(overflowed, select(downward, I::MIN, I::MAX), value)
}

macro_rules! ints {
    ($($signed:ident $unsigned:ident,)*) => {$(
        ints!($signed: $signed $unsigned);
        ints!($unsigned: $signed $unsigned);
    )*};
    ($ty:ident: $signed:ident $unsigned:ident) => {
        #[cube(builtin)]
        impl Int for $ty {
            type Signed = $signed;
            type Unsigned = $unsigned;
        }
    };
}

ints!(i8 u8, i16 u16, i32 u32, i64 u64, isize usize,);
