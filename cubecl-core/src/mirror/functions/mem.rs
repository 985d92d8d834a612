//! `mem`'s functions.

use core::mem::Discriminant;

use super::{make, rank, state};
use crate::lower::support::copy;
use crate::mirror::{Clone, Default, PartialEq};
use crate::{CubeType, cube};

#[cube(mirror)]
pub fn swap<T>(a: &mut T, b: &mut T) {
    (*a, *b) = (*b, *a);
}

#[cube(mirror)]
pub fn replace<T>(place: &mut T, new: T) -> T {
    let old = *place;
    *place = new;
    old
}

#[cube(mirror)]
pub fn take<T: Default>(place: &mut T) -> T {
    replace(place, <T as Default>::default())
}

/// A scalar's size is the device's: `usize` and `#[define]` types differ from the host's.
#[cube(mirror)]
pub fn size_of<T: CubeType>() -> usize {
    intrinsic!(|cx, _| {
        let size = match T::describe(cx, false)? {
            crate::lower::Type::Scalar(ty) => ty.size(),
            _ if core::any::type_name::<T>().contains(
                core::any::type_name::<crate::mirror::number::Defined<0>>()
                    .trim_end_matches(|c| c != '<'),
            ) =>
            {
                return cx.refuse("the size of a type that holds a `#[define]` type is not known");
            }
            _ => core::mem::size_of::<T>(),
        };
        Ok(cx.ir.address(size as u64).into())
    })
}

#[cube(mirror)]
pub fn discriminant<T>(value: &T) -> Discriminant<T> {
    make((rank(value),))
}

#[cube(mirror)]
impl<T> PartialEq for Discriminant<T> {
    fn eq(&self, other: &Self) -> bool {
        state::<(u32,), _>(self).0 == state::<(u32,), _>(other).0
    }
}

#[cube(mirror)]
impl<T> Clone for Discriminant<T> {
    const CUBE_COPIES: bool = true;

    fn clone(&self) -> Self {
        intrinsic!(copy)
    }
}
