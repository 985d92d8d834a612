//! Which device the interpreter poses as.

use core::fmt;
use core::str::FromStr;

use cubecl_ir::cmma::Config;
use cubecl_ir::{DType, Feature, Features};
use cubecl_runtime::{BackendKind, DeviceInfo, Error, Limits, Result};

use crate::host;

const OPTIONS: &str = "webgpu, ampere, hopper, plane=none|4|8|16|32|64, units=N, shared=BYTES, \
                       cubes=N|XxYxZ, buffers=N, usize=32|64, +FEATURE, -FEATURE, finite";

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
/// # use cubecl_cpu::Profile;
/// let profile = Profile::webgpu().plane_size(Some(8)).checked();
/// assert_eq!(profile, "cpu-check:webgpu,plane=8".parse()?);
/// # Ok::<(), cubecl_runtime::Error>(())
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

    fn with_option(self, option: &str) -> Option<Self> {
        if let Some(name) = option.strip_prefix(['+', '-']) {
            let named = |feature: &&Feature| format!("{feature:?}").eq_ignore_ascii_case(name);
            return Some(self.feature(*Feature::ALL.iter().find(named)?, option.starts_with('+')));
        }
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        Some(match (key.trim(), value.trim()) {
            ("0", "") => self,
            ("finite", "") => self.finite(),
            ("plane", "none") => self.plane_size(None),
            ("plane", size) => self.plane_size(Some(size.parse().ok()?)),
            ("units", units) => self.max_units_per_cube(units.parse().ok()?),
            ("shared", bytes) => self.max_shared_bytes(bytes.parse().ok()?),
            ("buffers", count) => self.max_buffers(count.parse().ok()?),
            ("usize", bits) => self.usize_bits(bits.parse().ok()?),
            ("cubes", counts) => {
                let counts = counts.split('x').map(|count| count.parse().ok());
                match counts.collect::<Option<Vec<u32>>>()?[..] {
                    [count] => self.max_cube_count([count; 3]),
                    [x, y, z] => self.max_cube_count([x, y, z]),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

/// Reads a device name. Letter case and spaces around its parts do not matter.
impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lowercase = name.trim().to_lowercase();
        let (device, options) = lowercase.split_once(':').unwrap_or((&lowercase, "0"));
        let mut options: Vec<_> = options.split(',').map(str::trim).collect();
        let mut profile = Self::default();
        for preset in [Preset::WebGpu, Preset::Ampere, Preset::Hopper] {
            let at = options.iter().position(|&option| option == preset.name());
            if let Some(at) = at.filter(|_| profile.preset == Preset::Host) {
                options.remove(at);
                profile = preset.profile();
            }
        }
        profile.checked = device.trim() == "cpu-check";
        let is_index = matches!(options[..], [index] if index.parse::<u64>().is_ok_and(|n| n > 0));
        if is_index || !profile.checked && device.trim() != "cpu" {
            let available = vec!["cpu".into(), "cpu-check".into()];
            return Err(Error::UnknownDevice { name: name.trim().into(), available });
        }
        for option in options {
            profile = profile.with_option(option).ok_or_else(|| {
                let message = format!(
                    "cannot apply the option `{option}`; use at most one preset, and choose from: \
                     {OPTIONS}; the features are {:?}",
                    Feature::ALL
                );
                Error::invalid_argument(name.trim(), message)
            })?;
        }
        profile.validate().map(|()| profile)
    }
}

/// Writes the shortest device name that gives this profile.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = |profile: &Self| {
            let [x, y, z] = profile.cube_count;
            let plane = profile.plane_size.map_or("none".into(), |size| size.to_string());
            let mut options = vec![
                format!("plane={plane}"),
                format!("units={}", profile.units),
                format!("shared={}", profile.shared_bytes),
                format!("cubes={x}x{y}x{z}"),
                format!("buffers={}", profile.buffers),
                format!("usize={}", profile.usize_bits),
            ];
            options.extend(Feature::ALL.iter().map(|&feature| {
                format!("{}{feature:?}", if profile.features.contains(feature) { '+' } else { '-' })
            }));
            options
        };
        let (mut changes, defaults) = (options(self), options(&self.preset.profile()));
        changes.retain(|option| !defaults.contains(option));
        let preset = (self.preset != Preset::Host).then(|| self.preset.name().into());
        let finite = self.finite.then(|| "finite".into());
        f.write_str(if self.checked { "cpu-check" } else { "cpu" })?;
        for (index, option) in preset.into_iter().chain(changes).chain(finite).enumerate() {
            write!(f, "{}{option}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_profiles_correspond() {
        let custom = Profile::ampere().max_cube_count([7, 8, 9]).feature(Feature::Float64, false);
        for (profile, name) in [
            (Profile::default(), "cpu"),
            (Profile::default().checked(), "cpu-check"),
            (Profile::hopper().finite(), "cpu-check:hopper,finite"),
            (Profile::default().plane_size(None).usize_bits(32), "cpu:plane=none,usize=32"),
            (custom, "cpu:ampere,cubes=7x8x9,-Float64"),
        ] {
            assert_eq!(profile.to_string(), name);
            assert_eq!(name.parse(), Ok(profile));
        }
        assert_eq!(" CPU:0 ".parse(), Ok(Profile::default()));
        assert_eq!("cpu:units=64, WebGPU".parse(), Ok(Profile::webgpu().max_units_per_cube(64)));
    }

    #[test]
    fn a_bad_name_says_what_is_wrong() {
        for (name, reason) in [
            ("cpu:1", "there is no device `cpu:1`"),
            ("cpus", "there is no device `cpus`"),
            ("cpu:plane=3", "4, 8, 16, 32 or 64"),
            ("cpu:units=2000", "1 to 1024"),
            ("cpu:volta", "`volta`"),
            ("cpu:ampere,hopper", "at most one preset"),
            ("cpu:+Warp", "Float64Math"),
            ("cpu:-int64", "usize=32"),
        ] {
            let message = name.parse::<Profile>().unwrap_err().to_string();
            assert!(message.contains(reason), "{name}: {message}");
        }
    }
}
