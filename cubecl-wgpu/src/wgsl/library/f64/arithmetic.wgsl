// A driver could otherwise multiply by a reciprocal, or merge this with another quotient.
fn div_f64_(a: f64, b: f64) -> f64 {
    return keep_f64_(keep_f64_(a) / keep_f64_(keep_f64_(b)));
}

// The rounded sum and what it lacks, for |a| >= |b| or a zero a.
fn ordered_sum_f64_(a: f64, b: f64) -> vec2<f64> {
    let sum = keep_f64_(a + b);
    return vec2(sum, keep_f64_(b - keep_f64_(sum - a)));
}
