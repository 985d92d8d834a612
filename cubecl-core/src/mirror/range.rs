//! Ranges.

use core::iter;
use core::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use super::end::{End, attempt};
use super::facts::{Facts, INDEXED, SOURCE};
use super::functions::{replace, state};
use super::{DoubleEndedIterator, ExactSizeIterator, Iterator, PartialEq, PartialOrd};
use crate::{Int, cube, select};

/// Whether `low + count` is at most `high`, given that `low` is.
#[cube(mirror)]
fn reaches<I: Int>(low: I, count: usize, high: I) -> bool {
    let narrowed = I::Unsigned::cast_from(count);
    (usize::cast_from(narrowed) == count) & (narrowed <= high.wrapping_sub(low).cast_unsigned())
}

#[cube(mirror)]
fn length<I: Int>(range: &Range<I>) -> usize {
    usize::cast_from(range.end.max(range.start).wrapping_sub(range.start).cast_unsigned())
}

/// The `size_hint` of `high - low` items and `more`, given that `low` is at most `high`.
#[cube(mirror)]
fn hint<I: Int>(low: I, high: I, more: usize) -> (usize, Option<usize>) {
    let distance = high.wrapping_sub(low).cast_unsigned();
    let narrowed = usize::cast_from(distance);
    let len = narrowed.checked_add(more).filter(|_| I::Unsigned::cast_from(narrowed) == distance);
    (len.unwrap_or(usize::MAX), len)
}

#[cube(mirror)]
impl<I: Int> Iterator for Range<I>
where
    Self: iter::Iterator<Item = I>,
{
    const CUBE_FACTS: Facts = SOURCE | INDEXED;

    fn size_hint(&self) -> (usize, Option<usize>) {
        match <Self as Iterator>::__remaining(self) {
            Some(len) => (len, Some(len)),
            None => hint(self.start, self.end.max(self.start), 0),
        }
    }

    fn count(self) -> usize {
        <Self as Iterator>::size_hint(&self).1.expect("count overflowed usize")
    }

    fn last(self) -> Option<I> {
        (self.start < self.end).then_some(self.end.wrapping_sub(I::ONE))
    }

    fn max(self) -> Option<I> {
        <Self as Iterator>::last(self)
    }

    fn min(self) -> Option<I> {
        (self.start < self.end).then_some(self.start)
    }

    fn __item_at(&mut self, index: usize) -> I {
        self.start.wrapping_add(I::cast_from(index))
    }

    /// Std also moves the start of a backward range to its end, which only its owner can see.
    fn nth(&mut self, n: usize) -> Option<I> {
        self.start = self.start.min(self.end);
        attempt(|end| <Self as Iterator>::__pull_nth(self, end, n))
    }

    fn __remaining(&self) -> Option<usize> {
        (size_of::<I>() <= size_of::<usize>()).then(|| length(self))
    }

    fn __pull(&mut self, end: End) -> I {
        end.unless(self.start < self.end);
        replace(&mut self.start, self.start.wrapping_add(I::ONE))
    }

    fn __pull_nth(&mut self, end: End, n: usize) -> I {
        end.unless(self.start < self.end);
        let skipped = self.start.wrapping_add(I::cast_from(n));
        self.start = select(reaches(self.start, n, self.end), skipped, self.end);
        <Self as Iterator>::__pull(self, end)
    }

    fn __pull_by(&mut self, end: End, step: usize, _: &mut bool) -> I {
        end.unless(self.start < self.end);
        // The first test does not change in a loop, and is often known while lowering.
        let cannot_wrap = reaches(self.end, step, I::MAX) | reaches(self.start, step, self.end);
        let next = select(cannot_wrap, self.start.wrapping_add(I::cast_from(step)), self.end);
        replace(&mut self.start, next)
    }
}

#[cube(mirror)]
impl<I: Int> DoubleEndedIterator for Range<I>
where
    Self: iter::DoubleEndedIterator<Item = I>,
{
    fn __pull_back(&mut self, end: End) -> I {
        end.unless(self.start < self.end);
        self.end = self.end.wrapping_sub(I::ONE);
        self.end
    }

    fn nth_back(&mut self, n: usize) -> Option<I> {
        self.end = self.end.max(self.start);
        attempt(|end| <Self as DoubleEndedIterator>::__pull_nth_back(self, end, n))
    }

    fn __pull_nth_back(&mut self, end: End, n: usize) -> I {
        end.unless(self.start < self.end);
        let skipped = self.end.wrapping_sub(I::cast_from(n));
        self.end = select(reaches(self.start, n, self.end), skipped, self.start);
        <Self as DoubleEndedIterator>::__pull_back(self, end)
    }
}

#[cube(mirror)]
impl<I: Int> ExactSizeIterator for Range<I>
where
    Self: iter::ExactSizeIterator<Item = I>,
{
    fn len(&self) -> usize {
        length(self)
    }
}

#[cube(mirror)]
impl<I: Int> Iterator for RangeInclusive<I>
where
    Self: iter::Iterator<Item = I>,
{
    const CUBE_FACTS: Facts = SOURCE;

    fn size_hint(&self) -> (usize, Option<usize>) {
        select(self.is_empty(), (0, Some(0)), hint(*self.start(), *self.end(), 1))
    }

    fn count(self) -> usize {
        <Self as Iterator>::size_hint(&self).1.expect("count overflowed usize")
    }

    fn last(self) -> Option<I> {
        (!self.is_empty()).then_some(*self.end())
    }

    fn max(self) -> Option<I> {
        <Self as Iterator>::last(self)
    }

    fn min(self) -> Option<I> {
        (!self.is_empty()).then_some(*self.start())
    }

    fn __pull(&mut self, end: End) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        end.unless(!(*done | (*first > *last)));
        *done = *first == *last;
        replace(first, select(*done, *first, first.wrapping_add(I::ONE)))
    }

    fn __pull_nth(&mut self, end: End, n: usize) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        end.unless(!(*done | (*first > *last)));
        *done = !reaches(*first, n, *last);
        *first = select(*done, *last, first.wrapping_add(I::cast_from(n)));
        <Self as Iterator>::__pull(self, end)
    }
}

#[cube(mirror)]
impl<I: Int> DoubleEndedIterator for RangeInclusive<I>
where
    Self: iter::DoubleEndedIterator<Item = I>,
{
    fn __pull_back(&mut self, end: End) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        end.unless(!(*done | (*first > *last)));
        *done = *last == *first;
        replace(last, select(*done, *last, last.wrapping_sub(I::ONE)))
    }

    fn __pull_nth_back(&mut self, end: End, n: usize) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        end.unless(!(*done | (*first > *last)));
        *done = !reaches(*first, n, *last);
        *last = select(*done, *first, last.wrapping_sub(I::cast_from(n)));
        <Self as DoubleEndedIterator>::__pull_back(self, end)
    }
}

#[cube(mirror)]
impl<I: Int> ExactSizeIterator for RangeInclusive<I>
where
    Self: iter::ExactSizeIterator<Item = I>,
{
    fn len(&self) -> usize {
        select(self.is_empty(), 0, usize::cast_from(self.end().abs_diff(*self.start())) + 1)
    }
}

#[cube(mirror)]
impl<I: Int> Iterator for RangeFrom<I>
where
    Self: iter::Iterator<Item = I>,
{
    const CUBE_FACTS: Facts = SOURCE;

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }

    fn __pull(&mut self, end: End) -> I {
        <Self as Iterator>::__pull_nth(self, end, 0)
    }

    fn __pull_nth(&mut self, _: End, n: usize) -> I {
        let item = self.start.wrapping_add(I::cast_from(n));
        self.start = item.wrapping_add(I::ONE);
        item
    }
}

/// `&&` before a comparison of a `T` and a `U`. Scalars need no branch for it.
#[cube(mirror)]
fn both<T: PartialEq<U>, U: ?Sized>(first: bool, second: impl FnOnce() -> bool) -> bool {
    if T::CUBE_COMPARES_SCALARS { first & second() } else { first && second() }
}

#[cube(extension = RangeMethods<T>)]
impl<T> Range<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        both::<T, U>(self.start <= *item, || *item < self.end)
    }

    fn is_empty(&self) -> bool
    where
        T: PartialOrd,
    {
        !(self.start < self.end)
    }
}

#[cube(extension = RangeInclusiveMethods<T>: Sized)]
impl<T> RangeInclusive<T> {
    fn new(start: T, end: T) -> Self {
        start..=end
    }

    fn into_inner(self) -> (T, T) {
        (*self.start(), *self.end())
    }

    fn start(&self) -> &T {
        &state::<(T, T, bool), _>(self).0
    }

    fn end(&self) -> &T {
        &state::<(T, T, bool), _>(self).1
    }

    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        both::<T, U>(!*done & (*start <= *item), || *item <= *end)
    }

    fn is_empty(&self) -> bool
    where
        T: PartialOrd,
    {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        *done | !(*start <= *end)
    }
}

#[cube(extension = RangeFromMethods<T>)]
impl<T> RangeFrom<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        self.start <= *item
    }
}

#[cube(extension = RangeToMethods<T>)]
impl<T> RangeTo<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        *item < self.end
    }
}

#[cube(extension = RangeToInclusiveMethods<T>)]
impl<T> RangeToInclusive<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        *item <= self.end
    }
}
