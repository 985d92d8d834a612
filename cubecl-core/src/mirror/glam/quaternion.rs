//! Quaternions.

use core::f64::consts::PI;

use ::glam::{Quat, Vec3A};

use super::float::arccosine;
use super::types::{Mat3Of, Quaternion, Scalar, Vec3Of, Vec4Of};
use super::vector::lanes;
use crate::lower::probe::Args;
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::record::{convert, fieldwise, pack, peeled, refill, scalars};
use crate::{Float, cube, select};

pub(super) fn operator<Q: Quaternion>(cx: &mut Lowerer, op: Operator, args: &[Value]) -> Flow {
    let args = peeled(cx, args)?;
    match (op, args.get(1).map(|right| right.parts().len())) {
        (Operator::Mul, Some(4)) => Q::cube_lowering_of_mul_quat(cx, Args::new(args)),
        (Operator::Mul, Some(3)) => {
            // The vector may be a `Vec3A`.
            let packed = vec![args[0].clone(), pack::<Vec3Of<Q>>(cx, &args[1..])?];
            let turned = Q::cube_lowering_of_mul_vec3(cx, Args::new(packed))?;
            let lanes = scalars(cx, &[turned])?;
            refill(cx, &args[1], &mut lanes.into_iter())
        }
        _ => fieldwise(cx, op, &args),
    }
}

#[cube(mirror)]
fn vector<Q: Quaternion>(quaternion: Q) -> Vec4Of<Q> {
    intrinsic!(pack::<Vec4Of<Q>>)
}

#[cube(mirror)]
fn number<Q: Quaternion>(value: f64) -> Scalar<Q> {
    <Scalar<Q> as Float>::new(value)
}

/// The sine and the cosine of half an angle.
#[cube(mirror)]
fn half_turn<F: Float>(angle: F) -> (F, F) {
    (angle * F::new(0.5)).sin_cos()
}

#[cube(extension = QuaternionMethods: Quaternion)]
impl<Q: Quaternion> Q {
    fn from_xyzw(x: Scalar<Self>, y: Scalar<Self>, z: Scalar<Self>, w: Scalar<Self>) -> Self {
        intrinsic!(pack::<Self>)
    }

    fn from_array(lanes: [Scalar<Self>; 4]) -> Self {
        intrinsic!(pack::<Self>)
    }

    fn from_vec4(vector: Vec4Of<Self>) -> Self {
        intrinsic!(pack::<Self>)
    }

    fn from_slice(slice: &[Scalar<Self>]) -> Self {
        convert([slice[0], slice[1], slice[2], slice[3]])
    }

    fn write_to_slice(self, slice: &mut [Scalar<Self>]) {
        vector(self).write_to_slice(slice);
    }

    fn to_array(&self) -> [Scalar<Self>; 4] {
        intrinsic!(pack::<[Scalar<Self>; 4]>)
    }

    fn xyz(self) -> Vec3Of<Self> {
        intrinsic!(pack::<Vec3Of<Self>>)
    }

    fn from_axis_angle(axis: Vec3Of<Self>, angle: Scalar<Self>) -> Self {
        let (sin, cos) = half_turn(angle);
        convert((axis * sin, cos))
    }

    fn from_scaled_axis(axis: Vec3Of<Self>) -> Self {
        let angle = axis.length();
        let is_still = angle == number::<Q>(0.0);
        if is_still { convert([0, 0, 0, 1]) } else { Q::from_axis_angle(axis / angle, angle) }
    }

    fn from_rotation_x(angle: Scalar<Self>) -> Self {
        let (sin, cos) = half_turn(angle);
        convert((sin, 0, 0, cos))
    }

    fn from_rotation_y(angle: Scalar<Self>) -> Self {
        let (sin, cos) = half_turn(angle);
        convert((0, sin, 0, cos))
    }

    fn from_rotation_z(angle: Scalar<Self>) -> Self {
        let (sin, cos) = half_turn(angle);
        convert((0, 0, sin, cos))
    }

    /// Each case is the quaternion times four times one of its lanes, and that lane is not small.
    fn from_mat3(matrix: &Mat3Of<Self>) -> Self {
        let [x, y, z] = convert::<[[Scalar<Q>; 3]; 3]>(*matrix);
        let (zero, one) = (number::<Q>(0.0), number::<Q>(1.0));
        let (xy, xz, yz) = (x[1] + y[0], x[2] + z[0], y[2] + z[1]);
        let (wx, wy, wz) = (y[2] - z[1], z[0] - x[2], x[1] - y[0]);
        let is_flipped = z[2] <= zero;
        let base = select(is_flipped, one - z[2], one + z[2]);
        let spread = select(is_flipped, y[1] - x[0], y[1] + x[0]);
        let square = select(spread <= zero, base - spread, base + spread);
        let scaled = match (is_flipped, spread <= zero) {
            (true, true) => [square, xy, xz, wx],
            (true, false) => [xy, square, yz, wy],
            (false, true) => [xz, yz, square, wz],
            (false, false) => [wx, wy, wz, square],
        };
        convert(convert::<Vec4Of<Q>>(scaled) * (number::<Q>(0.5) / square.sqrt()))
    }

    fn from_rotation_arc(from: Vec3Of<Self>, to: Vec3Of<Self>) -> Self {
        let (cosine, one, epsilon) =
            (from.dot(to), number::<Q>(1.0), <Scalar<Q> as Float>::EPSILON);
        let nearly_one = one - (epsilon + epsilon);
        if cosine > nearly_one {
            convert([0, 0, 0, 1])
        } else if cosine < -nearly_one {
            Q::from_axis_angle(from.any_orthonormal_vector(), number::<Q>(PI))
        } else {
            convert::<Q>((from.cross(to), one + cosine)).normalize()
        }
    }

    fn to_axis_angle(self) -> (Vec3Of<Self>, Scalar<Self>) {
        let (axis, cos) = convert::<(Vec3Of<Q>, Scalar<Q>)>(self);
        let sin = axis.length();
        if sin >= number::<Q>(1e-8) {
            (axis / sin, number::<Q>(2.0) * sin.atan2(cos))
        } else {
            convert([1, 0, 0, 0])
        }
    }

    fn to_scaled_axis(self) -> Vec3Of<Self> {
        let (axis, angle) = self.to_axis_angle();
        axis * angle
    }

    fn conjugate(self) -> Self {
        let [x, y, z, w] = lanes(self);
        convert([-x, -y, -z, w])
    }

    fn inverse(self) -> Self {
        self.conjugate()
    }

    fn dot(self, other: Self) -> Scalar<Self> {
        vector(self).dot(vector(other))
    }

    fn length(self) -> Scalar<Self> {
        vector(self).length()
    }

    fn length_squared(self) -> Scalar<Self> {
        vector(self).length_squared()
    }

    fn length_recip(self) -> Scalar<Self> {
        vector(self).length_recip()
    }

    fn normalize(self) -> Self {
        convert(vector(self).normalize())
    }

    fn is_finite(self) -> bool {
        vector(self).is_finite()
    }

    fn is_nan(self) -> bool {
        vector(self).is_nan()
    }

    fn is_normalized(self) -> bool {
        vector(self).is_normalized()
    }

    fn abs_diff_eq(self, other: Self, tolerance: Scalar<Self>) -> bool {
        vector(self).abs_diff_eq(vector(other), tolerance)
    }

    fn angle_between(self, other: Self) -> Scalar<Self> {
        arccosine(self.dot(other).abs()) * number::<Q>(2.0)
    }

    fn lerp(self, end: Self, t: Scalar<Self>) -> Self {
        let nearer = select(self.dot(end) >= number::<Q>(0.0), vector(end), -vector(end));
        convert(vector(self).lerp(nearer, t).normalize())
    }

    fn slerp(self, end: Self, t: Scalar<Self>) -> Self {
        let (cosine, one) = (self.dot(end), number::<Q>(1.0));
        if cosine.abs() > one - <Scalar<Q> as Float>::EPSILON {
            return self.lerp(end, t);
        }
        let nearer = select(cosine < number::<Q>(0.0), -vector(end), vector(end));
        let angle = arccosine(cosine.abs());
        let sum = vector(self) * (angle * (one - t)).sin() + nearer * (angle * t).sin();
        convert(sum * angle.sin().recip())
    }

    fn mul_vec3(self, vector: Vec3Of<Self>) -> Vec3Of<Self> {
        let ((axis, w), two) = (convert::<(Vec3Of<Q>, Scalar<Q>)>(self), number::<Q>(2.0));
        let along = vector * (w * w - axis.length_squared()) + axis * (vector.dot(axis) * two);
        along + axis.cross(vector) * (w * two)
    }

    fn mul_quat(self, other: Self) -> Self {
        let ([a, b, c, d], [x, y, z, w]) = (lanes(self), lanes(other));
        convert([
            d * x + a * w + b * z - c * y,
            d * y - a * z + b * w + c * x,
            d * z + a * y - b * x + c * w,
            d * w - a * x - b * y - c * z,
        ])
    }
}

#[cube(extension = QuatMethods: Sized)]
impl Quat {
    fn mul_vec3a(self, vector: Vec3A) -> Vec3A {
        self * vector
    }
}
