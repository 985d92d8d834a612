//! The driver's status codes.

use core::ffi::{CStr, c_char};
use core::fmt;

use cubecl_runtime::{Error, Result};

use super::function;

/// A `CUresult` as a number. cudarc's is an enum, which cannot hold the codes of a driver that is
/// newer than its version feature.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);

    /// Whether the context fails every call from now on.
    pub fn is_fatal(self) -> bool {
        matches!(
            self.0,
            4 // DEINITIALIZED
                | 214 // ECC_UNCORRECTABLE
                | 220 // NVLINK_UNCORRECTABLE
                | 226 // CONTAINED
                | 700 // ILLEGAL_ADDRESS
                | 702 // LAUNCH_TIMEOUT
                | 709 // CONTEXT_IS_DESTROYED
                | 710 // ASSERT
                | 714
                ..=719 // HARDWARE_STACK_ERROR to LAUNCH_FAILED
                | 721 // TENSOR_MEMORY_LEAK
                | 810 // MPS_CLIENT_TERMINATED
                | 911 // EXTERNAL_DEVICE
        )
    }

    /// For calls that need no context.
    pub fn check(self, operation: &'static str) -> Result<()> {
        match self {
            Self::SUCCESS => Ok(()),
            _ => Err(Error::Driver { operation, message: self.to_string() }),
        }
    }
}

/// The driver's words for the status, and its name.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        type Describe = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        let ask = |name| {
            let mut text = core::ptr::null();
            // SAFETY: both functions have this signature, and give null or a static C string.
            unsafe {
                function::<Describe>(name).ok()?(*self, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match (ask("cuGetErrorString"), ask("cuGetErrorName")) {
            (Some(words), Some(name)) => write!(f, "{words} ({name})"),
            _ => write!(f, "CUDA error {}", self.0),
        }
    }
}
