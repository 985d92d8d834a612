//! The types that CUDA computes in.

use cubecl_ir::legalize::Support::{Full, Only};
use cubecl_ir::legalize::Types;
use cubecl_ir::{Binary, MathMode, Op, Unary};

/// `erf` is there from a math mode in which its short approximation will do: `erff` would make a
/// kernel slower than its memory, for digits that are rounded away. The other instructions round
/// once, which gives what `f32` and a second rounding would.
const fn half_operations(short_erf: MathMode) -> [(Op, MathMode); 7] {
    [
        (Op::Unary(Unary::Neg), MathMode::Strict),
        (Op::Unary(Unary::Erf), short_erf),
        (Op::Binary(Binary::Add), MathMode::Strict),
        (Op::Binary(Binary::Sub), MathMode::Strict),
        (Op::Binary(Binary::Mul), MathMode::Strict),
        (Op::Binary(Binary::Min), MathMode::Strict),
        (Op::Binary(Binary::Max), MathMode::Strict),
    ]
}

/// The library defines each type under its name in Rust.
pub(super) const TYPES: Types = Types {
    bool: Full,
    i8: Only(&[]),
    i16: Only(&[]),
    i32: Full,
    i64: Full,
    u8: Only(&[]),
    u16: Only(&[]),
    u32: Full,
    u64: Full,
    f16: Only(&half_operations(MathMode::Fast)),
    bf16: Only(&half_operations(MathMode::Fused)),
    f32: Full,
    f64: Full,
    e4m3: Only(&[]),
    e5m2: Only(&[]),
};
