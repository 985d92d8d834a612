//! Numbers that carry their derivative.

use core::ops::{Add, Div, Mul, Neg, Sub};

use cubecl::prelude::*;

/// A value that depends on a score, with its derivative by that score.
///
/// Its arithmetic and functions apply the chain rule, so the backward pass can go through any
/// [`Score`](crate::Score). The forward pass computes only the values.
///
/// ```
/// use cubecl::attention::Dual;
///
/// let x = Dual::variable(3.0);
/// let y = x * x + 1.0;
/// assert_eq!((y.value(), y.derivative()), (10.0, 6.0));
/// ```
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Dual {
    value: f32,
    derivative: f32,
}

#[cube]
impl Dual {
    /// The score itself, whose derivative is 1.
    pub fn variable(value: f32) -> Self {
        Self { value, derivative: 1.0 }
    }

    /// A value that does not depend on the score.
    pub fn constant(value: f32) -> Self {
        Self { value, derivative: 0.0 }
    }

    /// The value alone, to compare or to branch on.
    pub fn value(self) -> f32 {
        self.value
    }

    /// Its derivative by the score.
    pub fn derivative(self) -> f32 {
        self.derivative
    }

    /// A function that is not listed here, from its `value` and `derivative` at [`Dual::value`].
    pub fn chain(self, value: f32, derivative: f32) -> Self {
        // What is constant stays so, also where the function is infinitely steep.
        Self {
            value,
            derivative: select(self.derivative == 0.0, 0.0, derivative * self.derivative),
        }
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        let value = self.value.tanh();
        self.chain(value, value.mul_add(-value, 1.0))
    }

    /// `1 / (1 + exp(-self))`.
    pub fn sigmoid(self) -> Self {
        let value = 1.0 / (1.0 + (-self.value).exp());
        self.chain(value, value * (1.0 - value))
    }

    /// `e` to this power.
    pub fn exp(self) -> Self {
        let value = self.value.exp();
        self.chain(value, value)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.chain(self.value.ln(), 1.0 / self.value)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        let value = self.value.sqrt();
        self.chain(value, 0.5 / value)
    }

    /// This to a constant power.
    pub fn powf(self, exponent: f32) -> Self {
        let derivative = exponent * self.value.powf(exponent - 1.0);
        self.chain(self.value.powf(exponent), select(exponent == 0.0, 0.0, derivative))
    }

    /// The sine.
    pub fn sin(self) -> Self {
        self.chain(self.value.sin(), self.value.cos())
    }

    /// The cosine.
    pub fn cos(self) -> Self {
        self.chain(self.value.cos(), -self.value.sin())
    }

    /// The absolute value, whose derivative at 0 is 0.
    pub fn abs(self) -> Self {
        self.chain(self.value.abs(), select(self.value == 0.0, 0.0, self.value.signum()))
    }

    /// The greater of the two, or this one if they are equal or either is NaN.
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        if other.value > self.value { other } else { self }
    }

    /// The lesser of the two, or this one if they are equal or either is NaN.
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        if other.value < self.value { other } else { self }
    }

    /// This, held between two bounds.
    pub fn clamp(self, least: f32, most: f32) -> Self {
        self.max(least).min(most)
    }
}

#[cube]
impl From<f32> for Dual {
    fn from(value: f32) -> Self {
        Self::constant(value)
    }
}

#[cube]
impl Neg for Dual {
    type Output = Self;

    fn neg(self) -> Self {
        Self { value: -self.value, derivative: -self.derivative }
    }
}

/// An operator on two duals, and on a dual and an `f32` in either order. The expressions give the
/// result's derivative from the values `x` and `y` and the derivatives `dx` and `dy`, in these cases.
macro_rules! operator {
    ($trait:ident, $method:ident, $op:tt, |$x:pat, $dx:ident, $y:pat, $dy:ident| $both:expr, $left:expr, $right:expr) => {
        #[cube]
        #[allow(unused_variables)]
        impl $trait for Dual {
            type Output = Dual;

            fn $method(self, other: Dual) -> Dual {
                let ($x, $dx, $y, $dy) = (self.value, self.derivative, other.value, other.derivative);
                Dual { value: self.value $op other.value, derivative: $both }
            }
        }

        #[cube]
        #[allow(unused_variables)]
        impl $trait<f32> for Dual {
            type Output = Dual;

            fn $method(self, other: f32) -> Dual {
                let ($x, $dx, $y) = (self.value, self.derivative, other);
                Dual { value: self.value $op other, derivative: $left }
            }
        }

        #[cube]
        #[allow(unused_variables)]
        impl $trait<Dual> for f32 {
            type Output = Dual;

            fn $method(self, other: Dual) -> Dual {
                let ($x, $y, $dy) = (self, other.value, other.derivative);
                Dual { value: self $op other.value, derivative: $right }
            }
        }
    };
}

operator!(Add, add, +, |_, dx, _, dy| dx + dy, dx, dy);
operator!(Sub, sub, -, |_, dx, _, dy| dx - dy, dx, -dy);
operator!(Mul, mul, *, |x, dx, y, dy| dx * y + x * dy, dx * y, x * dy);
operator!(Div, div, /, |x, dx, y, dy| (dx - x / y * dy) / y, dx / y, -(x / y * dy) / y);
