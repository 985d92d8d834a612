//! `Flatten` and `FlatMap`, over the outer iterator, the current inner one, and whether the outer
//! one may still be asked.

use core::iter::{FlatMap, Flatten, Map};

use super::prelude::*;
use crate::mirror::IntoIterator;

type State<I, J> = (I, Option<J>, bool);

/// Moves on to the next inner iterator. Std fuses the outer one, unless it says that it is fused.
#[cube(mirror)]
fn open_next<I: Iterator<Item: IntoIterator<IntoIter = J>>, J: Iterator>(
    (outer, current, is_open): &mut State<I, J>,
    end: End,
) {
    if !has::<J>(SIMPLE) {
        *current = None;
    }
    end.unless(replace(is_open, has::<I>(FUSED)));
    *current = Some(outer.__pull(end).into_iter());
    *is_open = true;
}

/// Folds the inner iterators themselves.
#[cube(mirror)]
fn fold_inner<I: Iterator<Item: IntoIterator<IntoIter = J>>, J, B>(
    (outer, current, is_open): State<I, J>,
    mut total: B,
    mut function: impl FnMut(B, J) -> B,
) -> B {
    if let Some(inner) = current {
        total = function(total, inner);
    }
    if !is_open {
        return total;
    }
    outer.fold(total, |total, inner| function(total, inner.into_iter()))
}

#[cube(mirror)]
fn size_hint<I: Iterator<Item: IntoIterator<IntoIter = J>>, J: Iterator>(
    (outer, current, is_open): &State<I, J>,
) -> (usize, Option<usize>) {
    let (fewest, most) = if *is_open { I::size_hint(outer) } else { (0, Some(0)) };
    let (lower, upper) = current.as_ref().map_or((0, Some(0)), J::size_hint);
    match <I::Item as IntoIterator>::CUBE_LEN {
        Some(len) => (
            fewest.saturating_mul(len).saturating_add(lower),
            if len == 0 {
                upper
            } else {
                most.and_then(|most| most.checked_mul(len)?.checked_add(upper?))
            },
        ),
        None if has::<J>(ONE_SHOT) => (0, most),
        None => (lower, upper.filter(|_| fewest == 0 && most == Some(0))),
    }
}

macro_rules! flattening {
    ($($generics:tt $ty:ty, $outer:ty, $item:ty;)*) => {$(
        adaptor! {
            $generics $ty, parts: State<$outer, J>;
            Iterator [] {
                facts {{
                    let is_sized = <$item as IntoIterator>::CUBE_LEN.is_some();
                    let outer = <$outer as Iterator>::CUBE_FACTS & (J::CUBE_FACTS | !NATIVE);
                    keeping(outer, FUSED | when(is_sized, TRUSTED_LEN))
                }}
                size_hint { size_hint(parts) }
                pull(end) {
                    loop {
                        if let Some(inner) = &mut parts.1
                            && let Some(item) = end.catch(|end| inner.__pull(end))
                        {
                            return item;
                        }
                        open_next(parts, end);
                    }
                }
                pull_nth(end, n) {
                    end.unless(<Self as Iterator>::__advance(self, n) == 0);
                    <Self as Iterator>::__pull(self, end)
                }
                advance(n) {
                    let mut missing = n;
                    if has::<J>(ONE_SHOT) && n == 0 {
                        return 0;
                    }
                    attempt(|end| loop {
                        if let Some(inner) = &mut parts.1 {
                            missing = inner.__advance(missing);
                            end.unless(missing != 0);
                        }
                        open_next(parts, end.folding());
                    }).unwrap_or(());
                    missing
                }
                fold(total, function) {
                    fold_inner(*parts, total, |total, inner| J::fold(inner, total, &mut function))
                }
                count { fold_inner(*parts, 0, |count, inner| count + J::count(inner)) }
                last { fold_inner(*parts, None, |last, inner| J::last(inner).or(last)) }
            }
        }
    )*};
}

flattening! {
    [I: Iterator<Item: IntoIterator<IntoIter = J, Item = J::Item>>, J: Iterator] Flatten<I>, I, I::Item;
    [I: Iterator, U: IntoIterator<IntoIter = J, Item = J::Item>, J: Iterator, F: FnMut(I::Item) -> U]
        FlatMap<I, U, F>, Map<I, F>, U;
}
