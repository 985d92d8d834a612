//! Finding and opening devices.

use std::sync::{Arc, LazyLock};

use cubecl_runtime::backend::Backend;
use cubecl_runtime::{DeviceInfo, Error, Result};
use wgpu::{Adapter, Backends, DeviceType, DownlevelFlags, InstanceFlags};

use super::{Context, Device, ready};
use crate::target::{Abilities, MATRICES, Profile, USEFUL_FEATURES, describe, describe_matrices};

/// The settings of the instance, with what wgpu's environment variables say.
fn instance_descriptor() -> wgpu::InstanceDescriptor {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = Backends::PRIMARY.with_env();
    descriptor.backend_options.dx12 = wgpu::Dx12BackendOptions::from_env_or_default();
    // A debug build would otherwise load the slow validation layers.
    descriptor.flags = InstanceFlags::empty().with_env() | InstanceFlags::VALIDATION_INDIRECT_CALL;
    descriptor
}

/// The adapters that can compute, best first.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let descriptor = instance_descriptor();
    if (descriptor.backends & wgpu::Instance::enabled_backend_features()).is_empty() {
        return Vec::new();
    }
    let mut adapters = ready(wgpu::Instance::new(descriptor).enumerate_adapters(Backends::all()));
    let needed = DownlevelFlags::COMPUTE_SHADERS | DownlevelFlags::INDIRECT_EXECUTION;
    adapters.retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(needed));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    adapters
});

/// The devices, GPUs first. A software renderer is not [`DeviceInfo::is_gpu`].
pub fn devices() -> Result<Vec<DeviceInfo>> {
    if ADAPTERS.is_empty() {
        return Err(Error::Unavailable {
            name: "wgpu".into(),
            reason: "no Vulkan, Metal or DirectX 12 adapter was found; install the GPU's driver \
                     and, on Linux, the Vulkan loader (libvulkan1)"
                .into(),
            hardware_present: false,
        });
    }
    let info = |(index, adapter): (usize, &Adapter)| {
        describe(&id(index), &adapter.get_info(), adapter.features(), &adapter.limits())
    };
    Ok(ADAPTERS.iter().enumerate().map(info).collect())
}

/// Opens an entry of [`devices`], with all of its features and limits.
pub fn open(index: usize) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Device(Arc::new(request(index, None, false)?))))
}

/// As [`open`], and with the adapter's cooperative matrices if it has any.
///
/// wgpu calls these experimental: it has tested them little, and does not check their accesses.
pub fn open_with_matrices(index: usize) -> Result<Arc<dyn Backend>> {
    let mut context = request(index, None, true)?;
    context.info.id += ",cmma";
    if context.device.features().contains(MATRICES) {
        describe_matrices(&mut context.info, &ADAPTERS[index].cooperative_matrix_properties());
    }
    Ok(Arc::new(Device(Arc::new(context))))
}

/// Opens an entry of [`devices`] with no more than a profile offers, to run the code that such a
/// device would get.
pub fn open_as(index: usize, profile: Profile) -> Result<Arc<dyn Backend>> {
    let mut context = request(index, Some(profile), false)?;
    let Abilities { stores_components, exact_division, proves_uniformity, .. } =
        &mut context.abilities;
    *proves_uniformity |= profile == Profile::Baseline;
    *stores_components &= profile == Profile::Desktop;
    *exact_division = false;
    context.info.name += &format!(", {profile:?} profile");
    Ok(Arc::new(Device(Arc::new(context))))
}

fn id(index: usize) -> String {
    format!("wgpu:{index}")
}

fn request(index: usize, profile: Option<Profile>, matrices: bool) -> Result<Context> {
    let Some(adapter) = ADAPTERS.get(index) else {
        let available = devices()?.into_iter().map(|device| device.id).collect();
        return Err(Error::UnknownDevice { name: id(index), available });
    };
    let limits = adapter.limits();
    let mut descriptor = wgpu::DeviceDescriptor {
        label: Some("cubecl"),
        required_features: adapter.features() & profile.map_or(USEFUL_FEATURES, Profile::features),
        required_limits: match profile {
            Some(profile) => profile.limits().or_worse_values_from(&limits),
            None => limits,
        },
        // The runtime has a pool of its own.
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    };
    if matrices && adapter.features().contains(MATRICES) {
        descriptor.required_features |= MATRICES;
        // SAFETY: the user has asked for it. A launch is refused unless the adapter lists its shapes
        // and types, and kernels check the bounds and alignment of each matrix themselves.
        descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    }
    let (device, queue) = ready(adapter.request_device(&descriptor)).map_err(|error| {
        let hardware_present = adapter.get_info().device_type != DeviceType::Cpu;
        Error::Unavailable { name: id(index), reason: error.to_string(), hardware_present }
    })?;
    Context::owning(&id(index), device, queue)
}

#[cfg(test)]
mod tests {
    /// It runs itself again, since setting a variable among other threads is unsafe.
    #[test]
    fn the_environment_chooses_the_directx_compiler() {
        const VARIABLE: &str = "WGPU_DX12_COMPILER";
        if std::env::var(VARIABLE).is_ok_and(|value| value == "fxc") {
            let compiler = super::instance_descriptor().backend_options.dx12.shader_compiler;
            return assert_eq!(compiler, wgpu::Dx12Compiler::Fxc);
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.arg(std::thread::current().name().unwrap()).env(VARIABLE, "fxc");
        let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
        assert!(output.contains("ok. 1 passed"), "{output}");
    }
}
