//! `Peekable`, over its iterator and the answer that it has read ahead, if any.

use core::iter::Peekable;

use super::adaptors::adaptor;
use super::end::End;
use super::functions::state;
use super::{Iterator, PartialEq};
use crate::cube;

type State<I> = (I, Option<Option<<I as core::iter::Iterator>::Item>>);

adaptor! {
    [I: Iterator] Peekable<I>, (inner, ahead): State<I>;
    Iterator [] {
        fn pull(end) {
            match ahead.take() {
                Some(item) => end.unwrap(item),
                None => inner.pull(end),
            }
        }
    }
}

#[cube(extension = PeekableMethods<I: Iterator>)]
impl<I: Iterator> Peekable<I> {
    fn peek(&mut self) -> Option<&I::Item> {
        self.peek_mut().map(|item| &*item)
    }

    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        let (inner, ahead) = state::<State<I>, _>(self);
        ahead.get_or_insert_with(|| inner.next()).as_mut()
    }

    fn next_if(&mut self, test: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if self.peek().is_some_and(test) { self.next() } else { None }
    }

    fn next_if_eq(&mut self, expected: &I::Item) -> Option<I::Item>
    where
        I::Item: PartialEq,
    {
        self.next_if(|item| *item == *expected)
    }
}
