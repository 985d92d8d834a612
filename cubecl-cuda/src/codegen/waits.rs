//! Finds the loops that a panic in another unit could keep from ending.
//!
//! A unit that panics exits at once, so what it would have told the others never arrives, or is
//! garbage. A loop is at risk if leaving it depends on such a *foreign* value: by data flow, or
//! because a branch on one decides whether an exit or an assignment happens.

use cubecl_ir::text::Outline;
use cubecl_ir::{Inst, Kernel, Label, MemoryId, Op, Space};

/// For each label, whether leaving it depends on other units.
pub(super) fn find(kernel: &Kernel, outline: &Outline, synchronizes: bool) -> Vec<bool> {
    let memories = kernel.memories.iter().map(|memory| match memory.space {
        Space::Shared { .. } => true,
        Space::Buffer { writable } => writable && synchronizes,
        Space::Local { .. } | Space::Matrix(_) | Space::Constant(_) => false,
    });
    let mut search = Search {
        outline,
        values: vec![false; kernel.values.len()],
        memories: memories.collect(),
        labels: vec![false; kernel.labels as usize],
        scopes: vec![0; kernel.memories.len()],
        open: Vec::new(),
        changed: true,
    };
    while core::mem::take(&mut search.changed) {
        search.region(&kernel.body, 0, 0);
    }
    search.labels
}

struct Search<'a> {
    outline: &'a Outline<'a>,
    // Which of each are foreign.
    values: Vec<bool>,
    memories: Vec<bool>,
    labels: Vec<bool>,
    /// The depth of the region that declares each memory.
    scopes: Vec<usize>,
    /// The enclosing labels, each with the depth of its region.
    open: Vec<(Label, usize)>,
    /// Whether something was marked that earlier instructions may depend on.
    changed: bool,
}

impl Search<'_> {
    /// `steered` is the depth of the innermost region that foreign values enter or leave, or 0.
    fn region(&mut self, region: &[Inst], depth: usize, steered: usize) {
        for inst in region {
            let mut foreign =
                inst.args.iter().filter_map(|arg| arg.value()).any(|v| self.values[v.index()]);
            let inner = |foreign: bool| if foreign { depth + 1 } else { steered };
            match inst.op {
                Op::If { .. } => {
                    inst.op.regions().for_each(|arm| self.region(arm, depth + 1, inner(foreign)));
                }
                Op::Block(label, ref body) | Op::Loop(label, ref body) => {
                    self.open.push((label, depth + 1));
                    self.region(body, depth + 1, inner(self.labels[label.index()]));
                    self.open.pop();
                }
                Op::Break(label) | Op::Continue(label) => self.leave(Some(label), steered),
                Op::Return => self.leave(None, steered),
                Op::Load(id) => foreign |= self.memories[id.index()],
                Op::Store(id) | Op::Discard(id) => {
                    if self.outline.declares(inst) {
                        self.scopes[id.index()] = depth;
                    }
                    if foreign || steered > self.scopes[id.index()] {
                        self.mark(id);
                    }
                }
                ref op if op.is_pure() => {}
                ref op => {
                    foreign = true;
                    op.memories().for_each(|id| self.mark(id));
                }
            }
            inst.results.iter().for_each(|result| self.values[result.index()] = foreign);
        }
    }

    fn mark(&mut self, id: MemoryId) {
        self.changed |= !core::mem::replace(&mut self.memories[id.index()], true);
    }

    fn leave(&mut self, target: Option<Label>, steered: usize) {
        for &(label, depth) in self.open.iter().rev() {
            if steered > depth {
                self.changed |= !core::mem::replace(&mut self.labels[label.index()], true);
            }
            if target == Some(label) {
                break;
            }
        }
    }
}
