//! `Chain`. A side that has run out is not asked again, unless it was the last in that direction.

use core::iter::Chain;

use super::prelude::*;

/// Asks a side that is still open, and closes it if it has no answer.
#[cube(mirror)]
fn ask<T>(is_open: &mut bool, question: impl FnOnce() -> Option<T>) -> Option<T> {
    if *is_open && let Some(answer) = question() {
        return Some(answer);
    }
    *is_open = false;
    None
}

/// Skips items of a side that is still open, and closes it if some are missing. Leaves their number
/// in `n`, and says whether the side is still open.
#[cube(mirror)]
fn skip_within(is_open: &mut bool, n: &mut usize, advance: impl FnOnce(usize) -> usize) -> bool {
    if *is_open {
        *n = advance(*n);
        *is_open = *n == 0;
    }
    *is_open
}

adaptor! {
    [A: Iterator, B: Iterator<Item = A::Item>] Chain<A, B>,
    (first, second, in_first, in_second): (A, B, bool, bool);
    Iterator [] {
        facts { keeping(A::CUBE_FACTS & B::CUBE_FACTS, PURE | SIMPLE | FUSED | TRUSTED_LEN) }
        size_hint {
            let a = if *in_first { A::size_hint(first) } else { (0, Some(0)) };
            let b = if *in_second { B::size_hint(second) } else { (0, Some(0)) };
            (a.0.saturating_add(b.0), a.1.zip(b.1).and_then(|(a, b)| a.checked_add(b)))
        }
        pull(end) {
            if *in_first && let Some(item) = end.catch(|end| first.__pull(end)) {
                return item;
            }
            *in_first = false;
            end.unless(*in_second);
            second.__pull(end)
        }
        pull_nth(end, n) {
            let mut n = n;
            skip_within(in_first, &mut n, |n| first.__advance(n));
            ask(in_first, || A::next(first)).unwrap_or_else(|| {
                end.unless(*in_second);
                second.__pull_nth(end, n)
            })
        }
        advance(n) {
            let mut n = n;
            let is_done = skip_within(in_first, &mut n, |n| first.__advance(n));
            if !is_done && *in_second { second.__advance(n) } else { n }
        }
        find(test) {
            ask(in_first, || A::find(first, &mut test))
                .or_else(|| if *in_second { B::find(second, &mut test) } else { None })
        }
        fold(total, function) {
            if *in_first {
                total = A::fold(*first, total, &mut function);
            }
            if *in_second { B::fold(*second, total, function) } else { total }
        }
        count {
            let front = if *in_first { A::count(*first) } else { 0 };
            front + if *in_second { B::count(*second) } else { 0 }
        }
        last {
            let front = if *in_first { A::last(*first) } else { None };
            if *in_second { B::last(*second).or(front) } else { front }
        }
    }
    DoubleEndedIterator [A: DoubleEndedIterator, B: DoubleEndedIterator] {
        pull_back(end) {
            if *in_second && let Some(item) = end.catch(|end| second.__pull_back(end)) {
                return item;
            }
            *in_second = false;
            end.unless(*in_first);
            first.__pull_back(end)
        }
        pull_nth_back(end, n) {
            let mut n = n;
            skip_within(in_second, &mut n, |n| second.__advance_back(n));
            ask(in_second, || B::next_back(second)).unwrap_or_else(|| {
                end.unless(*in_first);
                first.__pull_nth_back(end, n)
            })
        }
        advance_back(n) {
            let mut n = n;
            let is_done = skip_within(in_second, &mut n, |n| second.__advance_back(n));
            if !is_done && *in_first { first.__advance_back(n) } else { n }
        }
        rfind(test) {
            ask(in_second, || B::rfind(second, &mut test))
                .or_else(|| if *in_first { A::rfind(first, &mut test) } else { None })
        }
        rfold(total, function) {
            if *in_second {
                total = B::rfold(*second, total, &mut function);
            }
            if *in_first { A::rfold(*first, total, function) } else { total }
        }
    }
}
