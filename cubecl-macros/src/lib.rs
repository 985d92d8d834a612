//! The cube attribute of CubeCL.
