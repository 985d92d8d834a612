//! The sizes of a BERT encoder.

use serde::{Deserialize, Serialize};

/// An encoder's sizes, under the names that its `config.json` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Config {
    /// The number of different tokens.
    pub vocab_size: usize,
    /// The numbers that stand for one token.
    pub hidden_size: usize,
    /// The number of layers.
    pub num_hidden_layers: usize,
    /// The parts into which attention divides `hidden_size`.
    pub num_attention_heads: usize,
    /// The numbers for one token in the middle of a layer's second half.
    pub intermediate_size: usize,
    /// The most tokens in a sentence.
    pub max_position_embeddings: usize,
    /// The number of sentences that a token can be marked as part of.
    pub type_vocab_size: usize,
    /// What layer norm adds to a variance.
    pub layer_norm_eps: f64,
}

impl Config {
    /// That of `all-MiniLM-L6-v2`.
    pub const MINILM_L6: Self = Self {
        vocab_size: 30522,
        hidden_size: 384,
        num_hidden_layers: 6,
        num_attention_heads: 12,
        intermediate_size: 1536,
        max_position_embeddings: 512,
        type_vocab_size: 2,
        layer_norm_eps: 1e-12,
    };
}
