//! The arithmetic of `Wrapping` and `Saturating`.

use core::num::{Saturating, Wrapping};
use core::{iter, ops};

use super::integers::{ConcreteInt, SignedInt, UnsignedInt, saturating_div};
use super::{Iterator, Product, Sum};
use crate::{Int, cube, mirror};

/// A `T` on its own or wrapped, or a reference to either. Std's impls say which an operator takes.
#[cube(mirror)]
pub trait Operand<T>: Sized {
    fn number(self) -> T;
}

macro_rules! operands {
    ($($ty:ty, |$operand:ident| $number:expr;)*) => {$(
        #[cube(mirror)]
        impl<T> Operand<T> for $ty {
            fn number(self) -> T {
                let $operand = self;
                $number
            }
        }
    )*};
}

operands! {
    T, |number| number;
    &T, |number| *number;
    Wrapping<T>, |wrapper| wrapper.0;
    &Wrapping<T>, |wrapper| wrapper.0;
    Saturating<T>, |wrapper| wrapper.0;
    &Saturating<T>, |wrapper| wrapper.0;
}

macro_rules! binary {
    ($wrapper:ident: $(
        $operator:ident $method:ident $assignment:ident $assign:ident
        |$a:ident, $b:ident: $right:ty| $result:expr;
    )*) => {$(
        binary!($wrapper $operator $method |$a: $wrapper<T>, $b: $right| $result);
        binary!($wrapper $operator $method |$a: &'a $wrapper<T>, $b: $right| $result);

        #[cube(mirror)]
        impl<T: Int, R: Operand<$right>> mirror::$assignment<R> for $wrapper<T>
        where
            Self: ops::$assignment<R>,
        {
            fn $assign(&mut self, right: R) {
                let ($a, $b) = (self.0, <R as Operand<$right>>::number(right));
                self.0 = $result;
            }
        }
    )*};
    ($wrapper:ident $operator:ident $method:ident |$a:ident: $left:ty, $b:ident: $right:ty| $result:expr) => {
        #[cube(mirror)]
        impl<'a, T: Int, R: Operand<$right>> mirror::$operator<R> for $left
        where
            Self: ops::$operator<R, Output = $wrapper<T>>,
        {
            fn $method(self, right: R) -> $wrapper<T> {
                let ($a, $b) = (self.0, <R as Operand<$right>>::number(right));
                $wrapper($result)
            }
        }
    };
}

binary! {
    Wrapping:
    Add add AddAssign add_assign |a, b: T| a.wrapping_add(b);
    Sub sub SubAssign sub_assign |a, b: T| a.wrapping_sub(b);
    Mul mul MulAssign mul_assign |a, b: T| a.wrapping_mul(b);
    Div div DivAssign div_assign |a, b: T| a.wrapping_div(b);
    Rem rem RemAssign rem_assign |a, b: T| a.wrapping_rem(b);
    BitAnd bitand BitAndAssign bitand_assign |a, b: T| a & b;
    BitOr bitor BitOrAssign bitor_assign |a, b: T| a | b;
    BitXor bitxor BitXorAssign bitxor_assign |a, b: T| a ^ b;
    Shl shl ShlAssign shl_assign |a, count: usize| a.wrapping_shl(count as u32);
    Shr shr ShrAssign shr_assign |a, count: usize| a.wrapping_shr(count as u32);
}

binary! {
    Saturating:
    Add add AddAssign add_assign |a, b: T| a.saturating_add(b);
    Sub sub SubAssign sub_assign |a, b: T| a.saturating_sub(b);
    Mul mul MulAssign mul_assign |a, b: T| a.saturating_mul(b);
    Div div DivAssign div_assign |a, b: T| saturating_div(a, b);
    Rem rem RemAssign rem_assign |a, b: T| a % b;
    BitAnd bitand BitAndAssign bitand_assign |a, b: T| a & b;
    BitOr bitor BitOrAssign bitor_assign |a, b: T| a | b;
    BitXor bitxor BitXorAssign bitxor_assign |a, b: T| a ^ b;
}

macro_rules! unary {
    ($($wrapper:ident $operator:ident $method:ident |$a:ident| $result:expr;)*) => {$(
        unary!($wrapper $operator $method |$a: $wrapper<T>| $result);
        unary!($wrapper $operator $method |$a: &'a $wrapper<T>| $result);
    )*};
    ($wrapper:ident $operator:ident $method:ident |$a:ident: $ty:ty| $result:expr) => {
        #[cube(mirror)]
        impl<'a, T: Int> mirror::$operator for $ty
        where
            Self: ops::$operator<Output = $wrapper<T>>,
        {
            fn $method(self) -> $wrapper<T> {
                let $a = self.0;
                $wrapper($result)
            }
        }
    };
}

unary! {
    Wrapping Neg neg |a| a.wrapping_neg();
    Wrapping Not not |a| !a;
    Saturating Neg neg |a| a.saturating_neg();
    Saturating Not not |a| !a;
}

macro_rules! totals {
    ($($wrapper:ident $total:ident $method:ident $start:ident $step:ident;)*) => {$(
        #[cube(mirror)]
        impl<T: Int, A: Operand<T>> $total<A> for $wrapper<T>
        where
            Self: iter::$total<A>,
        {
            fn $method<I: iter::Iterator<Item = A> + Iterator>(items: I) -> Self {
                $wrapper(items.fold(T::$start, |total, item| total.$step(A::number(item))))
            }
        }
    )*};
}

totals! {
    Wrapping Sum sum ZERO wrapping_add;
    Wrapping Product product ONE wrapping_mul;
    Saturating Sum sum ZERO saturating_add;
    Saturating Product product ONE saturating_mul;
}

#[cube(extension = WrappingMethods: Sized)]
impl<T: ConcreteInt> Wrapping<T> {
    fn reverse_bits(self) -> Self {
        Wrapping(self.0.reverse_bits())
    }
}

#[cube(extension = SaturatingMethods: Sized)]
impl<T: ConcreteInt> Saturating<T> {
    fn count_ones(self) -> u32 {
        self.0.count_ones()
    }

    fn count_zeros(self) -> u32 {
        self.0.count_zeros()
    }

    fn leading_zeros(self) -> u32 {
        self.0.leading_zeros()
    }

    fn trailing_zeros(self) -> u32 {
        self.0.trailing_zeros()
    }

    fn rotate_left(self, count: u32) -> Self {
        Saturating(self.0.rotate_left(count))
    }

    fn rotate_right(self, count: u32) -> Self {
        Saturating(self.0.rotate_right(count))
    }

    fn reverse_bits(self) -> Self {
        Saturating(self.0.reverse_bits())
    }

    fn swap_bytes(self) -> Self {
        Saturating(self.0.swap_bytes())
    }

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

    fn pow(self, exponent: u32) -> Self {
        Saturating(self.0.saturating_pow(exponent))
    }
}

#[cube(extension = SaturatingSignedMethods: Sized)]
impl<T: SignedInt> Saturating<T> {
    fn is_negative(self) -> bool {
        self.0.is_negative()
    }

    fn is_positive(self) -> bool {
        self.0.is_positive()
    }

    fn signum(self) -> Self {
        Saturating(self.0.signum())
    }

    fn abs(self) -> Self {
        Saturating(self.0.saturating_abs())
    }
}

#[cube(extension = SaturatingUnsignedMethods: Sized)]
impl<T: UnsignedInt> Saturating<T> {
    fn is_power_of_two(self) -> bool {
        self.0.is_power_of_two()
    }
}
