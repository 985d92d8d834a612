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
