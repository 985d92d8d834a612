//! Other layouts over a tensor's storage.

use core::ops::RangeBounds;

use smallvec::smallvec;

use super::{Axes, TensorHandle, contiguous_strides};
use crate::launch::resolve;
use crate::{DType, Error, Result};

impl TensorHandle {
    /// Another layout over the same storage. `offset` counts from the storage's start.
    pub fn as_strided(&self, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        Self::new(self.storage.clone(), self.dtype, shape, strides, offset)
    }

    /// The same bits as another type of the same size.
    pub fn reinterpret(&self, dtype: DType) -> Result<Self> {
        if dtype.size() != self.dtype.size() {
            let message = format!("{dtype} has another size than the tensor's {}", self.dtype);
            return Err(Error::invalid_argument("dtype", message));
        }
        Ok(Self { dtype, ..self.clone() })
    }

    fn check_axis(&self, axis: usize) -> Result<()> {
        if axis < self.rank() {
            return Ok(());
        }
        Err(Error::invalid_argument("axis", format!("shape {:?} has no axis {axis}", self.shape)))
    }

    /// A range of the indices along one axis.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.check_axis(axis)?;
        let range = resolve(range, self.shape[axis]).map_err(|error| {
            Error::invalid_argument("range", format!("on axis {axis} of {:?}, {error}", self.shape))
        })?;
        let mut shape = self.shape.clone();
        shape[axis] = range.len();
        // This can overflow only if the result is empty, and then it is ignored.
        let offset = self.offset.wrapping_add(range.start.wrapping_mul(self.strides[axis]));
        self.as_strided(&shape, &self.strides, offset)
    }

    /// The tensor whose axis `i` is this one's axis `axes[i]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        if axes.len() != self.rank() || !(0..self.rank()).all(|axis| axes.contains(&axis)) {
            let message = format!("{axes:?} does not name each axis of {:?} once", self.shape);
            return Err(Error::invalid_argument("axes", message));
        }
        let pick = |from: &Axes| axes.iter().map(|&axis| from[axis]).collect();
        Ok(Self { shape: pick(&self.shape), strides: pick(&self.strides), ..self.clone() })
    }

    /// The tensor with two axes exchanged.
    pub fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        self.check_axis(first.max(second))?;
        let mut view = self.clone();
        view.shape.swap(first, second);
        view.strides.swap(first, second);
        Ok(view)
    }

    /// The same elements in the same order, in another shape. It is an error if no strides can
    /// express that; they always can for a contiguous tensor.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let refuse = |why: String| {
            let message = format!("cannot view {:?} as {shape:?}: {why}", self.shape);
            Err(Error::invalid_argument("shape", message))
        };
        let mut strides = contiguous_strides(shape)?;
        let len: usize = shape.iter().product();
        if len != self.len() {
            return refuse(format!("they have {} and {len} elements", self.len()));
        }
        if !self.is_contiguous() {
            // Each new axis, from the last, takes its elements off a run of evenly spaced ones.
            let mut old = self.long_axes().rev();
            let (mut run, mut step) = (1, 1);
            for (axis, &size) in shape.iter().enumerate().rev() {
                while run % size != 0 {
                    match old.next() {
                        Some((_, more, stride)) if run == 1 => (run, step) = (more, stride),
                        Some((_, more, stride)) if Some(stride) == step.checked_mul(run) => {
                            run *= more
                        }
                        _ => return refuse(format!("its strides {:?} need a copy", self.strides)),
                    }
                }
                strides[axis] = step;
                (run, step) = (run / size, step.saturating_mul(size));
            }
        }
        self.as_strided(shape, &strides, self.offset)
    }

    /// The tensor repeated along its axes of size 1 and along new leading axes, as in NumPy.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let refuse = || {
            let message = format!("cannot broadcast {:?} to {shape:?}", self.shape);
            Error::invalid_argument("shape", message)
        };
        let added = shape.len().checked_sub(self.rank()).ok_or_else(refuse)?;
        let mut strides: Axes = smallvec![0; shape.len()];
        for (axis, &size) in self.shape.iter().enumerate() {
            if size == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if size != 1 {
                return Err(refuse());
            }
        }
        self.as_strided(shape, &strides, self.offset)
    }

    /// The [`extent`](TensorHandle::extent) as a tensor of one axis, gaps included.
    pub fn flat_extent(&self) -> Self {
        Self { shape: smallvec![self.extent], strides: smallvec![1], ..self.clone() }
    }
}
