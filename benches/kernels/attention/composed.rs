//! Attention without a kernel of its own: a product, a softmax and a product.

use cubecl::matmul::Matmul;
use cubecl::prelude::*;
use cubecl::reduce::softmax;

use super::workload::Operands;

/// The most bytes of scores at once, where the device's buffers allow as many.
const SLICE_BYTES: u64 = 1 << 29;

pub fn run(client: &ComputeClient, operands: &Operands) -> cubecl::Result<()> {
    let Operands { query, key, value, attended, .. } = operands;
    let (tokens, dim) = (query.shape()[2], query.shape()[3]);
    let heads = query.len() / (tokens * dim);
    let limits = &client.info().limits;
    let bytes = SLICE_BYTES.min(limits.max_binding_bytes).min(limits.max_buffer_bytes) as usize;
    let step = (bytes / (tokens * tokens * query.dtype().size())).clamp(1, heads);
    let scores = TensorHandle::empty(client, query.dtype(), &[step, tokens, tokens])?;
    for first in (0..heads).step_by(step) {
        let count = step.min(heads - first);
        let slice = |tensor: &TensorHandle| {
            tensor.reshape(&[heads, tokens, dim])?.slice(0, first..first + count)
        };
        let mut scores = scores.slice(0, ..count)?;
        Matmul::new(&slice(query)?, &slice(key)?.transpose(1, 2)?)
            .alpha((dim as f64).sqrt().recip())
            .run_into(client, &mut scores)?;
        let weights = softmax(client, &scores, 2)?;
        Matmul::new(&weights, &slice(value)?).run_into(client, &mut slice(&attended.output)?)?;
    }
    Ok(())
}
