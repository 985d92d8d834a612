fn power_of_two_(k: i32) -> f32 {
    return bitcast<f32>((k + 127) << 23u);
}

// x * 2^k, for |k| <= 252.
fn scale_(x: f32, k: i32) -> f32 {
    return keep_(x * power_of_two_(k >> 1u)) * power_of_two_(k - (k >> 1u));
}

// e^r - 1 - r, for |r| <= 0.35.
fn exp_tail_(r: f32) -> f32 {
    let p = ((0.0001989273 * r + 0.0013934545) * r + 0.00833331) * r + 0.041666456;
    return ((p * r + 0.16666667) * r + 0.5) * (r * r);
}

// (k, m) such that e^x = 2^k * (1 + m).
fn exp_parts_(x: f32) -> vec2<f32> {
    let k = round(x * 1.442695);
    let r = keep_(x - k * 0.69314575) - k * 1.4286068e-6;
    return vec2(k, keep_(r + exp_tail_(r)));
}

// e^x * 2^k, for k of 0 or -1.
fn scaled_exp_(x: f32, k: i32) -> f32 {
    let parts = exp_parts_(clamp(x, -105.0, 90.0));
    return select(scale_(1.0 + parts.y, i32(parts.x) + k), x, is_nan_(x));
}

fn exp_(x: f32) -> f32 {
    return scaled_exp_(x, 0);
}

fn exp2_(x: f32) -> f32 {
    let bounded = clamp(x, -152.0, 129.0);
    let k = round(bounded);
    let r = keep_(bounded - k) * 0.6931472;
    return select(scale_(1.0 + keep_(r + exp_tail_(r)), i32(k)), x, is_nan_(x));
}

fn exp_m1_(x: f32) -> f32 {
    let parts = exp_parts_(clamp(x, -20.0, 89.0));
    let half = power_of_two_(i32(parts.x) - 1);
    let result = 2.0 * keep_(parts.y * half + keep_(half - 0.5));
    return select(result, x, (abs(x) < 1e-8) | is_nan_(x));
}

// (e, f) such that |x| = 2^e * (1 + f), with 1 + f between the roots of 1/2 and 2.
fn log_parts_(x: f32) -> vec2<f32> {
    let size = magnitude_(x);
    let is_subnormal = size < 0x800000u;
    let bits = select(i32(size), bitcast<i32>(f32(size)), is_subnormal);
    let e = (bits - 0x3f3504f3) >> 23u;
    let f = keep_(bitcast<f32>(bits - (e << 23u)) - 1.0);
    return vec2(f32(e - select(0i, 149i, is_subnormal)), f);
}

// (2 * atanh(s) - 2 * s) / s, for z = s * s <= 0.03.
fn atanh_tail_(z: f32) -> f32 {
    return (((0.23049964 * z + 0.28562197) * z + 0.40000015) * z + 0.6666667) * z;
}

fn ln_near_one_(f: f32) -> f32 {
    let s = f / (2.0 + f);
    return keep_(f - keep_(s * (f - atanh_tail_(s * s))));
}

// The logarithm of x, given what it is if x is positive and finite.
fn log_edges_(x: f32, usual: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let edge = select(select(nan_(), x, bits == 0x7f800000u), -infinity_(), magnitude_(x) == 0u);
    return select(edge, usual, bits - 1u < 0x7f7fffffu);
}

fn ln_(x: f32) -> f32 {
    let parts = log_parts_(x);
    let small = keep_(parts.x * 1.4286068e-6 + ln_near_one_(parts.y));
    return log_edges_(x, parts.x * 0.69314575 + small);
}

fn log2_(x: f32) -> f32 {
    let parts = log_parts_(x);
    return log_edges_(x, parts.x + ln_near_one_(parts.y) * 1.442695);
}

fn log10_(x: f32) -> f32 {
    let parts = log_parts_(x);
    let small = keep_(parts.x * 4.605039e-6 + ln_near_one_(parts.y) * 0.4342945);
    return log_edges_(x, parts.x * 0.3010254 + small);
}

fn ln_1p_(x: f32) -> f32 {
    let sum = keep_(1.0 + x);
    let lost = keep_(x - keep_(sum - 1.0)) / sum;
    let result = ln_(sum) + select(0.0, lost, is_finite_(lost));
    return select(result, x, magnitude_(x) < 0x32000000u);
}

// The product of two numbers that are each the sum of a pair.
fn wide_product_$S(a: vec2<$F>, b: vec2<$F>) -> vec2<$F> {
    let product = exact_product_$S(a.x, b.x);
    return vec2(product.x, keep_$S(product.y + a.x * b.y + a.y * b.x));
}

// log2(|x|) as the sum of a pair.
fn wide_log2_(x: f32) -> vec2<f32> {
    let parts = log_parts_(x);
    let divisor = exact_sum_(2.0, parts.y);
    let s = keep_(parts.y / divisor.x);
    let back = wide_product_(divisor, vec2(s, 0.0));
    let s_low = keep_(keep_(parts.y - back.x) - back.y) / divisor.x;
    let ln = exact_sum_(2.0 * s, keep_(2.0 * s_low * (1.0 + s * s) + s * atanh_tail_(s * s)));
    let fraction = wide_product_(ln, vec2(1.442695, 1.925963e-8));
    let sum = exact_sum_(parts.x, fraction.x);
    return vec2(sum.x, keep_(sum.y + fraction.y));
}

// 2 to the power of the sum of a pair.
fn wide_exp2_(x: vec2<f32>) -> f32 {
    let k = round(x.x);
    let r = wide_product_(vec2(keep_(x.x - k), x.y), vec2(0.6931472, -1.9046542e-9));
    let head = exact_sum_(1.0, r.x);
    let tail = exp_tail_(r.x);
    return scale_(head.x + keep_(head.y + tail + r.y * (head.x + tail)), i32(k));
}

fn powf_(x: f32, y: f32) -> f32 {
    if y == 0.0 || x == 1.0 {
        return 1.0;
    }
    let is_whole = trunc(y) == y;
    let is_usual = is_finite_(x) && magnitude_(x) != 0u;
    if is_nan_(x) || is_nan_(y) || (is_usual && bitcast<i32>(x) < 0 && !is_whole) {
        return nan_();
    }
    let log = wide_log2_(x);
    var size = select(0.0, infinity_(), (abs(x) > 1.0) == (y > 0.0));
    if abs(x) == 1.0 {
        size = 1.0;
    } else if is_usual && abs(y * log.x) < 200.0 {
        size = wide_exp2_(wide_product_(log, vec2(y, 0.0)));
    }
    let is_odd = is_whole && abs(y) < 0x1p24 && (i32(y) & 1) == 1;
    return select(size, copysign_(size, x), is_odd);
}

fn cbrt_(x: f32) -> f32 {
    let parts = log_parts_(x);
    let k = (i32(parts.x) + 150) / 3 - 50;
    let m = keep_((1.0 + parts.y) * power_of_two_(i32(parts.x) - 3 * k));
    let guess = keep_(exp2(log2(m) * 0.33333334));
    let cube = wide_product_(exact_product_(guess, guess), vec2(guess, 0.0));
    let root = guess - keep_((keep_(cube.x - m) + cube.y) / (3.0 * guess * guess));
    return select(x, copysign_(root * power_of_two_(k), x), is_finite_(x) & (magnitude_(x) != 0u));
}

fn hypot_(a: f32, b: f32) -> f32 {
    let k = clamp(i32(max(magnitude_(a), magnitude_(b)) >> 23u) - 127, -126, 126);
    let x = keep_(a * power_of_two_(-k));
    let y = keep_(b * power_of_two_(-k));
    let is_infinite = (magnitude_(a) == 0x7f800000u) | (magnitude_(b) == 0x7f800000u);
    return select(sqrt_(x * x + y * y) * power_of_two_(k), infinity_(), is_infinite);
}

fn sinh_(x: f32) -> f32 {
    if abs(x) < 10.0 {
        let t = exp_m1_(abs(x));
        return copysign_(0.5 * (t + div_(t, t + 1.0)), x);
    }
    return copysign_(scaled_exp_(abs(x), -1), x);
}

fn cosh_(x: f32) -> f32 {
    let half = scaled_exp_(abs(x), -1);
    return half + div_(0.25, half);
}

fn tanh_(x: f32) -> f32 {
    let t = exp_m1_(2.0 * min(abs(x), 10.0));
    return select(copysign_(div_(t, t + 2.0), x), x, is_nan_(x));
}

fn asinh_(x: f32) -> f32 {
    let a = abs(x);
    if a < 1e4 {
        return copysign_(ln_1p_(a + div_(a * a, 1.0 + sqrt(1.0 + a * a))), x);
    }
    return copysign_(ln_(a) + 0.6931472, x);
}

fn acosh_(x: f32) -> f32 {
    let t = keep_(x - 1.0);
    if t < 1e4 {
        return select(ln_1p_(t + sqrt_(2.0 * t + t * t)), nan_(), t < 0.0);
    }
    return ln_(x) + 0.6931472;
}

fn atanh_(x: f32) -> f32 {
    let size = 0.5 * ln_1p_(div_(2.0 * abs(x), keep_(1.0 - abs(x))));
    return select(copysign_(size, x), nan_(), magnitude_(x) > 0x3f800000u);
}

fn erf_(x: f32) -> f32 {
    let a = min(abs(x), 4.0);
    let z = a * a;
    let p = ((7.875875e-5 * z - 0.00080168643) * z + 0.0051890872) * z - 0.026854211;
    let near = a * (((p * z + 0.11283594) * z - 0.37612626) * z + 1.1283792);
    // A polynomial for log2(erfc).
    let t = a - 1.0;
    let q = ((-1.914797e-5 * t + 0.00032320767) * t - 0.002610483) * t + 0.014041084;
    let far = 1.0 - exp2((((q * t - 0.059599657) * t - 1.2164865) * t - 3.8072052) * t - 2.6684172);
    return select(copysign_(select(far, near, a < 1.0), x), x, is_nan_(x));
}

fn erfc_(x: f32) -> f32 {
    if x < 0.5 || is_nan_(x) {
        return 1.0 - erf_(x);
    }
    // A polynomial for erfc(a) * exp(a * a) * (a + 2).
    let a = min(x, 10.5);
    let t = div_(a - 2.0, a + 2.0);
    var p = ((0.00010783607 * t - 0.0005378278) * t - 0.00088416715) * t + 0.003049489;
    p = ((p * t + 0.0064906413) * t - 0.02150496) * t - 0.036443293;
    p = ((p * t + 0.2794718) * t - 0.6871607) * t + 1.0215827;
    let square = exact_product_(a, a);
    return div_(p - p * square.y, a + 2.0) * exp_(-square.x);
}
