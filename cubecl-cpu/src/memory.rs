//! Device memory. A command locks what it touches, so that streams cannot race with each other.

use core::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use cubecl_runtime::backend::{self, ALLOCATION_ALIGNMENT, Foreign, Span, downcast};
use cubecl_runtime::{Error, Result};

use crate::check::Written;
use crate::storage::Storage;

pub(crate) struct Contents {
    pub storage: Storage,
    /// Kept up only on `cpu-check`.
    pub written: Written,
}

pub(crate) struct Allocation {
    contents: RwLock<Contents>,
    address: u64,
    is_read_only: bool,
}

type Exclusive<'a> = RwLockWriteGuard<'a, Contents>;

impl Allocation {
    pub fn new(bytes: u64) -> Result<Self> {
        Ok(Self::of(Storage::new(bytes)?, false))
    }

    /// # Safety
    /// As for [`backend::Addressing::adopt`].
    pub unsafe fn adopt(foreign: Foreign, bytes: u64) -> Self {
        let offset = (foreign.address % ALLOCATION_ALIGNMENT) as usize;
        let (start, end) = (foreign.address as usize - offset, offset + bytes as usize);
        // SAFETY: the start is aligned, and the caller vouches for the bytes.
        let storage = unsafe { Storage::adopt(start, offset..end, foreign.owner) };
        let allocation = Self::of(storage, foreign.is_read_only);
        allocation.lock().written.mark(0..end);
        allocation
    }

    fn of(storage: Storage, is_read_only: bool) -> Self {
        let address = storage.address();
        let contents = RwLock::new(Contents { storage, written: Written::default() });
        Self { contents, address, is_read_only }
    }

    /// Locks are taken in the order of this number.
    fn rank(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    pub fn lock(&self) -> Exclusive<'_> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lock_with<'a>(&'a self, other: &'a Self) -> Result<(Exclusive<'a>, Exclusive<'a>)> {
        match self.rank().cmp(&other.rank()) {
            core::cmp::Ordering::Less => Ok((self.lock(), other.lock())),
            core::cmp::Ordering::Greater => other.lock_with(self).map(|(a, b)| (b, a)),
            core::cmp::Ordering::Equal => {
                Err(Error::invalid_argument("to", "a copy must go to another allocation"))
            }
        }
    }
}

impl backend::Memory for Allocation {
    fn recycle(&self) {
        self.lock().written = Written::default();
    }

    fn lend(&self, bytes: Range<u64>) {
        self.lock().written.mark(bytes.start as usize..bytes.end as usize);
    }

    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn is_read_only(&self) -> bool {
        self.is_read_only
    }
}

pub(crate) fn resolve(span: Span<'_>) -> Result<(&Allocation, Range<usize>)> {
    Ok((downcast(span.memory)?, span.offset as usize..(span.offset + span.len) as usize))
}

enum Guard<'a> {
    Shared(RwLockReadGuard<'a, Contents>),
    Exclusive(Exclusive<'a>),
}

/// The locks of one launch.
pub(crate) struct Locks<'a>(Vec<(usize, Guard<'a>)>);

impl<'a> Locks<'a> {
    /// Locks each allocation once, exclusively if any of its entries is to be written.
    pub fn take(wanted: impl Iterator<Item = (&'a Allocation, bool)>) -> Self {
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_unstable_by_key(|&(memory, writable)| (memory.rank(), !writable));
        wanted.dedup_by_key(|(memory, _)| memory.rank());
        let lock = |(memory, writable): (&'a Allocation, bool)| {
            let guard = match writable {
                true => Guard::Exclusive(memory.lock()),
                false => {
                    Guard::Shared(memory.contents.read().unwrap_or_else(PoisonError::into_inner))
                }
            };
            (memory.rank(), guard)
        };
        Self(wanted.into_iter().map(lock).collect())
    }

    fn position(&self, memory: &Allocation) -> usize {
        self.0.partition_point(|&(rank, _)| rank < memory.rank())
    }

    /// As [`Self::get`], if the lock is exclusive.
    pub fn get_mut(&mut self, memory: &Allocation) -> Option<&mut Contents> {
        let position = self.position(memory);
        match &mut self.0[position].1 {
            Guard::Shared(_) => None,
            Guard::Exclusive(contents) => Some(contents),
        }
    }

    /// The contents of one of the allocations that were locked.
    pub fn get(&self, memory: &Allocation) -> &Contents {
        match &self.0[self.position(memory)].1 {
            Guard::Shared(contents) => contents,
            Guard::Exclusive(contents) => contents,
        }
    }
}
