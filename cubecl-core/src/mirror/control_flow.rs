//! `ControlFlow`, and what it has in common with `Option` and `Result`.

use core::ops::ControlFlow;

use super::{Clone, PartialEq};
use crate::cube;

/// Std's `Try`, which is unstable.
#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "in a kernel, only an `Option`, a `Result` or a `ControlFlow` can end a fold early"
)]
pub trait Try: Sized {
    type Output;

    fn from_output(output: Self::Output) -> Self;

    /// The value to go on with, or else this one.
    fn branch(self) -> Result<Self::Output, Self>;
}

macro_rules! tries {
    ($([$($other:ident)?] $ty:ty, $($go_on:ident)::+;)*) => {$(
        #[cube(mirror)]
        impl<T, $($other)?> Try for $ty {
            type Output = T;

            fn from_output(output: T) -> Self {
                $($go_on)::+(output)
            }

            fn branch(self) -> Result<T, Self> {
                if let $($go_on)::+(output) = self { Ok(output) } else { Err(self) }
            }
        }
    )*};
}

tries! {
    [] Option<T>, Some;
    [E] Result<T, E>, Ok;
    [B] ControlFlow<B, T>, ControlFlow::Continue;
}

#[cube(extension = ControlFlowMethods<B, C>: Sized)]
impl<B, C> ControlFlow<B, C> {
    fn is_break(&self) -> bool {
        matches!(self, ControlFlow::Break(_))
    }

    fn is_continue(&self) -> bool {
        matches!(self, ControlFlow::Continue(_))
    }

    fn break_value(self) -> Option<B> {
        if let ControlFlow::Break(value) = self { Some(value) } else { None }
    }

    fn continue_value(self) -> Option<C> {
        if let ControlFlow::Continue(value) = self { Some(value) } else { None }
    }

    fn map_break<T, F: FnOnce(B) -> T>(self, function: F) -> ControlFlow<T, C> {
        match self {
            ControlFlow::Continue(value) => ControlFlow::Continue(value),
            ControlFlow::Break(value) => ControlFlow::Break(function(value)),
        }
    }

    fn map_continue<T, F: FnOnce(C) -> T>(self, function: F) -> ControlFlow<B, T> {
        match self {
            ControlFlow::Continue(value) => ControlFlow::Continue(function(value)),
            ControlFlow::Break(value) => ControlFlow::Break(value),
        }
    }
}

#[cube(mirror)]
impl<B: Clone, C: Clone> Clone for ControlFlow<B, C> {
    fn clone(&self) -> Self {
        match self {
            ControlFlow::Continue(value) => ControlFlow::Continue(<C as Clone>::clone(value)),
            ControlFlow::Break(value) => ControlFlow::Break(<B as Clone>::clone(value)),
        }
    }
}

#[cube(mirror)]
impl<B: PartialEq, C: PartialEq> PartialEq for ControlFlow<B, C> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (ControlFlow::Continue(left), ControlFlow::Continue(right)) => *left == *right,
            (ControlFlow::Break(left), ControlFlow::Break(right)) => *left == *right,
            _ => false,
        }
    }
}
