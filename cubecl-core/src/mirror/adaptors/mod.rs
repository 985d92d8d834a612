//! Std's iterator adaptors, each over the tuple that its method in `iterator` makes.
//!
//! An adaptor has a method of its own wherever std's has one that a program could tell from the
//! default, through a closure with side effects, an iterator that is not fused, or an override.

mod chain;
mod clone;
mod cycle;
mod filter;
mod flatten;
mod forward;
mod fuse;
mod map;
mod peekable;
mod skip;
mod sources;
mod step_by;
mod take;
mod zip;

pub use peekable::PeekableMethods;

/// Implements the three traits for an adaptor. In each method, the pattern binds its state.
///
/// The methods come in the order of the rules below, without their types and leading underscores.
macro_rules! adaptor {
    ($generics:tt $ty:ty, $pattern:tt: $state:ty; $($mirror:ident $bounds:tt $methods:tt)*) => {$(
        adaptor!(@$mirror $generics $ty, $pattern: $state; $bounds $methods);
    )*};
    (@Iterator [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; [$($bounds:tt)*] {
        facts { $facts:expr }
        $(remaining $remaining:block)?
        size_hint $size_hint:block
        $(item_at($index:ident) $item_at:block)?
        pull($end:ident) $pull:block
        $(pull_nth($nth_end:ident, $n:ident) $pull_nth:block)?
        $(advance($steps:ident) $advance:block)?
        $(find($test:ident) $find:block)?
        $(fold($total:ident, $function:ident) $fold:block)?
        $(count $count:block)?
        $(last $last:block)?
    }) => {
        #[cube(mirror)]
        impl<$($generics)*> Iterator for $ty where $($bounds)* {
            const CUBE_FACTS: $crate::mirror::facts::Facts = $facts;

            $(fn __remaining(&self) -> Option<usize> {
                let $pattern = state::<$state, _>(self);
                $remaining
            })?

            fn size_hint(&self) -> (usize, Option<usize>) {
                let $pattern = state::<$state, _>(self);
                $size_hint
            }

            $(fn __item_at(&mut self, $index: usize) -> Self::Item {
                let $pattern = state::<$state, _>(self);
                $item_at
            })?

            fn __pull(&mut self, $end: End) -> Self::Item {
                let $pattern = state::<$state, _>(self);
                $pull
            }

            $(fn __pull_nth(&mut self, $nth_end: End, $n: usize) -> Self::Item {
                let ($pattern, $nth_end) = (state::<$state, _>(self), $nth_end.stepping());
                $pull_nth
            })?

            $(fn __advance(&mut self, $steps: usize) -> usize {
                let $pattern = state::<$state, _>(self);
                $advance
            })?

            $(fn find<Test: FnMut(&Self::Item) -> bool>(&mut self, mut $test: Test) -> Option<Self::Item> {
                let $pattern = state::<$state, _>(self);
                $find
            })?

            $(fn fold<Total, Fold: FnMut(Total, Self::Item) -> Total>(mut self, mut $total: Total, mut $function: Fold) -> Total {
                if has::<Self>(SIMPLE) {
                    return fold_items(self, $total, $function);
                }
                let $pattern = state::<$state, _>(&self);
                $fold
            })?

            $(fn count(self) -> usize {
                let $pattern = state::<$state, _>(&self);
                $count
            })?

            $(fn last(self) -> Option<Self::Item> {
                let $pattern = state::<$state, _>(&self);
                $last
            })?
        }
    };
    (@DoubleEndedIterator [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; [$($bounds:tt)*] {
        pull_back($end:ident) $pull:block
        $(pull_nth_back($nth_end:ident, $n:ident) $pull_nth:block)?
        $(advance_back($steps:ident) $advance:block)?
        $(rfind($test:ident) $find:block)?
        $(rfold($total:ident, $function:ident) $fold:block)?
    }) => {
        #[cube(mirror)]
        impl<$($generics)*> DoubleEndedIterator for $ty where $($bounds)* {
            fn __pull_back(&mut self, $end: End) -> Self::Item {
                let $pattern = state::<$state, _>(self);
                $pull
            }

            $(fn __pull_nth_back(&mut self, $nth_end: End, $n: usize) -> Self::Item {
                let ($pattern, $nth_end) = (state::<$state, _>(self), $nth_end.stepping());
                $pull_nth
            })?

            $(fn __advance_back(&mut self, $steps: usize) -> usize {
                let $pattern = state::<$state, _>(self);
                $advance
            })?

            $(fn rfind<Test: FnMut(&Self::Item) -> bool>(&mut self, mut $test: Test) -> Option<Self::Item> {
                let $pattern = state::<$state, _>(self);
                $find
            })?

            $(fn rfold<Total, Fold: FnMut(Total, Self::Item) -> Total>(mut self, mut $total: Total, mut $function: Fold) -> Total {
                let $pattern = state::<$state, _>(&self);
                $fold
            })?
        }
    };
    (@ExactSizeIterator [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; [$($bounds:tt)*] {
        $(len $len:block)?
    }) => {
        #[cube(mirror)]
        impl<$($generics)*> ExactSizeIterator for $ty where $($bounds)* {
            $(fn len(&self) -> usize {
                let $pattern = state::<$state, _>(self);
                $len
            })?
        }
    };
}

pub(super) use adaptor;

/// What the code in and around `adaptor!` needs.
pub(super) mod prelude {
    pub(in crate::mirror) use super::adaptor;

    pub use crate::mirror::end::End;
    pub(in crate::mirror) use crate::mirror::end::attempt;
    pub(in crate::mirror) use crate::mirror::facts::*;
    pub(in crate::mirror) use crate::mirror::folding::fold_items;
    pub(in crate::mirror) use crate::mirror::functions::{replace, state};
    pub use crate::mirror::{DoubleEndedIterator, ExactSizeIterator, Iterator};
    pub use crate::{cube, select};
}
