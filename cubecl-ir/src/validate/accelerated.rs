//! The rules of the matrix and asynchronous operations.

use crate::DType::{self, Bool, I32, U32, U64};
use crate::{
    Barrier, Kernel, Matrix, MemoryId, Op, Schedule, SharedOperand, Space, Swizzle, TensorMap,
    Transfer,
};

pub(super) fn is_well_typed(kernel: &Kernel, op: &Op, args: &[DType], results: &[DType]) -> bool {
    match *op {
        Op::Matrix(op) => is_matrix(kernel, op, args, results),
        _ if !results.is_empty() => false,
        Op::Transfer(op) => is_transfer(kernel, op, args),
        Op::Barrier(op, id) => {
            let rest: &[_] = match op {
                Barrier::Arrive => &[],
                Barrier::Wait | Barrier::WaitOrAbort { .. } => &[Bool],
                Barrier::Init | Barrier::ArriveExpecting | Barrier::ArriveInCube => &[U32],
            };
            holds_barriers(kernel, id) && args == [&[kernel.address], rest].concat()
        }
        Op::Schedule(Schedule::ReleaseRegisters(count) | Schedule::ClaimRegisters(count)) => {
            args.is_empty() && (24..=256).contains(&count) && count.is_multiple_of(8)
        }
        _ => args.is_empty(),
    }
}

pub(super) fn is_tensor_map(kernel: &Kernel, map: &TensorMap) -> bool {
    let (Some(buffer), Some(&last)) =
        (kernel.buffers().nth(map.buffer.index()), map.extents.last())
    else {
        return false;
    };
    let is_index =
        |&at: &u32| kernel.params.get(at as usize).is_some_and(|p| p.ty == kernel.address);
    let (rank, row) = (map.extents.len(), last.saturating_mul(buffer.ty.size() as u32));
    !buffer.atomic
        && rank <= 5
        && (map.shape.len(), map.strides.len()) == (rank, rank - 1)
        && map.shape.iter().chain(&map.strides).all(is_index)
        && map.extents.iter().all(|extent| (1..=256).contains(extent))
        && row.is_multiple_of(16)
        && (map.swizzle == Swizzle::None || row == map.swizzle.span())
}

fn is_shared(kernel: &Kernel, id: MemoryId, alignment: u32) -> bool {
    !kernel[id].atomic
        && matches!(kernel[id].space, Space::Shared { align, .. } if align >= alignment)
}

fn holds_barriers(kernel: &Kernel, id: MemoryId) -> bool {
    is_shared(kernel, id, 8) && kernel[id].ty == U64
}

fn is_matrix(kernel: &Kernel, op: Matrix, args: &[DType], results: &[DType]) -> bool {
    let are_blocks = |words: &[DType]| [1, 2, 4].iter().any(|&n| *words == [U32; 4][..n]);
    match (op, args) {
        (Matrix::Multiply(input), _) if !input.is_fp8() => Matrix::sum_type(input)
            .is_some_and(|sum| args == [&[U32; 6][..], &[sum; 4]].concat() && results == [sum; 4]),
        (Matrix::Load { memory, .. }, &[chunk]) => {
            is_shared(kernel, memory, 16) && chunk == kernel.address && are_blocks(results)
        }
        (Matrix::Elect, [DType::Bool]) => results == [DType::Bool],
        (Matrix::Pin { .. }, [U32]) => results == [U32],
        _ if !results.is_empty() => false,
        (Matrix::Store { memory, .. }, [chunk, words @ ..]) => {
            is_shared(kernel, memory, 16) && *chunk == kernel.address && are_blocks(words)
        }
        (Matrix::WarpgroupMultiply { input, sums, a, b }, _) => {
            let left = if a.is_some() { &[kernel.address][..] } else { &[U32; 4] };
            let step = if input == DType::I8 { 8 } else { 4 };
            let fits = |len: u32| (4..=128).contains(&len) && len.is_multiple_of(step);
            args == [&[Bool], left, &[kernel.address]].concat()
                && Matrix::sum_type(input) == Some(kernel[sums].ty)
                && matches!(kernel[sums].space, Space::Local { len, .. } if fits(len))
                && a.is_none_or(|a| kernel[a.memory].ty == input)
                && Matrix::are_factors(input, kernel[b.memory].ty)
                && a.into_iter().chain([b]).all(|operand| is_operand(kernel, operand))
        }
        (Matrix::WarpgroupFence | Matrix::WarpgroupCommit | Matrix::WarpgroupWait(_), []) => true,
        _ => false,
    }
}

fn is_operand(kernel: &Kernel, operand: SharedOperand) -> bool {
    let SharedOperand { memory, swizzle, panel } = operand;
    swizzle != Swizzle::None
        && is_shared(kernel, memory, swizzle.period())
        && panel.is_none_or(|panel| {
            kernel[memory].ty.size() == 2 && panel.is_multiple_of(swizzle.period() / 2)
        })
}

fn is_transfer(kernel: &Kernel, op: Transfer, args: &[DType]) -> bool {
    let index = kernel.address;
    let boxed = |map: u32, memory: MemoryId, indices: usize| {
        kernel.tensor_maps.get(map as usize).filter(|map| {
            is_shared(kernel, memory, map.swizzle.period())
                && kernel[memory].ty == kernel[map.buffer].ty
                && args == [vec![index; indices], vec![I32; map.shape.len()]].concat()
        })
    };
    match op {
        Transfer::Copy { from, to, len } => {
            let bytes = len.saturating_mul(kernel[to].ty.size() as u32);
            args == [index, index, U32]
                && matches!(bytes, 4 | 8 | 16)
                && matches!(kernel[from].space, Space::Buffer { .. })
                && (kernel[from].ty, kernel[from].atomic) == (kernel[to].ty, false)
                && is_shared(kernel, to, bytes)
        }
        Transfer::LoadBox { map, to, barriers, multicast } => {
            boxed(map, to, 2).is_some()
                && holds_barriers(kernel, barriers)
                && u32::from(multicast) >> kernel.settings.cluster_size == 0
        }
        Transfer::StoreBox { map, from } => {
            boxed(map, from, 1).is_some_and(|map| kernel[map.buffer].is_writable())
        }
        Transfer::PrefetchBox(map) => kernel.tensor_maps.get(map as usize).is_some_and(|map| {
            args.len() == map.shape.len() && args.iter().all(|&ty| ty == DType::I32)
        }),
        Transfer::Prefetch(map) => args.is_empty() && (map as usize) < kernel.tensor_maps.len(),
        _ => args.is_empty(),
    }
}
