//! `Take`, over its iterator and the number of items that it may still give.

use core::iter::Take;

use super::prelude::*;

/// Drops what lies past the last item in one call of `nth_back`. False if no item can be left.
#[cube(mirror)]
fn trim<I: DoubleEndedIterator + ExactSizeIterator>(inner: &mut I, left: usize) -> bool {
    let len = I::len(inner);
    left != 0 && (len <= left || I::nth_back(inner, len - left - 1).is_some())
}

adaptor! {
    [I: Iterator] Take<I>, (inner, left): (I, usize);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, PURE | FUSED | TRUSTED_LEN) }
        remaining { I::__remaining(inner).map(|count| count.min(*left)) }
        size_hint {
            let (lower, upper) = I::size_hint(inner);
            (lower.min(*left), Some(upper.map_or(*left, |upper| upper.min(*left))))
        }
        pull(end) {
            end.unless(*left != 0);
            // `next` counts a call that gives nothing, and a fold does not.
            if end.is_folding() && !has::<I>(SIMPLE) {
                let item = inner.__pull(end);
                *left -= 1;
                return item;
            }
            *left -= 1;
            inner.__pull(end)
        }
        pull_nth(end, n) {
            end.unless(*left != 0);
            let reached = n.min(*left - 1);
            *left -= reached + 1;
            let item = inner.__pull_nth(end, reached);
            end.unless(reached == n);
            item
        }
        advance(n) {
            let allowed = n.min(*left);
            let passed = allowed - inner.__advance(allowed);
            *left -= passed;
            n - passed
        }
        fold(total, function) {
            // By position, std never starts on a `skip` that has nothing to give.
            if has::<I>(RANDOM_ACCESS) && !has::<I>(SIMPLE) && I::size_hint(inner).0 == 0 {
                return total;
            }
            fold_items(self, total, function)
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        pull_back(end) {
            if end.is_folding() && !has::<I>(SIMPLE) {
                end.unless(trim(inner, *left));
                return inner.__pull_back(end);
            }
            end.unless(*left != 0);
            let excess = I::len(inner).saturating_sub(*left);
            *left -= 1;
            inner.__pull_nth_back(end, excess)
        }
        pull_nth_back(end, n) {
            // Asked for too much, std uses up the whole of the iterator.
            let (len, is_inside) = (I::len(inner), n < *left);
            end.unless(is_inside | (len != 0));
            let passed = select(is_inside, len.saturating_sub(*left).wrapping_add(n), len.wrapping_sub(1));
            *left -= select(is_inside, n.wrapping_add(1), 0);
            let item = inner.__pull_nth_back(end, passed);
            end.unless(is_inside);
            item
        }
        advance_back(n) {
            let excess = I::len(inner).saturating_sub(*left);
            let wanted = excess.saturating_add(n);
            let passed = wanted - inner.__advance_back(wanted) - excess;
            *left -= passed;
            n - passed
        }
        rfold(total, function) {
            if trim(inner, *left) { I::rfold(*inner, total, function) } else { total }
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] {}
}
