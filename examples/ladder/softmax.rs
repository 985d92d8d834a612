//! The online softmax of steps 7 and 8, which sees a row of scores one block at a time.

use core::array;
use core::f32::consts::LOG2_E;

use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::tiles::rows;
use cubecl::wgmma::Accumulator;

use crate::attention::{DIM, KEYS};

/// The weights of a block of keys, for a plane's 16 queries.
pub type Weights = [Fragment<f32>; KEYS / 16];

/// What a unit knows so far of its two rows.
#[cube]
pub struct Softmax {
    /// The greatest score. Weights are relative to it, so that none overflows.
    max: [f32; 2],
    /// The sum of the weights in this unit's columns.
    total: [f32; 2],
}

#[cube]
impl Softmax {
    pub fn new() -> Self {
        Self { max: [f32::NEG_INFINITY; 2], total: [0.0; 2] }
    }

    /// Gives a block's weights, and the factors by which a new maximum shrinks all earlier ones.
    pub fn absorb(&mut self, scores: &Accumulator<f32>) -> (Weights, [f32; 2]) {
        // The hardware's exponential is to base 2.
        let scale = LOG2_E / (DIM as f32).sqrt();
        let mut max = self.max;
        #[unroll]
        for index in 0..KEYS / 16 {
            max = rows::fold(max, scores.fragment(index), |x, y| x.max(y));
        }
        let max = rows::reduce(max, |x, y| x.max(y));
        let shrink = [0, 1].map(|row| ((self.max[row] - max[row]) * scale).exp2());

        let offsets = rows::from_rows(max.map(|max| -max * scale));
        let weigh = |score: f32, offset: f32| score.mul_add(scale, offset).exp2();
        let weights: Weights = array::from_fn(|at| rows::zip(scores.fragment(at), offsets, weigh));
        let mut total = [0, 1].map(|row| self.total[row] * shrink[row]);
        #[unroll]
        for index in 0..KEYS / 16 {
            total = rows::fold(total, weights[index], |x, y| x + y);
        }
        *self = Self { max, total };
        (weights, shrink)
    }

    /// After the last block, the factors that make each row's weights add up to 1.
    pub fn normalizers(&self) -> [f32; 2] {
        rows::reduce(self.total, |x, y| x + y).map(|total| 1.0 / total)
    }
}

/// Rounds weights to the left operand of a product. They stay in the same units' registers.
#[cube]
pub fn as_operand(weights: Weights) -> [Left<bf16>; KEYS / 16] {
    weights.map(|fragment| Left::from_fragment(fragment.cast::<bf16>()))
}

/// Multiplies each of the unit's two rows by its factor.
#[cube]
pub fn scale_rows(sums: &mut Accumulator<f32>, factors: [f32; 2]) {
    #[unroll]
    for index in 0..sums.columns() / 16 {
        let scaled = rows::zip(sums.fragment(index), rows::from_rows(factors), |x, y| x * y);
        sums.set_fragment(index, scaled);
    }
}
