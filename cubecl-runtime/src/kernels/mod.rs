//! The kernels that a device keeps loaded.

mod build;

use core::any::TypeId;
use core::hash::BuildHasher;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockWriteGuard};

pub(crate) use build::{Loaded, report};
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::backend::Target;
use crate::client::Device;
use crate::exit::before_exit;
use crate::launch::{Comparable, Lower};
use crate::{Error, KernelReport, Result, has_ended, lock};

const DEFAULT_LIMIT: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub kernel: TypeId,
    pub cube_dim: [u32; 3],
    pub identity: &'a [u64],
    pub compared: &'a [&'a dyn Comparable],
}

pub(crate) struct KernelCache {
    entries: RwLock<HashTable<Arc<Entry>>>,
    hasher: DefaultHashBuilder,
    limit: AtomicUsize,
    /// How many entries have been made. It serves as the clock for `last_used`, since a warm launch
    /// need only read it.
    made: AtomicU64,
    pub mirrors: Mutex<Vec<Arc<Mirror>>>,
}

/// Another target that each kernel must compile for.
pub(crate) struct Mirror {
    pub target: Arc<dyn Target>,
    /// Is told why a kernel does not fit the target's device.
    pub on_skip: Box<dyn Fn(&Error) + Send + Sync>,
}

struct Entry {
    hash: u64,
    kernel: TypeId,
    cube_dim: [u32; 3],
    identity: Box<[u64]>,
    compared: Box<[Box<dyn Comparable>]>,
    /// The values of [`KernelCache::made`] when it was made and when it was last used.
    serial: u64,
    last_used: AtomicU64,
    loaded: OnceLock<Arc<Loaded>>,
    /// Threads that want the same kernel wait here for the first. Failures are not kept.
    building: Mutex<()>,
}

impl Entry {
    #[inline]
    fn matches(&self, key: Key<'_>) -> bool {
        (self.kernel, self.cube_dim, &*self.identity) == (key.kernel, key.cube_dim, key.identity)
            && self.compared.len() == key.compared.len()
            && self.compared.iter().zip(key.compared).all(|(kept, given)| given.is_same(&**kept))
    }

    /// Whether no launch, build or recording holds it.
    fn is_unused(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1
            && self.loaded.get().is_none_or(|it| Arc::strong_count(it) == 1)
    }
}

impl Default for KernelCache {
    fn default() -> Self {
        let (entries, hasher, made, mirrors) = Default::default();
        Self { entries, hasher, limit: DEFAULT_LIMIT.into(), made, mirrors }
    }
}

impl KernelCache {
    /// The reports on the loaded kernels, in the order of their first launches.
    pub fn reports(&self) -> Vec<KernelReport> {
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let loaded = entries.iter().filter_map(|entry| Some((entry.serial, entry.loaded.get()?)));
        let mut loaded = Vec::from_iter(loaded);
        loaded.sort_by_key(|&(serial, _)| serial);
        loaded.into_iter().map(|(_, kernel)| kernel.report.clone()).collect()
    }

    pub fn set_limit(&self, kernels: usize) {
        self.limit.store(kernels, Relaxed);
    }

    #[inline]
    pub fn get(&self, device: &Device, key: Key<'_>, lower: &Lower<'_>) -> Result<Arc<Loaded>> {
        let hash = self.hasher.hash_one((key.kernel, key.cube_dim, key.identity));
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(entry) = entries.find(hash, |entry| entry.matches(key))
            && let Some(loaded) = entry.loaded.get()
        {
            entry.last_used.store(self.made.load(Relaxed), Relaxed);
            return Ok(loaded.clone());
        }
        drop(entries);
        self.load(device, hash, key, lower)
    }

    fn write(&self) -> RwLockWriteGuard<'_, HashTable<Arc<Entry>>> {
        self.entries.write().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn load(&self, device: &Device, hash: u64, key: Key, lower: &Lower) -> Result<Arc<Loaded>> {
        let vacant = || {
            let serial = self.made.fetch_add(1, Relaxed) + 1;
            Arc::new(Entry {
                hash,
                kernel: key.kernel,
                cube_dim: key.cube_dim,
                identity: key.identity.into(),
                compared: key.compared.iter().map(|&value| value.keep()).collect(),
                serial,
                last_used: serial.into(),
                loaded: OnceLock::new(),
                building: Mutex::new(()),
            })
        };
        let entry = (self.write().entry(hash, |entry| entry.matches(key), |entry| entry.hash))
            .or_insert_with(vacant)
            .get()
            .clone();
        self.evict(device)?;
        let _building = lock(&entry.building);
        if let Some(loaded) = entry.loaded.get() {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(build::build(device, key.cube_dim, lower)?);
        Ok(entry.loaded.get_or_init(|| loaded).clone())
    }

    /// Past the limit, drops the kernels that were used longest ago. That waits for the device, so
    /// a quarter go at once.
    fn evict(&self, device: &Device) -> Result<()> {
        let (limit, mut entries) = (self.limit.load(Relaxed), self.write());
        let count_unused = || entries.iter().filter(|entry| entry.is_unused()).count();
        // The entry that is being loaded counts too.
        let count = if entries.len() <= limit { 0 } else { count_unused() + 1 };
        if count <= limit {
            return Ok(());
        }
        let excess = count - (limit - limit / 4);
        let mut unused = Vec::from_iter(entries.extract_if(|entry| entry.is_unused()));
        unused.sort_by_key(|entry| entry.last_used.load(Relaxed));
        for kept in unused.split_off(excess.min(unused.len())) {
            entries.insert_unique(kept.hash, kept, |entry| entry.hash);
        }
        drop(entries);
        if unused.is_empty() {
            return Ok(());
        }
        let drained = device.driver.drain();
        if has_ended(drained.clone()) {
            let kernels = unused.iter().filter_map(|entry| entry.loaded.get());
            kernels.for_each(|kernel| kernel.info.unregister(&device.driver));
            before_exit(|| drop(unused));
        } else {
            let mut entries = self.write();
            unused.into_iter().for_each(|it| _ = entries.insert_unique(it.hash, it, |it| it.hash));
        }
        drained
    }
}
