//! The driver's functions.
//!
//! They are bound here because cudarc's return its `CUresult` enum, for which an unknown code is
//! undefined behaviour.

use core::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{self, *};

use super::{Status, Version, function};

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// A driver that has started, and has every function that is called through it.
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub(crate) struct Driver {
            /// The newest CUDA that it supports.
            pub version: Version,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            pub cuEventElapsedTime: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> Status,
            /// From CUDA 12.5.
            pub cuCtxRecordEvent: Option<unsafe extern "C" fn(CUcontext, CUevent) -> Status>,
        }

        impl Driver {
            /// The error is the name of a function that is missing.
            pub(super) fn load(version: Version) -> Result<Self, &'static str> {
                let driver = Self {
                    version,
                    $($name: function(stringify!($name))?,)*
                    cuEventElapsedTime: function("cuEventElapsedTime")?,
                    cuCtxRecordEvent: function("cuCtxRecordEvent").ok(),
                };
                CALLED_BY_CUDARC.into_iter().try_for_each(|name| function::<fn()>(name).map(drop))?;
                Ok(driver)
            }
        }

        // Holds each signature to cudarc's. It has the last two fields under some versions only.
        $(const _: unsafe fn($($parameter),*) -> CUresult = sys::$name;)*
    };
}

/// What else its contexts and slices call, and would panic without.
const CALLED_BY_CUDARC: [&str; 3] =
    ["cuDevicePrimaryCtxRelease_v2", "cuDevicePrimaryCtxRetain", "cuMemFreeAsync"];

functions! {
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxSetCurrent(CUcontext);
    cuCtxSynchronize();
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventQuery(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuGraphDestroy(CUgraph);
    cuGraphExecDestroy(CUgraphExec);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFreeHost(*mut c_void);
    cuMemFree_v2(CUdeviceptr);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuOccupancyMaxActiveClusters(*mut c_int, CUfunction, *const CUlaunchConfig);
    cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuTensorMapEncodeTiled(
        *mut CUtensorMap, CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64,
        *const u32, *const u32, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
        CUtensorMapFloatOOBfill
    );
}
