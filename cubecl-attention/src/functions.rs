//! The user's part of the inner loop.

use cubecl::Argument;
use cubecl::prelude::*;

use crate::dual::Dual;

/// A function that changes each score before the softmax.
///
/// Write it with `#[cube(operation(Name: Score))]`, or implement this trait for a `#[cube(launch)]`
/// struct, which can hold scalars and buffers. Those get no gradients.
#[cube]
pub trait Score {
    /// The new score. `score` is the product of a query and a key, times the scale.
    ///
    /// It may be called more than once for a pair, and for pairs that are masked, but never for a
    /// token that its sequence lacks. Negative infinity hides the key.
    fn apply(&self, score: Dual, at: Position) -> Dual;
}

/// A function that says which keys a query sees. It is written as a [`Score`] is.
#[cube]
pub trait Mask {
    /// Whether heads may have different masks. If not, [`Position::head`] is always 0, and the search
    /// for blocks to skip is made once for all heads.
    const VARIES_BY_HEAD: bool = true;

    /// Whether the query sees the key. It must give the same answer each time that it is asked, and
    /// is never asked about a token that its sequence lacks.
    fn apply(&self, at: Position) -> bool;
}

/// A query and a key.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Their sequence, also where sequences are packed.
    pub batch: usize,
    /// The query's head.
    pub head: usize,
    /// The query's index in its sequence.
    pub query: usize,
    /// The key's index in its sequence.
    pub key: usize,
    /// How far the key lies before the query, under the call's [`Alignment`](crate::Alignment). A
    /// causal mask hides the keys at negative distances.
    pub distance: i32,
}

#[cube]
impl Position {
    /// A position with these fields.
    pub fn new(batch: usize, head: usize, query: usize, key: usize, distance: i32) -> Self {
        Self { batch, head, query, key, distance }
    }
}

/// The score function that changes nothing.
#[cube(launch)]
#[derive(Clone, Copy, Debug, Default)]
pub struct NoScore;

#[cube]
impl Score for NoScore {
    fn apply(&self, score: Dual, _at: Position) -> Dual {
        score
    }
}

/// The mask that hides nothing.
#[cube(launch)]
#[derive(Clone, Copy, Debug, Default)]
pub struct NoMask;

#[cube]
impl Mask for NoMask {
    const VARIES_BY_HEAD: bool = false;

    fn apply(&self, _at: Position) -> bool {
        true
    }
}

/// A call's functions as launch arguments, so that the code between has one type parameter for four.
pub(crate) trait Functions {
    type Score: Score + 'static;
    type Mask: Mask + 'static;

    fn score(&self) -> Option<impl Argument<Self::Score>>;

    fn mask(&self) -> Option<impl Argument<Self::Mask>>;
}
