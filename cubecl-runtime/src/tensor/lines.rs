//! A tensor as the argument for a kernel over lines.

use super::TensorHandle;
use crate::launch::{Binding, ViewError};

impl TensorHandle {
    /// Whether a launch accepts [`lines`](TensorHandle::lines) of this width.
    pub fn fits_lines(&self, width: usize) -> bool {
        self.lines(width).binding().is_valid()
    }

    /// The argument for a `&Tensor<Line<T>>`.
    ///
    /// The launch fails unless `width` is from 1 to 16 and divides the offset and the extent. If the
    /// tensor has gaps or repeats, it must also divide the size of each axis of stride 1, and every
    /// other stride.
    pub fn lines(&self, width: usize) -> TensorLines<'_> {
        TensorLines { tensor: self, width }
    }

    /// The argument for a `&mut Tensor<Line<T>>`; see [`TensorHandle::lines`].
    pub fn lines_mut(&mut self, width: usize) -> TensorLinesMut<'_> {
        TensorLinesMut(self.lines(width))
    }
}

/// A [`TensorHandle`] as lines to read.
#[derive(Clone, Copy, Debug)]
pub struct TensorLines<'a> {
    tensor: &'a TensorHandle,
    width: usize,
}

/// A [`TensorHandle`] as lines to write.
#[derive(Debug)]
pub struct TensorLinesMut<'a>(TensorLines<'a>);

impl<'a> TensorLines<'a> {
    /// The tensor.
    pub fn tensor(&self) -> &'a TensorHandle {
        self.tensor
    }

    /// What a launch binds.
    #[doc(hidden)]
    pub fn binding(&self) -> Binding<'a> {
        let Self { tensor, width } = *self;
        let binding = tensor.binding().lines(width);
        let is_dense = || tensor.extent == tensor.len() && !tensor.overlaps_itself();
        if width == 1 || !binding.is_valid() || is_dense() {
            return binding;
        }
        let splits_lines =
            |&(_, size, stride): &_| if stride == 1 { size } else { stride } % width != 0;
        match tensor.long_axes().find(splits_lines) {
            Some((axis, size, stride)) => {
                binding.with_error(ViewError::Axis { axis, size, stride, width })
            }
            None => binding,
        }
    }
}

impl<'a> TensorLinesMut<'a> {
    /// The tensor.
    pub fn tensor(&self) -> &'a TensorHandle {
        self.0.tensor
    }

    /// What a launch binds.
    #[doc(hidden)]
    pub fn binding(&self) -> Binding<'a> {
        self.0.binding()
    }
}
