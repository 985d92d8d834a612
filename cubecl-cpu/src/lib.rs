//! The built-in CPU device of CubeCL.
