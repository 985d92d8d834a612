//! Double-double arithmetic: about 104 bits, for numbers far from both ends of `f64`'s range.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The sum of a number and of what it lacks.
#[derive(Clone, Copy, Debug)]
pub struct Wide {
    pub high: f64,
    pub low: f64,
}

pub fn wide(x: f64) -> Wide {
    Wide { high: x, low: 0.0 }
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let high = a + b;
    let from_b = high - a;
    Wide { high, low: (a - (high - from_b)) + (b - from_b) }
}

impl Wide {
    /// This times 2^k.
    pub fn scale(self, k: i32) -> Self {
        Self { high: libm::scalbn(self.high, k), low: libm::scalbn(self.low, k) }
    }

    pub fn sqrt(self) -> Self {
        let guess = wide(self.high.sqrt());
        if self.high == 0.0 { self } else { (guess + self / guess).scale(-1) }
    }
}

impl From<f64> for Wide {
    fn from(x: f64) -> Self {
        wide(x)
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<T: Into<Wide>> Add<T> for Wide {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        let (high, low) = (exact_sum(self.high, other.high), exact_sum(self.low, other.low));
        let sum = exact_sum(high.high, high.low + low.high);
        exact_sum(sum.high, sum.low + low.low)
    }
}

impl<T: Into<Wide>> Sub<T> for Wide {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(other.into().neg())
    }
}

impl<T: Into<Wide>> Mul<T> for Wide {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = self.high * other.high;
        let lost = self.high.mul_add(other.high, -high);
        exact_sum(high, lost + self.high * other.low + self.low * other.high)
    }
}

impl<T: Into<Wide>> Div<T> for Wide {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        let guess = self.high / other.high;
        exact_sum(guess, (self - other * guess).high / other.high)
    }
}
