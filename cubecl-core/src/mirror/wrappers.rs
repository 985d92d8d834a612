//! `Clone`, `Default`, equality and order of std's structs around one value.

use core::cmp::{Ordering, Reverse};
use core::num::{Saturating, Wrapping};

use super::{Clone, Default, Ord, PartialEq, PartialOrd};
use crate::cube;

macro_rules! wrappers {
    ($($wrapper:ident)*) => {$(
        #[cube(mirror)]
        impl<T: Clone> Clone for $wrapper<T> {
            const CUBE_COPIES: bool = T::CUBE_COPIES;

            fn clone(&self) -> Self {
                $wrapper(<T as Clone>::clone(&self.0))
            }
        }

        #[cube(mirror)]
        impl<T: Default> Default for $wrapper<T> {
            fn default() -> Self {
                $wrapper(<T as Default>::default())
            }
        }

        #[cube(mirror)]
        impl<T: PartialEq> PartialEq for $wrapper<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }
    )*};
}

wrappers!(Reverse Wrapping Saturating);

macro_rules! derived_orders {
    ($($wrapper:ident)*) => {$(
        #[cube(mirror)]
        impl<T: PartialOrd> PartialOrd for $wrapper<T> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                <T as PartialOrd>::partial_cmp(&self.0, &other.0)
            }
        }

        #[cube(mirror)]
        impl<T: Ord> Ord for $wrapper<T> {
            fn cmp(&self, other: &Self) -> Ordering {
                <T as Ord>::cmp(&self.0, &other.0)
            }
        }
    )*};
}

derived_orders!(Wrapping Saturating);

#[cube(mirror)]
impl<T: PartialOrd> PartialOrd for Reverse<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        <T as PartialOrd>::partial_cmp(&other.0, &self.0)
    }

    fn lt(&self, other: &Self) -> bool {
        other.0 < self.0
    }

    fn le(&self, other: &Self) -> bool {
        other.0 <= self.0
    }

    fn gt(&self, other: &Self) -> bool {
        other.0 > self.0
    }

    fn ge(&self, other: &Self) -> bool {
        other.0 >= self.0
    }
}

#[cube(mirror)]
impl<T: Ord> Ord for Reverse<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        <T as Ord>::cmp(&other.0, &self.0)
    }
}
