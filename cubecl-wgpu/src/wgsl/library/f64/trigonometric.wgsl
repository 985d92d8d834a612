// The binary digits of 2 / pi, from 64 places before the point.
var<private> two_over_pi_f64_ = array(
    0x0000000000000000lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu,
    0xfe5163abdebbc561lu, 0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu,
    0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu, 0x3991d639835339f4lu, 0x9c845f8bbdf9283blu,
    0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu, 0x4f463f669e5fea2dlu,
    0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu,
);

fn two_over_pi_digits_f64_(start: u32) -> u64 {
    let next = (two_over_pi_f64_[start / 64u + 1u] >> 1u) >> (63u - start % 64u);
    return (two_over_pi_f64_[start / 64u] << (start % 64u)) | next;
}

// Cody and Waite's reduction, for a < 2^20. The first three parts of pi / 2 have 33 digits each, so
// their products with k are exact.
fn few_quarter_turns_f64_(a: f64) -> vec3<f64> {
    let k = round(a * 0.6366197723675814);
    let first = keep_f64_(a + k * -1.5707963267341256);
    let second = exact_sum_f64_(first, keep_f64_(k * -6.077100506303966e-11));
    let third = exact_sum_f64_(second.x, keep_f64_(k * -2.0222662487111665e-21));
    let low = keep_f64_(second.y + third.y + k * -8.4784276603689e-32);
    return vec3(k, ordered_sum_f64_(third.x, low));
}

// Payne and Hanek's reduction: the product with 2 / pi in fixed point, leaving out the digits that
// give whole turns. Of its 126 digits after the point, at most 61 cancel for any f64.
fn many_quarter_turns_f64_(size: u64) -> vec3<f64> {
    let m = (size & 0xffffffffffffflu) | 0x10000000000000lu;
    let start = u32(size >> 52u) - 1013u;
    let middle = two_over_pi_digits_f64_(start + 64u);
    let low = m * middle + mul_high_u64_(m, two_over_pi_digits_f64_(start + 128u));
    let carry = select(0lu, 1lu, low < m * middle);
    let high = m * two_over_pi_digits_f64_(start) + mul_high_u64_(m, middle) + carry;
    let k = (high + 0x2000000000000000lu) >> 62u;
    // The rest, in three pieces that convert exactly.
    let first = f64(i64(high - (k << 62u)) >> 11u) * 0x1p-51;
    let second = f64(((high & 0x7fflu) << 42u) | (low >> 22u)) * 0x1p-104;
    let third = f64(u32(low) & 0x3fffffu) * 0x1p-126;
    let head = exact_sum_f64_(keep_f64_(first), keep_f64_(second));
    let quarter_turn = vec2<f64>(1.5707963267948966, 6.123233995736766e-17);
    let r = wide_product_f64_(vec2(head.x, keep_f64_(head.y + third)), quarter_turn);
    return vec3(f64(u32(k)), ordered_sum_f64_(r.x, r.y));
}

// (k, r, low) such that |x| = k * pi / 2 + r + low up to whole turns, with |r| <= pi / 4.
fn quarter_turns_f64_(x: f64) -> vec3<f64> {
    let size = magnitude_f64_(x);
    if size < 0x4130000000000000lu {
        return few_quarter_turns_f64_(abs(x));
    }
    let turns = many_quarter_turns_f64_(size);
    return vec3(turns.x, select(nan_f64_(), turns.y, is_finite_f64_(x)), turns.z);
}

// sin(r + low), for |r| <= pi / 4. The polynomial is for (sin(r) - r) / r^3.
fn small_sin_f64_(r: f64, low: f64) -> f64 {
    let z = r * r;
    var p = (-7.586389554705215e-13 * z + 1.6058526388142101e-10) * z - 2.505210619936182e-8;
    p = (p * z + 2.7557319219243677e-6) * z - 0.0001984126984126494;
    p = (p * z + 0.008333333333333331) * z - 0.16666666666666666;
    return r + keep_f64_(r * z * p + low * (1.0 - 0.5 * z));
}

// cos(r + low), for |r| <= pi / 4. The polynomial is for (cos(r) - 1 + r^2 / 2) / r^4.
fn small_cos_f64_(r: f64, low: f64) -> f64 {
    let z = r * r;
    var p = -1.138218421447753e-11 * z + 2.0876140031390975e-9;
    p = (p * z - 2.755731724172776e-7) * z + 2.48015872987077e-5;
    p = (p * z - 0.0013888888888887359) * z + 0.041666666666666664;
    let head = ordered_sum_f64_(1.0, keep_f64_(-0.5 * z));
    return head.x + keep_f64_(head.y + z * z * p - r * low);
}

// sin(k * pi / 2 + r), for a pair r.
fn sin_turned_f64_(k: u32, r: vec2<f64>) -> f64 {
    let size = select(small_cos_f64_(r.x, r.y), small_sin_f64_(r.x, r.y), (k & 1u) == 0u);
    return select(-size, size, (k & 2u) == 0u);
}

fn sin_f64_(x: f64) -> f64 {
    let turns = quarter_turns_f64_(x);
    return odd_in_f64_(x, sin_turned_f64_(u32(turns.x), turns.yz));
}

fn cos_f64_(x: f64) -> f64 {
    let turns = quarter_turns_f64_(x);
    return sin_turned_f64_(u32(turns.x) + 1u, turns.yz);
}

fn tan_f64_(x: f64) -> f64 {
    let turns = quarter_turns_f64_(x);
    let k = u32(turns.x);
    let ratio = div_f64_(sin_turned_f64_(k, turns.yz), sin_turned_f64_(k + 1u, turns.yz));
    return odd_in_f64_(x, ratio);
}

// n * pi / 4 + angle, for n from 0 to 4, whose first product is exact.
fn plus_eighth_turns_f64_(n: f64, angle: vec2<f64>) -> f64 {
    let head = ordered_sum_f64_(keep_f64_(n * 0.7853981633974483), keep_f64_(angle.x));
    return head.x + keep_f64_(head.y + angle.y + n * 3.061616997868383e-17);
}

// asin(a) for a <= 1/2, and acos(a) / 2 above that, as the sum of two numbers. The polynomial is for
// (asin(s) - s) / s^3, with z = s * s <= 1/4.
fn small_arc_f64_(a: f64) -> vec2<f64> {
    let z = keep_f64_(select(0.5 - 0.5 * a, a * a, a <= 0.5));
    let s = select(select(nan_f64_(), sqrt(z), a <= 1.0), a, a <= 0.5);
    var p = (0.028757851367421566 * z - 0.014851887071247204) * z + 0.01740087944269402;
    p = (p * z + 0.005457506718640358) * z + 0.01032281435018578;
    p = (p * z + 0.011479177415184906) * z + 0.013971212973552933;
    p = (p * z + 0.017352392720869973) * z + 0.02237217294214989;
    p = (p * z + 0.030381944138531247) * z + 0.04464285714635543;
    p = (p * z + 0.07499999999998433) * z + 0.16666666666666669;
    return vec2(s, keep_f64_(s * z * p));
}

fn asin_f64_(x: f64) -> f64 {
    let arc = small_arc_f64_(abs(x));
    let far = plus_eighth_turns_f64_(2.0, -2.0 * arc);
    return copysign_f64_(select(far, arc.x + arc.y, abs(x) <= 0.5), x);
}

fn acos_f64_(x: f64) -> f64 {
    let arc = small_arc_f64_(abs(x)) * copysign_f64_(1.0, x);
    if abs(x) <= 0.5 {
        return plus_eighth_turns_f64_(2.0, -arc);
    }
    return plus_eighth_turns_f64_(select(0.0lf, 4.0lf, x < 0.0), 2.0 * arc);
}

// atan(t) as the sum of two numbers, for |t| <= 1/2. The polynomial is for (atan(t) - t) / t^3.
fn small_atan_f64_(t: f64) -> vec2<f64> {
    let z = t * t;
    var p = (-0.009215792047089858 * z + 0.025006503566489507) * z - 0.03806653672057366;
    p = (p * z + 0.04628024868570153) * z - 0.05240099507994713;
    p = (p * z + 0.05879578429582425) * z - 0.06666435677235948;
    p = (p * z + 0.07692294712540285) * z - 0.09090908620322523;
    p = (p * z + 0.11111111100917376) * z - 0.14285714285599188;
    p = (p * z + 0.19999999999999488) * z - 0.3333333333333333;
    return vec2(t, keep_f64_(t * z * p));
}

fn atan_f64_(x: f64) -> f64 {
    return atan2_f64_(x, 1.0);
}

fn atan2_f64_(y: f64, x: f64) -> f64 {
    let least = min(magnitude_f64_(y), magnitude_f64_(x));
    let most = max(magnitude_f64_(y), magnitude_f64_(x));
    // Their sum must not overflow, nor their difference be flushed.
    let scale = select(0x1p64lf, 0x1p-64lf, most >= 0x7000000000000000lu);
    let small = keep_f64_(bitcast<f64>(least) * scale);
    let large = keep_f64_(bitcast<f64>(most) * scale);
    // The angle is measured from the nearest axis or diagonal.
    let is_diagonal = (2.0 * small > large) | ((least == most) & (most != 0));
    let sides = select(vec2(small, large), vec2(small - large, small + large), is_diagonal);
    let angle = small_atan_f64_(select(div_f64_(sides.x, sides.y), 0.0lf, small == large));
    let is_steep = magnitude_f64_(y) > magnitude_f64_(x);
    let is_behind = bitcast<i64>(x) < 0;
    let ahead = select(select(0.0lf, 2.0lf, is_steep), 1.0lf, is_diagonal);
    let n = select(ahead, 4.0 - ahead, is_behind);
    let size = plus_eighth_turns_f64_(n, select(angle, -angle, is_steep != is_behind));
    return select(copysign_f64_(size, y), nan_f64_(), most > 0x7ff0000000000000lu);
}
