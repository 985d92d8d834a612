//! Programs that a front end gets wrong if it guesses. Each is a module with a function `case`.
//! Those that must be refused are in `doubts`, `twins`, `refusals` and `tests/diagnostics`.

// The programs are written to exercise constructs, and not to be idiomatic.
#![allow(unused, nonstandard_style, clippy::all)]

mod arrays;
mod callees;
mod captures;
mod doubts;
mod impls;
mod inference;
mod names;
mod once;
mod places;
mod refusals;
mod twins;
