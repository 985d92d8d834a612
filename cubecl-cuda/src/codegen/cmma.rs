//! Cooperative matrices, as PTX's `wmma`. A matrix is an array of 32-bit registers.

use cubecl_ir::cmma::{Cmma, Matrix, Role};
use cubecl_ir::{DType, Inst, MemoryId, Space};

use super::Generator;
use super::expr::list;

/// The registers that a matrix takes in each unit.
pub(super) fn registers(matrix: Matrix, ty: DType) -> usize {
    let (rows, columns) = matrix.size();
    match (matrix.role, ty) {
        // These hold some elements more than once.
        (Role::A | Role::B, DType::F16) => 8,
        _ => (rows * columns) as usize * ty.size() / (32 * 4),
    }
}

/// A matrix as PTX and C++ name it.
struct Fragment<'a> {
    variable: &'a str,
    registers: usize,
    role: char,
    layout: &'static str,
    shape: String,
    ty: String,
}

impl Fragment<'_> {
    /// Its registers as operands of the instruction, from this number on.
    fn operands(&self, first: usize) -> String {
        format!("{{{}}}", list((first..first + self.registers).map(|n| format!("%{n}"))))
    }

    fn bindings(&self, constraint: &str) -> String {
        list((0..self.registers).map(|n| format!("\"{constraint}\"({}[{n}])", self.variable)))
    }
}

impl Generator<'_> {
    fn fragment(&self, id: MemoryId) -> Fragment<'_> {
        let matrix = self.kernel.matrix(id).expect("a valid kernel names a matrix here");
        let ([m, n, k], ty) = (matrix.shape, self.kernel[id].ty);
        Fragment {
            variable: &self.memories[id.index()],
            registers: registers(matrix, ty),
            role: ['a', 'b', 'c'][matrix.role as usize],
            layout: if matrix.row_major { "row" } else { "col" },
            shape: format!("m{m}n{n}k{k}"),
            ty: ty.name().replace('i', "s"),
        }
    }

    pub(super) fn cmma(&mut self, inst: &Inst, op: Cmma) {
        let matrix = self.fragment(op.memories()[0]);
        let Fragment { variable, registers, role, layout, shape, ty } = &matrix;
        // The state space, and the bindings of the address and the stride.
        let place = |id: MemoryId| {
            let [start, stride] = [0, 1].map(|index| self.operand(inst.args[index]));
            let pointer = format!("&{}[{start}]", self.memories[id.index()]);
            let (space, address) = match self.kernel[id].space {
                Space::Shared { .. } => {
                    ("shared", format!("\"r\"(u32(__cvta_generic_to_shared({pointer})))"))
                }
                _ => ("global", format!("\"l\"(__cvta_generic_to_global({pointer}))")),
            };
            (space, format!("{address}, \"r\"(u32({stride}))"))
        };
        let statement = match op {
            Cmma::Fill(_) => format!("fill_matrix({variable}, {});", self.operand(inst.args[0])),
            Cmma::Load([_, from]) => {
                let ((space, place), next) = (place(from), registers + 1);
                format!(
                    "asm volatile(\"wmma.load.{role}.sync.aligned.{layout}.{shape}.{space}.{ty} \
                     {}, [%{registers}], %{next};\" : {} : {place} : \"memory\");",
                    matrix.operands(0),
                    matrix.bindings("=r"),
                )
            }
            Cmma::Store([_, to]) => {
                let (space, place) = place(to);
                format!(
                    "asm volatile(\"wmma.store.d.sync.aligned.{layout}.{shape}.{space}.{ty} \
                     [%0], {}, %1;\" :: {place}, {} : \"memory\");",
                    matrix.operands(2),
                    matrix.bindings("r"),
                )
            }
            Cmma::Execute([_, b, sums]) => {
                let (b, sums) = (self.fragment(b), self.fragment(sums));
                let inputs = if ty == "f16" { String::new() } else { format!(".{ty}.{ty}") };
                format!(
                    "asm volatile(\"wmma.mma.sync.aligned.{layout}.{}.{shape}.{sum}{inputs}.{sum} \
                     {d}, {}, {}, {d};\" : {} : {}, {});",
                    b.layout,
                    matrix.operands(sums.registers),
                    b.operands(sums.registers + registers),
                    sums.bindings("+r"),
                    matrix.bindings("r"),
                    b.bindings("r"),
                    sum = sums.ty,
                    d = sums.operands(0),
                )
            }
        };
        self.line(inst, statement);
    }
}
