//! Removes what nothing observes, and renumbers what is left.

use crate::{Inst, Kernel, Memory, MemoryId, Op, Operand, Region, Space, Value, walk_mut};

/// Drops unused values, memories and the instructions that only feed them. Buffers and parameters
/// keep their places.
pub fn remove_dead_code(kernel: &mut Kernel) {
    let mut body = core::mem::take(&mut kernel.body);
    let mut live = Liveness {
        values: vec![false; kernel.values.len()],
        is_local: kernel.memories.iter().map(|m| matches!(m.space, Space::Local { .. })).collect(),
        read: vec![false; kernel.memories.len()],
        found_read: true,
    };
    // A store can follow the load that needs it, around a loop.
    while core::mem::take(&mut live.found_read) {
        live.mark(&body);
    }
    live.sweep(&mut body);
    renumber(kernel, &mut body);
    kernel.body = body;
    kernel.number_instructions();
}

struct Liveness {
    values: Vec<bool>,
    is_local: Vec<bool>,
    /// Whether an instruction that is needed names each memory.
    read: Vec<bool>,
    found_read: bool,
}

impl Liveness {
    /// Marks what a region needs, and says whether any of it is live.
    fn mark(&mut self, region: &[Inst]) -> bool {
        let mut any = false;
        for inst in region.iter().rev() {
            let inner = inst.op.regions().fold(false, |any, inner| self.mark(inner) | any);
            if !inner && !self.is_needed(inst) {
                continue;
            }
            any = true;
            for value in inst.args.iter().filter_map(|arg| arg.value()) {
                self.values[value.index()] = true;
            }
            for id in inst.op.memories() {
                self.found_read |= !core::mem::replace(&mut self.read[id.index()], true);
            }
        }
        any
    }

    fn is_needed(&self, inst: &Inst) -> bool {
        match &inst.op {
            Op::Store(id) => self.read[id.index()] || !self.is_local[id.index()],
            Op::Discard(id) => self.read[id.index()],
            Op::If { .. } | Op::Block(..) => false,
            op if op.is_pure() || matches!(op, Op::Load(_)) => {
                inst.results.iter().any(|result| self.values[result.index()])
            }
            _ => true,
        }
    }

    fn sweep(&self, region: &mut Region) {
        region.retain_mut(|inst| {
            inst.op.regions_mut().for_each(|inner| self.sweep(inner));
            inst.op.regions().any(|inner| !inner.is_empty()) || self.is_needed(inst)
        });
    }
}

/// Numbers values and memories in order of appearance.
fn renumber(kernel: &mut Kernel, body: &mut Region) {
    let old_values = core::mem::take(&mut kernel.values);
    let mut values = vec![Value(u32::MAX); old_values.len()];
    let buffers = kernel.buffers().count();
    let mut old_memories: Vec<Option<Memory>> =
        kernel.memories.drain(buffers..).map(Some).collect();
    let mut memories = vec![MemoryId(u32::MAX); old_memories.len()];
    walk_mut(body, &mut |inst| {
        for arg in &mut inst.args {
            if let Operand::Value(value) = arg {
                *value = values[value.index()];
            }
        }
        for result in &mut inst.results {
            values[result.index()] = Value(kernel.values.len() as u32);
            kernel.values.push(old_values[result.index()]);
            *result = values[result.index()];
        }
        for id in inst.op.memories_mut().filter(|id| id.index() >= buffers) {
            let index = id.index() - buffers;
            if let Some(memory) = old_memories[index].take() {
                memories[index] = kernel.new_memory(memory);
            }
            *id = memories[index];
        }
    });
}
