//! What code that was not written for kernels does: macros, modules, overloads and std's traits.

// The programs are written to exercise constructs, and not to be idiomatic.
#![allow(unused, nonstandard_style, clippy::all)]

mod crates;
mod foreign;
mod int128;
mod macros;
mod modules;
mod overloads;
mod traits;
