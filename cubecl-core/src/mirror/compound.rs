//! Equality and order of std's types with parts, by the methods that std calls on those parts.

use core::cmp::Ordering;
use core::marker::PhantomData;
use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::functions::{rank, state};
use super::slice::part;
use super::{Ord, PartialEq, PartialOrd};
use crate::cube;

/// Whether `!=` denies that two elements differ, which is what std's slices ask.
#[cube(mirror)]
fn are_alike<A: PartialEq<B>, B>(a: &A, b: &B) -> bool {
    if A::CUBE_COMPARES_SCALARS { *a == *b } else { !(*a != *b) }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        #[cube(mirror)]
        impl<A: PartialEq<B>, B, $($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                self.len() == other.len()
                    && (0..self.len()).all(|index| are_alike::<A, B>(&self[index], &other[index]))
            }
        }
    )*};
}

sequences! {
    [] [A], [B];
    [const N: usize] [A; N], [B; N];
    [const N: usize] [A; N], [B];
    [const N: usize] [A], [B; N];
    [const N: usize] &[A], [B; N];
    [const N: usize] [A; N], &[B];
    [const N: usize] &mut [A], [B; N];
    [const N: usize] [A; N], &mut [B];
}

/// The order of the first elements that are not equal, or else of the lengths.
#[cube(mirror)]
fn lexicographic<T>(
    a: &[T],
    b: &[T],
    compare: impl Fn(&T, &T) -> Option<Ordering>,
) -> Option<Ordering> {
    for index in 0..a.len().min(b.len()) {
        match compare(part(a, index), part(b, index)) {
            Some(Ordering::Equal) => {}
            order => return order,
        }
    }
    Some(a.len().cmp(&b.len()))
}

macro_rules! ordered_sequences {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[cube(mirror)]
        impl<T: PartialOrd, $($generics)*> PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                lexicographic::<T>(self, other, T::partial_cmp)
            }
        }

        #[cube(mirror)]
        impl<T: Ord, $($generics)*> Ord for $ty {
            fn cmp(&self, other: &Self) -> Ordering {
                lexicographic::<T>(self, other, |a, b| Some(<T as Ord>::cmp(a, b)))
                    .unwrap_or(Ordering::Equal)
            }
        }
    )*};
}

ordered_sequences!([] [T]; [const N: usize] [T; N];);

/// Whether two tuples' leading fields are in the wanted order, or `None` if they are equal.
#[cube(mirror)]
fn decide<T: PartialOrd>(a: T, b: T, wanted: Ordering) -> Option<bool> {
    let order = <T as PartialOrd>::partial_cmp(&a, &b);
    (order != Some(Ordering::Equal)).then_some(order == Some(wanted))
}

/// An operator on tuples calls `partial_cmp` on each field but the last, and itself on that.
macro_rules! tuples {
    ($(($($name:ident $index:tt),*; $last:ident $end:tt))*) => {$(
        #[cube(mirror)]
        impl<$($name: PartialEq,)* $last: PartialEq> PartialEq for ($($name,)* $last,) {
            fn eq(&self, other: &Self) -> bool {
                $(self.$index == other.$index &&)* self.$end == other.$end
            }

            fn ne(&self, other: &Self) -> bool {
                $(self.$index != other.$index ||)* self.$end != other.$end
            }
        }

        #[cube(mirror)]
        impl<$($name: PartialOrd,)* $last: PartialOrd> PartialOrd for ($($name,)* $last,) {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                $(match <$name as PartialOrd>::partial_cmp(&self.$index, &other.$index) {
                    Some(Ordering::Equal) => {}
                    order => return order,
                })*
                <$last as PartialOrd>::partial_cmp(&self.$end, &other.$end)
            }

            fn lt(&self, other: &Self) -> bool {
                decide(($(&self.$index,)*), ($(&other.$index,)*), Ordering::Less)
                    .unwrap_or_else(|| self.$end < other.$end)
            }

            fn le(&self, other: &Self) -> bool {
                decide(($(&self.$index,)*), ($(&other.$index,)*), Ordering::Less)
                    .unwrap_or_else(|| self.$end <= other.$end)
            }

            fn gt(&self, other: &Self) -> bool {
                decide(($(&self.$index,)*), ($(&other.$index,)*), Ordering::Greater)
                    .unwrap_or_else(|| self.$end > other.$end)
            }

            fn ge(&self, other: &Self) -> bool {
                decide(($(&self.$index,)*), ($(&other.$index,)*), Ordering::Greater)
                    .unwrap_or_else(|| self.$end >= other.$end)
            }
        }

        #[cube(mirror)]
        impl<$($name: Ord,)* $last: Ord> Ord for ($($name,)* $last,) {
            fn cmp(&self, other: &Self) -> Ordering {
                Ordering::Equal
                    $(.then_with(|| <$name as Ord>::cmp(&self.$index, &other.$index)))*
                    .then_with(|| <$last as Ord>::cmp(&self.$end, &other.$end))
            }
        }
    )*};
}

tuples! {
    (; A 0)
    (A 0; B 1)
    (A 0, B 1; C 2)
    (A 0, B 1, C 2; D 3)
    (A 0, B 1, C 2, D 3; E 4)
    (A 0, B 1, C 2, D 3, E 4; F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5; G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6; H 7)
}

macro_rules! units {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> PartialEq for $ty {
            fn eq(&self, _: &Self) -> bool {
                true
            }
        }

        #[cube(mirror)]
        impl<$($generics)*> PartialOrd for $ty {
            fn partial_cmp(&self, _: &Self) -> Option<Ordering> {
                Some(Ordering::Equal)
            }
        }

        #[cube(mirror)]
        impl<$($generics)*> Ord for $ty {
            fn cmp(&self, _: &Self) -> Ordering {
                Ordering::Equal
            }
        }
    )*};
}

units!([] (); [T: ?Sized] PhantomData<T>;);

#[cube(mirror)]
impl<T: PartialEq> PartialEq for Option<T> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(left), Some(right)) => *left == *right,
            _ => rank(self) == rank(other),
        }
    }
}

#[cube(mirror)]
impl<T: PartialOrd> PartialOrd for Option<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Some(left), Some(right)) => left.partial_cmp(right),
            _ => rank(self).partial_cmp(&rank(other)),
        }
    }
}

#[cube(mirror)]
impl<T: Ord> Ord for Option<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Some(left), Some(right)) => left.cmp(right),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

#[cube(mirror)]
impl<T: PartialEq, E: PartialEq> PartialEq for Result<T, E> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Ok(left), Ok(right)) => *left == *right,
            (Err(left), Err(right)) => *left == *right,
            _ => false,
        }
    }
}

#[cube(mirror)]
impl<T: PartialOrd, E: PartialOrd> PartialOrd for Result<T, E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Ok(left), Ok(right)) => left.partial_cmp(right),
            (Err(left), Err(right)) => left.partial_cmp(right),
            _ => rank(self).partial_cmp(&rank(other)),
        }
    }
}

#[cube(mirror)]
impl<T: Ord, E: Ord> Ord for Result<T, E> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Ok(left), Ok(right)) => left.cmp(right),
            (Err(left), Err(right)) => left.cmp(right),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

macro_rules! ranges {
    ($($name:ident $($bound:ident)*;)*) => {$(
        #[cube(mirror)]
        impl<T: PartialEq> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                $(self.$bound == other.$bound)&&*
            }
        }
    )*};
}

ranges!(Range start end; RangeFrom start; RangeTo end; RangeToInclusive end;);

#[cube(mirror)]
impl<T: PartialEq> PartialEq for RangeInclusive<T> {
    fn eq(&self, other: &Self) -> bool {
        let (start, end, done) = state::<(T, T, bool), _>(self);
        let (other_start, other_end, other_done) = state::<(T, T, bool), _>(other);
        *done == *other_done && *start == *other_start && *end == *other_end
    }
}

#[cube(mirror)]
impl PartialEq for RangeFull {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
