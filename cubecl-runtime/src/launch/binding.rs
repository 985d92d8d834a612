//! The bytes that an argument covers.

use core::fmt;
use core::ops::{Bound, Range, RangeBounds};

use crate::memory::Region;
use crate::{Error, Result};

/// The widest line.
const MAX_WIDTH: usize = 16;

/// A run of elements on a device, or the reason why a view of them is invalid.
///
/// Every buffer, tensor and view gives one through its `binding` method.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    region: Region<'a>,
    elements: usize,
    element_bytes: usize,
    width: usize,
    error: Option<ViewError>,
}

/// Why a view is invalid. It is reported when the view is used, and holds no text, so that views
/// stay `Copy`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ViewError {
    Range { start: usize, end: usize, len: usize },
    Width(usize),
    Length { len: usize, width: usize },
    Offset { offset: u64, width: usize },
    Size { bytes: u64, size: usize },
    Alignment { offset: u64, alignment: usize },
    Axis { axis: usize, size: usize, stride: usize, width: usize },
}

impl<'a> Binding<'a> {
    #[inline]
    pub(crate) fn new(region: Region<'a>, elements: usize, element_bytes: usize) -> Self {
        Self { region, elements, element_bytes, width: 1, error: None }
    }

    /// The number of lines, which at width 1 is the number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.elements / self.width
    }

    /// Whether there are no lines.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of elements.
    #[inline]
    pub fn elements(&self) -> usize {
        self.elements
    }

    /// The elements in a line: from 1 to 16, even if the view is invalid.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The bytes that it covers in its allocation.
    pub fn byte_range(&self) -> Range<u64> {
        self.region.bytes()
    }

    pub(crate) fn with_error(self, error: ViewError) -> Self {
        Self { error: self.error.or(Some(error)), ..self }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.error.is_none()
    }

    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Self {
        match resolve(range, self.elements) {
            Ok(range) => {
                let bytes = |elements: usize| elements as u64 * self.element_bytes as u64;
                let region = self.region.part(bytes(range.start), bytes(range.len()));
                Self { region, elements: range.len(), ..self }
            }
            Err(error) => self.with_error(error),
        }
    }

    #[inline]
    pub(crate) fn lines(self, width: usize) -> Self {
        if !(1..=MAX_WIDTH).contains(&width) {
            return self.with_error(ViewError::Width(width));
        }
        let lines = Self { width, ..self };
        let offset = self.region.offset / self.element_bytes.max(1) as u64;
        if !self.elements.is_multiple_of(width) {
            lines.with_error(ViewError::Length { len: self.elements, width })
        } else if self.elements != 0 && !offset.is_multiple_of(width as u64) {
            lines.with_error(ViewError::Offset { offset, width })
        } else {
            lines
        }
    }

    /// The same bytes as elements of another type.
    pub(crate) fn cast<U>(self) -> Self {
        let (size, alignment, offset) = (size_of::<U>(), align_of::<U>(), self.region.offset);
        let bytes = self.elements as u64 * self.element_bytes as u64;
        let elements = match size == self.element_bytes {
            true => self.elements,
            false => bytes.checked_div(size as u64).unwrap_or(0) as usize,
        };
        let cast = Self { elements, element_bytes: size, ..self };
        if !bytes.is_multiple_of(size as u64) {
            cast.with_error(ViewError::Size { bytes, size })
        } else if bytes != 0 && !offset.is_multiple_of(alignment as u64) {
            cast.with_error(ViewError::Alignment { offset, alignment })
        } else {
            cast
        }
    }

    /// The bytes, or the error for an argument with this name.
    #[inline]
    pub(crate) fn region(self, name: &str) -> Result<Region<'a>> {
        match self.error {
            None => Ok(self.region),
            Some(error) => Err(Error::invalid_argument(name, error.to_string())),
        }
    }
}

/// A range of `0..len`.
pub(crate) fn resolve(
    range: impl RangeBounds<usize>,
    len: usize,
) -> Result<Range<usize>, ViewError> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(ViewError::Range { start, end, len })
    }
}

impl fmt::Display for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Range { start, end, len } => {
                return write!(
                    f,
                    "the range {start}..{end} does not lie within its {len} elements"
                );
            }
            Self::Width(width) => {
                return write!(f, "the line width is {width}; choose one from 1 to {MAX_WIDTH}");
            }
            Self::Size { bytes, size } => {
                return write!(f, "its {bytes} bytes cannot be cast to elements of {size} bytes");
            }
            Self::Alignment { offset, alignment } => {
                write!(f, "it starts at byte {offset}, so it cannot be cast to elements ")?;
                return write!(f, "that are aligned to {alignment} bytes");
            }
            Self::Length { len, width } => {
                write!(f, "the line width {width} does not divide its length, {len}")?;
            }
            Self::Offset { offset, width } => {
                write!(f, "the line width {width} does not divide its offset, {offset}")?;
            }
            Self::Axis { axis, size, stride, width } => {
                write!(f, "lines of {width} do not fit axis {axis}, ")?;
                write!(f, "which has size {size} and stride {stride}")?;
            }
        }
        write!(f, "; choose a width that does, such as 1")
    }
}

impl fmt::Debug for Binding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.error {
            Some(error) => write!(f, "{error}"),
            None => write!(f, "bytes {:?}, width {}", self.byte_range(), self.width),
        }
    }
}
