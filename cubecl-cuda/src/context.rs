//! A CUDA context, through which every call that needs one goes.

use core::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use cubecl_runtime::{Error, Result};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
use cudarc::driver::sys::{self, CUcontext, CUdeviceptr, CUevent, CUpointer_attribute, CUresult};

use crate::driver;

/// One of the driver's opaque pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: only the driver looks behind these pointers, and it takes them on any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}

pub(crate) struct Context {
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
        $context.run(stringify!($function), || cudarc::driver::sys::$function($($arg),*))
    };
}
pub(crate) use call;

impl Context {
    /// # Safety
    /// The driver was started, and `raw` is a context that lives as long as this does.
    pub unsafe fn new(raw: CUcontext, owner: Option<Arc<CudaContext>>) -> Arc<Self> {
        let (lost, spare_events, captures, reads_host_in_place) = Default::default();
        Arc::new(Self {
            raw: Handle(raw),
            owner,
            lost,
            spare_events,
            captures,
            reads_host_in_place,
        })
    }

    /// Makes a driver call with this context current.
    #[inline]
    pub fn run(&self, operation: &'static str, call: impl FnOnce() -> CUresult) -> Result<()> {
        if let Some(reason) = self.lost.get() {
            return Err(Error::DeviceLost(reason.clone()));
        }
        match self.enter(call) {
            CUresult::CUDA_SUCCESS => Ok(()),
            status => Err(self.failure(operation, status)),
        }
    }

    /// As [`Context::run`], for a call of which one failure is an answer. Gives `false` for that.
    pub fn run_unless(
        &self,
        expected: CUresult,
        operation: &'static str,
        call: impl FnOnce() -> CUresult,
    ) -> Result<bool> {
        let mut succeeded = true;
        self.run(operation, || {
            let status = call();
            succeeded = status != expected;
            if succeeded { status } else { CUresult::CUDA_SUCCESS }
        })?;
        Ok(succeeded)
    }

    /// Frees something. Nobody can be told of a failure, but later calls hear if it was fatal.
    pub fn release(&self, call: impl FnOnce() -> CUresult) {
        let status = self.enter(call);
        if is_fatal(status) {
            self.failure("freeing a resource", status);
        }
    }

    /// Drops an object of cudarc's, which would otherwise leave its context current.
    pub fn drop_inside<T>(&self, object: T) {
        self.release(|| {
            drop(object);
            CUresult::CUDA_SUCCESS
        });
    }

    /// A context of the application's is put back afterwards. If the thread has none, this one
    /// stays, so that the next call need not switch.
    #[inline]
    fn enter(&self, call: impl FnOnce() -> CUresult) -> CUresult {
        let mut previous = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { sys::cuCtxGetCurrent(&mut previous) };
        if previous == self.raw.0 {
            return call();
        }
        // SAFETY: the context is alive, as `new` requires.
        let mut status = unsafe { sys::cuCtxSetCurrent(self.raw.0) };
        if status == CUresult::CUDA_SUCCESS {
            status = call();
        }
        if !previous.is_null() {
            // SAFETY: it was current a moment ago.
            unsafe { sys::cuCtxSetCurrent(previous) };
        }
        status
    }

    #[cold]
    fn failure(&self, operation: &'static str, status: CUresult) -> Error {
        let message = driver::explain(status);
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            let reason = format!("the device has no room for {operation}; drop some buffers");
            return Error::OutOfMemory { bytes: 0, reason };
        }
        if !is_fatal(status) {
            return Error::Driver { operation, message };
        }
        let reason = format!("{message}; CUDA works again only in a new process");
        Error::DeviceLost(self.lost.get_or_init(|| reason).clone())
    }

    /// The driver's number for the context's card.
    pub fn card(&self) -> Result<sys::CUdevice> {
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
            self.release(|| unsafe { sys::cuEventDestroy_v2(event.0) });
        }
        if let Some(owner) = self.owner.take() {
            self.drop_inside(owner);
        }
    }
}

/// Whether the context fails every call from now on. By number, since which names cudarc has
/// depends on its version feature.
fn is_fatal(status: CUresult) -> bool {
    const DEINITIALIZED: u32 = 4;
    const ECC_UNCORRECTABLE: u32 = 214;
    const NVLINK_UNCORRECTABLE: u32 = 220;
    const CONTAINED: u32 = 226;
    const ILLEGAL_ADDRESS: u32 = 700;
    const LAUNCH_TIMEOUT: u32 = 702;
    const CONTEXT_IS_DESTROYED: u32 = 709;
    const ASSERT: u32 = 710;
    const HARDWARE_STACK_ERROR: u32 = 714;
    const LAUNCH_FAILED: u32 = 719;
    const TENSOR_MEMORY_LEAK: u32 = 721;
    matches!(
        status as u32,
        DEINITIALIZED
            | ECC_UNCORRECTABLE
            | NVLINK_UNCORRECTABLE
            | CONTAINED
            | ILLEGAL_ADDRESS
            | LAUNCH_TIMEOUT
            | CONTEXT_IS_DESTROYED
            | ASSERT
            | HARDWARE_STACK_ERROR..=LAUNCH_FAILED | TENSOR_MEMORY_LEAK
    )
}
