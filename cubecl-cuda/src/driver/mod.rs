//! Loads and starts the driver.
//!
//! cudarc panics on a missing library or function, so its types are used only after [`init`] has
//! succeeded.

mod functions;
mod status;

use core::ffi::{c_int, c_uint};
use core::fmt;
use std::sync::{LazyLock, OnceLock};

use cubecl_runtime::{Error, Result};
pub(crate) use functions::Driver;
use libloading::Library;
pub(crate) use status::Status;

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

/// The names are in cudarc's order, so that both find the same library.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    let names = if cfg!(windows) { &["nvcuda.dll"][..] } else { &["libcuda.so", "libcuda.so.1"] };
    // SAFETY: a library with this name is the CUDA driver, which is safe to load.
    names.iter().find_map(|&name| unsafe { Library::new(name) }.ok())
});

/// Starts the driver once.
pub(crate) fn init() -> Result<&'static Driver> {
    static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
    DRIVER.get_or_init(start).as_ref().map_err(Error::clone)
}

fn start() -> Result<Driver> {
    let unavailable = |reason, hardware_present| Error::Unavailable {
        name: "cuda".into(),
        reason,
        hardware_present,
    };
    let lacks =
        |name| unavailable(format!("the CUDA driver (libcuda) lacks {name}. {REMEDY}"), true);
    if LIBRARY.is_none() {
        let reason = format!("the CUDA driver (libcuda) was not found. {REMEDY}");
        return Err(unavailable(reason, false));
    }
    let get_version: unsafe extern "C" fn(*mut c_int) -> Status =
        function("cuDriverGetVersion").map_err(lacks)?;
    let init: unsafe extern "C" fn(c_uint) -> Status = function("cuInit").map_err(lacks)?;
    let mut number = 0;
    // SAFETY: those are their signatures, and the pointer is to a local.
    let status = unsafe {
        get_version(&mut number);
        init(0)
    };
    let version = Version { major: number / 1000, minor: number % 1000 / 10 };
    Err(match status {
        Status::SUCCESS if version >= OLDEST => return Driver::load(version).map_err(lacks),
        Status::SUCCESS => {
            let reason = format!("the driver supports CUDA {version}, but {OLDEST} is needed");
            unavailable(format!("{reason}. {REMEDY}"), true)
        }
        Status::NO_DEVICE => {
            unavailable("the driver sees no NVIDIA GPU; is CUDA_VISIBLE_DEVICES set?".into(), false)
        }
        Status::STUB_LIBRARY => {
            unavailable(format!("the libcuda that was found is a toolkit's stub. {REMEDY}"), false)
        }
        _ => unavailable(format!("the driver did not start: {status}. {REMEDY}"), true),
    })
}

/// A function of the driver, or else its name. Calling it is sound if `F` is its signature.
pub(crate) fn function<F: Copy>(name: &str) -> Result<F, &str> {
    const { assert!(size_of::<F>() == size_of::<fn()>()) };
    // SAFETY: function pointers all have one layout, and the function is not called here.
    Ok(unsafe { core::mem::transmute_copy(&address(name).ok_or(name)?) })
}

/// This is not generic, so that the search is compiled once and not for each signature.
fn address(name: &str) -> Option<unsafe extern "C" fn()> {
    // SAFETY: the library is never unloaded, and the function is not called here.
    let symbol = unsafe { LIBRARY.as_ref()?.get::<unsafe extern "C" fn()>(name) };
    symbol.ok().map(|function| *function)
}
