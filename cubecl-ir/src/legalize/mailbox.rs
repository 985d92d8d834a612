//! The shared words through which the units of a cube agree on something.
//!
//! They are one array, so that together they fit the 16 bytes that a WGSL target keeps back.

use core::cell::OnceCell;

use crate::rewrite::Rewriter;
use crate::{Atomic, DType, Memory, MemoryId, Op, Operand, Space};

/// Declared when a pass first asks for a word.
#[derive(Default)]
pub(super) struct Mailbox(OnceCell<MemoryId>);

/// What a word is for.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Panic,
    Poll,
    Branch,
}

impl Mailbox {
    pub fn word(&self, out: &mut Rewriter<'_>, subject: Subject) -> Word {
        let memory = *self.0.get_or_init(|| {
            let space = Space::Shared { len: Subject::Branch as u32 + 1, align: 4 };
            let name = "mailbox".into();
            out.kernel.new_memory(Memory { name, ty: DType::U32, space, atomic: true })
        });
        Word { memory, index: out.index(subject as u64) }
    }
}

/// An atomic `u32` in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Word {
    memory: MemoryId,
    index: Operand,
}

impl Word {
    pub fn store(self, out: &mut Rewriter<'_>, value: impl Into<Operand>) {
        out.effect(Op::Atomic(Atomic::Store, self.memory), &[self.index, value.into()]);
    }

    pub fn increment(self, out: &mut Rewriter<'_>) {
        out.emit(Op::Atomic(Atomic::Add, self.memory), &[self.index, 1.into()], &[DType::U32]);
    }

    pub fn load(self, out: &mut Rewriter<'_>) -> Operand {
        out.compute(Op::Atomic(Atomic::Load, self.memory), &[self.index], DType::U32)
    }

    /// Loads it between two barriers.
    pub fn load_together(self, out: &mut Rewriter<'_>) -> Operand {
        out.compute(Op::UniformLoad(self.memory), &[self.index], DType::U32)
    }
}
