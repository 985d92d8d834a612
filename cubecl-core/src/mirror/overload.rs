//! `Deref` and `Index`, which `lower::overload` calls.

use core::ops::{self, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use crate::{Array, Element, Line, SharedMemory, Tensor, cube};

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "the `Deref` of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl, which may have no bounds that the type has not"
)]
pub trait Deref: ops::Deref {
    fn deref(&self) -> &Self::Target;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "the `DerefMut` of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl, which may have no bounds that the type has not"
)]
pub trait DerefMut: ops::DerefMut + Deref {
    fn deref_mut(&mut self) -> &mut Self::Target;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "indexing a `{Self}` by a `{I}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `Index`"
)]
pub trait Index<I>: ops::Index<I> {
    const CUBE_IS_SEQUENCE: bool = false;

    fn index(&self, index: I) -> &Self::Output;
}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "indexing a `{Self}` mutably by a `{I}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `IndexMut`"
)]
pub trait IndexMut<I>: ops::IndexMut<I> + Index<I> {
    fn index_mut(&mut self, index: I) -> &mut Self::Output;
}

/// A type that the lowering itself indexes by an `I`.
pub trait Sequence<I> {}

/// An index or a range of them.
pub trait Position {}

impl Position for usize {}
impl Position for Range<usize> {}
impl Position for RangeFrom<usize> {}
impl Position for RangeFull {}
impl Position for RangeInclusive<usize> {}
impl Position for RangeTo<usize> {}
impl Position for RangeToInclusive<usize> {}

impl<T, I: Position> Sequence<I> for [T] {}
impl<T, I: Position, const N: usize> Sequence<I> for [T; N] {}
impl<T, I: Position> Sequence<I> for Array<T> {}
impl<T, I: Position> Sequence<I> for SharedMemory<T> {}
impl<T, I: Position> Sequence<I> for Tensor<T> {}
impl<T, const RANK: usize> Sequence<[usize; RANK]> for Tensor<T> {}
impl<T: Element> Sequence<usize> for Line<T> {}

#[cube(mirror)]
#[diagnostic::do_not_recommend]
impl<S: Sequence<I> + ops::Index<I> + ?Sized, I> Index<I> for S {
    const CUBE_IS_SEQUENCE: bool = true;

    fn index(&self, index: I) -> &Self::Output {
        &self[index]
    }
}

#[cube(mirror)]
#[diagnostic::do_not_recommend]
impl<S: Sequence<I> + ops::IndexMut<I> + ?Sized, I> IndexMut<I> for S {
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        &mut self[index]
    }
}
