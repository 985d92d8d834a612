//! Sums, products and means that an overflow along the way does not falsify.

use core::marker::PhantomData;

use cubecl::prelude::*;
use cubecl_runtime::TensorElement;

use crate::Reduction;
use crate::builtin::Real;

/// An integer that a tensor can hold.
pub trait Whole: Int + TensorElement {}

impl<I: Int + TensorElement> Whole for I {}

/// The number of values that an `I` has.
#[cube]
fn modulus<I: Int>() -> f32 {
    if size_of::<I>() == 4 { 4_294_967_296.0 } else { 18_446_744_073_709_551_616.0 }
}

/// An integer of twice the width, which is `low + wraps * modulus`.
#[cube]
#[derive(Clone, Copy, Default)]
pub struct Wide<I> {
    low: I,
    wraps: I,
}

#[cube]
impl<I: Int> Wide<I> {
    fn new(low: I) -> Self {
        Self { low, wraps: I::ZERO }
    }

    fn plus(self, other: Self) -> Self {
        let low = self.low.wrapping_add(other.low);
        // A sum that does not wrap falls just when the addend is negative.
        let carry = I::cast_from(low < self.low) - I::cast_from(other.low < I::ZERO);
        Self { low, wraps: self.wraps + other.wraps + carry }
    }
}

/// The sum of integers. It is a kernel panic if an `I` cannot hold it.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct CheckedSum<I>(pub PhantomData<I>);

#[cube]
impl<I: Whole> Reduction for CheckedSum<I> {
    type Value = I;
    type State = Wide<I>;
    type Output = I;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> Wide<I> {
        Wide::<I>::new(I::ZERO)
    }

    fn add(&self, sum: Wide<I>, value: I, _: usize) -> Wide<I> {
        sum.plus(Wide::<I>::new(value))
    }

    fn merge(&self, a: Wide<I>, b: Wide<I>) -> Wide<I> {
        a.plus(b)
    }

    fn finish(&self, sum: Wide<I>, _: usize) -> I {
        let bits = 8 * size_of::<I>();
        assert!(
            sum.wraps == I::ZERO,
            "the sum does not fit in {bits} bits; name a wider or a float `dtype`, or cast to one"
        );
        sum.low
    }
}

/// The product of integers. It is a kernel panic if an `I` cannot hold it.
///
/// Its state is the wrapped product, and an estimate of the true one. At most 64 factors of a
/// product that fits are rounded, so the estimate tells whether the two are a modulus apart.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct CheckedProduct<I>(pub PhantomData<I>);

#[cube]
impl<I: Whole> Reduction for CheckedProduct<I> {
    type Value = I;
    type State = (I, f32);
    type Output = I;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> (I, f32) {
        (I::ONE, 1.0)
    }

    fn add(&self, product: (I, f32), value: I, _: usize) -> (I, f32) {
        self.merge(product, (value, f32::cast_from(value)))
    }

    fn merge(&self, a: (I, f32), b: (I, f32)) -> (I, f32) {
        // The estimate stays finite, so that a later zero makes it zero.
        (a.0.wrapping_mul(b.0), (a.1 * b.1).clamp(-1e30, 1e30))
    }

    fn finish(&self, (product, estimate): (I, f32), _: usize) -> I {
        let bits = 8 * size_of::<I>();
        assert!(
            (estimate - f32::cast_from(product)).abs() < modulus::<I>() / 2.0,
            "the product does not fit in {bits} bits; name a wider or a float `dtype`, or cast to one"
        );
        product
    }
}

/// The mean of integers, from their exact sum.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct IntMean<I, F>(pub PhantomData<(I, F)>);

#[cube]
impl<I: Whole, F: Real> Reduction for IntMean<I, F> {
    type Value = I;
    type State = Wide<I>;
    type Output = F;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> Wide<I> {
        Wide::<I>::new(I::ZERO)
    }

    fn add(&self, sum: Wide<I>, value: I, _: usize) -> Wide<I> {
        sum.plus(Wide::<I>::new(value))
    }

    fn merge(&self, a: Wide<I>, b: Wide<I>) -> Wide<I> {
        a.plus(b)
    }

    fn finish(&self, sum: Wide<I>, len: usize) -> F {
        let total = F::cast_from(sum.wraps) * F::cast_from(modulus::<I>()) + F::cast_from(sum.low);
        select(len == 0, F::NAN, total / F::cast_from(len))
    }
}

/// The mean of floats. Its state is their sum, and for when that overflows, the sum of the same
/// divided by 2⁶⁴.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct FloatMean<F>(pub PhantomData<F>);

#[cube]
impl<F: Real> Reduction for FloatMean<F> {
    type Value = F;
    type State = (F, F);
    type Output = F;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> (F, F) {
        (F::ZERO, F::ZERO)
    }

    fn add(&self, sums: (F, F), value: F, _: usize) -> (F, F) {
        self.merge(sums, (value, value * F::cast_from(1.0 / modulus::<u64>())))
    }

    fn merge(&self, a: (F, F), b: (F, F)) -> (F, F) {
        (a.0 + b.0, a.1 + b.1)
    }

    fn finish(&self, (sum, small): (F, F), len: usize) -> F {
        let scale = select(sum.is_finite(), F::ONE, F::cast_from(modulus::<u64>()));
        let mean = select(sum.is_finite(), sum, small) / F::cast_from(len) * scale;
        select(len == 0, F::NAN, mean)
    }
}
