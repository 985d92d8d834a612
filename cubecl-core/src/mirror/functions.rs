//! Std's free functions, and the intrinsics that the other mirrors are written with.

use core::iter::{Once, Repeat, Zip};

use cubecl_ir::DType;

use super::{Clone, Default, IntoIterator, Iterator, Ord};
use crate::lower::{Flow, Kind, Lowerer, Value, type_names};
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

#[cube(mirror)]
pub fn identity<T>(value: T) -> T {
    value
}

#[cube(mirror)]
pub fn min<T: Ord>(a: T, b: T) -> T {
    a.min(b)
}

#[cube(mirror)]
pub fn max<T: Ord>(a: T, b: T) -> T {
    a.max(b)
}

#[cube(mirror)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(element: F) -> [T; N] {
    intrinsic!(|cx, args| {
        let indices =
            (0..cx.array_len(N)? as u64).map(|index| vec![cx.ir.address(index).into()]).collect();
        Ok(Value::node(Kind::Array, cx.call_each(&args[0], indices)?))
    })
}

#[cube(mirror)]
pub fn once<T>(value: T) -> Once<T> {
    make((Some(value),))
}

#[cube(mirror)]
pub fn repeat<T: Clone>(value: T) -> Repeat<T> {
    make((value,))
}

#[cube(mirror)]
pub fn zip<A, B>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter>
where
    A: IntoIterator<IntoIter: Iterator>,
    B: IntoIterator<IntoIter: Iterator>,
{
    let (a, b) = (a.into_iter(), b.into_iter());
    // A loop with one exit is one that the vendor's optimiser unrolls.
    let count = a.__remaining().zip(b.__remaining()).map(|(a, b)| a.min(b));
    make((a, b, count))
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

/// `usize::BITS`, given what the host finds at a path that is spelled so.
#[cube(mirror)]
pub fn address_bits(on_host: u32) -> u32 {
    intrinsic!(|cx, args| {
        let is_address = args[0] == usize::BITS.into();
        Ok(if is_address { cx.ir.kernel().address.bits().into() } else { args[0].clone() })
    })
}

/// Orders an enum's variants as their discriminants do. A struct gives 0.
#[cube(mirror)]
pub fn rank<T>(value: &T) -> u32 {
    intrinsic!(|cx, args| {
        let value = cx.peel(args[0].clone())?;
        cx.require_parts(&value)?;
        let Some(Kind::Enum(shape)) = value.kind() else { return Ok(0u32.into()) };
        let tag = cx.scalar(&value.parts()[0])?;
        if shape.variants.is_sorted_by_key(|variant| variant.discriminant) {
            return Ok(cx.ir.cast(tag, DType::U32).into());
        }
        let below =
            |own| shape.variants.iter().filter(|other| other.discriminant < own).count() as u32;
        let ranks: Vec<_> =
            shape.variants.iter().map(|variant| below(variant.discriminant).into()).collect();
        let index = cx.ir.cast(tag, cx.ir.kernel().address);
        cx.pick("ranks", &ranks, index).map(Value::from)
    })
}

/// A value of a type whose fields are private, such as an iterator, from the tuple that holds its
/// state here.
#[cube(mirror)]
pub(super) fn make<T, State>(state: State) -> T {
    intrinsic!(|_, args| Ok(args[0].clone()))
}

/// The state that [`make`] was given.
#[cube(mirror)]
pub(super) fn state<State, T>(value: &T) -> &mut State {
    intrinsic!(|_, args| Ok(args[0].clone()))
}
