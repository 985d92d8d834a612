//! The vectors, matrices and quaternions of the crate `glam`.
//!
//! Each method is written once, for a family of types in `types`. A family has exactly the types
//! that have the method on the host, where a user's own could otherwise take its place. The order
//! of operations is that of glam's scalar code.

mod conversions;
mod float;
pub mod functions;
mod index;
mod integer;
mod matrix;
mod quaternion;
pub mod swizzle;
mod transform;
mod types;
mod vector;

pub mod in_scope {
    pub use super::conversions::{AlignedMethods as _, CastMethods as _, PackedMethods as _};
    pub use super::float::{
        Float2Methods as _, Float3Methods as _, Float4Methods as _, FloatVectorMethods as _,
    };
    pub use super::integer::{IntVectorMethods as _, SignedIntMethods as _};
    pub use super::matrix::{
        Matrix2Methods as _, Matrix3AMethods as _, Matrix3Methods as _, Matrix4Methods as _,
        MatrixMethods as _,
    };
    pub use super::quaternion::{QuatMethods as _, QuaternionMethods as _};
    pub use super::swizzle::{DepthSwizzles as _, FourthSwizzles as _, PlanarSwizzles as _};
    pub use super::transform::{
        Affine2Methods as _, Affine3Methods as _, AffineMethods as _, Places2Methods as _,
        Places3AMethods as _, Places3Methods as _, Rotates2Methods as _, Rotates3Methods as _,
    };
    pub use super::vector::{
        DepthMethods as _, MaskMethods as _, New2 as _, New3 as _, New4 as _, Signed2Methods as _,
        SignedMethods as _, SplatMethods as _, Vector2Methods as _, Vector3Methods as _,
        Vector4Methods as _, VectorMethods as _,
    };
}
