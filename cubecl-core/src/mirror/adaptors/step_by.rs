//! `StepBy`, over its iterator, the step, and whether the next item needs no skipping.

use core::iter::StepBy;

use super::prelude::*;
use crate::mirror::folding::pull_after;

/// The number of items after the last one that a step lands on.
#[cube(mirror)]
fn overhang(len: usize, step: usize, at_item: bool) -> usize {
    len.checked_sub(usize::from(at_item)).map_or(step - 1, |len| len % step)
}

adaptor! {
    [I: Iterator] StepBy<I>, (inner, step, at_item): (I, usize, bool);
    Iterator [] {
        facts {
            keeping(I::CUBE_FACTS, PURE) | when(I::CUBE_FACTS & RANDOM_ACCESS != 0, TRUSTED_LEN)
        }
        size_hint {
            let steps = |len: usize| if *at_item { len.div_ceil(*step) } else { len / *step };
            let (lower, upper) = I::size_hint(inner);
            (steps(lower), upper.map(steps))
        }
        pull(end) {
            if end.is_folding() && !has::<I>(SIMPLE) && replace(at_item, false) {
                return inner.__pull(end.stepping());
            }
            inner.__pull_by(end.stepping(), *step, at_item)
        }
        pull_nth(end, n) {
            if has::<I>(PURE) {
                return pull_after(self, end, n);
            }
            let mut n = n;
            if replace(at_item, false) {
                // Std goes on even if there is no first item.
                let first = I::next(inner);
                if n == 0 {
                    return end.unwrap(first);
                }
                n -= 1;
            }
            // As many whole steps at a time as a `usize` can count.
            let most = usize::MAX / *step;
            loop {
                let steps = n.min(most - 1) + 1;
                let item = inner.__pull_nth(end, steps * *step - 1);
                if n < most {
                    return item;
                }
                n -= steps;
            }
        }
    }
    DoubleEndedIterator [I: DoubleEndedIterator + ExactSizeIterator] {
        pull_back(end) {
            if !has::<I>(SIMPLE) {
                return inner.__pull_nth_back(end, overhang(I::len(inner), *step, *at_item));
            }
            let past_last = end.unwrap(I::len(inner).checked_sub(usize::from(*at_item)));
            inner.__pull_nth_back(end, past_last % *step)
        }
        pull_nth_back(end, n) {
            let overhang = overhang(I::len(inner), *step, *at_item);
            inner.__pull_nth_back(end, n.saturating_mul(*step).saturating_add(overhang))
        }
    }
    ExactSizeIterator [I: ExactSizeIterator] {}
}
