//! A call without its memory, from which a plan follows.

use core::fmt;

use cubecl_runtime::DType;

/// The bytes in a line of an operand.
pub(crate) const LINE_BYTES: usize = 16;

/// How the queries of all sequences lie in their tensor, or their keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    /// The length of the token axis. With pages, it is what a row of their table can hold.
    pub tokens: usize,
    pub is_packed: bool,
    /// Whether it is packed or has lengths.
    pub is_ragged: bool,
}

impl Extent {
    /// The size of the batch axis, and the slots for tiles of `size` tokens in each entry along it.
    pub fn slots(self, sequences: usize, size: usize) -> (usize, usize) {
        match self.is_packed {
            true => (1, self.tokens / size + sequences),
            false => (sequences, self.tokens.div_ceil(size)),
        }
    }

    /// The tokens that a sequence has room for, on average.
    pub fn mean(self, sequences: usize) -> usize {
        if self.is_packed { self.tokens.div_ceil(sequences.max(1)) } else { self.tokens }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Problem {
    pub dtype: DType,
    pub sequences: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub queries: Extent,
    pub keys: Extent,
    /// The length of a query or a key, and that of a value. Both are padded to whole lines.
    pub dim: usize,
    pub value_dim: usize,
    pub is_paged: bool,
    /// How many keys a query sees before its own place, and how many after it.
    pub window: (Option<usize>, Option<usize>),
    /// Whether there is a mask tensor or a mask function.
    pub has_mask: bool,
    pub mask_varies_by_head: bool,
    /// Whether there is a score function or a bias.
    pub changes_scores: bool,
    pub has_bias: bool,
    pub has_dropout: bool,
    pub is_deterministic: bool,
}

impl Problem {
    /// The heads of queries that share a head of keys.
    pub fn group(&self) -> usize {
        self.heads / self.key_heads.max(1)
    }

    /// The elements in a line of an operand.
    pub fn width(&self) -> usize {
        LINE_BYTES / self.dtype.size()
    }

    /// The most keys that a query of an average sequence may see.
    pub fn reach(&self) -> usize {
        let keys = self.keys.mean(self.sequences);
        match self.window {
            (Some(before), Some(after)) => keys.min(before + after + 1),
            _ => keys,
        }
    }

    /// Whether rows see more and more columns, or fewer and fewer, as under a causal mask.
    pub fn is_triangular(&self) -> bool {
        self.window.0.is_some() != self.window.1.is_some()
    }

    /// How many heads of one group can share a panel of `rows`, and so read their keys once.
    pub fn heads_in_panel(&self, rows: usize) -> usize {
        // The survey has a row for each head, and dropout's blocks span rows of one head.
        if self.mask_varies_by_head || self.has_dropout || self.queries.mean(self.sequences) >= rows
        {
            return 1;
        }
        (1..=rows.min(self.group())).rfind(|&heads| self.group().is_multiple_of(heads)).unwrap_or(1)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, heads, dim, value_dim, queries, keys, .. } = self;
        write!(
            f,
            "{dtype} attention of {} queries to {} keys, with {heads} heads of {dim} and {value_dim}",
            queries.tokens, keys.tokens
        )
    }
}
