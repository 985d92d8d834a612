//! The part of the IR that WGSL can say.

use cubecl_ir::legalize::Support::{self, Full, Only};
use cubecl_ir::legalize::{self, Barriers, ControlFlow, Types};
use cubecl_ir::{Aliasing, Binary, Kernel, MathMode, Op, Unary, ValidKernel};

use crate::target::Abilities;

/// A 16-bit float that is held in an `f32` has the operations whose results need no rounding.
const HELD_IN_F32: Support = Only(&[
    (Op::Unary(Unary::Neg), MathMode::Strict),
    (Op::Unary(Unary::Abs), MathMode::Strict),
    (Op::Binary(Binary::Min), MathMode::Strict),
    (Op::Binary(Binary::Max), MathMode::Strict),
    (Op::Binary(Binary::Rem), MathMode::Strict),
    (Op::Binary(Binary::Copysign), MathMode::Strict),
]);

/// A driver may fuse the arithmetic of WGSL's own `f16`.
const NATIVE_F16: Support = Only(&[
    (Op::Unary(Unary::Neg), MathMode::Strict),
    (Op::Unary(Unary::Abs), MathMode::Strict),
    (Op::Binary(Binary::Add), MathMode::Fused),
    (Op::Binary(Binary::Sub), MathMode::Fused),
    (Op::Binary(Binary::Mul), MathMode::Fused),
]);

/// The most entries of tables that each unit has its own copy of. More go into a buffer, unless that
/// would take a binding too many and WGSL can still list them.
pub(super) fn max_private_entries(kernel: &Kernel, device: &Abilities) -> usize {
    let has_spare_binding = kernel.buffers().count() + 2 <= device.storage_buffers as usize;
    if has_spare_binding { 256 } else { 2047 }
}

pub(super) fn legalize(kernel: &ValidKernel, device: &Abilities) -> Kernel {
    let types = Types {
        bool: Full,
        i8: Only(&[]),
        i16: Only(&[]),
        i32: Full,
        i64: Full,
        u8: Only(&[]),
        u16: Only(&[]),
        u32: Full,
        u64: Full,
        f16: if device.f16 { NATIVE_F16 } else { HELD_IN_F32 },
        bf16: HELD_IN_F32,
        f32: Full,
        f64: Full,
        e4m3: Only(&[]),
        e5m2: Only(&[]),
    };
    let abilities = legalize::Abilities {
        types,
        wide_exchanges: false,
        converts_pairs: false,
        aliasing: Aliasing::Arrays,
        max_table_entries: Some(max_private_entries(kernel, device)),
        constant_operations: false,
        barriers: if device.proves_uniformity { Barriers::NeedProof } else { Barriers::NeedAll },
        control_flow: ControlFlow::Structured,
    };
    legalize::legalize(kernel, &abilities).kernel
}
