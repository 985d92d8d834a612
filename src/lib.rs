//! GPU kernels in Rust, for CUDA, wgpu and the CPU.
