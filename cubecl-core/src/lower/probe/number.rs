//! Puts the companions of a number's inherent methods before those of any trait.
//!
//! They can only be in traits themselves, where a user's trait with a `rotate_left` or an `abs` of its
//! own would make them ambiguous. So the search for such a name starts one step before the receiver,
//! at an [`Inherent`], which has these companions alone.

use core::marker::PhantomData;
use core::ops::Deref;

use super::{Primitive, Tier, never};

/// Stands before a receiver `X` that is, or refers to, the number `N`.
pub struct Inherent<N, X>(PhantomData<(N, X)>);

impl<N, X> Deref for Inherent<N, X> {
    type Target = X;

    fn deref(&self) -> &X {
        never()
    }
}

pub struct WhereToSearch;

pub fn receiver<X: ?Sized>(_: &X) -> Tier<WhereToSearch, X, (), 0> {
    Tier::NEW
}

macro_rules! numbers {
    ($($tier:literal $ty:ty),*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, 'b, N: Primitive> Tier<WhereToSearch, $ty, (), $tier> {
            pub fn cube_search<'c>(&self) -> &'c Inherent<N, $ty> {
                never()
            }
        }
    )*};
}

numbers!(0 N, 1 &'a N, 2 &'a mut N, 3 &'a &'b N);

impl<X: ?Sized> Tier<WhereToSearch, X, (), 4> {
    pub fn cube_search<'c>(&self) -> &'c X {
        never()
    }
}
