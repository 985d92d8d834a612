//! Strided views of device memory, with the element type as a run-time value.

mod lines;
mod views;

use core::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::{SmallVec, smallvec};

pub use lines::{TensorLines, TensorLinesMut};

use crate::launch::Binding;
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
///
/// ```
/// use cubecl::prelude::*;
///
/// # let client = cubecl::default_client()?;
/// let matrix = TensorHandle::upload(&client, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let columns = matrix.transpose(0, 1)?.slice(0, 1..)?;
/// assert_eq!((columns.shape(), columns.strides()), (&[2, 2][..], &[1, 3][..]));
/// assert_eq!(cubecl::std::download::<i32>(&client, &columns)?, [2, 5, 3, 6]);
/// # Ok::<(), cubecl::Error>(())
/// ```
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
        Arc::strong_count(&self.storage.storage) == 1 && !self.has_foreign_writers()
    }

    /// Whether the storage was adopted or imported, or exported to be written. Another library may
    /// then change it, which [`write_count`](Self::write_count) does not show.
    pub fn has_foreign_writers(&self) -> bool {
        let storage = &self.storage.storage;
        storage.is_adopted() || storage.is_exported.load(Ordering::Relaxed)
    }

    /// Whether the storage was imported from a library that forbids writing it.
    pub fn is_read_only(&self) -> bool {
        self.storage.storage.block().is_read_only
    }

    /// A number that grows whenever a write to the tensor's storage is queued, recorded or replayed.
    /// Work that is put off can tell by it that its input has changed.
    pub fn write_count(&self) -> u64 {
        crate::lock(&self.region().block().usage).writes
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

    /// The elements of a contiguous tensor of `T` as a buffer, without a copy. Other handles to the
    /// storage go on sharing it.
    pub fn into_buffer<T: TensorElement>(self) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.flat::<T>()?.region("tensor")?.to_owned(), self.extent))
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
