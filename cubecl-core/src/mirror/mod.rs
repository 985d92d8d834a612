//! The part of std that kernels can use, written in the language.
//!
//! Each std trait here has a *mirror* of the same name, whose methods are lowerings. `#[cube]`
//! implements the mirror beside a user's impl of the trait, and adds it to bounds. The inherent
//! methods of std's types get their companions from extension traits. Only the lowerings of these
//! bodies exist: on the host, std's own code runs.

#![allow(missing_docs)]

mod adaptors;
mod ascii;
mod borrow;
mod character;
mod chunks;
mod collect;
mod compare;
#[cfg(feature = "num-complex")]
pub mod complex;
mod compound;
mod control_flow;
mod convert;
pub(crate) mod element;
mod end;
mod facts;
mod folding;
pub mod functions;
#[cfg(feature = "glam")]
pub mod glam;
mod hash;
mod integers;
mod iterator;
pub(crate) mod number;
mod operators;
mod option;
mod overload;
mod range;
mod range_bounds;
#[cfg(any(feature = "glam", feature = "num-complex"))]
mod record;
mod result;
mod scalars;
mod selections;
mod slice;
mod sort;
mod split;
mod totals;
mod uninit;
mod views;
mod wrappers;
mod wrapping;

pub use borrow::{AsMut, AsRef};
pub use collect::{Extend, FromIterator, Iterable};
pub use compare::{Ord, PartialEq, PartialOrd};
pub use convert::{Clone, Default, From, Into, TryFrom, TryInto};
pub use hash::Hasher;
pub use iterator::{DoubleEndedIterator, ExactSizeIterator, IntoIterator, Iterator};
pub use operators::traits::*;
pub use overload::{Deref, DerefMut, Index, IndexMut};
pub use range_bounds::RangeBounds;
pub use totals::{Product, Sum};

/// The companions of the traits that are not in std's prelude.
pub mod operator_companions {
    pub use super::hash::hasher_methods::Methods as _;
    pub use super::operators::in_scope::*;
    pub use super::overload::{
        deref_methods::Methods as _, deref_mut_methods::Methods as _, index_methods::Methods as _,
        index_mut_methods::Methods as _,
    };
}

/// A mirror with methods keeps their companions in two other traits: see `probe::method`.
macro_rules! with_methods {
    ($($file:ident::$module:ident $name:ident)*) => {
        /// What stands beside a bound by each of std's traits.
        pub mod bounds {
            pub use super::operators::bounds::*;
            $(pub use super::$file::$module::Bound as $name;)*
            pub use super::hash::hasher_methods::Bound as Hasher;
            pub use super::overload::{index_methods::Bound as Index, index_mut_methods::Bound as IndexMut};
            pub use super::range_bounds::range_bounds_methods::Bound as RangeBounds;
            pub use super::{Default, From, FromIterator, TryFrom};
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
    borrow::as_mut_methods AsMut
    borrow::as_ref_methods AsRef
    collect::extend_methods Extend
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
    pub use super::ascii::{AsciiMethods as _, AsciiSliceMethods as _};
    pub use super::chunks::{ChunkMethods as _, RestOfExactChunks as _, RestOfExactChunksMut as _};
    pub use super::collect::FromIterator as _;
    pub use super::compare::OrderingMethods as _;
    #[cfg(feature = "num-complex")]
    pub use super::complex::in_scope::*;
    pub use super::control_flow::ControlFlowMethods as _;
    pub use super::convert::{Default as _, From as _, TryFrom as _};
    #[cfg(feature = "glam")]
    pub use super::glam::in_scope::*;
    pub use super::integers::{
        InherentIntMethods as _, InherentSignedMethods as _, InherentUnsignedMethods as _,
        IntMethods as _, SignedMethods as _, UnsignedMethods as _,
    };
    pub use super::number::{InherentFloat as _, InherentInt as _, InherentNumeric as _};
    pub use super::option::{
        OptionMethods as _, OptionOfMut as _, OptionOfOption as _, OptionOfPair as _,
        OptionOfRef as _, OptionOfResult as _,
    };
    pub use super::range::{
        RangeFromMethods as _, RangeInclusiveMethods as _, RangeMethods as _,
        RangeToInclusiveMethods as _, RangeToMethods as _,
    };
    pub use super::result::{
        ResultMethods as _, ResultOfMut as _, ResultOfOption as _, ResultOfRef as _,
        ResultOfResult as _,
    };
    pub use super::scalars::{
        BoolMethods as _, ByteMethods as _, FloatMethods as _, Fp8Methods as _, InherentBytes as _,
        InherentConcreteFloat as _, InherentStdFloat as _, NarrowMethods as _,
        StdFloatMethods as _,
    };
    pub use super::selections::{
        SelectionMethods as _, SplitOffMethods as _, SplitOffMutMethods as _,
    };
    pub use super::slice::{
        ArrayMethods as _, RestOfIntoIter as _, RestOfIter as _, RestOfIterMut as _,
        SliceMethods as _,
    };
    pub use super::sort::SortMethods as _;
    pub use super::split::SplitMethods as _;
    pub use super::uninit::MaybeUninitMethods as _;
    pub use super::views::{FlattenMethods as _, OptionAsSlice as _, ViewMethods as _};
    pub use super::wrapping::{
        SaturatingMethods as _, SaturatingSignedMethods as _, SaturatingUnsignedMethods as _,
        WrappingMethods as _,
    };
}
