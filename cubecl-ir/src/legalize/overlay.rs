//! Makes it safe for shared arrays to be where [`SharedLayout`] puts them.

use crate::analysis::may_hold_before;
use crate::rewrite::Rewriter;
use crate::shared::Array;
use crate::{Aliasing, Inst, Kernel, MemoryId, Op, Operand, SharedLayout, Space, Sync, holds};

pub(super) fn run(kernel: &mut Kernel, layout: &SharedLayout, aliasing: Aliasing) {
    let is_shared = |kernel: &Kernel, op: &Op| matches!(*op, Op::Discard(id) if matches!(kernel[id].space, Space::Shared { .. }));
    if layout.overlaps() {
        separate_lives(kernel, layout);
    }
    if holds(&kernel.body, |op| is_shared(kernel, op)) {
        Rewriter::each(kernel, &mut |out, inst| {
            if !is_shared(out.kernel, &inst.op) {
                out.push(inst);
            }
        });
    }
    if layout.overlaps() && aliasing == Aliasing::Arrays {
        merge(kernel, layout);
    }
}

/// Puts a barrier before each life that reuses bytes, unless every path there has passed one since
/// it last used any bytes that are shared.
fn separate_lives(kernel: &mut Kernel, layout: &SharedLayout) {
    let mut is_overlaid = vec![false; kernel.memories.len()];
    let mut reuses = vec![false; kernel.instruction_count()];
    for array in &layout.arrays {
        let others = layout.arrays.iter().filter(|other| array.overlaps(other));
        for (own, other) in others.filter_map(|other| array.life.zip(other.life)) {
            is_overlaid[array.id.index()] = true;
            reuses[own.first.index()] |= own.repeats || other.first < own.first;
        }
    }
    let is_unordered = may_hold_before(kernel, &|inst, is_unordered| match inst.op {
        Op::Sync(Sync::Cube | Sync::Storage) => false,
        Op::Discard(_) => is_unordered,
        _ => is_unordered || inst.op.memories().any(|id| is_overlaid[id.index()]),
    });
    Rewriter::each(kernel, &mut |out, inst| {
        if reuses[inst.id.index()] && is_unordered[inst.id.index()] {
            out.effect(Op::Sync(Sync::Cube), &[]);
        }
        out.push(inst);
    });
}

/// Has all arrays at one offset use the first of them, which is the longest.
fn merge(kernel: &mut Kernel, layout: &SharedLayout) {
    let mut hosts = Vec::from_iter((0..kernel.memories.len() as u32).map(MemoryId));
    for (index, array) in layout.arrays.iter().enumerate() {
        let host = layout.arrays[..index].iter().find(|other| array.overlaps(other));
        if let Some(&Array { id: host, .. }) = host {
            hosts[array.id.index()] = host;
            let own = &mut kernel.memories[array.id.index()].space;
            if let Space::Shared { align: needed, .. } =
                core::mem::replace(own, Space::Local { len: 0, uninit: true })
                && let Space::Shared { align, .. } = &mut kernel.memories[host.index()].space
            {
                *align = needed.max(*align);
            }
        }
    }
    Rewriter::each(kernel, &mut |out, mut inst: Inst| {
        let types = |id: MemoryId| (out.kernel[id].ty, out.kernel[hosts[id.index()]].ty);
        let differing = inst.op.memories().map(types).find(|(own, hosts)| own != hosts);
        inst.op.memories_mut().for_each(|id| *id = hosts[id.index()]);
        let Some((own, stored)) = differing else { return out.push(inst) };
        let values = inst.args[1..].iter().map(|&value| out.bitcast(value, stored));
        let args: Vec<Operand> = [inst.args[0]].into_iter().chain(values).collect();
        let loaded = out.emit(inst.op, &args, &vec![stored; inst.results.len()]);
        for (old, bits) in inst.results.into_iter().zip(loaded) {
            let value = out.bitcast(bits.into(), own);
            out.replace(old, value);
        }
    });
}
