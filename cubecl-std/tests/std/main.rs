//! `cubecl::std`, against references on the host.

use common::cases;
mod collective;
mod copy;
mod elementwise;
mod expression;
mod huge;
mod scan;
mod testing;
