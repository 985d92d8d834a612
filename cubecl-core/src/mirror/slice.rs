//! Slices, arrays and their iterators.

use core::ops::Range;
use core::slice::{
    Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows,
};
use core::{array, iter};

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

/// Each of the iterators here is a range of positions, and a function from one to its item.
#[cube(mirror)]
fn pieces<T, R>(slice: &[T], count: usize, step: usize, size: usize, is_ragged: bool) -> R {
    let piece = move |index: usize| {
        let start = index.wrapping_mul(step);
        let size = if is_ragged { size.min(slice.len().wrapping_sub(start)) } else { size };
        part(slice, start..start.wrapping_add(size))
    };
    make((0..count, piece))
}

#[cube(mirror)]
fn chunks<T, R>(slice: &[T], size: usize, is_ragged: bool) -> R {
    assert!(size != 0, "chunk size must be non-zero");
    let count = if is_ragged { slice.len().div_ceil(size) } else { slice.len() / size };
    pieces(slice, count, size, size, is_ragged)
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

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], part(self, middle..))
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        make(self.split_at(middle))
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> {
        self.get(..middle).map(|front| (front, part(self, middle..)))
    }

    fn iter(&self) -> Iter<'_, T> {
        make((0..self.len(), |index: usize| part(self, index)))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        make(self.iter())
    }

    fn chunks(&self, size: usize) -> Chunks<'_, T> {
        chunks(self, size, true)
    }

    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        chunks(self, size, true)
    }

    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        chunks(self, size, false)
    }

    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        chunks(self, size, false)
    }

    fn windows(&self, size: usize) -> Windows<'_, T> {
        assert!(size != 0, "window size must be non-zero");
        pieces(self, self.len().saturating_sub(size - 1), 1, size, false)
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
}

#[cube(extension = ArrayMethods<T, const N: usize>: Sized)]
impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut function: F) -> [U; N] {
        from_fn(|index| function(self[index]))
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
fn elements<T, const N: usize>(array: [T; N], positions: Range<usize>) -> array::IntoIter<T, N> {
    make((positions, move |index: usize| *part(&array, index)))
}

#[cube(mirror)]
impl<T, const N: usize> IntoIterator for [T; N] {
    const CUBE_LEN: Option<usize> = Some(N);

    fn into_iter(self) -> Self::IntoIter {
        elements(self, 0..N)
    }
}

#[cube(mirror)]
impl<T: Clone, const N: usize> Clone for array::IntoIter<T, N> {
    fn clone(&self) -> Self {
        let (range, item) = state::<(Range<usize>, fn(usize) -> T), _>(self);
        let array = from_fn(|index| {
            if range.contains(&index) { <T as Clone>::clone(&item(index)) } else { item(index) }
        });
        elements(array, *range)
    }
}

macro_rules! indexed {
    ($($generics:tt $ty:ty, $facts:expr;)*) => {$(
        adaptor! {
            $generics $ty, (range, item): (Range<usize>, fn(usize) -> <Self as iter::Iterator>::Item);
            Iterator [] {
                facts { SOURCE | $facts }
                remaining { Range::__remaining(range) }
                size_hint { <Range<usize> as Iterator>::size_hint(range) }
                item_at(index) { item(range.__item_at(index)) }
                pull(end) { item(range.__pull(end)) }
                pull_nth(end, n) { item(range.__pull_nth(end, n)) }
            }
            DoubleEndedIterator [] {
                pull_back(end) { item(range.__pull_back(end)) }
                pull_nth_back(end, n) { item(range.__pull_nth_back(end, n)) }
            }
            ExactSizeIterator [] { len { <Range<usize> as ExactSizeIterator>::len(range) } }
        }
    )*};
}

indexed! {
    [T] Iter<'_, T>, INDEXED;
    [T] IterMut<'_, T>, INDEXED;
    [T] Chunks<'_, T>, INDEXED;
    [T] ChunksMut<'_, T>, INDEXED;
    [T] ChunksExact<'_, T>, INDEXED;
    [T] ChunksExactMut<'_, T>, INDEXED;
    [T] Windows<'_, T>, INDEXED;
    [T, const N: usize] array::IntoIter<T, N>, RANDOM_FOLD | when(N <= 1, ONE_SHOT);
}
