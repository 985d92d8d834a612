// ln(2) as a pair, whose first number has so few digits that its product with an exponent is exact.
const ln_2_f64_ = vec2<f64>(0.6931471805598903, 5.497923018708371e-14);

fn power_of_two_f64_(k: i32) -> f64 {
    return bitcast<f64>(u64(u32(k + 1023)) << 52u);
}

// x * 2^k, for |k| <= 2044.
fn scale_f64_(x: f64, k: i32) -> f64 {
    return keep_f64_(x * power_of_two_f64_(k >> 1u)) * power_of_two_f64_(k - (k >> 1u));
}

// e^r - 1 - r, for |r| <= 0.35. The polynomial is for (e^r - 1 - r - r^2 / 2) / r^3.
fn exp_tail_f64_(r: f64) -> f64 {
    var p = 2.0911915299044694e-9 * r + 2.5101335854788522e-8;
    p = (p * r + 2.7557281528710364e-7) * r + 2.7557266442353424e-6;
    p = (p * r + 2.4801587318080937e-5) * r + 0.00019841269864364933;
    p = (p * r + 0.0013888888888886363) * r + 0.008333333333329796;
    p = (p * r + 0.041666666666666664) * r + 0.16666666666666669;
    return keep_f64_((p * r + 0.5) * (r * r));
}

// (k, r, tail) such that e^(x + low) = 2^k * (1 + r + tail), for |x| <= 800 and a tiny `low`.
fn exp_parts_f64_(x: f64, low: f64) -> vec3<f64> {
    let k = round(x * 1.4426950408889634);
    let r = ordered_sum_f64_(keep_f64_(x - k * ln_2_f64_.x), keep_f64_(low - k * ln_2_f64_.y));
    return vec3(k, r.x, keep_f64_(exp_tail_f64_(r.x) + r.y * (1.0 + r.x)));
}

// 2^k * (1 + r + tail), given (k, r, tail).
fn exp_from_parts_f64_(parts: vec3<f64>) -> f64 {
    let head = ordered_sum_f64_(1.0, parts.y);
    return scale_f64_(keep_f64_(head.x + keep_f64_(head.y + parts.z)), i32(parts.x));
}

// e^x * 2^k, for k of 0 or -1.
fn scaled_exp_f64_(x: f64, k: f64) -> f64 {
    let parts = exp_parts_f64_(clamp(x, -750.0, 711.0), 0.0);
    return select(exp_from_parts_f64_(vec3(parts.x + k, parts.yz)), x, is_nan_f64_(x));
}

fn exp_f64_(x: f64) -> f64 {
    return scaled_exp_f64_(x, 0.0);
}

fn exp2_f64_(x: f64) -> f64 {
    let bounded = clamp(x, -1080.0, 1025.0);
    let k = round(bounded);
    let fraction = keep_f64_(bounded - k);
    let r = keep_f64_(fraction * 0.6931471805599453);
    let tail = keep_f64_(exp_tail_f64_(r) + fraction * 2.3190468138462996e-17);
    return select(exp_from_parts_f64_(vec3(k, r, tail)), x, is_nan_f64_(x));
}

fn exp_m1_f64_(x: f64) -> f64 {
    let parts = exp_parts_f64_(clamp(x, -40.0, 710.0), 0.0);
    // Half of the result, as 2^k may overflow where the result does not.
    let half = power_of_two_f64_(i32(parts.x) - 1);
    let whole = exact_sum_f64_(half, -0.5);
    let head = exact_sum_f64_(whole.x, keep_f64_(half * parts.y));
    let result = 2.0 * keep_f64_(head.x + keep_f64_(whole.y + head.y + half * parts.z));
    return select(result, x, (abs(x) < 0x1p-54) | is_nan_f64_(x));
}

fn powf_f64_(x: f64, y: f64) -> f64 {
    if y == 0.0 || x == 1.0 {
        return 1.0;
    }
    let is_whole = floor(y) == y;
    let is_usual = is_finite_f64_(x) && magnitude_f64_(x) != 0;
    if is_nan_f64_(x) || is_nan_f64_(y) || (is_usual && bitcast<i64>(x) < 0 && !is_whole) {
        return nan_f64_();
    }
    let ln = precise_ln_f64_(x);
    var size = select(0.0lf, infinity_f64_(), (abs(x) > 1.0) == (y > 0.0));
    if abs(x) == 1.0 {
        size = 1.0;
    } else if is_usual && abs(y * ln.x) < 800.0 {
        let power = wide_product_f64_(ln, vec2(y, 0.0));
        size = exp_from_parts_f64_(exp_parts_f64_(power.x, power.y));
    }
    let is_odd = is_whole && floor(y * 0.5) != y * 0.5;
    return select(size, copysign_f64_(size, x), is_odd);
}
