//! Chooses the WGSL type of each memory from the ways in which it is accessed.
//!
//! A memory is an array of *cells*, each a scalar or a vector of *words*. A word holds one element,
//! or several narrow ones.

use cubecl_ir::DType::{self, F16, F32, U16, U32};
use cubecl_ir::{Atomic, Kernel, Memory, Op, Space, walk};

use crate::target::Abilities;

/// The most bytes that one access of the device moves.
const MAX_CELL_BYTES: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub word: DType,
    /// The words in a cell.
    pub lanes: u32,
    /// Whether the words are atomic.
    pub atomic: bool,
    /// Whether a word holds the bits of elements, and not the value of one.
    pub packed: bool,
    /// The room that an element takes.
    pub element_bytes: u32,
    /// What the memory's address is known to be a multiple of.
    pub alignment: u32,
    /// Whether a unit reads it, other than as a cooperative matrix.
    pub has_loads: bool,
}

/// The alignments of a memory's accesses, in bytes.
#[derive(Clone, Copy)]
struct Accesses {
    widest: u32,
    narrowest_store: u32,
    /// Whether cooperative matrices are loaded from it or stored to it.
    has_matrices: bool,
    has_loads: bool,
    /// Whether it has a compare-and-exchange, which WGSL offers only for integers.
    compares: bool,
}

/// The layout of each memory, or `None` if nothing accesses it.
pub(super) fn layouts(kernel: &Kernel, device: &Abilities) -> Vec<Option<Layout>> {
    let mut all = vec![None; kernel.memories.len()];
    walk(&kernel.body, &mut |inst| {
        let none = Accesses {
            widest: 0,
            narrowest_store: MAX_CELL_BYTES,
            has_matrices: false,
            has_loads: false,
            compares: false,
        };
        let (id, count, stores) = match inst.op {
            Op::Cmma(op) => {
                for id in op.memories() {
                    let accesses = all[id.index()].get_or_insert(none);
                    (accesses.widest, accesses.has_matrices) = (MAX_CELL_BYTES, true);
                }
                return;
            }
            Op::Load(id) => (id, inst.results.len(), false),
            Op::Store(id) => (id, inst.args.len() - 1, true),
            Op::Atomic(_, id) | Op::UniformLoad(id) => (id, 1, true),
            _ => return,
        };
        let accesses = all[id.index()].get_or_insert(none);
        let alignment = alignment((count * kernel[id].ty.size()) as u32);
        accesses.widest = accesses.widest.max(alignment);
        accesses.compares |= matches!(inst.op, Op::Atomic(Atomic::CompareExchange, _));
        accesses.has_loads |= !matches!(inst.op, Op::Store(_));
        if stores {
            accesses.narrowest_store = accesses.narrowest_store.min(alignment);
        }
    });
    let layout = |(memory, accesses): (_, Option<_>)| Some(Layout::new(memory, accesses?, device));
    kernel.memories.iter().zip(all).map(layout).collect()
}

/// The alignment that the IR promises for an access of this size.
pub(super) fn alignment(bytes: u32) -> u32 {
    (1 << bytes.trailing_zeros()).min(MAX_CELL_BYTES)
}

impl Layout {
    fn new(memory: &Memory, accesses: Accesses, device: &Abilities) -> Self {
        let (ty, Accesses { widest, narrowest_store, has_matrices, has_loads, compares }) =
            (memory.ty, accesses);
        let scalars = |word: DType, packed| {
            let element_bytes = word.size() as u32;
            let atomic = memory.atomic;
            Self { word, lanes: 1, atomic, packed, element_bytes, alignment: widest, has_loads }
        };
        let word = match &memory.space {
            // WGSL has no literals for these.
            Space::Constant(table) if table.iter().any(|entry| !entry.to_float().is_finite()) => {
                return scalars(super::types::word(ty), true);
            }
            Space::Local { .. } | Space::Constant(_) => return scalars(device.carrier(ty), false),
            Space::Buffer { .. } if memory.atomic && device.float_atomics && !compares => ty,
            _ if memory.atomic && ty == F32 => U32,
            _ if ty.size() >= 4 || has_matrices => ty,
            _ if ty == F16 && device.f16 && (widest < MAX_CELL_BYTES || narrowest_store < 4) => F16,
            _ if narrowest_store == 2 && device.int16 => U16,
            _ => U32,
        };
        let word_bytes = word.size() as u32;
        // A store of part of a word must leave the rest to other units.
        let atomic = memory.atomic || narrowest_store < word_bytes;
        let cell_bytes = match atomic {
            true => word_bytes,
            false if device.stores_components => widest,
            // Only SPIR-V loads a matrix through a pointer to a vector.
            false if has_matrices => word_bytes,
            false => widest.min(narrowest_store),
        };
        let lanes = (cell_bytes / word_bytes).clamp(1, 4);
        let packed = word != ty || ty.size() < 4 && ty != F16;
        Self { lanes, atomic, element_bytes: ty.size() as u32, ..scalars(word, packed) }
    }

    pub fn word_bytes(&self) -> u32 {
        self.word.size() as u32
    }

    pub fn cell_bytes(&self) -> u32 {
        self.word_bytes() * self.lanes
    }

    /// The cells that hold this many elements. WGSL has no empty arrays.
    pub fn cells(&self, len: u32) -> u32 {
        let bytes = u64::from(len) * u64::from(self.element_bytes);
        bytes.div_ceil(self.cell_bytes().into()).max(1) as u32
    }

    pub fn cell_type(&self) -> String {
        match self.lanes {
            _ if self.atomic => format!("atomic<{}>", self.word),
            1 => self.word.to_string(),
            lanes => format!("vec{lanes}<{}>", self.word),
        }
    }
}
