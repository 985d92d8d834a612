//! The steps that a checked program has around each instruction.

use cubecl_ir::{Inst, Op, Plane, Space, Sync};

use super::Action;
use super::lower::Lowering;
use crate::check::Watch;
use crate::registers::Reg;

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
                let watch = match self.kernel[memory].space {
                    Space::Local { uninit: true, .. } => Watch::Local { memory, width, writes },
                    Space::Local { .. } | Space::Matrix(_) | Space::Constant(_) => return,
                    Space::Buffer { .. } | Space::Shared { .. } => {
                        Watch::Access { memory, width, writes }
                    }
                };
                self.watch(watch, &args[..1]);
            }
            Op::Discard(memory)
                if matches!(self.kernel[memory].space, Space::Local { uninit: true, .. }) =>
            {
                self.watch(Watch::Discard(memory), &[]);
            }
            Op::Sync(sync @ (Sync::Cube | Sync::Storage)) => self.watch(Watch::Sync(sync), &[]),
            Op::Atomic(_, memory) if matches!(self.kernel[memory].space, Space::Buffer { .. }) => {
                self.watch(Watch::Turn(memory), &args[..1]);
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
