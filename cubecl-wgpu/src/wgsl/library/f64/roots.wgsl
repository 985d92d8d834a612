fn cbrt_f64_(x: f64) -> f64 {
    let parts = log_parts_f64_(x);
    let k = (i32(parts.x) + 1077) / 3 - 359;
    let m = keep_f64_((1.0 + parts.y) * power_of_two_f64_(i32(parts.x) - 3 * k));
    // It has 24 digits, so its square is exact.
    let guess = keep_f64_(f64(keep_(exp2(log2(f32(m)) * 0.33333334))));
    let cube = exact_product_f64_(keep_f64_(guess * guess), guess);
    let d = div_f64_(keep_f64_(m - cube.x) - cube.y, cube.x);
    // The binomial series of (1 + d)^(1/3).
    let excess = ((5.0 / 81.0 * d - 1.0 / 9.0) * d + 1.0 / 3.0) * d;
    let root = keep_f64_(guess + keep_f64_(guess * excess));
    let is_usual = is_finite_f64_(x) & (magnitude_f64_(x) != 0);
    return select(x, copysign_f64_(root * power_of_two_f64_(k), x), is_usual);
}

fn hypot_f64_(a: f64, b: f64) -> f64 {
    let sizes = vec2(magnitude_f64_(a), magnitude_f64_(b));
    let k = clamp(i32(u32(max(sizes.x, sizes.y) >> 52u)) - 1023, -1022, 1022);
    let x = keep_f64_(a * power_of_two_f64_(-k));
    let y = keep_f64_(b * power_of_two_f64_(-k));
    let size = keep_f64_(sqrt(x * x + y * y)) * power_of_two_f64_(k);
    return select(size, infinity_f64_(), any(sizes == vec2(0x7ff0000000000000lu)));
}
