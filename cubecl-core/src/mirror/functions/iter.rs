//! `iter`'s functions. `adaptors` has the iterators that they make.

use core::iter::{
    Chain, Empty, FromFn, Once, OnceWith, Repeat, RepeatN, RepeatWith, Successors, Zip,
};

use super::make;
use crate::cube;
use crate::mirror::{Clone, IntoIterator, Iterator};

#[cube(mirror)]
pub fn empty<T>() -> Empty<T> {
    make((None::<T>,))
}

#[cube(mirror)]
pub fn once<T>(value: T) -> Once<T> {
    make((Some(value),))
}

#[cube(mirror)]
pub fn once_with<T, F: FnOnce() -> T>(value: F) -> OnceWith<F> {
    make((Some(value),))
}

#[cube(mirror)]
pub fn repeat<T: Clone>(value: T) -> Repeat<T> {
    make((value,))
}

#[cube(mirror)]
pub fn repeat_n<T: Clone>(value: T, count: usize) -> RepeatN<T> {
    make((value, count))
}

#[cube(mirror)]
pub fn repeat_with<T, F: FnMut() -> T>(value: F) -> RepeatWith<F> {
    make((value,))
}

#[cube(mirror)]
pub fn from_fn<T, F: FnMut() -> Option<T>>(next: F) -> FromFn<F> {
    make((next,))
}

#[cube(mirror)]
pub fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> Successors<T, F> {
    make((first, next))
}

#[cube(mirror)]
pub fn chain<A, B>(a: A, b: B) -> Chain<A::IntoIter, B::IntoIter>
where
    A: IntoIterator,
    B: IntoIterator<Item = A::Item>,
{
    make((a.into_iter(), b.into_iter(), true, true))
}

#[cube(mirror)]
pub fn zip<A, B>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter>
where
    A: IntoIterator<IntoIter: Iterator>,
    B: IntoIterator<IntoIter: Iterator>,
{
    let (a, b) = (a.into_iter(), b.into_iter());
    // A loop with one exit is one that the vendor's optimiser unrolls.
    let count = a.__remaining().zip(b.__remaining()).map(|(a, b)| a.min(b));
    make((a, b, count))
}
