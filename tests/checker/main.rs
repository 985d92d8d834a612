//! Broken kernels that `cpu-check` must report, each with a mended twin that it must pass.
//!
//! A comment `//~ read` marks the line of each access that a report names.

#![cfg(feature = "cpu")]

mod bounds;
mod buffer_races;
mod divergence;
mod fences;
mod finite;
mod in_flight;
mod pair;
mod profiles;
mod shared_races;
mod unwritten;
mod waiting;
