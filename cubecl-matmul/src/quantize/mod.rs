//! Operands of few bits, and how they are made on the device.

mod codes;
mod fp8;
mod patch;
mod runs;
mod team;
mod weights;

pub use fp8::{Span, quantize_fp8};
pub use weights::QuantizedWeights;
