// This driver's `fma` rounds twice. The f64 product is exact, and rounding the sum to odd makes its
// conversion the only rounding that counts.
fn mul_add_(a: f32, b: f32, c: f32) -> f32 {
    return f32(sum_to_odd_f64_(keep_f64_(f64(a) * f64(b)), keep_f64_(f64(c))));
}

// This driver's `fma` rounds twice, so the errors of both roundings are added back.
fn mul_add_f64_(a: f64, b: f64, c: f64) -> f64 {
    let product = exact_product_f64_(a, b);
    let sum = exact_sum_f64_(product.x, c);
    let error = keep_f64_(sum.y + product.y);
    let plain = select(sum.x, c, is_finite_f64_(a) & is_finite_f64_(b) & !is_finite_f64_(c));
    return select(plain, sum.x + error, is_finite_f64_(error) & (error != 0.0));
}
