//! The methods of vectors of floats.

use core::f32::consts::PI;

use ::glam::Vec4;
use cubecl_ir::Unary;

use super::types::{FloatVector, Lane, Width};
use super::vector::lanes;
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::record::{build, convert, fieldwise, map, parts, refill, scalars, zip};
use crate::{Float, cube, select};

/// The operators of `Vec3A` and `Vec4`. In most of glam's SIMD builds their `%` rounds the quotient
/// down, and not toward zero, so the host is asked which it does.
pub(super) fn simd_operator(cx: &mut Lowerer, op: Operator, args: &[Value]) -> Flow {
    if op != Operator::Rem || (Vec4::NEG_ONE % 3.0).x < 0.0 {
        return fieldwise(cx, op, args);
    }
    let quotient = fieldwise(cx, Operator::Div, args)?;
    let lanes = scalars(cx, std::slice::from_ref(&quotient))?.into_iter();
    let floors: Vec<_> = lanes.map(|lane| cx.unary(Unary::Floor, &[lane])).collect::<Flow<_>>()?;
    let whole = refill(cx, &quotient, &mut floors.into_iter())?;
    let multiple = fieldwise(cx, Operator::Mul, &[whole, args[1].clone()])?;
    fieldwise(cx, Operator::Sub, &[args[0].clone(), multiple])
}

/// glam's arccosine, which clamps its argument, and for `f32` is a polynomial times a root.
#[cube(mirror)]
pub(super) fn arccosine<F: Float>(cosine: F) -> F {
    const TERMS: [f32; 8] = [
        -0.001_262_491_1,
        0.006_670_09,
        -0.017_088_126,
        0.030_891_88,
        -0.050_174_303,
        0.088_978_99,
        -0.214_598_8,
        1.570_796_3,
    ];
    let size = select(cosine.abs() > F::ONE, F::ONE, cosine.abs());
    if size_of::<F>() == 8 {
        return size.copysign(cosine).acos();
    }
    let mut sum = F::new(TERMS[0]);
    #[unroll]
    for index in 1..TERMS.len() {
        sum = sum * size + F::new(TERMS[index]);
    }
    let angle = sum * (F::ONE - size).sqrt();
    select(cosine >= F::ZERO, angle, F::new(PI) - angle)
}

#[cube(mirror)]
fn constant<V: FloatVector>(value: f64) -> V {
    V::splat(number::<V>(value))
}

#[cube(mirror)]
fn number<V: FloatVector>(value: f64) -> Lane<V> {
    <Lane<V> as Float>::new(value)
}

macro_rules! methods {
    (unary { $($unary:ident)* } binary { $($binary:ident)* }) => {
        #[cube(extension = FloatVectorMethods: FloatVector)]
        impl<V: FloatVector> V {
            $(fn $unary(self) -> Self {
                map(self, |lane| lane.$unary())
            })*

            $(fn $binary(self, other: Self) -> Self {
                zip(self, other, |a, b| a.$binary(b))
            })*

            fn powf(self, exponent: Lane<Self>) -> Self {
                map(self, |lane| lane.powf(exponent))
            }

            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            fn fract_gl(self) -> Self {
                self - self.floor()
            }

            fn mul_add(self, factor: Self, addend: Self) -> Self {
                build(|at| parts(self)[at].mul_add(parts(factor)[at], parts(addend)[at]))
            }

            fn saturate(self) -> Self {
                self.clamp(constant(0.0), constant(1.0))
            }

            fn step(self, other: Self) -> Self {
                V::select(other.cmplt(self), constant(0.0), constant(1.0))
            }

            fn smoothstep(self, start: Self, end: Self) -> Self {
                let t = ((self - start) / (end - start)).saturate();
                t * t * (constant::<V>(3.0) - (t + t))
            }

            fn is_negative_mask(self) -> Self::Mask {
                map(self, |lane| lane.is_sign_negative())
            }

            fn is_negative_bitmask(self) -> u32 {
                self.is_negative_mask().bitmask()
            }

            fn is_finite_mask(self) -> Self::Mask {
                map(self, |lane| lane.is_finite())
            }

            fn is_finite(self) -> bool {
                self.is_finite_mask().all()
            }

            fn is_nan_mask(self) -> Self::Mask {
                map(self, |lane| lane.is_nan())
            }

            fn is_nan(self) -> bool {
                self.is_nan_mask().any()
            }

            fn abs_diff_eq(self, other: Self, tolerance: Lane<Self>) -> bool {
                (self - other).abs().cmple(V::splat(tolerance)).all()
            }

            fn length(self) -> Lane<Self> {
                self.length_squared().sqrt()
            }

            fn length_recip(self) -> Lane<Self> {
                self.length().recip()
            }

            fn distance(self, other: Self) -> Lane<Self> {
                (self - other).length()
            }

            fn normalize(self) -> Self {
                self * self.length_recip()
            }

            fn try_normalize(self) -> Option<Self> {
                let scale = self.length_recip();
                (scale.is_finite() & (scale > number::<V>(0.0))).then_some(self * scale)
            }

            fn normalize_or(self, fallback: Self) -> Self {
                self.try_normalize().unwrap_or(fallback)
            }

            fn normalize_or_zero(self) -> Self {
                self.normalize_or(constant(0.0))
            }

            fn normalize_and_length(self) -> (Self, Lane<Self>) {
                match self.try_normalize() {
                    Some(direction) => (direction, self.length()),
                    None => (constant::<V>(0.0).with_x(number::<V>(1.0)), number::<V>(0.0)),
                }
            }

            fn is_normalized(self) -> bool {
                (self.length_squared() - number::<V>(1.0)).abs() <= number::<V>(2e-4)
            }

            fn project_onto(self, other: Self) -> Self {
                other * (self.dot(other) / other.length_squared())
            }

            fn reject_from(self, other: Self) -> Self {
                self - self.project_onto(other)
            }

            fn project_onto_normalized(self, other: Self) -> Self {
                other * self.dot(other)
            }

            fn reject_from_normalized(self, other: Self) -> Self {
                self - self.project_onto_normalized(other)
            }

            fn lerp(self, end: Self, t: Lane<Self>) -> Self {
                self * (number::<V>(1.0) - t) + end * t
            }

            fn lerp_monotonic(self, end: Self, t: Lane<Self>) -> Self {
                self + (end - self) * t
            }

            fn midpoint(self, other: Self) -> Self {
                (self + other) * number::<V>(0.5)
            }

            fn move_towards(self, target: Self, step: Lane<Self>) -> Self {
                let distance = target.distance(self);
                let arrives = (distance <= step) | (distance <= number::<V>(1e-4));
                if arrives { target } else { self + (target - self) / distance * step }
            }

            fn clamp_length(self, min: Lane<Self>, max: Lane<Self>) -> Self {
                let is_short = self.length_squared() < min * min;
                if is_short { self / self.length() * min } else { self.clamp_length_max(max) }
            }

            fn clamp_length_min(self, min: Lane<Self>) -> Self {
                if self.length_squared() < min * min { self / self.length() * min } else { self }
            }

            fn clamp_length_max(self, max: Lane<Self>) -> Self {
                if self.length_squared() > max * max { self / self.length() * max } else { self }
            }

            fn reflect(self, normal: Self) -> Self {
                self - normal * (number::<V>(2.0) * self.dot(normal))
            }

            fn refract(self, normal: Self, ratio: Lane<Self>) -> Self {
                let (cosine, one) = (normal.dot(self), number::<V>(1.0));
                let squared = one - ratio * ratio * (one - cosine * cosine);
                if squared >= number::<V>(0.0) {
                    self * ratio - normal * (ratio * cosine + squared.sqrt())
                } else {
                    constant(0.0)
                }
            }
        }
    };
}

methods! {
    unary { floor ceil round trunc fract signum recip sqrt exp exp2 ln log2 sin cos }
    binary { copysign div_euclid rem_euclid }
}

#[cube(mirror)]
fn angle<V: FloatVector>(a: V, b: V) -> Lane<V> {
    arccosine(a.dot(b) / (a.length() * b.length()))
}

#[cube(extension = Float2Methods: FloatVector)]
impl<V: FloatVector + Width<2>> V {
    fn from_angle(angle: Lane<Self>) -> Self {
        V::new(angle.cos(), angle.sin())
    }

    fn to_angle(self) -> Lane<Self> {
        let [x, y] = lanes(self);
        y.atan2(x)
    }

    fn angle_to(self, other: Self) -> Lane<Self> {
        angle(self, other) * self.perp_dot(other).signum()
    }

    fn rotate_angle(self, angle: Lane<Self>) -> Self {
        self.rotate(V::from_angle(angle))
    }
}

/// Turns the point with these coordinates about the origin.
#[cube(mirror)]
fn turn<F: Float>(a: F, b: F, angle: F) -> (F, F) {
    let (sin, cos) = angle.sin_cos();
    (a * cos - b * sin, a * sin + b * cos)
}

#[cube(extension = Float3Methods: FloatVector)]
impl<V: FloatVector + Width<3>> V {
    fn from_homogeneous(point: Self::Four) -> Self {
        let (vector, w) = convert::<(V, Lane<V>)>(point);
        vector / w
    }

    fn to_homogeneous(self) -> Self::Four {
        self.extend(number::<V>(1.0))
    }

    fn angle_between(self, other: Self) -> Lane<Self> {
        angle(self, other)
    }

    fn angle_to(self, other: Self, axis: Self) -> Lane<Self> {
        self.cross(other).dot(axis).atan2(self.dot(other))
    }

    fn rotate_x(self, angle: Lane<Self>) -> Self {
        let [x, y, z] = lanes(self);
        convert((x, turn(y, z, angle)))
    }

    fn rotate_y(self, angle: Lane<Self>) -> Self {
        let [x, y, z] = lanes(self);
        let (z, x) = turn(z, x, angle);
        V::new(x, y, z)
    }

    fn rotate_z(self, angle: Lane<Self>) -> Self {
        let [x, y, z] = lanes(self);
        convert((turn(x, y, angle), z))
    }

    fn any_orthogonal_vector(self) -> Self {
        let ([x, y, z], zero) = (lanes(self), number::<V>(0.0));
        select(x.abs() > y.abs(), V::new(-z, zero, x), V::new(zero, z, -y))
    }

    fn any_orthonormal_vector(self) -> Self {
        self.any_orthonormal_pair().1
    }

    fn any_orthonormal_pair(self) -> (Self, Self) {
        let ([x, y, z], one) = (lanes(self), number::<V>(1.0));
        let sign = z.signum();
        let scale = -one / (sign + z);
        let shear = x * y * scale;
        let first = V::new(one + sign * x * x * scale, sign * shear, -sign * x);
        (first, V::new(shear, sign + y * y * scale, -y))
    }
}

#[cube(extension = Float4Methods: FloatVector)]
impl<V: FloatVector + Width<4>> V {
    fn project(self) -> Self::Three {
        convert(self / parts(self)[3])
    }
}
