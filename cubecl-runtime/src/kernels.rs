//! From a lowering to a loaded kernel, once per device.

use core::any::TypeId;
use core::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use cubecl_ir::{ValidKernel, ValidationError, validate};
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::backend::{Module, Target};
use crate::client::Device;
use crate::launch::{Argument, Lower};
use crate::queue::{Mode, Speaker};
use crate::{BackendKind, DeviceInfo, DiskCache, Error, Result, lock, setting};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key<'a> {
    pub kernel: TypeId,
    pub cube_dim: [u32; 3],
    pub identity: &'a [u64],
}

#[derive(Default)]
pub(crate) struct KernelCache {
    entries: RwLock<HashTable<Arc<Entry>>>,
    hasher: DefaultHashBuilder,
    /// Another target that each kernel must compile for.
    pub mirror: OnceLock<Arc<dyn Target>>,
}

struct Entry {
    kernel: TypeId,
    cube_dim: [u32; 3],
    identity: Box<[u64]>,
    loaded: OnceLock<Arc<Loaded>>,
    /// Threads that want the same kernel wait here for the first. Failures are not kept.
    building: Mutex<()>,
}

impl Entry {
    fn key(&self) -> Key<'_> {
        Key { kernel: self.kernel, cube_dim: self.cube_dim, identity: &self.identity }
    }
}

/// A kernel that can be launched.
pub(crate) struct Loaded {
    pub module: Box<dyn Module>,
    pub speaker: Arc<Speaker>,
    pub cluster_size: u32,
    /// How many cubes a persistent grid has at most.
    pub resident_cubes: Option<u32>,
    writes: Vec<bool>,
    scalars: usize,
}

impl Loaded {
    /// Refuses a grid that is not whole clusters.
    #[inline]
    pub fn check_clusters(&self, [cubes, ..]: [u32; 3]) -> Result<()> {
        if cubes.is_multiple_of(self.cluster_size) {
            return Ok(());
        }
        let size = self.cluster_size;
        let message = format!("clusters of {size} do not divide its {cubes} cubes along x");
        Err(Error::invalid_argument("grid", message))
    }

    /// Guards the back ends against a launch that disagrees with its own lowering.
    #[inline]
    pub fn check_arguments(&self, buffers: &[Argument<'_>], scalars: usize) -> Result<()> {
        let allowed = |(&writes, (_, mode)): (&bool, &Argument)| !writes || *mode == Mode::Write;
        if (buffers.len(), scalars) == (self.writes.len(), self.scalars)
            && self.writes.iter().zip(buffers).all(allowed)
        {
            return Ok(());
        }
        let message = format!(
            "it takes {} scalars and {} buffers, of which it writes {:?}, but was given {scalars} \
             and {}, or one that is read-only",
            self.scalars,
            self.writes.len(),
            self.writes,
            buffers.len(),
        );
        Err(Error::Launch { kernel: self.speaker.name.clone(), message })
    }
}

impl KernelCache {
    #[inline]
    pub fn get(&self, device: &Device, key: Key<'_>, lower: &Lower<'_>) -> Result<Arc<Loaded>> {
        let hash = self.hasher.hash_one(key);
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let entry = entries.find(hash, |entry| entry.key() == key);
        if let Some(loaded) = entry.and_then(|entry| entry.loaded.get()) {
            return Ok(loaded.clone());
        }
        drop(entries);
        self.build(device, hash, key, lower)
    }

    #[cold]
    fn build(&self, device: &Device, hash: u64, key: Key, lower: &Lower) -> Result<Arc<Loaded>> {
        let vacant = || {
            let Key { kernel, cube_dim, identity } = key;
            let (identity, loaded, building) = (identity.into(), OnceLock::new(), Mutex::new(()));
            Arc::new(Entry { kernel, cube_dim, identity, loaded, building })
        };
        let entry = (self.entries.write().unwrap_or_else(PoisonError::into_inner))
            .entry(hash, |entry| entry.key() == key, |entry| self.hasher.hash_one(entry.key()))
            .or_insert_with(vacant)
            .get()
            .clone();
        let _building = lock(&entry.building);
        if let Some(loaded) = entry.loaded.get() {
            return Ok(loaded.clone());
        }

        let span = tracing::info_span!("compile", kernel = tracing::field::Empty).entered();
        let kernel = prepare(&device.info, key.cube_dim, lower)?;
        span.record("kernel", &kernel.name);
        let (backend, cache) = (device.backend(), device.disk_cache());
        let module = compile(backend, &cache, &kernel, |binary| backend.load(&kernel, binary))?;
        // A kernel that the mirror's device would refuse is none of its compiler's business.
        if let Some(mirror) = self.mirror.get()
            && let Ok(kernel) = prepare(mirror.info(), key.cube_dim, lower)
        {
            compile(&**mirror, &cache, &kernel, |_| Ok(()))?;
        }
        let loaded = Loaded {
            cluster_size: kernel.settings.cluster_size,
            resident_cubes: module.resident_cubes().or(device.info.limits.multiprocessors),
            module,
            speaker: Speaker::register(&device.driver, &kernel),
            writes: kernel.buffers().map(|buffer| buffer.is_writable()).collect(),
            scalars: kernel.params.len(),
        };
        Ok(entry.loaded.get_or_init(|| Arc::new(loaded)).clone())
    }
}

/// Lowers a kernel, and checks it against the device.
fn prepare(info: &DeviceInfo, cube_dim: [u32; 3], lower: &Lower) -> Result<ValidKernel> {
    let kernel = lower(info, cube_dim)?;
    let name = kernel.name.clone();
    let kernel = validate(kernel, info.features).map_err(|error| {
        let (message, location) = match error {
            ValidationError::Unsupported { feature, what, location } => {
                (format!("{what} needs the feature `{feature:?}`, which {info} lacks"), location)
            }
            ValidationError::Malformed { reason, location } => {
                (format!("its IR is malformed, which is a bug in CubeCL: {reason}"), location)
            }
        };
        Error::KernelRefused {
            kernel: name.clone(),
            message,
            file: location.file,
            line: location.line,
        }
    })?;
    crate::cmma::check(&kernel, info)?;
    let limits = &info.limits;
    let sizes = [
        (
            "units in a cube",
            kernel.units().into(),
            limits.max_units_per_cube.into(),
            "use smaller cubes",
        ),
        (
            "bytes of shared memory",
            kernel.shared_layout().1,
            limits.max_shared_bytes,
            "use smaller tiles",
        ),
        (
            "buffers",
            kernel.buffers().count() as u64,
            limits.max_buffers.into(),
            "merge some of them",
        ),
    ];
    match sizes.into_iter().find(|(_, requested, limit, _)| requested > limit) {
        None => Ok(kernel),
        Some((what, requested, limit, remedy)) => {
            let what = format!("the number of {what} in kernel `{name}`");
            Err(Error::LimitExceeded { what, requested, limit, remedy })
        }
    }
}

/// Gives `load` the kernel's binary, from the disk cache if that has one that loads.
fn compile<R>(
    target: &dyn Target,
    cache: &DiskCache,
    kernel: &ValidKernel,
    load: impl Fn(&[u8]) -> Result<R>,
) -> Result<R> {
    let dump_folder = setting("CUBECL_DUMP");
    if target.compiler().is_none() && dump_folder.is_none() {
        return load(&[]);
    }
    let source = target.source(kernel)?;
    if let Some(folder) = &dump_folder
        && let Err(error) = dump(folder.as_ref(), target.info().backend, kernel, &source)
    {
        eprintln!("cubecl: cannot dump `{}` into {folder:?}: {error}", kernel.name);
    }
    let Some(compiler) = target.compiler() else { return load(&[]) };
    let key = ["kernel", compiler, &source];
    if let Some(Ok(loaded)) = cache.get(&key).map(|binary| load(&binary)) {
        tracing::debug!("found in the disk cache");
        return Ok(loaded);
    }
    let binary = target.compile(kernel, &source)?;
    let loaded = load(&binary)?;
    cache.put(&key, &binary);
    Ok(loaded)
}

/// Writes the IR and the source to files named after the kernel.
fn dump(
    folder: &Path,
    backend: BackendKind,
    kernel: &ValidKernel,
    source: &str,
) -> std::io::Result<()> {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = kernel.name.chars().take(100).map(safe).collect();
    let hash = xxhash_rust::xxh3::xxh3_64(source.as_bytes()) as u32;
    let path = folder.join(format!("{name}-{hash:08x}"));
    std::fs::create_dir_all(folder)?;
    std::fs::write(path.with_extension("ir"), (**kernel).to_string())?;
    match backend {
        BackendKind::Cuda => std::fs::write(path.with_extension("cu"), source),
        BackendKind::Wgpu => std::fs::write(path.with_extension("wgsl"), source),
        BackendKind::Cpu => Ok(()),
    }
}
