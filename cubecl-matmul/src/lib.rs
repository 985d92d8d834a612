//! Matrix products of any shape and layout, with a fused epilogue.
//!
//! [`matmul`] multiplies two tensors. [`Matmul`] has the options, and can write into a tensor of
//! the caller's.

// A call goes through these modules in turn:
//
// - `request` checks the tensors, and `operands` brings them into one form;
// - `problem` describes that form without its memory;
// - `plan` picks one of the `kernels` and its numbers;
// - `job` launches it, with the help of `split` and `repack` if the plan asks;
// - `scales`, `staged` and `packed` are how kernels read narrow operands;
// - `finish` is how every kernel turns its sums into output.

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

mod epilogue;
mod finish;
mod groups;
mod job;
mod kernels;
mod matrices;
mod operands;
mod options;
mod packed;
mod plan;
mod problem;
mod quantize;
mod repack;
mod request;
mod scales;
mod split;
mod staged;

pub use epilogue::{Epilogue, NoEpilogue, Position};
pub use options::{Matmul, matmul};
pub use plan::Plan;
pub use quantize::{QuantizedWeights, Span, quantize_fp8};
