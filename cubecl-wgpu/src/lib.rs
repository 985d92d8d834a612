//! The wgpu back end of CubeCL: Vulkan, Metal and DirectX 12.
//!
//! A kernel is first rewritten into what WGSL can say (`legalize`), then printed (`wgsl`), and
//! finally checked by naga and run through wgpu (`device`).

mod compile;
mod device;
pub mod interop;
mod target;
mod wgsl;

pub use device::{devices, open, open_as, open_with_matrices};
pub use target::{Profile, target, target_for};
