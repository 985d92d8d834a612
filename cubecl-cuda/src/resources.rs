//! The driver's objects, each freed when it is dropped.

use core::ffi::c_void;
use core::ptr::{NonNull, null_mut};
use core::time::Duration;
use std::ffi::CString;
use std::sync::Arc;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{
    ALLOCATION_ALIGNMENT, Event, Foreign, Graph, Memory, Module, Pinned, downcast,
};
use cubecl_runtime::{Error, Result};
use cudarc::driver::sys::{
    self, CUdeviceptr, CUevent, CUevent_flags, CUfunction, CUfunction_attribute, CUgraphExec,
    CUlaunchConfig, CUmodule, CUstream,
};

use crate::codegen;
use crate::context::{Context, Handle, call};
use crate::driver::{Driver, Status};
use crate::tensor_map::Recipe;

pub(crate) struct CudaMemory {
    context: Arc<Context>,
    pub address: CUdeviceptr,
    /// Set if the memory is the application's. Otherwise it was allocated here, and is freed here.
    foreign: Option<Foreign>,
}

impl CudaMemory {
    pub fn allocate(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        let allocate =
            |driver: &Driver| unsafe { (driver.cuMemAlloc_v2)(&mut address, bytes as usize) };
        if context.run_unless(Status::OUT_OF_MEMORY, "cuMemAlloc", allocate)? {
            return Ok(Self { context: context.clone(), address, foreign: None });
        }
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(context, cuMemGetInfo_v2(&mut free, &mut total))? };
        let reason = format!("the device has {free} of its {total} bytes free");
        Err(Error::OutOfMemory { bytes, reason })
    }

    pub fn adopt(context: &Arc<Context>, foreign: Foreign) -> Self {
        let address = foreign.address - foreign.address % ALLOCATION_ALIGNMENT;
        Self { context: context.clone(), address, foreign: Some(foreign) }
    }
}

impl Memory for CudaMemory {
    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn is_read_only(&self) -> bool {
        self.foreign.as_ref().is_some_and(|foreign| foreign.is_read_only)
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        match self.foreign.take() {
            Some(foreign) => self.context.drop_inside(foreign),
            // SAFETY: the runtime drops memory only after the work that uses it.
            None => self.context.release(|driver| unsafe { (driver.cuMemFree_v2)(self.address) }),
        }
    }
}

pub(crate) struct CudaPinned {
    context: Arc<Context>,
    address: Handle<*mut c_void>,
}

impl CudaPinned {
    pub fn allocate(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (mut address, flags) = (null_mut(), sys::CU_MEMHOSTALLOC_PORTABLE);
        // SAFETY: the pointer is to a local.
        let allocate =
            |driver: &Driver| unsafe { (driver.cuMemHostAlloc)(&mut address, bytes.max(1), flags) };
        if !context.run_unless(Status::OUT_OF_MEMORY, "cuMemHostAlloc", allocate)? {
            let reason = "the host cannot lock that much memory".into();
            return Err(Error::OutOfMemory { bytes: bytes as u64, reason });
        }
        Ok(Self { context: context.clone(), address: Handle(address) })
    }
}

// SAFETY: the driver aligns host allocations as it does device ones, to 256 bytes at least.
unsafe impl Pinned for CudaPinned {
    fn address(&self) -> NonNull<u8> {
        // SAFETY: an allocation of at least one byte succeeded.
        unsafe { NonNull::new_unchecked(self.address.0.cast()) }
    }
}

impl Drop for CudaPinned {
    fn drop(&mut self) {
        // SAFETY: the runtime drops memory only after the work that uses it.
        self.context.release(|driver| unsafe { (driver.cuMemFreeHost)(self.address.0) });
    }
}

/// A loaded kernel, with what its launches have in common.
pub(crate) struct CudaModule {
    context: Arc<Context>,
    module: Handle<CUmodule>,
    pub function: Handle<CUfunction>,
    pub name: String,
    units: u32,
    dynamic_shared_bytes: u32,
    pub tensor_maps: Vec<Recipe>,
    pub dependent_launch: bool,
    resident_cubes: u32,
}

impl CudaModule {
    pub fn load(
        context: &Arc<Context>,
        kernel: &ValidKernel,
        binary: &[u8],
        multiprocessors: u32,
    ) -> Result<Self> {
        let refuse = |message: String| Error::Compile { kernel: kernel.name.clone(), message };
        let refusal = |error| match error {
            Error::DeviceLost(_) | Error::OutOfMemory { .. } => error,
            _ => refuse(error.to_string()),
        };
        // The driver takes no length, and reads anything but a cubin as PTX, up to a zero.
        if !binary.starts_with(b"\x7fELF") && !binary.ends_with(b"\0") {
            return Err(refuse("its binary is not a cubin, nor PTX".into()));
        }
        let entry = CString::new(codegen::entry_point(kernel)).unwrap_or_default();
        let mut module = null_mut();
        // SAFETY: the runtime passes a whole binary, as `compile` gave it.
        unsafe { call!(context, cuModuleLoadData(&mut module, binary.as_ptr().cast())) }
            .map_err(refusal)?;
        let mut loaded = Self {
            context: context.clone(),
            module: Handle(module),
            function: Handle(null_mut()),
            name: kernel.name.clone(),
            tensor_maps: Recipe::all(kernel),
            dependent_launch: kernel.settings.dependent_launch,
            resident_cubes: 0,
            units: kernel.units(),
            dynamic_shared_bytes: codegen::dynamic_shared_bytes(&codegen::legal(kernel)) as u32,
        };
        let shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let (function, bytes) = (&mut loaded.function.0, loaded.dynamic_shared_bytes as i32);
        // SAFETY: the module is loaded, and the function is used only if it was found.
        unsafe {
            call!(context, cuModuleGetFunction(function, module, entry.as_ptr()))
                .map_err(refusal)?;
            call!(context, cuFuncSetAttribute(*function, shared, bytes)).map_err(refusal)?;
        }
        let (function, mut count) = (loaded.function.0, 0);
        let (size, units) = (kernel.settings.cluster_size, loaded.units as i32);
        // SAFETY: the function is loaded, and the pointers are to locals.
        let scale = unsafe {
            if size > 1 {
                let config = loaded.config([size, 1, 1], null_mut());
                call!(context, cuOccupancyMaxActiveClusters(&mut count, function, &config))
                    .map(|()| size)
            } else {
                let shared = bytes as usize;
                call!(
                    context,
                    cuOccupancyMaxActiveBlocksPerMultiprocessor(
                        &mut count, function, units, shared
                    )
                )
                .map(|()| multiprocessors)
            }
        };
        loaded.resident_cubes = count as u32 * scale.map_err(refusal)?;
        Ok(loaded)
    }

    /// A launch of these cubes, without attributes.
    #[inline]
    pub fn config(&self, [x, y, z]: [u32; 3], stream: CUstream) -> CUlaunchConfig {
        CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: self.units,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.dynamic_shared_bytes,
            hStream: stream,
            attrs: null_mut(),
            numAttrs: 0,
        }
    }
}

impl Module for CudaModule {
    fn resident_cubes(&self) -> Option<u32> {
        Some(self.resident_cubes)
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        // SAFETY: the runtime drops a module only after the work that uses it.
        self.context.release(|driver| unsafe { (driver.cuModuleUnload)(self.module.0) });
    }
}

pub(crate) struct CudaEvent {
    context: Arc<Context>,
    pub raw: Handle<CUevent>,
    timed: bool,
}

impl CudaEvent {
    fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let spare = if timed { None } else { context.spare_events().pop() };
        let mut raw = spare.unwrap_or(Handle(null_mut()));
        if spare.is_none() {
            let flags = if timed { 0 } else { CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
            // SAFETY: the pointer is to a local.
            unsafe { call!(context, cuEventCreate(&mut raw.0, flags))? };
        }
        Ok(Self { context: context.clone(), raw, timed })
    }

    /// # Safety
    /// `stream` is a live stream of the context.
    pub unsafe fn record(context: &Arc<Context>, stream: CUstream, timed: bool) -> Result<Self> {
        let event = Self::new(context, timed)?;
        // SAFETY: the event is alive, and the caller vouches for the stream.
        unsafe { call!(context, cuEventRecord(event.raw.0, stream))? };
        Ok(event)
    }

    /// An event after the work of all the context's streams. Drivers before CUDA 12.5 have none.
    pub fn record_context(context: &Arc<Context>) -> Result<Option<Self>> {
        let Some(record) = context.driver.cuCtxRecordEvent else { return Ok(None) };
        let event = Self::new(context, false)?;
        // SAFETY: the event is of that context.
        let record = |_: &Driver| unsafe { record(context.raw.0, event.raw.0) };
        Ok(context.run_unless(Status::NOT_SUPPORTED, "cuCtxRecordEvent", record)?.then_some(event))
    }
}

impl Event for CudaEvent {
    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let query = |driver: &Driver| unsafe { (driver.cuEventQuery)(self.raw.0) };
        self.context.run_unless(Status::NOT_READY, "cuEventQuery", query)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.context, cuEventSynchronize(self.raw.0)) }
    }

    fn elapsed_since(&self, start: &dyn Event) -> Result<Duration> {
        let (start, end, mut milliseconds) = (downcast::<Self>(start)?.raw.0, self.raw.0, 0.0);
        // SAFETY: both events are alive, and the pointer is to a local.
        unsafe { call!(self.context, cuEventElapsedTime(&mut milliseconds, start, end))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        if self.timed {
            // SAFETY: the event is ours, and the driver lets a pending one finish.
            self.context.release(|driver| unsafe { (driver.cuEventDestroy_v2)(self.raw.0) });
        } else {
            // Recording it again does not affect the streams that were told to wait for it.
            self.context.spare_events().push(self.raw);
        }
    }
}

pub(crate) struct CudaGraph {
    pub context: Arc<Context>,
    pub raw: Handle<CUgraphExec>,
}

impl Graph for CudaGraph {}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: the runtime drops a graph only after its replays.
        self.context.release(|driver| unsafe { (driver.cuGraphExecDestroy)(self.raw.0) });
    }
}
