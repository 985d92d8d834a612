//! A tensor of any layout as a sequence of lines.

use core::ops::Range;

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result, TensorLines, TensorLinesMut};

use super::{Axis, Layout, merge_axes};

/// How the lanes of a line lie in memory.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
enum Lanes {
    /// Side by side and aligned. The buffer is bound as lines, which the layout counts.
    Whole,
    /// All in one place.
    Repeated,
    /// This many elements apart.
    Spaced(usize),
    /// Across the ends of rows, so that each needs its own offset.
    Scattered,
}

/// The part of a [`View`]'s argument that finds its lines in the buffer.
#[cube(launch)]
#[derive(Clone, Debug)]
pub struct Addressing {
    layout: Layout,
    lanes: Lanes,
    /// The layout's index of the first line.
    start: usize,
    len: usize,
    #[comptime]
    width: usize,
}

#[cube]
impl Addressing {
    fn offset(&self, index: usize, lane: usize) -> usize {
        assert!(index < self.len, "the view has {} lines but the index is {index}", self.len);
        match self.lanes {
            Lanes::Whole | Lanes::Repeated => self.layout.offset(self.start + index),
            Lanes::Spaced(step) => self.layout.offset(self.start + index) + lane * step,
            Lanes::Scattered => self.layout.offset(self.start + index * self.width + lane),
        }
    }

    fn read<T: Element>(&self, data: &[Line<T>], index: usize) -> Line<T> {
        match self.lanes {
            Lanes::Whole => data[self.offset(index, 0)],
            Lanes::Repeated => Line::splat(data[self.offset(index, 0)][0], self.width),
            _ => Line::from_fn(self.width, |lane| data[self.offset(index, lane)][0]),
        }
    }
}

/// A kernel's parameter that reads a tensor of any layout as lines, with the last axis counting
/// fastest. [`Operand::view`] makes the argument.
#[cube(launch)]
pub struct View<'a, T: Element> {
    data: &'a [Line<T>],
    addressing: Addressing,
}

/// A [`View`] that also writes. [`Operand::view_mut`] makes the argument.
#[cube(launch)]
pub struct ViewMut<'a, T: Element> {
    data: &'a mut [Line<T>],
    addressing: Addressing,
}

macro_rules! readable {
    ($($view:ident)*) => {$(
        #[cube]
        #[allow(clippy::len_without_is_empty)]
        impl<'a, T: Element> $view<'a, T> {
            /// The number of lines.
            pub fn len(&self) -> usize {
                self.addressing.len
            }

            /// The width of the lines, which is a comptime value.
            pub fn line_size(&self) -> usize {
                self.addressing.width
            }

            /// The line with this index.
            pub fn read(&self, index: usize) -> Line<T> {
                self.addressing.read(self.data, index)
            }
        }
    )*};
}

readable!(View ViewMut);

#[cube]
impl<'a, T: Element> ViewMut<'a, T> {
    /// Replaces the line with this index.
    pub fn write(&mut self, index: usize, line: Line<T>) {
        if let Lanes::Whole = self.addressing.lanes {
            self.data[self.addressing.offset(index, 0)] = line;
        } else {
            // A user's operation may give a `Line::new`, which has no lanes to ask for.
            let line = line.zip_map(Line::splat(true, self.line_size()), |lane, _| lane);
            #[unroll]
            for lane in 0..self.line_size() {
                self.data[self.addressing.offset(index, lane)][0] = line[lane];
            }
        }
    }
}

/// The host's side of a [`View`]: some of a tensor's elements, and the quickest way to reach them
/// in lines of a given width.
#[derive(Clone, Debug)]
pub struct Operand {
    data: TensorHandle,
    addressing: Addressing,
}

impl Operand {
    /// A range of the tensor's elements, counted with the last axis fastest, as lines of `width`.
    /// The width is from 1 to 16 and divides the range's length; the layout can be any.
    pub fn new(tensor: &TensorHandle, elements: Range<usize>, width: usize) -> Result<Self> {
        let (mut start, count) = (elements.start, elements.len());
        let fits = (1..=Line::<u8>::MAX_SIZE).contains(&width) && count.is_multiple_of(width);
        if !fits || start > elements.end || elements.end > tensor.len() {
            let shape = tensor.shape();
            let message = format!("{elements:?} of shape {shape:?} is no run of lines of {width}");
            return Err(Error::invalid_argument("elements", message));
        }

        let mut axes = merge_axes(tensor.shape(), [tensor.strides()]);
        let mut inner = axes.pop().unwrap_or(Axis { size: 1, strides: [1] });
        let [step] = inner.strides;
        let data = if axes.is_empty() && count > 0 {
            // A single row can be cut to the range, and then any range is whole lines.
            let offset = tensor.offset() + start * step;
            (start, inner.size) = (0, count);
            tensor.as_strided(&[count], &[step], offset)?.flat_extent()
        } else {
            tensor.flat_extent()
        };

        let lines_stay_in_rows = inner.size.is_multiple_of(width) && start.is_multiple_of(width);
        let rows_are_aligned = axes.iter().all(|axis| axis.strides[0].is_multiple_of(width));
        let lanes = match step {
            _ if width == 1 => Lanes::Whole,
            _ if !lines_stay_in_rows => Lanes::Scattered,
            0 => Lanes::Repeated,
            1 if rows_are_aligned && data.fits_lines(width) => Lanes::Whole,
            _ => Lanes::Spaced(step),
        };
        match lanes {
            Lanes::Whole => axes.iter_mut().for_each(|axis| axis.strides[0] /= width),
            Lanes::Spaced(_) if inner.size > width => inner.strides[0] *= width,
            _ => {}
        }
        if lines_stay_in_rows {
            (start, inner.size) = (start / width, inner.size / width);
        }
        axes.push(inner);
        let (layout, len) = (Layout::from_axes(&axes), count / width);
        Ok(Self { data, addressing: Addressing { layout, lanes, start, len, width } })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.data.dtype()
    }

    /// The number of lines.
    pub fn line_count(&self) -> usize {
        self.addressing.len
    }

    fn bound_width(&self) -> usize {
        if let Lanes::Whole = self.addressing.lanes { self.addressing.width } else { 1 }
    }

    /// The argument for a [`View`].
    pub fn view(&self) -> ViewLaunch<TensorLines<'_>, Addressing> {
        let data = self.data.lines(self.bound_width());
        ViewLaunch { data, addressing: self.addressing.clone() }
    }

    /// The argument for a [`ViewMut`].
    pub fn view_mut(&mut self) -> ViewMutLaunch<TensorLinesMut<'_>, Addressing> {
        let width = self.bound_width();
        ViewMutLaunch { data: self.data.lines_mut(width), addressing: self.addressing.clone() }
    }
}
