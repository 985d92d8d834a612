//! The ways to call a reduction.

use cubecl::prelude::*;
use cubecl_runtime::Result;
use cubecl_std::check;

use crate::kernel::Job;
use crate::{Operation, Strategy};

/// Reduces along some axes, which the result lacks.
pub fn reduce(
    client: &ComputeClient,
    input: &TensorHandle,
    operation: impl Operation,
    axes: &[usize],
) -> Result<TensorHandle> {
    Reduce::new(operation).axes(axes).run(client, input)
}

/// Reduces all elements to one, in a tensor of no axes.
pub fn reduce_all(
    client: &ComputeClient,
    input: &TensorHandle,
    operation: impl Operation,
) -> Result<TensorHandle> {
    Reduce::new(operation).run(client, input)
}

/// A reduction with options.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run` or `run_into`"]
pub struct Reduce<O> {
    operation: O,
    axes: Option<Vec<usize>>,
    keeps_axes: bool,
    dtype: Option<DType>,
    strategy: Strategy,
}

impl<O: Operation> Reduce<O> {
    /// An operation over all axes.
    pub fn new(operation: O) -> Self {
        let strategy = Strategy::default();
        Self { operation, axes: None, keeps_axes: false, dtype: None, strategy }
    }

    /// Reduces along these axes only, given in any order. With none, each element is reduced alone.
    pub fn axes(self, axes: &[usize]) -> Self {
        Self { axes: Some(axes.into()), ..self }
    }

    /// Leaves the reduced axes in the result, with size 1.
    pub fn keep_axes(self, is_on: bool) -> Self {
        Self { keeps_axes: is_on, ..self }
    }

    /// Gives the result this type. A built-in operation accumulates in 64 bits if it has 64, and in
    /// floats if it is a float. A sum or a product wraps in an integer type that is named here.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Chooses how the work is shared out.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// The result, as a new contiguous tensor.
    pub fn run(&self, client: &ComputeClient, input: &TensorHandle) -> Result<TensorHandle> {
        let (axes, dtype, shape) = self.describe(input)?;
        let output = TensorHandle::empty(client, dtype, &shape)?;
        self.launch(client, input, &axes, &output)?;
        Ok(output)
    }

    /// Writes the result to a tensor of its type and shape, with any strides.
    pub fn run_into(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &mut TensorHandle,
    ) -> Result<()> {
        let (axes, dtype, shape) = self.describe(input)?;
        check::output(output, dtype, &shape, &[input])?;
        self.launch(client, input, &axes, output)
    }

    /// The reduced axes in order, and the result's type and shape.
    fn describe(&self, input: &TensorHandle) -> Result<(Vec<usize>, DType, Vec<usize>)> {
        let mut axes = self.axes.clone().unwrap_or_else(|| (0..input.rank()).collect());
        check::axes(input, &axes)?;
        axes.sort_unstable();
        let len = axes.iter().map(|&axis| input.shape()[axis]).product();
        let dtype = self.operation.result_type(input.dtype(), len, self.dtype)?;
        let size = |(axis, &size): (usize, &usize)| match axes.contains(&axis) {
            true => self.keeps_axes.then_some(1),
            false => Some(size),
        };
        let shape = input.shape().iter().enumerate().filter_map(size).collect();
        Ok((axes, dtype, shape))
    }

    fn launch(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        axes: &[usize],
        output: &TensorHandle,
    ) -> Result<()> {
        self.strategy.check(client.info())?;
        if output.is_empty() {
            return Ok(());
        }
        let mut shape = input.shape().to_vec();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let output = output.reshape(&shape)?;
        let (is_dtype_named, strategy) = (self.dtype.is_some(), self.strategy);
        self.operation.run(Job { client, input, axes, output, is_dtype_named, strategy })
    }
}
