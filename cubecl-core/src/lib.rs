//! The kernel language of CubeCL.
