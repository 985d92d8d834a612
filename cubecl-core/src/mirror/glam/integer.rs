//! The methods of vectors of integers.

use super::types::{IntVector, Lane, Signed};
use crate::mirror::record::{count, map, parts, zip};
use crate::{cube, select};

/// The vector of the results, if there is one for each pair of lanes.
#[cube(mirror)]
fn checked<V: IntVector>(
    a: V,
    b: V,
    apply: impl Fn(Lane<V>, Lane<V>) -> Option<Lane<V>>,
) -> Option<V> {
    let mut fits = true;
    let result = zip(a, b, |a, b| {
        let lane = apply(a, b);
        fits &= lane.is_some();
        lane.unwrap_or(a)
    });
    fits.then_some(result)
}

/// Combines the distances between the lanes.
#[cube(mirror)]
fn distance<V: IntVector>(a: V, b: V, combine: impl Fn(u32, u32) -> u32) -> u32 {
    let mut total = 0;
    #[unroll]
    for index in 0..count::<V>() {
        total = combine(total, u32::cast_from(parts(a)[index].abs_diff(parts(b)[index])));
    }
    total
}

macro_rules! methods {
    (lanewise { $($name:ident)* } checked { $($checked:ident)* }) => {
        #[cube(extension = IntVectorMethods: IntVector)]
        impl<V: IntVector> V {
            $(fn $name(self, other: Self) -> Self {
                zip(self, other, |a, b| a.$name(b))
            })*

            $(fn $checked(self, other: Self) -> Option<Self> {
                checked(self, other, |a, b| a.$checked(b))
            })*

            fn manhattan_distance(self, other: Self) -> u32 {
                distance(self, other, |total, lane| total + lane)
            }

            fn chebyshev_distance(self, other: Self) -> u32 {
                distance(self, other, |most, lane| select(lane > most, lane, most))
            }
        }
    };
}

methods! {
    lanewise { wrapping_add wrapping_sub wrapping_mul wrapping_div saturating_add saturating_sub saturating_mul }
    checked { checked_add checked_sub checked_mul checked_div }
}

#[cube(extension = SignedIntMethods: IntVector)]
impl<V: IntVector + Signed> V {
    fn signum(self) -> Self {
        map(self, |lane| lane.signum())
    }

    fn div_euclid(self, divisor: Self) -> Self {
        zip(self, divisor, |a, b| a.div_euclid(b))
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        zip(self, divisor, |a, b| a.rem_euclid(b))
    }

    fn is_negative_mask(self) -> Self::Mask {
        map(self, |lane| lane.is_negative())
    }

    fn is_negative_bitmask(self) -> u32 {
        self.is_negative_mask().bitmask()
    }
}
