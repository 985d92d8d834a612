// An f16 is held as the f32 of the same value. The built-in packing functions will not do: they may
// round toward zero and flush subnormal numbers.
fn f16_from_bits_(bits: u32) -> f32 {
    let size = bits & 0x7fffu;
    let normal = (size << 13u) + select(0x38000000u, 0x70000000u, size >= 0x7c00u);
    let wide = select(normal, bitcast<u32>(f32(size) * 0x1p-24f), size < 0x400u);
    return bitcast<f32>(wide | ((bits & 0x8000u) << 16u));
}

fn f16_to_bits_(x: f32) -> u32 {
    let size = magnitude_(x);
    var bits = min((size - 0x38000000u + 0xfffu + ((size >> 13u) & 1u)) >> 13u, 0x7c00u);
    bits = select(bits, u32(round(abs(x) * 0x1p24f)), size < 0x38800000u);
    bits = select(bits, max((size >> 13u) & 0x7fffu, 0x7c01u), is_nan_(x));
    return bits | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn to_f16_(x: f32) -> f32 {
    return f16_from_bits_(f16_to_bits_(x));
}
