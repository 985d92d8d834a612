//! The rules, applied to the fragments in which a plane holds 16 rows of a block.

use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::wgmma::Accumulator;
use cubecl_tiles::rows;

use super::row::Row;
use crate::functions::{Mask, Position, Score};
use crate::rules::Rules;
use crate::statistics::Statistic;
use crate::sweep::{Block, Panel};

/// The two rows that a unit has of a plane's 16.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct OwnRows {
    pub panel: Panel,
    /// Their indices in the sequence, and their heads of queries.
    pub tokens: [u32; 2],
    pub heads: [u32; 2],
}

/// A block, with a bit for each value that the masks show in each of a unit's rows.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Visible {
    block: Block,
    rows: [u32; 2],
}

#[cube]
fn bit(fragment: usize, index: usize) -> u32 {
    (4 * fragment + index / 4 * 2 + index % 2) as u32
}

/// A block's weights in the backward pass.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Weights<const F: usize> {
    plain: [Fragment<f32>; F],
    /// Those times the derivative of the score function, if there is one.
    sloped: Option<[Fragment<f32>; F]>,
}

/// Makes left operands of a block.
#[cube]
pub(crate) fn narrow<T: Numeric, const F: usize>(block: [Fragment<f32>; F]) -> [Left<T>; F] {
    block.map(|fragment| Left::from_fragment(fragment.cast::<T>()))
}

/// Multiplies each of the unit's rows by a factor.
#[cube]
pub(crate) fn scaled(fragment: Fragment<f32>, factors: [f32; 2]) -> Fragment<f32> {
    rows::zip(fragment, rows::from_rows(factors), |value, factor| value * factor)
}

/// Replaces each fragment of a warpgroup's sums with `fragment(sums, index)`.
#[cube]
pub(crate) fn set_sums(
    sums: &mut Accumulator<f32>,
    fragment: impl Fn(&Accumulator<f32>, usize) -> Fragment<f32>,
) {
    #[unroll]
    for index in 0..sums.columns() / 16 {
        let new = fragment(sums, index);
        sums.set_fragment(index, new);
    }
}

/// A value's column in a block, from the unit's first column on, which makes it a constant.
#[cube]
fn column_step(fragment: usize, index: usize) -> u32 {
    (16 * fragment + index / 4 * 8 + index % 2) as u32
}

#[cube]
fn first_column(block: Block) -> u32 {
    block.left + rows::own_columns()[0] as u32
}

#[cube]
impl OwnRows {
    /// Those of a plane whose rows are one head's tokens, from `top` on in the panel.
    pub fn new(panel: Panel, head: u32, top: usize) -> Self {
        Self {
            panel,
            tokens: rows::own_rows().map(|row| panel.top + (top + row) as u32),
            heads: [head; 2],
        }
    }

    /// The first or the second.
    pub fn row(self, half: usize) -> Row {
        Row { panel: self.panel, token: self.tokens[half], head: self.heads[half] }
    }

    fn position(self, block: Block, fragment: usize, index: usize) -> Position {
        let (half, column) = (index / 2 % 2, first_column(block) + column_step(fragment, index));
        self.panel.position(self.heads[half], self.tokens[half], column)
    }

    /// A block's logits and their derivatives, from its products.
    fn logits<S: Score, M: Mask, const F: usize>(
        self,
        rules: &Rules<'_, S, M>,
        block: Block,
        mut values: [Fragment<f32>; F],
    ) -> ([Fragment<f32>; F], [Fragment<f32>; F]) {
        let (mut slopes, sequence) = ([Fragment::new(1.0); F], self.panel.sequence);
        if !rules.folds_scale && block.is_real {
            #[unroll]
            for at in 0..8 * F {
                let (fragment, index) = (at / 8, at % 8);
                let (at, product) =
                    (self.position(block, fragment, index), values[fragment].values[index]);
                (values[fragment].values[index], slopes[fragment].values[index]) =
                    rules.logit(sequence, at, product);
            }
        }
        (values, slopes)
    }

    /// Asks the masks about a block of up to 8 `fragments`. That needs no products, so it can run while
    /// those are under way.
    pub fn visible<S: Score, M: Mask>(
        self,
        rules: &Rules<'_, S, M>,
        block: Block,
        fragments: usize,
    ) -> Visible {
        let (mut rows, sequence) = ([u32::MAX; 2], self.panel.sequence);
        if rules.has_masks() && !block.is_whole && block.is_real {
            // Unrolled, the masks' loads and checks would take more registers than there are.
            for turn in 0..fragments as u32 {
                // Each row starts elsewhere, so that all misses of the cache fall into the first turn.
                let fragment = (turn + UNIT_POS / 4) % fragments as u32;
                #[unroll]
                for index in 0..8 {
                    let at = self.position(block, fragment as usize, index);
                    let is_hidden = !rules.shows(sequence, at);
                    rows[index / 2 % 2] &= !(u32::from(is_hidden) << bit(fragment as usize, index));
                }
            }
        }
        Visible { block, rows }
    }

    /// Replaces the values of a block that the masks hide, or that lie outside the window.
    fn hide<const F: usize>(
        self,
        visible: Visible,
        values: &mut [Fragment<f32>; F],
        replacement: f32,
    ) {
        if visible.block.is_whole {
            return;
        }
        // A bit for each of the unit's columns before this one, of which it has two in each eight.
        let before = |column: u32| {
            let distance = column.saturating_sub(first_column(visible.block));
            let count = distance / 8 * 2 + (distance % 8).min(2);
            select(count < 32, (1u32 << (count % 32)) - 1, u32::MAX)
        };
        let seen = [0, 1].map(|half| {
            let (row, (from, to)) = (self.tokens[half], self.panel.seen(self.tokens[half]));
            select(row < self.panel.rows().len, visible.rows[half] & before(to) & !before(from), 0)
        });
        #[unroll]
        for at in 0..8 * F {
            let (fragment, index) = (at / 8, at % 8);
            let value = &mut values[fragment].values[index];
            *value =
                select(seen[index / 2 % 2] & (1 << bit(fragment, index)) != 0, *value, replacement);
        }
    }

    /// Which of a fragment's weights dropout keeps. The rows must be one head's, from a multiple of 16.
    fn kept<S: Score, M: Mask>(
        self,
        rules: &Rules<'_, S, M>,
        block: Block,
        fragment: usize,
    ) -> [bool; 8] {
        let Some(dropout) = rules.dropout else { return [true; 8] };
        let (queries, head, row) = (self.panel.sequence.queries, self.heads[0], self.tokens[0]);
        let column = first_column(block) + 16 * fragment as u32;
        if !self.panel.is_transposed {
            let drawn = dropout.draw(queries, head, row, column);
            return core::array::from_fn(|index| {
                dropout.keeps(drawn, (index / 2 % 2 * 8) as u32, column_step(0, index))
            });
        }
        let drawn = [0, 1].map(|odd| dropout.draw(queries, head, column + odd, row));
        core::array::from_fn(|index| {
            let key = row % 2 + (index / 2 % 2 * 8) as u32;
            dropout.keeps(drawn[index % 2], column_step(0, index), key)
        })
    }

    /// For the forward pass: a block's logits, with negative infinity where it is masked.
    pub fn masked_logits<S: Score, M: Mask, const F: usize>(
        self,
        rules: &Rules<'_, S, M>,
        visible: Visible,
        products: [Fragment<f32>; F],
    ) -> [Fragment<f32>; F] {
        let (mut logits, _) = self.logits(rules, visible.block, products);
        self.hide(visible, &mut logits, f32::NEG_INFINITY);
        logits
    }

    /// For the forward pass: a block's weights, with zeros where they are dropped.
    pub fn dropped<S: Score, M: Mask, const F: usize>(
        self,
        rules: &Rules<'_, S, M>,
        block: Block,
        weights: [Fragment<f32>; F],
    ) -> [Fragment<f32>; F] {
        core::array::from_fn(|fragment| {
            let (kept, weights) = (self.kept(rules, block, fragment), weights[fragment].values);
            Fragment { values: core::array::from_fn(|at| select(kept[at], weights[at], 0.0)) }
        })
    }

    /// For the backward pass: a block's weights, from its products and each fragment's statistics. If
    /// all its origins are 0, `has_origins` may be false.
    pub fn weights<S: Score, M: Mask, const F: usize>(
        self,
        rules: &Rules<'_, S, M>,
        visible: Visible,
        products: [Fragment<f32>; F],
        (statistic, has_origins): (impl Fn(Statistic, usize) -> Fragment<f32>, bool),
    ) -> Weights<F> {
        let (mut logits, slopes) = self.logits(rules, visible.block, products);
        if has_origins {
            logits = core::array::from_fn(|at| {
                rows::zip(logits[at], statistic(Statistic::Origin, at), |logit, origin| {
                    logit - origin
                })
            });
        }
        let mut plain: [Fragment<f32>; F] = core::array::from_fn(|at| {
            rows::zip(logits[at], statistic(Statistic::Offset, at), |logit, offset| {
                rules.weight(logit, offset)
            })
        });
        // A pair without weight has no gradient, whatever the score function's derivative is there.
        let times = |weight: f32, slope: f32| select(weight == 0.0, 0.0, weight * slope);
        // Masking last also keeps the compiler from sinking the exponentials below a later wait.
        self.hide(visible, &mut plain, 0.0);
        let sloped = rules
            .score
            .is_some()
            .then(|| core::array::from_fn(|at| rows::zip(plain[at], slopes[at], times)));
        Weights { plain, sloped }
    }

    /// For the backward pass: the weights that dropout keeps, and the gradients of the scaled products.
    /// `terms` gives a fragment's gradients of those weights, and its deltas.
    pub fn gradients<T: Numeric, S: Score, M: Mask, const F: usize>(
        self,
        rules: &Rules<'_, S, M>,
        (block, weights): (Block, Weights<F>),
        terms: impl Fn(usize) -> (Fragment<f32>, Fragment<f32>),
    ) -> ([Fragment<T>; F], [Fragment<T>; F]) {
        let (Weights { plain, sloped }, zeros) = (weights, [Fragment::new(T::ZERO); F]);
        let (sloped, mut kept_weights, mut d_scores) = (sloped.unwrap_or(plain), zeros, zeros);
        #[unroll]
        for fragment in 0..F {
            let (kept, (d_weights, deltas)) = (self.kept(rules, block, fragment), terms(fragment));
            let d_score = core::array::from_fn(|at| {
                let d_weight = select(kept[at], d_weights.values[at] * rules.kept_scale(), 0.0);
                sloped[fragment].values[at] * (d_weight - deltas.values[at])
            });
            let weight =
                core::array::from_fn(|at| select(kept[at], plain[fragment].values[at], 0.0));
            d_scores[fragment] = Fragment { values: d_score }.cast::<T>();
            kept_weights[fragment] = Fragment { values: weight }.cast::<T>();
        }
        (kept_weights, d_scores)
    }
}
