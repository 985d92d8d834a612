//! `cubecl::std`, against references on the host.

#[path = "../common/cases.rs"]
mod cases;
mod collective;
#[path = "../common/mod.rs"]
mod common;
mod copy;
mod elementwise;
mod expression;
mod huge;
mod scan;
mod testing;
