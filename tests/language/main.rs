//! The kernel language, on every device.

#[macro_use]
mod harness;
#[macro_use]
mod programs;

mod arguments;
mod comptime;
mod conformance;
mod cooperation;
mod endless_loops;
mod field_cases;
mod fine_print;
mod floats;
mod foreign;
mod fp8;
mod host;
mod idioms;
mod library;
mod lines;
mod literals;
mod loops;
mod math;
mod meaning;
mod mirrors;
mod panics;
mod pitfalls;
mod placeholders;
mod refusals;
mod size;
mod snapshots;
mod zero_tests;
