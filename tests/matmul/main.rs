//! Matrix products against an `f64` reference.
//!
//! `CUBECL_TEST_KERNEL=tiled` narrows the sweeps to the plans of one kernel.

#[path = "../common/cases.rs"]
mod cases;
#[path = "../common/mod.rs"]
mod common;

mod api;
mod case;
mod errors;
mod hopper;
mod plans;
#[cfg(feature = "cuda")]
mod targets;
