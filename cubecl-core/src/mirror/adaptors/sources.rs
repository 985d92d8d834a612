//! The iterators that wrap no other: repeats, generators, and those with at most one item.

use core::iter::{self, Empty, FromFn, Once, OnceWith, Repeat, RepeatN, RepeatWith, Successors};
use core::{option, result};

use super::prelude::*;
use crate::mirror::Clone;

adaptor! {
    [T: Clone] Repeat<T>, (value,): (T,);
    Iterator [] {
        // `nth` clones once, however much it skips.
        facts { if T::CUBE_COPIES { SOURCE } else { SOURCE & !(PURE | SIMPLE) } }
        size_hint { (usize::MAX, None) }
        pull(_end) { <T as Clone>::clone(value) }
        pull_nth(_end, _n) { <T as Clone>::clone(value) }
        advance(_n) { 0 }
        count { panic!("iterator is infinite") }
        last { panic!("iterator is infinite") }
    }
}

/// The last item is the value itself.
#[cube(mirror)]
fn pull_repeated<T: Clone>(value: &T, left: &mut usize, end: End) -> T {
    end.unless(*left != 0);
    *left -= 1;
    if T::CUBE_COPIES || *left == 0 { *value } else { <T as Clone>::clone(value) }
}

/// Gives the number of items that were missing.
#[cube(mirror)]
fn skip_repeated(left: &mut usize, n: usize) -> usize {
    n.saturating_sub(replace(left, left.saturating_sub(n)))
}

adaptor! {
    [T: Clone] RepeatN<T>, (value, left): (T, usize);
    Iterator [] {
        facts { if T::CUBE_COPIES { SOURCE } else { SOURCE & !(PURE | SIMPLE) } }
        size_hint { (*left, Some(*left)) }
        pull(end) { pull_repeated::<T>(value, left, end) }
        pull_nth(end, n) {
            skip_repeated(left, n);
            pull_repeated::<T>(value, left, end)
        }
        advance(n) { skip_repeated(left, n) }
        count { *left }
        last { (*left != 0).then_some(*value) }
    }
    DoubleEndedIterator [] {
        pull_back(end) { pull_repeated::<T>(value, left, end) }
        pull_nth_back(end, n) { <Self as Iterator>::__pull_nth(self, end, n) }
        advance_back(n) { skip_repeated(left, n) }
    }
    ExactSizeIterator [] {}
}

adaptor! {
    [T, F: FnMut() -> T] RepeatWith<F>, (value,): (F,);
    Iterator [] {
        facts { SOURCE & !PURE }
        size_hint { (usize::MAX, None) }
        pull(_end) { value() }
    }
}

adaptor! {
    [T, F: FnMut() -> Option<T>] FromFn<F>, (next,): (F,);
    Iterator [] {
        facts { BUILT_IN | NATIVE }
        size_hint { (0, None) }
        pull(end) { end.unwrap(next()) }
    }
}

adaptor! {
    [T, F: FnMut(&T) -> Option<T>] Successors<T, F>, (ahead, next): (Option<T>, F);
    Iterator [] {
        facts { SOURCE & !(PURE | TRUSTED_LEN) }
        size_hint { select(ahead.is_some(), (1, None), (0, Some(0))) }
        pull(end) {
            let item = end.unwrap(*ahead);
            *ahead = next(&item);
            item
        }
    }
}

adaptor! {
    [T, F: FnOnce() -> T] OnceWith<F>, (value,): (Option<F>,);
    Iterator [] {
        facts { SOURCE & !PURE | ONE_SHOT }
        size_hint { value.iter().size_hint() }
        pull(end) { end.unwrap(value.take().map(|value| value())) }
    }
    DoubleEndedIterator [] { pull_back(end) { <Self as Iterator>::__pull(self, end) } }
    ExactSizeIterator [] {}
}

macro_rules! at_most_one {
    ($($ty:ty),*) => {$(
        adaptor! {
            [T] $ty, (item,): (Option<<Self as iter::Iterator>::Item>,);
            Iterator [] {
                facts { SOURCE | ONE_SHOT }
                size_hint {
                    let len = usize::from(item.is_some());
                    (len, Some(len))
                }
                pull(end) { end.unwrap(item.take()) }
            }
            DoubleEndedIterator [] { pull_back(end) { end.unwrap(item.take()) } }
            ExactSizeIterator [] {}
        }
    )*};
}

at_most_one!(Once<T>, option::IntoIter<T>, option::Iter<'_, T>, option::IterMut<'_, T>);
at_most_one!(Empty<T>, result::IntoIter<T>, result::Iter<'_, T>, result::IterMut<'_, T>);
