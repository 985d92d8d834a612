//! The built-in CPU device of CubeCL: an interpreter of the IR in pure Rust.
//!
//! Loading a kernel flattens it into steps over *columns*, which hold one value for each of up to
//! 256 units. A step is one tight loop over its columns, so the cost of interpreting is shared by
//! all those units. Cubes are spread over threads. Within a cube, groups of units take turns: one
//! gives way at a barrier and in a long loop, and splits if some of its units wait for others.
//!
//! With [`Profile::checked`] it is the device `cpu-check`, which finds races and undefined reads.
//!
//! Every operation gives exactly what [`cubecl_ir::eval`] does, but for the bits of a NaN and the
//! sign of the minimum or maximum of two zeros. No kernel can cause undefined behaviour.

mod check;
mod device;
mod host;
mod lanes;
mod mask;
mod memory;
mod module;
mod profile;
mod program;
mod registers;
mod run;
mod storage;

use std::sync::Arc;

use cubecl_runtime::backend::Backend;
use cubecl_runtime::{DeviceInfo, Result};

pub use profile::Profile;

/// Describes `cpu` and `cpu-check`.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    [Profile::default(), Profile::default().checked()].iter().map(Profile::info).collect()
}

/// Opens a device. [`str::parse`] makes the profile from a device name.
pub fn open(profile: &Profile) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(device::Device { info: profile.info()?, profile: profile.clone() }))
}
