//! Questions about a kernel. Each answer is a side table, indexed by the ids of instructions, values,
//! memories or labels, and holds until the kernel is rewritten.

mod dependence;
mod flow;
mod variables;

pub(crate) use dependence::{Dependence, Divergence};
pub(crate) use flow::may_hold_before;
pub(crate) use variables::{Invariance, declarations};
