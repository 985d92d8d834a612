// An 8-bit float is held as the f32 of the same value. A NaN keeps its sign and fraction, so that a
// copy changes no bits. `top` is the bits of the greatest finite value.
fn fp8_from_bits_(bits: u32, fraction: u32, bias: u32, top: u32) -> f32 {
    let size = bits & 0x7fu;
    let normal = (size << (23u - fraction)) + ((127u - bias) << 23u);
    let subnormal = f32(size) * bitcast<f32>((128u - bias - fraction) << 23u);
    let finite = select(normal, bitcast<u32>(subnormal), (size >> fraction) == 0u);
    return bitcast<f32>(finite | select(0u, 0x7f800000u, size > top) | ((bits & 0x80u) << 24u));
}

// Rounds a finite number and saturates, or undoes `fp8_from_bits_`.
fn fp8_to_bits_(x: f32, fraction: u32, bias: u32, top: u32) -> u32 {
    let size = magnitude_(x);
    let lost = 23u - fraction;
    let to_even = (1u << (lost - 1u)) - 1u + ((size >> lost) & 1u);
    var bits = min((size - ((127u - bias) << 23u) + to_even) >> lost, top);
    let steps = round(abs(x) * bitcast<f32>((126u + bias + fraction) << 23u));
    bits = select(bits, u32(steps), size < ((128u - bias) << 23u));
    bits = select(bits, (size >> lost) & 0x7fu, size >= 0x7f800000u);
    return bits | ((bitcast<u32>(x) >> 24u) & 0x80u);
}

fn e4m3_from_bits_(bits: u32) -> f32 {
    return fp8_from_bits_(bits, 3u, 7u, 0x7eu);
}

fn e4m3_to_bits_(x: f32) -> u32 {
    return fp8_to_bits_(x, 3u, 7u, 0x7eu);
}

fn to_e4m3_(x: f32) -> f32 {
    let saturated = e4m3_to_bits_(x) | select(0u, 0x7eu, magnitude_(x) == 0x7f800000u);
    return e4m3_from_bits_(select(saturated, 0x7fu, is_nan_(x)));
}

fn e5m2_from_bits_(bits: u32) -> f32 {
    return fp8_from_bits_(bits, 2u, 15u, 0x7bu);
}

fn e5m2_to_bits_(x: f32) -> u32 {
    return fp8_to_bits_(x, 2u, 15u, 0x7bu);
}

fn to_e5m2_(x: f32) -> f32 {
    return e5m2_from_bits_(select(e5m2_to_bits_(x), 0x7fu, is_nan_(x)));
}
