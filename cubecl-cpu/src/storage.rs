//! Bytes that kernels read and write.
//!
//! Kernels touch them only by relaxed atomic accesses, so a data race is no undefined behaviour.

use core::ops::Range;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::alloc::{Layout, alloc_zeroed};

use cubecl_ir::{Constant, DType};
use cubecl_runtime::{Error, Result};

/// Zeroed at first. Threads that share one must use one element size for any byte that is written.
pub(crate) struct Storage(Box<[AtomicU64]>);

impl Storage {
    pub fn new(bytes: u64) -> Result<Self> {
        let no_room = || Error::OutOfMemory { bytes, reason: "the host has no room".into() };
        let words = usize::try_from(bytes.div_ceil(8).max(1)).map_err(|_| no_room())?;
        let layout = Layout::array::<AtomicU64>(words).map_err(|_| no_room())?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc_zeroed(layout) }.cast::<AtomicU64>();
        if start.is_null() {
            return Err(no_room());
        }
        // SAFETY: the global allocator gave the memory for this very layout, and zeros are atomics.
        Ok(Self(unsafe { Box::from_raw(core::ptr::slice_from_raw_parts_mut(start, words)) }))
    }

    pub fn table(ty: DType, values: &[Constant]) -> Result<Self> {
        let bytes = values.len() * ty.size();
        let storage = Self::new(bytes as u64)?;
        let elements = storage.elements(0..bytes, ty);
        values.iter().enumerate().for_each(|(index, value)| elements.set(index, value.bits()));
        Ok(storage)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the borrow is exclusive, and an atomic integer is laid out as its bytes.
        unsafe { core::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * 8) }
    }

    /// Some bytes, as the whole elements that they hold.
    #[inline(always)]
    pub fn elements(&self, bytes: Range<usize>, ty: DType) -> Elements<'_> {
        match ty.size() {
            1 => Elements::Bytes(self.slice(bytes)),
            2 => Elements::Halves(self.slice(bytes)),
            4 => Elements::Words(self.slice(bytes)),
            _ => Elements::Doubles(self.slice(bytes)),
        }
    }

    #[inline(always)]
    pub fn slice<E: Element>(&self, bytes: Range<usize>) -> &[E] {
        let size = size_of::<E>();
        // SAFETY: every `Element` is an atomic integer whose size and alignment divide 8.
        let all =
            unsafe { core::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() * 8 / size) };
        &all[bytes.start / size..][..bytes.len() / size]
    }
}

/// An atomic integer, accessed with relaxed ordering.
///
/// # Safety
/// It is one of the standard library's, of at most 8 bytes.
pub(crate) unsafe trait Element {
    fn get(&self) -> u64;
    fn set(&self, bits: u64);
    /// Replaces `old` with `new`, or gives what it found instead.
    fn exchange(&self, old: u64, new: u64) -> Result<(), u64>;
}

macro_rules! elements {
    ($($atomic:ty: $int:ty),*) => {$(
        // SAFETY: it is such an atomic integer.
        unsafe impl Element for $atomic {
            #[inline(always)]
            fn get(&self) -> u64 {
                self.load(Relaxed).into()
            }

            #[inline(always)]
            fn set(&self, bits: u64) {
                self.store(bits as $int, Relaxed);
            }

            #[inline(always)]
            fn exchange(&self, old: u64, new: u64) -> Result<(), u64> {
                let result = self.compare_exchange(old as $int, new as $int, Relaxed, Relaxed);
                result.map(drop).map_err(u64::from)
            }
        }
    )*};
}

elements!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64);

/// The elements of one memory of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Elements<'a> {
    Bytes(&'a [AtomicU8]),
    Halves(&'a [AtomicU16]),
    Words(&'a [AtomicU32]),
    Doubles(&'a [AtomicU64]),
}

/// Evaluates `$body` with `$slice` bound to the elements, whatever their size.
macro_rules! with_slice {
    ($elements:expr, $slice:ident => $body:expr) => {
        match $elements {
            Elements::Bytes($slice) => $body,
            Elements::Halves($slice) => $body,
            Elements::Words($slice) => $body,
            Elements::Doubles($slice) => $body,
        }
    };
}

impl Elements<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        with_slice!(self, slice => slice.len())
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> u64 {
        with_slice!(self, slice => slice[index].get())
    }

    #[inline(always)]
    pub fn set(self, index: usize, bits: u64) {
        with_slice!(self, slice => slice[index].set(bits));
    }

    #[inline(always)]
    pub fn exchange(self, index: usize, old: u64, new: u64) -> Result<(), u64> {
        with_slice!(self, slice => slice[index].exchange(old, new))
    }
}
