//! Equality and order: the traits, scalars and references. `compound` has the types with parts.

use core::cmp::{self, Ordering};

use cubecl_ir::Binary;
use cubecl_runtime::{bf16, e4m3, e5m2, f16};

use super::functions::rank;
use crate::lower::probe::{Args, Probe, Site, target};
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::number::Defined;
use crate::{cube, select};

#[cube(mirror, methods = partial_eq_methods)]
#[diagnostic::on_unimplemented(
    message = "`==` on `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `PartialEq`, or on the type if it is derived, or compare inside `comptime!`"
)]
pub trait PartialEq<R: ?Sized = Self>: cmp::PartialEq<R> {
    /// Whether both sides are scalars, or references to them.
    const CUBE_COMPARES_SCALARS: bool = false;

    fn eq(&self, other: &R) -> bool;

    fn ne(&self, other: &R) -> bool {
        !<Self as PartialEq<R>>::eq(self, other)
    }
}

#[cube(mirror, methods = partial_ord_methods)]
#[diagnostic::on_unimplemented(
    message = "the order of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `PartialOrd`, or on the type if it is derived"
)]
pub trait PartialOrd<R: ?Sized = Self>: cmp::PartialOrd<R> + PartialEq<R> {
    fn partial_cmp(&self, other: &R) -> Option<Ordering>;

    fn lt(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &R) -> bool {
        matches!(
            <Self as PartialOrd<R>>::partial_cmp(self, other),
            Some(Ordering::Less | Ordering::Equal)
        )
    }

    fn gt(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &R) -> bool {
        matches!(
            <Self as PartialOrd<R>>::partial_cmp(self, other),
            Some(Ordering::Greater | Ordering::Equal)
        )
    }
}

#[cube(mirror, methods = ord_methods)]
#[diagnostic::on_unimplemented(
    message = "the order of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `Ord`, or on the type if it is derived"
)]
pub trait Ord: cmp::Ord + PartialOrd {
    fn cmp(&self, other: &Self) -> Ordering;

    fn max(self, other: Self) -> Self {
        select(other < self, self, other)
    }

    fn min(self, other: Self) -> Self {
        select(other < self, other, self)
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max);
        if self < min { min } else { select(self > max, max, self) }
    }
}

macro_rules! comparison {
    ($lowering:ident) => {
        if A::CUBE_COMPARES_SCALARS {
            Site::Builtin(false)
        } else {
            Site::Call(target(A::$lowering))
        }
    };
}

impl<A: PartialEq<B> + ?Sized, B: ?Sized> Probe<A, B> {
    pub fn equal(self) -> Site {
        comparison!(cube_lowering_of_eq)
    }

    pub fn not_equal(self) -> Site {
        comparison!(cube_lowering_of_ne)
    }
}

macro_rules! orderings {
    ($($question:ident $lowering:ident,)*) => {
        impl<A: ?Sized, B: ?Sized> Probe<A, B> {$(
            pub fn $question(self) -> Site
            where
                A: PartialOrd<B>,
            {
                comparison!($lowering)
            }
        )*}
    };
}

orderings! {
    less cube_lowering_of_lt,
    less_equal cube_lowering_of_le,
    greater cube_lowering_of_gt,
    greater_equal cube_lowering_of_ge,
}

/// Every scalar type lowers through this one instance, since values carry their own types.
#[cube(mirror)]
fn partial_order(a: &f32, b: &f32) -> Option<Ordering> {
    (*a <= *b || *a > *b).then_some(select(
        *a < *b,
        Ordering::Less,
        select(*a > *b, Ordering::Greater, Ordering::Equal),
    ))
}

fn scalar_order(cx: &mut Lowerer, args: &[Value]) -> Flow {
    partial_order::cube_lowering(cx, Args::new(args.to_vec()))
}

/// `bool` has no `Min` or `Max` in the IR.
fn extreme(cx: &mut Lowerer, number: Binary, truth: Binary, args: &[Value]) -> Flow {
    let is_bool = matches!(args[0], Value::Scalar(x) if cx.ir.type_of(x) == cubecl_ir::DType::Bool);
    cx.binary(if is_bool { truth } else { number }, args)
}

#[cube(mirror)]
fn clamp_scalar<T: Ord>(value: T, min: T, max: T) -> T {
    assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
    <T as Ord>::min(<T as Ord>::max(value, min), max)
}

macro_rules! scalars {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> PartialEq for $ty {
            const CUBE_COMPARES_SCALARS: bool = true;

            fn eq(&self, other: &Self) -> bool {
                intrinsic!(|cx, args| cx.operator(Operator::Eq, false, args))
            }
        }

        #[cube(mirror)]
        impl<$($generics)*> PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                intrinsic!(scalar_order)
            }
        }
    )*};
    (ordered $($ty:ty)*) => {$(
        scalars!([] $ty;);

        #[cube(mirror)]
        impl Ord for $ty {
            fn cmp(&self, other: &Self) -> Ordering {
                intrinsic!(|cx, args| Ok(scalar_order(cx, args)?.variant(1).map_or(Value::Uninit, |some| some.parts()[0].clone())))
            }

            fn max(self, other: Self) -> Self {
                intrinsic!(|cx, args| extreme(cx, Binary::Max, Binary::Or, args))
            }

            fn min(self, other: Self) -> Self {
                intrinsic!(|cx, args| extreme(cx, Binary::Min, Binary::And, args))
            }

            fn clamp(self, min: Self, max: Self) -> Self {
                clamp_scalar(self, min, max)
            }
        }
    )*};
}

scalars!(ordered bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
scalars!([] e4m3; [] e5m2; [] f16; [] bf16; [] f32; [] f64; [const INDEX: usize, const SIGN: u8] Defined<INDEX, SIGN>;);

macro_rules! references {
    ($($left:ty, $right:ty;)*) => {$(
        #[cube(mirror)]
        impl<A: PartialEq<B> + ?Sized, B: ?Sized> PartialEq<$right> for $left {
            const CUBE_COMPARES_SCALARS: bool = A::CUBE_COMPARES_SCALARS;

            fn eq(&self, other: &$right) -> bool {
                **self == **other
            }

            fn ne(&self, other: &$right) -> bool {
                **self != **other
            }
        }
    )*};
}

references!(&A, &B; &mut A, &mut B; &A, &mut B; &mut A, &B;);

macro_rules! ordered_references {
    ($($left:ty, $right:ty;)*) => {$(
        #[cube(mirror)]
        impl<A: PartialOrd<B> + ?Sized, B: ?Sized> PartialOrd<$right> for $left {
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                <A as PartialOrd<B>>::partial_cmp(*self, *other)
            }

            fn lt(&self, other: &$right) -> bool {
                **self < **other
            }

            fn le(&self, other: &$right) -> bool {
                **self <= **other
            }

            fn gt(&self, other: &$right) -> bool {
                **self > **other
            }

            fn ge(&self, other: &$right) -> bool {
                **self >= **other
            }
        }

        #[cube(mirror)]
        impl<A: Ord + ?Sized> Ord for $left {
            fn cmp(&self, other: &Self) -> Ordering {
                <A as Ord>::cmp(*self, *other)
            }
        }
    )*};
}

ordered_references!(&A, &B; &mut A, &mut B;);

macro_rules! fieldless {
    ($($ty:ty),*) => {$(
        #[cube(mirror)]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                rank(self) == rank(other)
            }
        }
    )*};
}

fieldless!(Ordering, core::num::FpCategory, core::slice::GetDisjointMutError);

#[cube(mirror)]
impl PartialOrd for Ordering {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(<Self as Ord>::cmp(self, other))
    }
}

#[cube(mirror)]
impl Ord for Ordering {
    fn cmp(&self, other: &Self) -> Ordering {
        rank(self).cmp(&rank(other))
    }
}

#[cube(extension = OrderingMethods: Sized)]
impl Ordering {
    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ne(self) -> bool {
        self != Ordering::Equal
    }

    fn is_lt(self) -> bool {
        self == Ordering::Less
    }

    fn is_gt(self) -> bool {
        self == Ordering::Greater
    }

    fn is_le(self) -> bool {
        self != Ordering::Greater
    }

    fn is_ge(self) -> bool {
        self != Ordering::Less
    }

    fn reverse(self) -> Ordering {
        select(self.is_lt(), Ordering::Greater, select(self.is_gt(), Ordering::Less, self))
    }

    fn then(self, other: Ordering) -> Ordering {
        select(self.is_eq(), other, self)
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}
