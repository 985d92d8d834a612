//! The one error type.

use core::fmt;

/// The result of anything that involves a device.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What went wrong. After any of these but [`Error::DeviceLost`] the client goes on working.
///
/// `Debug` writes the message too, so that `unwrap` and a failing `main` are readable.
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
    #[error("cannot allocate {bytes} bytes: {reason}")]
    OutOfMemory {
        /// The size that was asked for.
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
    /// The device was lost or its context is poisoned. All later use of it gives this error.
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

/// A fault that the `cpu-check` device found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct CheckReport {
    /// The kind of fault.
    pub kind: CheckKind,
    /// The kernel's name.
    pub kernel: String,
    /// The variable involved, if there is one.
    pub variable: Option<String>,
    /// The index of the element involved, if there is one.
    pub element: Option<u64>,
    /// What the units did, earliest first.
    pub accesses: Vec<Access>,
    /// Further explanation or a remedy. It may be empty.
    pub note: String,
}

impl CheckReport {
    /// A report with no details, for the checker to fill in.
    pub fn new(kind: CheckKind, kernel: impl Into<String>) -> Self {
        let (kernel, note) = (kernel.into(), String::new());
        Self { kind, kernel, variable: None, element: None, accesses: Vec::new(), note }
    }
}

impl From<CheckReport> for Error {
    fn from(report: CheckReport) -> Self {
        Self::Check(Box::new(report))
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in kernel `{}`", self.kind, self.kernel)?;
        match (&self.variable, self.element) {
            (Some(variable), Some(element)) => write!(f, " on `{variable}[{element}]`")?,
            (Some(variable), None) => write!(f, " on `{variable}`")?,
            (None, _) => {}
        }
        for Access { kind, file, line, cube, unit } in &self.accesses {
            write!(f, "\n  {kind} at {file}:{line} by cube {cube:?}, unit {unit}")?;
        }
        if self.note.is_empty() { Ok(()) } else { write!(f, "\n  {}", self.note) }
    }
}

/// The kinds of fault that the `cpu-check` device finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CheckKind {
    /// Two units touch an element in no set order, and at least one writes.
    DataRace,
    /// A unit reads memory that nothing wrote.
    UninitializedRead,
    /// Only some of its units reach a barrier or plane operation.
    Divergence,
    /// Units wait for each other forever.
    Deadlock,
    /// Something is touched, or a cube ends, while a copy, a product or a launch is in flight.
    MissingWait,
    /// A tile store or a warpgroup's product may not see what a unit wrote.
    MissingFence,
    /// An access lies outside its memory.
    OutOfBounds,
    /// An operation produced NaN or infinity.
    NonFinite,
}

impl fmt::Display for CheckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DataRace => "data race",
            Self::UninitializedRead => "read of uninitialized memory",
            Self::Divergence => "divergent barrier or plane operation",
            Self::Deadlock => "deadlock",
            Self::MissingWait => "missing wait",
            Self::MissingFence => "missing fence",
            Self::OutOfBounds => "access out of bounds",
            Self::NonFinite => "NaN or infinity",
        })
    }
}

/// One unit's part in a [`CheckReport`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What the unit did.
    pub kind: AccessKind,
    /// The Rust file that did it.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// The cube's coordinates.
    pub cube: [u32; 3],
    /// The unit's index in its cube.
    pub unit: u32,
}

impl Access {
    /// An access with these fields.
    pub fn new(kind: AccessKind, file: &'static str, line: u32, cube: [u32; 3], unit: u32) -> Self {
        Self { kind, file, line, cube, unit }
    }
}

/// What a unit did in an [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessKind {
    /// It read memory.
    Read,
    /// It wrote memory.
    Write,
    /// It touched memory atomically.
    Atomic,
    /// It waited, at a barrier, at a plane operation or in a loop.
    Wait,
    /// It took a branch that others did not.
    Branch,
    /// It computed a value.
    Compute,
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic access",
            Self::Wait => "wait",
            Self::Branch => "branch",
            Self::Compute => "operation",
        })
    }
}
