//! What the `cpu-check` device reports.

use core::fmt;

use crate::Error;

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
    #[doc(hidden)]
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
    #[doc(hidden)]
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
