//! Matrix products against an `f64` reference.
//!
//! `CUBECL_TEST_KERNEL=tiled` narrows the sweeps to the plans of one kernel.

use common::cases;

mod api;
mod case;
mod errors;
mod groups;
mod hopper;
mod narrow;
mod plans;
mod quantize;
mod targets;
