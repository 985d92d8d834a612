//! Has rustc prove that a name means what its spelling suggests.
//!
//! An import is ambiguous if it finds its name both in a glob and further out, unless the two are
//! one item. So generated code imports the user's macro, derive or trait under one of the aliases
//! here, and imports that again beside a glob of them. rustc's error quotes the alias.

/// What a variable is bound to where the dead copy confirms that a name means it, and no item.
#[derive(Clone, Copy)]
pub struct TheVariableOfThisNameSoRenameOneOfThem;

pub mod std_macros {
    pub use std::{
        assert as rename_or_use_stds_assert, assert_eq as rename_or_use_stds_assert_eq,
        assert_ne as rename_or_use_stds_assert_ne, dbg as rename_or_use_stds_dbg,
        debug_assert as rename_or_use_stds_debug_assert,
        debug_assert_eq as rename_or_use_stds_debug_assert_eq,
        debug_assert_ne as rename_or_use_stds_debug_assert_ne, eprint as rename_or_use_stds_eprint,
        eprintln as rename_or_use_stds_eprintln, format as rename_or_use_stds_format,
        matches as rename_or_use_stds_matches, print as rename_or_use_stds_print,
        println as rename_or_use_stds_println, todo as rename_or_use_stds_todo,
        unimplemented as rename_or_use_stds_unimplemented,
        unreachable as rename_or_use_stds_unreachable, vec as rename_or_use_stds_vec,
    };

    pub use crate::{
        comptime as rename_or_use_cubecls_comptime, terminate as rename_or_use_cubecls_terminate,
    };
}

macro_rules! aliases {
    (
        derived { $($module:ident $derived:ident $derived_alias:ident)* }
        others { $($other_module:ident $other:ident $other_alias:ident)* }
    ) => {
        pub mod std_trait_names {
            $(pub use core::$module::$derived as $derived_alias;)*
            $(pub use core::$other_module::$other as $other_alias;)*
        }

        /// A private type hides each trait, so that a user's trait may share a derive's name.
        #[allow(dead_code, hidden_glob_reexports)]
        pub mod std_derives {
            pub use super::std_trait_names::*;

            $(struct $derived_alias {})*
        }
    };
}

aliases! {
    derived {
        clone Clone RenameOrUseStdsClone
        marker Copy RenameOrUseStdsCopy
        fmt Debug RenameOrUseStdsDebug
        default Default RenameOrUseStdsDefault
        cmp Ord RenameOrUseStdsOrd
        cmp PartialEq RenameOrUseStdsPartialEq
        cmp PartialOrd RenameOrUseStdsPartialOrd
    }
    others {
        convert AsMut RenameOrUseStdsAsMut
        convert AsRef RenameOrUseStdsAsRef
        convert From RenameOrUseStdsFrom
        convert Into RenameOrUseStdsInto
        convert TryFrom RenameOrUseStdsTryFrom
        convert TryInto RenameOrUseStdsTryInto
        hash Hasher RenameOrUseStdsHasher
        iter DoubleEndedIterator RenameOrUseStdsDoubleEndedIterator
        iter ExactSizeIterator RenameOrUseStdsExactSizeIterator
        iter Extend RenameOrUseStdsExtend
        iter FromIterator RenameOrUseStdsFromIterator
        iter IntoIterator RenameOrUseStdsIntoIterator
        iter Iterator RenameOrUseStdsIterator
        iter Product RenameOrUseStdsProduct
        iter Sum RenameOrUseStdsSum
        ops Add RenameOrUseStdsAdd
        ops AddAssign RenameOrUseStdsAddAssign
        ops BitAnd RenameOrUseStdsBitAnd
        ops BitAndAssign RenameOrUseStdsBitAndAssign
        ops BitOr RenameOrUseStdsBitOr
        ops BitOrAssign RenameOrUseStdsBitOrAssign
        ops BitXor RenameOrUseStdsBitXor
        ops BitXorAssign RenameOrUseStdsBitXorAssign
        ops Deref RenameOrUseStdsDeref
        ops DerefMut RenameOrUseStdsDerefMut
        ops Div RenameOrUseStdsDiv
        ops DivAssign RenameOrUseStdsDivAssign
        ops Index RenameOrUseStdsIndex
        ops IndexMut RenameOrUseStdsIndexMut
        ops Mul RenameOrUseStdsMul
        ops MulAssign RenameOrUseStdsMulAssign
        ops Neg RenameOrUseStdsNeg
        ops Not RenameOrUseStdsNot
        ops RangeBounds RenameOrUseStdsRangeBounds
        ops Rem RenameOrUseStdsRem
        ops RemAssign RenameOrUseStdsRemAssign
        ops Shl RenameOrUseStdsShl
        ops ShlAssign RenameOrUseStdsShlAssign
        ops Shr RenameOrUseStdsShr
        ops ShrAssign RenameOrUseStdsShrAssign
        ops Sub RenameOrUseStdsSub
        ops SubAssign RenameOrUseStdsSubAssign
    }
}

/// Only a type has this function, so a path through it is no module's.
pub trait AnyType {
    fn cube_expects_a_type<'a>() -> &'a Self {
        super::never()
    }
}

impl<T: ?Sized> AnyType for T {}

pub fn same_type<T: ?Sized>(_: &T, _: &T) {}

/// Tells whether a type is `Copy`: the inherent constant comes first, where it exists.
pub struct IsCopy<T>(core::marker::PhantomData<T>);

impl<T: Copy> IsCopy<T> {
    pub const ANSWER: bool = true;
}

pub trait IsNotCopy {
    const ANSWER: bool = false;
}

impl<T> IsNotCopy for IsCopy<T> {}
