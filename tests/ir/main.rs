//! Tests of the passes and back ends on kernels written directly in the IR.
//!
//! `CUBECL_FUZZ_SEED` sets the first seed of the random kernels, and `CUBECL_FUZZ_COUNT` how many
//! there are.

#![cfg(feature = "cpu")]

mod accuracy;
mod case;
mod f64_math;
mod floats;
mod generate;
mod legal;
mod operations;
mod parting;
mod races;
mod random;
mod reference;
mod scheduling;
mod unreached_barriers;
mod writer;
