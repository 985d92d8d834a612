//! `cargo bench --bench kernels -- [filter …] [--json]`
//!
//! Times each row on the default device, after checking its result. A filter is an area's name,
//! `AREA:GROUP`, or a part of a row's name, which must be its end if `$` follows.
//! `benches/compare.py` puts PyTorch's times beside them.

#[cfg(feature = "attention")]
mod attention;
mod busy;
#[cfg(any(feature = "attention", feature = "matmul"))]
mod cold;
#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "std-kernels")]
mod elementwise;
mod harness;
#[cfg(feature = "cpu")]
mod heap;
mod language;
mod launches;
#[cfg(feature = "matmul")]
mod matmul;
#[cfg(feature = "random")]
mod random;
mod raw_launches;
#[cfg(feature = "reduce")]
mod reduce;
mod runtime;
mod strictness;
#[cfg(feature = "tensor")]
mod tensor;
#[cfg(any(feature = "attention", feature = "matmul"))]
mod torch;
#[cfg(any(feature = "attention", feature = "matmul"))]
mod turns;
mod twins;

use std::process::ExitCode;

/// Each area, and the function that offers its rows.
const AREAS: &[(&str, harness::Area)] = &[
    ("language", language::rows),
    ("twins", twins::rows),
    ("strictness", strictness::rows),
    #[cfg(feature = "reduce")]
    ("reduce", reduce::rows),
    ("runtime", runtime::rows),
    ("runtime", launches::rows),
    #[cfg(feature = "cpu")]
    ("cpu", cpu::rows),
    #[cfg(feature = "matmul")]
    ("matmul", matmul::rows),
    #[cfg(feature = "attention")]
    ("attention", attention::rows),
    #[cfg(feature = "std-kernels")]
    ("std", elementwise::rows),
    #[cfg(feature = "random")]
    ("random", random::rows),
    #[cfg(feature = "tensor")]
    ("tensor", tensor::rows),
];

fn main() -> ExitCode {
    #[cfg(feature = "attention")]
    if let Some(folder) = std::env::var_os(attention::cases::FOLDER) {
        return attention::cases::main(folder.as_ref());
    }
    harness::main(AREAS)
}
