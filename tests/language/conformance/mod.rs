//! Samples of the language that must mean on every device what they mean on the host.

// The programs are written to exercise constructs, and not to be idiomatic.
#![allow(clippy::all)]

mod closures;
mod control_flow;
mod evaluation;
mod numbers;
mod patterns;
mod types;
