//! Fits a launch into as few as 7 buffers, which is all that WebGPU promises.
//!
//! Where there are too many, a side's two tensors are copied into one. If that is not enough, the
//! survey is left out, and the masks are asked about every block.

use cubecl::prelude::*;
use cubecl_runtime::{Result, TensorLines};

use super::WIDTH;
use crate::functions::{Functions, Mask, Score};
use crate::job::Job;
use crate::rules::Rules;
use crate::sweep::{Block, Route, Shape, Sweep};

/// What a launch must do without.
pub(super) struct Savings {
    joins: bool,
    skips_survey: bool,
}

impl Savings {
    /// For a kernel with `pairs` of tensors, and `others` beside those of its rules and its sweep.
    pub fn new<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        pairs: usize,
        others: usize,
    ) -> Self {
        let wanted = 2 * pairs + others + job.rule_buffers() + usize::from(job.problem.has_mask);
        let excess = wanted.saturating_sub(client.info().limits.max_buffers as usize);
        Self { joins: excess > 0, skips_survey: excess > pairs }
    }

    /// Two tensors that differ only in their last axis, or one in which that axis has both in turn.
    pub fn pair(
        &self,
        client: &ComputeClient,
        [first, second]: [&TensorHandle; 2],
    ) -> Result<Pair> {
        if !self.joins {
            return Ok(Pair(first.clone(), Some(second.clone())));
        }
        let (mut shape, dim) = (first.shape().to_vec(), first.shape()[3]);
        shape[3] += second.shape()[3];
        let both = TensorHandle::empty(client, first.dtype(), &shape)?;
        cubecl_std::copy_into(client, first, &mut both.slice(3, ..dim)?)?;
        cubecl_std::copy_into(client, second, &mut both.slice(3, dim..)?)?;
        Ok(Pair(both, None))
    }

    pub fn route<F: Functions>(
        &self,
        client: &ComputeClient,
        job: &Job<F>,
        shape: Shape,
    ) -> Result<Route> {
        if self.skips_survey {
            Ok(Route::new(&job.problem, shape))
        } else {
            job.route(client, shape)
        }
    }
}

/// What [`Savings::pair`] gives.
pub(super) struct Pair(TensorHandle, Option<TensorHandle>);

impl Pair {
    pub fn lines(&self) -> (TensorLines<'_>, Option<TensorLines<'_>>) {
        (self.0.lines(WIDTH), self.1.as_ref().map(|it| it.lines(WIDTH)))
    }
}

/// A [`Pair`] in a kernel.
pub(super) type Tensors<'a, T> = (&'a Tensor<Line<T>>, Option<&'a Tensor<Line<T>>>);

/// Each tensor of a pair, and the line of a token at which it starts. `dim` is that of the first.
#[cube]
pub(super) fn unpair<'a, T: Numeric>(
    (first, second): Tensors<'a, T>,
    dim: usize,
) -> [(&'a Tensor<Line<T>>, usize); 2] {
    [(first, 0), second.map_or((first, dim / WIDTH), |second| (second, 0))]
}

/// Whether every row of a block is known to see every column.
#[cube]
pub(super) fn is_whole<S: Score, M: Mask>(
    rules: &Rules<'_, S, M>,
    sweep: Sweep<'_>,
    block: Block,
) -> bool {
    block.is_whole & (sweep.survey.is_some() || !rules.has_masks())
}
