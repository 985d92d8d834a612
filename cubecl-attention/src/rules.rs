//! What becomes of the product of one query and one key.
//!
//! It turns into a *logit*, which the softmax takes. If the scale is all that applies, the logit is the
//! product itself, and the scale is folded into the exponential's own multiplication.

use core::f32::consts::LOG2_E;

use cubecl::prelude::*;

use crate::denominators::Denominator;
use crate::dropout::Dropout;
use crate::dual::Dual;
use crate::functions::{Mask, Position, Score};
use crate::sequences::{Sequence, Sequences};

/// A bias tensor, of which one field is set.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Bias<'a> {
    pub single: Option<&'a Tensor<f32>>,
    pub half: Option<&'a Tensor<f16>>,
    pub brain: Option<&'a Tensor<bf16>>,
}

/// All that a call asks for, but for its operands.
#[cube(launch)]
pub(crate) struct Rules<'a, S: Score, M: Mask> {
    pub sequences: Sequences<'a>,
    /// The heads of queries, and how many of them share a head of keys.
    pub heads: u32,
    pub group: u32,
    pub scale: f32,
    #[comptime]
    pub folds_scale: bool,
    pub score: Option<S>,
    pub bias: Option<Bias<'a>>,
    pub mask: Option<M>,
    pub mask_tensor: Option<&'a Tensor<bool>>,
    pub dropout: Option<Dropout>,
}

/// A pair's element of a tensor of `[batch, heads, queries, keys]`. It cannot panic.
#[cube]
fn element<T: Element>(tensor: &Tensor<T>, sequence: Sequence, at: Position, none: T) -> T {
    let row = sequence.queries.index(tensor, at.head as u32, at.query as u32);
    let index = row + (sequence.keys.start as usize + at.key) * tensor.stride(3);
    tensor.get(index).copied().unwrap_or(none)
}

/// The user's code does not inherit the kernel's math mode.
#[cube(strict_math)]
impl<S: Score, M: Mask> Rules<'_, S, M> {
    /// A pair's logit, and its derivative by the scaled product.
    pub fn logit(&self, sequence: Sequence, at: Position, product: f32) -> (f32, f32) {
        if self.folds_scale {
            return (product, 1.0);
        }
        let mut score = Dual::variable(product * self.scale);
        if let Some(function) = &self.score {
            score = function.apply(score, at);
        }
        let Some(Bias { single, half, brain }) = self.bias else {
            return (score.value(), score.derivative());
        };
        let bias = match (single, half, brain) {
            (Some(bias), _, _) => element(bias, sequence, at, 0.0),
            (_, Some(bias), _) => element(bias, sequence, at, f16::ZERO).to_f32(),
            _ => element(brain.unwrap(), sequence, at, bf16::ZERO).to_f32(),
        };
        (score.value() + bias, score.derivative())
    }

    /// Whether the masks show a pair. The window is not asked.
    pub fn shows(&self, sequence: Sequence, at: Position) -> bool {
        let head = if M::VARIES_BY_HEAD { at.head } else { 0 };
        self.mask.as_ref().is_none_or(|mask| mask.apply(Position { head, ..at }))
            & self.mask_tensor.is_none_or(|mask| element(mask, sequence, at, false))
    }
}

#[cube]
impl<S: Score, M: Mask> Rules<'_, S, M> {
    /// Whether [`Rules::shows`] can be false. It is a comptime value.
    pub fn has_masks(&self) -> bool {
        self.mask.is_some() || self.mask_tensor.is_some()
    }

    /// The head of keys and values that a head of queries reads.
    pub fn key_head(&self, head: u32) -> u32 {
        head / self.group.max(1)
    }

    /// What turns a logit into a score.
    pub fn unit(&self) -> f32 {
        if self.folds_scale { self.scale } else { 1.0 }
    }

    /// What turns a logit into the exponent of a power of two.
    pub fn factor(&self) -> f32 {
        self.unit() * LOG2_E
    }

    /// What the weights that dropout keeps are multiplied by.
    pub fn kept_scale(&self) -> f32 {
        self.dropout.map_or(1.0, |dropout| dropout.scale)
    }

    /// For a row with this greatest logit, and this sum of weights relative to it: what its weighted
    /// values are multiplied by, and its denominator.
    pub fn finish(&self, max: f32, sum: f32) -> (f32, Denominator) {
        let denominator = Denominator { max, sum, unit: self.unit() };
        (self.kept_scale() * denominator.inverse(), denominator)
    }

    /// A pair's final weight before dropout, as the backward pass finds it again. The logit is taken
    /// from its query's [origin](crate::statistics).
    pub fn weight(&self, logit: f32, offset: f32) -> f32 {
        logit.mul_add(self.factor(), offset).exp2()
    }
}
