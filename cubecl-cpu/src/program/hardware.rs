//! NVIDIA's matrix and asynchronous operations.

use cubecl_ir::{
    Barrier, Binary, Compare, DType, Inst, Kernel, Matrix, MemoryId, Op, Position, Schedule, Space,
    Sync, walk,
};
use cubecl_runtime::Result;

use super::lower::Lowering;
use super::{Action, Watch};
use crate::registers::Reg;
use crate::run::{CHUNK_BYTES, Product, TF32_MASK};

impl Lowering<'_> {
    pub fn matrix(&mut self, op: Matrix, args: &[Reg], inst: &Inst) -> Result<()> {
        self.converge();
        match op {
            Matrix::Multiply(input) => {
                let (factors, sums) = (self.unpack(&args[..6], input)?, &args[6..]);
                let sums = (sums, self.kernel[inst.results[0]].ty);
                let results =
                    self.multiply_add(Product::mma(input), (&factors, DType::F32), sums)?;
                inst.results.iter().zip(results).for_each(|(&to, from)| self.define(to, from));
            }
            Matrix::Load { memory, .. } | Matrix::Store { memory, .. } => {
                let blocks = inst.results.len() + args.len() - 1;
                self.watch_rows(memory, args[0], blocks as u32, inst.results.is_empty())?;
                self.direct(Action::Matrix(op), args, inst);
            }
            Matrix::WarpgroupMultiply { input, sums, a, .. } => {
                let (accumulate, b) = (args[0], args[args.len() - 1]);
                self.watch(Watch::Warpgroup(Some(sums)), &[]);
                if let Space::Local { len, uninit: true } = self.kernel[sums].space {
                    let whole = |writes| Watch::Access { memory: sums, width: len as u8, writes };
                    let first = self.constant(0u32);
                    self.watch_if(accumulate, whole(false), first);
                    self.watch(whole(true), &[first]);
                }
                let a = if a.is_some() { vec![args[1]] } else { self.unpack(&args[1..5], input)? };
                self.emit(Action::Matrix(op), &[&[accumulate], &a[..], &[b]].concat(), &[]);
            }
            Matrix::Elect | Matrix::Pin { .. } => self.define(inst.results[0], args[0]),
            Matrix::WarpgroupFence => self.watch(Watch::Warpgroup(None), &[]),
            Matrix::WarpgroupCommit => self.direct(Action::Matrix(op), args, inst),
            Matrix::WarpgroupWait(_) => {
                self.direct(Action::Matrix(op), args, inst);
                // The checker records a product's reads under the plane's first unit. The wait orders
                // them for every unit of the plane, as a plane barrier does.
                self.watch(Watch::Sync(Sync::Plane), &[]);
            }
        }
        Ok(())
    }

    /// The elements in some words, as `f32`.
    fn unpack(&mut self, words: &[Reg], input: DType) -> Result<Vec<Reg>> {
        let mask = if input == DType::F32 { TF32_MASK } else { (1 << input.bits()) - 1 };
        let mut elements = Vec::new();
        for &word in words {
            for shift in (0..u32::BITS).step_by(input.bits() as usize) {
                let low = self.with_constant(Binary::Shr, DType::U32, word, shift)?;
                let bits = self.with_constant(Binary::And, DType::U32, low, mask)?;
                elements.push(self.cast(bits, input, DType::F32)?);
            }
        }
        Ok(elements)
    }

    /// Counts the access to each row of some blocks as that of the unit that names it.
    fn watch_rows(
        &mut self,
        memory: MemoryId,
        chunk: Reg,
        blocks: u32,
        writes: bool,
    ) -> Result<()> {
        if self.profile.checked {
            let lane = self.produce(Action::Position(Position::UnitInPlane), &[], DType::U32);
            let operands = [lane, self.constant(8 * blocks)];
            let names_one = self.native(Op::Compare(Compare::Lt), DType::U32, &operands)?;
            let width = (CHUNK_BYTES / self.kernel[memory].ty.size()) as u8;
            self.watch_if(names_one, Watch::Access { memory, width, writes }, chunk);
        }
        Ok(())
    }

    fn watch_if(&mut self, condition: Reg, watch: Watch, input: Reg) {
        let skip = self.emit(Action::Branch(0), &[condition], &[]);
        self.watch(watch, &[input]);
        self.land(&[skip]);
    }

    pub fn barrier(&mut self, op: Barrier, memory: MemoryId, args: &[Reg]) {
        // A launch ends at its first panic.
        let op = if matches!(op, Barrier::WaitOrAbort { .. }) { Barrier::Wait } else { op };
        if op != Barrier::ArriveInCube {
            self.watch(Watch::Access { memory, width: 1, writes: op == Barrier::Init }, &args[..1]);
        }
        self.emit(Action::Barrier(op, memory), args, &[]);
        if op == Barrier::Wait {
            self.watch(Watch::Phase(memory), &args[..1]);
        }
    }

    pub fn schedule(&mut self, op: Schedule) {
        match op {
            Schedule::SyncCluster => {
                self.watch(Watch::Sync(Sync::Cube), &[]);
                self.emit(Action::SyncCluster, &[], &[]);
            }
            Schedule::WaitForPrevious => self.watch(Watch::PreviousLaunch, &[]),
            Schedule::StartNext => {}
            Schedule::ReleaseRegisters(_) | Schedule::ClaimRegisters(_) => self.converge(),
        }
    }
}

/// For each memory, whether a warpgroup's products go into it.
pub(super) fn warpgroup_sums(kernel: &Kernel) -> Vec<bool> {
    let mut are_sums = vec![false; kernel.memories.len()];
    walk(&kernel.body, &mut |inst| {
        if let Op::Matrix(Matrix::WarpgroupMultiply { sums, .. }) = inst.op {
            are_sums[sums.index()] = true;
        }
    });
    are_sums
}
