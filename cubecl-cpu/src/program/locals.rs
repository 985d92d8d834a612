//! How a kernel uses its local memories, which decides where they are kept.

use cubecl_ir::{Kernel, Matrix, Op, Space, walk};
use cubecl_runtime::{Error, Result};

/// The most local memory of one unit, as on CUDA.
const MAX_LOCAL_BYTES: u64 = 512 << 10;

pub(super) fn check_local_size(kernel: &Kernel) -> Result<()> {
    let bytes = |memory: &cubecl_ir::Memory| match memory.space {
        Space::Local { len, .. } if len > 1 => u64::from(len) * memory.ty.size() as u64,
        _ => 0,
    };
    let indexed = indexed_at_run_time(kernel);
    let arrays = kernel.memories.iter().zip(indexed).filter(|&(_, indexed)| indexed);
    match arrays.map(|(memory, _)| bytes(memory)).sum() {
        ..=MAX_LOCAL_BYTES => Ok(()),
        requested => Err(Error::LimitExceeded {
            what: format!("the size of the local arrays of kernel `{}`, in bytes,", kernel.name),
            requested,
            limit: MAX_LOCAL_BYTES,
            remedy: "use smaller arrays, or a buffer",
        }),
    }
}

/// For each memory, whether a warpgroup's products go into it.
pub(super) fn warpgroup_sums(kernel: &Kernel) -> Vec<bool> {
    let mut are_sums = vec![false; kernel.memories.len()];
    walk(&kernel.body, &mut |inst| {
        if let Op::Matrix(Matrix::WarpgroupMultiply { sums, .. }) = inst.op {
            are_sums[sums.index()] = true;
        }
    });
    are_sums
}

/// For each memory, whether it is accessed other than by constant indices within its bounds.
pub(super) fn indexed_at_run_time(kernel: &Kernel) -> Vec<bool> {
    let mut indexed = warpgroup_sums(kernel);
    walk(&kernel.body, &mut |inst| {
        if let Op::Load(id) | Op::Store(id) = inst.op {
            let width = inst.results.len().max(inst.args.len() - 1) as u64;
            let lines = u64::from(kernel[id].static_len().unwrap_or(0)) / width;
            indexed[id.index()] |= inst.args[0].constant().is_none_or(|at| at.bits() >= lines);
        }
    });
    indexed
}
