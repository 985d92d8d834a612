//! The part of std that kernels can use, written in the language.
//!
//! Each std trait here has a *mirror* of the same name, whose methods are lowerings. `#[cube]`
//! implements the mirror beside a user's impl of the trait, and adds it to bounds. The inherent
//! methods of std's types get their companions from extension traits. Only the lowerings of these
//! bodies exist: on the host, std's own code runs.

#![allow(missing_docs)]

mod adaptors;
mod compare;
#[cfg(feature = "num-complex")]
pub mod complex;
mod compound;
mod convert;
pub(crate) mod element;
mod end;
mod facts;
mod folding;
pub mod functions;
#[cfg(feature = "glam")]
pub mod glam;
mod iterator;
pub(crate) mod number;
mod operators;
mod option;
mod range;
#[cfg(any(feature = "glam", feature = "num-complex"))]
mod record;
mod scalars;
mod slice;
mod sort;
mod totals;

pub use compare::{Ord, PartialEq, PartialOrd};
pub use convert::{Clone, Default, From, Into, TryInto};
pub use iterator::{DoubleEndedIterator, ExactSizeIterator, IntoIterator, Iterator};
pub use operators::in_scope as operator_companions;
pub use operators::traits::*;
pub use totals::{Product, Sum};

/// A mirror with methods keeps their companions in two other traits: see `probe::method`.
macro_rules! with_methods {
    ($($file:ident::$module:ident $name:ident)*) => {
        /// What stands beside a bound by each of std's traits.
        pub mod bounds {
            pub use super::operators::bounds::*;
            $(pub use super::$file::$module::Bound as $name;)*
            pub use super::{Default, From};
        }

        /// The companions of the traits in std's prelude, for the language's own code.
        pub mod bounds_in_scope {
            $(pub use super::$file::$module::Bound as _;)*
        }

        /// The same for users' code.
        pub mod methods_in_scope {
            $(pub use super::$file::$module::Methods as _;)*
        }
    };
}

with_methods! {
    compare::ord_methods Ord
    compare::partial_eq_methods PartialEq
    compare::partial_ord_methods PartialOrd
    convert::clone_methods Clone
    convert::into_methods Into
    convert::try_into_methods TryInto
    iterator::double_ended_iterator_methods DoubleEndedIterator
    iterator::exact_size_iterator_methods ExactSizeIterator
    iterator::into_iterator_methods IntoIterator
    iterator::iterator_methods Iterator
}

/// Every other trait that has companions.
pub mod in_scope {
    pub use super::adaptors::PeekableMethods as _;
    pub use super::compare::OrderingMethods as _;
    #[cfg(feature = "num-complex")]
    pub use super::complex::in_scope::*;
    pub use super::convert::{Default as _, From as _, TryFrom as _};
    #[cfg(feature = "glam")]
    pub use super::glam::in_scope::*;
    pub use super::option::{
        OptionMethods as _, OptionOfOption as _, OptionOfRef as _, ResultMethods as _,
    };
    pub use super::range::{RangeInclusiveMethods as _, RangeMethods as _};
    pub use super::scalars::{
        BoolMethods as _, ByteMethods as _, FloatMethods as _, Fp8Methods as _, NarrowMethods as _,
        StdFloatMethods as _,
    };
    pub use super::slice::{ArrayMethods as _, SliceMethods as _};
    pub use super::sort::SortMethods as _;
}
