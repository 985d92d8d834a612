//! The methods of integers that `Int` does not have.
//!
//! `Int` is in the prelude, where each name could clash with a user's. Generic code cannot name the
//! traits here, so there the host finds these methods only in a user's own trait.

use crate::{Int, cube, select};

pub trait ConcreteInt: Int {}

pub trait SignedInt: ConcreteInt {}

pub trait UnsignedInt: ConcreteInt {}

macro_rules! concrete {
    ($($signed:ident $unsigned:ident),*) => {$(
        impl ConcreteInt for $signed {}
        impl ConcreteInt for $unsigned {}
        impl SignedInt for $signed {}
        impl UnsignedInt for $unsigned {}
    )*};
}

concrete!(i8 u8, i16 u16, i32 u32, i64 u64, i128 u128, isize usize);

#[cube(mirror)]
fn division_overflows<I: Int>(dividend: I, divisor: I) -> bool {
    I::MIN.is_negative() & (dividend == I::MIN) & (divisor == !I::ZERO)
}

#[cube(mirror)]
pub(super) fn saturating_div<I: Int>(dividend: I, divisor: I) -> I {
    select(division_overflows(dividend, divisor), I::MAX, dividend.wrapping_div(divisor))
}

#[cube(inherent = InherentIntMethods, extension = IntMethods: Sized)]
impl<I: ConcreteInt> I {
    /// Every device is little-endian.
    fn to_be(self) -> Self {
        self.swap_bytes()
    }

    fn to_le(self) -> Self {
        self
    }

    fn from_be(value: Self) -> Self {
        value.swap_bytes()
    }

    fn from_le(value: Self) -> Self {
        value
    }

    fn overflowing_div(self, divisor: Self) -> (Self, bool) {
        (self.wrapping_div(divisor), division_overflows(self, divisor))
    }

    fn overflowing_rem(self, divisor: Self) -> (Self, bool) {
        (self.wrapping_rem(divisor), division_overflows(self, divisor))
    }

    fn overflowing_div_euclid(self, divisor: Self) -> (Self, bool) {
        (self.wrapping_div_euclid(divisor), division_overflows(self, divisor))
    }

    fn overflowing_rem_euclid(self, divisor: Self) -> (Self, bool) {
        (self.wrapping_rem_euclid(divisor), division_overflows(self, divisor))
    }

    fn overflowing_shl(self, count: u32) -> (Self, bool) {
        (self.wrapping_shl(count), self.checked_shl(count).is_none())
    }

    fn overflowing_shr(self, count: u32) -> (Self, bool) {
        (self.wrapping_shr(count), self.checked_shr(count).is_none())
    }

    fn wrapping_div_euclid(self, divisor: Self) -> Self {
        self.div_euclid(select(division_overflows(self, divisor), I::ONE, divisor))
    }

    fn wrapping_rem_euclid(self, divisor: Self) -> Self {
        self.rem_euclid(select(division_overflows(self, divisor), I::ONE, divisor))
    }

    fn checked_div_euclid(self, divisor: Self) -> Option<Self> {
        (divisor != I::ZERO && !division_overflows(self, divisor)).then(|| self.div_euclid(divisor))
    }

    fn checked_rem_euclid(self, divisor: Self) -> Option<Self> {
        (divisor != I::ZERO && !division_overflows(self, divisor)).then(|| self.rem_euclid(divisor))
    }

    fn checked_ilog(self, base: Self) -> Option<u32> {
        (self.is_positive() & (base > I::ONE)).then(|| self.ilog(base))
    }

    fn checked_ilog10(self) -> Option<u32> {
        self.is_positive().then(|| self.ilog10())
    }

    fn saturating_div(self, divisor: Self) -> Self {
        saturating_div(self, divisor)
    }

    fn unbounded_shl(self, count: u32) -> Self {
        self.checked_shl(count).unwrap_or(I::ZERO)
    }

    fn unbounded_shr(self, count: u32) -> Self {
        self.checked_shr(count).unwrap_or(select(self.is_negative(), !I::ZERO, I::ZERO))
    }

    fn strict_add(self, other: Self) -> Self {
        self.checked_add(other).expect("attempt to add with overflow")
    }

    fn strict_sub(self, other: Self) -> Self {
        self.checked_sub(other).expect("attempt to subtract with overflow")
    }

    fn strict_mul(self, other: Self) -> Self {
        self.checked_mul(other).expect("attempt to multiply with overflow")
    }

    fn strict_pow(self, exponent: u32) -> Self {
        self.checked_pow(exponent).expect("attempt to multiply with overflow")
    }

    fn strict_neg(self) -> Self {
        self.checked_neg().expect("attempt to negate with overflow")
    }

    fn strict_shl(self, count: u32) -> Self {
        self.checked_shl(count).expect("attempt to shift left with overflow")
    }

    fn strict_shr(self, count: u32) -> Self {
        self.checked_shr(count).expect("attempt to shift right with overflow")
    }

    fn strict_div(self, divisor: Self) -> Self {
        self / divisor
    }

    fn strict_rem(self, divisor: Self) -> Self {
        self % divisor
    }

    fn strict_div_euclid(self, divisor: Self) -> Self {
        self.div_euclid(divisor)
    }

    fn strict_rem_euclid(self, divisor: Self) -> Self {
        self.rem_euclid(divisor)
    }

    fn unchecked_add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn unchecked_sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn unchecked_mul(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    fn unchecked_shl(self, count: u32) -> Self {
        self.wrapping_shl(count)
    }

    fn unchecked_shr(self, count: u32) -> Self {
        self.wrapping_shr(count)
    }
}

#[cube(inherent = InherentUnsignedMethods, extension = UnsignedMethods<S>: Sized)]
impl<I: UnsignedInt<Signed = S>, S: Int> I {
    fn carrying_add(self, other: Self, carry: bool) -> (Self, bool) {
        let (partial, first) = self.overflowing_add(other);
        let (sum, second) = partial.overflowing_add(I::cast_from(carry));
        (sum, first | second)
    }

    fn borrowing_sub(self, other: Self, borrow: bool) -> (Self, bool) {
        let (partial, first) = self.overflowing_sub(other);
        let (difference, second) = partial.overflowing_sub(I::cast_from(borrow));
        (difference, first | second)
    }

    fn carrying_mul(self, other: Self, carry: Self) -> (Self, Self) {
        let (low, overflowed) = self.wrapping_mul(other).overflowing_add(carry);
        (low, self.mul_high(other).wrapping_add(I::cast_from(overflowed)))
    }

    fn carrying_mul_add(self, other: Self, carry: Self, addend: Self) -> (Self, Self) {
        let (partial, high) = self.carrying_mul(other, carry);
        let (low, overflowed) = partial.overflowing_add(addend);
        (low, high.wrapping_add(I::cast_from(overflowed)))
    }

    fn overflowing_add_signed(self, other: S) -> (Self, bool) {
        let sum = self.wrapping_add_signed(other);
        (sum, (sum < self) != other.is_negative())
    }

    fn wrapping_sub_signed(self, other: S) -> Self {
        self.wrapping_sub(I::cast_from(other))
    }

    fn overflowing_sub_signed(self, other: S) -> (Self, bool) {
        let difference = self.wrapping_sub_signed(other);
        (difference, (difference > self) != other.is_negative())
    }

    fn checked_sub_signed(self, other: S) -> Option<Self> {
        let (result, overflowed) = self.overflowing_sub_signed(other);
        (!overflowed).then_some(result)
    }

    fn saturating_sub_signed(self, other: S) -> Self {
        self.checked_sub_signed(other).unwrap_or(select(other.is_negative(), I::MAX, I::MIN))
    }

    fn strict_add_signed(self, other: S) -> Self {
        self.checked_add_signed(other).expect("attempt to add with overflow")
    }

    fn strict_sub_signed(self, other: S) -> Self {
        self.checked_sub_signed(other).expect("attempt to subtract with overflow")
    }

    fn checked_signed_diff(self, other: Self) -> Option<S> {
        let difference = self.wrapping_sub(other).cast_signed();
        (difference.is_negative() == (self < other)).then_some(difference)
    }

    fn checked_next_multiple_of(self, other: Self) -> Option<Self> {
        let remainder = self.checked_rem(other)?;
        self.checked_add(select(remainder == I::ZERO, I::ZERO, other.wrapping_sub(remainder)))
    }
}

#[cube(inherent = InherentSignedMethods, extension = SignedMethods<U>: Sized)]
impl<I: SignedInt<Unsigned = U>, U: Int> I {
    fn wrapping_add_unsigned(self, other: U) -> Self {
        self.wrapping_add(I::cast_from(other))
    }

    fn overflowing_add_unsigned(self, other: U) -> (Self, bool) {
        let sum = self.wrapping_add_unsigned(other);
        (sum, sum < self)
    }

    fn checked_add_unsigned(self, other: U) -> Option<Self> {
        let (result, overflowed) = self.overflowing_add_unsigned(other);
        (!overflowed).then_some(result)
    }

    fn saturating_add_unsigned(self, other: U) -> Self {
        self.checked_add_unsigned(other).unwrap_or(I::MAX)
    }

    fn strict_add_unsigned(self, other: U) -> Self {
        self.checked_add_unsigned(other).expect("attempt to add with overflow")
    }

    fn wrapping_sub_unsigned(self, other: U) -> Self {
        self.wrapping_sub(I::cast_from(other))
    }

    fn overflowing_sub_unsigned(self, other: U) -> (Self, bool) {
        let difference = self.wrapping_sub_unsigned(other);
        (difference, difference > self)
    }

    fn checked_sub_unsigned(self, other: U) -> Option<Self> {
        let (result, overflowed) = self.overflowing_sub_unsigned(other);
        (!overflowed).then_some(result)
    }

    fn saturating_sub_unsigned(self, other: U) -> Self {
        self.checked_sub_unsigned(other).unwrap_or(I::MIN)
    }

    fn strict_sub_unsigned(self, other: U) -> Self {
        self.checked_sub_unsigned(other).expect("attempt to subtract with overflow")
    }

    fn overflowing_abs(self) -> (Self, bool) {
        (self.wrapping_abs(), self == I::MIN)
    }

    fn strict_abs(self) -> Self {
        self.checked_abs().expect("attempt to negate with overflow")
    }

    fn unchecked_neg(self) -> Self {
        self.wrapping_neg()
    }

    fn checked_isqrt(self) -> Option<Self> {
        (!self.is_negative()).then(|| self.isqrt())
    }
}
