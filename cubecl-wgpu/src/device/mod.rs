//! A wgpu device as a back end.

mod adapters;
mod bindings;
mod context;
mod event;
mod module;
mod params;
mod staging;
mod stream;

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Arc;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{Backend, Memory, Module, Span, Stream, Target, downcast};
use cubecl_runtime::{DeviceInfo, Error, Result};
use wgpu::BufferUsages;

pub use adapters::{devices, open, open_as, open_with_matrices};
pub(crate) use context::Context;

use crate::wgsl;

pub(crate) struct Device(pub Arc<Context>);

impl Target for Device {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        Ok(wgsl::generate(kernel, &self.0.abilities)?.source)
    }
}

impl Backend for Device {
    fn load(&self, kernel: &ValidKernel, _binary: &[u8]) -> Result<Box<dyn Module>> {
        Ok(Box::new(module::Program::new(&self.0, kernel)?))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        // Vertices and indices cost nothing extra, and let an application draw what a kernel made.
        let usage = BufferUsages::STORAGE
            | BufferUsages::COPY_SRC
            | BufferUsages::COPY_DST
            | BufferUsages::INDIRECT
            | BufferUsages::VERTEX
            | BufferUsages::INDEX;
        Ok(Box::new(Allocation::new(&self.0, self.0.create_buffer(bytes, usage)?)))
    }

    fn stage(&self, data: &[u8]) -> Result<Option<Box<dyn core::any::Any>>> {
        Ok(Some(Box::new(staging::stage_alone(&self.0, data)?)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.0.check()?;
        Ok(Box::new(stream::Commands::new(self.0.clone())))
    }

    fn transfer_alignment(&self) -> u64 {
        wgpu::COPY_BUFFER_ALIGNMENT
    }

    fn launches_indirectly(&self) -> bool {
        true
    }
}

pub(crate) struct Allocation {
    pub buffer: wgpu::Buffer,
    id: u64,
    size: u64,
    usage: BufferUsages,
    is_exported: AtomicBool,
    context: Arc<Context>,
}

impl Allocation {
    /// Takes an application's buffer, once binding it has shown that kernels can use it.
    pub fn adopt(context: &Arc<Context>, buffer: &wgpu::Buffer) -> Result<Self> {
        let (device, ty) = (&context.device, wgpu::BufferBindingType::Storage { read_only: false });
        let bind =
            || bindings::group(device, &bindings::layout(device, [(ty, 4)]), [(buffer, 0, 4)]);
        context.capture(bind, |error| Error::invalid_argument("buffer", error.to_string()))?;
        Ok(Self::new(context, buffer.clone()))
    }

    fn new(context: &Arc<Context>, buffer: wgpu::Buffer) -> Self {
        let (id, size, usage) = (context.new_id(), buffer.size(), buffer.usage());
        Self { buffer, id, size, usage, is_exported: false.into(), context: context.clone() }
    }

    /// The buffer, for an application to keep as long as it likes.
    pub fn export(&self) -> wgpu::Buffer {
        self.is_exported.store(true, Relaxed);
        self.buffer.clone()
    }

    pub fn of<'a>(span: &Span<'a>) -> Result<&'a Self> {
        downcast(span.memory)
    }

    /// The buffer of a span, which an application may have made without a usage that is needed.
    fn usable<'a>(span: &Span<'a>, usage: BufferUsages) -> Result<&'a wgpu::Buffer> {
        let allocation = Self::of(span)?;
        if allocation.usage.contains(usage) {
            return Ok(&allocation.buffer);
        }
        let missing: String = usage.iter_names().map(|(name, _)| name).collect();
        Err(Error::invalid_argument("buffer", format!("its wgpu usages lack {missing}")))
    }
}

impl Memory for Allocation {
    fn is_reusable(&self) -> bool {
        !self.is_exported.load(Relaxed)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.context.bindings.forget(self.id);
    }
}

/// Locks a mutex whose contents no panic can leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The value of one of wgpu's futures, which outside a browser are ready from the start.
fn ready<T>(future: impl Future<Output = T>) -> T {
    let mut future = core::pin::pin!(future);
    let mut context = core::task::Context::from_waker(core::task::Waker::noop());
    loop {
        match future.as_mut().poll(&mut context) {
            core::task::Poll::Ready(value) => return value,
            core::task::Poll::Pending => std::thread::yield_now(),
        }
    }
}
