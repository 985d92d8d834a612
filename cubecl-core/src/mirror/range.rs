//! Ranges.

use core::iter;
use core::ops::{Range, RangeFrom, RangeInclusive};

use super::end::End;
use super::functions::{replace, state};
use super::{DoubleEndedIterator, ExactSizeIterator, Iterator, PartialOrd};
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

#[cube(mirror)]
impl<I: Int> Iterator for Range<I>
where
    Self: iter::Iterator<Item = I>,
{
    fn remaining(&self) -> Option<usize> {
        (size_of::<I>() <= size_of::<usize>()).then(|| length(self))
    }

    fn pull(&mut self, end: End) -> I {
        end.unless(self.start < self.end);
        replace(&mut self.start, self.start.wrapping_add(I::ONE))
    }

    fn pull_nth(&mut self, end: End, n: usize) -> I {
        end.unless(self.start < self.end);
        let skipped = self.start.wrapping_add(I::cast_from(n));
        self.start = select(reaches(self.start, n, self.end), skipped, self.end);
        <Self as Iterator>::pull(self, end)
    }

    fn pull_by(&mut self, end: End, step: usize, _: &mut bool) -> I {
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
    fn pull_back(&mut self, end: End) -> I {
        end.unless(self.start < self.end);
        self.end = self.end.wrapping_sub(I::ONE);
        self.end
    }

    fn pull_nth_back(&mut self, end: End, n: usize) -> I {
        end.unless(self.start < self.end);
        let skipped = self.end.wrapping_sub(I::cast_from(n));
        self.end = select(reaches(self.start, n, self.end), skipped, self.start);
        <Self as DoubleEndedIterator>::pull_back(self, end)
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
    fn pull(&mut self, end: End) -> I {
        <Self as Iterator>::pull_nth(self, end, 0)
    }

    fn pull_nth(&mut self, end: End, n: usize) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        *done |= (*first > *last) | !reaches(*first, n, *last);
        end.unless(!*done);
        let item = first.wrapping_add(I::cast_from(n));
        *done = item == *last;
        *first = select(*done, item, item.wrapping_add(I::ONE));
        item
    }
}

#[cube(mirror)]
impl<I: Int> DoubleEndedIterator for RangeInclusive<I>
where
    Self: iter::DoubleEndedIterator<Item = I>,
{
    fn pull_back(&mut self, end: End) -> I {
        <Self as DoubleEndedIterator>::pull_nth_back(self, end, 0)
    }

    fn pull_nth_back(&mut self, end: End, n: usize) -> I {
        let (first, last, done) = state::<(I, I, bool), _>(self);
        *done |= (*first > *last) | !reaches(*first, n, *last);
        end.unless(!*done);
        let item = last.wrapping_sub(I::cast_from(n));
        *done = item == *first;
        *last = select(*done, item, item.wrapping_sub(I::ONE));
        item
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
    fn pull(&mut self, end: End) -> I {
        <Self as Iterator>::pull_nth(self, end, 0)
    }

    fn pull_nth(&mut self, _: End, n: usize) -> I {
        let item = self.start.wrapping_add(I::cast_from(n));
        self.start = item.wrapping_add(I::ONE);
        item
    }
}

#[cube(extension = RangeMethods<T>)]
impl<T: PartialOrd> Range<T> {
    fn contains(&self, item: &T) -> bool {
        (self.start <= *item) & (*item < self.end)
    }

    fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

#[cube(extension = RangeInclusiveMethods<T>)]
impl<T: PartialOrd> RangeInclusive<T> {
    fn start(&self) -> &T {
        &state::<(T, T, bool), _>(self).0
    }

    fn end(&self) -> &T {
        &state::<(T, T, bool), _>(self).1
    }

    fn contains(&self, item: &T) -> bool {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        !*done & (*start <= *item) & (*item <= *end)
    }

    fn is_empty(&self) -> bool {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        *done | !(*start <= *end)
    }
}
