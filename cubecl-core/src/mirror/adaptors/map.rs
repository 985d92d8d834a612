//! The adaptors that give one item for each that they take.

use core::iter::{Cloned, Copied, Enumerate, Inspect, Map};

use super::prelude::*;
use crate::mirror::Clone;

/// What an adaptor keeps when it only changes each item.
const KEPT: Facts = SIMPLE | FUSED | TRUSTED_LEN | INDEXED;

macro_rules! mapping {
    ($($generics:tt $ty:ty, $function:ty;)*) => {$(
        adaptor! {
            $generics $ty, (inner, map): (I, $function);
            Iterator [] {
                facts { keeping(I::CUBE_FACTS, KEPT | ONE_SHOT) }
                remaining { I::__remaining(inner) }
                size_hint { I::size_hint(inner) }
                item_at(index) { map(inner.__item_at(index)) }
                pull(end) { map(inner.__pull(end)) }
                fold(total, function) {
                    I::fold(*inner, total, |total, item| function(total, map(item)))
                }
            }
            DoubleEndedIterator [I: DoubleEndedIterator] {
                pull_back(end) { map(inner.__pull_back(end)) }
                rfold(total, function) {
                    I::rfold(*inner, total, |total, item| function(total, map(item)))
                }
            }
            ExactSizeIterator [I: ExactSizeIterator] { len { I::len(inner) } }
        }
    )*};
}

mapping! {
    [B, I: Iterator, F: FnMut(I::Item) -> B] Map<I, F>, F;
    ['a, T: Clone + 'a, I: Iterator<Item = &'a T>] Cloned<I>, fn(&'a T) -> T;
}

adaptor! {
    ['a, T: Copy + 'a, I: Iterator<Item = &'a T>] Copied<I>, (inner,): (I,);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, KEPT | PURE | ONE_SHOT) }
        remaining { I::__remaining(inner) }
        size_hint { I::size_hint(inner) }
        item_at(index) { *inner.__item_at(index) }
        pull(end) { *inner.__pull(end) }
        pull_nth(end, n) { *inner.__pull_nth(end, n) }
        advance(n) { inner.__advance(n) }
        fold(total, function) { I::fold(*inner, total, |total, item| function(total, *item)) }
        count { I::count(*inner) }
        last { I::last(*inner).copied() }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        pull_back(end) { *inner.__pull_back(end) }
        pull_nth_back(end, n) {
            if has::<I>(SIMPLE) {
                return *inner.__pull_nth_back(end, n);
            }
            end.unless(inner.__advance_back(n) == 0);
            *inner.__pull_back(end)
        }
        advance_back(n) { inner.__advance_back(n) }
        rfold(total, function) { I::rfold(*inner, total, |total, item| function(total, *item)) }
    }
    ExactSizeIterator [I: ExactSizeIterator] { len { I::len(inner) } }
}

#[cube(mirror)]
fn shown<T>(item: T, mut look: impl FnMut(&T)) -> T {
    look(&item);
    item
}

adaptor! {
    [I: Iterator, F: FnMut(&I::Item)] Inspect<I, F>, (inner, look): (I, F);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, SIMPLE | FUSED) }
        size_hint { I::size_hint(inner) }
        pull(end) { shown(inner.__pull(end), look) }
        fold(total, function) {
            I::fold(*inner, total, |total, item| function(total, shown(item, &mut *look)))
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        pull_back(end) { shown(inner.__pull_back(end), look) }
        rfold(total, function) {
            I::rfold(*inner, total, |total, item| function(total, shown(item, &mut *look)))
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { len { I::len(inner) } }
}

#[cube(mirror)]
fn numbered<T>(item: T, count: &mut usize) -> (usize, T) {
    (replace(count, count.wrapping_add(1)), item)
}

adaptor! {
    [I: Iterator] Enumerate<I>, (inner, count): (I, usize);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, KEPT | PURE) }
        remaining { I::__remaining(inner) }
        size_hint { I::size_hint(inner) }
        item_at(index) { (count.wrapping_add(index), inner.__item_at(index)) }
        pull(end) { numbered(inner.__pull(end), count) }
        pull_nth(end, n) {
            let item = inner.__pull_nth(end, n);
            *count = count.wrapping_add(n);
            numbered(item, count)
        }
        advance(n) {
            let missing = inner.__advance(n);
            *count = count.wrapping_add(n - missing);
            missing
        }
        fold(total, function) {
            I::fold(*inner, total, |total, item| function(total, numbered(item, count)))
        }
        count { I::count(*inner) }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        pull_back(end) {
            let item = inner.__pull_back(end);
            (count.wrapping_add(I::len(inner)), item)
        }
        pull_nth_back(end, n) {
            let item = inner.__pull_nth_back(end, n);
            (count.wrapping_add(I::len(inner)), item)
        }
        advance_back(n) { inner.__advance_back(n) }
        rfold(total, function) {
            let mut index = count.wrapping_add(I::len(inner));
            I::rfold(*inner, total, |total, item| {
                index = index.wrapping_sub(1);
                function(total, (index, item))
            })
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] { len { I::len(inner) } }
}
