//! Sorting slices and searching them, with the comparisons that std makes.

use core::cmp::Ordering;

use super::functions::make;
use super::slice::part;
use super::{Ord, PartialOrd};
use crate::{cube, select};

/// Std's `is_sorted` compares this many pairs at a time, while more than that would be left.
const BATCH: usize = 32;

/// An insertion sort, which is stable, and the quickest for what one unit sorts. Up to 20 elements,
/// all of std's sorts compare the same pairs in the same order.
#[cube(mirror)]
fn insertion_sort<T>(slice: &mut [T], mut is_less: impl FnMut(&T, &T) -> bool) {
    if const { size_of::<T>() == 0 } {
        return;
    }
    for end in 1..slice.len() {
        let mut index = end;
        while index > 0 && is_less(part(slice, index), part(slice, index - 1)) {
            slice.swap(index - 1, index);
            index -= 1;
        }
    }
}

/// Std's selection looks for an extreme at either end. Elsewhere it sorts, up to 16 elements.
#[cube(mirror)]
fn select_nth<T>(
    slice: &mut [T],
    index: usize,
    mut is_less: impl FnMut(&T, &T) -> bool,
) -> (&mut [T], &mut T, &mut [T]) {
    let len = slice.len();
    assert!(index < len, "partition_at_index index {index} greater than length of slice {len}");
    if index != 0 && index != len - 1 {
        insertion_sort(slice, is_less);
    } else if const { size_of::<T>() != 0 } {
        let extreme = (1..len).fold(0, |best, next| {
            let (lower, upper) = select(index == 0, (next, best), (best, next));
            select(is_less(part(slice, lower), part(slice, upper)), next, best)
        });
        slice.swap(extreme, index);
    }
    make((part(slice, ..index), part(slice, index), part(slice, index + 1..)))
}

#[cube(extension = SortMethods<T>)]
impl<T> [T] {
    fn is_sorted(&self) -> bool
    where
        T: PartialOrd,
    {
        let mut rest = self;
        while !T::CUBE_COMPARES_SCALARS && rest.len() > BATCH + 1 {
            let pairs = part(rest, ..=BATCH).windows(2);
            if pairs.filter(|pair| !(pair[0] <= pair[1])).count() != 0 {
                return false;
            }
            rest = part(rest, BATCH..);
        }
        rest.windows(2).all(|pair| pair[0] <= pair[1])
    }

    fn is_sorted_by<'a, F: FnMut(&'a T, &'a T) -> bool>(&'a self, mut in_order: F) -> bool
    where
        T: 'a,
    {
        (1..self.len()).all(|index| in_order(part(self, index - 1), part(self, index)))
    }

    fn is_sorted_by_key<'a, F: FnMut(&'a T) -> K, K: PartialOrd>(&'a self, key: F) -> bool
    where
        T: 'a,
    {
        self.iter().is_sorted_by_key(key)
    }

    /// Probes where std does, so the answer is the same for equal or unsorted elements too.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(
        &'a self,
        mut compare: F,
    ) -> Result<usize, usize>
    where
        T: 'a,
    {
        if self.is_empty() {
            return Err(0);
        }
        let (mut low, mut width) = (0, self.len());
        while width > 1 {
            let probe = low + width / 2;
            low = select(compare(part(self, probe)).is_gt(), low, probe);
            width -= width / 2;
        }
        let order = compare(part(self, low));
        if order.is_eq() { Ok(low) } else { Err(low + usize::from(order.is_lt())) }
    }

    fn binary_search(&self, value: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|element| <T as Ord>::cmp(element, value))
    }

    fn binary_search_by_key<'a, K: Ord, F: FnMut(&'a T) -> K>(
        &'a self,
        wanted: &K,
        mut key: F,
    ) -> Result<usize, usize>
    where
        T: 'a,
    {
        self.binary_search_by(|element| <K as Ord>::cmp(&key(element), wanted))
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut is_before: P) -> usize {
        let side = |element: &T| select(is_before(element), Ordering::Less, Ordering::Greater);
        let (Ok(index) | Err(index)) = self.binary_search_by(side);
        index
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        insertion_sort(self, |a, b| *a < *b);
    }

    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) {
        insertion_sort(self, |a, b| compare(a, b).is_lt());
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, mut key: F) {
        insertion_sort(self, |a, b| key(a) < key(b));
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.sort();
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare);
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key);
    }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        select_nth(self, index, |a, b| *a < *b)
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(
        &mut self,
        index: usize,
        mut compare: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        select_nth(self, index, |a, b| compare(a, b).is_lt())
    }

    fn select_nth_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(
        &mut self,
        index: usize,
        mut key: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        select_nth(self, index, |a, b| key(a) < key(b))
    }
}
