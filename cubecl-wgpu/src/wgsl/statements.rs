//! The body of the kernel.

use cubecl_ir::{Inst, Kernel, MemoryId, Op, Operand, Plane, Space, Sync, Value};

use super::Printer;
use super::expr::Expr;

/// Finds the values that are used after the end of their region, and so must be variables.
pub(super) fn escaping(kernel: &Kernel) -> Vec<bool> {
    fn visit(region: &[Inst], ended: &mut [bool], escapes: &mut [bool]) {
        for inst in region {
            for value in inst.args.iter().filter_map(|arg| arg.value()) {
                escapes[value.index()] |= ended[value.index()];
            }
            inst.op.regions().for_each(|inner| visit(inner, ended, escapes));
        }
        region.iter().flat_map(|inst| &inst.results).for_each(|value| ended[value.index()] = true);
    }
    let mut escapes = vec![false; kernel.values.len()];
    visit(&kernel.body, &mut escapes.clone(), &mut escapes);
    escapes
}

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
            match self.outline.declaration(id).map(|inst| &inst.op) {
                Some(Op::Store(_)) => {}
                _ if *len == 1 => self.out.line(format_args!("var {name}: {ty};")),
                _ => self.out.line(format_args!("var {name}: array<{ty}, {}>;", len.max(&1))),
            }
        }
        for value in (0..self.kernel.values.len() as u32).map(Value) {
            if self.escapes[value.index()] && self.outline.inline(value).is_none() {
                let name = self.namer.name(self.kernel[value].name.unwrap_or("v"));
                let ty = self.device.carrier(self.kernel[value].ty);
                self.out.line(format_args!("var {name}: {ty};"));
                self.values[value.index()] = Some(Expr::atom(name));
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
        match (&inst.op, self.panic_note) {
            (&Op::Load(id), _) if inst.results.len() > 1 => self.load_line(inst, id),
            (&Op::Store(id), _) => self.store(inst, id),
            (Op::Discard(_), _) => {}
            (&Op::Atomic(op, id), _) => self.atomic(inst, op, id),
            (&Op::Cmma(op), _) => self.cmma(inst, op),
            (Op::Sync(Sync::Plane), _) => self.out.line("subgroupBarrier();"),
            (Op::Sync(Sync::Cube), _) => self.out.line("workgroupBarrier();"),
            (Op::Sync(Sync::Storage), _) => self.out.line("storageBarrier(); workgroupBarrier();"),
            (Op::Plane(Plane::Ballot), _) => {
                let ballot = self.declare("ballot", self.expression(inst));
                for (&result, lane) in inst.results.iter().zip("xyzw".chars()) {
                    self.alias(result, Expr::atom(format_args!("{ballot}.{lane}")));
                }
            }
            (Op::If { then, otherwise }, _) => {
                self.out.open(format_args!("if {} {{", self.operand(inst.args[0])));
                self.region(then);
                if !otherwise.is_empty() {
                    self.out.reopen("} else {");
                    self.region(otherwise);
                }
                self.out.close("}");
            }
            (Op::Loop(_, body), _) => {
                self.out.open("loop {");
                self.region(body);
                self.out.close("}");
            }
            (Op::Break(_), _) => self.out.line("break;"),
            (Op::Continue(_), _) => self.out.line("continue;"),
            (Op::Return, _) => self.out.line("return;"),
            (&Op::Check(id), Some(note)) => self.note_panic(inst, id, note),
            (&Op::Print(id), _) => self.print(inst, id),
            _ if inst.results.len() == 1 => self.define(inst.results[0], self.expression(inst)),
            _ => drop(self.refuse(inst)),
        }
    }

    pub(super) fn operand(&self, operand: Operand) -> Expr {
        match operand {
            Operand::Constant(constant) => self.device.literal(constant),
            Operand::Value(value) => match self.outline.inline(value) {
                Some(inst) => self.expression(inst),
                // Only a refused instruction leaves its results undefined.
                None => self.values[value.index()].clone().unwrap_or(Expr::atom("refused")),
            },
        }
    }

    /// Evaluates an expression here, as a value of the kernel.
    pub(super) fn define(&mut self, value: Value, expr: Expr) {
        if let Some(variable) = &self.values[value.index()] {
            self.out.line(format_args!("{variable} = {expr};"));
        } else if self.outline.is_used(value) {
            let name = self.declare(self.kernel[value].name.unwrap_or("v"), expr);
            self.values[value.index()] = Some(name);
        }
    }

    /// As [`Printer::define`] for an expression that never changes, and so may need no statement.
    pub(super) fn alias(&mut self, value: Value, expr: Expr) {
        if expr.is_name() && !self.escapes[value.index()] {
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
