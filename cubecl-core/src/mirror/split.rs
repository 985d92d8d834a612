//! The iterators that cut a slice where a closure says.

use core::slice::{
    ChunkBy, ChunkByMut, RSplit, RSplitMut, RSplitN, RSplitNMut, Split, SplitInclusive,
    SplitInclusiveMut, SplitMut, SplitN, SplitNMut,
};

use super::adaptors::prelude::*;
use super::functions::make;
use super::slice::part;

#[cube(extension = SplitMethods<T>)]
impl<T> [T] {
    fn split<P: FnMut(&T) -> bool>(&self, test: P) -> Split<'_, T, P> {
        make((self, test, true))
    }

    fn split_mut<P: FnMut(&T) -> bool>(&mut self, test: P) -> SplitMut<'_, T, P> {
        make((self, test, true))
    }

    fn rsplit<P: FnMut(&T) -> bool>(&self, test: P) -> RSplit<'_, T, P> {
        make((self, test, true))
    }

    fn rsplit_mut<P: FnMut(&T) -> bool>(&mut self, test: P) -> RSplitMut<'_, T, P> {
        make((self, test, true))
    }

    fn splitn<P: FnMut(&T) -> bool>(&self, n: usize, test: P) -> SplitN<'_, T, P> {
        make(((self, test, n != 0), n))
    }

    fn splitn_mut<P: FnMut(&T) -> bool>(&mut self, n: usize, test: P) -> SplitNMut<'_, T, P> {
        make(self.splitn(n, test))
    }

    fn rsplitn<P: FnMut(&T) -> bool>(&self, n: usize, test: P) -> RSplitN<'_, T, P> {
        make(self.splitn(n, test))
    }

    fn rsplitn_mut<P: FnMut(&T) -> bool>(&mut self, n: usize, test: P) -> RSplitNMut<'_, T, P> {
        make(self.splitn(n, test))
    }

    fn split_inclusive<P: FnMut(&T) -> bool>(&self, test: P) -> SplitInclusive<'_, T, P> {
        make((self, test, !self.is_empty()))
    }

    fn split_inclusive_mut<P: FnMut(&T) -> bool>(
        &mut self,
        test: P,
    ) -> SplitInclusiveMut<'_, T, P> {
        make(self.split_inclusive(test))
    }

    fn chunk_by<P: FnMut(&T, &T) -> bool>(&self, test: P) -> ChunkBy<'_, T, P> {
        make((self, test))
    }

    fn chunk_by_mut<P: FnMut(&T, &T) -> bool>(&mut self, test: P) -> ChunkByMut<'_, T, P> {
        make((self, test))
    }
}

/// The rest of the slice, the test for a separator, and whether there is another piece.
type State<'a, T, P> = (&'a [T], P, bool);

const FACTS: Facts = SOURCE & !(PURE | TRUSTED_LEN);

/// Takes the elements before `index` off the rest, or from the back those from `index` on.
#[cube(mirror)]
fn cut<'a, T>(rest: &mut &'a [T], index: usize, from_back: bool) -> &'a [T] {
    let (front, back) = (part(*rest, ..index), part(*rest, index..));
    *rest = select(from_back, front, back);
    select(from_back, back, front)
}

/// The piece up to the next separator, which is dropped.
#[cube(mirror)]
fn pull_between<'a, T, P: FnMut(&T) -> bool>(
    (rest, test, has_more): &mut State<'a, T, P>,
    end: End,
    from_back: bool,
) -> &'a [T] {
    end.unless(*has_more);
    let mut elements = rest.iter();
    let found = if from_back { elements.rposition(test) } else { elements.position(test) };
    *has_more = found.is_some();
    let Some(index) = found else { return *rest };
    let (front, back) = (part(*rest, ..index), part(*rest, index + 1..));
    *rest = select(from_back, front, back);
    select(from_back, back, front)
}

/// The piece that ends with its separator.
#[cube(mirror)]
fn pull_inclusive<'a, T, P: FnMut(&T) -> bool>(
    (rest, test, has_more): &mut State<'a, T, P>,
    end: End,
    from_back: bool,
) -> &'a [T] {
    end.unless(*has_more);
    let index = if from_back {
        // The last element belongs to the last piece, whatever it is.
        part(*rest, ..rest.len() - 1).iter().rposition(test).map_or(0, |index| index + 1)
    } else {
        rest.iter().position(test).map_or(rest.len(), |index| index + 1)
    };
    let piece = cut(rest, index, from_back);
    *has_more = !rest.is_empty();
    piece
}

/// A slice has at most `extra` more pieces than elements.
macro_rules! splits {
    ($($name:ident $pull:ident from_back: $from_back:literal extra: $extra:literal;)*) => {$(
        adaptor! {
            ['a, T, P: FnMut(&T) -> bool] $name<'a, T, P>, parts: State<'a, T, P>;
            Iterator [] {
                facts { FACTS }
                size_hint { select(parts.2, (1, Some(parts.0.len() + $extra)), (0, Some(0))) }
                pull(end) { make($pull(parts, end, $from_back)) }
            }
            DoubleEndedIterator [] { pull_back(end) { make($pull(parts, end, !$from_back)) } }
        }
    )*};
}

splits! {
    Split pull_between from_back: false extra: 1;
    SplitMut pull_between from_back: false extra: 1;
    RSplit pull_between from_back: true extra: 1;
    RSplitMut pull_between from_back: true extra: 1;
    SplitInclusive pull_inclusive from_back: false extra: 0;
    SplitInclusiveMut pull_inclusive from_back: false extra: 0;
}

/// The last of `left` pieces is all of the rest.
#[cube(mirror)]
fn pull_counted<'a, T, P: FnMut(&T) -> bool>(
    parts: &mut State<'a, T, P>,
    left: &mut usize,
    end: End,
    from_back: bool,
) -> &'a [T] {
    end.unless(parts.2);
    *left -= 1;
    parts.2 = *left != 0;
    if parts.2 { pull_between(parts, End::never(), from_back) } else { parts.0 }
}

macro_rules! counted_splits {
    ($($name:ident from_back: $from_back:literal;)*) => {$(
        adaptor! {
            ['a, T, P: FnMut(&T) -> bool] $name<'a, T, P>, (parts, left): (State<'a, T, P>, usize);
            Iterator [] {
                facts { FACTS }
                size_hint {
                    select(parts.2, (1, Some((parts.0.len() + 1).min(*left))), (0, Some(0)))
                }
                pull(end) { make(pull_counted(parts, left, end, $from_back)) }
            }
        }
    )*};
}

counted_splits! {
    SplitN from_back: false;
    SplitNMut from_back: false;
    RSplitN from_back: true;
    RSplitNMut from_back: true;
}

/// The longest run whose neighbours all pass the test.
#[cube(mirror)]
fn pull_run<'a, T, P: FnMut(&T, &T) -> bool>(
    (rest, test): &mut (&'a [T], P),
    end: End,
    from_back: bool,
) -> &'a [T] {
    end.unless(!rest.is_empty());
    let mut inner = 1..rest.len();
    let is_border = |&index: &usize| !test(part(*rest, index - 1), part(*rest, index));
    let border = if from_back {
        inner.rfind(is_border).unwrap_or(0)
    } else {
        inner.find(is_border).unwrap_or(rest.len())
    };
    cut(rest, border, from_back)
}

macro_rules! runs {
    ($($name:ident)*) => {$(
        adaptor! {
            ['a, T, P: FnMut(&T, &T) -> bool] $name<'a, T, P>, parts: (&'a [T], P);
            Iterator [] {
                facts { FACTS }
                size_hint { (usize::from(!parts.0.is_empty()), Some(parts.0.len())) }
                pull(end) { make(pull_run(parts, end, false)) }
                last { make(attempt(|end| pull_run(parts, end, true))) }
            }
            DoubleEndedIterator [] { pull_back(end) { make(pull_run(parts, end, true)) } }
        }
    )*};
}

runs!(ChunkBy ChunkByMut);
