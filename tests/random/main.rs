//! `cubecl::random`: the values that are promised, and their distributions.

#[path = "../common/cases.rs"]
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod reference;
mod statistics;
mod values;
