//! The iterator traits. `adaptors` has what their lazy methods make.
//!
//! A user's iterator may override any of std's methods, so each default here calls just the methods
//! that std's calls. The methods with underscores are the library's own. Kernels can see them, so
//! they must not have names that a user's method might.

use core::cmp::Ordering;
use core::iter;

use super::control_flow::Try;
use super::end::{End, attempt};
use super::facts::{BUILT_IN, Facts, NATIVE, TRUSTED_LEN, has};
use super::folding::{
    compare_items, discard, fold_items, pull_after, pull_back_after, search, try_fold_items,
};
use super::functions::{make, replace, zip};
use super::{Clone, Default, Extend, FromIterator, Ord, PartialEq, PartialOrd, Product, Sum};
use crate::{cube, select};

#[cube(mirror, methods = into_iterator_methods)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate over a `{Self}`",
    note = "if the type is yours, put `#[cube]` on its impl of `Iterator` or `IntoIterator`"
)]
pub trait IntoIterator: iter::IntoIterator + Sized {
    /// The number of items, for arrays and references to them.
    const CUBE_LEN: Option<usize> = None;

    fn into_iter(self) -> Self::IntoIter;
}

#[cube(mirror)]
impl<I: Iterator> IntoIterator for I {
    fn into_iter(self) -> I {
        self
    }
}

#[cube(mirror, methods = iterator_methods)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate with a `{Self}`",
    note = "if the type is yours, put `#[cube]` on its impl of `Iterator`"
)]
pub trait Iterator: iter::Iterator + Sized {
    const CUBE_FACTS: Facts = 0;

    /// Users' iterators implement this, and the library's implement `__pull`.
    fn next(&mut self) -> Option<Self::Item> {
        attempt(|end| self.__pull(end))
    }

    fn __pull(&mut self, end: End) -> Self::Item {
        end.unwrap(self.next())
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        attempt(|end| {
            if has::<Self>(BUILT_IN) { self.__pull_nth(end, n) } else { pull_after(self, end, n) }
        })
    }

    fn __pull_nth(&mut self, end: End, n: usize) -> Self::Item {
        if has::<Self>(BUILT_IN) { pull_after(self, end, n) } else { end.unwrap(self.nth(n)) }
    }

    /// The next item of `step_by`. `at_item` says that nothing has to be skipped first, and stays
    /// true for iterators that can skip ahead unobserved.
    fn __pull_by(&mut self, end: End, step: usize, at_item: &mut bool) -> Self::Item {
        let gap = select(*at_item, 0, step - 1);
        *at_item = false;
        self.__pull_nth(end, gap)
    }

    /// Std's `advance_by`: skips `n` items, and gives the number that were missing.
    fn __advance(&mut self, n: usize) -> usize {
        discard(n, |end| self.__pull(end.folding()))
    }

    /// The number of items left, for iterators that can be pulled that often with `End::never`.
    fn __remaining(&self) -> Option<usize> {
        None
    }

    /// The item this far from the front, which stays where it is. Needs `RANDOM_ACCESS`.
    fn __item_at(&mut self, _index: usize) -> Self::Item {
        intrinsic!(|cx, _| cx.refuse("this iterator's items cannot be reached by position"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, None)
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
        make(((self, function), None::<U::IntoIter>, true))
    }

    fn flatten(self) -> iter::Flatten<Self>
    where
        Self::Item: IntoIterator,
    {
        make((self, None::<<Self::Item as iter::IntoIterator>::IntoIter>, true))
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
        make((self, other.into_iter(), true, true))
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

    fn fuse(self) -> iter::Fuse<Self> {
        make((self, true))
    }

    fn cycle(self) -> iter::Cycle<Self>
    where
        Self: Clone,
    {
        make((<Self as Clone>::clone(&self), self))
    }

    fn copied<'a, T: Copy + 'a>(self) -> iter::Copied<Self>
    where
        Self: iter::Iterator<Item = &'a T>,
    {
        make((self,))
    }

    fn cloned<'a, T: Clone + 'a>(self) -> iter::Cloned<Self>
    where
        Self: iter::Iterator<Item = &'a T>,
    {
        make((self, T::clone))
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, initial: B, function: F) -> B {
        fold_items(self, initial, function)
    }

    fn for_each<F: FnMut(Self::Item)>(self, mut function: F) {
        self.fold((), |(), item| function(item));
    }

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Try<Output = B>>(
        &mut self,
        initial: B,
        function: F,
    ) -> R {
        try_fold_items(self, initial, function)
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: Try<Output = ()>>(
        &mut self,
        mut function: F,
    ) -> R {
        try_fold_items(self, (), |(), item| function(item))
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

    fn collect<B: FromIterator<Self::Item>>(self) -> B {
        <B as FromIterator<Self::Item>>::from_iter(self)
    }

    fn partition<B: Default + Extend<Self::Item>, P: FnMut(&Self::Item) -> bool>(
        self,
        mut test: P,
    ) -> (B, B) {
        let (mut passed, mut failed) = (<B as Default>::default(), <B as Default>::default());
        self.fold((), |(), item| match test(&item) {
            true => <B as Extend<Self::Item>>::extend(&mut passed, Some(item)),
            false => <B as Extend<Self::Item>>::extend(&mut failed, Some(item)),
        });
        (passed, failed)
    }

    fn unzip<A, B, FromA: Default + Extend<A>, FromB: Default + Extend<B>>(self) -> (FromA, FromB)
    where
        Self: iter::Iterator<Item = (A, B)>,
    {
        let (mut firsts, mut seconds) =
            (<FromA as Default>::default(), <FromB as Default>::default());
        self.fold((), |(), (first, second)| {
            <FromA as Extend<A>>::extend(&mut firsts, Some(first));
            <FromB as Extend<B>>::extend(&mut seconds, Some(second));
        });
        (firsts, seconds)
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, function: F) -> Option<B> {
        search(self, function)
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, mut test: P) -> Option<Self::Item> {
        search(self, |item| test(&item).then_some(item))
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        search(self, |item| test(item).then_some(())).is_some()
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        search(self, |item| (!test(item)).then_some(())).is_none()
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut test: P) -> Option<usize> {
        let mut count = 0usize;
        search(self, |item| {
            let index = replace(&mut count, count.wrapping_add(1));
            test(item).then_some(index)
        })
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(&mut self, mut test: P) -> Option<usize>
    where
        Self: DoubleEndedIterator + ExactSizeIterator,
    {
        let mut index = <Self as ExactSizeIterator>::len(self);
        search(reversed(self), |item| {
            index = index.wrapping_sub(1);
            test(item).then_some(index)
        })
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
                .reduce(|best, next| select(exceeds(&best.0, &next.0), best, next))?
                .1,
        )
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(
            self.map(|item| (key(&item), item))
                .reduce(|best, next| select(exceeds(&best.0, &next.0), next, best))?
                .1,
        )
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        if has::<Self>(BUILT_IN) && <Self::Item as PartialEq>::CUBE_COMPARES_SCALARS {
            return self.reduce(Self::Item::max);
        }
        self.max_by(|a, b| <Self::Item as Ord>::cmp(a, b))
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        if has::<Self>(BUILT_IN) && <Self::Item as PartialEq>::CUBE_COMPARES_SCALARS {
            return self.reduce(Self::Item::min);
        }
        self.min_by(|a, b| <Self::Item as Ord>::cmp(a, b))
    }

    fn cmp<U: IntoIterator<Item = Self::Item, IntoIter: Iterator>>(self, other: U) -> Ordering
    where
        Self::Item: Ord,
    {
        compare_items(self, other.into_iter(), |a, b| Some(<Self::Item as Ord>::cmp(&a, &b)))
            .unwrap_or(Ordering::Equal)
    }

    fn partial_cmp<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> Option<Ordering>
    where
        Self::Item: PartialOrd<U::Item>,
    {
        compare_items(self, other.into_iter(), |a, b| {
            <Self::Item as PartialOrd<U::Item>>::partial_cmp(&a, &b)
        })
    }

    fn eq<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialEq<U::Item>,
    {
        let other = other.into_iter();
        // Std takes no item if it knows that the lengths differ.
        if has::<Self>(TRUSTED_LEN)
            && has::<U::IntoIter>(TRUSTED_LEN)
            && Self::size_hint(&self).1 != <U::IntoIter as Iterator>::size_hint(&other).1
        {
            return false;
        }
        compare_items(self, other, |a, b| (a == b).then_some(Ordering::Equal))
            == Some(Ordering::Equal)
    }

    fn ne<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialEq<U::Item>,
    {
        !<Self as Iterator>::eq(self, other)
    }

    fn lt<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialOrd<U::Item>,
    {
        <Self as Iterator>::partial_cmp(self, other).is_some_and(Ordering::is_lt)
    }

    fn le<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialOrd<U::Item>,
    {
        <Self as Iterator>::partial_cmp(self, other).is_some_and(Ordering::is_le)
    }

    fn gt<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialOrd<U::Item>,
    {
        <Self as Iterator>::partial_cmp(self, other).is_some_and(Ordering::is_gt)
    }

    fn ge<U: IntoIterator<IntoIter: Iterator>>(self, other: U) -> bool
    where
        Self::Item: PartialOrd<U::Item>,
    {
        <Self as Iterator>::partial_cmp(self, other).is_some_and(Ordering::is_ge)
    }

    fn is_sorted(self) -> bool
    where
        Self::Item: PartialOrd,
    {
        self.is_sorted_by(|a, b| *a <= *b)
    }

    fn is_sorted_by<F: FnMut(&Self::Item, &Self::Item) -> bool>(mut self, mut in_order: F) -> bool {
        let Some(mut last) = Self::next(&mut self) else { return true };
        Self::all(&mut self, |item| {
            let is_sorted = in_order(&last, &item);
            if is_sorted {
                last = item;
            }
            is_sorted
        })
    }

    fn is_sorted_by_key<F: FnMut(Self::Item) -> K, K: PartialOrd>(self, key: F) -> bool {
        self.map(key).is_sorted()
    }
}

/// Whether `cmp` says `Greater`. A user's `>` may say otherwise.
#[cube(mirror)]
fn exceeds<T: Ord>(a: &T, b: &T) -> bool {
    if T::CUBE_COMPARES_SCALARS { *a > *b } else { <T as Ord>::cmp(a, b).is_gt() }
}

#[cube(mirror)]
fn reversed<I>(items: I) -> iter::Rev<I> {
    make((items,))
}

#[cube(mirror, methods = double_ended_iterator_methods)]
#[diagnostic::on_unimplemented(message = "a kernel cannot iterate backward with a `{Self}`")]
pub trait DoubleEndedIterator: iter::DoubleEndedIterator + Iterator {
    fn next_back(&mut self) -> Option<Self::Item> {
        attempt(|end| self.__pull_back(end))
    }

    fn __pull_back(&mut self, end: End) -> Self::Item {
        end.unwrap(self.next_back())
    }

    fn nth_back(&mut self, n: usize) -> Option<Self::Item> {
        attempt(|end| {
            if has::<Self>(BUILT_IN) {
                self.__pull_nth_back(end, n)
            } else {
                pull_back_after(self, end, n)
            }
        })
    }

    fn __pull_nth_back(&mut self, end: End, n: usize) -> Self::Item {
        if has::<Self>(BUILT_IN) {
            pull_back_after(self, end, n)
        } else {
            end.unwrap(self.nth_back(n))
        }
    }

    fn __advance_back(&mut self, n: usize) -> usize {
        discard(n, |end| self.__pull_back(end))
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, initial: B, function: F) -> B {
        fold_items(reversed(self), initial, function)
    }

    fn try_rfold<B, F: FnMut(B, Self::Item) -> R, R: Try<Output = B>>(
        &mut self,
        initial: B,
        function: F,
    ) -> R {
        try_fold_items(reversed(self), initial, function)
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, mut test: P) -> Option<Self::Item> {
        search(reversed(self), |item| test(&item).then_some(item))
    }
}

#[cube(mirror, methods = exact_size_iterator_methods)]
#[diagnostic::on_unimplemented(message = "a kernel cannot tell the length of a `{Self}`")]
pub trait ExactSizeIterator: iter::ExactSizeIterator + Iterator {
    fn len(&self) -> usize {
        let (lower, upper) = Self::size_hint(self);
        if !has::<Self>(NATIVE) {
            assert!(upper == Some(lower), "`len` needs an exact `size_hint`");
        }
        lower
    }
}
