//! What a device can do, as the code generator and as users see it.

use std::sync::Arc;

use cubecl_ir::cmma::Config;
use cubecl_ir::{Aliasing, DType, Feature, ValidKernel};
use cubecl_runtime::backend::{ALLOCATION_ALIGNMENT, Target};
use cubecl_runtime::{BackendKind, DeviceInfo, Result};
use wgpu::{
    AdapterInfo, Backend, CooperativeMatrixProperties, CooperativeScalarType, DeviceType, Features,
};

use crate::{compile, wgsl};

const PLANES: Features = Features::SUBGROUP.union(Features::SUBGROUP_BARRIER);

/// What cooperative matrices take.
pub(crate) const MATRICES: Features =
    PLANES.union(Features::SHADER_F16).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

/// The optional features that kernels and timing make use of.
pub(crate) const USEFUL_FEATURES: Features = PLANES
    .union(Features::SHADER_F16)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::IMMEDIATES)
    .union(Features::TIMESTAMP_QUERY);

/// The shared memory in which a cube votes on panics and branches, as wgpu rounds it up.
const VOTE_BYTES: u64 = 16;

/// A kind of wgpu device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// What every WebGPU device offers: no optional features, and the default limits.
    Baseline,
    /// A discrete GPU on Vulkan, with every optional feature and planes of 32.
    Desktop,
}

impl Profile {
    pub(crate) fn features(self) -> Features {
        match self {
            Self::Baseline => Features::empty(),
            Self::Desktop => USEFUL_FEATURES,
        }
    }

    pub(crate) fn limits(self) -> wgpu::Limits {
        match self {
            Self::Baseline => wgpu::Limits::defaults(),
            Self::Desktop => wgpu::Limits {
                max_buffer_size: 1 << 31,
                max_storage_buffer_binding_size: (1 << 31) - 4,
                max_storage_buffers_per_shader_stage: 32,
                max_buffers_and_acceleration_structures_per_shader_stage: 64,
                max_compute_workgroup_storage_size: 48 << 10,
                max_compute_invocations_per_workgroup: 1024,
                max_compute_workgroup_size_x: 1024,
                max_immediate_size: 256,
                ..wgpu::Limits::defaults()
            },
        }
    }
}

/// What the generated code may rely on.
pub(crate) struct Abilities {
    pub f16: bool,
    pub f64: bool,
    pub int16: bool,
    pub int64: bool,
    pub float_atomics: bool,
    pub immediate_bytes: u32,
    /// Whether a store to a component of a vector leaves the others alone. WGSL does not promise
    /// it, but SPIR-V does.
    pub stores_components: bool,
    /// Whether `f32` division and square roots are rounded correctly.
    pub exact_division: bool,
    /// Whether `fma` rounds twice, and the device has the types to do better.
    pub emulates_fma: bool,
    /// Whether the driver may test a 32-bit integer without its sign bit for zero as a float, and so
    /// flush a small one.
    pub flushes_integers: bool,
    /// Whether a plane's lanes run in step, and it has no barrier that works while other planes
    /// have returned or are elsewhere.
    pub planes_run_in_step: bool,
    /// Whether the compiler refuses a barrier that it cannot prove every unit to reach.
    pub proves_uniformity: bool,
    /// Whether the compiler may take `x == x` for true, as Metal's does. The test of the bits that is
    /// used instead is slower.
    pub assumes_no_nan: bool,
    pub storage_buffers: u32,
}

impl Abilities {
    pub fn new(adapter: &AdapterInfo, features: Features, limits: &wgpu::Limits) -> Self {
        let has = |feature| features.contains(feature);
        let is_software = adapter.device_type == DeviceType::Cpu;
        // The library works on the bits of floats.
        let f64 = has(Features::SHADER_F64 | Features::SHADER_INT64);
        Self {
            f16: has(Features::SHADER_F16),
            f64,
            int16: has(Features::SHADER_I16),
            int64: has(Features::SHADER_INT64),
            float_atomics: has(Features::SHADER_FLOAT32_ATOMIC),
            immediate_bytes: if has(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 },
            stores_components: adapter.backend == Backend::Vulkan,
            exact_division: is_software,
            emulates_fma: is_software && f64,
            flushes_integers: adapter.driver == "llvmpipe",
            planes_run_in_step: adapter.driver == "llvmpipe" || adapter.backend == Backend::Dx12,
            proves_uniformity: matches!(adapter.backend, Backend::BrowserWebGpu | Backend::Dx12),
            assumes_no_nan: adapter.backend != Backend::Vulkan,
            storage_buffers: limits.max_storage_buffers_per_shader_stage,
        }
    }
}

pub(crate) fn describe(
    id: &str,
    adapter: &AdapterInfo,
    features: Features,
    limits: &wgpu::Limits,
) -> DeviceInfo {
    let mut info = DeviceInfo::new(BackendKind::Wgpu, id, &adapter.name);
    info.is_gpu = adapter.device_type != DeviceType::Cpu;
    info.aliasing = Aliasing::Arrays;
    let driver = format!("{:?} {} {}", adapter.backend, adapter.driver, adapter.driver_info);
    info.driver = driver.trim_end().into();
    // DirectX 12 has no subgroup barrier, and `compile::adapt_plane_barriers` does without.
    let planes = if adapter.backend == Backend::Dx12 { Features::SUBGROUP } else { PLANES };
    let needs = [
        (Feature::Planes, planes),
        (Feature::Int64, Features::SHADER_INT64),
        (Feature::Float64, Features::SHADER_INT64 | Features::SHADER_F64),
        (Feature::Float64Math, Features::SHADER_INT64 | Features::SHADER_F64),
        (Feature::AtomicInt64, Features::SHADER_INT64 | Features::SHADER_INT64_ATOMIC_ALL_OPS),
    ];
    let met = needs.into_iter().filter(|&(_, needed)| features.contains(needed));
    info.features = met.map(|(feature, _)| feature).collect();

    let ours = &mut info.limits;
    if features.contains(planes) {
        ours.min_plane_size = adapter.subgroup_min_size;
        ours.max_plane_size = adapter.subgroup_max_size;
    }
    ours.max_units_per_cube =
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    ours.max_cube_count = [limits.max_compute_workgroups_per_dimension; 3];
    ours.max_shared_bytes =
        u64::from(limits.max_compute_workgroup_storage_size).saturating_sub(VOTE_BYTES);
    ours.max_buffer_bytes = limits.max_buffer_size / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
    // A binding holds whole vectors, and a `u32` indexes its bytes.
    ours.max_binding_bytes = limits.max_storage_buffer_binding_size.min(u32::MAX.into()) / 16 * 16;
    // The report buffer takes a binding, and the parameters may take another.
    let shared_slots = limits.max_buffers_and_acceleration_structures_per_shader_stage;
    ours.max_buffers = (limits.max_storage_buffers_per_shader_stage)
        .min(limits.max_bindings_per_bind_group)
        .min(shared_slots.saturating_sub(1))
        .saturating_sub(1);
    info
}

/// Adds the cooperative matrices that WGSL can name: squares of 8 or 16, of floats.
pub(crate) fn describe_matrices(info: &mut DeviceInfo, offered: &[CooperativeMatrixProperties]) {
    let dtype = |ty| match ty {
        CooperativeScalarType::F16 => Some(DType::F16),
        CooperativeScalarType::F32 => Some(DType::F32),
        _ => None,
    };
    let config = |it: &CooperativeMatrixProperties| {
        let shape = [it.m_size, it.n_size, it.k_size];
        let config = Config::new(shape, dtype(it.ab_type)?, dtype(it.cr_type)?);
        (matches!(shape, [8, 8, 8] | [16, 16, 16]) && !it.saturating_accumulation).then_some(config)
    };
    info.cmma = offered.iter().filter_map(config).collect();
    if !info.cmma.is_empty() {
        info.features = info.features.with(Feature::Cmma);
    }
}

/// A target that writes WGSL for a kind of device, and has naga check it, with no device at hand.
pub fn target(profile: Profile) -> Arc<dyn Target> {
    let backend = match profile {
        Profile::Baseline => Backend::BrowserWebGpu,
        Profile::Desktop => Backend::Vulkan,
    };
    let mut adapter = AdapterInfo::new(DeviceType::DiscreteGpu, backend);
    adapter.name = format!("{profile:?} profile");
    (adapter.subgroup_min_size, adapter.subgroup_max_size) = (32, 32);
    let offline = Offline::new(&adapter, profile.features(), &profile.limits());
    Arc::new(Offline { validates: true, ..offline })
}

/// A target that writes the WGSL which a device would get, for another compiler to judge.
pub fn target_for(
    adapter: &AdapterInfo,
    features: Features,
    limits: &wgpu::Limits,
) -> Arc<dyn Target> {
    Arc::new(Offline::new(adapter, features, limits))
}

struct Offline {
    info: DeviceInfo,
    abilities: Abilities,
    validates: bool,
}

impl Offline {
    fn new(adapter: &AdapterInfo, features: Features, limits: &wgpu::Limits) -> Self {
        let info = describe("wgpu", adapter, features, limits);
        Self { info, abilities: Abilities::new(adapter, features, limits), validates: false }
    }
}

impl Target for Offline {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        compile::on_large_stack(&kernel.name, || {
            let source = wgsl::generate(kernel, &self.abilities)?.source;
            if self.validates {
                compile::validate(&kernel.name, &source)?;
            }
            Ok(source)
        })
    }
}
