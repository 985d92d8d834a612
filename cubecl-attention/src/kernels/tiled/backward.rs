//! The backward pass, as one kernel that runs once for each gradient. No cube adds to another's sums,
//! so results repeat.
//!
//! Each side has two tensors: the queries with the output's gradient `dO`, and the keys with the values.
//! The products of the first of each give the weights `P`, those of the second give `dP`, and both give
//! the scores' gradients `dS`. Then `dQ = dS K`, or with keys for rows `dK = dS Q` and `dV = P dO`.

use cubecl::prelude::*;

use super::Layout;
use super::buffers::{Tensors, is_whole, unpair};
use super::products::{Products, Sums};
use crate::functions::{Mask, Score};
use crate::kernels::row::Row;
use crate::rules::Rules;
use crate::sequences::Span;
use crate::statistics::{Padding, Statistic};
use crate::sweep::Sweep;

/// The index of the first line of a token after `first`, and whether the sequence has it.
#[cube]
fn locate<T: Numeric>(
    (tensor, skip): (&Tensor<Line<T>>, usize),
    (span, head, first): (Span, u32, u32),
    index: usize,
) -> (usize, bool) {
    let token = first + index as u32;
    (span.line(tensor, head, token) + skip, token < span.len)
}

/// The constants are the layout, and whether `output` is the gradient of the values. If not, it is that
/// of the rows' first tensor.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn gradient_tiled<T: Numeric, S: Score, M: Mask>(
    [queries, keys]: [Tensors<'_, T>; 2],
    statistics: &[f32],
    output: &mut Tensor<Line<T>>,
    rules: Rules<'_, S, M>,
    (sweep, padding): (Sweep<'_>, Padding),
    #[comptime] constants: (Layout, bool),
    #[define(T)] _dtype: DType,
) {
    let ((layout, is_of_values), is_transposed) = (constants, sweep.shape.is_transposed);
    let (queries, keys) = (unpair(queries, layout.dim), unpair(keys, layout.dim));
    let (row_tensors, column_tensors, group) = match is_transposed {
        true => (keys, queries, rules.group),
        false => (queries, keys, 1),
    };
    let task = sweep.task(rules.sequences, CUBE_POS as u32, rules.heads / group.max(1));
    let Some((panel, own_head)) = task else { return };
    let (tall, wide, dims) = (layout.tall(), layout.wide(), [layout.dim, layout.value_dim]);
    let row = |index: usize, head: u32| Row { panel, token: panel.top + index as u32, head };
    let summed = usize::from(is_of_values);
    let mut products = Products::new(layout);
    let mut sums = Sums::new(layout, dims[summed]);
    for head in own_head * group..(own_head + 1) * group {
        let column_head = if is_transposed { head } else { rules.key_head(head) };
        let start = padding.index(rules.sequences, panel.sequence.index, head, 0);
        let read = |kind: Statistic, query: u32| {
            statistics.get(kind.place(start + query as usize)).copied().unwrap_or(0.0)
        };
        // If the rows are queries, their statistics serve all blocks.
        let [offsets, deltas, origins] = [Statistic::Offset, Statistic::Delta, Statistic::Origin]
            .map(|kind| {
                let own = |down: usize| read(kind, panel.top + products.row(down) as u32);
                (kind, (!is_transposed).then(|| Line::from_fn(tall, own)))
            });
        let statistic = |(kind, own): (Statistic, Option<Line<f32>>), down: usize, column: u32| {
            own.map_or_else(|| read(kind, column), |own| own[down])
        };
        for block in sweep.blocks(panel, head) {
            let locate_column = |which: usize, column: usize| {
                locate(column_tensors[which], (panel.columns(), column_head, block.left), column)
            };
            let multiply = |products: &mut Products, which: usize| {
                let rows = (panel.rows(), own_head, panel.top);
                products.multiply_pairs::<T>(
                    (row_tensors[which].0, |row| locate(row_tensors[which], rows, row)),
                    (column_tensors[which].0, |column| locate_column(which, column)),
                    dims[which],
                )
            };
            let first = block.left + products.own_column as u32;
            let column = |across: usize| first + (across * layout.across()) as u32;

            let mut weights = multiply(&mut products, 0);
            #[unroll]
            for at in 0..tall * wide {
                let (row, column) = (row(products.row(at / wide), head), column(at % wide));
                let (logit, slope) = row.logit(&rules, column, weights[at]);
                let logit = logit - statistic(origins, at / wide, column);
                let weight = rules.weight(logit, statistic(offsets, at / wide, column));
                // A pair without weight has no gradient, whatever the score function's derivative is.
                let is_sloped = rules.score.is_some() && !is_of_values;
                weights[at] = select(is_sloped & (weight != 0.0), weight * slope, weight);
            }
            if !is_whole(&rules, sweep, block) {
                #[unroll]
                for at in 0..tall * wide {
                    let is_seen =
                        row(products.row(at / wide), head).sees(&rules, column(at % wide));
                    weights[at] = select(is_seen, weights[at], 0.0);
                }
            }
            let d_weights = if is_of_values { None } else { Some(multiply(&mut products, 1)) };
            #[unroll]
            for down in 0..tall {
                let row = row(products.row(down), head);
                let kept = row.kept(&rules, wide, column);
                #[unroll]
                for across in 0..wide {
                    let at = down * wide + across;
                    let scale = select(kept >> across as u32 & 1 == 1, rules.kept_scale(), 0.0);
                    weights[at] *= match &d_weights {
                        Some(d_weights) => {
                            d_weights[at] * scale - statistic(deltas, down, column(across))
                        }
                        None => scale,
                    };
                }
            }
            let (tokens, _) = column_tensors[summed];
            products.add_weighted::<T>(
                &mut sums,
                &weights,
                (tokens, |column| locate_column(summed, column)),
            );
        }
    }

    let factor = if is_of_values { 1.0 } else { rules.scale };
    #[unroll]
    for down in 0..tall {
        products.store((output, 0), (&sums, down), (row(products.row(down), own_head), factor));
    }
}
