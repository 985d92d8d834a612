// A GPU's quotient is approximate. One step of Newton's method rounds it properly.
fn div_(dividend: f32, divisor: f32) -> f32 {
    // The reciprocal of anything above 2^126 would be flushed to zero.
    let scale = keep_(select(1.0, 0.25, magnitude_(divisor) > 0x7e800000u));
    let a = keep_(dividend * scale);
    let b = keep_(divisor * scale);
    let guess = keep_(a / b);
    // Unless it is kept, a driver moves the select into the product, where zero meets infinity.
    let better = keep_(fma(keep_(mul_add_(-guess, b, a)), 1.0 / b, guess));
    return select(guess, better, is_finite_(better) & is_finite_(guess) & (guess != 0.0));
}

// A GPU's root is approximate. One step of Newton's method rounds it properly.
fn sqrt_(x: f32) -> f32 {
    let guess = keep_(sqrt(x));
    let better = keep_(fma(keep_(mul_add_(-guess, guess, x)), 0.5 / guess, guess));
    return select(guess, better, is_finite_(better));
}

fn is_normal_(x: f32) -> bool {
    return magnitude_(x) - 0x800000u < 0x7f000000u;
}

// At most half the distance from x to either neighbour. It is 0 if `fma` rounds twice, so that no
// remainder from that passes for small.
fn half_step_(x: f32) -> f32 {
    let probe = keep_(0x1.001p0f);
    let half = keep_(fma(probe, probe, -0x1.002p0f));
    return bitcast<f32>(bitcast<u32>(x * 0.99999994) & 0x7f800000u) * half;
}

// The correctly rounded quotient. One step of Newton's method nearly always finds it, and the
// remainder proves that.
fn exact_div_(a: f32, b: f32) -> f32 {
    let inverse = keep_(1.0 / b);
    let guess = a * inverse;
    let near = keep_(fma(keep_(fma(-guess, b, a)), inverse, guess));
    if abs(keep_(fma(-near, b, a))) < abs(b) * half_step_(near) {
        return near;
    }
    return long_div_(a, b);
}

// The correctly rounded root, by the same method.
fn exact_sqrt_(x: f32) -> f32 {
    let inverse = keep_(inverseSqrt(x));
    let guess = x * inverse;
    let near = keep_(fma(keep_(fma(-guess, guess, x)), 0.5 * inverse, guess));
    if abs(keep_(fma(-near, near, x))) < 2.0 * near * half_step_(near) {
        return near;
    }
    return long_sqrt_(x);
}

// The correctly rounded quotient of any numbers. That of the significands is found to within a step, and their
// remainder is then small enough to be exact in wrapping integers.
fn long_div_(a: f32, b: f32) -> f32 {
    let top = (bitcast<u32>(a) & 0x7fffffu) | 0x800000u;
    let bottom = (bitcast<u32>(b) & 0x7fffffu) | 0x800000u;
    let doubled = u32(top < bottom);
    let x = bitcast<f32>(top + 0x3f000000u + (doubled << 23u));
    let y = bitcast<f32>(bottom + 0x3f000000u);
    let inverse = keep_(1.0 / y);
    let guess = keep_(x * inverse);
    let near = bitcast<u32>(fma(keep_(fma(-guess, y, x)), inverse, guess)) - 0x3f000000u;
    let rest = i32((top << (23u + doubled)) - near * bottom);
    let half = i32(bottom >> 1u);
    let digits = near + u32(rest > half) - u32(rest < -half);
    let exponent = (magnitude_(a) >> 23u) - (magnitude_(b) >> 23u) + 126u - doubled;
    let sign = (bitcast<u32>(a) ^ bitcast<u32>(b)) & 0x80000000u;
    let usual = bitcast<f32>(min((min(exponent, 254u) << 23u) + digits, 0x7f800000u) | sign);
    // The reciprocal of anything above 2^126 would be flushed to zero.
    let scale = keep_(select(1.0, 0.25, magnitude_(b) > 0x7e800000u));
    let edge = keep_(a * scale) / keep_(keep_(b * scale));
    return select(edge, usual, is_normal_(a) & is_normal_(b) & (i32(exponent) >= 0));
}

// The correctly rounded root of any number, by the same method.
fn long_sqrt_(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let square = (bits & 0x7fffffu) | 0x800000u;
    let doubled = (~bits >> 23u) & 1u;
    let y = bitcast<f32>(square + 0x3f000000u + (doubled << 23u));
    let inverse = keep_(inverseSqrt(y));
    let guess = keep_(y * inverse);
    let near = bitcast<u32>(fma(keep_(fma(-guess, guess, y)), 0.5 * inverse, guess)) - 0x3f000000u;
    let rest = i32((square << (23u + doubled)) - near * near);
    let digits = near + u32(rest > i32(near)) - u32(rest <= -i32(near));
    let exponent = ((bits >> 23u) + 125u) >> 1u;
    return select(sqrt(x), bitcast<f32>((exponent << 23u) + digits), bits - 0x800000u < 0x7f000000u);
}
