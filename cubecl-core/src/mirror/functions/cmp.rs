//! `cmp`'s functions.

use core::cmp::Ordering;

use crate::mirror::Ord;
use crate::{cube, select};

#[cube(mirror)]
pub fn min<T: Ord>(a: T, b: T) -> T {
    a.min(b)
}

#[cube(mirror)]
pub fn max<T: Ord>(a: T, b: T) -> T {
    a.max(b)
}

#[cube(mirror)]
pub fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    select(compare(&a, &b).is_gt(), b, a)
}

#[cube(mirror)]
pub fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    select(compare(&a, &b).is_gt(), a, b)
}

#[cube(mirror)]
pub fn min_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
    select(key(&b) < key(&a), b, a)
}

#[cube(mirror)]
pub fn max_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
    select(key(&b) < key(&a), a, b)
}
