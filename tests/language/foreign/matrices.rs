//! glam's matrices, quaternions and affine maps.

use cubecl::prelude::*;
use glam::*;

macro_rules! matrices {
    ($($name:ident $ty:ident $vector:ident $lane:ident $order:ident;)*) => {$(
        agree! {
            $name, |x: $lane| {
                // A heavy diagonal keeps the inverse from magnifying roundings.
                let a = $ty::from_cols_slice(x) + $ty::IDENTITY * 8.0;
                let (b, v, s) = ($ty::from_cols_slice(&x[16..]), $vector::from_slice(&x[32..]), x[36]);
                let index = (s > 0.0) as usize;
                let (mut changed, mut written) = (a, [s; 16]);
                changed.set_row(index, b.y_axis);
                changed.x_axis.y = s;
                changed *= s;
                b.write_cols_to_slice(&mut written);
            }
            Bits [
                a - b, s * a, a / s, changed, written, a.transpose(), b.diagonal(), a.col(index), b.row(index), a == b,
                $ty::from_diagonal(v), $ty::from_cols_array_2d(&b.to_cols_array_2d()), b.to_rows_array(),
                a.mul_diagonal_scale(v), b.abs(), b.recip(), b.is_nan(), b.is_finite(), $ty::default(),
                a.abs_diff_eq(b, 9.0), [a, b].iter().sum::<$ty>(), (b * 0.0).try_inverse(),
            ]
            $order [
                -a, a * b, a * v, a.determinant(), a.inverse(), a.inverse_or_zero(),
                [a, b].iter().product::<$ty>(),
            ]
        }
    )*};
}

matrices! {
    two Mat2 Vec2 f32 Simd;
    three Mat3 Vec3 f32 Bits;
    three_aligned Mat3A Vec3 f32 Simd;
    four Mat4 Vec4 f32 Simd;
    two_doubles DMat2 DVec2 f64 Bits;
    four_doubles DMat4 DVec4 f64 Bits;
}

macro_rules! rotations {
    ($($name:ident $quat:ident $vec2:ident $vec3:ident $mat2:ident $mat3:ident $mat4:ident $lane:ident $order:ident;)*) => {$(
        agree! {
            $name, |x: $lane| {
                let (p, q) = ($quat::from_slice(x).normalize(), $quat::from_slice(&x[4..]).normalize());
                let (v, w, s) = ($vec3::from_slice(&x[8..]), $vec3::from_slice(&x[11..]), x[14]);
                let (m, n) = ($mat4::from_cols_slice(&x[16..]), $mat3::from_cols_slice(&x[16..]));
                let (axis, flat) = (v.normalize(), $vec2::new(x[32], x[33]));
            }
            $order [
                p, p * q, p * v, p + q * s, -p, p.inverse(), p.dot(q), p.xyz(), p.lerp(q, 0.3),
                [p, q].iter().product::<$quat>(), $quat::from_mat3(&$mat3::from_quat(p)),
                $mat4::from_quat(p), $mat4::from_scale_rotation_translation(v, p, w),
                $mat4::from_rotation_translation(p, w), $mat4::from_scale(v), $mat4::from_translation(v),
                $mat4::from_mat3(n), $mat3::from_mat4(m), $mat2::from_mat3(n), m.transform_point3(v),
                m.transform_vector3(v), m.project_point3(v), m.mul_vec4(v.extend(s)), n.mul_mat3(&n),
                n.transform_point2(flat), n.transform_vector2(flat), $mat3::from_scale(flat),
                $mat3::from_translation(flat), $mat3::from_cols(v, w, axis), $mat3::from_rows(v, w, axis),
            ]
            Library [
                $quat::from_axis_angle(axis, s), $quat::from_scaled_axis(v), $quat::from_rotation_x(s),
                $quat::from_rotation_y(s), $quat::from_rotation_z(s), $mat4::from_axis_angle(axis, s),
                $mat3::from_rotation_x(s), $mat4::from_rotation_y(s), $mat3::from_rotation_z(s),
                $mat2::from_angle(s), $mat3::from_angle(s), $mat2::from_scale_angle(flat, s),
                $mat3::from_scale_angle_translation(flat, s, v.truncate()), p.to_scaled_axis(),
                p.slerp(q, 0.3), p.angle_between(q), $quat::from_rotation_arc(axis, w.normalize()),
            ]
        }
    )*};
}

rotations! {
    rotations Quat Vec2 Vec3 Mat2 Mat3 Mat4 f32 Simd;
    rotations_of_doubles DQuat DVec2 DVec3 DMat2 DMat3 DMat4 f64 Bits;
}

agree! {
    affine_maps, |x: f32| {
        let (v, w, s) = (Vec3::from_slice(x), Vec3A::from_slice(&x[3..]), x[6]);
        let (m, q) = (Mat4::from_cols_slice(&x[8..]), Quat::from_slice(&x[24..]).normalize());
        let a = Affine3A::from_mat4(m + Mat4::IDENTITY * 8.0);
        let b = Affine3A::from_scale_rotation_translation(v, q, w.into());
        let n = Mat3::from_mat4(m);
        let (c, flat) = (Affine2::from_mat3(n + Mat3::IDENTITY * 8.0), v.truncate());
    }
    Bits [a, c, Mat4::from(a), Mat3::from(c), Affine3A::from_translation(v), Affine2::from_scale(flat), a.is_nan()]
    Simd [
        b, a * b, a * m, m * a, a.inverse(), a.transform_point3(v), a.transform_vector3a(w), q * w,
        n * w, Mat3A::from(n).mul_vec3a(w), c * c, c * n, c.inverse(), c.transform_point2(flat),
        [a, b].iter().product::<Affine3A>(), a.matrix3, c.translation, q.mul_vec3a(w),
    ]
    Library [Affine3A::from_rotation_y(s), Affine2::from_angle_translation(s, flat)]
}
