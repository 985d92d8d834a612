//! Small functions that generated code calls.

#![allow(missing_docs)]

use core::convert::Infallible;

use crate::CubeType;
use crate::lower::{Flow, Lowerer, Value};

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
    T::default().to_kernel(cx)
}

pub fn is_same_function<A, B>(_: &A, _: &B) -> bool {
    core::any::type_name::<A>() == core::any::type_name::<B>()
}

/// Refuses a trait's method if `x.name()` means another function, which has no companion.
pub fn check_not_shadowed(
    cx: &Lowerer,
    name: &str,
    host_is_traits: bool,
    kernel_is_traits: bool,
) -> Flow<()> {
    if host_is_traits || !kernel_is_traits {
        return Ok(());
    }
    cx.refuse(format!(
        "this type has an inherent `{name}` without `#[cube]`, which hides the trait's `{name}`; \
         put `#[cube]` on its impl, or rename it"
    ))
}

/// `?` in code that is only type-checked.
#[diagnostic::on_unimplemented(message = "in a kernel, `?` takes an `Option` or a `Result`")]
pub trait Try: Sized {
    type Output;
    type Residual;

    fn split(self) -> Result<Self::Output, Self::Residual> {
        diverge()
    }
}

#[diagnostic::on_unimplemented(
    message = "in a kernel, `?` does not convert errors",
    note = "convert it first, with `map_err`"
)]
pub trait FromResidual<R>: Sized {
    fn from_residual(_: R) -> Self {
        diverge()
    }
}

impl<T> Try for Option<T> {
    type Output = T;
    type Residual = Option<Infallible>;
}

impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = Result<Infallible, E>;
}

impl<T> FromResidual<Option<Infallible>> for Option<T> {}

impl<T, E> FromResidual<Result<Infallible, E>> for Result<T, E> {}
