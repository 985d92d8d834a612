//! A call, described without its data.

use cubecl::DType;
use cubecl::attention::Alignment;

use crate::functions::{Change, Pattern};
use crate::inputs::Inputs;
use crate::storage::Order;

/// The queries of all sequences, or their keys.
#[derive(Clone, Debug)]
pub struct Side {
    /// The length of the token axis. With pages, a row of the table has room for at least these.
    pub tokens: usize,
    pub offsets: Option<Vec<usize>>,
    pub lengths: Option<Vec<usize>>,
}

/// Where a sequence's tokens start along the batch and token axes, and how many it has.
#[derive(Clone, Copy)]
pub struct Span {
    pub batch: usize,
    pub start: usize,
    pub len: usize,
}

impl Side {
    pub fn dense(tokens: usize) -> Self {
        Self { tokens, offsets: None, lengths: None }
    }

    pub fn padded(tokens: usize, lengths: &[usize]) -> Self {
        Self { lengths: Some(lengths.into()), ..Self::dense(tokens) }
    }

    /// Sequences of these sizes in one batch entry, and then some padding.
    pub fn packed(sizes: &[usize], padding: usize) -> Self {
        let offsets = Vec::from_iter((0..=sizes.len()).map(|end| sizes[..end].iter().sum()));
        Self { tokens: offsets[sizes.len()] + padding, offsets: Some(offsets), lengths: None }
    }

    pub fn span(&self, sequence: usize) -> Span {
        let (batch, start, room) = match &self.offsets {
            Some(offsets) => (0, offsets[sequence], offsets[sequence + 1] - offsets[sequence]),
            None => (sequence, 0, self.tokens),
        };
        Span { batch, start, len: self.lengths.as_ref().map_or(room, |it| it[sequence]) }
    }
}

/// The axes of `[batch, heads, queries, keys]` along which a mask or a bias varies.
pub type Axes = [bool; 4];

pub const ALL_AXES: Axes = [true; 4];

#[derive(Clone, Debug)]
pub struct Case {
    pub dtype: DType,
    pub sequences: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub queries: Side,
    pub keys: Side,
    pub dim: usize,
    pub value_dim: usize,
    /// Of the queries, keys, values and output. An operand's gradient takes the next in the list.
    pub orders: [Order; 4],
    pub scale: Option<f32>,
    pub is_causal: bool,
    pub window: Option<(usize, usize)>,
    pub alignment: Alignment,
    pub page_size: Option<usize>,
    pub mask: Option<Axes>,
    pub bias: Option<(DType, Axes)>,
    pub dropout: Option<f64>,
    pub change: Option<Change>,
    pub pattern: Option<Pattern>,
    pub is_deterministic: bool,
    pub has_backward: bool,
    /// Whether the backward pass gets what a forward pass kept, and not the reference's log-sum-exp.
    pub is_chained: bool,
    /// Whether queries and keys are small integers, whose products are not rounded.
    pub is_exact: bool,
    /// Changes the seeded data.
    pub edit: Option<fn(&mut Inputs)>,
    pub seed: u64,
}

impl Case {
    /// One head of one sequence.
    pub fn new(dtype: DType, [queries, keys, dim]: [usize; 3]) -> Self {
        Self {
            dtype,
            sequences: 1,
            heads: 1,
            key_heads: 1,
            queries: Side::dense(queries),
            keys: Side::dense(keys),
            dim,
            value_dim: dim,
            orders: [Order::Contiguous; 4],
            scale: None,
            is_causal: false,
            window: None,
            alignment: Alignment::End,
            page_size: None,
            mask: None,
            bias: None,
            dropout: None,
            change: None,
            pattern: None,
            is_deterministic: false,
            has_backward: true,
            is_chained: false,
            is_exact: false,
            edit: None,
            seed: 0,
        }
    }

    /// One head of each sequence that the sides have.
    pub fn ragged(dtype: DType, queries: Side, keys: Side, dim: usize) -> Self {
        let count = |side: &Side| {
            side.offsets.as_ref().map(|it| it.len() - 1).or(side.lengths.as_ref().map(Vec::len))
        };
        let sequences = count(&queries).or(count(&keys)).expect("one side is ragged");
        Self { sequences, queries, keys, ..Self::new(dtype, [0, 0, dim]) }
    }

    pub fn causal(self) -> Self {
        Self { is_causal: true, ..self }
    }

    pub fn heads(self, heads: usize, key_heads: usize) -> Self {
        Self { heads, key_heads, ..self }
    }

    /// Of the queries, keys, values and output, as they are without pages.
    pub fn shapes(&self) -> [[usize; 4]; 4] {
        let shape = |side: &Side, heads, dim| {
            [if side.offsets.is_some() { 1 } else { self.sequences }, heads, side.tokens, dim]
        };
        [
            shape(&self.queries, self.heads, self.dim),
            shape(&self.keys, self.key_heads, self.dim),
            shape(&self.keys, self.key_heads, self.value_dim),
            shape(&self.queries, self.heads, self.value_dim),
        ]
    }

    /// The shape of a mask or a bias.
    pub fn pairs(&self, axes: Axes) -> [usize; 4] {
        let mut shape = self.shapes()[0];
        shape[3] = self.keys.tokens.next_multiple_of(self.page_size.unwrap_or(1));
        std::array::from_fn(|axis| if axes[axis] { shape[axis] } else { 1 })
    }
}
