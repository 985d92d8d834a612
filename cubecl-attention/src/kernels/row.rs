//! The rules and the online softmax, for kernels whose units hold scores as plain numbers.

use cubecl::prelude::*;

use crate::denominators::Denominator;
use crate::functions::{Mask, Score};
use crate::rules::Rules;
use crate::sweep::Panel;

/// One row of a panel. Its pairs may be asked about only in a block that the panel visits.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub panel: Panel,
    /// Its index in the sequence.
    pub token: u32,
    pub head: u32,
}

#[cube]
impl Row {
    /// The index of its first line in a tensor, and whether the sequence has this token.
    pub fn locate<T: Numeric>(self, tensor: &Tensor<Line<T>>) -> (usize, bool) {
        let span = self.panel.rows();
        (span.line(tensor, self.head, self.token), self.token < span.len)
    }

    /// A pair's logit, and its derivative by the scaled product.
    pub fn logit<S: Score, M: Mask>(
        self,
        rules: &Rules<'_, S, M>,
        column: u32,
        product: f32,
    ) -> (f32, f32) {
        let at = self.panel.position(self.head, self.token, column);
        rules.logit(self.panel.sequence, at, product)
    }

    /// Whether the sequence has a pair, and the window and the masks show it.
    pub fn sees<S: Score, M: Mask>(self, rules: &Rules<'_, S, M>, column: u32) -> bool {
        let at = self.panel.position(self.head, self.token, column);
        self.panel.sees(self.token, column) & rules.shows(self.panel.sequence, at)
    }

    /// A bit for each of up to 32 columns, which is set if dropout keeps that weight.
    pub fn kept<S: Score, M: Mask>(
        self,
        rules: &Rules<'_, S, M>,
        count: usize,
        column: impl Fn(usize) -> u32,
    ) -> u32 {
        let Some(dropout) = rules.dropout else { return u32::MAX };
        let mut bits = 0u32;
        // Philox is too long to unroll.
        for index in 0..count {
            let (query, key) = match self.panel.is_transposed {
                true => (column(index), self.token),
                false => (self.token, column(index)),
            };
            let drawn = dropout.draw(self.panel.sequence.queries, self.head, query, key);
            bits |= u32::from(dropout.keeps(drawn, query, key)) << index as u32;
        }
        bits
    }

    /// Stores one of its `lines` of a result, `entries` further along the batch axis.
    pub fn store<O: Numeric>(
        self,
        (output, entries): (&mut Tensor<Line<O>>, u32),
        (line, lines): (usize, usize),
        values: Line<f32>,
    ) {
        let mut span = self.panel.rows();
        span.batch += entries;
        let index = span.line(output, self.head, self.token) + line;
        if (self.token < span.room) & (line < lines) & (index < output.len()) {
            output[index] = values.cast();
        }
    }

    /// Stores its denominator likewise, if that is wanted.
    pub fn store_denominator(
        self,
        (tensor, entries): (&mut Option<&mut Tensor<f32>>, u32),
        denominator: Denominator,
    ) {
        let Some(tensor) = tensor else { return };
        let mut span = self.panel.rows();
        span.batch += entries;
        denominator.store(tensor, span, self.head, self.token);
    }
}

/// The greater of two logits. `max` takes four instructions on wgpu in order to pass over a NaN, whose
/// weight spoils the row anyway.
#[cube]
pub(crate) fn greater(a: f32, b: f32) -> f32 {
    select(a < b, b, a)
}

/// The online softmax of one row.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct RowSoftmax {
    /// The logit whose weight is 1.
    pub max: f32,
    /// The unit's share of the sum of weights.
    pub sum: f32,
}

#[cube]
impl RowSoftmax {
    pub fn new() -> Self {
        Self { max: f32::NEG_INFINITY, sum: 0.0 }
    }

    /// Moves to a block's greatest logit, if its weight would pass `2^slack`. It gives the factor by which
    /// the earlier weights shrink, which is 1 if there are none.
    pub fn raise<S: Score, M: Mask>(
        &mut self,
        rules: &Rules<'_, S, M>,
        max: f32,
        slack: f32,
    ) -> f32 {
        let is_first = self.max == f32::NEG_INFINITY;
        let growth = select(is_first, 0.0, (max - self.max) * rules.factor());
        let shrink = select(growth > slack, (-growth).exp2(), 1.0);
        self.max = select(is_first | (growth > slack), max, self.max);
        self.sum *= shrink;
        shrink
    }

    /// A logit's weight, which is added to the sum.
    pub fn absorb<S: Score, M: Mask>(&mut self, rules: &Rules<'_, S, M>, logit: f32) -> f32 {
        // A row that has seen nothing must not subtract infinity from itself.
        let origin = select(self.max == f32::NEG_INFINITY, 0.0, self.max);
        let weight = ((logit - origin) * rules.factor()).exp2();
        self.sum += weight;
        weight
    }
}
