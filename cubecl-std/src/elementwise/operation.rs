//! The traits by which a user's function reaches a library kernel.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};

/// The bound of a `#[define]` type that an operation of any [`Domain`] can be called with. The
/// launch checks that the type is in the domain.
pub trait AnyNumber: Float + Int {}

impl<T: Float + Int> AnyNumber for T {}

/// The element types that an operation takes: floats, integers or both. A function that passes on
/// any operation has it as a parameter, as [`map`](crate::map) does.
pub trait Domain: Admits {}

/// Public in a private module, which seals [`Domain`].
pub trait Admits: 'static {
    /// Fails unless the argument `name` has one of them.
    fn check(name: &str, dtype: DType) -> Result<()>;
}

/// A [`FloatUnary`], [`IntUnary`] or [`NumericUnary`]. `D` tells which, and is inferred.
#[cube]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operation on one line",
    note = "make one with `#[cube(operation(Name: FloatUnary))]`, or `IntUnary` or `NumericUnary`"
)]
pub trait Unary<D: Domain>: 'static {
    #[doc(hidden)]
    fn call<T: AnyNumber>(&self, x: Line<T>) -> Line<T>;
}

/// A [`FloatBinary`], [`IntBinary`] or [`NumericBinary`]. `D` tells which, and is inferred.
#[cube]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operation on two lines",
    note = "make one with `#[cube(operation(Name: FloatBinary))]`, or `IntBinary` or `NumericBinary`"
)]
pub trait Binary<D: Domain>: 'static {
    #[doc(hidden)]
    fn call<T: AnyNumber>(&self, a: Line<T>, b: Line<T>) -> Line<T>;
}

macro_rules! domains {
    ($($domain:ident $bound:ident $unary:ident $binary:ident $text:literal $admits:expr;)*) => {$(
        #[doc = concat!("A function of each element, for ", $text, ".")]
        ///
        #[doc = concat!("`#[cube(operation(Name: ", stringify!($unary), "))]` makes one from a")]
        /// function. For one with parameters, implement it on a `#[cube(launch)]` struct.
        #[cube]
        pub trait $unary {
            /// The function, on each lane of a line of any width.
            fn apply<T: $bound>(&self, x: Line<T>) -> Line<T>;
        }

        #[doc = concat!("As [`", stringify!($unary), "`], of each pair of elements.")]
        #[cube]
        pub trait $binary {
            /// The function, on each pair of lanes.
            fn apply<T: $bound>(&self, a: Line<T>, b: Line<T>) -> Line<T>;
        }

        pub struct $domain;

        impl Domain for $domain {}

        impl Admits for $domain {
            fn check(name: &str, dtype: DType) -> Result<()> {
                if $admits(dtype) {
                    return Ok(());
                }
                let message = format!("it holds {dtype}, and the operation takes {}", $text);
                Err(Error::invalid_argument(name, message))
            }
        }

        #[cube]
        impl<O: $unary + 'static> Unary<$domain> for O {
            fn call<T: AnyNumber>(&self, x: Line<T>) -> Line<T> {
                self.apply(x)
            }
        }

        #[cube]
        impl<O: $binary + 'static> Binary<$domain> for O {
            fn call<T: AnyNumber>(&self, a: Line<T>, b: Line<T>) -> Line<T> {
                self.apply(a, b)
            }
        }
    )*};
}

domains! {
    Floats Float FloatUnary FloatBinary "floats" DType::is_float;
    Ints Int IntUnary IntBinary "integers" DType::is_int;
    Numbers Numeric NumericUnary NumericBinary "floats and integers" |dtype| dtype != DType::Bool;
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        $(#[$doc])*
        #[cube(launch)]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[cube]
        impl NumericBinary for $name {
            fn apply<T: Numeric>(&self, $a: Line<T>, $b: Line<T>) -> Line<T> {
                $result
            }
        }
    )*};
}

operations! {
    /// `a + b`. Integers wrap.
    Add |a, b| a + b;
    /// `a - b`. Integers wrap.
    Sub |a, b| a - b;
    /// `a * b`. Integers wrap.
    Mul |a, b| a * b;
    /// `a / b`. An integer division by zero is a kernel panic.
    Div |a, b| a / b;
    /// The lesser, or NaN if either is.
    Min |a, b| select_many(a.less_equal(b) | a.not_equal(a), a, b);
    /// The greater, or NaN if either is.
    Max |a, b| select_many(a.greater_equal(b) | a.not_equal(a), a, b);
}
