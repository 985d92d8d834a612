//! `Skip`, over its iterator and the number of items that it has yet to skip.

use core::iter::Skip;

use super::prelude::*;

/// Skips in one call of `nth`, as std does before it consumes the rest. False if items are missing.
#[cube(mirror)]
fn catch_up<I: Iterator>(inner: &mut I, skipped: &mut usize) -> bool {
    let n = replace(skipped, 0);
    n == 0 || I::nth(inner, n - 1).is_some()
}

adaptor! {
    [I: Iterator] Skip<I>, (inner, skipped): (I, usize);
    Iterator [] {
        facts {
            keeping(I::CUBE_FACTS, PURE | FUSED | INDEXED)
                | when(I::CUBE_FACTS & RANDOM_ACCESS != 0, TRUSTED_LEN)
        }
        remaining { I::__remaining(inner).map(|count| count.saturating_sub(*skipped)) }
        size_hint {
            let (lower, upper) = I::size_hint(inner);
            (lower.saturating_sub(*skipped), upper.map(|upper| upper.saturating_sub(*skipped)))
        }
        item_at(index) {
            // The skipped items have their side effects when the first one is reached.
            if !has::<I>(PURE) && index == 0 {
                for before in 0..*skipped {
                    inner.__item_at(before);
                }
            }
            inner.__item_at(index + *skipped)
        }
        pull(end) {
            if has::<I>(SIMPLE) || (!end.is_folding() && *skipped != 0) {
                return inner.__pull_nth(end, replace(skipped, 0));
            }
            if end.is_folding() {
                end.unless(catch_up(inner, skipped));
            }
            *skipped = 0;
            inner.__pull(end)
        }
        pull_nth(end, n) {
            if skipped.checked_add(n).is_none() {
                end.unless(catch_up(inner, skipped));
            }
            inner.__pull_nth(end, replace(skipped, 0) + n)
        }
        advance(n) {
            let missing = inner.__advance(skipped.saturating_add(n));
            *skipped = missing.saturating_sub(n);
            missing.min(n)
        }
        fold(total, function) {
            if has::<I>(SIMPLE) {
                return fold_items(self, total, function);
            }
            if catch_up(inner, skipped) { I::fold(*inner, total, function) } else { total }
        }
        count { if catch_up(inner, skipped) { I::count(*inner) } else { 0 } }
        last { if catch_up(inner, skipped) { I::last(*inner) } else { None } }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        pull_back(end) {
            end.unless(I::len(inner) > *skipped);
            inner.__pull_back(end)
        }
        pull_nth_back(end, n) {
            let len = <Self as ExactSizeIterator>::len(self);
            end.unless(len != 0);
            let item = inner.__pull_nth_back(end, n.min(len - 1));
            end.unless(n < len);
            item
        }
        advance_back(n) {
            let present = n.min(<Self as ExactSizeIterator>::len(self));
            inner.__advance_back(present);
            n - present
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] {}
}
