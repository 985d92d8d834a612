//! `Deref` and `Index`, which `lower::overload` calls.

use core::ops;
use core::slice::SliceIndex;

use crate::{Element, Line, Tensor, TensorIndex, cube};

#[cube(mirror, methods = deref_methods)]
#[diagnostic::on_unimplemented(
    message = "the `Deref` of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl, which may have no bounds that the type has not"
)]
pub trait Deref: ops::Deref {
    fn deref(&self) -> &Self::Target;
}

#[cube(mirror, methods = deref_mut_methods)]
#[diagnostic::on_unimplemented(
    message = "the `DerefMut` of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on the impl, which may have no bounds that the type has not"
)]
pub trait DerefMut: ops::DerefMut + Deref {
    fn deref_mut(&mut self) -> &mut Self::Target;
}

#[cube(mirror, methods = index_methods)]
#[diagnostic::on_unimplemented(
    message = "indexing a `{Self}` by a `{I}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `Index`"
)]
pub trait Index<I>: ops::Index<I> {
    const CUBE_IS_SEQUENCE: bool = false;

    fn index(&self, index: I) -> &Self::Output;
}

#[cube(mirror, methods = index_mut_methods)]
#[diagnostic::on_unimplemented(
    message = "indexing a `{Self}` mutably by a `{I}` is not `#[cube]`",
    note = "put `#[cube]` on the impl of `IndexMut`"
)]
pub trait IndexMut<I>: ops::IndexMut<I> + Index<I> {
    fn index_mut(&mut self, index: I) -> &mut Self::Output;
}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty, $index:ty;)*) => {$(
        #[cube(mirror)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Index<$index> for $ty {
            const CUBE_IS_SEQUENCE: bool = true;

            fn index(&self, index: $index) -> &Self::Output {
                &self[index]
            }
        }

        #[cube(mirror)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IndexMut<$index> for $ty {
            fn index_mut(&mut self, index: $index) -> &mut Self::Output {
                &mut self[index]
            }
        }
    )*};
}

sequences! {
    [T, I: SliceIndex<[T]>] [T], I;
    [T, I: SliceIndex<[T]>, const N: usize] [T; N], I;
    [T, I: TensorIndex<T>] Tensor<T>, I;
    [T: Element] Line<T>, usize;
}
