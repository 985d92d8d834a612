//! Device memory: who owns it, and which streams last used it.

mod pool;

use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use hashbrown::HashMap;
pub use pool::MemoryUsage;
pub(crate) use pool::Pool;

use crate::backend::{Memory, Span};
use crate::client::Device;
use crate::queue::{Sources, Usage};
use crate::{Error, Result, lock};

/// One allocation of the driver's. It outlives the buffers that use it in turn.
pub(crate) struct Block {
    pub memory: Box<dyn Memory>,
    pub bytes: u64,
    address: Option<u64>,
    pub is_read_only: bool,
    pub usage: Mutex<Usage>,
}

impl Block {
    pub fn new(memory: Box<dyn Memory>, bytes: u64) -> Box<Self> {
        let (address, is_read_only) = (memory.address(), memory.is_read_only());
        Box::new(Self { memory, bytes, address, is_read_only, usage: Mutex::default() })
    }

    /// Waits for all work that uses the block.
    fn wait(&self) -> Result<()> {
        let uses = lock(&self.usage).uses();
        match uses.iter().try_for_each(|point| point.wait()) {
            Err(Error::DeviceLost(_)) => Ok(()),
            outcome => outcome,
        }
    }

    /// Frees the block once no work uses it. If that cannot be known, leaking it is what is safe.
    fn release(self: Box<Self>) {
        if self.wait().is_err() {
            core::mem::forget(self);
        }
    }
}

/// A block while buffers and tensors refer to it.
pub(crate) struct Storage {
    /// `None` only during the drop.
    block: Option<Box<Block>>,
    /// The bytes that were asked for, from the block's start. `None` for adopted memory, whose
    /// other bytes are not ours.
    pooled_bytes: Option<u64>,
    id: OnceLock<u64>,
    /// The id of the recording inside which it was allocated.
    pub recording: OnceLock<u64>,
    /// Whether it was handed to foreign code that may keep it and write it.
    pub is_exported: AtomicBool,
    pub device: Arc<Device>,
}

/// Storage by id, so that a `Copy` value, such as an indirect `Grid`, can refer to it without keeping
/// it alive.
static BY_ID: LazyLock<Mutex<HashMap<u64, Weak<Storage>>>> = LazyLock::new(Mutex::default);

impl Storage {
    pub fn new(device: &Arc<Device>, block: Box<Block>, pooled_bytes: Option<u64>) -> Arc<Self> {
        let (block, device) = (Some(block), device.clone());
        let (id, recording, is_exported) = Default::default();
        Arc::new(Self { block, pooled_bytes, id, recording, is_exported, device })
    }

    pub fn block(&self) -> &Block {
        self.block.as_ref().expect("storage has its block until it is dropped")
    }

    pub fn is_adopted(&self) -> bool {
        self.pooled_bytes.is_none()
    }

    /// An id that [`Storage::from_id`] turns back into this storage while it lives.
    pub fn id(self: &Arc<Self>) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.id.get_or_init(|| {
            let id = NEXT.fetch_add(1, Relaxed);
            lock(&BY_ID).insert(id, Arc::downgrade(self));
            id
        })
    }

    pub fn from_id(id: u64) -> Option<Arc<Self>> {
        lock(&BY_ID).get(&id)?.upgrade()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            lock(&BY_ID).remove(id);
        }
        match (self.block.take(), self.pooled_bytes) {
            (Some(block), Some(_)) => self.device.pool.give_back(block),
            (Some(block), None) => block.release(),
            (None, _) => {}
        }
    }
}

/// A run of bytes that keeps its storage alive.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub storage: Arc<Storage>,
    pub offset: u64,
    pub len: u64,
}

impl Allocation {
    pub fn region(&self) -> Region<'_> {
        Region { storage: &self.storage, offset: self.offset, len: self.len }
    }
}

/// A borrowed [`Allocation`].
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub storage: &'a Arc<Storage>,
    pub offset: u64,
    pub len: u64,
}

impl<'a> Region<'a> {
    pub fn to_owned(self) -> Allocation {
        Allocation { storage: self.storage.clone(), offset: self.offset, len: self.len }
    }

    pub fn block(self) -> &'a Block {
        self.storage.block()
    }

    /// Where it lies in its block.
    #[inline]
    pub fn bytes(self) -> Range<u64> {
        self.offset..self.offset + self.len
    }

    /// The same storage, at other bytes of its block.
    pub fn at(self, bytes: Range<u64>) -> Self {
        Self { offset: bytes.start, len: bytes.end - bytes.start, ..self }
    }

    /// The launches that its contents descend from.
    pub fn sources(self) -> Sources {
        let mut sources = Sources::default();
        lock(&self.block().usage).taint.gather(self.bytes(), &mut sources);
        sources
    }

    pub fn span(self) -> Span<'a> {
        Span { memory: &*self.block().memory, offset: self.offset, len: self.len }
    }

    /// The `len` bytes from `start`, or those of them that exist.
    pub fn part(self, start: u64, len: u64) -> Self {
        let start = start.min(self.len);
        Self { offset: self.offset + start, len: len.min(self.len - start), ..self }
    }

    pub fn shares_storage(self, other: Region<'_>) -> bool {
        Arc::ptr_eq(self.storage, other.storage)
    }

    /// Memory that was adopted twice has two storages, so addresses decide where there are any.
    pub fn overlaps(self, other: Region<'_>) -> bool {
        let (first, second) = match (self.block().address, other.block().address) {
            (Some(first), Some(second)) => (first + self.offset, second + other.offset),
            _ if self.shares_storage(other) => (self.offset, other.offset),
            _ => return false,
        };
        first.max(second) < (first + self.len).min(second + other.len)
    }

    /// The region with both ends aligned, if that adds only bytes that belong to nobody.
    pub fn padded(self, alignment: u64) -> Option<Self> {
        let is_last = self.storage.pooled_bytes == Some(self.offset + self.len);
        (self.offset.is_multiple_of(alignment) && (is_last || self.len.is_multiple_of(alignment)))
            .then(|| Self { len: self.len.next_multiple_of(alignment), ..self })
    }

    /// The smallest region around this one with both ends aligned.
    pub fn widened(self, alignment: u64) -> Self {
        let offset = self.offset - self.offset % alignment;
        Self { offset, len: (self.offset + self.len).next_multiple_of(alignment) - offset, ..self }
    }

    /// Refuses the region as the argument `name` if it must not be written.
    #[inline]
    pub fn check_writable(self, name: &str) -> Result<()> {
        if self.block().is_read_only {
            let message = "it was imported read-only; write to a copy of it";
            return Err(Error::invalid_argument(name, message));
        }
        Ok(())
    }

    /// Refuses the region as the argument `name` unless it is on `device`.
    #[inline]
    pub fn check_device(self, device: &Arc<Device>, name: &str) -> Result<()> {
        if Arc::ptr_eq(&self.storage.device, device) {
            return Ok(());
        }
        let (there, here) = (&self.storage.device.info, &device.info);
        let message = format!(
            "it lives on another device, {there}, than this client's, {here}; \
             bring it over with `client.copy`"
        );
        Err(Error::invalid_argument(name, message))
    }
}
