//! Std's iterator adaptors, each over the tuple that its method in `iterator` makes.

use core::iter::{
    self, Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Inspect, Map,
    MapWhile, Once, Repeat, Rev, Scan, Skip, SkipWhile, StepBy, Take, TakeWhile, Zip,
};

use super::functions::{map_eagerly, replace, state};
use super::{Clone, DoubleEndedIterator, ExactSizeIterator, IntoIterator, Iterator};
use crate::{cube, select};

/// Implements the three traits for an adaptor. In each method, the pattern binds its state.
macro_rules! adaptor {
    (
        $generics:tt $ty:ty, $pattern:tt: $state:ty;
        $($mirror:ident [$($bounds:tt)*] { $(fn $method:ident($($param:ident)?) $body:block)* })*
    ) => {$(
        adaptor!(@impl $generics $ty, $pattern: $state; $mirror [$($bounds)*] { $($method ($($param)?) $body)* });
    )*};
    (@impl [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; ExactSizeIterator [$($bounds:tt)*] { len () $body:block }) => {
        #[cube(mirror)]
        impl<$($generics)*> ExactSizeIterator for $ty where $($bounds)* {
            fn len(&self) -> usize {
                let $pattern = state::<$state, _>(self);
                $body
            }
        }
    };
    (@impl [$($generics:tt)*] $ty:ty, $pattern:tt: $state:ty; $mirror:ident [$($bounds:tt)*] { $($method:ident ($($param:ident)?) $body:block)* }) => {
        #[cube(mirror)]
        impl<$($generics)*> $mirror for $ty where $($bounds)* {$(
            fn $method(&mut self, $($param: usize)?) -> Option<Self::Item> {
                let $pattern = state::<$state, _>(self);
                $body
            }
        )*}
    };
}

pub(super) use adaptor;

#[cube(mirror)]
impl<I: Iterator> Iterator for &mut I {
    fn next(&mut self) -> Option<I::Item> {
        I::next(*self)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        I::nth(*self, n)
    }
}

#[cube(mirror)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn next_back(&mut self) -> Option<I::Item> {
        I::next_back(*self)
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
    Iterator [] { fn next() { inner.next().map(function) } }
    DoubleEndedIterator [I: DoubleEndedIterator] { fn next_back() { inner.next_back().map(function) } }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

macro_rules! dereferencing {
    ($($name:ident $bound:ident,)*) => {$(
        adaptor! {
            ['a, T: $bound + 'a, I: Iterator<Item = &'a T>] $name<I>, (inner, get): (I, fn(&'a T) -> T);
            Iterator [] {
                fn next() { inner.next().map(get) }
                fn nth(n) { inner.nth(n).map(get) }
            }
            DoubleEndedIterator [I: DoubleEndedIterator] { fn next_back() { inner.next_back().map(get) } }
            ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
        }
    )*};
}

dereferencing!(Copied Copy, Cloned Clone,);

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] Filter<I, P>, (inner, test): (I, P);
    Iterator [] { fn next() { I::find(inner, test) } }
    DoubleEndedIterator [I: DoubleEndedIterator] { fn next_back() { I::rfind(inner, test) } }
}

adaptor! {
    [B, I: Iterator, F: FnMut(I::Item) -> Option<B>] FilterMap<I, F>, (inner, function): (I, F);
    Iterator [] { fn next() { I::find_map(inner, function) } }
    DoubleEndedIterator [I: DoubleEndedIterator] { fn next_back() { inner.rev().find_map(function) } }
}

#[cube(mirror)]
fn next_flattened<I: Iterator<Item: IntoIterator<IntoIter = J>>, J: Iterator>(
    outer: &mut I,
    current: &mut Option<J>,
) -> Option<J::Item> {
    loop {
        if let Some(item) = current.as_mut().and_then(J::next) {
            return Some(item);
        }
        *current = Some(outer.next()?.into_iter());
    }
}

adaptor! {
    [I: Iterator, U: IntoIterator<IntoIter: Iterator>, F: FnMut(I::Item) -> U] FlatMap<I, U, F>,
    (outer, current): (Map<I, F>, Option<U::IntoIter>);
    Iterator [] { fn next() { next_flattened(outer, current) } }
}

adaptor! {
    [I: Iterator<Item: IntoIterator<IntoIter = J, Item = J::Item>>, J: Iterator] Flatten<I>, (outer, current): (I, Option<J>);
    Iterator [] { fn next() { next_flattened(outer, current) } }
}

adaptor! {
    [I: Iterator, F: FnMut(&I::Item)] Inspect<I, F>, (inner, look): (I, F);
    Iterator [] { fn next() { inner.next().inspect(look) } }
}

adaptor! {
    [B, I: Iterator, S, F: FnMut(&mut S, I::Item) -> Option<B>] Scan<I, S, F>, (inner, total, function): (I, S, F);
    Iterator [] { fn next() { function(total, inner.next()?) } }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] TakeWhile<I, P>, (inner, test, taking): (I, P, bool);
    Iterator [] {
        fn next() {
            let item = taking.then(|| inner.next())??;
            *taking = test(&item);
            taking.then_some(item)
        }
    }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] SkipWhile<I, P>, (inner, test, skipping): (I, P, bool);
    Iterator [] {
        fn next() {
            I::find(inner, |item| {
                *skipping = *skipping && test(item);
                !*skipping
            })
        }
    }
}

adaptor! {
    [B, I: Iterator, P: FnMut(I::Item) -> Option<B>] MapWhile<I, P>, (inner, function): (I, P);
    Iterator [] { fn next() { inner.next().and_then(function) } }
}

adaptor! {
    [I: Iterator] Enumerate<I>, (inner, count): (I, usize);
    Iterator [] {
        fn next() {
            let (item, index) = (inner.next(), *count);
            *count = select(item.is_some(), index.wrapping_add(1), index);
            map_eagerly(item, |item| (index, item))
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn next_back() {
            let item = inner.next_back();
            let index = count.wrapping_add(I::len(inner));
            map_eagerly(item, |item| (index, item))
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

adaptor! {
    [A: Iterator, B: Iterator] Zip<A, B>, (first, second): (A, B);
    Iterator [] {
        fn next() {
            let left = first.next()?;
            map_eagerly(second.next(), |right| (left, right))
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator + ExactSizeIterator, B: DoubleEndedIterator + ExactSizeIterator] {
        fn next_back() {
            let (left, right) = (A::len(first), B::len(second));
            first.nth_back(left.saturating_sub(right)).zip(second.nth_back(right.saturating_sub(left)))
        }
    }
    ExactSizeIterator [A: ExactSizeIterator, B: ExactSizeIterator] { fn len() { A::len(first).min(B::len(second)) } }
}

adaptor! {
    [A: Iterator, B: Iterator<Item = A::Item>] Chain<A, B>, (first, second, in_first): (A, B, bool);
    Iterator [] {
        fn next() {
            let item = in_first.then(|| first.next()).flatten();
            *in_first = item.is_some();
            item.or_else(|| second.next())
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator, B: DoubleEndedIterator] {
        fn next_back() { second.next_back().or_else(|| first.next_back()) }
    }
}

adaptor! {
    [I: Iterator] Skip<I>, (inner, skipped): (I, usize);
    Iterator [] { fn next() { inner.nth(replace(skipped, 0)) } }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn next_back() { (I::len(inner) > *skipped).then(|| inner.next_back())? }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner).saturating_sub(*skipped) } }
}

adaptor! {
    [I: Iterator] Take<I>, (inner, left): (I, usize);
    Iterator [] {
        fn next() {
            *left = left.checked_sub(1)?;
            inner.next()
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn next_back() {
            let excess = I::len(inner).saturating_sub(*left);
            *left = left.checked_sub(1)?;
            inner.nth_back(excess)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner).min(*left) } }
}

adaptor! {
    [I: Iterator] StepBy<I>, (inner, step, at_item): (I, usize, bool);
    Iterator [] { fn next() { inner.next_by(*step, at_item) } }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        fn next_back() {
            let past_last = I::len(inner).checked_sub(usize::from(*at_item))?;
            inner.nth_back(past_last % *step)
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] {
        fn len() { if *at_item { I::len(inner).div_ceil(*step) } else { I::len(inner) / *step } }
    }
}

adaptor! {
    [I: DoubleEndedIterator] Rev<I>, (inner,): (I,);
    Iterator [] {
        fn next() { inner.next_back() }
        fn nth(n) { inner.nth_back(n) }
    }
    DoubleEndedIterator [] {
        fn next_back() { inner.next() }
        fn nth_back(n) { inner.nth(n) }
    }
    ExactSizeIterator [I: ExactSizeIterator] { fn len() { I::len(inner) } }
}

adaptor! {
    [T: Clone] Repeat<T>, (value,): (T,);
    Iterator [] { fn next() { Some(<T as Clone>::clone(value)) } }
}

macro_rules! at_most_one {
    ($($generics:tt $ty:ty;)*) => {$(
        adaptor! {
            $generics $ty, (item,): (Option<<Self as iter::Iterator>::Item>,);
            Iterator [] { fn next() { item.take() } }
            DoubleEndedIterator [] { fn next_back() { item.take() } }
            ExactSizeIterator [] { fn len() { usize::from(item.is_some()) } }
        }
    )*};
}

at_most_one!([T] Once<T>; [T] core::option::IntoIter<T>; [T] core::option::Iter<'_, T>;);
