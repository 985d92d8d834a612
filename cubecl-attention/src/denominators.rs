//! What a forward pass keeps of each softmax.
//!
//! A log-sum-exp in `f32` is too coarse to find the weights again if the scores are huge, as in a row that
//! has `f32::MIN` for a bias everywhere. So the greatest logit and the sum are kept beside it. A tensor of
//! *denominators* is `[batch, heads, queries, 3]`, with each of the three contiguous by itself.

use cubecl::prelude::*;
use cubecl_runtime::Result;

use crate::sequences::Span;

/// New denominators for queries of `[batch, heads, queries, …]`.
pub(crate) fn empty(client: &ComputeClient, shape: &[usize]) -> Result<TensorHandle> {
    TensorHandle::empty(client, DType::F32, &[3, shape[0], shape[1], shape[2]])?
        .permute(&[1, 2, 3, 0])
}

/// Their log-sum-exp, as a view.
pub(crate) fn log_sum_exp(denominators: &TensorHandle) -> Result<TensorHandle> {
    let (shape, strides) = (denominators.shape(), denominators.strides());
    denominators.as_strided(&shape[..3], &strides[..3], denominators.offset())
}

/// That of one softmax.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Denominator {
    /// The greatest logit, and the sum of the weights relative to it, which is 0 if nothing is seen.
    pub max: f32,
    pub sum: f32,
    /// What turns a logit into a score.
    pub unit: f32,
}

#[cube]
impl Denominator {
    /// `1 / sum`, or 0.
    pub fn inverse(self) -> f32 {
        select(self.sum == 0.0, 0.0, 1.0 / select(self.sum == 0.0, 1.0, self.sum))
    }

    pub fn log_sum_exp(self) -> f32 {
        let log = select(self.sum == 0.0, 1.0, self.sum).ln();
        select(self.sum == 0.0, f32::NEG_INFINITY, self.max.mul_add(self.unit, log))
    }

    /// Reads a query's, or an empty one unless it `exists`. It cannot panic.
    pub fn load(tensor: &Tensor<f32>, (index, exists): (usize, bool), unit: f32) -> Self {
        let read = |which: usize, none: f32| {
            let index = index + which * tensor.stride(3);
            if exists & (index < tensor.len()) { tensor[index] } else { none }
        };
        Self { max: read(1, f32::NEG_INFINITY), sum: read(2, 0.0), unit }
    }

    /// Writes one of a query's three numbers, if there is such and its sequence has room for the query.
    /// It cannot panic.
    pub fn store_one(
        self,
        which: usize,
        tensor: &mut Tensor<f32>,
        (span, head, query): (Span, u32, u32),
    ) {
        let index = span.index(tensor, head, query) + which * tensor.stride(3);
        if (which < 3) & (query < span.room) & (index < tensor.len()) {
            tensor[index] =
                select(which == 0, self.log_sum_exp(), select(which == 1, self.max, self.sum));
        }
    }

    /// Writes all three.
    pub fn store(self, tensor: &mut Tensor<f32>, span: Span, head: u32, query: u32) {
        #[unroll]
        for which in 0..3 {
            self.store_one(which, tensor, (span, head, query));
        }
    }
}
