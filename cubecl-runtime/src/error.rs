//! The one error type.

use core::fmt;

use crate::CheckReport;

/// The result of anything that involves a device.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What went wrong. After any of these but [`Error::DeviceLost`] the client goes on working.
///
/// `Debug` writes the message too, so that `unwrap` and a failing `main` are readable.
///
/// ```
/// use cubecl::Error;
/// use cubecl::prelude::*;
///
/// #[cube(launch)]
/// fn overrun(values: &mut [u32]) {
///     values[ABSOLUTE_POS] = 1;
/// }
///
/// # let client = cubecl::default_client()?;
/// overrun::launch(&client, Grid::linear(8), &mut client.zeros::<u32>(4)?)?;
/// assert!(matches!(client.sync(), Err(Error::KernelPanic(panic)) if panic.kernel == "overrun"));
/// client.sync()?;
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No device has the name.
    #[error("there is no device `{name}`; choose one of: {}", available.join(", "))]
    UnknownDevice {
        /// The name that was asked for.
        name: String,
        /// The names that exist.
        available: Vec<String>,
    },
    /// A back end or device cannot be used on this machine.
    #[error("{name} is unavailable: {reason}")]
    Unavailable {
        /// The back end or device.
        name: String,
        /// What is missing, and how to get it.
        reason: String,
        /// Whether the hardware is there, so that passing it over deserves a warning.
        hardware_present: bool,
    },
    /// The device, or the budget set for it, has no room.
    #[error("{}: {reason}", shortage(*bytes))]
    OutOfMemory {
        /// The size that was asked for, or 0 if the driver wanted memory for itself.
        bytes: u64,
        /// What stood in the way.
        reason: String,
    },
    /// Something is larger than the device allows.
    #[error("{what} is {requested}, but the device's limit is {limit}; {remedy}")]
    LimitExceeded {
        /// The quantity, with its unit.
        what: String,
        /// Its value.
        requested: u64,
        /// The most that the device allows.
        limit: u64,
        /// What to do instead.
        remedy: &'static str,
    },
    /// An argument of a kernel or function is unfit. Nothing was done.
    #[error("invalid argument `{name}`: {message}")]
    InvalidArgument {
        /// The argument's name.
        name: String,
        /// What is wrong with it.
        message: String,
    },
    /// A kernel does something that cannot be translated, or that this device cannot do.
    #[error("{file}:{line}: kernel `{kernel}` was refused: {message}")]
    KernelRefused {
        /// The kernel's name.
        kernel: String,
        /// What it does, and what to do instead.
        message: String,
        /// The Rust file that does it.
        file: &'static str,
        /// The line in that file.
        line: u32,
    },
    /// The device's compiler or loader rejected a kernel.
    #[error("kernel `{kernel}` did not compile: {message}")]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// The compiler's log.
        message: String,
    },
    /// The driver would not start a kernel.
    #[error("kernel `{kernel}` was not launched: {message}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// The driver's reason.
        message: String,
    },
    /// A kernel panicked.
    #[error(transparent)]
    KernelPanic(Box<KernelPanic>),
    /// The `cpu-check` device found a fault in a kernel.
    #[error(transparent)]
    Check(Box<CheckReport>),
    /// The device or client cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// No candidate of an autotuned operation worked.
    #[error("cannot tune `{operation}`: {message}")]
    Autotune {
        /// The operation's name.
        operation: String,
        /// What became of each candidate.
        message: String,
    },
    /// A call to the driver failed, and the device is still usable.
    #[error("{operation} failed: {message}")]
    Driver {
        /// The call.
        operation: &'static str,
        /// The driver's reason.
        message: String,
    },
    /// The device was lost or its context is poisoned. All later use of its clients and buffers
    /// gives this error. On wgpu, `cubecl::client` then opens the device anew.
    #[error("the device was lost: {0}")]
    DeviceLost(String),
}

impl Error {
    /// An [`Error::InvalidArgument`].
    #[cold]
    pub fn invalid_argument(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self::InvalidArgument { name: name.into(), message: message.into() }
    }
}

fn shortage(bytes: u64) -> String {
    if bytes == 0 { "out of memory".into() } else { format!("cannot allocate {bytes} bytes") }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A failed bounds check, division by zero, `assert!`, `unwrap` or the like in a kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("kernel `{kernel}` panicked at {file}:{line} (cube {cube:?}, unit {unit}): {message}")]
#[non_exhaustive]
pub struct KernelPanic {
    /// The kernel's name.
    pub kernel: String,
    /// What the panic says.
    pub message: String,
    /// The Rust file that panicked.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// The cube's coordinates.
    pub cube: [u32; 3],
    /// The unit's index in its cube.
    pub unit: u32,
}
