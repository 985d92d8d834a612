//! Rotations, scales and translations, as matrices and as affine maps.

use ::glam::{Affine2, Affine3A, Mat2, Mat3, Mat4, Quat, Vec2, Vec3, Vec3A};

use super::matrix::times;
use super::types::{
    Affine, Mat2Of, Mat3Of, Places, QuatOf, Quaternion, Rotates, Scalar, Transform, Vec2Of, Vec3Of,
};
use super::vector::lanes;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::record::{Record, convert, pack, refill, scalars, zeroed};
use crate::{CubeType, Numeric, cube};

/// An affine map is a matrix and a vector.
pub(super) fn is_affine(value: &Value) -> bool {
    value
        .parts()
        .first()
        .and_then(|part| part.parts().first())
        .is_some_and(|it| it.kind().is_some())
}

/// A transform with the form of `like`, from a square matrix and a translation. A matrix of their
/// order drops the translation, and a larger one gets a last row of zeros and a one.
pub(super) fn augment(cx: &mut Lowerer, like: &Value, affine: &[Value]) -> Flow {
    let mut all = scalars(cx, affine)?;
    let order = all.len().isqrt();
    if like.parts().len() > order {
        let columns = all.chunks(order).enumerate();
        all = columns.flat_map(|(at, column)| [column, &[(at == order).into()]].concat()).collect();
    }
    refill(cx, like, &mut all.into_iter())
}

pub(super) fn embed<T: CubeType>(cx: &mut Lowerer, affine: &[Value]) -> Flow {
    let like = zeroed::<T>(cx)?;
    augment(cx, &like, affine)
}

/// See [`augment`].
#[cube(mirror)]
pub(super) fn place<T: CubeType>(linear: impl Sized, translation: impl Sized) -> T {
    intrinsic!(embed::<T>)
}

/// The square matrix and the translation of an affine map, or of a matrix without its last row.
#[cube(mirror)]
pub(super) fn linear_part<T, M: CubeType, V: CubeType>(transform: T) -> (M, V) {
    intrinsic!(|cx, args| {
        let mut all = scalars(cx, args)?;
        let order = all.len().isqrt();
        if order * order == all.len() {
            all = all.chunks(order).flat_map(|column| column[..order - 1].to_vec()).collect();
        }
        pack::<(M, V)>(cx, &all)
    })
}

/// The columns of the matrix that rotates as a unit quaternion does.
#[cube(mirror)]
pub(super) fn rotation_matrix<Q: Quaternion>(rotation: Q) -> [[Scalar<Q>; 3]; 3] {
    let ([x, y, z, w], one) = (lanes(rotation), <Scalar<Q> as Numeric>::ONE);
    let twice = |a: Scalar<Q>, b: Scalar<Q>| a * (b + b);
    [
        [one - (twice(y, y) + twice(z, z)), twice(x, y) + twice(w, z), twice(x, z) - twice(w, y)],
        [twice(x, y) - twice(w, z), one - (twice(x, x) + twice(z, z)), twice(y, z) + twice(w, x)],
        [twice(x, z) + twice(w, y), twice(y, z) - twice(w, x), one - (twice(x, x) + twice(y, y))],
    ]
}

#[cube(mirror)]
fn zero_and_one<T: Transform>() -> (Scalar<T>, Scalar<T>) {
    convert((false, true))
}

#[cube(extension = Rotates2Methods: Transform)]
impl<T: Rotates<2>> T {
    fn from_angle(angle: Scalar<Self>) -> Self {
        let (sin, cos) = angle.sin_cos();
        place([cos, sin, -sin, cos], [0; 2])
    }
}

#[cube(extension = Rotates3Methods: Transform)]
impl<T: Rotates<3>> T {
    fn from_quat(rotation: QuatOf<Self>) -> Self {
        place(rotation_matrix(rotation), [0; 3])
    }

    fn from_axis_angle(axis: Vec3Of<Self>, angle: Scalar<Self>) -> Self {
        let ([x, y, z], (sin, cos)) = (lanes(axis), angle.sin_cos());
        let versine = zero_and_one::<T>().1 - cos;
        let along = |a: Scalar<T>, b: Scalar<T>| a * b * versine;
        let columns = [
            [along(x, x) + cos, along(x, y) + z * sin, along(x, z) - y * sin],
            [along(x, y) - z * sin, along(y, y) + cos, along(y, z) + x * sin],
            [along(x, z) + y * sin, along(y, z) - x * sin, along(z, z) + cos],
        ];
        place(columns, [0; 3])
    }

    fn from_rotation_x(angle: Scalar<Self>) -> Self {
        let ((zero, one), (sin, cos)) = (zero_and_one::<T>(), angle.sin_cos());
        place([[one, zero, zero], [zero, cos, sin], [zero, -sin, cos]], [0; 3])
    }

    fn from_rotation_y(angle: Scalar<Self>) -> Self {
        let ((zero, one), (sin, cos)) = (zero_and_one::<T>(), angle.sin_cos());
        place([[cos, zero, -sin], [zero, one, zero], [sin, zero, cos]], [0; 3])
    }

    fn from_rotation_z(angle: Scalar<Self>) -> Self {
        let ((zero, one), (sin, cos)) = (zero_and_one::<T>(), angle.sin_cos());
        place([[cos, sin, zero], [-sin, cos, zero], [zero, zero, one]], [0; 3])
    }
}

#[cube(extension = Places2Methods: Transform)]
impl<T: Places<2>> T {
    fn from_scale(scale: Vec2Of<Self>) -> Self {
        let [x, y] = lanes(scale);
        place((x, 0, 0, y), [0; 2])
    }

    fn from_translation(translation: Vec2Of<Self>) -> Self {
        place([1, 0, 0, 1], translation)
    }

    fn from_mat2(matrix: Mat2Of<Self>) -> Self {
        place(matrix, [0; 2])
    }

    fn from_scale_angle_translation(
        scale: Vec2Of<Self>,
        angle: Scalar<Self>,
        translation: Vec2Of<Self>,
    ) -> Self {
        let ([x, y], (sin, cos)) = (lanes(scale), angle.sin_cos());
        place([cos * x, sin * x, -sin * y, cos * y], translation)
    }

    fn transform_point2(&self, point: Vec2Of<Self>) -> Vec2Of<Self> {
        let (linear, translation) = linear_part::<T, Mat2Of<T>, Vec2Of<T>>(*self);
        times(linear, point) + translation
    }

    fn transform_vector2(&self, vector: Vec2Of<Self>) -> Vec2Of<Self> {
        times(linear_part::<T, Mat2Of<T>, Vec2Of<T>>(*self).0, vector)
    }
}

#[cube(extension = Places3Methods: Transform)]
impl<T: Places<3>> T {
    fn from_scale(scale: Vec3Of<Self>) -> Self {
        let [x, y, z] = lanes(scale);
        place(((x, 0, 0), (0, y, 0), (0, 0, z)), [0; 3])
    }

    fn from_translation(translation: Vec3Of<Self>) -> Self {
        place([[1, 0, 0], [0, 1, 0], [0, 0, 1]], translation)
    }

    fn from_mat3(matrix: Mat3Of<Self>) -> Self {
        place(matrix, [0; 3])
    }

    fn from_mat3_translation(matrix: Mat3Of<Self>, translation: Vec3Of<Self>) -> Self {
        intrinsic!(embed::<Self>)
    }

    fn from_rotation_translation(rotation: QuatOf<Self>, translation: Vec3Of<Self>) -> Self {
        place(rotation_matrix(rotation), translation)
    }

    fn transform_point3(&self, point: Vec3Of<Self>) -> Vec3Of<Self> {
        let (linear, translation) = linear_part::<T, Mat3Of<T>, Vec3Of<T>>(*self);
        times(linear, point) + translation
    }

    fn transform_vector3(&self, vector: Vec3Of<Self>) -> Vec3Of<Self> {
        times(linear_part::<T, Mat3Of<T>, Vec3Of<T>>(*self).0, vector)
    }
}

#[cube(extension = Places3AMethods: Sized)]
impl<T: Places<3> + Transform<Real = f32>> T {
    fn transform_point3a(&self, point: Vec3A) -> Vec3A {
        self.transform_point3(point.to_vec3()).to_vec3a()
    }

    fn transform_vector3a(&self, vector: Vec3A) -> Vec3A {
        self.transform_vector3(vector.to_vec3()).to_vec3a()
    }
}

#[cube(mirror)]
fn split<A: Affine>(map: A) -> (A::Linear, <A::Linear as Record>::Part) {
    convert(map)
}

#[cube(extension = AffineMethods: Affine)]
impl<A: Affine> A {
    fn inverse(&self) -> Self {
        let (linear, translation) = split(*self);
        let inverse = linear.inverse();
        convert((inverse, -times(inverse, translation)))
    }

    fn is_finite(&self) -> bool {
        let (linear, translation) = split(*self);
        linear.is_finite() & translation.is_finite()
    }

    fn is_nan(&self) -> bool {
        let (linear, translation) = split(*self);
        linear.is_nan() | translation.is_nan()
    }

    fn abs_diff_eq(&self, other: Self, tolerance: Scalar<Self>) -> bool {
        let (a, b) = (split(*self), split(other));
        a.0.abs_diff_eq(b.0, tolerance) & a.1.abs_diff_eq(b.1, tolerance)
    }
}

#[cube(extension = Affine2Methods: Sized)]
impl Affine2 {
    fn from_cols(x_axis: Vec2, y_axis: Vec2, translation: Vec2) -> Affine2 {
        intrinsic!(pack::<Affine2>)
    }

    fn from_cols_array(scalars: &[f32; 6]) -> Affine2 {
        intrinsic!(pack::<Affine2>)
    }

    fn to_cols_array(&self) -> [f32; 6] {
        intrinsic!(pack::<[f32; 6]>)
    }

    fn from_mat2_translation(matrix: Mat2, translation: Vec2) -> Affine2 {
        intrinsic!(pack::<Affine2>)
    }

    fn from_angle_translation(angle: f32, translation: Vec2) -> Affine2 {
        convert((Mat2::from_angle(angle), translation))
    }

    fn from_mat3(matrix: Mat3) -> Affine2 {
        convert(linear_part::<Mat3, Mat2, Vec2>(matrix))
    }
}

#[cube(extension = Affine3Methods: Sized)]
impl Affine3A {
    fn from_cols(x_axis: Vec3A, y_axis: Vec3A, z_axis: Vec3A, translation: Vec3A) -> Affine3A {
        intrinsic!(pack::<Affine3A>)
    }

    fn from_cols_array(scalars: &[f32; 12]) -> Affine3A {
        intrinsic!(pack::<Affine3A>)
    }

    fn to_cols_array(&self) -> [f32; 12] {
        intrinsic!(pack::<[f32; 12]>)
    }

    fn from_scale_rotation_translation(scale: Vec3, rotation: Quat, translation: Vec3) -> Affine3A {
        convert((Mat3::from_quat(rotation).mul_diagonal_scale(scale), translation))
    }

    fn from_mat4(matrix: Mat4) -> Affine3A {
        convert(linear_part::<Mat4, Mat3, Vec3>(matrix))
    }
}
