//! `Zip`, over its two sides and the number of pairs left, if both sides can tell theirs.

use core::iter::Zip;

use super::prelude::*;
use crate::mirror::functions::make;

type State<A, B> = (A, B, Option<usize>);

/// Counts off a pair, if the pairs are counted. Neither side can then run out.
#[cube(mirror)]
fn count_off(count: &mut Option<usize>, end: End) -> End {
    let Some(count) = count else { return end.stepping() };
    end.unless(*count != 0);
    *count -= 1;
    End::never()
}

/// A `Zip` that knows when it is over, and then asks neither side for an item.
struct Measured<A, B>(Zip<A, B>);

impl<A: core::iter::Iterator, B: core::iter::Iterator> core::iter::Iterator for Measured<A, B> {
    type Item = (A::Item, B::Item);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

#[cube(mirror)]
impl<A: Iterator, B: Iterator> Iterator for Measured<A, B> {
    fn __pull(&mut self, end: End) -> Self::Item {
        pull_pair(state::<State<A, B>, _>(self), end, true)
    }
}

#[cube(mirror)]
fn pull_pair<A: Iterator, B: Iterator>(
    (first, second, count): &mut State<A, B>,
    end: End,
    is_measured: bool,
) -> (A::Item, B::Item) {
    if has::<A>(PURE) && has::<B>(SIMPLE) {
        // Nothing can tell how the end is found.
    } else if is_measured && count.is_none() {
        end.unless((A::size_hint(first).0 != 0) & (B::size_hint(second).0 != 0));
    } else if !is_measured && *count == Some(0) {
        // Std finds the end by trying, which may take one more item from the first side.
        attempt(|end| (first.__pull(end), second.__pull(end)));
        end.unless(false);
    }
    let end = count_off(count, end);
    (first.__pull(end), second.__pull(end))
}

/// Drops a side's last `n` items one by one.
#[cube(mirror)]
fn trim<I: DoubleEndedIterator>(side: &mut I, n: usize) {
    for _ in 0..n {
        I::next_back(side);
    }
}

adaptor! {
    [A: Iterator, B: Iterator] Zip<A, B>, (first, second, count): State<A, B>;
    Iterator [] {
        facts {{
            let both = A::CUBE_FACTS & B::CUBE_FACTS;
            let simple = when(both & RANDOM_ACCESS != 0, SIMPLE);
            keeping(both, PURE | FUSED | TRUSTED_LEN | INDEXED | simple)
        }}
        remaining { *count }
        size_hint {
            if let Some(count) = *count {
                return (count, Some(count));
            }
            let (a, b) = (A::size_hint(first), B::size_hint(second));
            (a.0.min(b.0), a.1.zip(b.1).map(|(a, b)| a.min(b)).or(a.1).or(b.1))
        }
        item_at(index) { (first.__item_at(index), second.__item_at(index)) }
        pull(end) { pull_pair(state::<State<A, B>, _>(self), end, has::<Self>(RANDOM_ACCESS)) }
        fold(total, function) {
            if has::<Self>(RANDOM_FOLD | TRUSTED_LEN) {
                return fold_items(make::<Measured<A, B>, _>(self), total, function);
            }
            fold_items(self, total, function)
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator + ExactSizeIterator, B: DoubleEndedIterator + ExactSizeIterator] {
        pull_back(end) {
            if has::<Self>(PURE) {
                let end = count_off(count, end);
                let (left, right) = (A::len(first), B::len(second));
                let item = first.__pull_nth_back(end, left.saturating_sub(right));
                return (item, second.__pull_nth_back(end, right.saturating_sub(left)));
            }
            let (left, right) = (A::len(first), B::len(second));
            if has::<Self>(RANDOM_ACCESS) && let Some(count) = count {
                // The items are taken by position, so only the first call finds a side this short.
                end.unless(*count != 0);
                if *count == left.min(right) {
                    if !has::<A>(PURE) {
                        trim(first, left - *count);
                    }
                    if !has::<B>(PURE) {
                        trim(second, right - *count);
                    }
                }
                *count -= 1;
                return (first.__item_at(*count), second.__item_at(*count));
            }
            trim(first, left.saturating_sub(right));
            trim(second, right.saturating_sub(left));
            *count = count.map(|count| count.saturating_sub(1));
            let (a, b) = (A::next_back(first), B::next_back(second));
            (end.unwrap(a), end.unwrap(b))
        }
    }
    ExactSizeIterator [A: ExactSizeIterator, B: ExactSizeIterator] {}
}
