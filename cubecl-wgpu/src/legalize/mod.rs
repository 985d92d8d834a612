//! Rewrites a kernel into the part of the IR that WGSL can say.
//!
//! Afterwards:
//! - no pure operation has only constant operands, which naga would evaluate and might reject;
//! - a `Check` always fails: it notes its message, and what follows it stops the unit;
//! - a loop that may never end has a side effect;
//! - there are no blocks, and `Break` and `Continue` name the innermost loop;
//! - regions nest no deeper than WGSL allows, unless loops do.
//!
//! Two rules of the IR no longer hold. A value may be used after the end of its region, on paths
//! that have defined it, and the report buffer comes after the other memories.

mod exits;
mod nesting;
mod panics;
mod waits;

pub(crate) use cubecl_ir::holds;
use cubecl_ir::{
    Atomic, Constant, DType, Inst, Kernel, Location, Memory, MemoryId, Op, Operand, Region, Space,
    eval, passes,
};
use cubecl_runtime::backend::report;

/// A kernel that is ready to print.
pub(crate) struct Legal {
    pub kernel: Kernel,
    /// The report buffer, if a loop accesses it.
    pub watched_report: Option<MemoryId>,
}

pub(crate) fn legalize(kernel: &Kernel) -> Legal {
    let mut kernel = kernel.clone();
    let mut report = Report(None);
    passes::keep_endless_loops(&mut kernel, &mut |kernel| report.touch(kernel));
    let mut body = core::mem::take(&mut kernel.body);
    fold_constants(&mut body, &mut vec![None; kernel.values.len()]);
    waits::end_on_panic(&mut kernel, &mut body, &mut report);
    let body = panics::lower(&mut kernel, body);
    let body = nesting::limit(&mut kernel, body, 0);
    kernel.body = exits::lower(&mut kernel, body);
    Legal { kernel, watched_report: report.0 }
}

/// The report buffer, which becomes a memory of the kernel when a pass first needs it.
struct Report(Option<MemoryId>);

impl Report {
    fn memory(&mut self, kernel: &mut Kernel) -> MemoryId {
        *self.0.get_or_insert_with(|| {
            let space = Space::Buffer { writable: true };
            kernel.new_memory(Memory { name: "report".into(), ty: DType::U32, space, atomic: true })
        })
    }

    /// A side effect that changes nothing.
    fn touch(&mut self, kernel: &mut Kernel) -> Inst {
        let op = Op::Atomic(Atomic::Or, self.memory(kernel));
        let mut inst = effect(op, &[(report::FAULT as u32).into(), 0.into()]);
        inst.results.push(kernel.new_value(DType::U32));
        inst
    }
}

fn fold_constants(region: &mut Region, known: &mut [Option<Constant>]) {
    region.retain_mut(|inst| {
        for arg in &mut inst.args {
            *arg = arg.value().and_then(|value| known[value.index()]).map_or(*arg, Into::into);
        }
        inst.op.regions_mut().for_each(|inner| fold_constants(inner, known));
        let args: Option<Vec<_>> = inst.args.iter().map(|arg| arg.constant()).collect();
        let Some(result) = args.and_then(|args| eval::op(&inst.op, &args)) else { return true };
        known[inst.results[0].index()] = Some(result);
        false
    });
}

fn ends_with_exit(region: &[Inst]) -> bool {
    region.last().is_some_and(|last| last.op.is_exit())
}

/// Replaces each instruction of a region, inner ones first, by what `rewrite` appends.
fn expand(region: &mut Region, rewrite: &mut impl FnMut(Inst, &mut Region)) {
    for mut inst in core::mem::take(region) {
        inst.op.regions_mut().for_each(|inner| expand(inner, rewrite));
        rewrite(inst, region);
    }
}

fn effect(op: Op, args: &[Operand]) -> Inst {
    Inst::new(op, args, Location::default())
}

fn when(condition: Operand, then: Region) -> Inst {
    effect(Op::If { then, otherwise: Vec::new() }, &[condition])
}

/// Appends an instruction with one result.
fn compute(kernel: &mut Kernel, to: &mut Region, op: Op, args: &[Operand], ty: DType) -> Operand {
    let (mut inst, result) = (effect(op, args), kernel.new_value(ty));
    inst.results.push(result);
    to.push(inst);
    result.into()
}

/// A variable that a pass adds.
#[derive(Clone, Copy)]
struct Variable(MemoryId);

impl Variable {
    fn new(kernel: &mut Kernel, name: &str, ty: DType) -> Self {
        let space = Space::Local { len: 1, uninit: false };
        Self(kernel.new_memory(Memory { name: name.into(), ty, space, atomic: false }))
    }

    fn set(self, value: impl Into<Operand>) -> Inst {
        effect(Op::Store(self.0), &[0.into(), value.into()])
    }

    fn get(self, kernel: &mut Kernel, to: &mut Region) -> Operand {
        compute(kernel, to, Op::Load(self.0), &[0.into()], kernel[self.0].ty)
    }

    /// Appends `if self { then }`.
    fn guard(self, kernel: &mut Kernel, to: &mut Region, then: Region) {
        let condition = self.get(kernel, to);
        to.push(when(condition, then));
    }
}

/// The flag of each exit that is taken in stages, in the order that they were met.
#[derive(Default)]
struct ExitFlags(Vec<(Op, Variable)>);

impl ExitFlags {
    fn of(&mut self, kernel: &mut Kernel, exit: &Op) -> Variable {
        if let Some(&(_, flag)) = self.0.iter().find(|(known, _)| known == exit) {
            return flag;
        }
        let name = match exit {
            Op::Break(_) => "breaking",
            Op::Continue(_) => "continuing",
            _ => "returning",
        };
        let flag = Variable::new(kernel, name, DType::Bool);
        self.0.push((exit.clone(), flag));
        flag
    }
}
