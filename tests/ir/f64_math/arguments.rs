//! The arguments at which a function is tried.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use cubecl_ir::{Binary, Op, Unary};

use crate::generate::Rng;

/// Tried with both signs, and in all pairs.
const SPECIAL: &[f64] = &[
    0.0,
    5e-324,
    1e-310,
    f64::MIN_POSITIVE,
    3e-308,
    1e-200,
    0.5,
    1.0f64.next_down(),
    1.0,
    1.0f64.next_up(),
    2.0,
    2.5,
    3.0,
    1075.0,
    // The largest odd number, and the next.
    9_007_199_254_740_991.0,
    9_007_199_254_740_992.0,
    1e200,
    1.5e308,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

/// Where a function overflows, underflows, or may change its method. Tried with both signs, and
/// with their neighbours.
const THRESHOLDS: &[f64] = &[
    1e-300,
    f64::EPSILON / 4.0,
    0.5,
    FRAC_PI_4,
    SQRT_2,
    FRAC_PI_2,
    2.0,
    PI,
    20.0,
    26.543_258_454_250_98,
    27.2,
    40.0,
    708.396_418_532_264_1,
    709.782_712_893_384,
    710.475_860_073_943_9,
    745.0,
    1022.0,
    1024.0,
    1074.0,
    1_048_576.0,
    268_435_456.0,
    // No `f64` is nearer to a multiple of pi / 2.
    5.319_372_648_326_541e255,
];

/// From -1 to 1.
fn uniform(rng: &mut Rng) -> f64 {
    rng.next() as i64 as f64 / 2f64.powi(63)
}

fn draw(op: &Op, rng: &mut Rng) -> f64 {
    let x = uniform(rng);
    let is_periodic = matches!(op, Op::Unary(Unary::Sin | Unary::Cos | Unary::Tan));
    match rng.below(6) {
        0 => f64::from_bits(rng.next()),
        1 => x * 2f64.powi(rng.below(120) as i32 - 60),
        2 if is_periodic => (x * 2f64.powi(rng.below(40) as i32)).round() * FRAC_PI_2,
        2 => (1.0 + x * 2f64.powi(-(rng.below(53) as i32))).copysign(uniform(rng)),
        3 => x * rng.pick(&[8.0, 30.0, 750.0, 1100.0]),
        _ => x * rng.pick(&[1.0, 2.0, 4.0]),
    }
}

fn draw_pair(op: &Op, rng: &mut Rng) -> [f64; 2] {
    let (a, b) = (draw(op, rng), draw(op, rng));
    match (op, rng.below(3)) {
        (Op::Unary(_), _) | (_, 0) => [a, b],
        // Powers from all over the range, where an error in the logarithm counts most.
        (Op::Binary(Binary::Pow), 1) => [a.abs(), 750.0 * uniform(rng) / a.abs().ln()],
        (Op::Binary(Binary::Pow), _) => [a, b.round()],
        _ => [a, a * 3.0 * uniform(rng)],
    }
}

/// As many rows for each function. `CUBECL_SWEEP` sets how many of them at least are random.
pub fn arguments(op: &Op) -> Vec<[f64; 2]> {
    let random = std::env::var("CUBECL_SWEEP").map_or(2000, |count| count.parse().unwrap());
    let special = Vec::from_iter(SPECIAL.iter().flat_map(|&x| [x, -x]));
    let mut rows = Vec::new();
    if let Op::Binary(_) = op {
        rows.extend(special.iter().flat_map(|&a| special.iter().map(move |&b| [a, b])));
    } else {
        let near = THRESHOLDS.iter().flat_map(|&x| [x.next_down(), x, x.next_up()]);
        rows.extend(near.flat_map(|x| [x, -x]).chain(special.clone()).map(|x| [x, 1.0]));
    }
    let mut rng = Rng(1);
    rows.resize_with(special.len().pow(2) + random, || draw_pair(op, &mut rng));
    rows
}
