//! Slices, arrays and their iterators.

use core::array;
use core::ops::Range;
use core::slice::{Iter, IterMut, SliceIndex};

use super::adaptors::prelude::*;
use super::functions::{from_fn, make, swap};
use super::{Clone, IntoIterator, PartialEq};
use crate::lower::{Flow, Lowerer, Value};

/// A reference to what an index or a range selects, and whether that is in bounds.
fn select_from(cx: &mut Lowerer, args: &[Value]) -> Flow<(Value, cubecl_ir::Operand)> {
    let slice = cx.slice_of(&args[0])?;
    let selection = cx.select_from(&slice, &args[1])?;
    let (inside, place) = (cx.is_inside(&selection), cx.selected(slice, &selection));
    Ok((cx.reference(&place), inside))
}

fn get(cx: &mut Lowerer, args: &[Value]) -> Flow {
    select_from(cx, args).map(|(reference, inside)| Value::some_if(inside, reference))
}

/// The user's `get_unchecked`, which a checking device still checks.
fn get_unchecked(cx: &mut Lowerer, args: &[Value]) -> Flow {
    let (reference, inside) = select_from(cx, args)?;
    if cx.checks.unchecked_bounds {
        cx.check(inside, "`get_unchecked` is out of bounds", &[])?;
    }
    Ok(reference)
}

/// A reference to what the caller knows to be in bounds, or will not use.
#[cube(mirror)]
pub(super) fn part<T, I: SliceIndex<[T]>>(slice: &[T], index: I) -> &I::Output {
    intrinsic!(|cx, args| Ok(select_from(cx, args)?.0))
}

#[cube(extension = SliceMethods<T>)]
impl<T> [T] {
    fn len(&self) -> usize {
        intrinsic!(|cx, args| {
            let slice = cx.slice_of(&args[0])?;
            cx.len(&slice).map(Value::from)
        })
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output> {
        intrinsic!(get)
    }

    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output> {
        intrinsic!(get)
    }

    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {
        intrinsic!(get_unchecked)
    }

    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {
        intrinsic!(get_unchecked)
    }

    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len().wrapping_sub(1))
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len().wrapping_sub(1))
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        self.first().map(|first| (first, part(self, 1..)))
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        self.last().map(|last| (last, part(self, ..self.len().wrapping_sub(1))))
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        make(self.split_first())
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        make(self.split_last())
    }

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], part(self, middle..))
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        make(self.split_at(middle))
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> {
        self.get(..middle).map(|front| (front, part(self, middle..)))
    }

    fn split_at_mut_checked(&mut self, middle: usize) -> Option<(&mut [T], &mut [T])> {
        make(self.split_at_checked(middle))
    }

    fn split_at_unchecked(&self, middle: usize) -> (&[T], &[T]) {
        (self.get_unchecked(..middle), part(self, middle..))
    }

    fn split_at_mut_unchecked(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        make(self.split_at_unchecked(middle))
    }

    fn iter(&self) -> Iter<'_, T> {
        make((0..self.len(), self))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        make(self.iter())
    }

    fn swap(&mut self, a: usize, b: usize) {
        swap(&mut self[a], &mut self[b]);
    }

    fn reverse(&mut self) {
        for index in 0..self.len() / 2 {
            self.swap(index, self.len() - 1 - index);
        }
    }

    fn rotate_left(&mut self, middle: usize) {
        let (front, back) = self.split_at_mut(middle);
        front.reverse();
        back.reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, count: usize) {
        assert!(count <= self.len());
        self.rotate_left(self.len() - count);
    }

    fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        if T::CUBE_COPIES {
            return self.fill_with(|| value);
        }
        // The last element gets the value itself.
        if let Some(last) = self.len().checked_sub(1) {
            self[..last].fill_with(|| <T as Clone>::clone(&value));
            self[last] = value;
        }
    }

    fn fill_with<F: FnMut() -> T>(&mut self, mut value: F) {
        for element in self {
            *element = value();
        }
    }

    fn copy_from_slice(&mut self, source: &[T]) {
        assert!(
            self.len() == source.len(),
            "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
            source.len(),
            self.len()
        );
        for index in 0..self.len() {
            self[index] = *part(source, index);
        }
    }

    fn clone_from_slice(&mut self, source: &[T])
    where
        T: Clone,
    {
        if T::CUBE_COPIES {
            return self.copy_from_slice(source);
        }
        assert!(self.len() == source.len(), "destination and source slices have different lengths");
        for index in 0..self.len() {
            self[index] = <T as Clone>::clone(part(source, index));
        }
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(self.len() == other.len(), "destination and source slices have different lengths");
        for (a, b) in self.iter_mut().zip(other) {
            swap(a, b);
        }
    }

    fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|element| *element == *value)
    }

    fn starts_with(&self, prefix: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.get(..prefix.len()).is_some_and(|front| *prefix == *front)
    }

    fn ends_with(&self, suffix: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.get(self.len().wrapping_sub(suffix.len())..).is_some_and(|back| *suffix == *back)
    }

    fn strip_prefix<P: Pattern<Item = T> + ?Sized>(&self, prefix: &P) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let prefix = make::<&[T], _>(prefix);
        let (front, back) = self.split_at_checked(prefix.len())?;
        (*front == *prefix).then_some(back)
    }

    fn strip_suffix<P: Pattern<Item = T> + ?Sized>(&self, suffix: &P) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let suffix = make::<&[T], _>(suffix);
        let (front, back) = self.split_at_checked(self.len().wrapping_sub(suffix.len()))?;
        (*back == *suffix).then_some(front)
    }
}

/// Std's `SlicePattern`, which is unstable.
pub trait Pattern {
    type Item;
}

impl<T> Pattern for [T] {
    type Item = T;
}

impl<T, const N: usize> Pattern for [T; N] {
    type Item = T;
}

#[cube(extension = ArrayMethods<T, const N: usize>: Sized)]
impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut function: F) -> [U; N] {
        from_fn(|index| function(self[index]))
    }

    fn each_ref(&self) -> [&T; N] {
        from_fn(|index| &self[index])
    }

    fn each_mut(&mut self) -> [&mut T; N] {
        make(self.each_ref())
    }

    fn as_slice(&self) -> &[T] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}

macro_rules! slices {
    ($($ty:ty),*) => {$(
        #[cube(mirror)]
        impl<T> super::Default for $ty {
            fn default() -> Self {
                make::<Self, &[T; 0]>(&[])
            }
        }
    )*};
}

slices!(&[T], &mut [T]);

macro_rules! into_iterators {
    ($([$($generics:tt)*] $ty:ty, $method:ident, $len:expr;)*) => {$(
        #[cube(mirror)]
        impl<T, $($generics)*> IntoIterator for $ty {
            const CUBE_LEN: Option<usize> = $len;

            fn into_iter(self) -> Self::IntoIter {
                self.$method()
            }
        }
    )*};
}

into_iterators! {
    [] &[T], iter, None;
    [] &mut [T], iter_mut, None;
    [const N: usize] &[T; N], iter, Some(N);
    [const N: usize] &mut [T; N], iter_mut, Some(N);
}

#[cube(mirror)]
impl<T, const N: usize> IntoIterator for [T; N] {
    const CUBE_LEN: Option<usize> = Some(N);

    fn into_iter(self) -> Self::IntoIter {
        make((0..N, self))
    }
}

#[cube(mirror)]
impl<T: Clone, const N: usize> Clone for array::IntoIter<T, N> {
    fn clone(&self) -> Self {
        let (range, array) = state::<(Range<usize>, [T; N]), _>(self);
        let array: [T; N] = from_fn(|index| {
            if range.contains(&index) { <T as Clone>::clone(&array[index]) } else { array[index] }
        });
        make((*range, array))
    }
}

/// An iterator whose state starts with a range of positions, and something that has the item at one.
macro_rules! indexed {
    ($($generics:tt $ty:ty, $facts:expr;)*) => {$(
        indexed!(
            $generics $ty, $facts,
            |item: fn(usize) -> <Self as core::iter::Iterator>::Item, index| item(index)
        );
    )*};
    ($generics:tt $ty:ty, $facts:expr, |$items:ident: $state:ty, $index:ident| $item:expr) => {
        adaptor! {
            $generics $ty, (range, $items): (Range<usize>, $state);
            Iterator [] {
                facts { SOURCE | $facts }
                remaining { Range::__remaining(range) }
                size_hint { <Range<usize> as Iterator>::size_hint(range) }
                item_at(index) { let $index = range.__item_at(index); $item }
                pull(end) { let $index = range.__pull(end); $item }
                pull_nth(end, n) { let $index = range.__pull_nth(end, n); $item }
            }
            DoubleEndedIterator [] {
                pull_back(end) { let $index = range.__pull_back(end); $item }
                pull_nth_back(end, n) { let $index = range.__pull_nth_back(end, n); $item }
            }
            ExactSizeIterator [] { len { <Range<usize> as ExactSizeIterator>::len(range) } }
        }
    };
}

pub(super) use indexed;

indexed!(['a, T] Iter<'a, T>, INDEXED, |slice: &'a [T], index| part(*slice, index));
indexed!(['a, T] IterMut<'a, T>, INDEXED, |slice: &'a [T], index| make(part(*slice, index)));
indexed!(
    [T, const N: usize] array::IntoIter<T, N>, RANDOM_FOLD | when(N <= 1, ONE_SHOT),
    |array: [T; N], index| *part(array, index)
);

/// The elements that an `Iter` or an `IterMut` has yet to give.
#[cube(mirror)]
fn rest<T, I, R>(items: &I) -> R {
    let (range, slice) = state::<(Range<usize>, &[T]), _>(items);
    make(part(*slice, *range))
}

#[cube(extension = RestOfIter<'a, T: 'a>)]
impl<'a, T> Iter<'a, T> {
    fn as_slice(&self) -> &'a [T] {
        rest::<T, _, _>(self)
    }
}

#[cube(extension = RestOfIterMut<'a, T: 'a>: Sized)]
impl<'a, T> IterMut<'a, T> {
    fn as_slice(&self) -> &[T] {
        rest::<T, _, _>(self)
    }

    fn into_slice(self) -> &'a mut [T] {
        rest::<T, _, _>(&self)
    }
}

#[cube(extension = RestOfIntoIter<T>)]
impl<T, const N: usize> array::IntoIter<T, N> {
    fn as_slice(&self) -> &[T] {
        let (range, array) = state::<(Range<usize>, [T; N]), _>(self);
        part(array, *range)
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        make(self.as_slice())
    }
}
