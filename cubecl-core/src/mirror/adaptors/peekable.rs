//! `Peekable`, over its iterator and the answer that it has read ahead, if any.

use core::iter::Peekable;

use super::prelude::*;
use crate::mirror::PartialEq;

type State<I> = (I, Option<Option<<I as core::iter::Iterator>::Item>>);

adaptor! {
    [I: Iterator] Peekable<I>, (inner, ahead): State<I>;
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, FUSED | TRUSTED_LEN) }
        size_hint {
            if let Some(None) = ahead {
                return (0, Some(0));
            }
            let ((lower, upper), held) = (I::size_hint(inner), usize::from(ahead.is_some()));
            (lower.saturating_add(held), upper.and_then(|upper| upper.checked_add(held)))
        }
        pull(end) {
            match ahead.take() {
                Some(item) => end.unwrap(item),
                None => inner.__pull(end),
            }
        }
        pull_nth(end, n) {
            let held = ahead.take().map(|item| end.unwrap(item));
            match held {
                Some(item) if n == 0 => item,
                _ => inner.__pull_nth(end, n - usize::from(held.is_some())),
            }
        }
        fold(total, function) {
            if let Some(item) = *ahead {
                let Some(item) = item else { return total };
                total = function(total, item);
            }
            I::fold(*inner, total, function)
        }
        count {
            if let Some(None) = ahead { 0 } else { usize::from(ahead.is_some()) + I::count(*inner) }
        }
        last { if let Some(None) = ahead { None } else { I::last(*inner).or(ahead.flatten()) } }
    }
    ExactSizeIterator [I: ExactSizeIterator] {}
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

    fn next_if_map<R>(&mut self, map: impl FnOnce(I::Item) -> Result<R, I::Item>) -> Option<R> {
        let kept = match self.next().map(map) {
            Some(Ok(mapped)) => return Some(mapped),
            Some(Err(item)) => Some(item),
            None => None,
        };
        state::<State<I>, _>(self).1 = Some(kept);
        None
    }

    fn next_if_map_mut<R>(&mut self, map: impl FnOnce(&mut I::Item) -> Option<R>) -> Option<R> {
        self.next_if_map(|mut item| map(&mut item).ok_or(item))
    }

    fn next_if_eq<T: ?Sized>(&mut self, expected: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| *item == *expected)
    }
}
