//! Std's iterator adaptors, each over the tuple that its method in `iterator` makes.

use core::iter::{
    self, Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Inspect, Map,
    MapWhile, Once, Repeat, Rev, Scan, Skip, SkipWhile, StepBy, Take, TakeWhile, Zip,
};

use super::end::End;
use super::functions::{replace, state};
use super::{Clone, DoubleEndedIterator, ExactSizeIterator, IntoIterator, Iterator};
use crate::cube;

/// Implements the three traits for an adaptor. In each method, the pattern binds its state.
macro_rules! adaptor {
    (
        $generics:tt $ty:ty, $pattern:tt: $state:ty;
        $($mirror:ident [$($bounds:tt)*] { $(remaining $remaining:block)? $(fn $method:ident $params:tt $body:block)* })*
    ) => {$(
        adaptor!(@impl $generics $ty, $pattern: $state; $mirror [$($bounds)*] $($remaining)?; { $($method $params $body)* });
    )*};
    (@impl [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; ExactSizeIterator [$($bounds:tt)*]; { len () $body:block }) => {
        #[cube(mirror)]
        impl<$($generics)*> ExactSizeIterator for $ty where $($bounds)* {
            fn len(&self) -> usize {
                let $pattern = state::<$state, _>(self);
                $body
            }
        }
    };
    (@impl [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; $mirror:ident [$($bounds:tt)*] $($remaining:block)?; { $($method:ident ($end:ident $(, $n:ident)?) $body:block)* }) => {
        #[cube(mirror)]
        impl<$($generics)*> $mirror for $ty where $($bounds)* {$(
            fn remaining(&self) -> Option<usize> {
                let $pattern = state::<$state, _>(self);
                $remaining
            }
        )? $(
            fn $method(&mut self, $end: End, $($n: usize)?) -> Self::Item {
                let $pattern = state::<$state, _>(self);
                $body
            }
        )*}
    };
}

pub(super) use adaptor;

#[cube(mirror)]
impl<I: Iterator> Iterator for &mut I {
    fn pull(&mut self, end: End) -> I::Item {
        I::pull(*self, end)
    }

    fn pull_nth(&mut self, end: End, n: usize) -> I::Item {
        I::pull_nth(*self, end, n)
    }
}

#[cube(mirror)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn pull_back(&mut self, end: End) -> I::Item {
        I::pull_back(*self, end)
    }
}

#[cube(mirror)]
impl<I: ExactSizeIterator> ExactSizeIterator for &mut I {
    fn len(&self) -> usize {
        I::len(*self)
    }
}

adaptor! {
    [B, I: Iterator, F: FnMut(I::Item) -> B] Map<I, F>, (inner, function): (I, F);
    Iterator [] {
        remaining { I::remaining(inner) }
        fn pull(end) { function(inner.pull(end)) }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] { fn pull_back(end) { function(inner.pull_back(end)) } }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

macro_rules! dereferencing {
    ($($name:ident $bound:ident,)*) => {$(
        adaptor! {
            ['a, T: $bound + 'a, I: Iterator<Item = &'a T>] $name<I>, (inner, get): (I, fn(&'a T) -> T);
            Iterator [] {
                remaining { I::remaining(inner) }
                fn pull(end) { get(inner.pull(end)) }
                fn pull_nth(end, n) { get(inner.pull_nth(end, n)) }
            }
            DoubleEndedIterator [I: DoubleEndedIterator] { fn pull_back(end) { get(inner.pull_back(end)) } }
            ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
        }
    )*};
}

dereferencing!(Copied Copy, Cloned Clone,);

/// Pulls until an item passes a test.
#[cube(mirror)]
fn first_where<T>(mut pull: impl FnMut() -> T, mut test: impl FnMut(&T) -> bool) -> T {
    loop {
        let item = pull();
        if test(&item) {
            return item;
        }
    }
}

#[cube(mirror)]
fn first_some<T>(mut pull: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(item) = pull() {
            return item;
        }
    }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] Filter<I, P>, (inner, test): (I, P);
    Iterator [] { fn pull(end) { first_where(|| inner.pull(end), test) } }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        fn pull_back(end) { first_where(|| inner.pull_back(end), test) }
    }
}

adaptor! {
    [B, I: Iterator, F: FnMut(I::Item) -> Option<B>] FilterMap<I, F>, (inner, function): (I, F);
    Iterator [] { fn pull(end) { first_some(|| function(inner.pull(end))) } }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        fn pull_back(end) { first_some(|| function(inner.pull_back(end))) }
    }
}

#[cube(mirror)]
fn pull_flattened<I: Iterator<Item: IntoIterator<IntoIter = J>>, J: Iterator>(
    outer: &mut I,
    current: &mut Option<J>,
    end: End,
) -> J::Item {
    loop {
        if let Some(inner) = current
            && let Some(item) = J::next(inner)
        {
            return item;
        }
        *current = Some(outer.pull(end).into_iter());
    }
}

adaptor! {
    [I: Iterator, U: IntoIterator<IntoIter: Iterator>, F: FnMut(I::Item) -> U] FlatMap<I, U, F>,
    (outer, current): (Map<I, F>, Option<U::IntoIter>);
    Iterator [] { fn pull(end) { pull_flattened(outer, current, end) } }
}

adaptor! {
    [I: Iterator<Item: IntoIterator<IntoIter = J, Item = J::Item>>, J: Iterator] Flatten<I>,
    (outer, current): (I, Option<J>);
    Iterator [] { fn pull(end) { pull_flattened(outer, current, end) } }
}

adaptor! {
    [I: Iterator, F: FnMut(&I::Item)] Inspect<I, F>, (inner, look): (I, F);
    Iterator [] {
        fn pull(end) {
            let item = inner.pull(end);
            look(&item);
            item
        }
    }
}

adaptor! {
    [B, I: Iterator, S, F: FnMut(&mut S, I::Item) -> Option<B>] Scan<I, S, F>,
    (inner, total, function): (I, S, F);
    Iterator [] { fn pull(end) { end.unwrap(function(total, inner.pull(end))) } }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] TakeWhile<I, P>, (inner, test, taking): (I, P, bool);
    Iterator [] {
        fn pull(end) {
            end.unless(*taking);
            let item = inner.pull(end);
            *taking = test(&item);
            end.unless(*taking);
            item
        }
    }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] SkipWhile<I, P>, (inner, test, skipping): (I, P, bool);
    Iterator [] {
        fn pull(end) {
            first_where(|| inner.pull(end), |item| {
                *skipping = *skipping && test(item);
                !*skipping
            })
        }
    }
}

adaptor! {
    [B, I: Iterator, P: FnMut(I::Item) -> Option<B>] MapWhile<I, P>, (inner, function): (I, P);
    Iterator [] { fn pull(end) { end.unwrap(function(inner.pull(end))) } }
}

adaptor! {
    [I: Iterator] Enumerate<I>, (inner, count): (I, usize);
    Iterator [] {
        remaining { I::remaining(inner) }
        fn pull(end) {
            let item = inner.pull(end);
            (replace(count, count.wrapping_add(1)), item)
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn pull_back(end) {
            let item = inner.pull_back(end);
            (count.wrapping_add(I::len(inner)), item)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

/// Counts off a pair, if the pairs are counted. Neither side can then run out.
#[cube(mirror)]
fn count_off(count: &mut Option<usize>, end: End) -> End {
    let Some(count) = count else { return end };
    end.unless(*count != 0);
    *count -= 1;
    End::never()
}

adaptor! {
    [A: Iterator, B: Iterator] Zip<A, B>, (first, second, count): (A, B, Option<usize>);
    Iterator [] {
        remaining { *count }
        fn pull(end) {
            let end = count_off(count, end);
            (first.pull(end), second.pull(end))
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator + ExactSizeIterator, B: DoubleEndedIterator + ExactSizeIterator] {
        fn pull_back(end) {
            let end = count_off(count, end);
            let (left, right) = (A::len(first), B::len(second));
            let item = first.pull_nth_back(end, left.saturating_sub(right));
            (item, second.pull_nth_back(end, right.saturating_sub(left)))
        }
    }
    ExactSizeIterator [A: ExactSizeIterator, B: ExactSizeIterator] {
        fn len() { A::len(first).min(B::len(second)) }
    }
}

adaptor! {
    [A: Iterator, B: Iterator<Item = A::Item>] Chain<A, B>, (first, second, in_first): (A, B, bool);
    Iterator [] {
        fn pull(end) {
            if *in_first && let Some(item) = A::next(first) {
                return item;
            }
            *in_first = false;
            second.pull(end)
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator, B: DoubleEndedIterator] {
        fn pull_back(end) { second.next_back().unwrap_or_else(|| first.pull_back(end)) }
    }
}

adaptor! {
    [I: Iterator] Skip<I>, (inner, skipped): (I, usize);
    Iterator [] { fn pull(end) { inner.pull_nth(end, replace(skipped, 0)) } }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn pull_back(end) {
            end.unless(I::len(inner) > *skipped);
            inner.pull_back(end)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner).saturating_sub(*skipped) } }
}

adaptor! {
    [I: Iterator] Take<I>, (inner, left): (I, usize);
    Iterator [] {
        remaining { I::remaining(inner).map(|count| count.min(*left)) }
        fn pull(end) {
            end.unless(*left != 0);
            *left -= 1;
            inner.pull(end)
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn pull_back(end) {
            end.unless(*left != 0);
            let excess = I::len(inner).saturating_sub(*left);
            *left -= 1;
            inner.pull_nth_back(end, excess)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner).min(*left) } }
}

adaptor! {
    [I: Iterator] StepBy<I>, (inner, step, at_item): (I, usize, bool);
    Iterator [] { fn pull(end) { inner.pull_by(end, *step, at_item) } }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn pull_back(end) {
            let past_last = end.unwrap(I::len(inner).checked_sub(usize::from(*at_item)));
            inner.pull_nth_back(end, past_last % *step)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] {
        fn len() { if *at_item { I::len(inner).div_ceil(*step) } else { I::len(inner) / *step } }
    }
}

adaptor! {
    [I: DoubleEndedIterator] Rev<I>, (inner,): (I,);
    Iterator [] {
        remaining { I::remaining(inner) }
        fn pull(end) { inner.pull_back(end) }
        fn pull_nth(end, n) { inner.pull_nth_back(end, n) }
    }
    DoubleEndedIterator [] {
        fn pull_back(end) { inner.pull(end) }
        fn pull_nth_back(end, n) { inner.pull_nth(end, n) }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

adaptor! {
    [T: Clone] Repeat<T>, (value,): (T,);
    Iterator [] { fn pull(_end) { <T as Clone>::clone(value) } }
}

macro_rules! at_most_one {
    ($($generics:tt $ty:ty;)*) => {$(
        adaptor! {
            $generics $ty, (item,): (Option<<Self as iter::Iterator>::Item>,);
            Iterator [] { fn pull(end) { end.unwrap(item.take()) } }
            DoubleEndedIterator [] { fn pull_back(end) { end.unwrap(item.take()) } }
            ExactSizeIterator [] { fn len() { usize::from(item.is_some()) } }
        }
    )*};
}

at_most_one!([T] Once<T>; [T] core::option::IntoIter<T>; [T] core::option::Iter<'_, T>;);
