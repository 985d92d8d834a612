//! The methods of slices that look inside an index or a range. Std's traits for that are unstable.

use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use core::slice::{GetDisjointMutError, SliceIndex};

use super::functions::{make, state};
use super::slice::part;
use crate::{cube, select};

/// A range of `usize`.
#[cube(mirror)]
pub trait Bounds: Sized {
    /// The positions that it means in a slice of this length, which may not have them.
    fn positions(self, len: usize) -> Range<usize>;
}

macro_rules! bounds {
    ($($ty:ty, |$range:pat_param, $len:pat_param| $positions:expr;)*) => {$(
        #[cube(mirror)]
        impl Bounds for $ty {
            fn positions(self, $len: usize) -> Range<usize> {
                let $range = self;
                $positions
            }
        }
    )*};
}

bounds! {
    Range<usize>, |range, _| range;
    RangeFrom<usize>, |range, len| range.start..len;
    RangeTo<usize>, |range, _| 0..range.end;
    RangeToInclusive<usize>, |range, _| 0..range.end.saturating_add(1);
    RangeFull, |_, len| 0..len;
    RangeInclusive<usize>, |range, _| {
        let (start, end, done) = *state::<(usize, usize, bool), _>(&range);
        start..end.saturating_add(usize::from(!done))
    };
}

/// A range with one end.
pub trait OneSided: Bounds {
    const IS_FRONT: bool = true;
}

impl OneSided for RangeTo<usize> {}

impl OneSided for RangeToInclusive<usize> {}

impl OneSided for RangeFrom<usize> {
    const IS_FRONT: bool = false;
}

/// What `get_disjoint_mut` takes.
#[cube(mirror)]
pub trait Disjoint: Sized {
    /// Its start, and the position past its end. That is `usize::MAX` where it would overflow.
    fn extent(self) -> (usize, usize);

    fn is_ordered(self) -> bool {
        true
    }
}

#[cube(mirror)]
impl Disjoint for usize {
    fn extent(self) -> (usize, usize) {
        (self, self.saturating_add(1))
    }
}

#[cube(mirror)]
impl Disjoint for Range<usize> {
    fn extent(self) -> (usize, usize) {
        (self.start, self.end)
    }

    fn is_ordered(self) -> bool {
        self.start <= self.end
    }
}

#[cube(mirror)]
impl Disjoint for RangeInclusive<usize> {
    fn extent(self) -> (usize, usize) {
        (*self.start(), self.end().saturating_add(1))
    }

    fn is_ordered(self) -> bool {
        *self.start() <= *self.end()
    }
}

#[cube(extension = SelectionMethods<T>)]
impl<T> [T] {
    fn copy_within<R: Bounds>(&mut self, source: R, destination: usize) {
        let positions = R::positions(source, self.len());
        let (start, source) = (positions.start, &self[positions]);
        assert!(destination <= self.len() - source.len(), "dest is out of bounds");
        let target = make::<&mut [T], _>(part(part(self, destination..), ..source.len()));
        for step in 0..source.len() {
            // Where the two overlap, each element must be read before it is overwritten.
            let index = select(destination <= start, step, source.len() - 1 - step);
            *make::<&mut T, _>(part(target, index)) = *part(source, index);
        }
    }

    fn get_disjoint_mut<I: Disjoint + SliceIndex<[T]>, const N: usize>(
        &mut self,
        indices: [I; N],
    ) -> Result<[&mut I::Output; N], GetDisjointMutError> {
        #[unroll]
        for index in 0..N {
            let (start, end) = I::extent(indices[index]);
            if !I::is_ordered(indices[index]) | (end > self.len()) {
                return Err(GetDisjointMutError::IndexOutOfBounds);
            }
            #[unroll]
            for earlier in 0..index {
                let (other_start, other_end) = I::extent(indices[earlier]);
                if (start < other_end) & (other_start < end) {
                    return Err(GetDisjointMutError::OverlappingIndices);
                }
            }
        }
        Ok(indices.map(|index| make(part(self, index))))
    }

    fn get_disjoint_unchecked_mut<I: Disjoint + SliceIndex<[T]>, const N: usize>(
        &mut self,
        indices: [I; N],
    ) -> [&mut I::Output; N] {
        indices.map(|index| make(self.get_unchecked(index)))
    }
}

#[cube(extension = SplitOffMethods<'a, T: 'a>)]
impl<'a, T> &'a [T] {
    fn split_off<R: OneSided>(&mut self, range: R) -> Option<&'a [T]> {
        let positions = R::positions(range, self.len());
        let middle = select(R::IS_FRONT, positions.end, positions.start);
        let (front, back) = self.split_at_checked(middle)?;
        *self = select(R::IS_FRONT, back, front);
        Some(select(R::IS_FRONT, front, back))
    }

    fn split_off_first(&mut self) -> Option<&'a T> {
        self.split_off(..1).map(|front| part(front, 0))
    }

    fn split_off_last(&mut self) -> Option<&'a T> {
        self.split_off(self.len().wrapping_sub(1)..).map(|back| part(back, 0))
    }
}

#[cube(extension = SplitOffMutMethods<'a, T: 'a>)]
impl<'a, T> &'a mut [T] {
    fn split_off_mut<R: OneSided>(&mut self, range: R) -> Option<&'a mut [T]> {
        make(state::<&[T], _>(self).split_off(range))
    }

    fn split_off_first_mut(&mut self) -> Option<&'a mut T> {
        make(state::<&[T], _>(self).split_off_first())
    }

    fn split_off_last_mut(&mut self) -> Option<&'a mut T> {
        make(state::<&[T], _>(self).split_off_last())
    }
}
