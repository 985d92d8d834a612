//! From an element's index to its place in memory.

use cubecl::prelude::*;

use super::divisor::MAX_NARROW;
use super::{Axis, Divisor, merge_axes};

/// A kernel argument that turns a linear index, with the last axis counting fastest, into an offset.
///
/// Each axis but the outermost costs one [`Divisor::div_rem`], after [`merge_axes`]. The number of
/// merged axes is part of the kernel's identity; sizes and strides are not.
#[cube(launch)]
#[derive(Debug)]
pub struct Layout {
    /// The size and the stride of each axis but the outermost, innermost first.
    inner: Array<(Divisor, usize)>,
    outer_stride: usize,
    /// Whether 32 bits hold every index and offset.
    #[comptime]
    is_narrow: bool,
}

impl Layout {
    /// The layout of a tensor, or of some of its axes.
    ///
    /// # Panics
    ///
    /// If there are fewer strides than sizes.
    pub fn new(shape: &[usize], strides: &[usize]) -> Self {
        Self::from_axes(&merge_axes(shape, [strides]))
    }

    /// The layout with just these axes, outermost first.
    pub fn from_axes(axes: &[Axis]) -> Self {
        let len = axes.iter().fold(1usize, |len, axis| len.saturating_mul(axis.size));
        let reach = |axis: &Axis| axis.size.saturating_sub(1).saturating_mul(axis.strides[0]);
        let last = axes.iter().map(reach).fold(0, usize::saturating_add);
        let inner = axes.iter().skip(1).rev();
        let inner = inner.map(|axis| (Divisor::new(axis.size.max(1), len), axis.strides[0]));
        Self {
            inner: Vec::from_iter(inner).into(),
            outer_stride: axes.first().map_or(0, |axis| axis.strides[0]),
            is_narrow: len.max(last) <= MAX_NARROW,
        }
    }
}

impl Clone for Layout {
    fn clone(&self) -> Self {
        Self { inner: self.inner.to_vec().into(), ..*self }
    }
}

#[cube]
impl Layout {
    /// How far the element with this index is from the first.
    pub fn offset(&self, index: usize) -> usize {
        if self.is_narrow { self.offset_as::<u32>(index) as usize } else { self.offset_as(index) }
    }

    fn offset_as<I: Int>(&self, index: usize) -> I {
        let (mut rest, mut offset) = (index, I::ZERO);
        #[unroll]
        for axis in 0..self.inner.len() {
            let (size, stride) = self.inner[axis];
            let (outer, position) = size.div_rem(rest);
            offset += I::cast_from(position) * I::cast_from(stride);
            rest = outer;
        }
        offset + I::cast_from(rest) * I::cast_from(self.outer_stride)
    }
}
