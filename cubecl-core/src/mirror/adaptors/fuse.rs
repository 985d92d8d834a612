//! `Fuse`, over its iterator and whether that may still be asked.

use core::iter::Fuse;

use super::prelude::*;

/// Pulls from an open iterator. A jump closes it, unless it says that it is fused.
#[cube(mirror)]
fn guarded<I: Iterator, T>(is_open: &mut bool, end: End, pull: impl FnOnce() -> T) -> T {
    end.unless(replace(is_open, has::<I>(FUSED)));
    let item = pull();
    *is_open = true;
    item
}

adaptor! {
    [I: Iterator] Fuse<I>, (inner, is_open): (I, bool);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, PURE | SIMPLE | TRUSTED_LEN | INDEXED) | FUSED }
        remaining { if has::<I>(FUSED) { I::__remaining(inner) } else { None } }
        size_hint { if *is_open { I::size_hint(inner) } else { (0, Some(0)) } }
        item_at(index) { inner.__item_at(index) }
        pull(end) { guarded::<I, _>(is_open, end, || inner.__pull(end)) }
        pull_nth(end, n) { guarded::<I, _>(is_open, end, || inner.__pull_nth(end, n)) }
        find(test) { attempt(|end| guarded::<I, _>(is_open, end, || end.unwrap(I::find(inner, test)))) }
        fold(total, function) { if *is_open { I::fold(*inner, total, function) } else { total } }
        count { if *is_open { I::count(*inner) } else { 0 } }
        last { if *is_open { I::last(*inner) } else { None } }
    }
    DoubleEndedIterator [I: DoubleEndedIterator] {
        pull_back(end) { guarded::<I, _>(is_open, end, || inner.__pull_back(end)) }
        pull_nth_back(end, n) { guarded::<I, _>(is_open, end, || inner.__pull_nth_back(end, n)) }
        rfind(test) {
            attempt(|end| guarded::<I, _>(is_open, end, || end.unwrap(I::rfind(inner, test))))
        }
        rfold(total, function) { if *is_open { I::rfold(*inner, total, function) } else { total } }
    }
    ExactSizeIterator [I: ExactSizeIterator] { len { if *is_open { I::len(inner) } else { 0 } } }
}
