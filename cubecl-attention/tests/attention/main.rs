//! Attention and its gradients against an `f64` reference.
//!
//! `CUBECL_TEST_KERNEL=tiled` narrows the checks to the plans of one kernel, and `CUBECL_DEVICE` to
//! one device. The tests in `plans::` launch each kernel on small cases, which suits a sanitizer.
//!
//! On the checker, the time goes into lowering each variant of a kernel. So most cases have `f16` and a
//! `dim` of 16, and share their variants.

mod case;
mod check;
mod functions;
mod inputs;
mod reference;
mod storage;

mod api;
mod compiled;
mod differences;
mod dropout;
mod errors;
mod large;
mod masks;
mod mixtures;
mod pages;
mod plans;
mod ragged;
mod repeats;
mod scores;
mod shapes;
mod slack;
mod targets;
