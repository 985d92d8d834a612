//! Small functions that generated code calls.

#![allow(missing_docs)]

use crate::CubeType;
use crate::lower::{Flow, Lowerer, Value};

pub fn diverge() -> ! {
    crate::lower::probe::never()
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
    cx.on_host(Vec::new(), &mut |_, _| value = Some(T::default()))?;
    value.map_or(Ok(Value::Uninit), |value| value.to_kernel(cx))
}

/// `<fn(&'a ()) -> T as Returns>::Output` is `T` with `'a` for each lifetime that is left out.
pub trait Returns {
    type Output: ?Sized;
}

impl<'a, T: ?Sized> Returns for fn(&'a ()) -> T {
    type Output = T;
}
