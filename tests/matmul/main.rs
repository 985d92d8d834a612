//! Matrix products against an `f64` reference.
//!
//! `CUBECL_TEST_KERNEL=tiled` narrows the sweeps to the plans of one kernel.

#[path = "../common/mod.rs"]
mod common;

mod case;
mod hopper;
mod plans;
