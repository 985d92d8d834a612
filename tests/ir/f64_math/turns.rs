//! Divides any `f64` by pi / 2, whose digits come from Machin's formula.

use std::sync::LazyLock;

use super::wide::{Wide, wide};

/// A number in base 2^32, whose first digit is its whole part.
type Fixed = [i64; 44];

/// Carries, so that each digit after the first is in range.
fn carried(mut x: Fixed) -> Fixed {
    for at in (1..x.len()).rev() {
        x[at - 1] += x[at] >> 32;
        x[at] &= 0xffff_ffff;
    }
    x
}

fn sum(a: Fixed, factor: i64, b: Fixed) -> Fixed {
    carried(std::array::from_fn(|at| a[at] + factor * b[at]))
}

fn quotient(x: Fixed, divisor: i64) -> Fixed {
    let mut rest = 0;
    x.map(|digit| {
        let dividend = (rest << 32) + digit;
        rest = dividend % divisor;
        dividend / divisor
    })
}

fn whole(n: i64) -> Fixed {
    std::array::from_fn(|at| if at == 0 { n } else { 0 })
}

/// factor * atan(1 / n)
fn arccot(factor: i64, n: i64) -> Fixed {
    let (mut total, mut power, mut k) = (whole(0), quotient(whole(factor), n), 0);
    while power != whole(0) {
        total = sum(total, 1 - k % 2 * 2, quotient(power, 2 * k + 1));
        (power, k) = (quotient(power, n * n), k + 1);
    }
    total
}

static QUARTER_TURN: LazyLock<Fixed> = LazyLock::new(|| sum(arccot(8, 5), -1, arccot(2, 239)));

/// The bits of 2 / pi after the point, by long division.
static BITS: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let mut rest = whole(1);
    let next = |_| {
        let doubled = sum(rest, 1, rest);
        let fits = doubled >= *QUARTER_TURN;
        rest = sum(doubled, -i64::from(fits), *QUARTER_TURN);
        fits
    };
    (0..1280).map(next).collect()
});

/// Leading digits are added first, so that they cancel exactly.
fn from_digits(digits: &[i64]) -> Wide {
    let terms = (0..).zip(digits).map(|(place, &digit)| wide(digit as f64).scale(-32 * place));
    terms.fold(wide(0.0), |sum, term| sum + term)
}

pub fn quarter_turn() -> Wide {
    from_digits(&QUARTER_TURN[..5])
}

/// `(k, r)` such that `x = k * pi / 2 + r` up to whole turns, with `|r| <= pi / 4`, for `x >= 0`.
pub fn reduce(x: f64) -> (i64, Wide) {
    if x < 0.78 {
        return (0, wide(x));
    }
    let (m, e) = (x.to_bits() & ((1 << 52) - 1) | 1 << 52, (x.to_bits() >> 52) as i32 - 1075);
    let bit = |at: i32| usize::try_from(at).is_ok_and(|at| BITS[at]);
    // The product's digits, from the seventh after the point up to its whole part.
    let (mut digits, mut carry) = ([0; 8], 0);
    for (place, digit) in digits.iter_mut().enumerate().rev() {
        let end = e + 32 * place as i32;
        carry += u128::from(m) * (end - 32..end).fold(0, |sum, at| 2 * sum + u128::from(bit(at)));
        (*digit, carry) = (i64::from(carry as u32), carry >> 32);
    }
    let k = digits[0] + (digits[1] >> 31);
    digits[0] -= k;
    (k, from_digits(&digits) * quarter_turn())
}
