//! The online softmax of the rows that a plane holds in fragments.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl_tiles::rows;

use super::fragments::OwnRows;
use crate::functions::{Mask, Score};
use crate::rules::Rules;
use crate::sequences::Span;

/// From this exponent on, `logit × factor - max × factor` is too coarse as one fused operation.
const COARSE: f32 = 1024.0;

/// The greatest logit so far of a unit's two rows, and the unit's share of their sums of weights.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Softmax {
    max: [f32; 2],
    sum: [f32; 2],
}

#[cube]
impl Softmax {
    pub fn new() -> Self {
        Self { max: [f32::NEG_INFINITY; 2], sum: [0.0; 2] }
    }

    /// Turns a block's logits into weights relative to the new maximum. It also gives the factors by which
    /// the earlier weights shrink. The plane calls it together.
    pub fn absorb<S: Score, M: Mask, const F: usize>(
        &mut self,
        rules: &Rules<'_, S, M>,
        mut logits: [Fragment<f32>; F],
    ) -> ([Fragment<f32>; F], [f32; 2]) {
        let (old, factor) = (self.max, rules.factor());
        #[unroll]
        for index in 0..F {
            self.max = rows::fold(self.max, logits[index], f32::max);
        }
        self.max = rows::reduce(self.max, f32::max);
        // A row that has seen nothing must not subtract infinity from itself.
        let origin = self.max.map(|max| select(max == f32::NEG_INFINITY, 0.0, max));
        let shrink = [0, 1].map(|row| ((old[row] - origin[row]) * factor).exp2());

        let mut offsets = origin.map(|origin| -origin * factor);
        if !rules.folds_scale || offsets[0].abs().max(offsets[1].abs()) > COARSE {
            let origin = rows::from_rows(origin);
            logits = logits.map(|it| rows::zip(it, origin, |logit, origin| logit - origin));
            offsets = [0.0; 2];
        }
        let weights = logits.map(|it| {
            rows::zip(it, rows::from_rows(offsets), |logit, offset| {
                logit.mul_add(factor, offset).exp2()
            })
        });
        self.sum = [0, 1].map(|row| self.sum[row] * shrink[row]);
        #[unroll]
        for index in 0..F {
            self.sum = rows::fold(self.sum, weights[index], |sum, weight| sum + weight);
        }
        (weights, shrink)
    }

    /// Stores each row's denominator, `entries` further along the batch axis, and gives what its weighted
    /// values are multiplied by. The plane calls it together.
    pub fn finish<S: Score, M: Mask>(
        self,
        rules: &Rules<'_, S, M>,
        own: OwnRows,
        (denominators, entries): (&mut Option<&mut Tensor<f32>>, u32),
    ) -> [f32; 2] {
        let sums = rows::reduce(self.sum, |a, b| a + b);
        [0, 1].map(|half| {
            let (factor, denominator) = rules.finish(self.max[half], sums[half]);
            if let Some(tensor) = denominators {
                // The units that share a row each write one number.
                let span = Span { batch: own.panel.rows().batch + entries, ..own.panel.rows() };
                denominator.store_one(
                    UNIT_POS as usize % 4,
                    tensor,
                    (span, own.heads[half], own.tokens[half]),
                );
            }
            factor
        })
    }
}
