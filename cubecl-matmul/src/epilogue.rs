//! The user's part of a product's last step.

use cubecl::prelude::*;
use cubecl_std::FloatUnary;

/// A function that a product applies to each element before it stores it.
///
/// Every [`FloatUnary`] is one. For a function that also takes the position, use
/// `#[cube(operation(Name: Epilogue))]`. A `#[cube(launch)]` struct that implements this trait can
/// hold scalars and buffers too.
#[cube]
pub trait Epilogue {
    /// The element to store. `value` already includes alpha, beta and the bias.
    ///
    /// `F` is `f64` in a product of `f64`, and otherwise `f32`. It is called once for each element
    /// of the output, and for nothing else.
    fn apply<F: Float>(&self, value: F, at: Position) -> F;
}

#[cube]
impl<U: FloatUnary> Epilogue for U {
    fn apply<F: Float>(&self, value: F, _at: Position) -> F {
        FloatUnary::apply(self, Line::splat(value, 1))[0]
    }
}

/// The place of an element in the output.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Which matrix it is in, with the last batch axis counting fastest.
    pub batch: usize,
    /// Its index along M.
    pub row: usize,
    /// Its index along N.
    pub column: usize,
}

#[cube]
impl Position {
    /// A position with these fields.
    pub fn new(batch: usize, row: usize, column: usize) -> Self {
        Self { batch, row, column }
    }
}

/// The epilogue that changes nothing.
#[cube(launch)]
#[derive(Clone, Copy, Debug, Default)]
pub struct NoEpilogue;

#[cube]
impl Epilogue for NoEpilogue {
    fn apply<F: Float>(&self, value: F, _at: Position) -> F {
        value
    }
}
