//! Tensors of shape `[batch axes…, rows, columns]`, on the host and in kernels.

use core::marker::PhantomData;

use cubecl::prelude::*;
use cubecl_runtime::Result;
use smallvec::SmallVec;

pub(crate) type Axes = SmallVec<[usize; 6]>;

/// The most bytes that one instruction moves.
pub(crate) const LINE_BYTES: usize = 16;

pub(crate) const CACHE_LINE_BYTES: usize = 128;

/// Which of a matrix's axes has its neighbours closest in memory.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Major {
    /// Lines run along a row.
    Row,
    /// Lines run along a column.
    Column,
}

/// What a plan needs to know about a tensor's strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub major: Major,
    /// The power of two, up to [`LINE_BYTES`], of which the offset and the outer strides are
    /// multiples in bytes. It is 0 if the major axis has gaps, or if rows or columns overlap.
    pub alignment: usize,
    /// The widest lines that hold each row (or column) exactly, in elements.
    pub width: usize,
    /// Whether some batch axis repeats one matrix.
    pub is_broadcast: bool,
    /// As `alignment`, of the starts of one matrix's rows (or columns), up to a cache line.
    pub pitch_alignment: usize,
}

impl Layout {
    pub fn of(tensor: &TensorHandle) -> Self {
        let (shape, strides, size) = (tensor.shape(), tensor.strides(), tensor.dtype().size());
        let (rows, columns) = (tensor.rank() - 2, tensor.rank() - 1);
        let major = if strides[rows] < strides[columns] { Major::Column } else { Major::Row };
        let (inner, outer) = if major == Major::Row { (columns, rows) } else { (rows, columns) };
        let is_broadcast = (0..rows).any(|axis| shape[axis] > 1 && strides[axis] == 0);
        if strides[inner] != 1 || strides[outer] < shape[inner] {
            return Self { major, alignment: 0, width: 1, is_broadcast, pitch_alignment: 0 };
        }
        let bits = tensor.offset() | strides[outer] | (LINE_BYTES / size);
        let bits = strides[..rows].iter().fold(bits, |bits, stride| bits | stride);
        let pitch = tensor.offset() | strides[outer] | (CACHE_LINE_BYTES / size);
        let width = 1 << (bits | shape[inner]).trailing_zeros();
        let [alignment, pitch_alignment] = [bits, pitch].map(|bits| size << bits.trailing_zeros());
        Self { major, alignment, width, is_broadcast, pitch_alignment }
    }

    /// That of a temporary tensor with padded rows, whatever their length.
    pub fn aligned(major: Major) -> Self {
        Self {
            major,
            alignment: LINE_BYTES,
            width: 1,
            is_broadcast: false,
            pitch_alignment: CACHE_LINE_BYTES,
        }
    }

    /// The widest lines along a row.
    pub fn row_width(self) -> usize {
        if self.major == Major::Row { self.width } else { 1 }
    }

    pub fn transposed(self) -> Self {
        Self { major: if self.major == Major::Row { Major::Column } else { Major::Row }, ..self }
    }
}

/// The rows and columns of each matrix.
pub(crate) fn sides(tensor: &TensorHandle) -> [usize; 2] {
    [tensor.shape()[tensor.rank() - 2], tensor.shape()[tensor.rank() - 1]]
}

pub(crate) fn transposed(tensor: &TensorHandle) -> Result<TensorHandle> {
    tensor.transpose(tensor.rank() - 2, tensor.rank() - 1)
}

/// A view of a tensor's storage, in which each axis of size 1 has the stride that suits kernels
/// best, as any will do.
pub(crate) fn view(
    tensor: &TensorHandle,
    shape: &[usize],
    strides: &[usize],
) -> Result<TensorHandle> {
    let (rows, columns) = (shape.len() - 2, shape.len() - 1);
    let mut strides = Axes::from_slice(strides);
    for (axis, other) in [(columns, rows), (rows, columns)] {
        if shape[axis] == 1 {
            let is_outer = strides[other] == 1 && (shape[other] > 1 || axis == rows);
            strides[axis] = if is_outer { shape[other].next_multiple_of(LINE_BYTES) } else { 1 };
        }
    }
    (0..rows).filter(|&axis| shape[axis] == 1).for_each(|axis| strides[axis] = 0);
    tensor.as_strided(shape, &strides, tensor.offset())
}

/// Lines of `T` in a unit's registers, as the words that were loaded. Narrow lanes would be
/// unpacked at once, and so wait for the load.
#[cube]
pub(crate) struct Fetched<T: Numeric> {
    words: Array<Line<u32>>,
    element: PhantomData<T>,
}

#[cube]
impl<T: Numeric> Fetched<T> {
    pub fn new(len: usize, width: usize) -> Self {
        let words = Self::pack(Line::splat(T::ZERO, width)).size();
        Self { words: Array::<u32>::new_lined(len, words), element: PhantomData }
    }

    fn pack(line: Line<T>) -> Line<u32> {
        let size = Line::splat(T::ZERO, 1).reinterpret::<u8>().size();
        Line::from_fn(line.size().max(4 / size), |lane| line[lane % line.size()]).reinterpret()
    }

    /// As `load_or_zero`, into a slot.
    pub fn load(&mut self, slot: usize, data: &[Line<T>], index: usize, is_wanted: bool) {
        self.words[slot] = if is_wanted & (index < data.len()) {
            Self::pack(data[index])
        } else {
            Line::splat(0, self.words.line_size())
        };
    }

    pub fn get(&self, slot: usize, lane: usize) -> T {
        self.words[slot].reinterpret::<T>()[lane]
    }
}

/// An index as it is. Telling the compiler that it fits 32 bits halves the work on it.
#[cube]
pub(crate) fn fit(index: usize, is_narrow: bool) -> usize {
    if is_narrow { index as u32 as usize } else { index }
}

/// Whether [`fit()`] suits a tensor's indices, even some way past its edges.
pub(crate) fn is_narrow(tensor: &TensorHandle) -> bool {
    sides(tensor).into_iter().fold(tensor.extent(), usize::max) < 1 << 31
}
