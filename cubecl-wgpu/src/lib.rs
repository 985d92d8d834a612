//! The wgpu back end of CubeCL.
