//! Clients, buffers, streams and caches that all CubeCL back ends share.
