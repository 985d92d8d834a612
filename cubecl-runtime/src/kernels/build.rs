//! From a lowering to a loaded kernel.

use std::path::Path;
use std::sync::Arc;

use cubecl_ir::cmma::Cmma;
use cubecl_ir::{
    Kernel, Op, SharedLayout, Space, Transfer, ValidKernel, ValidationError, validate, walk,
};

use crate::backend::{Compiled, Module, Target};
use crate::client::Device;
use crate::exit::before_exit;
use crate::launch::{Argument, Lower};
use crate::queue::KernelInfo;
use crate::{BackendKind, DeviceInfo, DiskCache, Error, KernelReport, Result, lock, setting};

/// A kernel that can be launched.
pub(crate) struct Loaded {
    pub module: Box<dyn Module>,
    pub info: Arc<KernelInfo>,
    pub report: KernelReport,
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
    let (module, log) = before_exit(|| compile(backend, &cache, &kernel, load))?;
    let report = report(backend, &kernel, &log);
    if setting("CUBECL_REPORT").is_some_and(|value| value != "0") {
        eprintln!("cubecl: {report}");
    } else if let Some(warning) = report.unasked_warning(&kernel) {
        eprintln!("{warning}");
    }
    let mirrors = lock(&device.kernels.mirrors).clone();
    for mirror in mirrors {
        match prepare(mirror.target.info(), cube_dim, lower) {
            Ok(kernel) => {
                _ = before_exit(|| compile(&*mirror.target, &cache, &kernel, |_| Ok(())))?
            }
            Err(refusal) => (mirror.on_skip)(&refusal),
        }
    }
    Ok(Loaded {
        cluster_size: kernel.settings.cluster_size,
        resident_cubes: module.resident_cubes().or(device.info.limits.multiprocessors),
        info: KernelInfo::register(&device.driver, &kernel, module.added_messages()),
        module,
        report,
        buffers: buffer_uses(&kernel),
        scalars: kernel.params.len(),
    })
}

/// The report on a kernel, given what its compiler said.
pub(crate) fn report(target: &dyn Target, kernel: &ValidKernel, log: &str) -> KernelReport {
    let mut report = KernelReport::new(kernel, target.info());
    target.describe(kernel, log, &mut report);
    report
}

/// The most memory that one unit's arrays may take, as on CUDA.
const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// The size of the local arrays that must be in memory, or of the largest one if that is more.
fn local_bytes(kernel: &Kernel) -> u64 {
    let sizes = kernel.memories.iter().map(|memory| match memory.space {
        Space::Local { len: len @ 2.., .. } => u64::from(len) * memory.ty.size() as u64,
        _ => 0,
    });
    let in_memory =
        sizes.clone().zip(kernel.indexed_at_run_time()).filter(|&(_, is_indexed)| is_indexed);
    sizes.fold(in_memory.map(|(bytes, _)| bytes).sum(), u64::max)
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
            SharedLayout::new(&kernel, info.aliasing).bytes(),
            limits.max_shared_bytes,
            "use smaller tiles",
        ),
        (
            "bytes of local arrays",
            local_bytes(&kernel),
            MAX_LOCAL_BYTES,
            "use smaller arrays, or a buffer",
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

/// Gives `load` the kernel's binary, from the disk cache if that has one that loads. Also gives the
/// compiler's log.
fn compile<R>(
    target: &dyn Target,
    cache: &DiskCache,
    kernel: &ValidKernel,
    load: impl Fn(&[u8]) -> Result<R>,
) -> Result<(R, String)> {
    let load = |Compiled { binary, log }: &Compiled| Ok((load(binary)?, log.clone()));
    let dump_folder = setting("CUBECL_DUMP");
    if target.compiler().is_none() && dump_folder.is_none() {
        return load(&Compiled::default());
    }
    let source = target.source(kernel)?;
    if let Some(folder) = &dump_folder
        && let Err(error) = dump(folder.as_ref(), target.info().backend, kernel, &source)
    {
        eprintln!("cubecl: cannot dump `{}` into {folder:?}: {error}", kernel.name);
    }
    let Some(compiler) = target.compiler() else { return load(&Compiled::default()) };
    // An entry is the log, a zero byte, and the binary.
    let key = ["kernel and log", compiler, &source];
    let cached = cache.get(&key).and_then(|entry| {
        let (log, binary) = entry.split_at(entry.iter().position(|&byte| byte == 0)?);
        Some(Compiled { binary: binary[1..].into(), log: String::from_utf8_lossy(log).into() })
    });
    if let Some(outcome @ (Ok(_) | Err(Error::OutOfMemory { .. }))) = cached.as_ref().map(load) {
        tracing::debug!("found in the disk cache");
        return outcome;
    }
    let compiled = target.compile(kernel, &source)?;
    let loaded = load(&compiled)?;
    cache.put(&key, &[compiled.log.as_bytes(), &[0], &compiled.binary].concat());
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
