//! Cooperative matrices. Each unit holds the next few elements, in their order in memory, so that
//! loads and stores are ordinary ones.

use cubecl_ir::cmma::{ALIGNMENT, Cmma, Matrix};
use cubecl_ir::{Binary, Constant, DType, MemoryId, Op, Position};
use cubecl_runtime::Result;

use super::lower::Lowering;
use super::{Action, Watch};
use crate::registers::Reg;
use crate::run::{FragmentLayout, Product};

/// The elements that one access of each unit moves.
fn access_width(matrix: Matrix, ty: DType, plane_size: usize) -> usize {
    let (runs, run_len) = matrix.runs();
    ((runs * run_len) as usize / plane_size).min(run_len as usize).min(ALIGNMENT / ty.size())
}

impl Lowering<'_> {
    pub fn cmma(&mut self, op: Cmma, args: &[Reg]) -> Result<()> {
        self.converge();
        let (id, matrix) = (op.memories()[0], self.form(op.memories()[0]));
        let (own, ty) = (self.fragment(id), self.kernel[id].ty);
        match op {
            Cmma::Fill(_) => own.iter().for_each(|&element| self.assign(element, args[0])),
            Cmma::Load([_, memory]) | Cmma::Store([_, memory]) => {
                let width = access_width(matrix, ty, self.plane_size());
                for (first, line) in (0..).step_by(width).zip(own.chunks(width)) {
                    let index = self.line_index(matrix, (own.len(), first, width), args)?;
                    if matches!(op, Cmma::Store(_)) {
                        self.store_line(memory, index, line);
                        continue;
                    }
                    let values = self.load_line(memory, index, width);
                    line.iter().zip(values).for_each(|(&to, from)| self.assign(to, from));
                }
            }
            Cmma::Execute(ids @ [_, b, sums]) => {
                let layouts = ids.map(|id| self.fragment_layout(self.form(id)));
                let product = Product { shape: matrix.shape.map(|side| side as usize), layouts };
                let factors = [own, self.fragment(b)].concat();
                let (old, sum_type) = (self.fragment(sums), self.kernel[sums].ty);
                let new = self.multiply_add(product, (&factors, ty), (&old, sum_type))?;
                old.into_iter().zip(new).for_each(|(to, from)| self.assign(to, from));
            }
        }
        Ok(())
    }

    fn form(&self, id: MemoryId) -> Matrix {
        self.kernel.matrix(id).expect("a valid kernel names a matrix here")
    }

    fn fragment(&mut self, id: MemoryId) -> Vec<Reg> {
        let (rows, columns) = self.form(id).size();
        let count = u64::from(rows * columns) / self.plane_size() as u64;
        (0..count).map(|element| self.variable(id, element)).collect()
    }

    fn fragment_layout(&self, matrix: Matrix) -> FragmentLayout {
        let (runs, run_len) = matrix.runs();
        let (run_len, count) = (run_len as usize, (runs * run_len) as usize / self.plane_size());
        FragmentLayout::new(self.plane_size(), count, matrix.size().1 as usize, |lane, element| {
            let at = lane * count + element;
            let (run, along) = (at / run_len, at % run_len);
            if matrix.row_major { (run, along) } else { (along, run) }
        })
    }

    /// The line of memory that has `width` of a unit's `count` elements, from its `first` on.
    fn line_index(
        &mut self,
        matrix: Matrix,
        (count, first, width): (usize, usize, usize),
        args: &[Reg],
    ) -> Result<Reg> {
        let (ty, run_len) = (self.kernel.address, matrix.runs().1);
        let index = |value: usize| Constant::from_bits(ty, value as u64);
        let lane = self.produce(Action::Position(Position::UnitInPlane), &[], DType::U32);
        let lane = self.cast(lane, DType::U32, ty)?;
        let at = self.with_constant(Binary::Mul, ty, lane, index(count))?;
        let at = self.with_constant(Binary::Add, ty, at, index(first))?;
        let run = self.with_constant(Binary::Shr, ty, at, run_len.ilog2())?;
        let along = self.with_constant(Binary::And, ty, at, index(run_len as usize - 1))?;
        let mut element = self.native(Op::Binary(Binary::Mul), ty, &[run, args[1]])?;
        for term in [args[0], along] {
            element = self.native(Op::Binary(Binary::Add), ty, &[element, term])?;
        }
        self.with_constant(Binary::Shr, ty, element, width.ilog2())
    }

    /// Brings each plane together, as a plane operation does.
    pub fn converge(&mut self) {
        self.emit(Action::Sync(cubecl_ir::Sync::Plane), &[], &[]);
        self.watch(Watch::Plane, &[]);
    }

    /// The new sums. The products of 8-bit integers are exact in `f32`.
    pub fn multiply_add(
        &mut self,
        product: Product,
        (factors, factor_type): (&[Reg], DType),
        (sums, sum_type): (&[Reg], DType),
    ) -> Result<Vec<Reg>> {
        let factors = factors.iter().map(|&factor| self.cast(factor, factor_type, DType::F32));
        let factors = factors.collect::<Result<Vec<_>>>()?;
        let products = self.fresh(DType::F32, sums.len());
        self.emit(Action::Multiply(Box::new(product)), &factors, &products);
        let add = |(&sum, product): (&Reg, Reg)| {
            let (sum, native) = self.widen(sum, sum_type)?;
            let product = self.cast(product, DType::F32, native)?;
            let total = self.native(Op::Binary(Binary::Add), native, &[sum, product])?;
            self.narrow(total, sum_type)
        };
        sums.iter().zip(products).map(add).collect()
    }
}
