// The binary digits of 2 / pi, from 32 places before the point.
var<private> two_over_pi_ = array(
    0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
);

fn two_over_pi_digits_(start: u32) -> u32 {
    let next = (two_over_pi_[start / 32u + 1u] >> 1u) >> (31u - start % 32u);
    return (two_over_pi_[start / 32u] << (start % 32u)) | next;
}

// (k, r) such that |x| = k * pi / 2 + r up to whole turns, with |r| <= pi / 4.
fn quarter_turns_(x: f32) -> vec2<f32> {
    let a = abs(x);
    if a < 256.0 {
        let k = round(a * 0.63661975);
        let r = keep_(keep_(keep_(a - k * 1.5708008) + k * 4.4543995e-6) + k * 5.5644378e-11);
        return vec2(k, keep_(r - k * 6.123234e-17));
    }
    // The product with 2 / pi in fixed point, leaving out the digits that give whole turns.
    let m = (magnitude_(x) & 0x7fffffu) | 0x800000u;
    let start = (magnitude_(x) >> 23u) - 120u;
    let middle = two_over_pi_digits_(start + 32u);
    let low = m * middle + mul_high_u32_(m, two_over_pi_digits_(start + 64u));
    let carry = u32(low < m * middle) + (low >> 31u);
    let high = m * two_over_pi_digits_(start) + mul_high_u32_(m, middle) + carry;
    let k = (high + 0x20000000u) >> 30u;
    let rest = f32(i32(high - (k << 30u))) + f32(i32(low)) * 0x1p-32;
    return vec2(f32(k), select(nan_(), keep_(rest * 1.4629181e-9), is_finite_(x)));
}

// sin(k * pi / 2 + r)
fn sin_turned_(k: f32, r: f32) -> f32 {
    let z = r * r;
    let odd = ((2.7248366e-6 * z - 0.00019840074) * z + 0.008333332) * z - 0.16666667;
    let even = ((2.4546654e-5 * z - 0.0013888297) * z + 0.041666664) * z - 0.5;
    let size = select(1.0 + z * even, r + r * keep_(z * odd), (u32(k) & 1u) == 0u);
    return select(-size, size, (u32(k) & 2u) == 0u);
}

// y, negated if x is negative.
fn odd_in_$S(x: $F, y: $F) -> $F {
    return bitcast<$F>(bitcast<$U>(y) ^ (bitcast<$U>(x) & $SIGN));
}

fn sin_(x: f32) -> f32 {
    let turns = quarter_turns_(x);
    return odd_in_(x, sin_turned_(turns.x, turns.y));
}

fn cos_(x: f32) -> f32 {
    let turns = quarter_turns_(x);
    return sin_turned_(turns.x + 1.0, turns.y);
}

fn tan_(x: f32) -> f32 {
    let turns = quarter_turns_(x);
    return odd_in_(x, div_(sin_turned_(turns.x, turns.y), sin_turned_(turns.x + 1.0, turns.y)));
}

// asin(a) for a <= 1/2, and acos(a) / 2 above that.
fn small_arc_(a: f32) -> f32 {
    let z = select(0.5 - 0.5 * a, a * a, a <= 0.5);
    let s = select(sqrt_(z), a, a <= 0.5);
    let p = ((0.033690847 * z + 0.017149238) * z + 0.031100662) * z + 0.044599403;
    let arc = s + s * keep_(((p * z + 0.07500094) * z + 0.16666666) * z);
    return select(nan_(), keep_(arc), a <= 1.0);
}

// turns * pi / 2 - angle
fn complement_(turns: f32, angle: f32) -> f32 {
    return turns * 1.5707964 - keep_(angle + turns * 4.371139e-8);
}

fn asin_(x: f32) -> f32 {
    let arc = small_arc_(abs(x));
    return copysign_(select(complement_(1.0, 2.0 * arc), arc, abs(x) <= 0.5), x);
}

fn acos_(x: f32) -> f32 {
    let arc = small_arc_(abs(x));
    let far = select(2.0 * arc, complement_(2.0, 2.0 * arc), x < 0.0);
    return select(far, complement_(1.0, copysign_(arc, x)), abs(x) <= 0.5);
}

// atan(t), for t from 0 to 1.
fn small_atan_(t: f32) -> f32 {
    let z = t * t;
    var p = ((-0.0023869972 * z + 0.013507771) * z - 0.03587154) * z + 0.06250169;
    p = ((p * z - 0.0865688) * z + 0.110337645) * z - 0.14278568;
    return keep_(t + t * keep_(((p * z + 0.1999974) * z - 0.3333333) * z));
}

fn atan_(x: f32) -> f32 {
    let is_steep = abs(x) > 1.0;
    let angle = small_atan_(select(abs(x), div_(1.0, abs(x)), is_steep));
    return copysign_(select(angle, complement_(1.0, angle), is_steep), x);
}

fn atan2_(y: f32, x: f32) -> f32 {
    let small = min(magnitude_(y), magnitude_(x));
    let large = max(magnitude_(y), magnitude_(x));
    // A GPU divides only by numbers below 2^126.
    let scale = select(1.0, 0.25, large >= 0x7e000000u);
    let ratio = div_(keep_(bitcast<f32>(small) * scale), keep_(bitcast<f32>(large) * scale));
    var angle = small_atan_(select(ratio, f32(large != 0u), small == large));
    angle = select(angle, complement_(1.0, angle), magnitude_(y) > magnitude_(x));
    angle = select(angle, complement_(2.0, angle), bitcast<i32>(x) < 0);
    return select(copysign_(angle, y), nan_(), large > 0x7f800000u);
}
