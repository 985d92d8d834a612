//! The operators of lines, on the host. Kernels know them as built in.

use core::iter::{Product, Sum};
use core::ops;

use super::Line;
use crate::mirror::element::Accepts;
use crate::{Element, Int, Numeric, cube};

macro_rules! operators {
    ($($operator:ident $method:ident $assignment:ident $assign:ident,)*) => {$(
        impl<T: Element + ops::$operator<Output = T>> ops::$operator for Line<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                self.zip_map(other, ops::$operator::$method)
            }
        }

        // One impl over every scalar, as `Mul<T>` and `Mul<f32>` would overlap.
        impl<T: Element + Accepts<S> + ops::$operator<Output = T>, S: Element> ops::$operator<S> for Line<T> {
            type Output = Self;

            fn $method(self, scalar: S) -> Self {
                self.map(|lane| lane.$method(T::cast_from(scalar)))
            }
        }

        operators!(@assign $operator $method $assignment $assign);
        operators!(@left $operator $method: bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize e4m3 e5m2 f16 bf16 f32 f64);
    )*};
    (@assign $operator:ident $method:ident $assignment:ident $assign:ident) => {
        impl<T: Element, R> ops::$assignment<R> for Line<T>
        where
            Self: ops::$operator<R, Output = Self>,
        {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = ops::$operator::$method(*self, other);
            }
        }
    };
    (@left $operator:ident $method:ident: $($scalar:ident)*) => {$(
        #[doc(hidden)]
        impl<T: Element + Accepts<$scalar> + ops::$operator<Output = T>> ops::$operator<Line<T>> for $scalar {
            type Output = Line<T>;

            fn $method(self, line: Line<T>) -> Line<T> {
                line.map(|lane| T::cast_from(self).$method(lane))
            }
        }
    )*};
}

use cubecl_runtime::{bf16, e4m3, e5m2, f16};

operators! {
    Add add AddAssign add_assign,
    Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign,
    Rem rem RemAssign rem_assign,
    BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign,
}

macro_rules! shifts {
    ($($operator:ident $method:ident $assignment:ident $assign:ident,)*) => {$(
        impl<T: Int> ops::$operator<Line<u32>> for Line<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, counts: Line<u32>) -> Self {
                self.zip_map(counts, ops::$operator::$method)
            }
        }

        impl<T: Int> ops::$operator<u32> for Line<T> {
            type Output = Self;

            fn $method(self, count: u32) -> Self {
                self.map(|lane| lane.$method(count))
            }
        }

        operators!(@assign $operator $method $assignment $assign);
    )*};
}

shifts! {
    Shl shl ShlAssign shl_assign,
    Shr shr ShrAssign shr_assign,
}

impl<T: Element + ops::Neg<Output = T>> ops::Neg for Line<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(T::neg)
    }
}

impl<T: Element + ops::Not<Output = T>> ops::Not for Line<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(T::not)
    }
}

#[cube(builtin)]
impl<T: Element> PartialEq for Line<T> {
    fn eq(&self, other: &Self) -> bool {
        self.equal(*other).all()
    }
}

macro_rules! folds {
    ($($fold:ident $method:ident $start:expr, $operator:tt;)*) => {$(
        impl<T: Numeric> $fold for Line<T> {
            fn $method<I: Iterator<Item = Self>>(lines: I) -> Self {
                lines.fold(Self::new($start), |total, line| total $operator line)
            }
        }

        impl<'a, T: Numeric> $fold<&'a Self> for Line<T> {
            fn $method<I: Iterator<Item = &'a Self>>(lines: I) -> Self {
                lines.copied().$method()
            }
        }
    )*};
}

folds! {
    Sum sum T::cast_from(-0.0f32), +;
    Product product T::ONE, *;
}
