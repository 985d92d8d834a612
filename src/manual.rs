//! Makes the Rust in each page of the manual a doctest. `tests/project` fails if a page is missing.

#[doc = include_str!("../docs/architecture.md")]
mod architecture {}

#[cfg(feature = "attention")]
#[doc = include_str!("../docs/attention.md")]
mod attention {}

#[cfg(feature = "cpu")]
#[doc = include_str!("../docs/cmma.md")]
mod cmma {}

#[cfg(all(feature = "glam", feature = "num-complex"))]
#[doc = include_str!("../docs/crates.md")]
mod crates {}

#[doc = include_str!("../docs/cuda.md")]
mod cuda {}

#[cfg(feature = "cpu")]
#[doc = include_str!("../docs/debugging.md")]
mod debugging {}

#[cfg(feature = "std-kernels")]
#[doc = include_str!("../docs/elementwise.md")]
mod elementwise {}

#[cfg(all(feature = "cpu", feature = "std-kernels"))]
#[doc = include_str!("../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../docs/install.md")]
mod install {}

#[doc = include_str!("../docs/ladder.md")]
mod ladder {}

#[doc = include_str!("../docs/language.md")]
mod language {}

#[cfg(feature = "matmul")]
#[doc = include_str!("../docs/matmul.md")]
mod matmul {}

#[cfg(feature = "cpu")]
#[doc = include_str!("../docs/matrix-units.md")]
mod matrix_units {}

#[cfg(feature = "std-kernels")]
#[doc = include_str!("../docs/migrating.md")]
mod migrating {}

#[doc = include_str!("../docs/performance.md")]
mod performance {}

#[cfg(feature = "random")]
#[doc = include_str!("../docs/random.md")]
mod random {}

#[cfg(feature = "reduce")]
#[doc = include_str!("../docs/reduce.md")]
mod reduce {}

#[cfg(feature = "tensor")]
#[doc = include_str!("../docs/tensor.md")]
mod tensor {}

#[cfg(feature = "cuda")]
#[doc = include_str!("../docs/runtime.md")]
mod runtime {}

#[doc = include_str!("../docs/std.md")]
mod std_in_kernels {}

#[cfg(all(feature = "cpu", feature = "tiles"))]
#[doc = include_str!("../docs/tiles.md")]
mod tiles {}

#[cfg(feature = "cpu")]
#[doc = include_str!("../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../docs/wgpu.md")]
mod wgpu {}
