//! The companions of glam's free functions.

use ::glam::{
    BVec2, BVec3, BVec3A, BVec4, BVec4A, DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, IVec2,
    IVec3, IVec4, Mat2, Mat3, Mat3A, Mat4, Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4,
};

use super::types::Lane;
use crate::cube;
use crate::mirror::record::pack;

macro_rules! constructors {
    ($($params:tt: $($name:ident $ty:ident),*;)*) => {$($(constructors!(@one $name $ty $params);)*)*};
    (@one $name:ident $ty:ident ($($param:ident)*)) => {
        #[cube(mirror)]
        pub fn $name($($param: Lane<$ty>),*) -> $ty {
            intrinsic!(pack::<$ty>)
        }
    };
}

constructors! {
    (x y): bvec2 BVec2, vec2 Vec2, dvec2 DVec2, ivec2 IVec2, uvec2 UVec2, mat2 Mat2, dmat2 DMat2;
    (x y z): bvec3 BVec3, bvec3a BVec3A, vec3 Vec3, vec3a Vec3A, dvec3 DVec3, ivec3 IVec3,
        uvec3 UVec3, mat3 Mat3, mat3a Mat3A, dmat3 DMat3;
    (x y z w): bvec4 BVec4, bvec4a BVec4A, vec4 Vec4, dvec4 DVec4, ivec4 IVec4, uvec4 UVec4,
        mat4 Mat4, dmat4 DMat4, quat Quat, dquat DQuat;
}
