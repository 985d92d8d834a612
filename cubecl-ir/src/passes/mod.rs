//! Rewrites that keep a kernel's meaning. Optimising further is left to the vendor's compiler.

mod dead_code;
mod structure;

pub use dead_code::remove_dead_code;
pub use structure::structure_exits;

use crate::Kernel;

/// Runs every pass.
pub fn tidy(kernel: &mut Kernel) {
    structure_exits(kernel);
    remove_dead_code(kernel);
}
