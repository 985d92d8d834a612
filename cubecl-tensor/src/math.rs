//! Elementwise functions of floats.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cubecl::prelude::*;
use cubecl_runtime::Result;
use cubecl_std::{FloatBinary, FloatUnary};

use crate::{Operand, Tensor};

/// Makes a method from a function and its gradient, which is written in terms of the result's
/// gradient and of either the argument `x` or the result `y`. Each is one step, and so rounds once.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        $name:ident $operation:ident: |$x:ident| $value:expr,
        $through:ident $rule:ident: |$g:ident, $saved:ident| $gradient:expr;
    )*) => {$(
        #[cube(operation($operation: FloatUnary))]
        fn $name<F: Float>($x: Line<F>) -> Line<F> {
            $value
        }

        #[cube(operation($rule: FloatBinary))]
        fn $through<F: Float>($g: Line<F>, $saved: Line<F>) -> Line<F> {
            $gradient
        }

        impl Tensor {
            $(#[$doc])*
            pub fn $name(&self) -> Result<Self> {
                let output = self.unary($operation)?;
                let saved = functions!(@pick $saved, self, &output);
                Ok(output.clone().with_rule(self, [saved], |g, [saved]| g.binary(saved, $rule)))
            }
        }
    )*};
    (@pick x, $x:expr, $y:expr) => { $x };
    (@pick y, $x:expr, $y:expr) => { $y };
}

functions! {
    /// `e` to the power of each element.
    exp Exp: |x| x.exp(),
    through_exp ThroughExp: |g, y| g * y;
    /// The natural logarithm.
    ln Ln: |x| x.ln(),
    through_ln ThroughLn: |g, x| g / x;
    /// The square root.
    sqrt Sqrt: |x| x.sqrt(),
    through_sqrt ThroughSqrt: |g, y| g / (y * 2.0);
    /// The sine.
    sin Sin: |x| x.sin(),
    through_sin ThroughSin: |g, x| g * x.cos();
    /// The cosine.
    cos Cos: |x| x.cos(),
    through_cos ThroughCos: |g, x| -(g * x.sin());
    /// The hyperbolic tangent.
    tanh Tanh: |x| x.tanh(),
    through_tanh ThroughTanh: |g, x| g * tanh_slope(x);
    /// The error function.
    erf Erf: |x| x.erf(),
    through_erf ThroughErf: |g, x| g * ((-(x * x)).exp() * FRAC_2_SQRT_PI);
    /// `x * (1 + erf(x / √2)) / 2`, accurate also where it is tiny.
    gelu Gelu: |x| x.max(-TAIL) * normal_below(x),
    through_gelu ThroughGelu: |g, x| g * gelu_slope(x);
}

/// Past this the normal distribution has nothing that a float holds. Stopping there avoids ∞ × 0.
const TAIL: f64 = 40.0;

/// The normal distribution's share below `x`. With `1 + erf` the tail would cancel.
#[cube]
fn normal_below<F: Float>(x: Line<F>) -> Line<F> {
    (x * -FRAC_1_SQRT_2).erfc() * 0.5
}

#[cube]
fn gelu_slope<F: Float>(x: Line<F>) -> Line<F> {
    let density = (x * x * -0.5).exp() * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * 0.5);
    normal_below(x) + x.max(-TAIL).min(TAIL) * density
}

/// With `1 - tanh²` the tails would cancel.
#[cube]
fn tanh_slope<F: Float>(x: Line<F>) -> Line<F> {
    let decay = (x.abs() * -2.0).exp();
    decay * 4.0 / ((decay + 1.0) * (decay + 1.0))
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
                let (g, x, e) = (g.widened()?, x.widened()?, e.widened()?);
                g.mul(&e)?.mul(x.powf(e.sub(1)?)?)?.mask_fill(&e.equal(0)?, 0)
            });
        Ok(output.with_rule(exponent, [self, exponent], |g, [x, e]| {
            let (g, x, e) = (g.widened()?, x.widened()?, e.widened()?);
            let is_flat = x.equal(0)?.and(e.greater_equal(0)?)?;
            g.mul(x.powf(e)?)?.mul(x.ln()?)?.mask_fill(&is_flat, 0)
        }))
    }
}
