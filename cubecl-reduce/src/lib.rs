//! Reductions over any axes of a tensor of any layout, and fused softmax and normalisations.
//!
//! ```
//! # use cubecl_core::prelude::*;
//! use cubecl_reduce::{Op, Reduce, reduce, reduce_all};
//!
//! # fn run(client: &ComputeClient, x: &TensorHandle, output: &mut TensorHandle) -> cubecl_core::Result<()> {
//! let total = reduce_all(client, x, Op::Sum)?;
//! let winners = reduce(client, x, Op::ArgMax, &[1])?;
//! Reduce::new(Op::Mean).axes(&[0, 2]).keep_axes().run_into(client, x, output)?;
//! # Ok(()) }
//! ```
//!
//! The same input on the same device gives the same bits.

// A bounds check between two loads keeps them from being in flight together, so those few are
// unchecked.
#![deny(unsafe_code)]

extern crate cubecl_core as cubecl;

mod builtin;
mod kernel;
mod merge;
mod normalize;
mod operation;
mod plan;
mod problem;
mod reduce;
mod reduction;
mod source;

pub use normalize::{Normalize, layer_norm, rms_norm, softmax};
pub use operation::{Op, Operation};
pub use plan::{Strategy, Tuning};
pub use reduce::{Reduce, reduce, reduce_all};
pub use reduction::Reduction;
