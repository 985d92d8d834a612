//! What is particular to the wgpu back end, on the best adapter with and without its optional
//! features. The suite of the `cubecl` crate covers what all devices have in common.

mod control;
mod harness;
mod interop;
mod math;
mod memory;
mod planes;
mod streams;
mod text;
