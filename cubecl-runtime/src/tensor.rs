//! Strided views of device memory, with the element type as a run-time value.

use core::fmt;
use core::ops::RangeBounds;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::launch::{Binding, Flaw, resolve};
use crate::memory::{Allocation, Region};
use crate::{
    Buffer, BufferSlice, BufferSliceMut, ComputeClient, DType, DeviceInfo, Error, Result,
    TensorElement,
};

type Axes = SmallVec<[usize; 6]>;

/// A tensor on a device: an element type, a shape, strides and an offset, over storage that its
/// clones and views share. Strides and the offset count elements.
///
/// Every element of a handle lies within its storage. Making a view copies no data.
#[derive(Clone)]
pub struct TensorHandle {
    storage: Allocation,
    dtype: DType,
    shape: Axes,
    strides: Axes,
    offset: usize,
    /// The elements from the first to the last that the strides reach.
    extent: usize,
}

impl TensorHandle {
    /// A contiguous tensor whose values are unspecified.
    pub fn empty(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::empty_strided(client, dtype, shape, &contiguous_strides(shape)?)
    }

    /// A tensor whose values are unspecified, with storage for just what the strides reach.
    pub fn empty_strided(
        client: &ComputeClient,
        dtype: DType,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let storage = client.allocate(extent(shape, strides)?, dtype.size())?;
        Self::new(storage, dtype, shape, strides, 0)
    }

    /// A contiguous tensor of zeros.
    pub fn zeros(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Result<Self> {
        let tensor = Self::empty(client, dtype, shape)?;
        client.zero_bytes(tensor.storage.region())?;
        Ok(tensor)
    }

    /// A contiguous tensor of `values`, with the last axis counting fastest.
    pub fn upload<T: TensorElement>(
        client: &ComputeClient,
        values: &[T],
        shape: &[usize],
    ) -> Result<Self> {
        Self::from_buffer(client.upload(values)?, shape)
    }

    /// A buffer as a contiguous tensor of as many elements.
    pub fn from_buffer<T: TensorElement>(buffer: Buffer<T>, shape: &[usize]) -> Result<Self> {
        Self::from(buffer).reshape(shape)
    }

    /// A buffer as a tensor with any layout that stays within it.
    pub fn from_strided<T: TensorElement>(
        buffer: Buffer<T>,
        shape: &[usize],
        strides: &[usize],
        offset: usize,
    ) -> Result<Self> {
        Self::new(buffer.allocation, T::DTYPE, shape, strides, offset)
    }

    pub(crate) fn new(
        storage: Allocation,
        dtype: DType,
        shape: &[usize],
        strides: &[usize],
        offset: usize,
    ) -> Result<Self> {
        let extent = extent(shape, strides)?;
        let available = storage.len / dtype.size() as u64;
        let offset = if extent == 0 { 0 } else { offset };
        if offset.checked_add(extent).is_none_or(|end| end as u64 > available) {
            let message = format!(
                "shape {shape:?} with strides {strides:?} reaches {extent} elements from offset \
                 {offset}, but the storage has {available}"
            );
            return Err(Error::invalid_argument("strides", message));
        }
        Ok(Self { storage, dtype, shape: shape.into(), strides: strides.into(), offset, extent })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step in the storage along each axis.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// Where the first element is in the storage.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements: the product of the shape.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.extent == 0
    }

    /// The number of elements in the storage from the first that the strides reach to the last.
    /// A kernel sees these.
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// The device that holds it.
    pub fn device(&self) -> &DeviceInfo {
        &self.storage.storage.device.info
    }

    /// The axes along which there is more than one element: index, size and stride.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize, usize)> {
        (0..self.rank())
            .map(|i| (i, self.shape[i], self.strides[i]))
            .filter(|&(_, size, _)| size > 1)
    }

    /// Whether the elements lie side by side, with the last axis counting fastest.
    pub fn is_contiguous(&self) -> bool {
        let next = |step, (_, size, stride)| (stride == step).then(|| step * size);
        self.is_empty() || self.long_axes().rev().try_fold(1, next).is_some()
    }

    /// Whether two indices may name one element, as after a broadcast. It errs towards `true` for
    /// axes that interleave, which no slicing or permuting produces.
    pub fn overlaps_itself(&self) -> bool {
        let mut axes: SmallVec<[_; 6]> =
            self.long_axes().map(|(_, size, stride)| (stride, size)).collect();
        axes.sort_unstable();
        let next = |last: usize, (stride, size): (usize, usize)| {
            (stride > last).then(|| last + stride * (size - 1))
        };
        !self.is_empty() && axes.into_iter().try_fold(0, next).is_none()
    }

    /// Whether the extents of two tensors meet, so that a launch cannot write one and take the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.region().overlaps(other.region())
    }

    /// Whether no other handle, recording or library shares the storage, so that it can be written
    /// unseen.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.storage.storage) == 1 && !self.storage.storage.is_adopted()
    }

    /// Whether the storage was imported from a library that forbids writing it.
    pub fn is_read_only(&self) -> bool {
        self.storage.storage.block().is_read_only
    }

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
        let range = resolve(range, self.shape[axis]).map_err(|flaw| {
            Error::invalid_argument("range", format!("on axis {axis} of {:?}, {flaw}", self.shape))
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

    /// The elements of a contiguous tensor, for a transfer or a kernel that takes a slice.
    pub fn as_slice<T: TensorElement>(&self) -> Result<BufferSlice<'_, T>> {
        self.flat::<T>().map(BufferSlice::new)
    }

    /// As [`TensorHandle::as_slice`], to write.
    pub fn as_slice_mut<T: TensorElement>(&mut self) -> Result<BufferSliceMut<'_, T>> {
        self.flat::<T>().map(BufferSliceMut::new)
    }

    fn flat<T: TensorElement>(&self) -> Result<Binding<'_>> {
        let message = if T::DTYPE != self.dtype {
            format!("it holds {}, not {}", self.dtype, T::DTYPE)
        } else if !self.is_contiguous() {
            let Self { shape, strides, .. } = self;
            format!("shape {shape:?} with strides {strides:?} is not contiguous; make it so first")
        } else {
            return Ok(self.binding());
        };
        Err(Error::invalid_argument("tensor", message))
    }

    /// The [`extent`](TensorHandle::extent) as a tensor of one axis, gaps included.
    pub fn flat_extent(&self) -> Self {
        Self { shape: smallvec![self.extent], strides: smallvec![1], ..self.clone() }
    }

    /// The elements of a contiguous tensor of `T` as a buffer, without a copy. Other handles to the
    /// storage go on sharing it.
    pub fn into_buffer<T: TensorElement>(self) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.flat::<T>()?.region("tensor")?.to_owned(), self.extent))
    }

    /// Whether a launch accepts [`lines`](TensorHandle::lines) of this width.
    pub fn fits_lines(&self, width: usize) -> bool {
        self.lines(width).binding().is_fit()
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

    /// What a launch binds: the extent.
    #[doc(hidden)]
    #[inline]
    pub fn binding(&self) -> Binding<'_> {
        Binding::new(self.region(), self.extent, self.dtype.size())
    }

    pub(crate) fn region(&self) -> Region<'_> {
        let size = self.dtype.size() as u64;
        self.storage.region().part(self.offset as u64 * size, self.extent as u64 * size)
    }
}

/// A tensor of one axis.
impl<T: TensorElement> From<Buffer<T>> for TensorHandle {
    fn from(buffer: Buffer<T>) -> Self {
        let (extent, dtype) = (buffer.len(), T::DTYPE);
        let (shape, strides) = (smallvec![extent], smallvec![1]);
        Self { storage: buffer.allocation, dtype, shape, strides, offset: 0, extent }
    }
}

impl<T: TensorElement> TryFrom<TensorHandle> for Buffer<T> {
    type Error = Error;

    fn try_from(tensor: TensorHandle) -> Result<Self> {
        tensor.into_buffer()
    }
}

impl fmt::Debug for TensorHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorHandle")
            .field("dtype", &self.dtype)
            .field("shape", &self.shape)
            .field("strides", &self.strides)
            .field("offset", &self.offset)
            .field("device", &self.device().id)
            .finish()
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
        if width == 1 || !binding.is_fit() || is_dense() {
            return binding;
        }
        let splits_lines =
            |&(_, size, stride): &_| if stride == 1 { size } else { stride } % width != 0;
        match tensor.long_axes().find(splits_lines) {
            Some((axis, size, stride)) => binding.flawed(Flaw::Axis { axis, size, stride, width }),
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

fn too_large(shape: &[usize]) -> Error {
    Error::invalid_argument("shape", format!("{shape:?} has more elements than a `usize` counts"))
}

fn contiguous_strides(shape: &[usize]) -> Result<Axes> {
    let mut strides: Axes = smallvec![0; shape.len()];
    let mut step = 1usize;
    for (stride, &size) in strides.iter_mut().zip(shape).rev() {
        *stride = step;
        step = step.checked_mul(size.max(1)).ok_or_else(|| too_large(shape))?;
    }
    Ok(strides)
}

/// How many elements a layout spans. It also makes sure that no product of sizes overflows.
pub(crate) fn extent(shape: &[usize], strides: &[usize]) -> Result<usize> {
    let refuse =
        |why| Error::invalid_argument("strides", format!("{strides:?} for shape {shape:?} {why}"));
    if shape.len() != strides.len() {
        return Err(refuse("are not one for each axis"));
    }
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    count.ok_or_else(|| too_large(shape))?;
    if shape.contains(&0) {
        return Ok(0);
    }
    let reach = |extent: usize, (&size, &stride): (&usize, _)| {
        extent.checked_add((size - 1).checked_mul(stride)?)
    };
    shape.iter().zip(strides).try_fold(1, reach).ok_or_else(|| refuse("overflow a `usize`"))
}
