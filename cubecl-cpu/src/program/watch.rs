//! The steps that a checked program has around each instruction. An unchecked one has none.

use cubecl_ir::{Atomic, DType, Inst, MemoryId, Op, Plane, Space, Sync};

use super::Action;
use super::lower::Lowering;
use crate::registers::Reg;

/// A step that only tells the observer what a neighbouring step does.
#[derive(Clone, Copy)]
pub(crate) enum Watch {
    /// Precedes a load or store of a line, unless its memory always has values and is private to
    /// the unit. The input is its index.
    Access { memory: MemoryId, width: u8, writes: bool },
    /// A local that starts without values loses them again.
    Discard(MemoryId),
    /// Precedes an atomic on a buffer. The input is its index.
    BeforeAtomic(MemoryId),
    /// Follows an atomic. The inputs are its index, the old value, and the expected one.
    Atomic(Atomic, MemoryId),
    /// Precedes a cube's barrier, and follows any other.
    Sync(Sync),
    /// Follows a plane operation. An input must be the same throughout a plane.
    Plane,
    /// Follows a wait at a barrier in this memory. The input is its index.
    Phase(MemoryId),
    /// Precedes a warpgroup's product into these sums, or else is a warpgroup fence.
    Warpgroup(Option<MemoryId>),
    /// Precedes a load or store of such sums.
    Sums { memory: MemoryId, writes: bool },
    /// A wait for the previous launch.
    PreviousLaunch,
    /// Precedes a branch. The input is its condition.
    Branch,
    /// Follows an operation on floats. The inputs are its operands and then its result.
    Finite { operands: DType, result: DType, across_plane: bool },
}

impl Lowering<'_> {
    pub fn watch(&mut self, watch: Watch, inputs: &[Reg]) {
        if self.profile.checked {
            self.emit(Action::Watch(watch), inputs, &[]);
        }
    }

    pub fn watch_before(&mut self, inst: &Inst, args: &[Reg]) {
        match inst.op {
            Op::Load(memory) | Op::Store(memory) => {
                let writes = matches!(inst.op, Op::Store(_));
                let width = if writes { args.len() - 1 } else { inst.results.len() } as u8;
                if self.warpgroup_sums[memory.index()] {
                    self.watch(Watch::Sums { memory, writes }, &[]);
                }
                if matches!(
                    self.kernel[memory].space,
                    Space::Buffer { .. } | Space::Shared { .. } | Space::Local { uninit: true, .. }
                ) {
                    self.watch(Watch::Access { memory, width, writes }, &args[..1]);
                }
            }
            Op::Discard(memory)
                if matches!(self.kernel[memory].space, Space::Local { uninit: true, .. }) =>
            {
                self.watch(Watch::Discard(memory), &[]);
            }
            Op::Sync(sync @ (Sync::Cube | Sync::Storage)) => self.watch(Watch::Sync(sync), &[]),
            Op::Atomic(_, memory) if matches!(self.kernel[memory].space, Space::Buffer { .. }) => {
                self.watch(Watch::BeforeAtomic(memory), &args[..1]);
            }
            Op::If { .. } => self.watch(Watch::Branch, args),
            _ => {}
        }
    }

    pub fn watch_after(&mut self, inst: &Inst, args: &[Reg], results: &[Reg]) {
        match inst.op {
            Op::Atomic(op, memory) => {
                self.watch(Watch::Atomic(op, memory), &[&args[..1], results, &args[1..]].concat());
            }
            Op::Sync(sync @ (Sync::Plane | Sync::Fence)) => self.watch(Watch::Sync(sync), &[]),
            Op::Plane(Plane::ShuffleXor | Plane::ShuffleUp | Plane::ShuffleDown) => {
                self.watch(Watch::Plane, &args[1..]);
            }
            Op::Plane(_) => self.watch(Watch::Plane, &[]),
            _ => {}
        }
        let across_plane = match inst.op {
            Op::Unary(_) | Op::Binary(_) | Op::MulAdd | Op::Cast(_) => false,
            Op::Plane(Plane::Reduce(_) | Plane::InclusiveScan(_) | Plane::ExclusiveScan(_)) => true,
            _ => return,
        };
        let (operands, result) =
            (self.kernel.type_of(inst.args[0]), self.kernel[inst.results[0]].ty);
        if self.profile.finite && result.is_float() {
            self.watch(Watch::Finite { operands, result, across_plane }, &[args, results].concat());
        }
    }
}
