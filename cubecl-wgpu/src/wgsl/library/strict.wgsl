// a * b, as a sum, so that no driver fuses it with another.
fn product_$S(a: $F, b: $F) -> $F {
    return fma(a, b, $F(params_.minus_zero_));
}

// a + b, with a as a product, so that no driver takes its terms apart.
fn sum_$S(a: $F, b: $F) -> $F {
    return fma(a, $F(params_.one_), b);
}

// A driver turns a choice between the sides of a comparison into `min` or `max`, which lose NaN. It
// cannot tell that this is one of them, even if `keep_` has hidden that.
fn compared_$S(x: $F) -> $F {
    return bitcast<$F>(bitcast<$U>(x) ^ $U(params_.zero_));
}

// "To odd" drops digits, and sets the last one left if any was lost. Rounding that to at least two
// digits fewer gives what rounding the whole would.
fn f64_to_odd_(x: f64) -> f32 {
    // 13 digits are exact in an f32 even where they make a subnormal bf16.
    let bits = bitcast<u64>(x);
    let lost = 0xfffffffffflu;
    let odd = (bits | ((bits & lost) + lost)) & ~lost;
    // A finite number must stay finite, as an e5m2 saturates only those.
    let size = odd & 0x7ffffffffffffffflu;
    let kept = select(min(size, 0x47efff0000000000lu), size, size >= 0x7ff0000000000000lu);
    return f32(bitcast<f64>(kept | (odd ^ size)));
}

fn $U_to_odd_(x: $U) -> f32 {
    let lost = ($U(1) << (max($FRACTION + $EXPONENT + 1u - $LEADING_ZEROS(x), 24u) - 24u)) - 1;
    return f32((x | ((x & lost) + lost)) & ~lost);
}

fn i32_to_odd_(x: i32) -> f32 {
    let size = u32_to_odd_(u32(abs(x)));
    return select(size, -size, x < 0);
}

fn i64_to_odd_(x: i64) -> f32 {
    let size = u64_to_odd_(u64(abs(x)));
    return select(size, -size, x < 0);
}

fn sum_to_odd_$S(a: $F, b: $F) -> $F {
    let sum = exact_sum_$S(a, b);
    let bits = bitcast<$U>(sum.x);
    let toward_zero = $U((sum.x < 0.0) != (sum.y < 0.0));
    let is_exact = (sum.y == 0.0) | !is_finite_$S(sum.x);
    return bitcast<$F>(select((bits - toward_zero) | 1, bits, is_exact));
}

// For narrow floats, whose product is exact unless it overflows.
fn mul_add_to_odd_(a: f32, b: f32, c: f32) -> f32 {
    let product = keep_(a * b);
    if is_finite_(product) || !is_finite_(a) || !is_finite_(b) {
        return sum_to_odd_(product, c);
    }
    let quarter = sum_to_odd_(keep_(keep_(0.25 * a) * b), keep_(0.25 * c));
    return select(c, 4.0 * quarter, is_finite_(c));
}
