#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod devices;
mod inspector;
#[cfg(doctest)]
mod manual;

#[cfg(feature = "attention")]
#[doc(inline)]
pub use cubecl_attention as attention;
#[doc(hidden)]
pub use cubecl_core::__private;
#[cfg(feature = "glam")]
#[doc(inline)]
pub use cubecl_core::glam;
#[cfg(feature = "num-complex")]
#[doc(inline)]
pub use cubecl_core::num_complex;
#[doc(inline)]
pub use cubecl_core::{
    Argument, Array, Atomic, Counter, CubeType, Element, Float, Int, IntoLine, Lanes, Line,
    LineSlice, Numeric, Reading, SharedMemory, Tensor, TensorIndex, cmma, compose, comptime, cube,
    hint, prelude, terminate,
};
#[doc(inline)]
pub use cubecl_core::{barrier, mma, schedule, tile, tma, wgmma};
#[cfg(feature = "cuda")]
pub use cubecl_cuda::interop as cuda;
#[doc(inline)]
pub use cubecl_dlpack as dlpack;
#[cfg(feature = "matmul")]
#[doc(inline)]
pub use cubecl_matmul as matmul;
#[cfg(feature = "random")]
#[doc(inline)]
pub use cubecl_random as random;
#[cfg(feature = "reduce")]
#[doc(inline)]
pub use cubecl_reduce as reduce;
pub use cubecl_runtime::{
    Access, AccessKind, AsSlice, AsSliceMut, Autotune, BackendKind, Benchmark, Buffer,
    BufferElement, BufferSlice, BufferSliceMut, CastError, CheckKind, CheckReport, ComputeClient,
    CubeCount, CubeDim, DType, DeviceInfo, DiskCache, Download, Error, Feature, Features, Grid,
    InspectedKernel, KernelPanic, KernelReport, Limits, Lines, LinesMut, MemoryUsage, PinnedBuffer,
    Recording, RemainingCheck, Result, TensorElement, TensorHandle, TensorLines, TensorLinesMut,
    Timings, TuneOutput, bf16, bytemuck, e4m3, e5m2, f16,
};
#[cfg(feature = "std-kernels")]
#[doc(inline)]
pub use cubecl_std as std;
#[cfg(feature = "tensor")]
#[doc(inline)]
pub use cubecl_tensor as tensor;
#[cfg(feature = "tiles")]
#[doc(inline)]
pub use cubecl_tiles as tiles;
#[cfg(feature = "wgpu")]
pub use cubecl_wgpu::interop as wgpu;
pub use devices::{client, default_client, devices, unavailable_backends};
pub use inspector::Inspector;

/// The CPU device posing as another, by API. `cubecl::client` takes the same profiles as text.
#[cfg(feature = "cpu")]
pub mod cpu {
    pub use cubecl_cpu::Profile;

    /// A client on a new stream of the CPU device with this profile.
    pub fn client(profile: &Profile) -> crate::Result<crate::ComputeClient> {
        crate::client(&profile.to_string())
    }
}
