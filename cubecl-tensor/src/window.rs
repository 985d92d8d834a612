//! Where the elements of a view lie among those of the tensor that it is a view of.

use cubecl_runtime::{Result, TensorHandle};

use crate::Axes;

/// A layout over a contiguous tensor, such as the gradient of the one that is viewed.
#[derive(Clone)]
pub(crate) struct Window {
    shape: Axes,
    strides: Axes,
    offset: usize,
}

impl Window {
    pub fn whole(shape: &[usize]) -> Self {
        let (mut strides, mut step) = (Axes::from(shape), 1);
        for stride in strides.iter_mut().rev() {
            (*stride, step) = (step, step * (*stride).max(1));
        }
        Self { shape: shape.into(), strides, offset: 0 }
    }

    pub fn slice(mut self, axis: usize, start: usize, len: usize) -> Self {
        self.shape[axis] = len;
        // This can overflow only if the result is empty, and then it is ignored.
        self.offset = self.offset.wrapping_add(start.wrapping_mul(self.strides[axis]));
        self
    }

    pub fn permute(self, axes: &[usize]) -> Self {
        let pick = |from: &Axes| axes.iter().map(|&axis| from[axis]).collect();
        Self { shape: pick(&self.shape), strides: pick(&self.strides), offset: self.offset }
    }

    /// The same elements in another shape, if they are contiguous or only axes of size 1 change.
    pub fn reshape(self, shape: &[usize]) -> Option<Self> {
        let mut output = Self { offset: self.offset, ..Self::whole(shape) };
        if self.long_axes().eq(Self::whole(&self.shape).long_axes()) {
            return Some(output);
        }
        let mut old = self.long_axes();
        for (&size, stride) in shape.iter().zip(&mut output.strides).filter(|it| *it.0 != 1) {
            *stride = old.next().filter(|&(old_size, _)| old_size == size)?.1;
        }
        Some(output)
    }

    /// The size and stride of each axis whose size is not 1.
    fn long_axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|it| it.0 != 1)
    }

    /// These elements of a contiguous tensor that starts its storage.
    pub fn of(&self, whole: &TensorHandle) -> Result<TensorHandle> {
        whole.as_strided(&self.shape, &self.strides, self.offset)
    }
}
