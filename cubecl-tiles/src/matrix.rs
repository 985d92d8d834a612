//! Tensors of shape `[batch axes…, rows, columns]`, as kernels index them.

use cubecl::prelude::*;

/// Where one matrix of a tensor lies. All of it counts elements, also in a tensor of lines.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The index of its first element.
    pub start: usize,
    /// How many rows it has.
    pub rows: usize,
    /// How many columns it has.
    pub columns: usize,
    /// From one row to the next.
    pub row_stride: usize,
    /// From one column to the next.
    pub column_stride: usize,
}

#[cube]
impl Matrix {
    /// The matrix that `batch` counts to, with the last batch axis counting fastest. The tensor has
    /// at least one batch axis.
    pub fn of<T>(tensor: &Tensor<T>, batch: usize) -> Self {
        let axes = tensor.rank() - 2;
        let (mut start, mut rest) = (0, batch);
        #[unroll]
        for step in 1..axes {
            let size = tensor.shape(axes - step).max(1);
            start += rest % size * tensor.stride(axes - step);
            rest /= size;
        }
        Self {
            start: start + rest * tensor.stride(0),
            rows: tensor.shape(axes),
            columns: tensor.shape(axes + 1),
            row_stride: tensor.stride(axes),
            column_stride: tensor.stride(axes + 1),
        }
    }

    /// The same elements with rows and columns exchanged.
    pub fn transposed(self) -> Self {
        Self {
            start: self.start,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    /// Whether it has this element.
    pub fn contains(self, row: usize, column: usize) -> bool {
        (row < self.rows) & (column < self.columns)
    }

    /// Where an element is in the tensor.
    pub fn index(self, row: usize, column: usize) -> usize {
        self.start + row * self.row_stride + column * self.column_stride
    }
}

/// A line, or zeros unless `is_wanted`. It cannot panic, so it compiles to one predicated load.
#[cube]
pub fn load_or_zero<T: Numeric>(data: &[Line<T>], index: usize, is_wanted: bool) -> Line<T> {
    if is_wanted & (index < data.len()) {
        data[index]
    } else {
        Line::splat(T::ZERO, data.line_size())
    }
}
