//! The CUDA back end of CubeCL.
//!
//! A kernel becomes header-free CUDA C++, which NVRTC compiles to a cubin for the card at hand.
//! The driver and NVRTC are loaded at run time, so the crate builds without either.

mod codegen;
mod context;
mod device;
mod driver;
pub mod interop;
mod nvrtc;
mod resources;
mod stream;
mod target;
mod tensor_map;
#[cfg(test)]
mod tests;
mod usage;

pub use device::{devices, open};
pub use target::target;
