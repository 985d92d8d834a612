//! Clients, buffers, streams and caches that all CubeCL back ends share.

pub mod backend;
mod error;
mod info;

pub use cubecl_ir::{DType, Feature, Features};
pub use error::{Access, AccessKind, CheckKind, CheckReport, Error, KernelPanic, Result};
pub use info::{BackendKind, DeviceInfo, Limits};
