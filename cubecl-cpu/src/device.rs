//! The back end. Every command runs at once, on the thread that gives it.

use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64};
use core::time::Duration;
use std::time::Instant;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{
    self, Backend, Cubes, Dispatch, Readback, Span, Target, downcast, report,
};
use cubecl_runtime::{DeviceInfo, Error, Result};

use crate::memory::{Allocation, Locks};
use crate::program::{Action, Program, compile};
use crate::run::{Fault, Launch, run};

pub(crate) struct Device {
    pub info: DeviceInfo,
}

impl Target for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        Ok(kernel.to_string())
    }
}

impl Backend for Device {
    fn load(&self, kernel: &ValidKernel, _: &[u8]) -> Result<Box<dyn backend::Module>> {
        let program = compile(kernel, self.info.limits.max_plane_size.max(1) as usize)?;
        // On one thread, prints come in the order of the cubes.
        let prints = program.has(|action| matches!(action, Action::Print(_)));
        let max_threads = if prints { 1 } else { crate::host::threads() };
        Ok(Box::new(Module { program, max_threads, cluster_nanos: AtomicU64::new(0) }))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(Allocation::new(bytes)?))
    }

    fn create_stream(&self) -> Result<Box<dyn backend::Stream>> {
        Ok(Box::new(Stream))
    }
}

struct Module {
    program: Program,
    max_threads: usize,
    cluster_nanos: AtomicU64,
}

impl backend::Module for Module {}

struct Stream;

fn resolve(span: Span<'_>) -> Result<(&Allocation, Range<usize>)> {
    Ok((downcast(span.memory)?, span.offset as usize..(span.offset + span.len) as usize))
}

impl backend::Stream for Stream {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let module: &Module = downcast(dispatch.module)?;
        let Cubes::Direct(cube_count) = dispatch.cubes else {
            return Err(Error::Unsupported("the CPU device takes no indirect launch".into()));
        };
        let kernel = &module.program.kernel;
        let spans = dispatch.buffers.iter().map(|&span| resolve(span));
        let bindings: Vec<_> =
            spans.collect::<Result<Vec<_>>>()?.into_iter().zip(kernel.buffers()).collect();
        let report: &Allocation = downcast(dispatch.report)?;
        let wanted =
            bindings.iter().map(|((memory, _), declared)| (*memory, declared.is_writable()));
        let locks = Locks::take(wanted.chain([(report, true)]));

        // Atomic accesses of different sizes must not race, whatever the kernel does.
        let mixes_sizes = bindings.iter().any(|((memory, bytes), declared)| {
            declared.is_writable()
                && bindings.iter().any(|((other, other_bytes), other_declared)| {
                    core::ptr::eq(*memory, *other)
                        && declared.ty.size() != other_declared.ty.size()
                        && bytes.start < other_bytes.end
                        && other_bytes.start < bytes.end
                })
        });
        let buffers: Vec<_> = (bindings.iter())
            .map(|((memory, bytes), declared)| {
                locks.get(memory).storage.elements(bytes.clone(), declared.ty)
            })
            .collect();
        let launch = Launch {
            program: &module.program,
            cube_count,
            buffers: &buffers,
            scalars: dispatch.scalars,
            report: locks.get(report).storage.slice::<AtomicU32>(0..4 * report::WORDS),
            tag: dispatch.tag,
            first_fault: AtomicU64::new(u64::MAX),
        };
        let threads = if mixes_sizes { 1 } else { module.max_threads };
        match run(&launch, threads, &module.cluster_nanos).map_err(|fault| *fault) {
            Ok(()) => Ok(()),
            Err(Fault::Error(error)) => Err(error),
            Err(Fault::Panic { message, cube, unit, args }) => {
                report::write_fault(launch.report, launch.tag, message, cube, unit, &args);
                Ok(())
            }
        }
    }

    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()> {
        let (memory, bytes) = resolve(to)?;
        memory.lock().storage.bytes_mut()[bytes].copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, from: Span<'_>) -> Result<Box<dyn Readback>> {
        let (memory, bytes) = resolve(from)?;
        Ok(Box::new(memory.lock().storage.bytes_mut()[bytes].to_vec()))
    }

    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()> {
        let ((source, from), (target, to)) = (resolve(from)?, resolve(to)?);
        let (mut source, mut target) = source.lock_with(target)?;
        target.storage.bytes_mut()[to].copy_from_slice(&source.storage.bytes_mut()[from]);
        Ok(())
    }

    fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let (memory, bytes) = resolve(span)?;
        memory.lock().storage.bytes_mut()[bytes].fill(0);
        Ok(())
    }

    fn record_event(&mut self, _: bool) -> Result<Box<dyn backend::Event>> {
        Ok(Box::new(Event(Instant::now())))
    }

    fn wait_for(&mut self, _: &dyn backend::Event) -> Result<()> {
        Ok(())
    }
}

struct Event(Instant);

impl backend::Event for Event {
    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn elapsed_since(&self, start: &dyn backend::Event) -> Result<Duration> {
        Ok(self.0.duration_since(downcast::<Self>(start)?.0))
    }
}
