//! Copies, elementwise operations and scans over tensors of any layout, and the parts that other
//! kernels are built from.
//!
//! An operation such as [`map`] allocates a contiguous result. Its `_into` form, or its builder's
//! `run_into`, writes the caller's tensor, which may have any strides, and touches nothing else in
//! its storage.

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

pub mod check;
mod collective;
mod copy;
mod elementwise;
mod expression;
pub mod layout;
mod scan;
#[cfg(feature = "testing")]
pub mod testing;
mod transpose;

pub use collective::{Scanned, cube_reduce, cube_scan, plane_scan};
pub use copy::{cast, cast_into, contiguous, copy, copy_into, download, fill, full, write};
pub use elementwise::*;
pub use expression::Expression;
pub use scan::{Identity, Scan, exclusive_scan, scan};
