//! Which device the interpreter poses as.

mod name;

use cubecl_ir::cmma::Config;
use cubecl_ir::{Aliasing, DType, Feature, Features};
use cubecl_runtime::{BackendKind, DeviceInfo, Error, Limits, Result};

use crate::host;

/// What each architecture adds to the one before.
const AMPERE: &[Feature] = &[Feature::Mma, Feature::AsyncCopy, Feature::Barriers];
const HOPPER: &[Feature] = &[
    Feature::StoreMatrix,
    Feature::TensorMaps,
    Feature::Clusters,
    Feature::Wgmma,
    Feature::DependentLaunch,
];

/// The limits and features of a CPU device, and whether it checks its kernels.
///
/// A device name is a profile in text: `cpu` or `cpu-check`, then optionally a colon and options
/// with commas between them.
///
/// ```
/// use cubecl::cpu::Profile;
///
/// let profile = Profile::webgpu().plane_size(Some(8)).checked();
/// assert_eq!(profile, "cpu-check:webgpu,plane=8".parse()?);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    preset: Preset,
    pub(crate) plane_size: Option<u32>,
    units: u32,
    shared_bytes: u64,
    cube_count: [u32; 3],
    buffers: u32,
    usize_bits: u32,
    /// Without [`Feature::Planes`], which `plane_size` decides.
    features: Features,
    pub(crate) checked: bool,
    pub(crate) finite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Preset {
    Host,
    WebGpu,
    Ampere,
    Hopper,
}

impl Preset {
    fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::WebGpu => "webgpu",
            Self::Ampere => "ampere",
            Self::Hopper => "hopper",
        }
    }

    fn profile(self) -> Profile {
        let host = Profile {
            preset: self,
            plane_size: Some(32),
            units: 1024,
            shared_bytes: 256 << 10,
            cube_count: [u32::MAX >> 1; 3],
            buffers: 256,
            usize_bits: 64,
            features: Features::from_iter([
                Feature::Int64,
                Feature::Float64,
                Feature::Float64Math,
                Feature::AtomicInt64,
                Feature::DeviceFence,
                Feature::ForwardProgress,
                Feature::Cmma,
            ]),
            checked: false,
            finite: false,
        };
        let cuda = Profile { cube_count: [u32::MAX >> 1, 65_535, 65_535], ..host };
        let minimal = Limits::default();
        match self {
            Self::Host => host,
            Self::WebGpu => Profile {
                plane_size: None,
                units: minimal.max_units_per_cube,
                shared_bytes: minimal.max_shared_bytes,
                cube_count: minimal.max_cube_count,
                buffers: minimal.max_buffers,
                usize_bits: 32,
                features: Features::NONE,
                ..host
            },
            Self::Ampere => Profile { shared_bytes: 163 << 10, ..cuda }.with_features(AMPERE),
            Self::Hopper => Profile { shared_bytes: 227 << 10, ..cuda }
                .with_features(AMPERE)
                .with_features(HOPPER),
        }
    }
}

/// The device `cpu`: planes of 32 units, and generous limits.
impl Default for Profile {
    fn default() -> Self {
        Preset::Host.profile()
    }
}

impl Profile {
    /// What every WebGPU device offers: no planes, no optional feature, a 32-bit `usize`, 256 units
    /// and 16 KiB of shared memory.
    pub fn webgpu() -> Self {
        Preset::WebGpu.profile()
    }

    /// An NVIDIA A100.
    pub fn ampere() -> Self {
        Preset::Ampere.profile()
    }

    /// An NVIDIA H100.
    pub fn hopper() -> Self {
        Preset::Hopper.profile()
    }

    /// Reports data races, reads of unwritten memory, divergent barriers, deadlocks, accesses out
    /// of bounds and overflows of a 32-bit `usize`.
    #[must_use]
    pub fn checked(self) -> Self {
        Self { checked: true, ..self }
    }

    /// As [`Profile::checked`], and also stops at the first operation that produces NaN or infinity.
    #[must_use]
    pub fn finite(self) -> Self {
        Self { finite: true, ..self.checked() }
    }

    /// Sets the units in a plane, a power of two from 4 to 64. With `None` there are no planes.
    #[must_use]
    pub fn plane_size(self, plane_size: Option<u32>) -> Self {
        Self { plane_size, ..self }
    }

    /// Sets the most units in a cube, up to 1024.
    #[must_use]
    pub fn max_units_per_cube(self, units: u32) -> Self {
        Self { units, ..self }
    }

    /// Sets the most shared memory of a kernel.
    #[must_use]
    pub fn max_shared_bytes(self, shared_bytes: u64) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Sets the most cubes along x, y and z.
    #[must_use]
    pub fn max_cube_count(self, cube_count: [u32; 3]) -> Self {
        Self { cube_count, ..self }
    }

    /// Sets the most buffer arguments of a kernel.
    #[must_use]
    pub fn max_buffers(self, buffers: u32) -> Self {
        Self { buffers, ..self }
    }

    /// Sets the width of `usize`: 32 or 64.
    #[must_use]
    pub fn usize_bits(self, usize_bits: u32) -> Self {
        Self { usize_bits, ..self }
    }

    /// Adds or removes a feature.
    #[must_use]
    pub fn feature(self, feature: Feature, present: bool) -> Self {
        match (feature, present) {
            (Feature::Planes, true) => Self { plane_size: self.plane_size.or(Some(32)), ..self },
            (Feature::Planes, false) => self.plane_size(None),
            (_, true) => Self { features: self.features.with(feature), ..self },
            (_, false) => Self { features: self.features.without(feature), ..self },
        }
    }

    fn with_features(self, features: &[Feature]) -> Self {
        features.iter().fold(self, |profile, &feature| profile.feature(feature, true))
    }

    /// Describes the device, or says why there can be none like it.
    pub fn info(&self) -> Result<DeviceInfo> {
        self.validate()?;
        let processor = host::processor().unwrap_or_else(|| "CPU".into());
        let name = match self.preset {
            Preset::Host => processor,
            preset => format!("{processor} as {}", preset.name()),
        };
        let mut info = DeviceInfo::new(BackendKind::Cpu, self.to_string(), name);
        info.driver = concat!("cubecl-cpu ", env!("CARGO_PKG_VERSION")).into();
        info.features = match self.plane_size {
            Some(_) => self.features.with(Feature::Planes),
            None => self.features.without(Feature::Cmma),
        };
        if info.supports(Feature::Cmma) {
            info.cmma = Config::nvidia(80);
            if matches!(self.preset, Preset::Host | Preset::WebGpu) {
                // The other shape that wgpu has.
                let (half, full) = (DType::F16, DType::F32);
                let types = [(half, full), (half, half), (full, full)];
                info.cmma.extend(types.map(|(input, sum)| Config::new([8; 3], input, sum)));
            }
        }
        info.address = if self.usize_bits == 32 { DType::U32 } else { DType::U64 };
        info.compute_capability = match self.preset {
            Preset::Ampere => Some((8, 0)),
            Preset::Hopper => Some((9, 0)),
            Preset::Host | Preset::WebGpu => None,
        };
        info.always_check_bounds = self.checked;
        // Only WGSL has 32-bit addresses.
        info.aliasing = if self.usize_bits == 32 { Aliasing::Arrays } else { Aliasing::Bytes };
        info.report_usize_overflow = self.checked && self.usize_bits == 32;

        let max_address = info.max_address();
        let limits = &mut info.limits;
        limits.max_units_per_cube = self.units;
        limits.max_cube_count = self.cube_count;
        limits.max_shared_bytes = self.shared_bytes;
        limits.max_buffers = self.buffers;
        limits.min_plane_size = self.plane_size.unwrap_or(0);
        limits.max_plane_size = limits.min_plane_size;
        limits.total_memory_bytes = host::memory_bytes();
        // Kernels size their grids by this, and a checked run should be alike on every machine.
        limits.multiprocessors = Some(if self.checked { 4 } else { host::threads() as u32 });
        if self.preset != Preset::WebGpu {
            limits.max_buffer_bytes = limits.total_memory_bytes.unwrap_or(1 << 36);
            limits.max_binding_bytes = limits.max_buffer_bytes.min(max_address);
        }
        Ok(info)
    }

    fn validate(&self) -> Result<()> {
        let is_plane = |size: u32| size.is_power_of_two() && (4..=64).contains(&size);
        let by_warps = [Feature::Mma, Feature::StoreMatrix, Feature::Wgmma];
        let rules = [
            (self.plane_size.is_none_or(is_plane), "a plane has 4, 8, 16, 32 or 64 units"),
            ((1..=1024).contains(&self.units), "a cube's limit is from 1 to 1024 units"),
            (self.shared_bytes <= 1 << 30, "shared memory is at most 1 GiB"),
            (
                self.plane_size == Some(32)
                    || !by_warps.iter().any(|&it| self.features.contains(it)),
                "the features `Mma`, `StoreMatrix` and `Wgmma` need planes of 32 units",
            ),
            (!self.cube_count.contains(&0), "each axis allows at least one cube"),
            (matches!(self.usize_bits, 32 | 64), "`usize` has 32 or 64 bits"),
            (
                self.usize_bits == 32 || self.features.contains(Feature::Int64),
                "a 64-bit `usize` needs the feature `Int64`; add `usize=32`",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::invalid_argument(self.to_string(), rule)),
            None => Ok(()),
        }
    }
}
