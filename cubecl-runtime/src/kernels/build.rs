//! From a lowering to a loaded kernel.

use std::path::Path;
use std::sync::Arc;

use cubecl_ir::cmma::Cmma;
use cubecl_ir::{Kernel, Op, Transfer, ValidKernel, ValidationError, validate, walk};

use crate::backend::{Module, Target};
use crate::client::Device;
use crate::exit::before_exit;
use crate::launch::{Argument, Lower};
use crate::queue::KernelInfo;
use crate::{BackendKind, DeviceInfo, DiskCache, Error, Result, lock, setting};

/// A kernel that can be launched.
pub(crate) struct Loaded {
    pub module: Box<dyn Module>,
    pub info: Arc<KernelInfo>,
    pub cluster_size: u32,
    /// How many cubes a persistent grid has at most.
    pub resident_cubes: Option<u32>,
    pub buffers: Vec<BufferUse>,
    scalars: usize,
}

/// What a kernel does with one of its buffers.
pub(crate) struct BufferUse {
    is_writable: bool,
    pub is_read: bool,
    pub element_bytes: u64,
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
        let allowed =
            |(buffer, (_, mode)): (&BufferUse, &Argument)| !buffer.is_writable || mode.writes();
        if (buffers.len(), scalars) == (self.buffers.len(), self.scalars)
            && self.buffers.iter().zip(buffers).all(allowed)
        {
            return Ok(());
        }
        let message = format!(
            "it takes {} scalars and {} buffers, of which it writes {:?}, but was given {scalars} \
             and {}, or one that is read-only",
            self.scalars,
            self.buffers.len(),
            Vec::from_iter(self.buffers.iter().map(|buffer| buffer.is_writable)),
            buffers.len(),
        );
        Err(Error::Launch { kernel: self.info.name.clone(), message })
    }
}

/// Lowers, compiles and loads a kernel.
pub(super) fn build(device: &Device, cube_dim: [u32; 3], lower: &Lower) -> Result<Loaded> {
    let span = tracing::info_span!("compile", kernel = tracing::field::Empty).entered();
    let kernel = prepare(&device.info, cube_dim, lower)?;
    span.record("kernel", &kernel.name);
    let (backend, cache) = (device.backend(), device.disk_cache());
    let load = |binary: &[u8]| device.pool.retry_after_trim(|| backend.load(&kernel, binary));
    let module = before_exit(|| compile(backend, &cache, &kernel, load))?;
    let mirrors = lock(&device.kernels.mirrors).clone();
    for mirror in mirrors {
        match prepare(mirror.target.info(), cube_dim, lower) {
            Ok(kernel) => before_exit(|| compile(&*mirror.target, &cache, &kernel, |_| Ok(())))?,
            Err(refusal) => (mirror.on_skip)(&refusal),
        }
    }
    Ok(Loaded {
        cluster_size: kernel.settings.cluster_size,
        resident_cubes: module.resident_cubes().or(device.info.limits.multiprocessors),
        module,
        info: KernelInfo::register(&device.driver, &kernel),
        buffers: buffer_uses(&kernel),
        scalars: kernel.params.len(),
    })
}

/// A buffer counts as read unless all that names it is a store.
fn buffer_uses(kernel: &Kernel) -> Vec<BufferUse> {
    let mut is_read = vec![false; kernel.memories.len()];
    walk(&kernel.body, &mut |inst| match &inst.op {
        Op::Store(_) | Op::Cmma(Cmma::Store(_)) => {}
        Op::Transfer(Transfer::LoadBox { map, .. }) => {
            is_read[kernel.tensor_maps[*map as usize].buffer.index()] = true;
        }
        op => op.memories().for_each(|id| is_read[id.index()] = true),
    });
    let uses = kernel.buffers().zip(is_read).map(|(buffer, is_read)| BufferUse {
        is_writable: buffer.is_writable(),
        is_read,
        element_bytes: buffer.ty.size() as u64,
    });
    uses.collect()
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
    if let Some(outcome @ (Ok(_) | Err(Error::OutOfMemory { .. }))) =
        cache.get(&key).map(|binary| load(&binary))
    {
        tracing::debug!("found in the disk cache");
        return outcome;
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
