//! Other crates' types, against those crates on the host.

#[macro_use]
mod agreement;

mod complex;
mod matrices;
mod storage;
mod vectors;
