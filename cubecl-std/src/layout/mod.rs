//! Where a tensor's elements lie: planning on the host, and indexing in a kernel.

mod divisor;
mod offsets;
mod view;

use cubecl_runtime::{DType, Error, Result, TensorHandle};
pub use divisor::Divisor;
pub use offsets::Layout;
pub use view::{Addressing, Operand, View, ViewLaunch, ViewMut, ViewMutLaunch};

/// The most bytes that a device moves with one instruction.
const LINE_BYTES: usize = 16;

/// An axis that `N` tensors share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis<const N: usize = 1> {
    /// The number of elements along it.
    pub size: usize,
    /// Each tensor's step along it.
    pub strides: [usize; N],
}

/// The fewest axes that visit the same elements of `N` tensors in the same order, outermost first.
///
/// Axes of size 1 vanish, so one element has no axes. Neighbours merge where all tensors allow it.
///
/// ```
/// use cubecl::std::layout::{Axis, merge_axes};
///
/// let merged = merge_axes(&[2, 3, 1, 4], [&[12, 4, 4, 1], &[0, 0, 0, 1]]);
/// assert_eq!(merged, [Axis { size: 6, strides: [4, 0] }, Axis { size: 4, strides: [1, 1] }]);
/// ```
///
/// # Panics
///
/// If a tensor has fewer strides than the shape has axes.
pub fn merge_axes<const N: usize>(shape: &[usize], strides: [&[usize]; N]) -> Vec<Axis<N>> {
    let mut merged = Vec::<Axis<N>>::new();
    for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
        let strides = strides.map(|strides| strides[axis]);
        match merged.last_mut() {
            Some(outer)
                if outer.strides.map(Some) == strides.map(|step| step.checked_mul(size)) =>
            {
                *outer = Axis { size: outer.size.saturating_mul(size), strides };
            }
            _ => merged.push(Axis { size, strides }),
        }
    }
    merged
}

/// The width of a line that one instruction moves.
pub const fn max_line_width(dtype: DType) -> usize {
    LINE_BYTES / dtype.size()
}

/// The widest line, up to [`max_line_width`], by which a kernel can step along an axis: a power of
/// two that divides the axis's size, the other strides and the offset. It is 1 unless the axis
/// exists and has stride 1.
pub fn line_width(tensor: &TensorHandle, axis: usize) -> usize {
    if tensor.strides().get(axis) != Some(&1) {
        return 1;
    }
    let axes = tensor.shape().iter().zip(tensor.strides()).enumerate();
    let steps = axes.map(|(index, (&size, &stride))| match size {
        _ if index == axis => size,
        0 | 1 => 0,
        _ => stride,
    });
    let most =
        steps.fold(max_line_width(tensor.dtype()), |bits, step| bits | step).trailing_zeros();
    (1..=most).rev().map(|log| 1 << log).find(|&width| tensor.fits_lines(width)).unwrap_or(1)
}

/// The shape that all of these broadcast to, as in NumPy.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common {
                let message = format!("the shapes {shapes:?} do not broadcast to one");
                return Err(Error::invalid_argument("shape", message));
            }
        }
    }
    Ok(common)
}
