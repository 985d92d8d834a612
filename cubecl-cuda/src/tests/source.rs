//! What the generated text says.

use cubecl_ir::DType::*;
use cubecl_ir::{Binary, Compare, Constant, DType, MathMode, Op, Operand, Unary, ValidKernel};
use cubecl_runtime::Error;

use super::kernels::{self, Wait};
use crate::codegen::{Locations, dynamic_shared_bytes, generate, legal};

/// The kernel's function, without the definitions before it.
fn function(kernel: &ValidKernel) -> String {
    let source = generate(kernel, Locations::Comments);
    source[source.find("extern \"C\"").unwrap()..].into()
}

/// How an operation on the parameters `a` and `b` is written.
fn written(op: Op, types: &[DType], result: DType, math: MathMode) -> String {
    let mut b = kernels::begin("test", 1);
    (b.math, b.location.line) = (math, 0);
    let out = kernels::output(&mut b, result);
    let args: Vec<Operand> = ["a", "b"].iter().zip(types).map(|(&n, &ty)| b.param(n, ty)).collect();
    let value = b.emit(op, &args, &[result])[0];
    b.store(out, b.address(0), &[value.into()]);
    let text = function(&kernels::finish(b));
    text.split("output[0] = ").nth(1).unwrap().split(';').next().unwrap().into()
}

#[test]
fn gelu_reads_like_hand_written_code() {
    let expected = r#"extern "C" __global__ void __launch_bounds__(CUBE_DIM) gelu_kernel(
    const f64* __restrict__ input,
    f64* __restrict__ output,
    const u64 input_len,
    const u64 output_len,
    const Report report
) {
    const u64 i = u64(blockIdx.x) * 256ull + u64(threadIdx.x);  // src/kernel.rs:7
    if (i < input_len) {  // line 8
        const auto x = load<2>(input, i);
        if (i >= output_len) { panic(report, 0, i, output_len); stop(); }
        store<2>(output, i, {
            x[0] * (erf(x[0] * 0.7071067811865476) + 1.0) * 0.5,
            x[1] * (erf(x[1] * 0.7071067811865476) + 1.0) * 0.5,
        });
    }
}
"#;
    assert_eq!(function(&kernels::gelu(F64, F64)), expected);
}

#[test]
fn operations_keep_rusts_meaning() {
    use MathMode::{Fast, Fused, Strict};
    for (op, ty, math, expected) in [
        (Binary::Add, I32, Strict, "wrapping_add(a, b)"),
        (Binary::Mul, U16, Strict, "u16(u32(a) * u32(b))"),
        (Binary::Xor, Bool, Strict, "a != b"),
        (Binary::Mul, F32, Fused, "a * b"),
        (Binary::Mul, F32, Strict, "__fmul_rn(a, b)"),
        (Binary::Div, F32, Fast, "fast_div(a, b)"),
        (Binary::Div, F64, Fast, "a / b"),
        (Binary::Div, BF16, Fused, "bf16(f32(a) / f32(b))"),
    ] {
        assert_eq!(written(Op::Binary(op), &[ty; 2], ty, math), expected);
    }
    assert_eq!(
        written(Op::Binary(Binary::Shl), &[I8, U32], I8, Strict),
        "i8(i32(u32(i32(a)) << ((b & 7u) & 31)))"
    );
    assert_eq!(
        written(Op::Cast(U8), &[F32], U8, Strict),
        "u8(u32(min(max(saturate_i32(a), 0), 255)))"
    );
    assert_eq!(written(Op::Unary(Unary::Erf), &[BF16], BF16, Strict), "bf16(erff(f32(a)))");
}

#[test]
fn a_float_comparison_is_not_negated_by_its_opposite() {
    let mut b = kernels::begin("test", 1);
    let x = b.param("x", F32);
    let is_less = b.compare(Compare::Lt, x, Constant::from_float(F32, -0.0).into());
    b.check(is_less, vec![], &[]);
    assert!(function(&kernels::finish(b)).contains("if (!(x < opaque(-0.0f))) { panic("));
}

#[test]
fn only_loops_that_depend_on_other_units_look_out_for_a_panic() {
    let polls = Wait::ALL.map(|wait| function(&kernels::panic_during(wait)).contains("any_panic"));
    assert_eq!(polls, [false, true, true]);
}

#[test]
fn a_buffer_written_around_a_barrier_is_not_restricted() {
    assert!(function(&kernels::reversals(F32, 128)).contains("    f32* output,"));
}

#[test]
fn shared_memory_is_dynamic_only_when_it_is_large_or_reused() {
    assert_eq!(dynamic_shared_bytes(&legal(&kernels::reversals(F32, 128))), 0);
    assert_eq!(dynamic_shared_bytes(&legal(&kernels::reversals(F32, 2048))), 4 * 2048);
}

#[test]
fn the_users_text_stays_text() {
    for locations in [Locations::Comments, Locations::Directives] {
        let source = generate(&kernels::greeting(), locations);
        assert!(source.contains("%22a/b %2A/ %3F%3F/%0A#error %C3%A9 %s%00"), "{source}");
        assert!(source.is_ascii() && !source.contains("\n#error"));
    }
}

#[test]
fn a_target_needs_no_card() {
    let info = crate::target(" SM_90 ").unwrap().info().clone();
    assert_eq!((&*info.name, info.limits.max_shared_bytes), ("sm_90a", 232_448));
    assert!(matches!(crate::target("sm_52"), Err(Error::UnknownDevice { .. })));
}
