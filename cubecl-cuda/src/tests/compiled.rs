//! What NVRTC makes of the generated text.

use cubecl_ir::DType::{self, *};
use cubecl_ir::{MathMode, Space, ValidKernel};
use cubecl_runtime::backend::Target;

use super::kernels::{self, Wait};
use crate::codegen::{Locations, generate};
use crate::driver::Version;
use crate::nvrtc::Nvrtc;
use crate::target::{CudaTarget, describe};

fn compile(architecture: &str, kernel: &ValidKernel) -> Vec<u8> {
    let target = crate::target(architecture).unwrap();
    let source = target.source(kernel).unwrap();
    target.compile(kernel, &source).unwrap_or_else(|error| panic!("{source}\n{error}")).binary
}

#[test]
#[ignore = "needs NVRTC"]
fn every_operation_compiles_for_every_type() {
    for &ty in DType::ALL {
        compile("sm_90a", &kernels::operations(ty, MathMode::Strict));
        compile("sm_90a", &kernels::constants(ty));
        compile("sm_90a", &kernels::reversals(ty, 1024));
        compile("sm_90a", &kernels::planes(ty, 45));
    }
    for math in [MathMode::Fused, MathMode::Fast] {
        compile("sm_90a", &kernels::operations(F32, math));
    }
    for ty in [I32, U32, I64, U64, F32] {
        compile("sm_90a", &kernels::atomic_updates(ty, Space::Shared { len: 1, align: 8 }));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn control_flow_and_hostile_text_compile() {
    let others = [kernels::greeting(), kernels::far_exits()];
    for kernel in Wait::ALL.map(kernels::panic_during).iter().chain(&others) {
        compile("sm_90a", kernel);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn what_depends_on_the_architecture_compiles_for_each() {
    for architecture in ["sm_75", "sm_80", "sm_86", "sm_89", "sm_100", "sm_120"] {
        for kernel in [kernels::gelu(BF16, BF16), kernels::gelu(F16, F16), kernels::planes(I32, 64)]
        {
            compile(architecture, &kernel);
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_card_that_is_newer_than_the_compiler_gets_an_earlier_cubin_or_ptx() {
    let [same_major, later_major] = [99, 990].map(|card| {
        let info = describe("cuda:0".into(), "future".into(), card);
        let target = CudaTarget::new(info, card, Some(Version { major: 99, minor: 0 }));
        target.compile(&kernels::gelu(BF16, F32), "").unwrap().binary
    });
    assert!(same_major.starts_with(b"\x7fELF"));
    let ptx = core::ffi::CStr::from_bytes_with_nul(&later_major).unwrap();
    assert!(ptx.to_string_lossy().contains(".visible .entry"));
}

#[test]
#[ignore = "needs NVRTC"]
fn a_cubin_names_the_rust_file() {
    let cubin = compile("sm_90a", &kernels::gelu(F32, F32));
    assert!(cubin.windows(9).any(|bytes| bytes == b"kernel.rs"));
}

#[test]
#[ignore = "needs NVRTC"]
fn checks_and_lines_use_no_local_memory() {
    let nvrtc = Nvrtc::find(90, None).unwrap();
    let options = [nvrtc.options("sm_90a"), vec!["--ptxas-options=-v".into()]].concat();
    for kernel in [kernels::gelu(BF16, F32), kernels::panic_during(Wait::Spin), kernels::greeting()]
    {
        let (_, log) = nvrtc.compile(&generate(&kernel, Locations::Directives), &options).unwrap();
        assert!(log.contains(" 0 bytes stack frame, 0 bytes spill stores"), "{log}");
    }
}
