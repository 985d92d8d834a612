//! Branches, loops, exits, panics and prints.

use cubecl_ir::{Inst, Kernel, Label, MessageId, Op, Operand, walk};

use super::Generator;
use super::expr::Expr;

/// With more panics than this, the code for each would take most of the time to compile.
const MAX_INLINE_PANICS: usize = 128;

/// If a failing unit only notes its panic and jumps to one shared report, the most arguments that a
/// panic has. Small kernels report in place, since the note costs registers. So do kernels that wait,
/// since a unit reaches the shared report only with the rest of its plane, which may be waiting for it.
pub(super) fn noted_arguments(kernel: &Kernel) -> Option<usize> {
    let (mut panics, mut most, mut is_awaited) = (0, 0, false);
    walk(&kernel.body, &mut |inst| match inst.op {
        Op::Check(id) | Op::Panic(id) => {
            (panics, most) = (panics + 1, most.max(kernel[id].args.len()))
        }
        _ => is_awaited |= matches!(inst.op, Op::AnyPanic | Op::Barrier(..)),
    });
    (panics > MAX_INLINE_PANICS && !is_awaited).then_some(most)
}

impl<'a> Generator<'a> {
    pub(super) fn body(&mut self) {
        let Some(arguments) = self.noted_arguments else { return self.region(&self.kernel.body) };
        self.out.line(format_args!("PanicNote<{}> note_{{}};", arguments.max(1)));
        self.out.open("{");
        self.region(&self.kernel.body);
        self.out.close("}");
        self.out.line("return;");
        self.out.line(format_args!("panicked_: report_note(report, note_); {}", self.stop()));
    }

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
        self.hide_early(then);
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
        self.open(inst, format_args!("while ({condition}) {{"));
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
            Op::Abort if self.noted_arguments.is_some() => "goto panicked_;".into(),
            Op::Abort => self.stop().into(),
            _ => "return;".into(),
        }
    }

    fn stop(&self) -> &'static str {
        let is_reached =
            self.kernel.settings.cluster_size > 1 || !self.kernel.tensor_maps.is_empty();
        if is_reached { "linger(), stop();" } else { "stop();" }
    }

    pub(super) fn check(&mut self, inst: &Inst, message: MessageId) {
        let failure = format!("{} {}", self.panic(message, &inst.args[1..]), self.exit(&Op::Abort));
        if inst.args[0] == false.into() {
            self.line(inst, failure);
        } else {
            self.line(inst, format!("if ({}) {{ {failure} }}", self.negation(inst.args[0])));
        }
    }

    pub(super) fn panic(&self, message: MessageId, args: &[Operand]) -> String {
        match self.noted_arguments {
            Some(_) => format!("{};", self.send("note_panic", "note_", message, args)),
            None => format!("{};", self.send("panic", "report", message, args)),
        }
    }

    pub(super) fn print(&mut self, inst: &Inst, message: MessageId) {
        self.line(inst, format!("{};", self.send("print", "report", message, &inst.args)));
    }

    fn send(&self, function: &str, to: &str, message: MessageId, args: &[Operand]) -> Expr {
        let head = [Expr::atom(to), u64::from(message.0).into()];
        Expr::call(function, head.into_iter().chain(args.iter().map(|&arg| self.operand(arg))))
    }
}
