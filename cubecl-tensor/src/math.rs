//! Elementwise functions of floats.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cubecl::prelude::*;
use cubecl_runtime::Result;
use cubecl_std::{FloatBinary, FloatUnary};

use crate::{Operand, Tensor};

/// Makes a method from a function and its gradient, which is written in terms of the result's
/// gradient and of either the argument `x` or the result `y`.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        $name:ident $operation:ident: |$x:ident| $value:expr, |$g:ident, $saved:ident| $gradient:expr;
    )*) => {$(
        #[cube(operation($operation: FloatUnary))]
        fn $name<F: Float>($x: Line<F>) -> Line<F> {
            $value
        }

        impl Tensor {
            $(#[$doc])*
            pub fn $name(&self) -> Result<Self> {
                let output = self.unary($operation)?;
                let saved = functions!(@pick $saved, self, &output);
                Ok(output.clone().with_rule(self, [saved], |$g, [$saved]| $gradient))
            }
        }
    )*};
    (@pick x, $x:expr, $y:expr) => { $x };
    (@pick y, $x:expr, $y:expr) => { $y };
}

functions! {
    /// `e` to the power of each element.
    exp Exp: |x| x.exp(), |g, y| g.mul(y);
    /// The natural logarithm.
    ln Ln: |x| x.ln(), |g, x| g.div(x);
    /// The square root.
    sqrt Sqrt: |x| x.sqrt(), |g, y| g.div(y.mul(2)?);
    /// The sine.
    sin Sin: |x| x.sin(), |g, x| g.mul(x.cos()?);
    /// The cosine.
    cos Cos: |x| x.cos(), |g, x| g.mul(x.sin()?)?.neg();
    /// The hyperbolic tangent.
    tanh Tanh: |x| x.tanh(), |g, y| g.mul((1.0 - y.mul(y)?)?);
    /// The error function.
    erf Erf: |x| x.erf(), |g, x| g.mul(x.mul(x)?.neg()?.exp()?.mul(FRAC_2_SQRT_PI)?);
    /// `x * (1 + erf(x / √2)) / 2`
    gelu Gelu: |x| x * normal_below(x), |g, x| g.mul(x.unary(GeluSlope)?);
}

/// The normal distribution's share below `x`.
#[cube]
fn normal_below<F: Float>(x: Line<F>) -> Line<F> {
    ((x * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

#[cube(operation(GeluSlope: FloatUnary))]
fn gelu_slope<F: Float>(x: Line<F>) -> Line<F> {
    normal_below(x) + x * (x * x * -0.5).exp() * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * 0.5)
}

#[cube(operation(Power: FloatBinary))]
fn power<F: Float>(base: Line<F>, exponent: Line<F>) -> Line<F> {
    base.powf(exponent)
}

impl Tensor {
    /// Each element to a power.
    pub fn powf(&self, exponent: impl Operand) -> Result<Self> {
        let exponent = &exponent.like(self)?;
        // The masks cover the places where the function is flat but its formula gives 0 × ∞.
        let output =
            self.binary(exponent, Power)?.with_rule(self, [self, exponent], |g, [x, e]| {
                g.mul(e)?.mul(x.powf(e.sub(1)?)?)?.mask_fill(&e.equal(0)?, 0)
            });
        Ok(output.with_rule(exponent, [self, exponent], |g, [x, e]| {
            let is_flat = x.equal(0)?.and(e.greater_equal(0)?)?;
            g.mul(x.powf(e)?)?.mul(x.ln()?)?.mask_fill(&is_flat, 0)
        }))
    }
}
