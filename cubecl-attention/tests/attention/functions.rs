//! Score and mask functions. Each kind is one type, as each pair of types builds all kernels again.

use cubecl::attention::{Dual, Mask, Position, Score};
use cubecl::prelude::*;

const CAP: f32 = 2.0;

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    SoftCap,
    Alibi,
    /// Negative infinity for a third of the pairs, and for all of each seventh query.
    Hide,
    /// Depends on each field of the position, and panics for a token that the sequence lacks.
    Stamp,
    /// Panics in the blocks that [`Pattern::Ends`] hides, and that a window of 32 does.
    Wary,
}

#[cube(launch)]
pub struct Changer<'a> {
    pub slopes: &'a [f32],
    /// The queries and the keys of each sequence.
    pub lengths: &'a [u32],
    #[comptime]
    pub change: Change,
}

#[cube]
fn stamp(at: Position) -> f32 {
    ((at.batch * 5 + at.head * 3 + at.query * 2 + at.key * 7) % 11) as f32 / 8.0
}

#[cube]
fn is_hidden(at: Position) -> bool {
    (at.query + at.key) % 3 == 1 || at.query % 7 == 5
}

#[cube]
impl Score for Changer<'_> {
    fn apply(&self, score: Dual, at: Position) -> Dual {
        match self.change {
            Change::SoftCap => (score / CAP).tanh() * CAP,
            Change::Alibi => score - self.slopes[at.head] * at.distance.abs() as f32,
            Change::Hide => {
                if is_hidden(at) {
                    Dual::constant(f32::NEG_INFINITY)
                } else {
                    score
                }
            }
            Change::Stamp => {
                let (queries, keys) = (self.lengths[2 * at.batch], self.lengths[2 * at.batch + 1]);
                assert!(at.query < queries as usize && at.key < keys as usize, "no such token");
                score * (stamp(at) - 0.5) + (at.distance & 3) as f32 / 4.0
            }
            Change::Wary => {
                assert!(at.key < 256 || at.key >= 512, "a hidden block was visited");
                score
            }
        }
    }
}

pub fn slope(head: usize) -> f32 {
    0.25 / (1 + head) as f32
}

impl Change {
    /// The new score, and its derivative by the old one.
    pub fn reference(self, score: f64, at: Position) -> (f64, f64) {
        match self {
            Self::SoftCap => {
                let tanh = (score / f64::from(CAP)).tanh();
                (tanh * f64::from(CAP), 1.0 - tanh * tanh)
            }
            Self::Alibi => (score - f64::from(slope(at.head)) * f64::from(at.distance.abs()), 1.0),
            Self::Hide if is_hidden(at) => (f64::NEG_INFINITY, 0.0),
            Self::Hide | Self::Wary => (score, 1.0),
            Self::Stamp => {
                let factor = f64::from(stamp(at)) - 0.5;
                (score * factor + f64::from(at.distance & 3) / 4.0, factor)
            }
        }
    }
}

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// A token sees those of its own document.
    Documents,
    /// The first keys and a window, with a hole between them.
    Sinks,
    /// Squares of 64 by 64 that each head and sequence shows, hides or sieves differently.
    PerHead,
    /// All but the keys from 250 to 519.
    Ends,
    /// A few keys here and there, most of them far from each other.
    Islands,
}

#[cube(launch)]
pub struct Masker<'a, const VARIES: bool> {
    pub documents: &'a [u32],
    #[comptime]
    pub pattern: Pattern,
}

#[cube]
impl Pattern {
    pub fn shows(self, documents: &[u32], at: Position) -> bool {
        match self {
            Self::Documents => documents[at.query] == documents[at.key],
            Self::Sinks => at.key < 3 || (at.distance >= 0 && at.distance < 20),
            Self::PerHead => {
                let kind = (at.query / 64 + at.key / 64 + at.head + 2 * at.batch) % 3;
                kind == 0 || (kind == 1 && (at.query + 2 * at.key) % 5 < 2)
            }
            Self::Ends => at.key < 250 || at.key >= 520,
            Self::Islands => at.key % 8191 < 2 || at.key / 160 == 150,
        }
    }
}

#[cube]
impl<const VARIES: bool> Mask for Masker<'_, VARIES> {
    const VARIES_BY_HEAD: bool = VARIES;

    fn apply(&self, at: Position) -> bool {
        assert!(VARIES || at.head == 0, "a mask for all heads was asked about one");
        self.pattern.shows(self.documents, at)
    }
}
