//! glam's vectors and masks.

use std::ops::{Add, Mul};

use cubecl::prelude::*;
use glam::*;

#[cube]
fn multiply_add<V: Add<Output = V> + Mul<S, Output = V>, S>(a: V, factor: S, b: V) -> V {
    a * factor + b
}

/// `$order` and `$library` say how results match that are summed, or go through a math library.
macro_rules! float_vectors {
    ($($name:ident $ty:ident $lane:ident $order:ident $library:ident;)*) => {$(
        agree! {
            $name, |x: $lane| {
                let (a, b, c) = ($ty::from_slice(x), $ty::from_slice(&x[4..]), $ty::from_slice(&x[8..]));
                let s = x[12];
                let mut changed = a;
                changed += b;
                changed *= s;
                changed -= &c;
                changed.y /= s;
            }
            Bits [
                a + b, a - s, s * a, s / &a, &a * &b, -a, changed, a == b, a != a.with_x(s),
                multiply_add(a, s, b), [a, b, c].iter().sum::<$ty>(), [a, b].into_iter().product::<$ty>(),
                a.cmplt(b), a.cmpge(b) & !a.cmpeq(c), a.cmpne(b) ^ (a.cmple(c) | b.cmpgt(c)),
                $ty::select(a.cmplt(b), b, c), a.abs(), a.signum(), a.recip(), a.sqrt(),
                a.is_nan(), a.is_finite(), a.map(|lane| lane * s), a.yx(), a.xyyx(), $ty::default(),
                $ty::splat(s) + $ty::NEG_Y, a.step(b), a.midpoint(b), a.abs_diff_eq(b, 1.5),
            ]
            $order [
                a.min(b), a.max(b), a.clamp(b, c), a.min_element(), a.max_element(), a.min_position(),
                a.max_position(), a.element_sum(), a.element_product(), a.dot(b), a.length(),
                a.length_recip(), a.distance(b), a.distance_squared(b), a.normalize(), a.try_normalize(),
                a.normalize_or_zero(), a.normalize_and_length(), a.normalize().is_normalized(),
                a.project_onto(b), a.reject_from(b), a.reject_from_normalized(b), a.lerp(b, s),
                a.lerp_monotonic(b, s), a.move_towards(b, s), a.clamp_length(1.0, 2.0),
                a.clamp_length_min(s), a.reflect(b), a.refract(b, 0.5), a.floor(), a.ceil(), a.round(),
                a.trunc(), a.fract(), a.fract_gl(), a.saturate(), a.smoothstep(b, c), a.copysign(b),
                a.is_negative_bitmask(),
            ]
            Simd [a % b, s % a, a % s, a.div_euclid(b), a.rem_euclid(b), a.mul_add(b, c)]
            $library [a.exp(), a.exp2(), a.abs().ln(), a.abs().log2(), a.abs().powf(s), a.sin_cos()]
        }
    )*};
}

float_vectors! {
    three Vec3 f32 Bits Library;
    three_aligned Vec3A f32 Simd Library;
    four Vec4 f32 Simd Library;
    four_doubles DVec4 f64 Bits Library;
}

agree! {
    by_width, |x: f32| {
        let (p, q, s) = (vec2(x[0], x[1]), Vec2::new(x[2], x[3]), x[4]);
        let (a, b) = (Vec3 { x: x[5], y: x[6], z: x[7] }, cubecl::glam::vec3(x[8], x[9], x[10]));
        let Vec3 { z, .. } = Vec3 { y: s, ..a };
        let (wide, aligned) = (vec4(x[11], x[12], x[13], x[14]), Vec3A::from(a));
        let (tuple, array): ((f32, f32, f32), [f32; 4]) = (b.into(), wide.into());
        let mut mask = BVec3::new(s > 0.0, true, false);
        mask.set((z > 0.0) as usize + 1, s < 1.0);
        let mut written = [s; 5];
        a.write_to_slice(&mut written[1..]);
    }
    Bits [
        p.perp(), p.perp_dot(q), p.rotate(q), p.extend(z), p.normalize(), p.angle_to(q).abs(), a.cross(b),
        a.angle_between(b), a.any_orthogonal_vector(), a.any_orthonormal_pair(), a.truncate(),
        a.to_homogeneous(), Vec3::from_homogeneous(wide), wide.project(), wide.truncate(), wide.w,
        wide.wzyx(), wide.zw(), a.zxy(), aligned.zzx(), p.yxy(), a.with_zx(p), wide.with_wxz(a),
        wide.with_w(s), a.with_z(s), aligned.to_vec3(), Vec3A::from_vec4(wide), Vec4::from((p, q)),
        Vec4::from((s, aligned)), Vec3::from([s, z, 1.0]), Vec3::from(mask), [tuple.0, tuple.2], array,
        written, mask, mask.any(), mask.all(), mask.test((s > 0.0) as usize), mask == BVec3::FALSE,
        (a * 9.0).as_ivec3(), (p * 9.0).as_uvec2().as_vec2(), Vec3::AXES[(s > 0.0) as usize],
    ]
    Library [
        Vec2::from_angle(s), p.to_angle(), p.rotate_angle(s), a.rotate_x(s), a.rotate_y(s), a.rotate_z(s),
        a.angle_to(b, Vec3::Y),
    ]
}

macro_rules! int_vectors {
    ($($name:ident $ty:ident $lane:ident |$a:ident, $b:ident| [$($more:expr),*];)*) => {$(
        agree! {
            $name, |x: $lane| {
                let ($a, $b, s) = ($ty::from_slice(x), $ty::from_slice(&x[4..]), x[8]);
                let huge = $a.wrapping_mul($ty::splat(0x0765_4321));
                let mut changed = $a;
                changed ^= $b;
                changed <<= 2_u8;
            }
            Bits [
                $a + $b, $a * s, s / $b, $a % $b, !$a, $a & s, $a | $b, huge >> ($b & 15), changed,
                $a.dot($b), $a.min($b), $a.max_element(), $a.min_position(), $a.cmpgt($b), huge,
                huge.wrapping_add(huge), $a.wrapping_sub(huge), huge.wrapping_div($b),
                huge.saturating_add(huge), $a.saturating_sub(huge), huge.saturating_mul($b),
                huge.checked_add(huge), $a.checked_sub($b), huge.checked_mul($b & 1),
                $a.checked_div($b & 7), $a.manhattan_distance($b), $a.chebyshev_distance($b),
                [$a, $b].iter().product::<$ty>(), $($more),*
            ]
        }
    )*};
}

int_vectors! {
    signed IVec3 i32 |a, b| [
        -a, a.abs(), a.signum(), a.cross(b), a.div_euclid(b), a.rem_euclid(b), a.distance_squared(b),
        a.is_negative_bitmask(), a.as_uvec3(), a.xz().perp(), ivec3(a.x, 1, b.z).extend(4)
    ];
    unsigned UVec4 u32 |a, b| [a << b.as_ivec4(), a.wzy(), uvec4(1, a.w, 2, b.x)];
}
