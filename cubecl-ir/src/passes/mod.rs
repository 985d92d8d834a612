//! Rewrites that keep a kernel's meaning. Optimising further is left to the vendor's compiler.

mod dead_code;
mod loops;
mod structure;

pub use dead_code::remove_dead_code;
pub(crate) use loops::keep_endless_loops;
pub use loops::panic_in_idle_loops;
pub use structure::structure_exits;

use crate::Kernel;

/// Runs the passes that serve every device.
pub fn tidy(kernel: &mut Kernel) {
    structure_exits(kernel);
    remove_dead_code(kernel);
    panic_in_idle_loops(kernel);
}
