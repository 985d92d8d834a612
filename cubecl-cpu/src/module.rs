//! A loaded kernel, and one launch of it from its arguments to its report.

use core::ops::Range;
use core::sync::atomic::AtomicU64;

use cubecl_ir::{Memory, ValidKernel};
use cubecl_runtime::backend::{self, Cubes, Dispatch, downcast, report};
use cubecl_runtime::{Error, Result};

use crate::Profile;
use crate::check::{BufferShadow, Plan, Shadow};
use crate::memory::{Allocation, Locks, resolve};
use crate::program::{Action, Program, compile};
use crate::run::{Fault, Launch, Outcome, run};

pub(crate) struct Module {
    program: Program,
    /// Present on `cpu-check`.
    plan: Option<Plan>,
    max_threads: usize,
    /// What one cluster took in the last launch.
    cluster_nanos: AtomicU64,
}

impl backend::Module for Module {}

/// A buffer argument.
struct Binding<'a> {
    allocation: &'a Allocation,
    bytes: Range<usize>,
    declared: &'a Memory,
}

impl Module {
    pub fn new(kernel: &ValidKernel, profile: &Profile) -> Result<Self> {
        let program = compile(kernel, profile)?;
        let plan = profile.checked.then(|| Plan::new(&program));
        // On one thread, prints come in the order of the cubes.
        let prints = program.has(|action| matches!(action, Action::Print(_)));
        let max_threads = if prints { 1 } else { crate::host::threads() };
        Ok(Self { program, plan, max_threads, cluster_nanos: AtomicU64::new(0) })
    }

    pub fn launch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let Cubes::Direct(cube_count) = dispatch.cubes else {
            return Err(Error::Unsupported("the CPU device takes no indirect launch".into()));
        };
        let bindings =
            dispatch.buffers.iter().zip(self.program.kernel.buffers()).map(|(&span, declared)| {
                resolve(span).map(|(allocation, bytes)| Binding { allocation, bytes, declared })
            });
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        let report: &Allocation = downcast(dispatch.report)?;
        let wanted =
            bindings.iter().map(|binding| (binding.allocation, binding.declared.is_writable()));
        let mut locks = Locks::take(wanted.chain([(report, true)]));

        let buffers: Vec<_> = (bindings.iter())
            .map(|Binding { allocation, bytes, declared }| {
                locks.get(allocation).storage.elements(bytes.clone(), declared.ty)
            })
            .collect();
        let launch = Launch {
            program: &self.program,
            cube_count,
            buffers: &buffers,
            scalars: dispatch.scalars,
            report: locks.get(report).storage.words(),
            tag: dispatch.tag,
        };
        let threads = self.threads(&launch, &bindings);
        let (outcome, written) = match &self.plan {
            Some(plan) => self.run_checked(&launch, plan, &bindings, &locks, threads),
            None => (run(&launch, threads, &self.cluster_nanos, &|| None), Vec::new()),
        };
        let result = outcome.or_else(|fault| match *fault {
            Fault::Error(error) => Err(error),
            Fault::Panic { message, cube, unit, args } => {
                report::write_fault(launch.report, launch.tag, message, cube, unit, &args);
                Ok(())
            }
        });
        for (binding, runs) in bindings.iter().zip(written) {
            if let Some(contents) = locks.get_mut(binding.allocation) {
                runs.into_iter().for_each(|bytes| contents.written.mark(bytes));
            }
        }
        result
    }

    /// Arguments may interleave, as the fields of a buffer of structs do. If a faulty kernel then
    /// raced, accesses of different sizes would be undefined behaviour, and undoing would go wrong.
    fn threads(&self, launch: &Launch<'_>, bindings: &[Binding<'_>]) -> usize {
        let clash = |a: &Binding<'_>, b: &Binding<'_>| {
            core::ptr::eq(a.allocation, b.allocation)
                && a.bytes.start.max(b.bytes.start) < a.bytes.end.min(b.bytes.end)
                && (a.declared.is_writable() || b.declared.is_writable())
                && (self.plan.is_some() || a.declared.ty.size() != b.declared.ty.size())
        };
        let any_clash =
            (1..bindings.len()).any(|n| bindings[..n].iter().any(|a| clash(a, &bindings[n])));
        if any_clash || launch.clusters() == 1 { 1 } else { self.max_threads }
    }

    /// Also gives, for each buffer, the bytes that now count as written.
    fn run_checked(
        &self,
        launch: &Launch<'_>,
        plan: &Plan,
        bindings: &[Binding<'_>],
        locks: &Locks<'_>,
        threads: usize,
    ) -> (Outcome, Vec<Vec<Range<usize>>>) {
        let buffers =
            bindings.iter().zip(launch.buffers).enumerate().map(|(index, (binding, &elements))| {
                let before = (&locks.get(binding.allocation).written, binding.bytes.start);
                BufferShadow::new((plan, index), binding.declared, elements, before, threads > 1)
            });
        let shadow = Shadow::new(plan, buffers.collect());
        match run(launch, threads, &self.cluster_nanos, &|| Some(shadow.checker())) {
            Ok(()) => {
                (Ok(()), shadow.buffers.into_iter().map(BufferShadow::into_written).collect())
            }
            // Which fault threads find first is luck. One thread always finds the same.
            Err(fault) if threads > 1 => {
                shadow.buffers.into_iter().for_each(BufferShadow::undo);
                let (outcome, written) = self.run_checked(launch, plan, bindings, locks, 1);
                (outcome.and(Err(fault)), written)
            }
            // That the kernel did not finish its outputs is no fault of those that follow.
            Err(fault) => {
                let outputs = |binding: &Binding<'_>| {
                    Vec::from_iter(binding.declared.is_writable().then(|| binding.bytes.clone()))
                };
                (Err(fault), bindings.iter().map(outputs).collect())
            }
        }
    }
}
