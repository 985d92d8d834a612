// NVIDIA's driver assumes that `abs` is never negative, which that of the least integer is.
fn abs_i32_(x: i32) -> i32 {
    return i32(min(u32(x), 0u - u32(x)));
}

fn abs_i64_(x: i64) -> i64 {
    return i64(min(u64(x), 0lu - u64(x)));
}

fn mul_high_i32_(a: i32, b: i32) -> i32 {
    return i32(mul_high_u32_(u32(a), u32(b))) - ((a >> 31u) & b) - ((b >> 31u) & a);
}

fn add_carry_(high: u64, a: u64, b: u64) -> u64 {
    return high + u64(a + b < a);
}

fn mul_high_u64_(a: u64, b: u64) -> u64 {
    let half = 0xfffffffflu;
    let low = (a >> 32u) * (b & half) + (((a & half) * (b & half)) >> 32u);
    let middle = (a & half) * (b >> 32u) + (low & half);
    return (a >> 32u) * (b >> 32u) + (low >> 32u) + (middle >> 32u);
}

fn mul_high_i64_(a: i64, b: i64) -> i64 {
    return i64(mul_high_u64_(u64(a), u64(b))) - ((a >> 63u) & b) - ((b >> 63u) & a);
}

fn count_ones_u64_(x: u64) -> u32 {
    return countOneBits(u32(x)) + countOneBits(u32(x >> 32u));
}

fn leading_zeros_u64_(x: u64) -> u32 {
    let high = u32(x >> 32u);
    return select(countLeadingZeros(high), 32u + countLeadingZeros(u32(x)), high == 0u);
}

fn trailing_zeros_u64_(x: u64) -> u32 {
    let low = u32(x);
    return select(countTrailingZeros(low), 32u + countTrailingZeros(u32(x >> 32u)), low == 0u);
}

fn reverse_bits_u64_(x: u64) -> u64 {
    return (u64(reverseBits(u32(x))) << 32u) | u64(reverseBits(u32(x >> 32u)));
}

fn wrap_i8_(x: i32) -> i32 {
    return extractBits(x, 0u, 8u);
}

fn wrap_i16_(x: i32) -> i32 {
    return extractBits(x, 0u, 16u);
}

// A bf16 is held as the f32 of the same value.
fn bf16_from_bits_(bits: u32) -> f32 {
    return bitcast<f32>(bits << 16u);
}

fn bf16_to_bits_(x: f32) -> u32 {
    return bitcast<u32>(x) >> 16u;
}

fn to_bf16_(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let rounded = bits + 0x7fffu + ((bits >> 16u) & 1u);
    return bitcast<f32>(select(rounded, bits | 0x400000u, is_nan_(x)) & 0xffff0000u);
}
