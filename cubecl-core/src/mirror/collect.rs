//! Collections of the user's own: `FromIterator` and `Extend`.

use core::iter;

use super::bounds;
use crate::cube;

/// What stands beside a bound by `IntoIterator`, so that its iterator can be used too.
pub trait Iterable: iter::IntoIterator<IntoIter: bounds::Iterator> + bounds::IntoIterator {}

#[diagnostic::do_not_recommend]
impl<T: iter::IntoIterator<IntoIter: super::Iterator> + super::IntoIterator> Iterable for T {}

#[cube(mirror)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot collect `{A}` into a `{Self}`",
    note = "a kernel has no heap; if the type is yours, put `#[cube]` on its impl of `FromIterator`"
)]
pub trait FromIterator<A>: iter::FromIterator<A> {
    fn from_iter<I: iter::IntoIterator<Item = A> + Iterable>(items: I) -> Self;
}

#[cube(mirror, methods = extend_methods)]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot extend a `{Self}` by `{A}`",
    note = "a kernel has no heap; if the type is yours, put `#[cube]` on its impl of `Extend`"
)]
pub trait Extend<A>: iter::Extend<A> {
    fn extend<I: iter::IntoIterator<Item = A> + Iterable>(&mut self, items: I);
}
