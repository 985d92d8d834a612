//! The adaptors whose closure drops items, or ends the iteration.

use core::iter::{Filter, FilterMap, MapWhile, Scan, SkipWhile, TakeWhile};

use super::prelude::*;

/// Pulls until an item passes a test.
#[cube(mirror)]
fn first_where<T>(mut pull: impl FnMut() -> T, mut test: impl FnMut(&T) -> bool) -> T {
    loop {
        let item = pull();
        if test(&item) {
            return item;
        }
    }
}

#[cube(mirror)]
fn first_some<T>(mut pull: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(item) = pull() {
            return item;
        }
    }
}

/// Std's `next` calls `find` or its kin here, which only an override can tell from a loop.
#[cube(mirror)]
fn must_search<I: Iterator>(end: End) -> bool {
    !has::<I>(NATIVE) && !end.is_folding()
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] Filter<I, P>, (inner, test): (I, P);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, SIMPLE | FUSED | ONE_SHOT) }
        size_hint { (0, I::size_hint(inner).1) }
        pull(end) {
            if must_search::<I>(end) {
                return end.unwrap(I::find(inner, test));
            }
            first_where(|| inner.__pull(end.folding()), test)
        }
        fold(total, function) {
            I::fold(*inner, total, |total, item| if test(&item) { function(total, item) } else { total })
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        pull_back(end) {
            if must_search::<I>(end) {
                return end.unwrap(I::rfind(inner, test));
            }
            first_where(|| inner.__pull_back(end.folding()), test)
        }
        rfold(total, function) {
            I::rfold(*inner, total, |total, item| if test(&item) { function(total, item) } else { total })
        }
    }
}

adaptor! {
    [B, I: Iterator, F: FnMut(I::Item) -> Option<B>] FilterMap<I, F>, (inner, map): (I, F);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, SIMPLE | FUSED | ONE_SHOT) }
        size_hint { (0, I::size_hint(inner).1) }
        pull(end) {
            if must_search::<I>(end) {
                return end.unwrap(I::find_map(inner, map));
            }
            first_some(|| map(inner.__pull(end.folding())))
        }
        fold(total, function) {
            I::fold(*inner, total, |total, item| match map(item) {
                Some(item) => function(total, item),
                None => total,
            })
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        pull_back(end) { first_some(|| map(inner.__pull_back(end.folding()))) }
        rfold(total, function) {
            I::rfold(*inner, total, |total, item| match map(item) {
                Some(item) => function(total, item),
                None => total,
            })
        }
    }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] SkipWhile<I, P>, (inner, test, skipping): (I, P, bool);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, SIMPLE | FUSED) }
        size_hint { (0, I::size_hint(inner).1) }
        pull(end) {
            let is_kept = |item: &I::Item| {
                *skipping = *skipping && test(item);
                !*skipping
            };
            if has::<I>(NATIVE) {
                first_where(|| inner.__pull(end.folding()), is_kept)
            } else if end.is_folding() && !*skipping {
                inner.__pull(end)
            } else {
                end.unwrap(I::find(inner, is_kept))
            }
        }
        fold(total, function) {
            if *skipping {
                let Some(first) = <Self as Iterator>::next(&mut self) else { return total };
                total = function(total, first);
            }
            I::fold(*inner, total, function)
        }
    }
}

adaptor! {
    [I: Iterator, P: FnMut(&I::Item) -> bool] TakeWhile<I, P>, (inner, test, taking): (I, P, bool);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, SIMPLE | FUSED) }
        size_hint { (0, if *taking { I::size_hint(inner).1 } else { Some(0) }) }
        pull(end) {
            end.unless(*taking);
            let item = inner.__pull(end);
            *taking = test(&item);
            end.unless(*taking);
            item
        }
    }
}

adaptor! {
    [B, I: Iterator, P: FnMut(I::Item) -> Option<B>] MapWhile<I, P>, (inner, map): (I, P);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, 0) }
        size_hint { (0, I::size_hint(inner).1) }
        pull(end) { end.unwrap(map(inner.__pull(end))) }
    }
}

adaptor! {
    [B, I: Iterator, S, F: FnMut(&mut S, I::Item) -> Option<B>] Scan<I, S, F>,
    (inner, carried, map): (I, S, F);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, 0) }
        size_hint { (0, I::size_hint(inner).1) }
        pull(end) { end.unwrap(map(carried, inner.__pull(end))) }
    }
}
