//! Small functions that generated code calls.

#![allow(missing_docs)]

use core::any::type_name;

use crate::lower::{Flow, Lowerer, Value};
use crate::{CubeType, type_names};

pub fn diverge() -> ! {
    crate::probe::never()
}

/// Type-checks the condition of `#[unroll(condition)]`, which means nothing on the host.
pub fn unroll_if<I>(_: bool, iterable: I) -> I {
    iterable
}

/// The lowering of a `clone` that only copies.
pub fn copy(cx: &mut Lowerer, args: &[Value]) -> Flow {
    let pointer = cx.dereference(&args[0])?;
    cx.read(&pointer)
}

/// The lowering of a `default` that the host can evaluate.
pub fn default_of<T: Default + CubeType>(cx: &mut Lowerer, _: &[Value]) -> Flow {
    let mut value = None;
    cx.on_host(Vec::new(), &mut |_| value = Some(T::default()))?;
    value.map_or(Ok(Value::Uninit), |value| value.to_kernel(cx))
}

/// `<fn(&'a ()) -> T as Returns>::Output` is `T` with `'a` for each lifetime that is left out.
pub trait Returns {
    type Output: ?Sized;
}

impl<'a, T: ?Sized> Returns for fn(&'a ()) -> T {
    type Output = T;
}

/// `<LiteralKind<{ <Literal<T>>::KIND }> as Defaulted<T>>::Type` is the type that `T`'s literals
/// have by default, or `T` if it has none. It sees through aliases, which a macro cannot.
pub trait Defaulted<T: ?Sized> {
    type Type: ?Sized;
}

pub struct Literal<T: ?Sized>(core::marker::PhantomData<T>);
pub struct LiteralKind<const KIND: char>;

pub trait NoLiteral {
    const KIND: char = ' ';
}

impl<T: ?Sized> NoLiteral for Literal<T> {}

impl<T: ?Sized> Defaulted<T> for LiteralKind<' '> {
    type Type = T;
}

macro_rules! literals {
    ($($kind:literal $default:ty: $($ty:ty)*;)*) => {$(
        $(impl Literal<$ty> {
            pub const KIND: char = $kind;
        })*

        impl<T: ?Sized> Defaulted<T> for LiteralKind<$kind> {
            type Type = $default;
        }
    )*};
}

literals! {
    'f' f64: f32;
    'i' i32: i8 i16 i64 isize u8 u16 u32 u64 usize;
}

/// rustc infers the operand of `-` or `!` from the type expected of the result, and the dead copy
/// cannot. That goes unnoticed only if an impl turns the default type of a literal into another.
pub fn check_unary<Operand: ?Sized, Output>(cx: &Lowerer) -> Flow<()> {
    let (operand, output) = (type_name::<Operand>(), type_name::<Output>());
    if !type_names::replaces_literal_default(operand, output) {
        return Ok(());
    }
    cx.refuse(format!(
        "this operator turns a `{operand}` into a `{output}`, so a literal in its operand may have \
         another type on the host; give this impl's type a method to call instead"
    ))
}
