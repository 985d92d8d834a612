//! The parts that tensor-core kernels share, each in a small kernel of its own.

mod errors;
mod order;
mod rows;
mod schedule;
mod visits;
