//! What a device is and what it can do.

use core::fmt;

use cubecl_ir::{Aliasing, DType, Feature, Features, cmma};

/// A description of a device, for users to read and for kernels to plan against.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that selects the device, such as `cuda:0` or `cpu-check`.
    pub id: String,
    /// What its maker calls it, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// The back end that drives it.
    pub backend: BackendKind,
    /// Whether it is a graphics processor, and not a CPU or a software renderer.
    pub is_gpu: bool,
    /// The driver and its version, where known. Tuning results are kept per name and driver.
    pub driver: String,
    /// What it can do beyond the core language.
    pub features: Features,
    /// The products of cooperative matrices that it can compute, if it has [`Feature::Cmma`].
    pub cmma: Vec<cmma::Config>,
    /// How much it can do.
    pub limits: Limits,
    /// What `usize` is in its kernels: `U32` or `U64`.
    pub address: DType,
    /// The major and minor compute capability of a CUDA device, or of a device posing as one.
    pub compute_capability: Option<(u32, u32)>,
    /// Which shared arrays can be in the same bytes.
    #[doc(hidden)]
    pub aliasing: Aliasing,
    /// Whether kernels keep their bounds checks under `launch_unchecked`.
    #[doc(hidden)]
    pub always_check_bounds: bool,
    /// Whether `usize` arithmetic that overflows is a kernel panic.
    #[doc(hidden)]
    pub report_usize_overflow: bool,
}

impl DeviceInfo {
    /// A device with no features, 32-bit addresses and the default limits, for a back end to
    /// fill in.
    #[doc(hidden)]
    pub fn new(backend: BackendKind, id: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            backend,
            is_gpu: false,
            driver: String::new(),
            features: Features::NONE,
            cmma: Vec::new(),
            limits: Limits::default(),
            address: DType::U32,
            compute_capability: None,
            aliasing: Aliasing::Bytes,
            always_check_bounds: false,
            report_usize_overflow: false,
        }
    }

    /// Whether the device has a feature.
    pub fn supports(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// The largest `usize` in the device's kernels.
    pub fn max_address(&self) -> u64 {
        u64::MAX >> (64 - self.address.bits())
    }
}

/// Writes the id and the name.
impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// A family of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA cards, through NVRTC and the CUDA driver.
    Cuda,
    /// Vulkan, Metal and DirectX 12 adapters, through wgpu.
    Wgpu,
    /// The built-in interpreter, with or without its checker.
    Cpu,
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
            Self::Cpu => "cpu",
        })
    }
}

/// The sizes that a device allows. The runtime refuses what exceeds them before a back end sees it.
///
/// The default is what every WebGPU device offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most units in a cube, in any shape.
    pub max_units_per_cube: u32,
    /// The most cubes along x, y and z.
    pub max_cube_count: [u32; 3],
    /// The most shared memory that a kernel may declare.
    pub max_shared_bytes: u64,
    /// The largest allocation.
    pub max_buffer_bytes: u64,
    /// The most that one kernel argument may cover.
    pub max_binding_bytes: u64,
    /// The most buffer arguments of a kernel, not counting those that the back end adds.
    pub max_buffers: u32,
    /// The fewest units that a whole plane may have; 0 without [`Feature::Planes`].
    pub min_plane_size: u32,
    /// The most units that a plane may have; 0 without [`Feature::Planes`].
    pub max_plane_size: u32,
    /// The number of multiprocessors, or of a CPU's threads, where the driver tells.
    pub multiprocessors: Option<u32>,
    /// The size of the device's memory, where the driver tells.
    pub total_memory_bytes: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_units_per_cube: 256,
            max_cube_count: [65_535; 3],
            max_shared_bytes: 16 << 10,
            max_buffer_bytes: 256 << 20,
            max_binding_bytes: 128 << 20,
            // Of WebGPU's eight, one is the report buffer.
            max_buffers: 7,
            min_plane_size: 0,
            max_plane_size: 0,
            multiprocessors: None,
            total_memory_bytes: None,
        }
    }
}
