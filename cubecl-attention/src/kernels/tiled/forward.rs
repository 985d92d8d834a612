//! The forward pass.

use cubecl::prelude::*;

use super::buffers::{Tensors, is_whole, unpair};
use super::products::{Products, Sums};
use super::{Layout, TALLEST};
use crate::functions::{Mask, Score};
use crate::kernels::row::{RowSoftmax, greater};
use crate::kernels::task::Task;
use crate::rules::Rules;
use crate::sweep::Sweep;

/// The constants are the layout, and the heads in a panel.
#[cube(launch, fast_math)]
#[allow(clippy::too_many_arguments, clippy::needless_range_loop)]
pub(super) fn attend_tiled<T: Numeric, O: Numeric, S: Score, M: Mask>(
    query: &Tensor<Line<T>>,
    keys: Tensors<'_, T>,
    output: &mut Tensor<Line<O>>,
    mut denominators: Option<&mut Tensor<f32>>,
    rules: Rules<'_, S, M>,
    sweep: Sweep<'_>,
    splits: u32,
    #[comptime] constants: (Layout, u32),
    #[define(T, O)] _dtypes: [DType; 2],
) {
    let ((layout, heads), sequences) = (constants, rules.sequences);
    let Some(task) = Task::new(&rules, sweep, splits, heads) else { return sequences.check() };
    let (tall, wide, sequence) = (layout.tall(), layout.wide(), task.panel.sequence);
    let [key, value] = unpair(keys, layout.dim);
    let mut products = Products::new(layout);
    let mut sums = Sums::new(layout, layout.value_dim);
    let mut softmax = [RowSoftmax::new(); TALLEST];
    for block in task.blocks {
        let locate = |(tensor, skip): (&Tensor<Line<T>>, usize), column: usize| {
            let token = block.left + column as u32;
            let start = sequences.key_line(tensor, sequence, task.key_head, token);
            (start + skip, token < sequence.keys.len)
        };
        let mut scores = products.multiply_pairs::<T>(
            (query, |row| task.row(row).locate(query)),
            (key.0, |column| locate(key, column)),
            layout.dim,
        );
        let first = block.left + products.own_column as u32;
        let column = |across: usize| first + (across * layout.across()) as u32;
        #[unroll]
        for at in 0..tall * wide {
            scores[at] =
                task.row(products.row(at / wide)).logit(&rules, column(at % wide), scores[at]).0;
        }
        if !is_whole(&rules, sweep, block) {
            #[unroll]
            for at in 0..tall * wide {
                let is_seen = task.row(products.row(at / wide)).sees(&rules, column(at % wide));
                scores[at] = select(is_seen, scores[at], f32::NEG_INFINITY);
            }
        }
        let own_max =
            |down: usize| Line::from_fn(wide, |at| scores[down * wide + at]).reduce(greater);
        let max = products.reduce(own_max, greater);
        #[unroll]
        for down in 0..tall {
            sums.scale(down, softmax[down].raise(&rules, max[down], 0.0));
            let kept = task.row(products.row(down)).kept(&rules, wide, column);
            #[unroll]
            for across in 0..wide {
                let weight = softmax[down].absorb(&rules, scores[down * wide + across]);
                scores[down * wide + across] = select(kept >> across as u32 & 1 == 1, weight, 0.0);
            }
        }
        products.add_weighted::<T>(&mut sums, &scores, (value.0, |column| locate(value, column)));
    }

    let totals = products.reduce(|down| softmax[down].sum, |a, b| a + b);
    #[unroll]
    for down in 0..tall {
        let row = task.row(products.row(down));
        let (factor, denominator) = rules.finish(softmax[down].max, totals[down]);
        products.store((output, task.entries), (&sums, down), (row, factor));
        if products.own_column == 0 {
            row.store_denominator((&mut denominators, task.entries), denominator);
        }
    }
    sequences.check();
}
