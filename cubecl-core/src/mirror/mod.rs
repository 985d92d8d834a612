//! The part of std that kernels can use, written in the language.
//!
//! Each std trait here has a *mirror* of the same name, whose methods are companions. `#[cube]`
//! implements the mirror beside a user's impl of the trait, and adds it to bounds. The inherent
//! methods of std's types get their companions from extension traits. Only the lowerings of these
//! bodies exist: on the host, std's own code runs.

#![allow(missing_docs)]

mod adaptors;
mod compare;
mod compound;
mod convert;
mod end;
mod facts;
mod folding;
pub mod functions;
mod iterator;
mod operators;
mod option;
mod range;
mod scalars;
mod slice;
mod sort;
mod totals;

pub use compare::{Ord, PartialEq, PartialOrd};
pub use convert::{Clone, Default, From, Into};
pub use iterator::{DoubleEndedIterator, ExactSizeIterator, IntoIterator, Iterator};
pub use operators::in_scope as operator_companions;
pub use operators::traits::*;
pub use totals::{Product, Sum};

/// Every trait that has companions, without its name, except the operators, which are not in std's
/// prelude.
pub mod in_scope {
    pub use super::adaptors::PeekableMethods as _;
    pub use super::compare::{Ord as _, OrderingMethods as _, PartialEq as _, PartialOrd as _};
    pub use super::convert::{
        Clone as _, Default as _, From as _, Into as _, TryFrom as _, TryInto as _,
    };
    pub use super::iterator::{
        DoubleEndedIterator as _, ExactSizeIterator as _, IntoIterator as _, Iterator as _,
    };
    pub use super::option::{
        OptionMethods as _, OptionOfOption as _, OptionOfRef as _, ResultMethods as _,
    };
    pub use super::range::{RangeInclusiveMethods as _, RangeMethods as _};
    pub use super::scalars::{
        BoolMethods as _, ByteMethods as _, FloatMethods as _, HalfMethods as _,
    };
    pub use super::slice::{ArrayMethods as _, SliceIntoArray as _, SliceMethods as _};
    pub use super::sort::SortMethods as _;
}
