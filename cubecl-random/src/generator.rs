//! The host's state.

use cubecl::Counter;

use crate::Philox;

/// A seed, and how many of its blocks of 128 bits have been used.
///
/// Each call that succeeds moves the offset past the blocks that it takes, so later calls give other
/// values. A clone gives the same values again. A call inside a recording moves the offset at each
/// replay instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Generator {
    seed: u64,
    offset: Counter,
}

impl Generator {
    /// A generator at offset 0. Different seeds give independent values.
    pub fn new(seed: u64) -> Self {
        Self { seed, offset: Counter::new(0) }
    }

    /// The generator at another offset, to resume a run or to make one part of a larger tensor.
    #[must_use]
    pub fn with_offset(self, offset: u64) -> Self {
        Self { offset: Counter::new(offset), ..self }
    }

    /// The seed.
    pub const fn seed(&self) -> u64 {
        self.seed
    }

    /// The number of the next block. It wraps at 2^64.
    pub fn offset(&self) -> u64 {
        self.offset.get()
    }

    /// Takes the next `blocks` blocks, as the argument for a kernel that numbers them from 0.
    pub fn reserve(&mut self, blocks: usize) -> Philox {
        Philox::new(self.seed, self.offset.advance(blocks as u64))
    }
}
