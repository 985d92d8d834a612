// Drivers fuse and reorder float operations. None can see through adding a zero that only the host
// knows.
fn keep_$S(x: $F) -> $F {
    return bitcast<$F>(bitcast<$U>(x) + $U(params_.zero_));
}

fn infinity_$S() -> $F {
    return bitcast<$F>($INFINITY + $U(params_.zero_));
}

fn nan_$S() -> $F {
    return bitcast<$F>($NAN + $U(params_.zero_));
}

fn magnitude_$S(x: $F) -> $U {
    return bitcast<$U>(x) & ~$SIGN;
}

fn is_nan_$S(x: $F) -> bool {
    return magnitude_$S(x) > $INFINITY;
}

fn is_finite_$S(x: $F) -> bool {
    return magnitude_$S(x) < $INFINITY;
}

fn copysign_$S(x: $F, signed: $F) -> $F {
    return bitcast<$F>(magnitude_$S(x) | (bitcast<$U>(signed) & $SIGN));
}

fn min_$S(a: $F, b: $F) -> $F {
    return select(a, b, (b < a) | is_nan_$S(a));
}

fn max_$S(a: $F, b: $F) -> $F {
    return select(a, b, (a < b) | is_nan_$S(a));
}

// On some processors, lavapipe's `trunc` leaves a large f64 as it is, and loses the sign of a zero.
fn trunc_$S(x: $F) -> $F {
    return copysign_$S(floor(abs(x)), x);
}

// There it also rounds a tie toward zero.
fn round_even_$S(x: $F) -> $F {
    let whole = trunc_$S(x);
    let rest = abs(x - whole);
    let is_odd = floor(whole * 0.5) != whole * 0.5;
    return select(whole, whole + copysign_$S(1.0, x), (rest > 0.5) | ((rest == 0.5) & is_odd));
}

fn round_$S(x: $F) -> $F {
    let whole = trunc_$S(x);
    return select(whole, whole + copysign_$S(1.0, x), abs(x - whole) >= 0.5);
}

// Long division of the significands, which is exact.
fn rem_$S(a: $F, b: $F) -> $F {
    let x = magnitude_$S(a);
    let y = magnitude_$S(b);
    if y == 0 || y > $INFINITY || x >= $INFINITY {
        return nan_$S();
    }
    if x < y {
        return a;
    }
    let x_scale = max(u32(x >> $FRACTION), 1u) - 1u;
    let y_scale = max(u32(y >> $FRACTION), 1u) - 1u;
    let divisor = y - ($U(y_scale) << $FRACTION);
    var rest = (x - ($U(x_scale) << $FRACTION)) % divisor;
    for (var left = x_scale - y_scale; left > 0u; left -= min(left, $EXPONENT)) {
        rest = (rest << min(left, $EXPONENT)) % divisor;
    }
    if rest != 0 {
        let shift = min($LEADING_ZEROS(rest) - $EXPONENT, y_scale);
        rest = (rest << shift) + ($U(y_scale - shift) << $FRACTION);
    }
    return copysign_$S(bitcast<$F>(rest), a);
}

fn $F_to_i32_(x: $F) -> i32 {
    return select(select(i32(x), 0x7fffffffi, x >= 0x1p31), 0i, is_nan_$S(x));
}

fn $F_to_u32_(x: $F) -> u32 {
    return select(select(u32(x), 0xffffffffu, x >= 0x1p32), 0u, is_nan_$S(x));
}

fn $F_to_i64_(x: $F) -> i64 {
    return select(select(i64(x), 0x7fffffffffffffffli, x >= 0x1p63), 0li, is_nan_$S(x));
}

fn $F_to_u64_(x: $F) -> u64 {
    return select(select(u64(x), 0xfffffffffffffffflu, x >= 0x1p64), 0lu, is_nan_$S(x));
}

fn plane_min_(x: f32) -> f32 {
    let least = subgroupMin(select(x, infinity_(), is_nan_(x)));
    return select(least, x, subgroupAll(is_nan_(x)));
}

fn plane_max_(x: f32) -> f32 {
    return -plane_min_(-x);
}

// The rounded sum and what it lacks.
fn exact_sum_$S(a: $F, b: $F) -> vec2<$F> {
    let sum = keep_$S(a + b);
    let from_b = keep_$S(sum - a);
    return vec2(sum, keep_$S(keep_$S(a - keep_$S(sum - from_b)) + keep_$S(b - from_b)));
}

// The number rounded to half of its digits, and the rest.
fn halves_$S(x: $F) -> vec2<$F> {
    let last = $U(1) << ($FRACTION / 2u + 1u);
    let high = bitcast<$F>((bitcast<$U>(x) + (last >> 1u)) & ~(last - 1));
    return vec2(high, keep_$S(x - high));
}

// The rounded product and what it lacks, whether or not `fma` is fused.
fn exact_product_$S(a: $F, b: $F) -> vec2<$F> {
    let product = keep_$S(a * b);
    let p = halves_$S(a);
    let q = halves_$S(b);
    let error = keep_$S(keep_$S(keep_$S(p.x * q.x - product) + p.x * q.y) + p.y * q.x);
    return vec2(product, keep_$S(error + p.y * q.y));
}
