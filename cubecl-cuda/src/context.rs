//! A CUDA context, through which every call that needs one goes.

use core::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use cubecl_runtime::{Error, Result};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUevent, CUpointer_attribute};

use crate::driver::{self, Driver, Status};

/// One of the driver's opaque pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: only the driver looks behind these pointers, and it takes them on any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}

pub(crate) struct Context {
    pub driver: &'static Driver,
    pub raw: Handle<CUcontext>,
    /// What keeps it alive, unless the application does.
    pub owner: Option<Arc<CudaContext>>,
    /// Why it is unusable.
    lost: OnceLock<String>,
    /// Untimed events that can be recorded again.
    spare_events: Mutex<Vec<Handle<CUevent>>>,
    /// Keeps waits for the whole context apart from captures, which they would invalidate.
    captures: RwLock<()>,
    reads_host_in_place: OnceLock<bool>,
}

/// Calls a driver function within a context, and names it in the error.
macro_rules! call {
    ($context:expr, $function:ident($($arg:expr),* $(,)?)) => {
        $context.run(stringify!($function), |driver| (driver.$function)($($arg),*))
    };
}
pub(crate) use call;

/// Puts back the context that the thread had, or its lack of one, when it is dropped. The CUDA
/// runtime works in whichever is current, so leaving ours there could move it to another card.
pub(crate) struct Restore(&'static Driver, CUcontext);

impl Restore {
    pub fn new(driver: &'static Driver) -> Self {
        Self(driver, current(driver))
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: it is null, or was current on this thread a moment ago.
        unsafe { (self.0.cuCtxSetCurrent)(self.1) };
    }
}

#[inline]
fn current(driver: &Driver) -> CUcontext {
    let mut context = null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { (driver.cuCtxGetCurrent)(&mut context) };
    context
}

impl Context {
    /// # Safety
    /// `raw` is a context that lives as long as this does.
    pub unsafe fn new(raw: CUcontext, owner: Option<Arc<CudaContext>>) -> Result<Arc<Self>> {
        let (lost, spare_events, captures, reads_host_in_place) = Default::default();
        let (driver, raw) = (driver::init()?, Handle(raw));
        Ok(Arc::new(Self { driver, raw, owner, lost, spare_events, captures, reads_host_in_place }))
    }

    /// Makes this context current until the result is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Option<Restore>> {
        let previous = current(self.driver);
        if previous == self.raw.0 {
            return Ok(None);
        }
        // SAFETY: the context is alive, as `new` requires.
        match unsafe { (self.driver.cuCtxSetCurrent)(self.raw.0) } {
            Status::SUCCESS => Ok(Some(Restore(self.driver, previous))),
            status => Err(self.failure("cuCtxSetCurrent", status)),
        }
    }

    /// Makes a driver call with this context current.
    #[inline]
    pub fn run(&self, operation: &'static str, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        self.run_unless(Status::SUCCESS, operation, call).map(drop)
    }

    /// As [`Context::run`], for a call of which one failure is an answer. Gives `false` for that.
    #[inline]
    pub fn run_unless(
        &self,
        expected: Status,
        operation: &'static str,
        call: impl FnOnce(&Driver) -> Status,
    ) -> Result<bool> {
        if let Some(reason) = self.lost.get() {
            return Err(Error::DeviceLost(reason.clone()));
        }
        let _current = self.enter()?;
        match call(self.driver) {
            Status::SUCCESS => Ok(true),
            status if status == expected => Ok(false),
            status => Err(self.failure(operation, status)),
        }
    }

    /// As [`Context::run`], for a launch on one of the context's streams.
    ///
    /// Most threads have no context, and entering and leaving this one would slow each launch. The
    /// driver can take the context from the stream instead. Where it does not, as for the default
    /// stream, the call fails and queues nothing, and is made again in the context.
    #[inline]
    pub fn launch(&self, operation: &'static str, call: impl Fn(&Driver) -> Status) -> Result<()> {
        let current = current(self.driver);
        let may_skip = (current == self.raw.0 || current.is_null()) && self.lost.get().is_none();
        if may_skip && call(self.driver) == Status::SUCCESS {
            return Ok(());
        }
        self.run(operation, call)
    }

    /// Frees something. Nobody can be told of a failure, but later calls hear if it was fatal.
    pub fn release(&self, call: impl FnOnce(&Driver) -> Status) {
        let Ok(_current) = self.enter() else { return };
        let status = call(self.driver);
        if status.is_fatal() {
            self.failure("freeing a resource", status);
        }
    }

    /// Drops an object that may be cudarc's, which would otherwise leave its context current.
    pub fn drop_inside<T>(&self, object: T) {
        let _current = self.enter();
        drop(object);
    }

    #[cold]
    fn failure(&self, operation: &'static str, status: Status) -> Error {
        if status == Status::OUT_OF_MEMORY {
            let reason = format!("the device has no room for {operation}; drop some buffers");
            return Error::OutOfMemory { bytes: 0, reason };
        }
        if !status.is_fatal() {
            return Error::Driver { operation, message: status.to_string() };
        }
        let reason = format!("{status}; CUDA works again only in a new process");
        Error::DeviceLost(self.lost.get_or_init(|| reason).clone())
    }

    /// The driver's number for the context's card.
    pub fn card(&self) -> Result<CUdevice> {
        let mut card = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuCtxGetDevice(&mut card))? };
        Ok(card)
    }

    /// Whether the card shares the host's page tables, as Grace Hopper does. A queued copy may then
    /// read pageable memory when it runs, where other cards' drivers stage it first.
    pub fn reads_host_in_place(&self) -> bool {
        *self.reads_host_in_place.get_or_init(|| {
            let which = CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
            let mut value = 1;
            let asked = self.card().and_then(|card| {
                // SAFETY: the pointer is to a local.
                unsafe { call!(self, cuDeviceGetAttribute(&mut value, which, card)) }
            });
            asked.is_err() || value != 0
        })
    }

    /// Whether an address is in memory that CUDA allocated or pinned.
    pub fn knows(&self, address: CUdeviceptr) -> Result<bool> {
        let mut attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        let mut memory_type = 0u32;
        let mut output = (&raw mut memory_type).cast();
        // SAFETY: one attribute is asked for, which is a `u32`. For other memory it is 0.
        unsafe { call!(self, cuPointerGetAttributes(1, &mut attribute, &mut output, address))? };
        Ok(memory_type != 0)
    }

    /// To hold while a stream is captured.
    pub fn capturing(&self) -> impl Sized {
        self.captures.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// To hold while waiting for the whole context.
    pub fn without_captures(&self) -> impl Sized {
        self.captures.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spare_events(&self) -> MutexGuard<'_, Vec<Handle<CUevent>>> {
        self.spare_events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let events = core::mem::take(&mut *self.spare_events());
        for event in events {
            // SAFETY: nothing else has a spare event.
            self.release(|driver| unsafe { (driver.cuEventDestroy_v2)(event.0) });
        }
        let owner = self.owner.take();
        self.drop_inside(owner);
    }
}
