//! Statements of inline PTX.

use core::fmt::Display;

use cubecl_ir::{DType, Inst, MemoryId, Operand};

use super::Generator;
use super::expr::{Expr, list};

/// The operands of one statement. All outputs come before the first input.
#[derive(Default)]
pub(super) struct Ptx {
    outputs: Vec<String>,
    inputs: Vec<String>,
}

fn constraint(ty: DType) -> char {
    match ty {
        DType::F32 => 'f',
        DType::U64 => 'l',
        _ => 'r',
    }
}

impl Ptx {
    /// Binds a variable that is written, and with the mode `+` also read. Gives its placeholder.
    pub fn output(&mut self, mode: char, ty: DType, variable: impl Display) -> String {
        self.outputs.push(format!("\"{mode}{}\"({variable})", constraint(ty)));
        format!("%{}", self.outputs.len() - 1)
    }

    /// Binds a value, and gives its placeholder.
    pub fn input(&mut self, ty: DType, value: impl Display) -> String {
        self.inputs.push(format!("\"{}\"({value})", constraint(ty)));
        format!("%{}", self.outputs.len() + self.inputs.len() - 1)
    }

    /// A statement that stays in order with every access to memory.
    pub fn ordered(self, text: impl Display) -> String {
        let (outputs, inputs) = (list(self.outputs), list(self.inputs));
        format!("asm volatile(\"{text}\" : {outputs} : {inputs} : \"memory\");")
    }

    /// A statement that touches only its operands.
    pub fn unordered(self, text: impl Display) -> String {
        format!("asm volatile(\"{text}\" : {} : {});", list(self.outputs), list(self.inputs))
    }
}

impl Generator<'_> {
    /// An instruction without operands.
    pub(super) fn instruction(&mut self, inst: &Inst, text: impl Display) {
        self.line(inst, format_args!("asm volatile(\"{text};\" ::: \"memory\");"));
    }

    /// Binds operands as inputs, and lists their placeholders.
    pub(super) fn inputs(&self, ptx: &mut Ptx, operands: &[Operand]) -> String {
        list(operands.iter().map(|&x| ptx.input(self.kernel.type_of(x), self.operand(x))))
    }

    /// The address of the run of `bytes` with this index in a shared memory.
    pub(super) fn shared_address(&self, id: MemoryId, index: Operand, bytes: usize) -> Expr {
        let start = Expr::atom(&self.memories[id.index()]).apply("shared_address");
        start.infix("+", self.operand(index).apply(DType::U32).infix("*", (bytes as u64).into()))
    }
}
