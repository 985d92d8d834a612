//! The CUDA back end of CubeCL.
