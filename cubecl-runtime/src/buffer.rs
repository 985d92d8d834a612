//! Typed device memory, and views of it.

use core::any::type_name;
use core::fmt;
use core::marker::PhantomData;
use core::ops::RangeBounds;

use bytemuck::Pod;

use crate::launch::Binding;
use crate::memory::Allocation;
use crate::{BufferElement, DeviceInfo, Error};

/// An array on a device. It owns its memory as a `Vec<T>` does; queued work that uses it stays valid
/// after it is dropped.
///
/// ```
/// # let client = cubecl::default_client()?;
/// let mut buffer = client.zeros::<u32>(4)?;
/// client.write(buffer.slice_mut(1..3), &[7, 8])?;
/// assert_eq!(client.download(&buffer)?, [0, 7, 8, 0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) allocation: Allocation,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(allocation: Allocation, len: usize) -> Self {
        Self { allocation, len, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &DeviceInfo {
        &self.allocation.storage.device.info
    }

    /// A range of the elements, to read. One out of bounds is an error where the view is used.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> BufferSlice<'_, T> {
        BufferSlice::new(self.binding().slice(range))
    }

    /// A range of the elements, to write. One out of bounds is an error where the view is used.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> BufferSliceMut<'_, T> {
        BufferSliceMut::new(self.binding().slice(range))
    }

    /// The argument for a `&[Line<T>]`. The launch fails unless `width` is from 1 to 16 and divides
    /// the length.
    pub fn lines(&self, width: usize) -> Lines<'_, T> {
        Lines::new(self.binding().lines(width))
    }

    /// The argument for a `&mut [Line<T>]`; see [`Buffer::lines`].
    pub fn lines_mut(&mut self, width: usize) -> LinesMut<'_, T> {
        LinesMut::new(self.binding().lines(width))
    }

    /// What a launch binds.
    #[doc(hidden)]
    #[inline]
    pub fn binding(&self) -> Binding<'_> {
        Binding::new(self.allocation.region(), self.len, size_of::<T>())
    }
}

impl<T: Pod> Buffer<T> {
    /// The same memory as elements of another type, with no copy. If its size or its alignment does
    /// not fit them, the error gives the buffer back.
    ///
    /// ```
    /// # let client = cubecl::default_client()?;
    /// let pairs = client.upload(&[1_u32, 2, 3, 4])?.cast::<[u32; 2]>()?;
    /// assert_eq!(client.download(&pairs)?, [[1, 2], [3, 4]]);
    ///
    /// let pairs = pairs.cast::<[u32; 3]>().unwrap_err().into_buffer();
    /// assert_eq!(pairs.len(), 2);
    /// # Ok::<(), cubecl::Error>(())
    /// ```
    pub fn cast<U: Pod>(self) -> Result<Buffer<U>, CastError<T>> {
        let binding = self.binding().cast::<U>();
        match binding.region("buffer").map(|_| binding.len()) {
            Ok(len) => Ok(Buffer::new(self.allocation, len)),
            Err(error) => Err(CastError(Box::new((self, error)))),
        }
    }
}

/// Why [`Buffer::cast`] failed, with the buffer as it was. `?` makes an [`Error`] of it.
pub struct CastError<T>(Box<(Buffer<T>, Error)>);

impl<T> CastError<T> {
    /// The buffer that was to be cast.
    pub fn into_buffer(self) -> Buffer<T> {
        self.0.0
    }
}

impl<T> From<CastError<T>> for Error {
    fn from(failure: CastError<T>) -> Self {
        failure.0.1
    }
}

impl<T> fmt::Display for CastError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0.1, f)
    }
}

impl<T> fmt::Debug for CastError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.1, f)
    }
}

impl<T> std::error::Error for CastError<T> {}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} on {})", type_name::<T>(), self.len, self.device().id)
    }
}

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub struct $name<'a, T> {
            binding: Binding<'a>,
            element: PhantomData<fn() -> T>,
        }

        impl<'a, T> $name<'a, T> {
            pub(crate) fn new(binding: Binding<'a>) -> Self {
                Self { binding, element: PhantomData }
            }

            /// The number of elements, or of lines in a view of lines.
            pub fn len(&self) -> usize {
                self.binding.len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// What a launch binds.
            #[doc(hidden)]
            #[inline]
            pub fn binding(&self) -> Binding<'a> {
                self.binding
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>({:?})", stringify!($name), type_name::<T>(), self.binding)
            }
        }
    )*};
}

views! {
    /// A range of a [`Buffer`], to read.
    BufferSlice,
    /// A range of a [`Buffer`], to write.
    BufferSliceMut,
    /// A [`Buffer`] or a range of one, as lines to read.
    Lines,
    /// A [`Buffer`] or a range of one, as lines to write.
    LinesMut,
}

impl<'a, T> BufferSlice<'a, T> {
    /// A range of this range.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        Self::new(self.binding.slice(range))
    }

    /// As [`Buffer::lines`]. The width must divide the range's start too.
    pub fn lines(self, width: usize) -> Lines<'a, T> {
        Lines::new(self.binding.lines(width))
    }
}

impl<'a, T> BufferSliceMut<'a, T> {
    /// A range of this range.
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Self {
        Self::new(self.binding.slice(range))
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at_mut(self, middle: usize) -> (Self, Self) {
        (Self::new(self.binding.slice(..middle)), Self::new(self.binding.slice(middle..)))
    }

    /// As [`Buffer::lines`]. The width must divide the range's start too.
    pub fn lines(self, width: usize) -> Lines<'a, T> {
        Lines::new(self.binding.lines(width))
    }

    /// As [`Buffer::lines_mut`]. The width must divide the range's start too.
    pub fn lines_mut(self, width: usize) -> LinesMut<'a, T> {
        LinesMut::new(self.binding.lines(width))
    }
}

impl<'a, T: Pod> BufferSlice<'a, T> {
    /// The same bytes as elements of another type. A size or a start that does not fit them is an
    /// error where the view is used.
    pub fn cast<U: Pod>(self) -> BufferSlice<'a, U> {
        BufferSlice::new(self.binding.cast::<U>())
    }
}

impl<'a, T: Pod> BufferSliceMut<'a, T> {
    /// As [`BufferSlice::cast`].
    pub fn cast<U: Pod>(self) -> BufferSliceMut<'a, U> {
        BufferSliceMut::new(self.binding.cast::<U>())
    }
}

// Deriving these would demand the same of `T`.
impl<T> Copy for BufferSlice<'_, T> {}

impl<T> Clone for BufferSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Lines<'_, T> {}

impl<T> Clone for Lines<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// What a transfer can read: a [`Buffer`], a range of one, or a reference to either.
#[diagnostic::on_unimplemented(
    message = "a transfer cannot read a `{Self}` as elements of `{T}`",
    note = "it takes a `&Buffer<T>` or `buffer.slice(range)`, where `T` is a `BufferElement`",
    note = "for a `TensorHandle`, pass `tensor.as_slice::<T>()?`, or call `cubecl::std::download`"
)]
pub trait AsSlice<T>: sealed::Sealed {
    /// All of it.
    fn as_slice(&self) -> BufferSlice<'_, T>;
}

/// What a transfer can write: a `&mut` [`Buffer`], or a mutable range of one.
#[diagnostic::on_unimplemented(
    message = "a transfer cannot write a `{Self}` as elements of `{T}`",
    note = "it takes a `&mut Buffer<T>` or `buffer.slice_mut(range)`, where `T` is a `BufferElement`",
    note = "for a `TensorHandle`, pass `tensor.as_slice_mut::<T>()?`, or call `cubecl::std::write`"
)]
pub trait AsSliceMut<T>: AsSlice<T> {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! readable {
    ($($ty:ty),*) => {$(
        impl<T> sealed::Sealed for $ty {}

        impl<T: BufferElement> AsSlice<T> for $ty {
            fn as_slice(&self) -> BufferSlice<'_, T> {
                BufferSlice::new(self.binding())
            }
        }
    )*};
}

readable!(Buffer<T>, BufferSlice<'_, T>, BufferSliceMut<'_, T>);

impl<S: sealed::Sealed> sealed::Sealed for &S {}

impl<T, S: AsSlice<T>> AsSlice<T> for &S {
    fn as_slice(&self) -> BufferSlice<'_, T> {
        S::as_slice(self)
    }
}

impl<S: sealed::Sealed> sealed::Sealed for &mut S {}

impl<T, S: AsSlice<T>> AsSlice<T> for &mut S {
    fn as_slice(&self) -> BufferSlice<'_, T> {
        S::as_slice(self)
    }
}

impl<T: BufferElement> AsSliceMut<T> for &mut Buffer<T> {}
impl<T: BufferElement> AsSliceMut<T> for BufferSliceMut<'_, T> {}
impl<T: BufferElement> AsSliceMut<T> for &mut BufferSliceMut<'_, T> {}
