//! Generated code without a device.

use cubecl_runtime::interop;

use crate::devices::{FAMILIES, split_name};
use crate::{ComputeClient, Error, InspectedKernel, KernelReport, Result};

/// Collects the code that kernels would have on a device, which need not be present.
///
/// Its client has that device's features and limits, so library kernels plan as they would there.
/// Allocations take no memory, launches are checked and run nothing, and downloads are errors.
///
/// ```
/// use cubecl::prelude::*;
///
/// #[cube(launch)]
/// fn negate(values: &mut [f32]) {
///     values[0] = -values[0];
/// }
///
/// let inspector = cubecl::Inspector::new("wgsl")?;
/// let client = inspector.client();
/// negate::launch(client, Grid::linear(1), &mut client.empty::<f32>(1)?)?;
/// assert!(inspector.kernels()[0].source.contains("@compute"));
/// # Ok::<(), cubecl::Error>(())
/// ```
pub struct Inspector(cubecl_runtime::Inspector);

impl Inspector {
    /// An inspector for a target:
    ///
    /// | Name | Target |
    /// | --- | --- |
    /// | `cuda:sm_75` to `cuda:sm_121` | An NVIDIA architecture; `cuda` is `cuda:sm_90` |
    /// | `wgsl` | A discrete GPU through wgpu |
    /// | `wgsl:baseline` | What every WebGPU device offers |
    pub fn new(target: &str) -> Result<Self> {
        let (language, variant) = split_name(target);
        let targets = || FAMILIES.iter().filter_map(|family| family.target.as_ref());
        match targets().find(|target| target.name == language) {
            Some(target) => Ok(Self(interop::inspector((target.make)(variant.as_deref())?))),
            None => Err(Error::UnknownDevice {
                name: target.into(),
                available: targets().map(|target| target.name.into()).collect(),
            }),
        }
    }

    /// The client to launch kernels on.
    pub fn client(&self) -> &ComputeClient {
        self.0.client()
    }

    /// Each distinct kernel that has been launched, in the order of their first launches.
    pub fn kernels(&self) -> Vec<InspectedKernel> {
        self.0.kernels()
    }

    /// Compiles each of [`Inspector::kernels`] to a cubin. That needs a CUDA target and NVRTC, but
    /// no GPU.
    pub fn compile(&self) -> Result<Vec<Vec<u8>>> {
        self.0.compile()
    }

    /// Reports on each of [`Inspector::kernels`]: its registers, spills, shared memory and remaining
    /// checks. For CUDA that compiles them, which needs NVRTC and no card.
    pub fn reports(&self) -> Result<Vec<KernelReport>> {
        self.0.reports()
    }
}

impl core::fmt::Debug for Inspector {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Inspector({})", self.client().info())
    }
}
