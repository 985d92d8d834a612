//! `RangeBounds`, which kernels reach through a bound.

use core::ops::{
    self, Bound, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use super::functions::state;
use super::{Clone, PartialOrd, bounds};
use crate::cube;

#[cube(mirror, methods = range_bounds_methods)]
#[diagnostic::on_unimplemented(
    message = "the bounds of `{Self}` are not `#[cube]`",
    note = "put `#[cube]` on the impl of `RangeBounds`"
)]
pub trait RangeBounds<T: ?Sized>: ops::RangeBounds<T> {
    fn start_bound(&self) -> ops::Bound<&T>;

    fn end_bound(&self) -> ops::Bound<&T>;

    fn contains<U: PartialOrd<T> + ?Sized>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        let is_after_start = match <Self as bounds::RangeBounds<T>>::start_bound(self) {
            ops::Bound::Included(start) => *start <= *item,
            ops::Bound::Excluded(start) => *start < *item,
            ops::Bound::Unbounded => true,
        };
        is_after_start
            && match <Self as bounds::RangeBounds<T>>::end_bound(self) {
                ops::Bound::Included(end) => *item <= *end,
                ops::Bound::Excluded(end) => *item < *end,
                ops::Bound::Unbounded => true,
            }
    }
}

macro_rules! ranges {
    ($($ty:ty, |$range:pat_param| $start:expr, $end:expr;)*) => {$(
        #[cube(mirror)]
        impl<T> RangeBounds<T> for $ty {
            fn start_bound(&self) -> Bound<&T> {
                let $range = self;
                $start
            }

            fn end_bound(&self) -> Bound<&T> {
                let $range = self;
                $end
            }
        }
    )*};
}

ranges! {
    Range<T>, |range| Bound::Included(&range.start), Bound::Excluded(&range.end);
    RangeFrom<T>, |range| Bound::Included(&range.start), Bound::Unbounded;
    RangeTo<T>, |range| Bound::Unbounded, Bound::Excluded(&range.end);
    RangeToInclusive<T>, |range| Bound::Unbounded, Bound::Included(&range.end);
    RangeFull, |_| Bound::Unbounded, Bound::Unbounded;
    RangeInclusive<T>, |range| Bound::Included(range.start()), match state::<(T, T, bool), _>(range) {
        (_, end, true) => Bound::Excluded(&*end),
        (_, end, false) => Bound::Included(&*end),
    };
}

#[cube(mirror)]
impl<T: Clone> Clone for Bound<T> {
    fn clone(&self) -> Self {
        match self {
            Bound::Included(value) => Bound::Included(<T as Clone>::clone(value)),
            Bound::Excluded(value) => Bound::Excluded(<T as Clone>::clone(value)),
            Bound::Unbounded => Bound::Unbounded,
        }
    }
}
