//! Ranges. They iterate without branching, so that a `for` over one becomes a plain counted loop.

use core::iter;
use core::ops::{Range, RangeFrom, RangeInclusive};

use super::functions::{some_if, state};
use super::{DoubleEndedIterator, ExactSizeIterator, Iterator, PartialOrd};
use crate::{Int, cube, select};

/// Whether `low + count` is at most `high`, given that `low` is.
#[cube(mirror)]
fn reaches<I: Int>(low: I, count: usize, high: I) -> bool {
    let narrowed = I::Unsigned::cast_from(count);
    (usize::cast_from(narrowed) == count) & (narrowed <= high.wrapping_sub(low).cast_unsigned())
}

#[cube(mirror)]
impl<I: Int> Iterator for Range<I>
where
    Self: iter::Iterator<Item = I>,
{
    fn next(&mut self) -> Option<I> {
        let (item, more) = (self.start, self.start < self.end);
        self.start = select(more, item.wrapping_add(I::ONE), item);
        some_if(more, item)
    }

    fn nth(&mut self, n: usize) -> Option<I> {
        let skipped = select(
            reaches(self.start, n, self.end),
            self.start.wrapping_add(I::cast_from(n)),
            self.end,
        );
        self.start = select(self.start < self.end, skipped, self.start);
        <Self as Iterator>::next(self)
    }

    fn next_by(&mut self, step: usize, _: &mut bool) -> Option<I> {
        let (item, more) = (self.start, self.start < self.end);
        // The first test does not change in a loop, and is often known while lowering.
        let cannot_wrap = reaches(self.end, step, I::MAX) | reaches(item, step, self.end);
        self.start = select(
            more,
            select(cannot_wrap, item.wrapping_add(I::cast_from(step)), self.end),
            item,
        );
        some_if(more, item)
    }
}

#[cube(mirror)]
impl<I: Int> DoubleEndedIterator for Range<I>
where
    Self: iter::DoubleEndedIterator<Item = I>,
{
    fn next_back(&mut self) -> Option<I> {
        let (item, more) = (self.end.wrapping_sub(I::ONE), self.start < self.end);
        self.end = select(more, item, self.end);
        some_if(more, item)
    }

    fn nth_back(&mut self, n: usize) -> Option<I> {
        let skipped = select(
            reaches(self.start, n, self.end),
            self.end.wrapping_sub(I::cast_from(n)),
            self.start,
        );
        self.end = select(self.start < self.end, skipped, self.end);
        <Self as DoubleEndedIterator>::next_back(self)
    }
}

#[cube(mirror)]
impl<I: Int> ExactSizeIterator for Range<I>
where
    Self: iter::ExactSizeIterator<Item = I>,
{
    fn len(&self) -> usize {
        select(
            self.start < self.end,
            usize::cast_from(self.end.wrapping_sub(self.start).cast_unsigned()),
            0,
        )
    }
}

#[cube(mirror)]
impl<I: Int> Iterator for RangeInclusive<I>
where
    Self: iter::Iterator<Item = I>,
{
    fn next(&mut self) -> Option<I> {
        <Self as Iterator>::nth(self, 0)
    }

    fn nth(&mut self, n: usize) -> Option<I> {
        let (start, end, done) = state::<(I, I, bool), _>(self);
        let (item, more) = (
            start.wrapping_add(I::cast_from(n)),
            !*done & (*start <= *end) & reaches(*start, n, *end),
        );
        *done = !more | (item == *end);
        *start = select(*done, *end, item.wrapping_add(I::ONE));
        some_if(more, item)
    }
}

#[cube(mirror)]
impl<I: Int> DoubleEndedIterator for RangeInclusive<I>
where
    Self: iter::DoubleEndedIterator<Item = I>,
{
    fn next_back(&mut self) -> Option<I> {
        <Self as DoubleEndedIterator>::nth_back(self, 0)
    }

    fn nth_back(&mut self, n: usize) -> Option<I> {
        let (start, end, done) = state::<(I, I, bool), _>(self);
        let (item, more) = (
            end.wrapping_sub(I::cast_from(n)),
            !*done & (*start <= *end) & reaches(*start, n, *end),
        );
        *done = !more | (item == *start);
        *end = select(*done, *start, item.wrapping_sub(I::ONE));
        some_if(more, item)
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
    fn next(&mut self) -> Option<I> {
        <Self as Iterator>::nth(self, 0)
    }

    fn nth(&mut self, n: usize) -> Option<I> {
        let item = self.start.wrapping_add(I::cast_from(n));
        self.start = item.wrapping_add(I::ONE);
        Some(item)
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
        (*start <= *item) & select(*done, *item < *end, *item <= *end)
    }

    fn is_empty(&self) -> bool {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        *done | !(*start <= *end)
    }
}
