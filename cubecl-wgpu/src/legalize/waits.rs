//! Ends the loops that could wait forever for a unit that has panicked.
//!
//! They are those whose exits depend on something that another unit provides without a vote in
//! between: an atomic, a plane operation, or shared memory behind a plane barrier. Each looks at
//! the report buffer now and then.

use cubecl_ir::{
    Atomic, Binary, Compare, DType, Inst, Kernel, Label, MessageId, Op, Region, Space, Sync,
    walk_mut,
};
use cubecl_runtime::backend::report;

use super::{Report, Variable, compute, effect, ends_with_exit, expand, holds, when};

/// A look takes a trip to device memory, which a loop that soon ends should not pay for.
const TURNS_PER_LOOK: u32 = 256;

/// The message of a check that stops the unit and reports nothing.
pub(super) const SILENT: MessageId = MessageId(u32::MAX);

pub(super) fn end_on_panic(kernel: &mut Kernel, body: &mut Region, report: &mut Report) {
    let waiting = Dependence::waiting_loops(kernel, body);
    if waiting.is_empty() {
        return;
    }
    let report = report.memory(kernel);
    let turns = Variable::new(kernel, "turns", DType::U32);
    body.insert(0, turns.set(0));
    let mut watch = |out: &mut Region| {
        let (mut look, index) = (vec![turns.set(0)], [(report::FAULT as u32).into()]);
        let fault =
            compute(kernel, &mut look, Op::Atomic(Atomic::Load, report), &index, DType::U32);
        let ok =
            compute(kernel, &mut look, Op::Compare(Compare::Eq), &[fault, 0.into()], DType::Bool);
        look.push(effect(Op::Check(SILENT), &[ok]));

        let args = [turns.get(kernel, out), 1.into()];
        let next = compute(kernel, out, Op::Binary(Binary::Add), &args, DType::U32);
        out.push(turns.set(next));
        let args = [turns.get(kernel, out), TURNS_PER_LOOK.into()];
        let is_due = compute(kernel, out, Op::Compare(Compare::Eq), &args, DType::Bool);
        out.push(when(is_due, look));
    };
    expand(body, &mut |inst, out| {
        if matches!(inst.op, Op::Continue(label) if waiting.contains(&label)) {
            watch(out);
        }
        out.push(inst);
    });
    walk_mut(body, &mut |inst| match &mut inst.op {
        Op::Loop(label, turn) if waiting.contains(label) && !ends_with_exit(turn) => watch(turn),
        _ => {}
    });
}

/// Finds what depends on other units. Whatever follows a dependent exit, up to the exit's target,
/// is dependent too.
struct Dependence<'a> {
    kernel: &'a Kernel,
    /// Whether a unit can be missing from its plane.
    planes_break: bool,
    /// Whether shared memory can lack what a missing unit should have written.
    shared_breaks: bool,
    values: Vec<bool>,
    locals: Vec<bool>,
    /// Whether it depends on other units how much of each labelled construct runs.
    labels: Vec<bool>,
    /// The enclosing constructs, and whether each is a loop.
    open: Vec<(Label, bool)>,
    waiting: Vec<Label>,
    changed: bool,
}

impl<'a> Dependence<'a> {
    fn waiting_loops(kernel: &'a Kernel, body: &[Inst]) -> Vec<Label> {
        let planes_break = holds(body, |op| matches!(op, Op::Check(_)));
        let mut analysis = Self {
            kernel,
            planes_break,
            shared_breaks: planes_break && holds(body, |op| *op == Op::Sync(Sync::Plane)),
            values: vec![false; kernel.values.len()],
            locals: vec![false; kernel.memories.len()],
            labels: vec![false; kernel.labels as usize],
            open: Vec::new(),
            waiting: Vec::new(),
            changed: true,
        };
        while core::mem::take(&mut analysis.changed) {
            analysis.region(body, None);
        }
        analysis.waiting
    }

    /// `branch` is the number of constructs around the innermost dependent `if`, if there is one.
    fn region(&mut self, region: &[Inst], branch: Option<usize>) {
        for inst in region {
            let reads =
                inst.args.iter().filter_map(|arg| arg.value()).any(|v| self.values[v.index()]);
            let depends = reads || self.is_source(&inst.op);
            inst.results.iter().for_each(|result| self.values[result.index()] = depends);
            let cut_short = self.open.iter().rposition(|(label, _)| self.labels[label.index()]);
            let control = branch.max(cut_short.map(|at| at + 1));
            match inst.op {
                Op::Store(id) if matches!(self.kernel[id].space, Space::Local { .. }) => {
                    if depends || control.is_some() {
                        self.changed |= !core::mem::replace(&mut self.locals[id.index()], true);
                    }
                }
                Op::Block(label, ref body) | Op::Loop(label, ref body) => {
                    self.open.push((label, matches!(inst.op, Op::Loop(..))));
                    self.region(body, branch);
                    self.open.pop();
                }
                ref exit if exit.is_exit() => self.exit(exit, control.unwrap_or(0)),
                ref op => {
                    let branch = if depends { Some(self.open.len()) } else { branch };
                    op.regions().for_each(|inner| self.region(inner, branch));
                }
            }
        }
    }

    fn is_source(&self, op: &Op) -> bool {
        match *op {
            Op::Atomic(..) => true,
            Op::Plane(_) => self.planes_break,
            Op::Load(id) if matches!(self.kernel[id].space, Space::Shared { .. }) => {
                self.shared_breaks
            }
            Op::Load(id) => self.locals[id.index()],
            _ => false,
        }
    }

    /// Marks the constructs that an exit cuts short, of the outermost `decided`.
    fn exit(&mut self, exit: &Op, decided: usize) {
        let target =
            |&(label, _): &(Label, bool)| *exit == Op::Break(label) || *exit == Op::Continue(label);
        let first = self.open.iter().position(target).unwrap_or(0);
        for &(label, is_loop) in self.open.get(first..decided).unwrap_or_default() {
            if !core::mem::replace(&mut self.labels[label.index()], true) {
                self.changed = true;
                self.waiting.extend(is_loop.then_some(label));
            }
        }
    }
}
