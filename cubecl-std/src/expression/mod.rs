//! Elementwise operations that are recorded, and then run as one kernel.

mod evaluate;
mod steps;

use core::fmt;
use std::sync::Arc;

use cubecl::compose::Call;
use cubecl::prelude::*;
use cubecl::{Argument, Result};
use cubecl_runtime::Error;
use smallvec::SmallVec;

use crate::elementwise::Domain;
use crate::layout::broadcast_shapes;
use crate::{Binary, Comparison, Unary, check};

/// A formula over tensors, built at run time, which [`evaluate`](Self::evaluate) runs as one kernel.
///
/// The kernel is compiled once for each formula, and not for each shape or scalar value. Operands
/// broadcast as in NumPy. Clones are cheap, and a part that is used twice is computed once.
///
/// An expression keeps its tensors alive, and reads what they hold when it is evaluated.
///
/// ```
/// # extern crate cubecl_core as cubecl;
/// use cubecl::prelude::*;
/// use cubecl_std::{Expression, FloatUnary, ops};
///
/// #[cube(operation(Sigmoid: FloatUnary))]
/// fn sigmoid<F: Float>(x: Line<F>) -> Line<F> {
///     ((-x).exp() + 1.0).recip()
/// }
///
/// # fn run(client: &ComputeClient, x: TensorHandle) -> cubecl::Result<()> {
/// let x = Expression::tensor(x).cast(DType::F32);
/// let gate = x.zip(&Expression::scalar(1.702, DType::F32), ops::Mul)?.map(Sigmoid)?;
/// let output = x.zip(&gate, ops::Mul)?.cast(DType::F16).evaluate(client)?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Expression(Arc<Node>);

struct Node {
    source: Source,
    operands: SmallVec<[Expression; 3]>,
    dtype: DType,
    shape: SmallVec<[usize; 6]>,
    size: usize,
}

enum Source {
    Tensor(TensorHandle),
    Call(Call<'static>),
    Cast(Call<'static>),
}

/// Dropping each operand from its user would recurse as deep as the expression.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(operand) = self.operands.pop() {
            if let Some(mut node) = Arc::into_inner(operand.0) {
                self.operands.append(&mut node.operands);
            }
        }
    }
}

impl Expression {
    /// The elements of a tensor.
    pub fn tensor(tensor: TensorHandle) -> Self {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
        let (source, operands) = (Source::Tensor(tensor), SmallVec::new());
        Self(Arc::new(Node { source, operands, dtype, shape, size: 1 }))
    }

    /// One value, of shape `[]`, converted as `as` does. An integer that an integer type cannot
    /// hold makes the evaluation an error.
    pub fn scalar(value: impl Element, dtype: DType) -> Self {
        Self::call(steps::scalar(value, dtype), dtype, &[], &[])
    }

    fn call(call: Call<'static>, dtype: DType, shape: &[usize], operands: &[&Self]) -> Self {
        Self::new(Source::Call(call), dtype, shape, operands)
    }

    fn new(source: Source, dtype: DType, shape: &[usize], operands: &[&Self]) -> Self {
        let size = operands.iter().fold(1usize, |size, it| size.saturating_add(it.size()));
        let operands = operands.iter().copied().cloned().collect();
        Self(Arc::new(Node { source, operands, dtype, shape: shape.into(), size }))
    }

    /// The type of the result.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The shape of the result.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The number of tensors, scalars and operations, counting a part each time that it is used.
    /// It saturates.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The tensor, if that is all that this is.
    pub fn as_tensor(&self) -> Option<&TensorHandle> {
        match &self.0.source {
            Source::Tensor(tensor) => Some(tensor),
            Source::Call(_) | Source::Cast(_) => None,
        }
    }

    /// A function of each element, as for [`map`](crate::map).
    pub fn map<D: Domain, O: Unary<D>>(
        &self,
        operation: impl Argument<O> + Send + 'static,
    ) -> Result<Self> {
        let dtype = self.dtype();
        D::check("input", dtype)?;
        Ok(Self::call(steps::map(operation, dtype), dtype, self.shape(), &[self]))
    }

    /// A function of each pair of elements, which are of one type, as for [`zip`](crate::zip).
    pub fn zip<D: Domain, O: Binary<D>>(
        &self,
        other: &Self,
        operation: impl Argument<O> + Send + 'static,
    ) -> Result<Self> {
        let dtype = self.dtype();
        D::check("a", dtype)?;
        check::holds("other", other.dtype(), dtype)?;
        Self::broadcasting(steps::zip(operation, dtype), dtype, &[self, other])
    }

    /// Whether a comparison holds of each pair of elements, which are of one type.
    pub fn compare(&self, other: &Self, comparison: Comparison) -> Result<Self> {
        check::holds("other", other.dtype(), self.dtype())?;
        Self::broadcasting(steps::compare(comparison, self.dtype()), DType::Bool, &[self, other])
    }

    /// Each element from `if_true` or from `if_false`, by this mask of `bool`. Both are computed.
    pub fn select(&self, if_true: &Self, if_false: &Self) -> Result<Self> {
        let dtype = if_true.dtype();
        check::holds("mask", self.dtype(), DType::Bool)?;
        check::holds("if_false", if_false.dtype(), dtype)?;
        Self::broadcasting(steps::choose(dtype), dtype, &[&self.cast(dtype), if_true, if_false])
    }

    /// Each element converted as `as` does. Anything but zero is `true`.
    #[must_use]
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            return self.clone();
        }
        Self::new(Source::Cast(steps::cast(self.dtype(), dtype)), dtype, self.shape(), &[self])
    }

    /// The same elements, repeated to fill a shape.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        if let Some(tensor) = self.as_tensor() {
            return tensor.broadcast(shape).map(Self::tensor);
        }
        if broadcast_shapes(&[self.shape(), shape])? != shape {
            let message = format!("shape {:?} does not broadcast to {shape:?}", self.shape());
            return Err(Error::invalid_argument("shape", message));
        }
        let dtype = self.dtype();
        Ok(Self::call(steps::cast(dtype, dtype), dtype, shape, &[self]))
    }

    fn broadcasting(call: Call<'static>, dtype: DType, operands: &[&Self]) -> Result<Self> {
        let shapes = SmallVec::<[_; 3]>::from_iter(operands.iter().map(|it| it.shape()));
        Ok(Self::call(call, dtype, &broadcast_shapes(&shapes)?, operands))
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Expression");
        f.field("dtype", &self.dtype()).field("shape", &self.shape());
        f.field("size", &self.size()).finish_non_exhaustive()
    }
}
