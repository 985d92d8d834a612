//! The methods of masks, and those that vectors of integers and of floats share.

use super::types::{HasZ, Lane, Lanes, Mask, Signed, Vector, Width};
use crate::lower::syntax::Operator;
use crate::mirror::record::{Record, build, count, map, pack, parts, reduce, zip};
use crate::{Element, cube, select};

/// The lanes of a vector or a quaternion, as an array of their number.
#[cube(mirror)]
pub(super) fn lanes<V: Record, const N: usize>(vector: V) -> [Lane<V>; N] {
    intrinsic!(pack::<[Lane<V>; N]>)
}

/// `-x`, for the lanes of a [`Signed`] vector.
#[cube(mirror)]
fn negate<T>(x: T) -> T {
    intrinsic!(|cx, args| cx.operator(Operator::Neg, false, args))
}

#[cube(mirror)]
pub(super) fn with_part<T: Record>(record: T, index: usize, new: T::Part) -> T {
    assert!(index < count::<T>(), "index out of bounds");
    build(|at| select(at == index, new, parts(record)[at]))
}

/// Unlike std's `min`, this gives `b` if either is NaN.
#[cube(mirror)]
fn lesser<T: Element>(a: T, b: T) -> T {
    select(a < b, a, b)
}

#[cube(mirror)]
fn greater<T: Element>(a: T, b: T) -> T {
    select(a > b, a, b)
}

/// The lane that `pick` prefers. Four are compared in pairs, which decides where a NaN ends up.
#[cube(mirror)]
fn extreme<V: Vector>(vector: V, pick: impl Fn(Lane<V>, Lane<V>) -> Lane<V>) -> Lane<V> {
    if count::<V>() < 4 {
        return reduce(vector, pick);
    }
    let [x, y, z, w] = lanes(vector);
    pick(pick(x, y), pick(z, w))
}

/// The index of the first lane that no later one beats.
#[cube(mirror)]
fn position<V: Vector>(vector: V, beats: impl Fn(Lane<V>, Lane<V>) -> bool) -> usize {
    let mut best = (0, parts(vector)[0]);
    #[unroll]
    for index in 1..count::<V>() {
        let lane = parts(vector)[index];
        let wins = beats(lane, best.1);
        best = (select(wins, index, best.0), select(wins, lane, best.1));
    }
    best.0
}

#[cube(extension = SplatMethods: Lanes)]
impl<V: Lanes> V {
    fn splat(lane: Lane<Self>) -> Self {
        build(|_| lane)
    }

    fn from_array(lanes: Self::Array) -> Self {
        intrinsic!(pack::<Self>)
    }
}

macro_rules! constructors {
    ($($methods:ident $len:literal: $($lane:ident)*;)*) => {$(
        #[cube(extension = $methods: Lanes)]
        impl<V: Width<$len>> V {
            fn new($($lane: Lane<Self>),*) -> Self {
                intrinsic!(pack::<Self>)
            }
        }
    )*};
}

constructors!(New2 2: x y; New3 3: x y z; New4 4: x y z w;);

#[cube(extension = MaskMethods: Mask)]
impl<M: Mask> M {
    fn any(self) -> bool {
        reduce(self, |a, b| a | b)
    }

    fn all(self) -> bool {
        reduce(self, |a, b| a & b)
    }

    fn bitmask(self) -> u32 {
        let mut bits = 0;
        #[unroll]
        for index in 0..count::<M>() {
            bits |= (parts(self)[index] as u32) << index;
        }
        bits
    }

    fn test(self, index: usize) -> bool {
        parts(self)[index]
    }

    fn set(&mut self, index: usize, value: bool) {
        *self = with_part(*self, index, value);
    }
}

macro_rules! vector_methods {
    ($($compare:ident $operator:tt)*) => {
        #[cube(extension = VectorMethods: Vector)]
        impl<V: Vector> V {
            $(fn $compare(self, other: Self) -> Self::Mask {
                zip(self, other, |a, b| a $operator b)
            })*

            fn to_array(&self) -> Self::Array {
                intrinsic!(pack::<Self::Array>)
            }

            fn from_slice(slice: &[Lane<Self>]) -> Self {
                let slice = &slice[..count::<V>()];
                build(|index| slice[index])
            }

            fn write_to_slice(self, slice: &mut [Lane<Self>]) {
                write(parts(self), slice);
            }

            fn map<F: FnMut(Lane<Self>) -> Lane<Self>>(self, function: F) -> Self {
                map(self, function)
            }

            fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
                build(|at| select(parts(mask)[at], parts(if_true)[at], parts(if_false)[at]))
            }

            fn with_x(self, x: Lane<Self>) -> Self {
                with_part(self, 0, x)
            }

            fn with_y(self, y: Lane<Self>) -> Self {
                with_part(self, 1, y)
            }

            fn dot(self, other: Self) -> Lane<Self> {
                (self * other).element_sum()
            }

            fn dot_into_vec(self, other: Self) -> Self {
                V::splat(self.dot(other))
            }

            fn length_squared(self) -> Lane<Self> {
                self.dot(self)
            }

            fn min(self, other: Self) -> Self {
                zip(self, other, |a, b| lesser(a, b))
            }

            fn max(self, other: Self) -> Self {
                zip(self, other, |a, b| greater(a, b))
            }

            fn clamp(self, min: Self, max: Self) -> Self {
                self.max(min).min(max)
            }

            fn min_element(self) -> Lane<Self> {
                extreme(self, |a, b| lesser(a, b))
            }

            fn max_element(self) -> Lane<Self> {
                extreme(self, |a, b| greater(a, b))
            }

            fn min_position(self) -> usize {
                position(self, |a, b| a < b)
            }

            fn max_position(self) -> usize {
                position(self, |a, b| a > b)
            }

            fn element_sum(self) -> Lane<Self> {
                reduce(self, |a, b| a + b)
            }

            fn element_product(self) -> Lane<Self> {
                reduce(self, |a, b| a * b)
            }
        }
    };
}

vector_methods!(cmpeq == cmpne != cmplt < cmple <= cmpgt > cmpge >=);

/// Copies a few scalars to the start of a slice.
#[cube(mirror)]
pub(super) fn write<T: Copy>(scalars: &[T], slice: &mut [T]) {
    let slice = &mut slice[..scalars.len()];
    #[unroll]
    for index in 0..scalars.len() {
        slice[index] = scalars[index];
    }
}

#[cube(extension = SignedMethods: Signed)]
impl<V: Signed> V {
    fn abs(self) -> Self {
        map(self, |lane| lane.abs())
    }

    fn distance_squared(self, other: Self) -> Lane<Self> {
        (self - other).length_squared()
    }
}

#[cube(extension = DepthMethods: Vector)]
impl<V: Vector + HasZ> V {
    fn with_z(self, z: Lane<Self>) -> Self {
        with_part(self, 2, z)
    }
}

#[cube(extension = Vector2Methods: Vector)]
impl<V: Vector + Width<2>> V {
    fn extend(self, z: Lane<Self>) -> Self::Three {
        intrinsic!(pack::<Self::Three>)
    }
}

#[cube(extension = Signed2Methods: Vector)]
impl<V: Signed + Width<2>> V {
    fn perp(self) -> Self {
        let [x, y] = lanes(self);
        V::new(negate(y), x)
    }

    fn perp_dot(self, other: Self) -> Lane<Self> {
        let ([a, b], [c, d]) = (lanes(self), lanes(other));
        a * d - b * c
    }

    fn rotate(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (lanes(self), lanes(other));
        V::new(a * c - b * d, b * c + a * d)
    }
}

/// The cross product, of any vectors with three lanes.
#[cube(mirror)]
pub(super) fn cross<V: Vector>(a: V, b: V) -> V {
    let turn = |vector: V, by: usize| build::<V>(|at| parts(vector)[(at + by) % 3]);
    turn(a, 1) * turn(b, 2) - turn(b, 1) * turn(a, 2)
}

#[cube(extension = Vector3Methods: Vector)]
impl<V: Vector + Width<3>> V {
    fn extend(self, w: Lane<Self>) -> Self::Four {
        intrinsic!(pack::<Self::Four>)
    }

    fn truncate(self) -> Self::Two {
        intrinsic!(pack::<Self::Two>)
    }

    fn cross(self, other: Self) -> Self {
        cross(self, other)
    }
}

#[cube(extension = Vector4Methods: Vector)]
impl<V: Vector + Width<4>> V {
    fn truncate(self) -> Self::Three {
        intrinsic!(pack::<Self::Three>)
    }

    fn with_w(self, w: Lane<Self>) -> Self {
        with_part(self, 3, w)
    }
}
