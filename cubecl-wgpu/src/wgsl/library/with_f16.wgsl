fn f16_from_bits_(bits: u32) -> f16 {
    return bitcast<vec2<f16>>(bits).x;
}

fn f16_to_bits_(x: f16) -> u32 {
    return bitcast<u32>(vec2(x, 0.0h));
}

// The hidden zero stops a driver from cancelling this against a conversion back.
fn to_f16_(x: f32) -> f16 {
    return f16_from_bits_(f16_to_bits_(f16(x)) + params_.zero_);
}
