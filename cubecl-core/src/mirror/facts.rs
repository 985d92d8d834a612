//! What is known about an iterator from its type.
//!
//! Std picks an adaptor's code by marker traits that only its own types can have, and a closure
//! with side effects can tell which code ran. The mirrors track the same markers, and a few of their
//! own that say when a shorter way gives the same result. A user's iterator has none.

use super::Iterator;
use crate::cube;

/// A set of the constants below.
pub type Facts = u32;

/// The outermost type is std's.
pub const BUILT_IN: Facts = 1;
/// No user's iterator is inside.
pub const NATIVE: Facts = 1 << 1;
/// Taking an item runs no user code, and changes nothing that the user still holds.
pub const PURE: Facts = 1 << 2;
/// Nothing can tell `nth` or a fold from repeated `next`, or a call after the end from none.
pub const SIMPLE: Facts = 1 << 3;
/// Std's `FusedIterator`.
pub const FUSED: Facts = 1 << 4;
/// Std knows that it has at most one item.
pub const ONE_SHOT: Facts = 1 << 5;
/// Std's `TrustedLen`: `size_hint` is exact.
pub const TRUSTED_LEN: Facts = 1 << 6;
/// Std's `TrustedRandomAccess`: `zip` and `take` reach its items by position.
pub const RANDOM_ACCESS: Facts = 1 << 7;
/// The same, but only when a `zip` is folded.
pub const RANDOM_FOLD: Facts = 1 << 8;

/// Holds for every iterator that is not an adaptor.
pub const SOURCE: Facts = BUILT_IN | NATIVE | PURE | SIMPLE | FUSED | TRUSTED_LEN;
/// Both kinds of access by position.
pub const INDEXED: Facts = RANDOM_ACCESS | RANDOM_FOLD;

pub const fn when(condition: bool, facts: Facts) -> Facts {
    if condition { facts } else { 0 }
}

/// The facts of an adaptor that keeps only some of those of what it wraps.
pub const fn keeping(inner: Facts, kept: Facts) -> Facts {
    let facts = inner & (kept | NATIVE);
    BUILT_IN | facts | when(facts & PURE != 0, SIMPLE)
}

/// Whether an iterator has any of these facts. The answer is a constant of the kernel.
#[cube(mirror)]
pub(super) fn has<I: Iterator>(facts: Facts) -> bool {
    intrinsic!(|cx, args| {
        let facts = cx.known(&args[0], "this")?.bits();
        Ok((u64::from(I::CUBE_FACTS) & facts != 0).into())
    })
}
