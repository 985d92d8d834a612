//! The iterator traits. `adaptors` has what their lazy methods make.

use core::cmp::Ordering;
use core::iter;

use super::end::{End, attempt};
use super::functions::{make, zip};
use super::{Clone, Ord, Product, Sum};
use crate::{cube, select};

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate over a `{Self}`",
    note = "if the type is yours, put `#[cube]` on its impl of `Iterator` or `IntoIterator`"
)]
pub trait IntoIterator: iter::IntoIterator + Sized {
    fn into_iter(self) -> Self::IntoIter;
}

#[cube(mirror)]
impl<I: Iterator> IntoIterator for I {
    fn into_iter(self) -> I {
        self
    }
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate with a `{Self}`",
    note = "if the type is yours, put `#[cube]` on its impl of `Iterator`"
)]
pub trait Iterator: iter::Iterator + Sized {
    /// Users' iterators implement this, and the library's implement `pull`.
    fn next(&mut self) -> Option<Self::Item> {
        attempt(|end| self.pull(end))
    }

    fn pull(&mut self, end: End) -> Self::Item {
        end.unwrap(self.next())
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        attempt(|end| self.pull_nth(end, n))
    }

    fn pull_nth(&mut self, end: End, n: usize) -> Self::Item {
        for _ in 0..n {
            self.pull(end);
        }
        self.pull(end)
    }

    /// The next item of `step_by`. `at_item` says that nothing has to be skipped first, and stays
    /// true for iterators that can skip ahead unobserved.
    fn pull_by(&mut self, end: End, step: usize, at_item: &mut bool) -> Self::Item {
        let gap = select(*at_item, 0, step - 1);
        *at_item = false;
        self.pull_nth(end, gap)
    }

    /// The number of items left, for iterators that only ever end by `End::unless` on a count.
    fn remaining(&self) -> Option<usize> {
        None
    }

    /// Only users' iterators have this, for their `len`: std's hints are not mirrored.
    fn size_hint(&self) -> (usize, Option<usize>) {
        intrinsic!(|cx, _| cx.refuse("this iterator has no `size_hint` in kernels; use `len`"))
    }

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, function: F) -> iter::Map<Self, F> {
        make((self, function))
    }

    fn filter<P: FnMut(&Self::Item) -> bool>(self, test: P) -> iter::Filter<Self, P> {
        make((self, test))
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(
        self,
        function: F,
    ) -> iter::FilterMap<Self, F> {
        make((self, function))
    }

    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(
        self,
        function: F,
    ) -> iter::FlatMap<Self, U, F> {
        make((self.map(function), None::<U::IntoIter>))
    }

    fn flatten(self) -> iter::Flatten<Self>
    where
        Self::Item: IntoIterator,
    {
        make((self, None::<<Self::Item as iter::IntoIterator>::IntoIter>))
    }

    fn inspect<F: FnMut(&Self::Item)>(self, look: F) -> iter::Inspect<Self, F> {
        make((self, look))
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(
        self,
        initial: S,
        function: F,
    ) -> iter::Scan<Self, S, F> {
        make((self, initial, function))
    }

    fn take_while<P: FnMut(&Self::Item) -> bool>(self, test: P) -> iter::TakeWhile<Self, P> {
        make((self, test, true))
    }

    fn skip_while<P: FnMut(&Self::Item) -> bool>(self, test: P) -> iter::SkipWhile<Self, P> {
        make((self, test, true))
    }

    fn map_while<B, P: FnMut(Self::Item) -> Option<B>>(
        self,
        function: P,
    ) -> iter::MapWhile<Self, P> {
        make((self, function))
    }

    fn peekable(self) -> iter::Peekable<Self> {
        make((self, None::<Option<Self::Item>>))
    }

    fn enumerate(self) -> iter::Enumerate<Self> {
        make((self, 0usize))
    }

    fn zip<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> iter::Zip<Self, U::IntoIter> {
        zip(self, other)
    }

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> iter::Chain<Self, U::IntoIter> {
        make((self, other.into_iter(), true))
    }

    fn skip(self, n: usize) -> iter::Skip<Self> {
        make((self, n))
    }

    fn take(self, n: usize) -> iter::Take<Self> {
        make((self, n))
    }

    fn step_by(self, step: usize) -> iter::StepBy<Self> {
        assert!(step != 0);
        make((self, step, true))
    }

    fn rev(self) -> iter::Rev<Self> {
        make((self,))
    }

    fn copied<'a, T: Copy + 'a>(self) -> iter::Copied<Self>
    where
        Self: iter::Iterator<Item = &'a T>,
    {
        make(self.map(|item| *item))
    }

    fn cloned<'a, T: Clone + 'a>(self) -> iter::Cloned<Self>
    where
        Self: iter::Iterator<Item = &'a T>,
    {
        make(self.map(T::clone))
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, mut function: F) -> B {
        for item in self {
            total = function(total, item);
        }
        total
    }

    fn for_each<F: FnMut(Self::Item)>(self, mut function: F) {
        self.fold((), |(), item| function(item));
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(
        mut self,
        function: F,
    ) -> Option<Self::Item> {
        let first = self.next()?;
        Some(self.fold(first, function))
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    fn last(self) -> Option<Self::Item> {
        self.fold(None, |_, item| Some(item))
    }

    fn sum<S: Sum<Self::Item>>(self) -> S {
        <S as Sum<Self::Item>>::sum(self)
    }

    fn product<P: Product<Self::Item>>(self) -> P {
        <P as Product<Self::Item>>::product(self)
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, mut function: F) -> Option<B> {
        for item in self {
            if let Some(found) = function(item) {
                return Some(found);
            }
        }
        None
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, mut test: P) -> Option<Self::Item> {
        self.find_map(|item| test(&item).then_some(item))
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        self.find_map(|item| test(item).then_some(())).is_some()
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        !self.any(|item| !test(item))
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut test: P) -> Option<usize> {
        self.enumerate().find_map(|(index, item)| test(item).then_some(index))
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(&mut self, mut test: P) -> Option<usize>
    where
        Self: DoubleEndedIterator + ExactSizeIterator,
    {
        self.enumerate().rev().find_map(|(index, item)| test(item).then_some(index))
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item> {
        self.reduce(|best, item| select(compare(&best, &item).is_gt(), best, item))
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item> {
        self.reduce(|best, item| select(compare(&best, &item).is_gt(), item, best))
    }

    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(
            self.map(|item| (key(&item), item))
                .reduce(|best, next| select(best.0 > next.0, best, next))?
                .1,
        )
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(
            self.map(|item| (key(&item), item))
                .reduce(|best, next| select(best.0 > next.0, next, best))?
                .1,
        )
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.reduce(Self::Item::max)
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.reduce(Self::Item::min)
    }
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(message = "a kernel cannot iterate backward with a `{Self}`")]
pub trait DoubleEndedIterator: iter::DoubleEndedIterator + Iterator {
    fn next_back(&mut self) -> Option<Self::Item> {
        attempt(|end| self.pull_back(end))
    }

    fn pull_back(&mut self, end: End) -> Self::Item {
        end.unwrap(self.next_back())
    }

    fn nth_back(&mut self, n: usize) -> Option<Self::Item> {
        attempt(|end| self.pull_nth_back(end, n))
    }

    fn pull_nth_back(&mut self, end: End, n: usize) -> Self::Item {
        for _ in 0..n {
            self.pull_back(end);
        }
        self.pull_back(end)
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, initial: B, function: F) -> B {
        self.rev().fold(initial, function)
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, test: P) -> Option<Self::Item> {
        self.rev().find(test)
    }
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(message = "a kernel cannot tell the length of a `{Self}`")]
pub trait ExactSizeIterator: iter::ExactSizeIterator + Iterator {
    fn len(&self) -> usize {
        self.size_hint().0
    }
}
