//! Reductions over any axes of a tensor of any layout, and fused softmax and normalisations.
//!
//! ```
//! use cubecl::prelude::*;
//! use cubecl::reduce::{Op, Reduce, reduce, reduce_all};
//! use cubecl::std::download;
//!
//! # let client = cubecl::default_client()?;
//! let x = TensorHandle::upload(&client, &[1.0f32, 5.0, 3.0, 8.0, 2.0, 2.0], &[2, 3])?;
//! assert_eq!(download::<f32>(&client, &reduce_all(&client, &x, Op::Sum)?)?, [21.0]);
//! assert_eq!(download::<u32>(&client, &reduce(&client, &x, Op::ArgMax, &[1])?)?, [1, 0]);
//! let means = Reduce::new(Op::Mean).axes(&[0]).keep_axes(true).run(&client, &x)?;
//! assert_eq!(means.shape(), [1, 3]);
//! # Ok::<(), cubecl::Error>(())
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
mod overflow;
mod plan;
mod problem;
mod reduce;
mod reduction;
mod rows;
mod source;

pub use normalize::{Normalize, layer_norm, rms_norm, softmax};
pub use operation::{Op, Operation};
pub use plan::{Strategy, Tuning};
pub use reduce::{Reduce, reduce, reduce_all};
pub use reduction::Reduction;
