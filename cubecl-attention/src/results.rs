//! What the two passes give.

use cubecl_runtime::{ComputeClient, DType, Result, TensorHandle};

use crate::denominators;

/// The results of a forward pass, which the backward pass takes.
#[derive(Clone, Debug)]
pub struct Attended {
    /// `[batch, heads, queries, dim]`, of the operands' type.
    pub output: TensorHandle,
    /// `[batch, heads, queries]` of `f32`: the natural logarithm of each softmax's denominator. It is
    /// negative infinity for a query that sees nothing.
    pub log_sum_exp: TensorHandle,
    /// The same more finely, if a forward pass wrote it.
    pub(crate) denominators: Option<TensorHandle>,
}

impl Attended {
    /// New contiguous tensors for a forward pass to fill, whose output has this type and shape.
    pub fn empty(client: &ComputeClient, dtype: DType, shape: [usize; 4]) -> Result<Self> {
        let (output, kept) =
            (TensorHandle::empty(client, dtype, &shape)?, denominators::empty(client, &shape)?);
        Ok(Self {
            output,
            log_sum_exp: denominators::log_sum_exp(&kept)?,
            denominators: Some(kept),
        })
    }

    /// Your own tensors for a forward pass to fill, or results from elsewhere for a backward pass.
    ///
    /// What a forward pass has filled also holds finer numbers than the log-sum-exp. Without those, a
    /// weight's relative error in the backward pass is about 10⁻⁷ times its row's greatest score.
    pub fn new(output: TensorHandle, log_sum_exp: TensorHandle) -> Self {
        Self { output, log_sum_exp, denominators: None }
    }
}

/// The gradients of the operands, each with its operand's shape and type.
#[derive(Clone, Debug)]
pub struct Gradients {
    /// That of the queries.
    pub query: TensorHandle,
    /// That of the keys, summed over the heads that share them.
    pub key: TensorHandle,
    /// That of the values, likewise.
    pub value: TensorHandle,
}
