//! Operands of few bits, and how they are made on the device.

mod weights;

pub use weights::QuantizedWeights;
