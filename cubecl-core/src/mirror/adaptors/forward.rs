//! `&mut I` and `Rev`, which hand each call on.

use core::iter::Rev;

use super::prelude::*;

#[cube(mirror)]
impl<I: Iterator> Iterator for &mut I {
    const CUBE_FACTS: Facts = keeping(I::CUBE_FACTS, FUSED | ONE_SHOT | TRUSTED_LEN);

    fn size_hint(&self) -> (usize, Option<usize>) {
        I::size_hint(*self)
    }

    fn __pull(&mut self, end: End) -> I::Item {
        I::__pull(*self, end)
    }

    fn __pull_nth(&mut self, end: End, n: usize) -> I::Item {
        end.unwrap(I::nth(*self, n))
    }

    fn __advance(&mut self, n: usize) -> usize {
        I::__advance(*self, n)
    }
}

#[cube(mirror)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn __pull_back(&mut self, end: End) -> I::Item {
        I::__pull_back(*self, end)
    }

    fn __pull_nth_back(&mut self, end: End, n: usize) -> I::Item {
        end.unwrap(I::nth_back(*self, n))
    }

    fn __advance_back(&mut self, n: usize) -> usize {
        I::__advance_back(*self, n)
    }
}

#[cube(mirror)]
impl<I: ExactSizeIterator> ExactSizeIterator for &mut I {
    fn len(&self) -> usize {
        I::len(*self)
    }
}

adaptor! {
    [I: DoubleEndedIterator] Rev<I>, (inner,): (I,);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, PURE | SIMPLE | FUSED | TRUSTED_LEN) }
        remaining { I::__remaining(inner) }
        size_hint { I::size_hint(inner) }
        pull(end) { inner.__pull_back(end) }
        pull_nth(end, n) { inner.__pull_nth_back(end, n) }
        advance(n) { inner.__advance_back(n) }
        find(test) { I::rfind(inner, test) }
        fold(total, function) { I::rfold(*inner, total, function) }
    }
    DoubleEndedIterator [] {
        pull_back(end) { inner.__pull(end) }
        pull_nth_back(end, n) { inner.__pull_nth(end, n) }
        advance_back(n) { inner.__advance(n) }
        rfind(test) { I::find(inner, test) }
        rfold(total, function) { I::fold(*inner, total, function) }
    }
    ExactSizeIterator [I: ExactSizeIterator] { len { I::len(inner) } }
}
