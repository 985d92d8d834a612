// erf(x), for |x| <= 1. The polynomial is for erf(x) / x - 1.
fn small_erf_f64_(x: f64) -> f64 {
    let z = x * x;
    var p = -7.795898827002142e-10 * z + 1.3720064546777686e-8;
    p = (p * z - 1.6208483801871705e-7) * z + 1.6447424703317362e-6;
    p = (p * z - 1.492473690741966e-5) * z + 0.00012055294904839707;
    p = (p * z - 0.0008548325975389692) * z + 0.0052239776071164225;
    p = (p * z - 0.02686617064323777) * z + 0.11283791670945006;
    p = (p * z - 0.37612638903183543) * z + 0.12837916709551256;
    // A driver may flush the product with a tiny x.
    return keep_f64_(select(x + keep_f64_(x * p), x * 1.1283791670955126, abs(x) < 1e-300));
}

// erfc(|x|), for |x| >= 1/2. The polynomial is for erfc(a) * e^(a * a) * (a + 1/2), which is nearly
// constant, with a from 1/2 to 27.5.
fn large_erfc_f64_(x: f64) -> f64 {
    let a = min(abs(x), 27.5);
    let t = div_f64_(a - 3.0, a + 3.0);
    var p = -7.648781424368083e-9 * t + 1.1422119725155949e-8;
    p = (p * t + 5.573307131438761e-8) * t - 6.074285979747188e-8;
    p = (p * t - 3.1477398515167936e-7) * t + 1.7229886404530592e-7;
    p = (p * t + 1.740721993256966e-6) * t - 3.634608398466822e-7;
    p = (p * t - 1.0052177386308685e-5) * t + 2.474201304725076e-6;
    p = (p * t + 6.255017342894135e-5) * t - 5.2579820349530154e-5;
    p = (p * t - 0.0003899162177542214) * t + 0.0009443451725080269;
    p = (p * t + 0.0012646959161167128) * t - 0.01188525745895572;
    p = (p * t + 0.034154013671547793) * t - 0.05963683170766464;
    p = (p * t + 0.06482257935139142) * t - 0.02378114717672525;
    p = (p * t - 0.06781055306229067) * t + 0.6265040291348648;
    let square = exact_product_f64_(a, a);
    let gaussian = keep_f64_(exp_from_parts_f64_(exp_parts_f64_(-square.x, -square.y)));
    return keep_f64_(div_f64_(p, a + 0.5) * gaussian);
}

fn erf_f64_(x: f64) -> f64 {
    if abs(x) < 1.0 {
        return small_erf_f64_(x);
    }
    return select(copysign_f64_(1.0 - large_erfc_f64_(x), x), x, is_nan_f64_(x));
}

fn erfc_f64_(x: f64) -> f64 {
    if abs(x) < 0.5 {
        return 1.0 - small_erf_f64_(x);
    }
    let tail = large_erfc_f64_(x);
    return select(select(tail, 2.0 - tail, x < 0.0), x, is_nan_f64_(x));
}
