//! Which weights are dropped.
//!
//! A block of Philox decides eight of them, with 16 bits each: those that one unit has of a fragment of
//! scores. They are two queries that lie 8 apart, by the keys `2i`, `2i + 1`, `2i + 8` and `2i + 9` of
//! some 16. Stored seeds depend on this, so it must not change.

use cubecl::prelude::*;
use cubecl_random::Philox;

use crate::sequences::Span;

/// The values of 16 bits.
const RANGE: u32 = 1 << 16;

#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dropout {
    philox: Philox,
    /// A weight is dropped if its bits are less than this.
    threshold: u32,
    /// What the others are multiplied by.
    pub scale: f32,
    /// The queries' sizes along those axes.
    heads: u32,
    tokens: u32,
}

impl Dropout {
    /// `philox` has a block for each query of each head.
    pub fn new(probability: f64, philox: Philox, heads: usize, tokens: usize) -> Self {
        let threshold = (probability * f64::from(RANGE)).round() as u32;
        let scale =
            if threshold == RANGE { 0.0 } else { RANGE as f32 / (RANGE - threshold) as f32 };
        Self { philox, threshold, scale, heads: heads as u32, tokens: tokens as u32 }
    }
}

#[cube]
impl Dropout {
    /// The block that decides about a query and a key, and about their seven neighbours.
    pub fn draw(self, queries: Span, head: u32, query: u32, key: u32) -> [u32; 4] {
        let matrix = (queries.batch * self.heads + head) as usize;
        let block = matrix * self.tokens as usize + (queries.start + (query & !8)) as usize;
        self.philox.draw(key / 16 * 4 + key % 8 / 2).bits(block).to_array()
    }

    /// Whether a pair's weight stays. Of the query and the key, only the bits for 8 and 1 count.
    pub fn keeps(self, drawn: [u32; 4], query: u32, key: u32) -> bool {
        let [first, second] = [0, 1].map(|at| select(key & 8 == 0, drawn[at], drawn[at + 2]));
        let word = select(query & 8 == 0, first, second);
        select(key & 1 == 0, word % RANGE, word / RANGE) >= self.threshold
    }
}
