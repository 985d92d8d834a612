//! What the checker works out from a program before any launch.

use cubecl_ir::{Atomic, Kernel, Matrix, MemoryId, Sync, Transfer};

use crate::program::{Action, Program, Watch};
use crate::run::CHUNK_BYTES;

pub(crate) struct Plan {
    /// For each memory, the elements that one shadow cell stands for: no access covers fewer.
    pub granules: Vec<usize>,
    /// For each memory, whether the kernel reads it.
    pub is_read: Vec<bool>,
    /// Whether anything but barriers orders accesses.
    pub has_fences: bool,
    /// Whether cubes can learn of each other, so that their order matters.
    pub cubes_interact: bool,
}

impl Plan {
    pub fn new(program: &Program) -> Self {
        let mut granules = vec![0; program.kernel.memories.len()];
        let mut is_read = vec![false; granules.len()];
        for step in &program.steps {
            for (memory, mut width, writes) in accesses(&program.kernel, &step.action) {
                is_read[memory.index()] |= !writes;
                let granule = &mut granules[memory.index()];
                // Euclid's algorithm: the granule divides the width of every access.
                while width != 0 {
                    (*granule, width) = (width, *granule % width);
                }
            }
        }
        let granules = granules.into_iter().map(|granule| granule.max(1)).collect();
        let has_fences = program.has(|action| {
            matches!(action, Action::Sync(Sync::Fence) | Action::Barrier(..) | Action::SyncCluster)
        });
        let cubes_interact = program.kernel.buffers().any(|buffer| buffer.atomic);
        Self { granules, is_read, has_fences, cubes_interact }
    }
}

/// The memories that a step touches, each with the elements that go together, and whether it only
/// writes them.
fn accesses(kernel: &Kernel, action: &Action) -> Vec<(MemoryId, usize, bool)> {
    let chunks = |id: MemoryId, writes| (id, CHUNK_BYTES / kernel[id].ty.size(), writes);
    let tensor = |map: u32| kernel.tensor_maps[map as usize].buffer;
    match *action {
        Action::Transfer(Transfer::Copy { from, to, len }) => {
            vec![(from, 1, false), (to, len as usize, true)]
        }
        Action::Transfer(Transfer::LoadBox { map, to, .. }) => {
            vec![chunks(tensor(map), false), chunks(to, true)]
        }
        Action::Transfer(Transfer::StoreBox { map, from }) => {
            vec![chunks(from, false), chunks(tensor(map), true)]
        }
        Action::Matrix(Matrix::WarpgroupMultiply { a, b, .. }) => {
            a.into_iter().chain([b]).map(|operand| chunks(operand.memory, false)).collect()
        }
        Action::Watch(Watch::Access { memory, width, writes }) => {
            vec![(memory, width.into(), writes)]
        }
        Action::Atomic(op, memory, _) => vec![(memory, 1, op == Atomic::Store)],
        _ => Vec::new(),
    }
}
