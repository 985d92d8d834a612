//! What the back ends that write source text share, so that it reads like code written by hand.

mod exits;
mod namer;
mod outline;
#[cfg(test)]
mod tests;
mod writer;

pub use exits::Exits;
pub use namer::Namer;
pub use outline::{Outline, Syntax};
pub use writer::Writer;
