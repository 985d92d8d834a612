//! Turns kernels into cubins for one architecture, with or without a card.

use std::sync::{Arc, OnceLock};

use cubecl_ir::{DType, Feature, ValidKernel};
use cubecl_runtime::backend::{Compiled, Target};
use cubecl_runtime::{BackendKind, DeviceInfo, Error, KernelReport, Result};

use crate::codegen::{Locations, generate, legal};
use crate::driver::Version;
use crate::nvrtc::Nvrtc;
use crate::usage::{self, Multiprocessor};

/// Each architecture that can be named without a card.
const ARCHITECTURES: &[Multiprocessor] = &[
    Multiprocessor { architecture: 75, shared_kib: 64, units: 1024, cubes: 16 },
    Multiprocessor { architecture: 80, shared_kib: 163, units: 2048, cubes: 32 },
    Multiprocessor { architecture: 86, shared_kib: 99, units: 1536, cubes: 16 },
    Multiprocessor { architecture: 87, shared_kib: 163, units: 1536, cubes: 16 },
    Multiprocessor { architecture: 89, shared_kib: 99, units: 1536, cubes: 24 },
    Multiprocessor { architecture: 90, shared_kib: 227, units: 2048, cubes: 32 },
    Multiprocessor { architecture: 100, shared_kib: 227, units: 2048, cubes: 32 },
    Multiprocessor { architecture: 103, shared_kib: 227, units: 2048, cubes: 32 },
    Multiprocessor { architecture: 110, shared_kib: 227, units: 1536, cubes: 24 },
    Multiprocessor { architecture: 120, shared_kib: 99, units: 1536, cubes: 24 },
    Multiprocessor { architecture: 121, shared_kib: 99, units: 1536, cubes: 24 },
];

/// The oldest architecture that runs the generated code.
pub(crate) const OLDEST_ARCHITECTURE: u32 = ARCHITECTURES[0].architecture;

/// A target for an architecture from `sm_75` to `sm_121`, which needs no card and no driver.
///
/// `sm_90` and `sm_90a` both mean the latter. Only [`Target::compile`] needs NVRTC.
pub fn target(architecture: &str) -> Result<Arc<dyn Target>> {
    let name = architecture.trim().to_ascii_lowercase();
    let known = ARCHITECTURES.iter().find(|it| {
        name == format!("sm_{}", it.architecture) || name == architecture_name(it.architecture)
    });
    let &Multiprocessor { architecture: number, shared_kib, .. } =
        known.ok_or_else(|| Error::UnknownDevice {
            name: architecture.into(),
            available: ARCHITECTURES.iter().map(|it| architecture_name(it.architecture)).collect(),
        })?;
    let name = architecture_name(number);
    let mut info = describe(format!("cuda:{name}"), name, number);
    info.limits.max_shared_bytes = shared_kib << 10;
    Ok(Arc::new(CudaTarget::new(info, number, None)))
}

/// What to compile for. Hopper's matrix instructions need its own variant.
fn architecture_name(number: u32) -> String {
    format!("sm_{number}{}", if number == 90 { "a" } else { "" })
}

/// What all cards of an architecture have in common.
pub(crate) fn describe(id: String, name: String, architecture: u32) -> DeviceInfo {
    use Feature::*;
    let mut info = DeviceInfo::new(BackendKind::Cuda, id, name);
    info.is_gpu = true;
    info.address = DType::U64;
    info.compute_capability = Some((architecture / 10, architecture % 10));
    info.features =
        [Planes, Int64, Float64, Float64Math, AtomicInt64, DeviceFence, ForwardProgress, Cmma]
            .into_iter()
            .collect();
    let by_architecture = [
        (architecture >= 80, &[Mma, AsyncCopy, Barriers][..]),
        (architecture >= 90, &[StoreMatrix, TensorMaps, Clusters, DependentLaunch]),
        (architecture == 90, &[Wgmma]),
    ];
    for (_, features) in by_architecture.into_iter().filter(|&(present, _)| present) {
        info.features = info.features.iter().chain(features.iter().copied()).collect();
    }
    info.cmma = cubecl_ir::cmma::Config::nvidia(architecture);
    let limits = &mut info.limits;
    limits.max_units_per_cube = 1024;
    limits.max_cube_count = [i32::MAX as u32, 65_535, 65_535];
    limits.max_buffer_bytes = i64::MAX as u64;
    limits.max_binding_bytes = i64::MAX as u64;
    // Each takes an address and a length, of the 4 KiB of parameters that every driver allows.
    limits.max_buffers = 250;
    (limits.min_plane_size, limits.max_plane_size) = (32, 32);
    info
}

pub(crate) struct CudaTarget {
    info: DeviceInfo,
    architecture: u32,
    driver: Option<Version>,
    compiler: OnceLock<Result<Compiler>>,
}

pub(crate) struct Compiler {
    pub nvrtc: &'static Nvrtc,
    pub options: Vec<String>,
    description: String,
}

impl CudaTarget {
    pub fn new(info: DeviceInfo, architecture: u32, driver: Option<Version>) -> Self {
        Self { info, architecture, driver, compiler: OnceLock::new() }
    }

    /// Finds NVRTC on first use.
    pub fn find_compiler(&self) -> Result<&Compiler> {
        let compiler = self.compiler.get_or_init(|| {
            let nvrtc = Nvrtc::find(self.architecture, self.driver).map_err(|reason| {
                let (name, hardware_present) = (self.info.id.clone(), self.driver.is_some());
                Error::Unavailable { name, reason, hardware_present }
            })?;
            let exact = || architecture_name(self.architecture);
            let options = nvrtc.options(&nvrtc.fallback(self.architecture).unwrap_or_else(exact));
            let description = format!("NVRTC {} {}", nvrtc.version(), options.join(" "));
            Ok(Compiler { nvrtc, options, description })
        });
        compiler.as_ref().map_err(Error::clone)
    }
}

impl Target for CudaTarget {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        Ok(generate(kernel, Locations::Comments))
    }

    fn compiler(&self) -> Option<&str> {
        Some(self.find_compiler().map_or("no NVRTC", |compiler| &compiler.description))
    }

    /// Compiles the same text as `source`, but with its line comments as directives.
    fn compile(&self, kernel: &ValidKernel, _source: &str) -> Result<Compiled> {
        let Compiler { nvrtc, options, .. } = self.find_compiler()?;
        match nvrtc.compile(&generate(kernel, Locations::Directives), options) {
            Ok((binary, log)) => Ok(Compiled { binary, log }),
            Err(message) => Err(Error::Compile { kernel: kernel.name.clone(), message }),
        }
    }

    fn describe(&self, kernel: &ValidKernel, log: &str, report: &mut KernelReport) {
        report.shared_bytes = legal(kernel).shared.bytes();
        let known = ARCHITECTURES.iter().rfind(|it| it.architecture <= self.architecture);
        usage::describe(log, *known.unwrap_or(&ARCHITECTURES[0]), report);
    }
}
