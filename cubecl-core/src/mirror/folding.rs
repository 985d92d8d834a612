//! The loops that std builds on `try_fold`. They call no method that a user can override but `next`.

use core::cmp::Ordering;
use core::iter;

use super::Iterator;
use super::control_flow::Try;
use super::end::{End, attempt};
use super::functions::{make, state};
use crate::{cube, select};

/// An iterator whose pulls are all folding.
pub(super) struct Folding<I>(I);

impl<I: iter::Iterator> iter::Iterator for Folding<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

#[cube(mirror)]
impl<I: Iterator> Iterator for Folding<I> {
    fn __pull(&mut self, end: End) -> I::Item {
        I::__pull(&mut state::<(I,), _>(self).0, end.folding())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        I::size_hint(&state::<(I,), _>(self).0)
    }
}

#[cube(mirror)]
pub(super) fn fold_items<I: Iterator, B>(
    items: I,
    mut total: B,
    mut function: impl FnMut(B, I::Item) -> B,
) -> B {
    for item in make::<Folding<I>, _>((items,)) {
        total = function(total, item);
    }
    total
}

#[cube(mirror)]
pub(super) fn try_fold_items<I: Iterator, B, R: Try<Output = B>>(
    items: I,
    mut total: B,
    mut function: impl FnMut(B, I::Item) -> R,
) -> R {
    for item in make::<Folding<I>, _>((items,)) {
        match R::branch(function(total, item)) {
            Ok(next) => total = next,
            Err(stop) => return stop,
        }
    }
    R::from_output(total)
}

/// The order of the first two items that are not equal, or else of the lengths.
#[cube(mirror)]
pub(super) fn compare_items<A: Iterator, B: Iterator>(
    left: A,
    mut right: B,
    mut compare: impl FnMut(A::Item, B::Item) -> Option<Ordering>,
) -> Option<Ordering> {
    for item in make::<Folding<A>, _>((left,)) {
        let Some(other) = B::next(&mut right) else { return Some(Ordering::Greater) };
        match compare(item, other) {
            Some(Ordering::Equal) => {}
            order => return order,
        }
    }
    Some(select(B::next(&mut right).is_some(), Ordering::Less, Ordering::Equal))
}

/// The first answer that a function gives for an item.
#[cube(mirror)]
pub(super) fn search<I: Iterator, B>(
    items: I,
    mut function: impl FnMut(I::Item) -> Option<B>,
) -> Option<B> {
    for item in make::<Folding<I>, _>((items,)) {
        if let Some(found) = function(item) {
            return Some(found);
        }
    }
    None
}

/// Pulls `n` times and then once more, for the item.
#[cube(mirror)]
pub(super) fn pull_after<I: Iterator>(items: &mut I, end: End, n: usize) -> I::Item {
    for _ in 0..n {
        items.__pull(end.folding());
    }
    items.__pull(end.stepping())
}

#[cube(mirror)]
pub(super) fn pull_back_after<I: super::DoubleEndedIterator>(
    items: &mut I,
    end: End,
    n: usize,
) -> I::Item {
    for _ in 0..n {
        items.__pull_back(end.stepping());
    }
    items.__pull_back(end.stepping())
}

/// Pulls `n` times, and gives the number of items that were missing.
#[cube(mirror)]
pub(super) fn discard<T>(mut n: usize, mut pull: impl FnMut(End) -> T) -> usize {
    attempt(|end| {
        while n != 0 {
            pull(end);
            n -= 1;
        }
    });
    n
}
