//! `From` and the `as_` methods. All but those of affine maps keep the scalars in their order.

use core::convert;

use ::glam::{
    Affine2, Affine3A, BVec2, BVec3, BVec3A, BVec4, BVec4A, DMat2, DMat3, DMat4, DQuat, DVec2,
    DVec3, DVec4, IVec2, IVec3, IVec4, Mat2, Mat3, Mat3A, Mat4, Quat, UVec2, UVec3, UVec4, Vec2,
    Vec3, Vec3A, Vec4,
};

use super::transform::embed;
use super::types::{Vector, family};
use crate::mirror::From;
use crate::mirror::element::Builtin;
use crate::mirror::record::{Record, pack};
use crate::{CubeType, Element, cube};

/// What a `T` may be made of, if the host has that conversion. It holds no type of a user's.
pub trait Fills<T> {}

impl<T, A: Element, const N: usize> Fills<T> for [A; N] {}
impl<T, A: Builtin, B: Builtin> Fills<T> for (A, B) {}
impl<T, A: Builtin, B: Builtin, C: Builtin> Fills<T> for (A, B, C) {}
impl<T, A: Element> Fills<T> for (A, A, A, A) {}
impl<V: Vector> Fills<V> for BVec2 {}
impl<V: Vector> Fills<V> for BVec3 {}
impl<V: Vector> Fills<V> for BVec3A {}
impl<V: Vector> Fills<V> for BVec4 {}
impl<V: Vector> Fills<V> for BVec4A {}

family! {
    Fills<Vec3>: Vec3A;
    Fills<Vec3A>: Vec3;
    Fills<Vec4>: Quat;
    Fills<DVec2>: Vec2 IVec2 UVec2;
    Fills<DVec3>: Vec3 IVec3 UVec3;
    Fills<DVec4>: Vec4 IVec4 UVec4 DQuat;
    Fills<Mat3>: Mat3A;
    Fills<Mat3A>: Mat3;
}

macro_rules! from {
    ($([$($generics:tt)*] $source:ty => $target:ty, $lowering:ident;)*) => {$(
        #[cube(mirror)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> From<$source> for $target
        where
            Self: convert::From<$source>,
        {
            fn from(value: $source) -> Self {
                intrinsic!($lowering::<Self>)
            }
        }
    )*};
    ($($target:ident)*) => {from!($([S: Fills<$target>] S => $target, pack;)*);};
}

from! {
    BVec2 BVec3 BVec3A BVec4 BVec4A Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2
    UVec3 UVec4 Mat3 Mat3A
}

/// What can be taken apart into its scalars.
pub trait Unpacks: Record {}

family! {
    Unpacks: BVec2 BVec3 BVec3A BVec4 BVec4A Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3
        IVec4 UVec2 UVec3 UVec4 Quat DQuat;
}

from! {
    [T: CubeType, V: Unpacks<Part = T>, const N: usize] V => [T; N], pack;
    [T: CubeType, V: Unpacks<Part = T>] V => (T, T), pack;
    [T: CubeType, V: Unpacks<Part = T>] V => (T, T, T), pack;
    [T: CubeType, V: Unpacks<Part = T>] V => (T, T, T, T), pack;
    [] Affine2 => Mat3, embed;
    [] Affine2 => Mat3A, embed;
    [] Affine3A => Mat4, embed;
}

/// Whether the host has an `as_` method that gives a `T`.
#[diagnostic::on_unimplemented(message = "glam does not cast a `{Self}` to a `{T}`")]
pub trait Casts<T> {}

macro_rules! casts {
    (
        values { $($name:ident $target:ident: $($source:ident)*;)* }
        references { $($ref_name:ident $ref_target:ident: $ref_source:ident;)* }
    ) => {
        family!($(Casts<$target>: $($source)*;)* $(Casts<$ref_target>: $ref_source;)*);

        #[cube(extension = CastMethods: Sized)]
        impl<T: Record> T {
            $(fn $name(self) -> $target where Self: Casts<$target> {
                intrinsic!(pack::<$target>)
            })*
            $(fn $ref_name(&self) -> $ref_target where Self: Casts<$ref_target> {
                intrinsic!(pack::<$ref_target>)
            })*
        }
    };
}

casts! {
    values {
        as_vec2 Vec2: DVec2 IVec2 UVec2;
        as_vec3 Vec3: DVec3 IVec3 UVec3;
        as_vec3a Vec3A: DVec3 IVec3 UVec3;
        as_vec4 Vec4: DVec4 IVec4 UVec4;
        as_dvec2 DVec2: Vec2 IVec2 UVec2;
        as_dvec3 DVec3: Vec3 Vec3A IVec3 UVec3;
        as_dvec4 DVec4: Vec4 IVec4 UVec4;
        as_ivec2 IVec2: Vec2 DVec2 UVec2;
        as_ivec3 IVec3: Vec3 Vec3A DVec3 UVec3;
        as_ivec4 IVec4: Vec4 DVec4 UVec4;
        as_uvec2 UVec2: Vec2 DVec2 IVec2;
        as_uvec3 UVec3: Vec3 Vec3A DVec3 IVec3;
        as_uvec4 UVec4: Vec4 DVec4 IVec4;
        as_quat Quat: DQuat;
        as_dquat DQuat: Quat;
    }
    references {
        as_mat2 Mat2: DMat2;
        as_mat3 Mat3: DMat3;
        as_mat4 Mat4: DMat4;
        as_dmat2 DMat2: Mat2;
        as_dmat3 DMat3: Mat3;
        as_dmat4 DMat4: Mat4;
    }
}

#[cube(extension = PackedMethods: Sized)]
impl Vec3 {
    fn to_vec3a(self) -> Vec3A {
        intrinsic!(pack::<Vec3A>)
    }
}

#[cube(extension = AlignedMethods: Sized)]
impl Vec3A {
    fn from_vec4(vector: Vec4) -> Vec3A {
        intrinsic!(pack::<Vec3A>)
    }

    fn to_vec3(self) -> Vec3 {
        intrinsic!(pack::<Vec3>)
    }
}
