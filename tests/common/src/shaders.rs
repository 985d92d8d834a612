//! Generates the suite's kernels for the wgpu devices that no test can run on.
//!
//! naga translates those for Metal and DirectX 12 at once, and a failure fails the launch. Those
//! for a browser go into a folder, for `scripts/check_wgsl.py`. `skipped.txt` there has a line for
//! each kernel that one of the three lacks a feature for.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubecl::wgpu::wgpu::{AdapterInfo, Backend, DeviceType, Features};
use cubecl::{ComputeClient, DeviceInfo, Error, Result};
use cubecl_ir::{Op, ValidKernel};
use cubecl_runtime::backend::{Compiled, Target};
use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// What Chromium needs before subgroup operations, and naga refuses. A kernel answers for their
/// being reached by whole planes, which WGSL's analysis cannot always see.
const SUBGROUP_DIRECTIVES: &str = "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n";

/// It has naga's version, on which the results in the disk cache depend.
const LOCK_FILE: &str = include_str!("../../../Cargo.lock");

pub fn mirror(client: &ComputeClient, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    let device = cubecl::wgpu::device(client).unwrap();
    let everywhere = Features::SUBGROUP | Features::IMMEDIATES;
    let native = everywhere | Features::SHADER_F16 | Features::SHADER_I16 | Features::SHADER_INT64;
    let metal = native | Features::SUBGROUP_BARRIER | Features::SHADER_FLOAT32_ATOMIC;
    for (backend, features, max_immediate_size) in [
        (Backend::Metal, metal, 4096),
        (Backend::Dx12, native | Features::SHADER_INT64_ATOMIC_ALL_OPS, 128),
        // The barrier is claimed to get planes at all. Kernels that use it are skipped.
        (Backend::BrowserWebGpu, everywhere | Features::SUBGROUP_BARRIER, 64),
    ] {
        // The host plans each launch for the real device, so planes and limits are that one's.
        let mut adapter = AdapterInfo::new(DeviceType::DiscreteGpu, backend);
        adapter.name = format!("{backend:?}");
        adapter.subgroup_min_size = client.info().limits.min_plane_size;
        adapter.subgroup_max_size = client.info().limits.max_plane_size;
        let features = features & device.features();
        let mut limits = device.limits();
        limits.max_immediate_size = max_immediate_size;
        let wgsl = cubecl_wgpu::target_for(&adapter, features, &limits);
        let compiler = format!("{backend:?} {:x}", hash((LOCK_FILE, include_str!("shaders.rs"))));
        let target = Arc::new(Platform { backend, wgsl, compiler, folder: folder.into() });
        cubecl_runtime::interop::mirror(client, target.clone(), move |why| target.skip(why));
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

struct Platform {
    backend: Backend,
    wgsl: Arc<dyn Target>,
    folder: PathBuf,
    compiler: String,
}

impl Platform {
    fn skip(&self, why: impl ToString) {
        let line = format!("{:?}: {}\n", self.backend, why.to_string().replace('\n', " "));
        let path = self.folder.join("skipped.txt");
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn save_for_browser(&self, kernel: &ValidKernel, source: &str) {
        if cubecl_ir::holds(&kernel.body, |op| *op == Op::Sync(cubecl_ir::Sync::Plane)) {
            return self.skip(format_args!("`{}` needs a subgroup barrier", kernel.name));
        }
        let directives = if source.contains("subgroup") { SUBGROUP_DIRECTIVES } else { "" };
        let name = kernel.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let path = self.folder.join(format!("{name:.100}-{:016x}.wgsl", hash(source)));
        std::fs::write(path, [directives, source].concat()).unwrap();
    }
}

impl Target for Platform {
    fn info(&self) -> &DeviceInfo {
        self.wgsl.info()
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        let source = self.wgsl.source(kernel)?;
        // Here and not in `compile`, which the disk cache may spare.
        if self.backend == Backend::BrowserWebGpu {
            self.save_for_browser(kernel, &source);
        }
        Ok(source)
    }

    fn compiler(&self) -> Option<&str> {
        Some(&self.compiler)
    }

    fn compile(&self, kernel: &ValidKernel, source: &str) -> Result<Compiled> {
        let write = match self.backend {
            Backend::Metal => to_msl,
            Backend::Dx12 => to_hlsl,
            _ => return Ok(Compiled::default()),
        };
        // naga recurses on nested code.
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        let written = std::thread::scope(|scope| {
            thread.spawn_scoped(scope, || write(source)).unwrap().join().unwrap()
        });
        written.map(|()| Compiled::default()).map_err(|error| Error::Compile {
            kernel: kernel.name.clone(),
            message: format!("for {:?}: {error}", self.backend),
        })
    }
}

fn parse(
    source: &str,
    capabilities: Capabilities,
) -> Result<(naga::Module, naga::valid::ModuleInfo), String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|it| it.emit_to_string(source))?;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    Ok((module, info.map_err(|error| error.emit_to_string(source))?))
}

fn to_msl(source: &str) -> Result<(), String> {
    let (module, info) = parse(source, msl::supported_capabilities())?;
    let options = msl::Options { lang_version: (3, 0), ..Default::default() };
    let written = msl::write_string(&module, &info, &options, &Default::default());
    let entry_points = written.map_err(|error| error.to_string())?.1.entry_point_names;
    entry_points.into_iter().try_for_each(|name| name.map(drop)).map_err(|error| error.to_string())
}

fn to_hlsl(source: &str) -> Result<(), String> {
    // The back end replaces subgroup barriers after parsing.
    let capabilities = hlsl::supported_capabilities() | Capabilities::SUBGROUP_BARRIER;
    let (module, info) = parse(source, capabilities)?;
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        immediates_target: Some(Default::default()),
        ..Default::default()
    };
    let written =
        hlsl::Writer::new(String::new(), &options, &Default::default()).write(&module, &info, None);
    let entry_points = written.map_err(|error| error.to_string())?.entry_point_names;
    entry_points.into_iter().try_for_each(|name| name.map(drop)).map_err(|error| error.to_string())
}
