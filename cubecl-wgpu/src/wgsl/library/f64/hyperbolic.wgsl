fn sinh_f64_(x: f64) -> f64 {
    if abs(x) < 20.0 {
        let t = keep_f64_(exp_m1_f64_(abs(x)));
        return copysign_f64_(0.5 * keep_f64_(t + div_f64_(t, t + 1.0)), x);
    }
    return copysign_f64_(scaled_exp_f64_(abs(x), -1.0), x);
}

fn cosh_f64_(x: f64) -> f64 {
    let half = keep_f64_(scaled_exp_f64_(abs(x), -1.0));
    return half + div_f64_(0.25, half);
}

fn tanh_f64_(x: f64) -> f64 {
    let t = keep_f64_(exp_m1_f64_(2.0 * min(abs(x), 20.0)));
    return select(copysign_f64_(div_f64_(t, t + 2.0), x), x, is_nan_f64_(x));
}

fn asinh_f64_(x: f64) -> f64 {
    let a = abs(x);
    if a < 0x1p28 {
        let excess = div_f64_(a * a, 1.0 + sqrt(1.0 + a * a));
        return copysign_f64_(ln_1p_f64_(keep_f64_(a + excess)), x);
    }
    return copysign_f64_(ln_f64_(a) + 0.6931471805599453, x);
}

fn acosh_f64_(x: f64) -> f64 {
    let t = keep_f64_(x - 1.0);
    if t < 0x1p28 {
        return select(ln_1p_f64_(keep_f64_(t + sqrt(2.0 * t + t * t))), nan_f64_(), t < 0.0);
    }
    return ln_f64_(x) + 0.6931471805599453;
}

fn atanh_f64_(x: f64) -> f64 {
    let size = 0.5 * ln_1p_f64_(div_f64_(2.0 * abs(x), 1.0 - abs(x)));
    return select(copysign_f64_(size, x), nan_f64_(), magnitude_f64_(x) > 0x3ff0000000000000lu);
}
