//! Elementwise operations of floats and integers, and their operators.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_std::{Binary, Domain, FloatBinary, FloatUnary, IntUnary, NumericUnary, Unary, ops};

use crate::fusion::fuse;
use crate::operand::Sealed;
use crate::tensor::require;
use crate::{Operand, Tensor};

#[cube(operation(NegateFloat: FloatUnary))]
fn negate_float<F: Float>(x: Line<F>) -> Line<F> {
    -x
}

#[cube(operation(NegateInt: IntUnary))]
fn negate_int<I: Int>(x: Line<I>) -> Line<I> {
    x.wrapping_neg()
}

#[cube(operation(Abs: NumericUnary))]
fn abs<T: Numeric>(x: Line<T>) -> Line<T> {
    x.abs()
}

#[cube(operation(ThroughAbs: FloatBinary))]
fn through_abs<F: Float>(g: Line<F>, x: Line<F>) -> Line<F> {
    select_many(x.less_than(0.0), -g, select_many(x.greater_than(0.0), g, Line::new(F::ZERO)))
}

#[cube(operation(ThroughRelu: FloatBinary))]
fn through_relu<F: Float>(g: Line<F>, y: Line<F>) -> Line<F> {
    select_many(y.equal(0.0), Line::new(F::ZERO), g)
}

fn no_rule(_: &Tensor, _: &[Tensor; 0]) -> Result<Tensor> {
    let message = "it depends on a `map` or `zip`, which has no gradient; detach that operation's \
                   inputs, and give it one with `with_rule`";
    Err(Error::invalid_argument("tensor", message))
}

impl Tensor {
    /// Applies your own `#[cube]` operation to each element, as a step of the fused kernel. 16-bit
    /// floats reach it as `f32`, and its result is rounded.
    ///
    /// A gradient cannot pass through it, and trying is an error; see [`with_rule`](Self::with_rule).
    pub fn map<D: Domain, O: Unary<D>>(
        &self,
        operation: impl Argument<O> + Copy + Send + 'static,
    ) -> Result<Self> {
        Ok(self.unary(operation)?.with_rule(self, [], no_rule))
    }

    /// As [`map`](Self::map), for each pair of elements.
    pub fn zip<D: Domain, O: Binary<D>>(
        &self,
        other: impl Operand,
        operation: impl Argument<O> + Copy + Send + 'static,
    ) -> Result<Self> {
        let other = &other.like(self)?;
        Ok(self.binary(other, operation)?.with_rule(self, [], no_rule).with_rule(
            other,
            [],
            no_rule,
        ))
    }

    pub(crate) fn unary<D: Domain, O: Unary<D>>(
        &self,
        operation: impl Argument<O> + Copy + Send + 'static,
    ) -> Result<Self> {
        D::check("input", self.dtype())?;
        fuse(self.client(), self.dtype(), [self], move |[x]| x.map(operation))
    }

    pub(crate) fn binary<D: Domain, O: Binary<D>>(
        &self,
        other: &Self,
        operation: impl Argument<O> + Copy + Send + 'static,
    ) -> Result<Self> {
        D::check("a", self.dtype())?;
        fuse(self.client(), self.dtype(), [self, other], move |[a, b]| a.zip(b, operation))
    }

    /// Each element converted as `as` does. Anything but zero is `true`.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        let output = fuse(self.client(), dtype, [self], move |[x]| Ok(x.cast(dtype)))?;
        Ok(output.with_rule(self, [], |g, []| Ok(g.clone())))
    }

    /// `self + other`. Integers wrap.
    pub fn add(&self, other: impl Operand) -> Result<Self> {
        let other = &other.like(self)?;
        let sum = self.binary(other, ops::Add)?.with_rule(self, [], |g, []| Ok(g.clone()));
        Ok(sum.with_rule(other, [], |g, []| Ok(g.clone())))
    }

    /// `self - other`. Integers wrap.
    pub fn sub(&self, other: impl Operand) -> Result<Self> {
        let other = &other.like(self)?;
        let difference = self.binary(other, ops::Sub)?.with_rule(self, [], |g, []| Ok(g.clone()));
        Ok(difference.with_rule(other, [], |g, []| g.neg()))
    }

    /// `self * other`. Integers wrap.
    pub fn mul(&self, other: impl Operand) -> Result<Self> {
        let other = &other.like(self)?;
        let product = self.binary(other, ops::Mul)?.with_rule(self, [other], |g, [b]| g.mul(b));
        Ok(product.with_rule(other, [self], |g, [a]| g.mul(a)))
    }

    /// `self / other`. Integers round towards zero, and dividing one by zero is a kernel panic.
    pub fn div(&self, other: impl Operand) -> Result<Self> {
        let other = &other.like(self)?;
        let quotient = self.binary(other, ops::Div)?.with_rule(self, [other], |g, [b]| g.div(b));
        Ok(quotient.with_rule(other, [self, other], |g, [a, b]| {
            let b = b.widened()?;
            g.widened()?.mul(a.widened()?.div(&b)?.div(&b)?)?.neg()
        }))
    }

    /// `-self`. Integers wrap.
    pub fn neg(&self) -> Result<Self> {
        let output =
            if self.dtype().is_float() { self.unary(NegateFloat) } else { self.unary(NegateInt) };
        Ok(output?.with_rule(self, [], |g, []| g.neg()))
    }

    /// The magnitude. Its slope at 0 is 0.
    pub fn abs(&self) -> Result<Self> {
        Ok(self.unary(Abs)?.with_rule(self, [self], |g, [x]| g.binary(x, ThroughAbs)))
    }

    /// Each element moved into `min..=max`; NaN stays. The slope at either end is 1.
    pub fn clamp<T: Element>(&self, min: T, max: T) -> Result<Self> {
        require(min <= max, "max", || format!("{min}..={max} is empty"))?;
        let output = self.binary(&min.like(self)?, ops::Max)?.binary(&max.like(self)?, ops::Min)?;
        Ok(output.with_rule(self, [self], move |g, [x]| {
            x.greater_equal(min)?.and(x.less_equal(max)?)?.select(g, 0)
        }))
    }

    /// `max(self, 0)`; NaN stays. The slope at 0 is 0.
    pub fn relu(&self) -> Result<Self> {
        let output = self.binary(&0.like(self)?, ops::Max)?;
        Ok(output.clone().with_rule(self, [&output], |g, [y]| g.binary(y, ThroughRelu)))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        operators!(@for Tensor, $operator $method);
        operators!(@for &Tensor, $operator $method);
    )*};
    (@for $tensor:ty, $operator:ident $method:ident) => {
        impl<R: Operand> core::ops::$operator<R> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: R) -> Result<Tensor> {
                Tensor::$method(&self, other)
            }
        }

        impl core::ops::$operator<$tensor> for f64 {
            type Output = Result<Tensor>;

            fn $method(self, other: $tensor) -> Result<Tensor> {
                Tensor::$method(&self.like(&other)?, other)
            }
        }
    };
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl core::ops::Neg for Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        Tensor::neg(&self)
    }
}

impl core::ops::Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        Tensor::neg(self)
    }
}
