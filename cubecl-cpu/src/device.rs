//! The back end. Every command runs at once, on the thread that gives it.

use core::time::Duration;
use std::time::Instant;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{
    self, AddressSpace, Addressing, Backend, Dispatch, Foreign, Readback, Span, Target, downcast,
};
use cubecl_runtime::{DeviceInfo, Result};

use crate::Profile;
use crate::memory::{Allocation, resolve};
use crate::module::Module;

pub(crate) struct Device {
    pub info: DeviceInfo,
    pub profile: Profile,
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
        Ok(Box::new(Module::new(kernel, &self.profile)?))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(Allocation::new(bytes)?))
    }

    fn create_stream(&self) -> Result<Box<dyn backend::Stream>> {
        Ok(Box::new(Stream { is_checked: self.profile.checked }))
    }

    fn addressing(&self) -> Option<&dyn Addressing> {
        Some(self)
    }
}

/// No command is ever pending, here or in a library that works on the host's memory.
impl Addressing for Device {
    fn space(&self) -> Result<AddressSpace> {
        Ok(AddressSpace::Host)
    }

    unsafe fn adopt(&self, foreign: Foreign, bytes: u64) -> Result<Box<dyn backend::Memory>> {
        // SAFETY: the caller vouches for the bytes.
        Ok(Box::new(unsafe { Allocation::adopt(foreign, bytes) }))
    }

    fn stream_handle(&self, _: &dyn backend::Stream) -> Result<Option<usize>> {
        Ok(None)
    }

    unsafe fn lead(&self, _: &mut dyn backend::Stream, _: usize) -> Result<()> {
        Ok(())
    }

    fn follow_all(&self, _: &mut dyn backend::Stream) -> Result<()> {
        Ok(())
    }
}

struct Stream {
    is_checked: bool,
}

impl Stream {
    /// Has `fill` give new values to all bytes of a span.
    fn overwrite(&self, span: Span<'_>, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        let (memory, bytes) = resolve(span)?;
        let mut contents = memory.lock();
        if self.is_checked {
            contents.written.mark(bytes.clone());
        }
        fill(contents.storage.bytes_mut(bytes));
        Ok(())
    }
}

impl backend::Stream for Stream {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        downcast::<Module>(dispatch.module)?.launch(dispatch)
    }

    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()> {
        self.overwrite(to, |bytes| bytes.copy_from_slice(data))
    }

    fn read(&mut self, from: Span<'_>) -> Result<Box<dyn Readback>> {
        let (memory, bytes) = resolve(from)?;
        Ok(Box::new(memory.lock().storage.bytes(bytes).to_vec()))
    }

    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()> {
        let ((source, from), (target, to)) = (resolve(from)?, resolve(to)?);
        let (mut source, mut target) = source.lock_with(target)?;
        if self.is_checked {
            target.written.copy(to.start, &source.written, from.clone());
        }
        target.storage.bytes_mut(to).copy_from_slice(source.storage.bytes(from));
        Ok(())
    }

    fn zero(&mut self, span: Span<'_>) -> Result<()> {
        self.overwrite(span, |bytes| bytes.fill(0))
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
