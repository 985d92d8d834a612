//! The body of the kernel.

use cubecl_ir::{Inst, MemoryId, Op, Operand, Plane, Space, Sync, Value};
use cubecl_runtime::backend::report::FAULT;

use super::Printer;
use super::expr::Expr;

impl Printer<'_> {
    pub(super) fn body(&mut self) {
        for (id, memory) in (0..).map(MemoryId).zip(&self.kernel.memories) {
            if let Space::Matrix(matrix) = memory.space {
                let ty = super::cmma::type_name(matrix, memory.ty);
                self.out.line(format_args!("var {}: {ty};", self.memory_names[id.index()]));
            }
            let (Space::Local { len, .. }, Some(layout)) =
                (&memory.space, self.layouts[id.index()])
            else {
                continue;
            };
            let (name, ty) = (&self.memory_names[id.index()], layout.word);
            // WGSL clears a variable where it is declared, which an array in a loop would pay for.
            match len {
                1 if !self.outline.is_declared_at_top(id) => {}
                1 => self.out.line(format_args!("var {name}: {ty};")),
                _ => self.out.line(format_args!("var {name}: array<{ty}, {}>;", len.max(&1))),
            }
        }
        self.write_ones();
        self.region(&self.kernel.body);
    }

    fn region(&mut self, region: &[Inst]) {
        for inst in region {
            if self.outline.is_statement(inst) {
                self.statement(inst);
            }
        }
    }

    fn statement(&mut self, inst: &Inst) {
        match inst.op {
            Op::Load(id) if inst.results.len() > 1 => self.load_line(inst, id),
            Op::Plane(Plane::Ballot) => {
                let ballot = self.declare("ballot", self.expression(inst));
                for (&result, lane) in inst.results.iter().zip("xyzw".chars()) {
                    self.alias(result, Expr::atom(format_args!("{ballot}.{lane}")));
                }
            }
            Op::Param(_)
            | Op::Position(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::MulAdd
            | Op::AddCarry
            | Op::Select
            | Op::Cast(_)
            | Op::RoundToOdd
            | Op::Bitcast(_)
            | Op::Load(_)
            | Op::Plane(_) => self.define(inst.results[0], self.expression(inst)),
            Op::Store(id) => self.store(inst, id),
            Op::Discard(id) if self.kernel[id].is_variable() && self.outline.declares(inst) => {
                if let Some(layout) = self.layouts[id.index()] {
                    self.out.line(format_args!(
                        "var {}: {};",
                        self.memory_names[id.index()],
                        layout.word
                    ));
                }
            }
            Op::Discard(_) => {}
            Op::Atomic(op, id) => self.atomic(inst, op, id),
            Op::UniformLoad(id) => self.define(inst.results[0], self.uniform_load(inst, id)),
            Op::Cmma(op) => self.cmma(inst, op),
            Op::Sync(Sync::Plane) => self.out.line("subgroupBarrier();"),
            Op::Sync(Sync::Cube) => self.out.line("workgroupBarrier();"),
            Op::Sync(Sync::Storage) => self.out.line("storageBarrier(); workgroupBarrier();"),
            Op::If { ref then, ref otherwise } => {
                self.out.open(format_args!("if {} {{", self.operand(inst.args[0])));
                self.region(then);
                if !otherwise.is_empty() {
                    self.out.reopen("} else {");
                    self.region(otherwise);
                }
                self.out.close("}");
            }
            Op::Loop(_, ref body) => {
                self.out.open("loop {");
                self.region(body);
                self.out.close("}");
            }
            Op::Break(_) => self.out.line("break;"),
            Op::Continue(_) => self.out.line("continue;"),
            Op::Return | Op::Abort => self.out.line("return;"),
            Op::Panic(id) => self.note_panic(inst, id),
            Op::Print(id) => self.print(inst, id),
            Op::AnyPanic => {
                let fault = Expr::atom(format_args!("atomicLoad(&report_[{FAULT}])"));
                self.define(inst.results[0], fault.infix("!=", Expr::u32(0)));
            }
            Op::SideEffect => self.out.line(format_args!("atomicOr(&report_[{FAULT}], 0u);")),
            Op::Block(..) | Op::Check(_) => unreachable!("`{}` was legalised", inst.op.mnemonic()),
            Op::Sync(Sync::Fence)
            | Op::Packed(_)
            | Op::Matrix(_)
            | Op::Transfer(_)
            | Op::Barrier(..)
            | Op::Schedule(_) => unreachable!("no device has `{}`", inst.op.mnemonic()),
        }
    }

    pub(super) fn operand(&self, operand: Operand) -> Expr {
        match operand {
            Operand::Constant(constant) => self.device.literal(constant),
            Operand::Value(value) => match self.outline.inline(value) {
                Some(inst) => self.expression(inst),
                None => {
                    self.values[value.index()].clone().expect("a valid kernel defines values first")
                }
            },
        }
    }

    /// Evaluates an expression here, as a value of the kernel.
    pub(super) fn define(&mut self, value: Value, expr: Expr) {
        if self.outline.is_used(value) {
            let name = self.declare(self.kernel[value].name.unwrap_or("v"), expr);
            self.values[value.index()] = Some(name);
        }
    }

    /// As [`Printer::define`] for an expression that never changes, and so may need no statement.
    pub(super) fn alias(&mut self, value: Value, expr: Expr) {
        if expr.is_name() {
            self.values[value.index()] = Some(expr);
        } else {
            self.define(value, expr);
        }
    }

    /// Evaluates an expression here, and gives its name.
    pub(super) fn declare(&mut self, hint: &str, expr: Expr) -> Expr {
        let name = self.namer.name(hint);
        self.out.line(format_args!("let {name} = {expr};"));
        Expr::atom(name)
    }

    /// As [`Printer::declare`], unless the expression is a name already.
    pub(super) fn bind(&mut self, hint: &str, expr: Expr) -> Expr {
        if expr.is_name() { expr } else { self.declare(hint, expr) }
    }
}
