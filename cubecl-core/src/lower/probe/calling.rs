//! Has rustc tell whether `f()` runs a closure where it is, or a copy of it.
//!
//! Rust calls through `FnOnce` only what is not `FnMut`, and then calls a moved value. If that is
//! `Copy`, the original survives unchanged. Bounds anywhere may decide this, since a closure that is
//! written for an `FnOnce` bound is called that way wherever it goes.
//!
//! The four traits here are tried in their order, on `&&&&called`.

use core::any::type_name;
use core::marker::PhantomData;

use super::{Probe, Site};

/// How a value is called.
#[derive(Clone, Copy, PartialEq)]
pub enum Calling {
    InPlace,
    ByValue,
    /// The callee seems to be a closure without `move`, which has no state to copy.
    Unasked,
}

impl Calling {
    /// How a closure that no bound has seen is called from a variable. It is either `FnMut`, or cannot
    /// be called twice.
    pub fn unbounded(is_mutable: bool) -> Self {
        if is_mutable { Self::InPlace } else { Self::ByValue }
    }

    pub fn site(self) -> Site {
        Site::Calling(self)
    }

    /// How each [`name`](Self::name) starts, and no type's does.
    pub(super) const PREFIX: &str = "as ";

    /// What a source holds in place of a type's name.
    pub fn name(self) -> &'static str {
        if self == Self::InPlace { "as `FnMut`" } else { "as `FnOnce`" }
    }
}

/// An `F` that is called with `ARGS` arguments, in a place that `MAY_CHANGE` or is immutable.
///
/// rustc learns late whether a closure with no bound is `FnMut`, and fails if it was asked before and
/// the answer is no. So it is not asked about one in an immutable place, where no call can change it.
pub struct Called<F, const ARGS: usize, const MAY_CHANGE: bool>(PhantomData<F>);

impl<F> Probe<F> {
    pub fn called<const ARGS: usize, const MAY_CHANGE: bool>(self) -> Called<F, ARGS, MAY_CHANGE> {
        Called(PhantomData)
    }
}

macro_rules! answers {
    ($($(#[$doc:meta])* $name:ident $(<$signature:ident>)? $answer:ident)*) => {$(
        $(#[$doc])*
        pub trait $name $(<$signature>)? {
            fn cube_calling(&self) -> Calling {
                Calling::$answer
            }
        }
    )*};
}

answers! {
    /// rustc looks behind the outermost reference before it tries any trait.
    ReferentIsFnMut<Signature> InPlace
    IsReference ByValue
    IsFnMut<Signature> InPlace
}

pub trait IsAnythingElse {
    fn cube_calling(&self) -> Calling;
}

macro_rules! fn_mut {
    ([$($param:ident)*] $count:literal) => {
        impl<F: FnMut($($param),*) -> R, $($param,)* R, const M: bool>
            ReferentIsFnMut<fn($($param),*) -> R> for &&&Called<&mut F, $count, M> {}

        impl<F: FnMut($($param),*) -> R, $($param,)* R>
            IsFnMut<fn($($param),*) -> R> for &Called<F, $count, true> {}
    };
    ([$($param:ident)*] $count:literal $next:ident $($rest:tt)*) => {
        fn_mut!([$($param)*] $count);
        fn_mut!([$($param)* $next] $($rest)*);
    };
}

fn_mut! {
    [] 0 A1 1 A2 2 A3 3 A4 4 A5 5 A6 6 A7 7 A8 8 A9 9 A10 10 A11 11 A12 12 A13 13 A14 14 A15 15 A16 16
    A17 17 A18 18 A19 19 A20 20 A21 21 A22 22 A23 23 A24 24 A25 25 A26 26 A27 27 A28 28 A29 29 A30 30
    A31 31 A32 32
}

impl<F, const N: usize, const M: bool> IsReference for &&Called<&F, N, M> {}

impl<F, const N: usize, const M: bool> IsReference for &&Called<&mut F, N, M> {}

impl<F, const N: usize, const M: bool> IsAnythingElse for Called<F, N, M> {
    fn cube_calling(&self) -> Calling {
        // A type parameter may stand for a reference, whose `FnOnce` calls the closure in place.
        if type_name::<F>().starts_with('&') { Calling::InPlace } else { Calling::ByValue }
    }
}
