//! Clients, buffers, streams and caches that all CubeCL back ends share.
//!
//! A [`ComputeClient`] is a device and one of its streams. The device has a pool of memory and a
//! cache of kernels. Every command goes through the stream's queue, which orders it after other
//! streams' use of its buffers and keeps track of which results a kernel panic has spoiled.
//!
//! Back ends implement [`backend`] and get their clients from [`interop`]. The code that
//! `#[cube(launch)]` generates calls [`launch`].

mod autotune;
pub mod backend;
mod buffer;
mod check_report;
mod client;
mod cmma;
mod counters;
mod disk_cache;
mod element;
mod error;
mod exit;
mod grid;
mod info;
mod inspector;
pub mod interop;
mod kernel_report;
mod kernels;
pub mod launch;
mod memory;
mod queue;
mod recording;
mod tensor;
mod timing;
mod transfer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use autotune::{Autotune, TuneOutput};
pub use buffer::{
    AsSlice, AsSliceMut, Buffer, BufferSlice, BufferSliceMut, CastError, Lines, LinesMut,
};
pub use bytemuck;
pub use check_report::{Access, AccessKind, CheckKind, CheckReport};
pub use client::ComputeClient;
pub use cubecl_ir::{DType, Feature, Features};
pub use cubecl_ir::{e4m3, e5m2};
pub use disk_cache::DiskCache;
pub use element::{BufferElement, TensorElement};
pub use error::{Error, KernelPanic, Result};
pub use grid::{CubeCount, CubeDim, Grid};
pub use half::{bf16, f16};
pub use info::{BackendKind, DeviceInfo, Limits};
pub use inspector::{InspectedKernel, Inspector};
pub use kernel_report::{KernelReport, RemainingCheck};
pub use memory::MemoryUsage;
pub use recording::Recording;
pub use tensor::{TensorHandle, TensorLines, TensorLinesMut};
pub use timing::{Benchmark, Timings};
pub use transfer::{Download, PinnedBuffer};

/// Locks a mutex. A panic in a user's callback leaves no state here half changed, so poisoning is
/// ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the work that was waited for is known to have stopped, so that what it used can be freed.
fn has_ended(waited: Result<()>) -> bool {
    matches!(waited, Ok(()) | Err(Error::DeviceLost(_)))
}

/// The value of an environment variable, unless it is unset or empty.
fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
