//! Puts the companions of a number's inherent methods before those of any trait.
//!
//! They can only be in traits themselves, where a user's trait with a `rotate_left` or an `abs` of its
//! own would make them ambiguous. So the search for such a name starts one step before the receiver,
//! at an [`Inherent`], which has these companions alone.

use core::marker::PhantomData;
use core::ops::Deref;

use super::{Primitive, Tier, never};

/// Stands before a receiver that is the number `N`. Behind a reference, a trait's method may come first.
pub struct Inherent<N>(PhantomData<N>);

impl<N> Deref for Inherent<N> {
    type Target = N;

    fn deref(&self) -> &N {
        never()
    }
}

pub struct WhereToSearch;

pub fn receiver<X: ?Sized>(_: &X) -> Tier<WhereToSearch, X, (), 0> {
    Tier::NEW
}

impl<N: Primitive> Tier<WhereToSearch, N, (), 0> {
    pub fn cube_search<'a>(&self) -> &'a Inherent<N> {
        never()
    }
}

impl<X: ?Sized> Tier<WhereToSearch, X, (), 1> {
    pub fn cube_search<'c>(&self) -> &'c X {
        never()
    }
}
