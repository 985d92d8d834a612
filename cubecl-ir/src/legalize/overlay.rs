//! Makes it safe for shared arrays to be where [`SharedLayout`] puts them.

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

fn separate_lives(kernel: &mut Kernel, layout: &SharedLayout) {
    let is_missing = layout.missing_barriers(kernel);
    Rewriter::each(kernel, &mut |out, inst| {
        if is_missing[inst.id.index()] {
            out.effect(Op::Sync(Sync::Cube), &[]);
        }
        out.push(inst);
    });
}

/// Has all arrays at one offset use the first of them, which is the longest.
fn merge(kernel: &mut Kernel, layout: &SharedLayout) {
    let mut hosts = Vec::from_iter((0..kernel.memories.len() as u32).map(MemoryId));
    let declared = Vec::from_iter(kernel.memories.iter().map(|memory| memory.ty));
    for (index, array) in layout.arrays.iter().enumerate() {
        let host = layout.arrays[..index].iter().find(|other| array.overlaps(other));
        if let Some(&Array { id: host, .. }) = host {
            hosts[array.id.index()] = host;
            // A float's type need not keep the bits of an integer that look like a NaN.
            if let ty = declared[array.id.index()]
                && ty != declared[host.index()]
            {
                kernel.memories[host.index()].ty = ty.to_unsigned();
            }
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
        let types = |id: MemoryId| (declared[id.index()], out.kernel[hosts[id.index()]].ty);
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
