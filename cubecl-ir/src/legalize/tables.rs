//! Merges a kernel's constant tables into one of `u32`, which a back end can put in one buffer.

use crate::DType::{self, Bool, U32};
use crate::rewrite::Rewriter;
use crate::{Binary, Constant, Kernel, Memory, Op, Operand, Space};

pub(super) fn merge(kernel: &mut Kernel, max_entries: Option<usize>) {
    let tables = kernel.memories.iter().filter(|memory| matches!(memory.space, Space::Constant(_)));
    let entries = tables.filter_map(Memory::static_len).map(|len| len as usize).sum::<usize>();
    if max_entries.is_none_or(|most| entries <= most) {
        return;
    }
    let mut words = Vec::new();
    let starts = Vec::from_iter(kernel.memories.iter_mut().map(|memory| {
        let Space::Constant(table) = &mut memory.space else { return None };
        let start = words.len() as u64;
        for entry in core::mem::take(table) {
            let halves = (0..entry.ty().bits()).step_by(32).map(|shift| entry.bits() >> shift);
            words.extend(halves.map(|bits| Constant::from_bits(U32, bits)));
        }
        Some(start)
    }));
    let space = Space::Constant(words);
    let merged = kernel.new_memory(Memory { name: "tables".into(), ty: U32, space, atomic: false });
    Rewriter::each(kernel, &mut |out, inst| {
        let Op::Load(id) = inst.op else { return out.push(inst) };
        let Some(start) = starts[id.index()] else { return out.push(inst) };
        let ty = out.kernel[id].ty;
        let stride = ty.size().div_ceil(4) * inst.results.len();
        let first = match stride {
            1 => inst.args[0],
            _ => out.binary(Binary::Mul, inst.args[0], out.index(stride as u64)),
        };
        let mut offsets = start..;
        for result in inst.results {
            let value = decode(out, ty, &mut |out| {
                let at = out.binary(Binary::Add, first, out.index(offsets.next().unwrap_or(0)));
                out.compute(Op::Load(merged), &[at], U32)
            });
            out.replace(result, value);
        }
    });
}

/// An entry, from as many words as it takes.
fn decode(
    out: &mut Rewriter<'_>,
    ty: DType,
    next_word: &mut dyn FnMut(&mut Rewriter<'_>) -> Operand,
) -> Operand {
    let low = next_word(out);
    let bits = match ty.size() {
        _ if ty == Bool => return out.cast(low, Bool),
        8 => {
            let high = next_word(out);
            super::exchanges::join(out, low, high)
        }
        _ => out.cast(low, ty.to_unsigned()),
    };
    out.bitcast(bits, ty)
}
