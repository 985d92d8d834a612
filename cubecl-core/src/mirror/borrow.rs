//! Conversions between references: `AsRef`, `AsMut`, and slices as arrays.

use core::array::TryFromSliceError;

use super::TryFrom;
use super::functions::make;
use crate::cube;

#[cube(mirror, methods = as_ref_methods)]
#[diagnostic::on_unimplemented(
    message = "borrowing a `{Self}` as a `{T}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `AsRef`"
)]
pub trait AsRef<T: ?Sized>: core::convert::AsRef<T> {
    fn as_ref(&self) -> &T;
}

#[cube(mirror, methods = as_mut_methods)]
#[diagnostic::on_unimplemented(
    message = "borrowing a `{Self}` as a `{T}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `AsMut`"
)]
pub trait AsMut<T: ?Sized>: core::convert::AsMut<T> {
    fn as_mut(&mut self) -> &mut T;
}

macro_rules! borrows {
    ($implemented:ident $method:ident [$($mutable:tt)?] $($reference:ty),*) => {
        #[cube(mirror)]
        impl<T> $implemented<[T]> for [T] {
            fn $method(&$($mutable)? self) -> &$($mutable)? [T] {
                self
            }
        }

        #[cube(mirror)]
        impl<T, const N: usize> $implemented<[T]> for [T; N] {
            fn $method(&$($mutable)? self) -> &$($mutable)? [T] {
                self
            }
        }

        borrows!(@through $implemented $method [$($mutable)?] $($reference),*);
    };
    (@through $implemented:ident $method:ident [$($mutable:tt)?] $reference:ty $(, $rest:ty)*) => {
        #[cube(mirror)]
        impl<T: $implemented<U> + ?Sized, U: ?Sized> $implemented<U> for $reference {
            fn $method(&$($mutable)? self) -> &$($mutable)? U {
                <T as $implemented<U>>::$method(*self)
            }
        }

        borrows!(@through $implemented $method [$($mutable)?] $($rest),*);
    };
    (@through $implemented:ident $method:ident $mutable:tt) => {};
}

borrows!(AsRef as_ref [] &T, &mut T);
borrows!(AsMut as_mut [mut] &mut T);

macro_rules! arrays {
    ($($slice:ty => $array:ty, $convert:expr;)*) => {$(
        #[cube(mirror)]
        impl<'a, T, const N: usize> TryFrom<$slice> for $array
        where
            Self: core::convert::TryFrom<$slice, Error = TryFromSliceError>,
        {
            fn try_from(slice: $slice) -> Result<Self, TryFromSliceError> {
                slice.as_array::<N>().map($convert).ok_or(make(()))
            }
        }
    )*};
}

arrays! {
    &'a [T] => [T; N], |array: &[T; N]| *array;
    &'a mut [T] => [T; N], |array: &[T; N]| *array;
    &'a [T] => &'a [T; N], |array: &[T; N]| make::<Self, _>(array);
    &'a mut [T] => &'a mut [T; N], |array: &[T; N]| make::<Self, _>(array);
}
