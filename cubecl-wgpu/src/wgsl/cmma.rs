//! Cooperative matrices, which are an extension of wgpu's.

use cubecl_ir::cmma::{ALIGNMENT, Cmma, Matrix};
use cubecl_ir::{DType, Inst, Kernel, MemoryId, Op, walk};

use super::Printer;
use super::expr::Expr;

/// naga takes any branch on a variable for one that splits a plane.
pub(super) const DIRECTIVES: &str =
    "enable wgpu_cooperative_matrix;\ndiagnostic(off, derivative_uniformity);\n";

/// The longest side of a matrix, and the most elements.
const MAX_SIDE: usize = 16;
const MAX_LEN: usize = MAX_SIDE * MAX_SIDE;

pub(super) fn type_name(matrix: Matrix, ty: DType) -> String {
    let (rows, columns) = matrix.size();
    format!("coop_mat{columns}x{rows}<{ty}, {}>", ['A', 'B', 'C'][matrix.role as usize])
}

fn is_zero_fill(inst: &Inst) -> bool {
    inst.args[0].constant().is_some_and(|value| value.bits() == 0)
}

/// The types of the matrices that are filled with anything but zero.
fn filled_types(kernel: &Kernel) -> Vec<DType> {
    let mut types = Vec::new();
    walk(&kernel.body, &mut |inst| match inst.op {
        Op::Cmma(Cmma::Fill([id])) if !is_zero_fill(inst) && !types.contains(&kernel[id].ty) => {
            types.push(kernel[id].ty);
        }
        _ => {}
    });
    types
}

impl Printer<'_> {
    /// WGSL constructs only zeros, so other fills scale a matrix that is loaded from ones.
    /// Declares those, and gives their size.
    pub(super) fn declare_ones(&mut self) -> u64 {
        let mut bytes = 0;
        for ty in filled_types(self.kernel) {
            self.out.line(format_args!("var<workgroup> ones_{ty}_: array<{ty}, {MAX_LEN}>;"));
            bytes += (MAX_LEN * ty.size()) as u64;
        }
        bytes
    }

    pub(super) fn write_ones(&mut self) {
        let types = filled_types(self.kernel);
        for ty in &types {
            let each = format!("var i_ = unit_; i_ < {MAX_LEN}u; i_ += {}u", self.kernel.units());
            self.out.line(format_args!("for ({each}) {{ ones_{ty}_[i_] = 1.0; }}"));
        }
        if !types.is_empty() {
            self.out.line("workgroupBarrier();");
        }
    }

    pub(super) fn cmma(&mut self, inst: &Inst, op: Cmma) {
        let (id, name) = (op.memories()[0], |id: MemoryId| &self.memory_names[id.index()]);
        let matrix = self.kernel.matrix(id).expect("a valid kernel names a matrix here");
        let (own, element) = (name(id), self.kernel[id].ty);
        let (ty, suffix) = (type_name(matrix, element), if matrix.row_major { "T" } else { "" });
        let statement = match op {
            Cmma::Fill(_) if is_zero_fill(inst) => format!("{own} = {ty}();"),
            Cmma::Fill(_) => {
                let ones =
                    Expr::atom(format_args!("coopLoad<{ty}>(&ones_{element}_[0], {MAX_SIDE}u)"));
                format!("{own} = {};", ones.infix("*", self.operand(inst.args[0])))
            }
            Cmma::Load([_, from]) => {
                format!("{own} = coopLoad{suffix}<{ty}>({});", self.matrix_place(inst, from))
            }
            Cmma::Store([_, to]) => {
                format!("coopStore{suffix}({own}, {});", self.matrix_place(inst, to))
            }
            Cmma::Execute([_, b, sums]) => {
                format!("{0} = coopMultiplyAdd({own}, {1}, {0});", name(sums), name(b))
            }
        };
        self.out.line(statement);
    }

    /// The pointer and the stride, which counts the cells of the memory.
    fn matrix_place(&self, inst: &Inst, id: MemoryId) -> String {
        let layout = self.layout(id);
        let [mut start, stride] =
            [0, 1].map(|index| self.operand(inst.args[index]).by("/", layout.lanes));
        if let Some(offset) = self.offset(id) {
            start = offset.by("*", ALIGNMENT as u32 / layout.cell_bytes()).infix("+", start);
        }
        format!("&{}[{start}], {stride}", self.memory_names[id.index()])
    }
}
