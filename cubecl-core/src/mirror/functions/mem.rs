//! `mem`'s functions.

use core::mem::Discriminant;

use super::{make, rank, state};
use crate::lower::support::copy;
use crate::lower::{Flow, Lowerer, type_names};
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
pub fn size_of<T>() -> usize {
    intrinsic!(|cx, _| layout::<T>(cx, core::mem::size_of::<T>()))
}

#[cube(mirror)]
pub fn align_of<T>() -> usize {
    intrinsic!(|cx, _| layout::<T>(cx, core::mem::align_of::<T>()))
}

/// A type's size or alignment, given the host's. Those of a scalar are equal.
fn layout<T>(cx: &mut Lowerer, on_host: usize) -> Flow {
    let name = core::any::type_name::<T>();
    let bytes = match type_names::scalar(name) {
        Some(ty) => cx.dtype(ty)?.size(),
        None if type_names::holds_placeholder(name) => {
            return cx.refuse(
                "the size of a type that holds a closure or a `#[define]` type is not known",
            );
        }
        None => on_host,
    };
    Ok(cx.ir.address(bytes as u64).into())
}

#[cube(mirror)]
pub fn transmute<A: CubeType, B: CubeType>(value: A) -> B {
    intrinsic!(|cx, args| cx.transmute(
        &args[0],
        &A::describe(cx, false)?,
        &B::describe(cx, false)?
    ))
}

/// No value of a kernel's has a destructor.
#[cube(mirror)]
pub fn drop<T>(_: T) {}

#[cube(mirror)]
pub fn forget<T>(_: T) {}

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
