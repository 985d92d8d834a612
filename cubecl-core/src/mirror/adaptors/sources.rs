//! `Repeat`, and the iterators that have at most one item.

use core::iter::{self, Once, Repeat};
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
at_most_one!(result::IntoIter<T>, result::Iter<'_, T>, result::IterMut<'_, T>);
