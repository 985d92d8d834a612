// (e, f) such that |x| = 2^e * (1 + f), with 1 + f between the roots of 1/2 and 2.
fn log_parts_f64_(x: f64) -> vec2<f64> {
    let size = magnitude_f64_(x);
    let is_subnormal = size < 0x10000000000000lu;
    let bits = select(i64(size), bitcast<i64>(f64(size)), is_subnormal);
    let e = (bits - 0x3fe6a09e667f3bcdli) >> 52u;
    let f = keep_f64_(bitcast<f64>(bits - (e << 52u)) - 1.0);
    return vec2(f64(i32(e) - select(0i, 1074i, is_subnormal)), f);
}

// 2 * (atanh(s) - s - s^3 / 3 - s^5 / 5) / s^7, for z = s * s <= 0.03.
fn atanh_tail_f64_(z: f64) -> f64 {
    var p = 0.10639348803767538 * z + 0.10470751814397797;
    p = (p * z + 0.117661310974689) * z + 0.13333313172484507;
    p = (p * z + 0.15384615539122629) * z + 0.18181818181237538;
    p = (p * z + 0.22222222222223054) * z + 0.2857142857142857;
    return p;
}

// e * ln(2) + high + low, as a pair.
fn plus_octaves_f64_(e: f64, high: f64, low: f64) -> vec2<f64> {
    let head = exact_sum_f64_(keep_f64_(e * ln_2_f64_.x), high);
    return ordered_sum_f64_(head.x, keep_f64_(head.y + keep_f64_(low + e * ln_2_f64_.y)));
}

// ln(|x|) as a pair, to about 54 bits. With s = f / (2 + f), ln(1 + f) = 2 * atanh(s), and
// 2 * s = f - s * f.
fn wide_ln_f64_(x: f64) -> vec2<f64> {
    let parts = log_parts_f64_(x);
    let s = div_f64_(parts.y, 2.0 + parts.y);
    let z = s * s;
    let tail = ((atanh_tail_f64_(z) * z + 0.4) * z + 2.0 / 3.0) * z;
    return plus_octaves_f64_(parts.x, parts.y, keep_f64_(s * keep_f64_(tail - parts.y)));
}

// a * b + c in pairs, for |a * b| <= |c|.
fn wide_mul_add_f64_(a: vec2<f64>, b: vec2<f64>, c: vec2<f64>) -> vec2<f64> {
    let product = wide_product_f64_(a, b);
    let sum = ordered_sum_f64_(c.x, product.x);
    return vec2(sum.x, keep_f64_(sum.y + product.y + c.y));
}

// ln(|x|) as a pair, to about 68 bits, as a power magnifies its error up to 745 times.
fn precise_ln_f64_(x: f64) -> vec2<f64> {
    let parts = log_parts_f64_(x);
    let divisor = ordered_sum_f64_(2.0, parts.y);
    let guess = div_f64_(parts.y, divisor.x);
    let back = wide_product_f64_(divisor, vec2(guess, 0.0));
    let s = vec2(guess, div_f64_(keep_f64_(parts.y - back.x) - back.y, divisor.x));
    let z = wide_product_f64_(s, s);
    let two_fifths = vec2<f64>(0.4, -2.2204460492503132e-17);
    let two_thirds = vec2<f64>(0.6666666666666666, 3.700743415417188e-17);
    var series = ordered_sum_f64_(two_fifths.x, keep_f64_(z.x * atanh_tail_f64_(z.x)));
    series = wide_mul_add_f64_(z, vec2(series.x, series.y + two_fifths.y), two_thirds);
    series = wide_mul_add_f64_(z, series, vec2<f64>(2.0, 0.0));
    let fraction = wide_product_f64_(s, series);
    return plus_octaves_f64_(parts.x, fraction.x, fraction.y);
}

// The logarithm of x, given what it is if x is positive and finite.
fn log_edges_f64_(x: f64, usual: f64) -> f64 {
    let bits = bitcast<u64>(x);
    let other = select(nan_f64_(), x, bits == 0x7ff0000000000000lu);
    let edge = select(other, -infinity_f64_(), magnitude_f64_(x) == 0);
    return select(edge, usual, bits - 1 < 0x7feffffffffffffflu);
}

fn ln_f64_(x: f64) -> f64 {
    return log_edges_f64_(x, wide_ln_f64_(x).x);
}

// ln(x) times a pair.
fn scaled_ln_f64_(x: f64, factor: vec2<f64>) -> f64 {
    let product = wide_product_f64_(wide_ln_f64_(x), factor);
    return log_edges_f64_(x, product.x + product.y);
}

fn log2_f64_(x: f64) -> f64 {
    return scaled_ln_f64_(x, vec2<f64>(1.4426950408889634, 2.0355273740931033e-17));
}

fn log10_f64_(x: f64) -> f64 {
    return scaled_ln_f64_(x, vec2<f64>(0.4342944819032518, 1.098319650216765e-17));
}

fn ln_1p_f64_(x: f64) -> f64 {
    let sum = exact_sum_f64_(1.0, x);
    let ln = wide_ln_f64_(sum.x);
    let result = log_edges_f64_(sum.x, ln.x + keep_f64_(ln.y + div_f64_(sum.y, sum.x)));
    return select(result, x, magnitude_f64_(x) < 0x3c90000000000000lu);
}
