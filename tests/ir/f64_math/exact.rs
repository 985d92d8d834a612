//! The math functions to 80 bits or more, from their series. No math library takes part.

use std::sync::LazyLock;

use cubecl_ir::{Binary, Op, Unary};

use super::turns::{quarter_turn, reduce};
use super::wide::{Wide, wide};

/// A number times a power of two, which keeps its digits at the ends of `f64`'s range.
pub type Scaled = (Wide, i32);

static LN_2: LazyLock<Wide> = LazyLock::new(|| odd_series(wide(1.0) / 3.0, 1.0).scale(1));
static LN_10: LazyLock<Wide> = LazyLock::new(|| ln(wide(10.0)));

/// Below this, a function that is about `x` at 0 equals it in all digits.
const TINY: f64 = 1e-40;
/// Above this, 1 is nothing beside a number.
const HUGE: f64 = 1e40;

/// The sum of a series, given its first term and how term `n` follows from the one before.
fn series(first: Wide, mut next: impl FnMut(Wide, f64) -> Wide) -> Wide {
    let (mut sum, mut term, mut n) = (first, first, 0.0);
    while term.high.abs() > 1e-32 * sum.high.abs() {
        n += 1.0;
        term = next(term, n);
        sum = sum + term;
    }
    sum
}

/// `atanh` for a sign of 1, and `atan` for -1.
fn odd_series(x: Wide, sign: f64) -> Wide {
    let square = x * x * sign;
    series(x, |term, n| term * square * (2.0 * n - 1.0) / (2.0 * n + 1.0))
}

fn split(x: f64) -> Scaled {
    let (fraction, exponent) = libm::frexp(x);
    (wide(fraction), exponent)
}

fn unscaled((x, k): Scaled) -> Wide {
    x.scale(k)
}

fn exp(x: Wide) -> Scaled {
    let k = (x.high / LN_2.high).round();
    (exp_m1(x - *LN_2 * k) + 1.0, k as i32)
}

fn exp_m1(x: Wide) -> Wide {
    if x.high.abs() > 0.5 {
        return unscaled(exp(x)) - 1.0;
    }
    series(x, |term, n| term * x / (n + 1.0))
}

fn ln(x: Wide) -> Wide {
    let (fraction, exponent) = split(x.high);
    let exponent = exponent - i32::from(fraction.high < 0.7);
    let near_one = x.scale(-exponent);
    odd_series((near_one - 1.0) / (near_one + 1.0), 1.0).scale(1) + *LN_2 * f64::from(exponent)
}

fn ln_1p(x: Wide) -> Wide {
    if x.high.abs() < 0.25 { odd_series(x / (x + 2.0), 1.0).scale(1) } else { ln(x + 1.0) }
}

/// `sin(x + turns * pi / 2)`, for `x >= 0`.
fn sin(x: f64, turns: i64) -> Wide {
    let (k, r) = reduce(x);
    let (first, power) = if (k + turns) % 2 == 0 { (r, 1.0) } else { (wide(1.0), 0.0) };
    let size =
        series(first, |term, n| -term * r * r / ((2.0 * n + power) * (2.0 * n + power - 1.0)));
    if (k + turns) % 4 < 2 { size } else { -size }
}

/// The angle of the point `(x, y)`, for `y >= 0`.
fn angle(y: Wide, x: Wide) -> Wide {
    if x.high < 0.0 {
        return quarter_turn().scale(1) - angle(y, -x);
    }
    if y.high > x.high {
        return quarter_turn() - angle(x, y);
    }
    let halved = |t: Wide| t / ((t * t + 1.0).sqrt() + 1.0);
    odd_series(halved(halved(y / x)), -1.0).scale(2)
}

/// `atan2(y, x)`, for `y > 0`.
fn atan2(y: f64, x: f64) -> Scaled {
    let ((y, up), (x, down)) = (split(y), split(x));
    if up - down < -200 && x.high > 0.0 {
        return (y / x, up - down);
    }
    (angle(y.scale((up - down).clamp(-200, 200)), x), 0)
}

/// `erf(x)`, for `x` from 0 to 3.
fn small_erf(x: f64) -> Scaled {
    let (square, (fraction, exponent)) = (wide(x) * x, split(x));
    let sum = series(fraction, |term, n| term * square / (n + 0.5));
    (sum * unscaled(exp(-square)) / quarter_turn().scale(-1).sqrt(), exponent)
}

/// `erfc(x)`, for `x >= 0`. From 3 on, it is Laplace's continued fraction.
fn erfc(x: f64) -> Scaled {
    if x < 3.0 {
        return (-unscaled(small_erf(x)) + 1.0, 0);
    }
    let x = x.min(30.0);
    let divisor = (1..70).rfold(wide(x), |rest, n| wide(f64::from(n) / 2.0) / rest + x);
    let (gaussian, k) = exp(wide(-x) * x);
    (gaussian / divisor / quarter_turn().scale(1).sqrt(), k)
}

/// `(e^x + sign * e^-x) / 2`, for `x > 0`.
fn hyperbolic(x: f64, sign: f64) -> Scaled {
    if x > 50.0 {
        let (power, k) = exp(wide(x));
        return (power, k - 1);
    }
    (exp_m1(wide(x)) + exp_m1(wide(-x)) * sign + (1.0 + sign), -1)
}

/// An odd function, for `a > 0`.
fn odd(op: Unary, a: f64) -> Scaled {
    let x = wide(a);
    let value = match op {
        Unary::Cbrt => return exp(ln(x) / 3.0),
        Unary::Erf if a < 3.0 => return small_erf(a),
        Unary::Erf => -unscaled(erfc(a)) + 1.0,
        _ if a < TINY => x,
        Unary::Sin => sin(a, 0),
        Unary::Tan => sin(a, 0) / sin(a, 1),
        Unary::Asin => angle(x, ((-x + 1.0) * (x + 1.0)).sqrt()),
        Unary::Atan => return atan2(a, 1.0),
        Unary::Sinh => return hyperbolic(a, -1.0),
        Unary::Tanh => hyperbolic(a.min(50.0), -1.0).0 / hyperbolic(a.min(50.0), 1.0).0,
        Unary::Asinh if a > HUGE => ln(x) + *LN_2,
        Unary::Asinh => ln_1p(x + x * x / ((x * x + 1.0).sqrt() + 1.0)),
        Unary::Atanh => (ln_1p(x) - ln_1p(-x)).scale(-1),
        _ => panic!("`{}` has no reference", op.name()),
    };
    (value, 0)
}

fn unary(op: Unary, a: f64) -> Scaled {
    let x = wide(a);
    let value = match op {
        Unary::InverseSqrt => return exp(-ln(x).scale(-1)),
        Unary::Exp => return exp(x),
        Unary::Exp2 => return exp(x * *LN_2),
        Unary::ExpM1 | Unary::Ln1p if a.abs() < TINY => x,
        Unary::ExpM1 if a > 100.0 => return exp(x),
        Unary::ExpM1 => exp_m1(wide(a.max(-100.0))),
        Unary::Ln => ln(x),
        Unary::Log2 => ln(x) / *LN_2,
        Unary::Log10 => ln(x) / *LN_10,
        Unary::Ln1p => ln_1p(x),
        Unary::Cos => sin(a.abs(), 1),
        Unary::Acos => angle(((-x + 1.0) * (x + 1.0)).sqrt(), x),
        Unary::Cosh => return hyperbolic(a.abs(), 1.0),
        Unary::Acosh if a > HUGE => ln(x) + *LN_2,
        Unary::Acosh => ln_1p(x - 1.0 + ((x - 1.0) * (x + 1.0)).sqrt()),
        Unary::Erfc if a > 0.0 => return erfc(a),
        Unary::Erfc => -unscaled(erfc(-a)) + 2.0,
        _ => return signed(odd(op, a.abs()), a < 0.0),
    };
    (value, 0)
}

fn signed((size, k): Scaled, is_negative: bool) -> Scaled {
    (if is_negative { -size } else { size }, k)
}

/// A function's value, where that and its arguments are finite and not zero.
pub fn value(op: &Op, [a, b]: [f64; 2]) -> Scaled {
    match *op {
        Op::Unary(op) => unary(op, a),
        Op::Binary(Binary::Pow) => signed(exp(ln(wide(a.abs())) * b), a < 0.0 && b % 2.0 != 0.0),
        Op::Binary(Binary::Atan2) => signed(atan2(a.abs(), b), a < 0.0),
        Op::Binary(Binary::Hypot) => {
            let k = split(a.abs().max(b.abs())).1;
            let [x, y] = [a, b].map(|side| wide(side).scale(-k));
            ((x * x + y * y).sqrt(), k)
        }
        _ => panic!("`{}` has no reference", op.mnemonic()),
    }
}
