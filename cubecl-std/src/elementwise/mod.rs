//! Operations in which each element of the result depends on one element of each input.

mod compare;
mod map;
mod operation;
mod plan;

pub use compare::{Comparison, compare, compare_into, mask_select, mask_select_into};
pub use map::{map, map_in_place, map_into, zip, zip_in_place, zip_into};
pub(crate) use operation::AnyNumber;
pub use operation::{
    Binary, Domain, FloatBinary, FloatUnary, IntBinary, IntUnary, NumericBinary, NumericUnary,
    Unary,
};
pub use plan::{Elementwise, Pass};

/// Ready-made operations.
pub mod ops {
    pub use super::operation::{Add, Div, Max, Min, Mul, Sub};
}
