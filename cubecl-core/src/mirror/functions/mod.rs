//! Std's free functions, by its modules, and the intrinsics that the other mirrors are written with.

pub mod array;
pub mod cmp;
pub mod convert;
pub mod hint;
pub mod iter;
pub mod mem;
pub mod ptr;
pub mod slice;

pub(super) use array::from_fn;
use cubecl_ir::DType;
pub(super) use iter::zip;
pub(super) use mem::{replace, swap};

use crate::cube;
use crate::lower::{Kind, Value};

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
