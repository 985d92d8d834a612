//! Loads the driver, and turns its status codes into text.
//!
//! cudarc panics on a missing library or function. So nothing calls it before [`init`] succeeds,
//! and this crate calls only the [`FUNCTIONS`] that `init` has found.

use core::ffi::{CStr, c_char, c_int};
use core::fmt;
use std::sync::OnceLock;

use cubecl_runtime::{Error, Result};
use cudarc::driver::sys::{self, CUresult};

/// A version of CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub major: c_int,
    pub minor: c_int,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

const OLDEST: Version = Version { major: 12, minor: 0 };
const REMEDY: &str =
    "Install NVIDIA's driver, release 525 or later (in a container, pass `--gpus all`)";

/// All that is called through cudarc, by this crate or by the types of cudarc's that it uses.
pub(crate) const FUNCTIONS: &str = "\
    cuCtxGetCurrent cuCtxGetDevice cuCtxSetCurrent cuCtxSynchronize cuDeviceGet \
    cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName cuDevicePrimaryCtxRelease_v2 \
    cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 cuDriverGetVersion cuEventCreate \
    cuEventDestroy_v2 cuEventQuery cuEventRecord cuEventSynchronize cuFuncSetAttribute \
    cuGetErrorName cuGetErrorString cuGraphDestroy cuGraphExecDestroy \
    cuGraphInstantiateWithFlags cuGraphLaunch cuInit cuLaunchKernelEx cuMemAlloc_v2 \
    cuMemFreeAsync cuMemFreeHost cuMemFree_v2 cuMemGetInfo_v2 cuMemHostAlloc \
    cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuMemsetD8Async \
    cuModuleGetFunction cuModuleLoadData cuModuleUnload \
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveClusters \
    cuPointerGetAttributes cuStreamBeginCapture_v2 cuStreamCreate cuStreamDestroy_v2 \
    cuStreamEndCapture cuStreamGetCtx cuStreamSynchronize cuStreamWaitEvent \
    cuTensorMapEncodeTiled";

/// Starts the driver once, and gives the newest CUDA that it supports.
pub(crate) fn init() -> Result<Version> {
    static DRIVER: OnceLock<Result<Version>> = OnceLock::new();
    DRIVER.get_or_init(start).clone()
}

fn start() -> Result<Version> {
    let unavailable = |reason, hardware_present| {
        Err(Error::Unavailable { name: "cuda".into(), reason, hardware_present })
    };
    // SAFETY: a library with this name is the CUDA driver, which is safe to load.
    if !unsafe { sys::is_culib_present() } {
        return unavailable(format!("the CUDA driver (libcuda) was not found. {REMEDY}"), false);
    }
    let require = |names: &str| {
        let missing = names.split(' ').filter(|name| function::<fn()>(name).is_none());
        let missing = Vec::from_iter(missing).join(", ");
        let reason = format!("the CUDA driver (libcuda) lacks {missing}. {REMEDY}");
        if missing.is_empty() { Ok(OLDEST) } else { unavailable(reason, true) }
    };
    require("cuDriverGetVersion cuInit")?;
    let mut number = 0;
    // SAFETY: both functions are there, and the pointer is to a local.
    let status = unsafe {
        sys::cuDriverGetVersion(&mut number);
        sys::cuInit(0)
    };
    let version = Version { major: number / 1000, minor: number % 1000 / 10 };
    match status {
        CUresult::CUDA_ERROR_NO_DEVICE => {
            unavailable("the driver sees no NVIDIA GPU; is CUDA_VISIBLE_DEVICES set?".into(), false)
        }
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            unavailable(format!("the libcuda that was found is a toolkit's stub. {REMEDY}"), false)
        }
        CUresult::CUDA_SUCCESS if version >= OLDEST => require(FUNCTIONS).and(Ok(version)),
        CUresult::CUDA_SUCCESS => {
            let reason = format!("the driver supports CUDA {version}, but {OLDEST} is needed");
            unavailable(format!("{reason}. {REMEDY}"), true)
        }
        _ => unavailable(format!("the driver did not start: {}. {REMEDY}", explain(status)), true),
    }
}

/// A function of the loaded driver by name, for those that cudarc has under some versions only.
/// Calling it is sound if `F` is its signature.
pub(crate) fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the library is never unloaded, and the function is not called here.
    unsafe { sys::culib().get::<F>(name).ok().map(|function| *function) }
}

/// The driver's words for a status, and its name.
pub(crate) fn explain(status: CUresult) -> String {
    type Describe = unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult;
    let ask = |name| {
        let mut text = core::ptr::null();
        // SAFETY: both functions have this signature, and give null or a static C string.
        unsafe {
            function::<Describe>(name)?(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match (ask("cuGetErrorString"), ask("cuGetErrorName")) {
        (Some(words), Some(name)) => format!("{words} ({name})"),
        _ => format!("CUDA error {}", status as u32),
    }
}

/// For calls that need no context.
pub(crate) fn check(operation: &'static str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::Driver { operation, message: explain(status) }),
    }
}
