//! The kernel language, on every device.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod harness;

mod conformance;
