//! glam's types as kernels hold them, and the families that share methods.

use core::ops::{Add, Div, Mul, Neg, Sub};

use ::glam::{
    Affine2, Affine3A, BVec2, BVec3, BVec3A, BVec4, BVec4A, DMat2, DMat3, DMat4, DQuat, DVec2,
    DVec3, DVec4, IVec2, IVec3, IVec4, Mat2, Mat3, Mat3A, Mat4, Quat, UVec2, UVec3, UVec4, Vec2,
    Vec3, Vec3A, Vec4,
};

use super::{float, matrix, quaternion};
use crate::mirror::record::{Record, fieldwise, record, totals};
use crate::{CubeType, Element, Float, Int, Numeric};

pub type Lane<V> = <V as Record>::Part;

/// A vector or a mask.
pub trait Lanes: Record<Part: Element> {
    type Array: CubeType;
}

pub trait Width<const N: usize>: Lanes {}

/// Three or four lanes.
pub trait HasZ: Lanes {}

pub trait Mask: Lanes<Part = bool> {}

pub trait Vector:
    Lanes<Part: Numeric>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Mul<Lane<Self>, Output = Self>
    + Div<Lane<Self>, Output = Self>
{
    type Mask: Mask;
    /// What its swizzles give.
    type Two: CubeType;
    type Three: CubeType;
    type Four: CubeType;
}

pub trait Signed: Vector + Neg<Output = Self> {}

pub trait IntVector: Vector<Part: Int> {}

pub trait FloatVector: Signed<Part: Float> {}

/// `f32` or `f64`, with its types that have no padding.
pub trait Real: Float {
    type Vec2: FloatVector<Part = Self> + Width<2>;
    type Vec3: FloatVector<Part = Self> + Width<3>;
    type Vec4: FloatVector<Part = Self> + Width<4>;
    type Quat: Quaternion<Real = Self>;
    type Mat2: Matrix<Real = Self, Part = Self::Vec2>;
    type Mat3: Matrix<Real = Self, Part = Self::Vec3>;
    type Mat4: Matrix<Real = Self, Part = Self::Vec4>;
}

/// A matrix, a quaternion or an affine map.
pub trait Transform: CubeType + Copy {
    type Real: Real;
}

pub type Scalar<T> = <T as Transform>::Real;
pub type Vec2Of<T> = <Scalar<T> as Real>::Vec2;
pub type Vec3Of<T> = <Scalar<T> as Real>::Vec3;
pub type Vec4Of<T> = <Scalar<T> as Real>::Vec4;
pub type QuatOf<T> = <Scalar<T> as Real>::Quat;
pub type Mat2Of<T> = <Scalar<T> as Real>::Mat2;
pub type Mat3Of<T> = <Scalar<T> as Real>::Mat3;
pub type Mat4Of<T> = <Scalar<T> as Real>::Mat4;

pub trait Quaternion: Transform + Record<Part = Scalar<Self>> {}

/// Its parts are its columns.
pub trait Matrix: Transform + Record<Part: FloatVector<Part = Scalar<Self>>> {
    /// `[Real; N * N]`
    type Flat: CubeType;
    /// `[[Real; N]; N]`
    type Nested: CubeType;
    /// The column without padding.
    type Diagonal: Vector<Part = Scalar<Self>>;
}

/// A matrix of `N` columns.
pub trait Order<const N: usize>: Matrix {}

pub trait Affine: Transform {
    type Linear: Matrix<Real = Scalar<Self>>;
}

/// What can be a rotation in `N` dimensions.
pub trait Rotates<const N: usize>: Transform {}

/// What can also scale and translate in `N` dimensions.
pub trait Places<const N: usize>: Transform {}

/// Implements a trait without items.
macro_rules! family {
    ($($family:path: $($ty:ident)*;)*) => {$($(impl $family for $ty {})*)*};
}

pub(super) use family;

family! {
    Width<2>: BVec2 Vec2 DVec2 IVec2 UVec2;
    Width<3>: BVec3 BVec3A Vec3 Vec3A DVec3 IVec3 UVec3;
    Width<4>: BVec4 BVec4A Vec4 DVec4 IVec4 UVec4;
    HasZ: Vec3 Vec3A DVec3 IVec3 UVec3 Vec4 DVec4 IVec4 UVec4;
    Mask: BVec2 BVec3 BVec3A BVec4 BVec4A;
    Signed: Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4;
    IntVector: IVec2 IVec3 IVec4 UVec2 UVec3 UVec4;
    FloatVector: Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4;
    Quaternion: Quat DQuat;
    Order<2>: Mat2 DMat2;
    Order<3>: Mat3 Mat3A DMat3;
    Order<4>: Mat4 DMat4;
    Rotates<2>: Mat2 DMat2 Mat3 Mat3A DMat3 Affine2;
    Rotates<3>: Mat3 Mat3A DMat3 Mat4 DMat4 Affine3A;
    Places<2>: Mat3 Mat3A DMat3 Affine2;
    Places<3>: Mat4 DMat4 Affine3A;
}

/// A type whose fields the host reaches by name, if only through `Deref`.
macro_rules! uniform {
    ($name:ident, $shown:ident, $operator:expr, $new:ident, $part:ident: $($field:ident)*) => {
        record! {
            [] glam::$name, $shown, $operator,
            |this| { $($field: $part = &this.$field),* } => $name::$new($($field),*)
        }

        impl Record for $name {
            type Part = $part;
        }
    };
}

macro_rules! masks {
    ($($name:ident $len:literal: $($field:ident $index:literal)*;)*) => {$(
        record! {
            [] glam::$name, Otherwise, fieldwise,
            |this| { $($field: bool = if this.test($index) { &true } else { &false }),* }
            => $name::new($($field),*)
        }

        impl Record for $name {
            type Part = bool;
        }

        impl Lanes for $name {
            type Array = [bool; $len];
        }
    )*};
}

// No mask is `Pod`, so none is in a buffer, where the lanes of the aligned ones would be wider.
masks! {
    BVec2 2: x 0 y 1;
    BVec3 3: x 0 y 1 z 2;
    BVec3A 3: x 0 y 1 z 2;
    BVec4 4: x 0 y 1 z 2 w 3;
    BVec4A 4: x 0 y 1 z 2 w 3;
}

macro_rules! vectors {
    (@operator Vec3A) => { float::simd_operator };
    (@operator Vec4) => { float::simd_operator };
    (@operator $name:ident) => { fieldwise };
    ($($name:ident [$lane:ident; $len:literal] $mask:ident ($two:ident $three:ident $four:ident): $($field:ident)*;)*) => {$(
        uniform!($name, AsTuple, vectors!(@operator $name), new, $lane: $($field)*);
        totals!([] $name, $name::ZERO, $name::ONE);

        impl Lanes for $name {
            type Array = [$lane; $len];
        }

        impl Vector for $name {
            type Mask = $mask;
            type Two = $two;
            type Three = $three;
            type Four = $four;
        }
    )*};
}

vectors! {
    Vec2 [f32; 2] BVec2 (Vec2 Vec3 Vec4): x y;
    Vec3 [f32; 3] BVec3 (Vec2 Vec3 Vec4): x y z;
    Vec3A [f32; 3] BVec3A (Vec2 Vec3A Vec4): x y z;
    Vec4 [f32; 4] BVec4A (Vec2 Vec3 Vec4): x y z w;
    DVec2 [f64; 2] BVec2 (DVec2 DVec3 DVec4): x y;
    DVec3 [f64; 3] BVec3 (DVec2 DVec3 DVec4): x y z;
    DVec4 [f64; 4] BVec4 (DVec2 DVec3 DVec4): x y z w;
    IVec2 [i32; 2] BVec2 (IVec2 IVec3 IVec4): x y;
    IVec3 [i32; 3] BVec3 (IVec2 IVec3 IVec4): x y z;
    IVec4 [i32; 4] BVec4 (IVec2 IVec3 IVec4): x y z w;
    UVec2 [u32; 2] BVec2 (UVec2 UVec3 UVec4): x y;
    UVec3 [u32; 3] BVec3 (UVec2 UVec3 UVec4): x y z;
    UVec4 [u32; 4] BVec4 (UVec2 UVec3 UVec4): x y z w;
}

macro_rules! matrices {
    ($($name:ident [$real:ident; $len:literal] $column:ident $diagonal:ident: $($field:ident)*;)*) => {$(
        uniform!($name, AsStruct, matrix::operator, from_cols, $column: $($field)*);
        totals!([] $name, $name::ZERO, $name::IDENTITY);

        impl Transform for $name {
            type Real = $real;
        }

        impl Matrix for $name {
            type Flat = [$real; $len * $len];
            type Nested = [[$real; $len]; $len];
            type Diagonal = $diagonal;
        }
    )*};
}

matrices! {
    Mat2 [f32; 2] Vec2 Vec2: x_axis y_axis;
    Mat3 [f32; 3] Vec3 Vec3: x_axis y_axis z_axis;
    Mat3A [f32; 3] Vec3A Vec3: x_axis y_axis z_axis;
    Mat4 [f32; 4] Vec4 Vec4: x_axis y_axis z_axis w_axis;
    DMat2 [f64; 2] DVec2 DVec2: x_axis y_axis;
    DMat3 [f64; 3] DVec3 DVec3: x_axis y_axis z_axis;
    DMat4 [f64; 4] DVec4 DVec4: x_axis y_axis z_axis w_axis;
}

macro_rules! reals {
    ($($real:ident: $vec2:ident $vec3:ident $vec4:ident $quat:ident $mat2:ident $mat3:ident $mat4:ident;)*) => {$(
        uniform!($quat, AsTuple, quaternion::operator::<$quat>, from_xyzw, $real: x y z w);
        totals!([] $quat, $quat::from_array([0.0; 4]), $quat::IDENTITY);

        impl Transform for $quat {
            type Real = $real;
        }

        impl Real for $real {
            type Vec2 = $vec2;
            type Vec3 = $vec3;
            type Vec4 = $vec4;
            type Quat = $quat;
            type Mat2 = $mat2;
            type Mat3 = $mat3;
            type Mat4 = $mat4;
        }
    )*};
}

reals! {
    f32: Vec2 Vec3 Vec4 Quat Mat2 Mat3 Mat4;
    f64: DVec2 DVec3 DVec4 DQuat DMat2 DMat3 DMat4;
}

macro_rules! affines {
    ($($name:ident $field:ident $linear:ident $column:ident;)*) => {$(
        record! {
            [] glam::$name, AsStruct, matrix::operator,
            |this| { $field: $linear = &this.$field, translation: $column = &this.translation }
            => $name { $field, translation }
        }
        totals!(@one [] $name, Product product true $name::IDENTITY);

        impl Transform for $name {
            type Real = f32;
        }

        impl Affine for $name {
            type Linear = $linear;
        }
    )*};
}

affines! {
    Affine2 matrix2 Mat2 Vec2;
    Affine3A matrix3 Mat3A Vec3A;
}
