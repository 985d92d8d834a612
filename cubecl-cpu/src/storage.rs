//! Bytes that kernels read and write.
//!
//! Kernels touch them only by relaxed atomic accesses, so a data race is no undefined behaviour.

use core::any::Any;
use core::ops::Range;
use core::sync::atomic::{AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicU32, Ordering::Relaxed};
use std::alloc::{Layout, alloc_zeroed, dealloc};

use cubecl_ir::{Constant, DType};
use cubecl_runtime::{Error, Result};

/// Zeroed at first. Threads that share one must use one element size for any byte that is written.
pub(crate) struct Storage {
    /// A multiple of 8.
    start: *mut u8,
    /// The bytes that may be touched, counted from `start`.
    bytes: Range<usize>,
    owner: Owner,
}

enum Owner {
    Ours(Layout),
    Theirs { _keep_alive: Box<dyn Any + Send + Sync> },
}

// SAFETY: the pointer stands for a slice of atomics, which lives as long as the owner.
unsafe impl Send for Storage {}
// SAFETY: as for `Send`.
unsafe impl Sync for Storage {}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Owner::Ours(layout) = self.owner {
            // SAFETY: the global allocator gave the memory for this layout.
            unsafe { dealloc(self.start, layout) };
        }
    }
}

impl Storage {
    pub fn new(bytes: u64) -> Result<Self> {
        let no_room = || Error::OutOfMemory { bytes, reason: "the host has no room".into() };
        let words = usize::try_from(bytes.div_ceil(8).max(1)).map_err(|_| no_room())?;
        let layout = Layout::array::<AtomicI64>(words).map_err(|_| no_room())?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc_zeroed(layout) };
        if start.is_null() {
            return Err(no_room());
        }
        Ok(Self { start, bytes: 0..layout.size(), owner: Owner::Ours(layout) })
    }

    /// # Safety
    /// `start` is a multiple of 8. The `bytes` after it are initialised, and stay allocated until
    /// `owner` is dropped. Nothing else touches them during a command that writes them, or writes
    /// them during one that reads them.
    pub unsafe fn adopt(
        start: usize,
        bytes: Range<usize>,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Self {
        let start = core::ptr::with_exposed_provenance_mut(start);
        Self { start, bytes, owner: Owner::Theirs { _keep_alive: owner } }
    }

    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    /// Where some bytes are, which must be its own.
    #[inline(always)]
    fn locate<E>(&self, bytes: &Range<usize>) -> *mut E {
        if bytes.is_empty() {
            return core::ptr::dangling_mut();
        }
        assert!(self.bytes.start <= bytes.start && bytes.end <= self.bytes.end);
        self.start.wrapping_add(bytes.start).cast()
    }

    pub fn table(ty: DType, values: &[Constant]) -> Result<Self> {
        let bytes = values.len() * ty.size();
        let storage = Self::new(bytes as u64)?;
        let elements = storage.elements(0..bytes, ty);
        values.iter().enumerate().for_each(|(index, value)| elements.set(index, value.bits()));
        Ok(storage)
    }

    /// All of it, as a report buffer.
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the bytes are in bounds, and aligned.
        unsafe {
            core::slice::from_raw_parts(self.locate(&(0..self.bytes.end)), self.bytes.end / 4)
        }
    }

    pub fn bytes(&mut self, bytes: Range<usize>) -> &[u8] {
        // SAFETY: they are in bounds, and the exclusive borrow keeps kernels from writing them.
        unsafe { core::slice::from_raw_parts(self.locate(&bytes), bytes.len()) }
    }

    pub fn bytes_mut(&mut self, bytes: Range<usize>) -> &mut [u8] {
        // SAFETY: they are in bounds, and the borrow is exclusive.
        unsafe { core::slice::from_raw_parts_mut(self.locate(&bytes), bytes.len()) }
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
    fn slice<E: Element>(&self, bytes: Range<usize>) -> &[E] {
        let size = size_of::<E>();
        let (first, len) = (bytes.start / size, bytes.len() / size);
        // SAFETY: they are in bounds, and an `Element` is an atomic integer whose size divides 8.
        unsafe {
            core::slice::from_raw_parts(self.locate(&(first * size..(first + len) * size)), len)
        }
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
    ($($atomic:ty: $int:ty as $unsigned:ty),*) => {$(
        // SAFETY: it is such an atomic integer.
        unsafe impl Element for $atomic {
            #[inline(always)]
            fn get(&self) -> u64 {
                self.load(Relaxed) as $unsigned as u64
            }

            #[inline(always)]
            fn set(&self, bits: u64) {
                self.store(bits as $int, Relaxed);
            }

            #[inline(always)]
            fn exchange(&self, old: u64, new: u64) -> Result<(), u64> {
                let result = self.compare_exchange(old as $int, new as $int, Relaxed, Relaxed);
                result.map(drop).map_err(|found| found as $unsigned as u64)
            }
        }
    )*};
}

// Signed, because other crates have unoptimised instances of the unsigned ones: see `each`.
elements!(AtomicI8: i8 as u8, AtomicI16: i16 as u16, AtomicI32: i32 as u32, AtomicI64: i64 as u64);

/// The elements of one memory of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Elements<'a> {
    Bytes(&'a [AtomicI8]),
    Halves(&'a [AtomicI16]),
    Words(&'a [AtomicI32]),
    Doubles(&'a [AtomicI64]),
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
