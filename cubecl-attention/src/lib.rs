//! Scaled dot-product attention and its gradients, in memory that never grows with queries × keys.
//!
//! [`attention`] is the plain call. [`Attention`] has masks, ragged and paged batches, dropout, the
//! backward pass, and takes a [`Score`] and a [`Mask`] of your own into the kernel.

// On the host, a call goes through these modules in turn:
//
// - `request` checks the arguments, and `problem` describes them without their memory;
// - `plan` picks one of the `kernels` and its numbers;
// - `job` launches it, on tensors that `aligned` has brought into one layout.
//
// All kernels share these:
//
// - `sequences` says where a sequence's tokens are, and which keys a query may see;
// - `sweep` says which blocks a tile visits, with the help of `survey` if there is a mask;
// - `rules` and `dropout` say what becomes of one score;
// - `denominators` are what a forward pass keeps, and `merge` ends one that was split;
// - `statistics` starts a backward pass.

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

mod aligned;
mod denominators;
mod dropout;
mod dual;
mod functions;
mod job;
mod kernels;
mod merge;
mod options;
mod plan;
mod problem;
mod request;
mod results;
mod rules;
mod sequences;
mod statistics;
mod survey;
mod sweep;

pub use dual::Dual;
pub use functions::{Mask, NoMask, NoScore, Position, Score};
pub use options::{Alignment, Attention, attention};
pub use plan::Plan;
pub use results::{Attended, Gradients};
