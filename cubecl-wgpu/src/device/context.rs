//! What all the objects of one device share, and the handling of wgpu's errors.

use core::sync::atomic::{AtomicU64, Ordering};
use core::time::Duration;
use std::sync::{Arc, OnceLock};

use cubecl_runtime::{DeviceInfo, Error, Result};
use wgpu::wgc::resource::ParentDevice;
use wgpu::wgt::PollType;
use wgpu::{ErrorFilter, PollError, wgc};

use super::bindings::Bindings;
use super::ready;
use super::staging::Staging;
use crate::target::{Abilities, describe};

pub(crate) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub(super) info: DeviceInfo,
    pub(super) limits: wgpu::Limits,
    pub(super) abilities: Abilities,
    pub(super) backend: wgpu::Backend,
    pub(super) bindings: Bindings,
    pub(super) staging: Staging,
    /// Waiting goes through wgpu's inner objects, which give errors where the outer ones panic.
    core: (Arc<wgc::device::Device>, Arc<wgc::device::queue::Queue>),
    /// Why the device is unusable.
    lost: Arc<OnceLock<String>>,
    next_id: AtomicU64,
}

impl Context {
    /// Uses a device and leaves its handlers as they are.
    pub fn sharing(id: &str, device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        let Some(core) = device.as_core().zip(queue.as_core()) else {
            return Err(Error::invalid_argument("device", "it belongs to a custom wgpu back end"));
        };
        if !Arc::ptr_eq(&core.0, core.1.device()) {
            return Err(Error::invalid_argument("queue", "it belongs to another device"));
        }
        let (adapter, features, limits) =
            (device.adapter_info(), device.features(), device.limits());
        Ok(Self {
            device,
            queue,
            info: describe(id, &adapter, features, &limits),
            abilities: Abilities::new(&adapter, features, &limits),
            limits,
            backend: adapter.backend,
            bindings: Bindings::default(),
            staging: Staging::default(),
            core,
            lost: Arc::default(),
            next_id: AtomicU64::new(1),
        })
    }

    /// Uses a device that this crate made.
    pub(super) fn owning(id: &str, device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        let context = Self::sharing(id, device, queue)?;
        let lost = context.lost.clone();
        context.device.set_device_lost_callback(move |reason, message| {
            lost.get_or_init(|| if message.is_empty() { format!("{reason:?}") } else { message });
        });
        Ok(context)
    }

    pub(super) fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Fails if the device is known to be lost.
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(Error::DeviceLost(reason.clone())))
    }

    /// As [`Context::check`], and asks wgpu, which reports a loss as no call's error.
    pub(super) fn check_with_wgpu(&self) -> Result<()> {
        if self.core.0.is_valid() {
            return self.check();
        }
        // This runs the callback that has the reason.
        let _ = self.core.0.poll(PollType::Poll);
        Err(self.lose("wgpu reports it as lost or destroyed"))
    }

    pub(super) fn lose(&self, reason: impl ToString) -> Error {
        Error::DeviceLost(self.lost.get_or_init(|| reason.to_string()).clone())
    }

    /// Makes calls to wgpu, and passes their first error to `explain`. Left alone it would panic.
    pub(super) fn capture<T>(
        &self,
        calls: impl FnOnce() -> T,
        explain: impl FnOnce(wgpu::Error) -> Error,
    ) -> Result<T> {
        let [internal, validation, memory] =
            [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
                .map(|filter| self.device.push_error_scope(filter));
        let value = calls();
        let errors = [memory, validation, internal].map(|scope| ready(scope.pop()));
        self.check_with_wgpu()?;
        match errors.into_iter().flatten().next() {
            None => Ok(value),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::OutOfMemory { bytes: 0, reason: format!("{} is full", self.info) })
            }
            Some(error) => Err(explain(error)),
        }
    }

    /// As [`Context::capture`], for calls that leave the device usable if they fail.
    pub(super) fn call<T>(&self, operation: &'static str, calls: impl FnOnce() -> T) -> Result<T> {
        self.capture(calls, |error| Error::Driver { operation, message: error.to_string() })
    }

    /// A buffer that the host can write is mapped.
    pub(super) fn create_buffer(
        &self,
        size: u64,
        usage: wgpu::BufferUsages,
    ) -> Result<wgpu::Buffer> {
        let mapped_at_creation = usage.contains(wgpu::BufferUsages::MAP_WRITE);
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation };
        let buffer = self.call("creating a buffer", || self.device.create_buffer(&descriptor));
        buffer.map_err(|error| match error {
            Error::OutOfMemory { reason, .. } => Error::OutOfMemory { bytes: size, reason },
            error => error,
        })
    }

    /// The latest submission, or zero if all have finished.
    pub(super) fn latest_submission(&self) -> u64 {
        self.core.1.on_submitted_work_done(Box::new(|| ())).unwrap_or(0)
    }

    /// Waits for a submission, runs the callbacks that are due, and says whether it has finished.
    pub(super) fn wait(&self, submission: u64, timeout: Option<Duration>) -> Result<bool> {
        let wait = PollType::Wait { submission_index: Some(submission), timeout };
        let finished = match self.core.0.poll(wait) {
            Ok(_) => true,
            Err(error) if matches!(error.to_poll_error(), Some(PollError::Timeout)) => false,
            Err(error) => return Err(self.lose(error)),
        };
        self.check_with_wgpu().map(|()| finished)
    }
}
