//! Branches, loops, exits, panics and prints.

use cubecl_ir::{Inst, Label, MessageId, Op, Operand};

use super::Generator;
use super::expr::Expr;

impl<'a> Generator<'a> {
    pub(super) fn branch(&mut self, inst: &'a Inst, then: &'a [Inst], otherwise: &'a [Inst]) {
        let (condition, then, mut otherwise) = match then {
            [] => (self.negation(inst.args[0]), otherwise, then),
            _ => (self.operand(inst.args[0]), then, otherwise),
        };
        if let ([only], []) = (then, otherwise)
            && only.op.is_exit()
        {
            return self.line(inst, format!("if ({condition}) {}", self.exit(&only.op)));
        }
        self.open(inst, format_args!("if ({condition}) {{"));
        self.region(then);
        while let Some(next @ Inst { op: Op::If { then, otherwise: rest }, .. }) =
            self.only_statement(otherwise)
        {
            let mark = self.mark(next);
            self.out.reopen(format_args!("}} else if ({}) {{{mark}", self.operand(next.args[0])));
            self.region(then);
            otherwise = rest;
        }
        if !otherwise.is_empty() {
            self.out.reopen("} else {");
            self.region(otherwise);
        }
        self.out.close("}");
    }

    pub(super) fn block(&mut self, label: Label, body: &'a [Inst]) {
        self.out.open("{");
        self.region(body);
        self.out.close("}");
        self.place_break_label(label);
    }

    pub(super) fn repeat(&mut self, inst: &'a Inst, label: Label, body: &'a [Inst]) {
        let (condition, mut body) = self.loop_test(label, body);
        if let [rest @ .., last] = body
            && last.op == Op::Continue(label)
        {
            body = rest;
        }
        if self.waits[label.index()] {
            let turn = self.namer.name("turn");
            self.open(inst, format_args!("for (u32 {turn} = 1; {condition}; {turn}++) {{"));
            self.line(inst, format_args!("stop_after_panic(report, {turn});"));
        } else {
            self.open(inst, format_args!("while ({condition}) {{"));
        }
        let outer = self.innermost_loop.replace(label);
        if self.exits.has_far_continue(label) {
            // A `goto` may not pass a declaration that is still in scope at its label.
            self.out.open("{");
            self.region(body);
            self.out.close("}");
            self.out.line(format_args!("next_{}:;", label.0));
        } else {
            self.region(body);
        }
        self.innermost_loop = outer;
        self.out.close("}");
        self.place_break_label(label);
    }

    /// Splits a loop into the condition under which a turn starts, and the rest.
    fn loop_test(&self, label: Label, body: &'a [Inst]) -> (Expr, &'a [Inst]) {
        let leaves = |region: &[Inst]| matches!(region, [only] if only.op == Op::Break(label));
        if let Some(at) = body.iter().position(|inst| self.outline.is_statement(inst))
            && let Op::If { then, otherwise } = &body[at].op
        {
            let (test, rest) = (body[at].args[0], &body[at + 1..]);
            match (&then[..], &otherwise[..], rest) {
                (exit, [], turn) | (exit, turn, []) if leaves(exit) => {
                    return (self.negation(test), turn);
                }
                ([], exit, turn) | (turn, exit, []) if leaves(exit) => {
                    return (self.operand(test), turn);
                }
                _ => {}
            }
        }
        (Expr::atom("true"), body)
    }

    fn only_statement(&self, region: &'a [Inst]) -> Option<&'a Inst> {
        let mut statements = region.iter().filter(|inst| self.outline.is_statement(inst));
        statements.next().filter(|_| statements.next().is_none())
    }

    fn place_break_label(&mut self, label: Label) {
        if self.exits.has_far_break(label) {
            self.out.line(format_args!("done_{}:;", label.0));
        }
    }

    pub(super) fn exit(&self, op: &Op) -> String {
        match *op {
            Op::Break(label) if self.innermost_loop == Some(label) => "break;".into(),
            Op::Continue(label) if self.innermost_loop == Some(label) => "continue;".into(),
            Op::Break(label) => format!("goto done_{};", label.0),
            Op::Continue(label) => format!("goto next_{};", label.0),
            _ => "return;".into(),
        }
    }

    pub(super) fn check(&mut self, inst: &Inst, message: MessageId) {
        let mut panic = self.report("panic", message, &inst.args[1..]).to_string();
        if self.kernel.settings.cluster_size > 1 || !self.kernel.tensor_maps.is_empty() {
            panic.insert_str(0, "linger(), ");
        }
        if inst.args[0] == false.into() {
            self.line(inst, format_args!("{panic};"));
        } else {
            self.line(inst, format!("if ({}) {panic};", self.negation(inst.args[0])));
        }
    }

    pub(super) fn print(&mut self, inst: &Inst, message: MessageId) {
        self.line(inst, format!("{};", self.report("print", message, &inst.args)));
    }

    fn report(&self, function: &str, message: MessageId, args: &[Operand]) -> Expr {
        let head = [Expr::atom("report"), u64::from(message.0).into()];
        Expr::call(function, head.into_iter().chain(args.iter().map(|&arg| self.operand(arg))))
    }
}
