//! New tensors.

use core::ops::Range;

use cubecl::prelude::*;
use cubecl_random::{Generator, random_normal, random_uniform};
use cubecl_runtime::{Result, TensorElement};
use cubecl_std::Expression;

use crate::Tensor;
use crate::fusion::extend;
use crate::operand::check_fits;
use crate::value::Step;

#[cube(launch)]
fn count_from<I: Int, T: Element>(start: I, output: &mut [T], #[define(I, T)] dtypes: [DType; 2]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = T::cast_from(start + I::cast_from(ABSOLUTE_POS));
    }
}

impl Tensor {
    /// A tensor of these values, with the last axis counting fastest.
    pub fn upload<T: TensorElement>(
        client: &ComputeClient,
        values: &[T],
        shape: &[usize],
    ) -> Result<Self> {
        Ok(Self::from_handle(client, TensorHandle::upload(client, values, shape)?))
    }

    /// One number in every element. Elementwise operations read it without giving it memory.
    pub fn full(
        client: &ComputeClient,
        dtype: DType,
        shape: &[usize],
        value: impl Element,
    ) -> Result<Self> {
        check_fits(value, dtype)?;
        let elements = Expression::scalar(value, dtype).broadcast(shape)?;
        extend(client, dtype, shape, &[], Step::Compute(Box::new(move |_| Ok(elements.clone()))))
    }

    /// [`full`](Self::full) of 0, or of `false`.
    pub fn zeros(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::full(client, dtype, shape, 0)
    }

    /// [`full`](Self::full) of 1, or of `true`.
    pub fn ones(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::full(client, dtype, shape, 1)
    }

    /// The whole numbers of a range, along one axis.
    pub fn arange(client: &ComputeClient, dtype: DType, range: Range<i64>) -> Result<Self> {
        if range.is_empty() {
            return Self::zeros(client, dtype, &[0]);
        }
        let ends = [range.start, range.end - 1];
        ends.iter().try_for_each(|&end| check_fits(end, dtype))?;
        let len = usize::try_from(range.end.abs_diff(range.start)).unwrap_or(usize::MAX);
        let mut output = TensorHandle::empty(client, dtype, &[len])?;
        // Not every device has 64-bit integers.
        let holds = |counter: &DType| ends.iter().all(|&end| check_fits(end, *counter).is_ok());
        let counter = [DType::I32, DType::U32].into_iter().find(holds).unwrap_or(DType::I64);
        count_from::launch(client, Grid::linear(len), range.start, &mut output, [counter, dtype])?;
        Ok(Self::from_handle(client, output))
    }

    /// Random floats, spread evenly from `low` up to but not including `high`.
    pub fn uniform(
        client: &ComputeClient,
        generator: &mut Generator,
        dtype: DType,
        shape: &[usize],
        low: f64,
        high: f64,
    ) -> Result<Self> {
        let handle = random_uniform(client, generator, dtype, shape, low, high)?;
        Ok(Self::from_handle(client, handle))
    }

    /// Random floats from a normal distribution.
    pub fn normal(
        client: &ComputeClient,
        generator: &mut Generator,
        dtype: DType,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> Result<Self> {
        let handle = random_normal(client, generator, dtype, shape, mean, deviation)?;
        Ok(Self::from_handle(client, handle))
    }
}
