//! The tests in `compiled` need NVRTC and those in `card` and `interop` a GPU, so they run only when
//! asked: `cargo test -p cubecl-cuda -- --ignored compiled`.

mod card;
mod compiled;
mod harness;
mod interop;
mod kernels;
mod source;
