//! `Clone`, `Default` and the conversions.

use core::cmp::Ordering;
use core::marker::PhantomData;
use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use core::slice::{ArrayWindows, Chunks, ChunksExact, Iter, RChunks, RChunksExact, Windows};

use cubecl_runtime::{bf16, e4m3, e5m2, f16};

use super::functions::{from_fn, make, state};
use crate::lower::support::{copy, default_of};
use crate::mirror::element::Scalar;
use crate::mirror::number::Defined;
use crate::{Element, Int, Line, cube};

#[cube(mirror, methods = clone_methods)]
#[diagnostic::on_unimplemented(
    message = "cloning a `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `Clone`, or on the type if it is derived"
)]
pub trait Clone: core::clone::Clone {
    /// Whether `clone` is known to do nothing but copy.
    const CUBE_COPIES: bool = false;

    fn clone(&self) -> Self;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "the default of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `Default`, or on the type if it is derived"
)]
pub trait Default: core::default::Default {
    fn default() -> Self;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "converting `{T}` to `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `From`"
)]
pub trait From<T>: core::convert::From<T> {
    fn from(value: T) -> Self;
}

#[cube(mirror, methods = into_methods)]
pub trait Into<T>: core::convert::Into<T> {
    fn into(self) -> T;
}

#[cube(mirror)]
impl<T, U: From<T>> Into<U> for T {
    fn into(self) -> U {
        <U as From<T>>::from(self)
    }
}

#[cube(mirror)]
impl<T> From<T> for T {
    fn from(value: T) -> T {
        value
    }
}

#[cube(mirror)]
impl<T> From<T> for Option<T> {
    fn from(value: T) -> Self {
        Some(value)
    }
}

macro_rules! widenings {
    ($($from:ident => $($to:ident)*;)*) => {$($(
        #[cube(mirror)]
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                intrinsic!(|cx, args| cx.convert(&args[0], Self::TYPE))
            }
        }
    )*)*};
}

widenings! {
    bool => u128 i128 u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64;
    u8 => u128 i128 u16 u32 u64 usize i16 i32 i64 isize f16 bf16 f32 f64;
    u16 => u128 i128 u32 u64 usize i32 i64 f32 f64;
    u32 => u128 i128 u64 i64 f64;
    i8 => i128 i16 i32 i64 isize f16 bf16 f32 f64;
    i16 => i128 i32 i64 isize f32 f64;
    i32 => i128 i64 f64;
    u64 => u128 i128;
    i64 => i128;
    e4m3 => f32 f64;
    e5m2 => f32 f64;
    f16 => f32 f64;
    bf16 => f32 f64;
    f32 => f64;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "converting `{T}` to `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `TryFrom`"
)]
pub trait TryFrom<T>: core::convert::TryFrom<T> {
    fn try_from(value: T) -> Result<Self, Self::Error>;
}

#[cube(mirror)]
#[diagnostic::do_not_recommend]
impl<I: Int + core::convert::TryFrom<S>, S: Int> TryFrom<S> for I {
    fn try_from(value: S) -> Result<Self, Self::Error> {
        let converted = I::cast_from(value);
        let fits =
            (S::cast_from(converted) == value) & (converted.is_negative() == value.is_negative());
        if fits { Ok(converted) } else { Err(make(())) }
    }
}

#[cube(mirror, methods = try_into_methods)]
pub trait TryInto<T>: core::convert::TryInto<T> {
    fn try_into(self) -> Result<T, Self::Error>;
}

#[cube(mirror)]
impl<T, U: TryFrom<T>> TryInto<U> for T {
    fn try_into(self) -> Result<U, U::Error> {
        <U as TryFrom<T>>::try_from(self)
    }
}

macro_rules! copies {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> Clone for $ty {
            const CUBE_COPIES: bool = true;

            fn clone(&self) -> Self {
                intrinsic!(copy)
            }
        }
    )*};
}

copies! {
    [T: ?Sized] &T;
    [T: Element] Line<T>;
    [T] Iter<'_, T>;
    [T] Chunks<'_, T>;
    [T] ChunksExact<'_, T>;
    [T] RChunks<'_, T>;
    [T] RChunksExact<'_, T>;
    [T] Windows<'_, T>;
    [T, const N: usize] ArrayWindows<'_, T, N>;
    [T] core::iter::Empty<T>;
    [] core::num::FpCategory;
    [] core::slice::GetDisjointMutError;
    [] RangeFull;
    [] core::array::TryFromSliceError;
    [] core::num::TryFromIntError;
    [] core::convert::Infallible;
    [] Ordering;
}

macro_rules! plain {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        copies!([$($generics)*] $ty;);

        #[cube(mirror)]
        impl<$($generics)*> Default for $ty {
            fn default() -> Self {
                intrinsic!(default_of::<Self>)
            }
        }
    )*};
}

plain! {
    [] bool; [] i8; [] i16; [] i32; [] i64; [] isize; [] u8; [] u16; [] u32; [] u64; [] usize;
    [] i128; [] u128;
    [] e4m3; [] e5m2; [] f16; [] bf16; [] f32; [] f64; [] ();
    [const INDEX: usize, const SIGN: u8] Defined<INDEX, SIGN>;
    [T: ?Sized] PhantomData<T>;
}

#[cube(mirror)]
impl<T: Clone> Clone for Option<T> {
    fn clone(&self) -> Self {
        self.as_ref().cloned()
    }
}

#[cube(mirror)]
impl<T: Clone, E: Clone> Clone for Result<T, E> {
    fn clone(&self) -> Self {
        match self {
            Ok(value) => Ok(<T as Clone>::clone(value)),
            Err(error) => Err(<E as Clone>::clone(error)),
        }
    }
}

macro_rules! ranges {
    ($($name:ident $($bound:ident)*;)*) => {$(
        #[cube(mirror)]
        impl<T: Clone> Clone for $name<T> {
            fn clone(&self) -> Self {
                let mut range = *self;
                $(range.$bound = <T as Clone>::clone(&self.$bound);)*
                range
            }
        }
    )*};
}

ranges!(Range start end; RangeFrom start; RangeTo end; RangeToInclusive end;);

#[cube(mirror)]
impl<T: Clone> Clone for RangeInclusive<T> {
    fn clone(&self) -> Self {
        let mut range = *self;
        let (start, end, _) = state::<(T, T, bool), _>(&range);
        (*start, *end) = (<T as Clone>::clone(start), <T as Clone>::clone(end));
        range
    }
}

#[cube(mirror)]
impl<T> Default for Option<T> {
    fn default() -> Self {
        None
    }
}

#[cube(mirror)]
impl<T: Clone, const N: usize> Clone for [T; N] {
    const CUBE_COPIES: bool = T::CUBE_COPIES;

    fn clone(&self) -> Self {
        from_fn(|index| <T as Clone>::clone(&self[index]))
    }
}

#[cube(mirror)]
impl<T: Default, const N: usize> Default for [T; N]
where
    Self: core::default::Default,
{
    fn default() -> Self {
        from_fn(|_| <T as Default>::default())
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[cube(mirror)]
        impl<$($name: Clone),*> Clone for ($($name,)*) {
            fn clone(&self) -> Self {
                ($(<$name as Clone>::clone(&self.$index),)*)
            }
        }

        #[cube(mirror)]
        impl<$($name: Default),*> Default for ($($name,)*) {
            fn default() -> Self {
                ($(<$name as Default>::default(),)*)
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
