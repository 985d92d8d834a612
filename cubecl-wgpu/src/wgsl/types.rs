//! How each type is held in WGSL, with its literals and conversions.
//!
//! A type that WGSL lacks is held in a 32-bit *carrier* with the same value: narrow integers are
//! extended, and narrow floats are exact in `f32`. Legalising leaves only conversions to do for it.

use cubecl_ir::Constant;
use cubecl_ir::DType::{
    self, BF16, Bool, E4M3, E5M2, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64,
};

use super::expr::Expr;
use crate::target::Abilities;

impl Abilities {
    pub(super) fn carrier(&self, ty: DType) -> DType {
        match ty {
            F16 if self.f16 => F16,
            _ => ty.widened(),
        }
    }

    pub(super) fn literal(&self, constant: Constant) -> Expr {
        let (ty, int) = (constant.ty(), constant.to_int());
        let float = constant.to_float();
        Expr::atom(match self.carrier(ty) {
            Bool => (int != 0).to_string(),
            // The sign is an operator, and the lowest value's magnitude does not fit.
            I32 if int == i32::MIN.into() => format!("i32({int})"),
            I64 if int == i64::MIN.into() => format!("i64({} - 1)", int + 1),
            I32 => format!("{int}i"),
            I64 => format!("{int}li"),
            U32 => format!("{int}u"),
            U64 => format!("{int}lu"),
            _ if !float.is_finite() => return self.hidden_literal(constant),
            F16 => format!("{float:?}h"),
            // Its shortest form lies above it, which Tint refuses.
            F32 if float.abs() == f32::MAX.into() => format!("{float:?}f"),
            F32 => format!("{:?}f", float as f32),
            _ => format!("{float:?}lf"),
        })
    }

    /// A float whose value the driver cannot see. It may assume that no constant is infinite or
    /// NaN, and that a zero's sign does not matter.
    pub(super) fn hidden_literal(&self, constant: Constant) -> Expr {
        let (bits, zero) = (constant.bits(), Expr::atom("params_.zero_"));
        let bits = match constant.ty() {
            F64 => Expr::atom(format_args!("{bits:#x}lu")).infix("+", zero.pass("u64")),
            _ => Expr::atom(format_args!("{bits:#x}u")).infix("+", zero),
        };
        self.decode(bits, constant.ty())
    }

    /// A float as the `f32` or `f64` in which it is computed.
    pub(super) fn widen(&self, x: Expr, ty: DType) -> Expr {
        if self.carrier(ty) == F16 { x.pass("f32") } else { x }
    }

    /// Wraps or rounds what was computed for a narrow type.
    pub(super) fn narrow(&self, x: Expr, ty: DType) -> Expr {
        match ty {
            U8 | U16 => x.infix("&", mask(ty.bits())),
            I8 | I16 => x.pass(format_args!("wrap_{ty}_")),
            E4M3 | E5M2 | F16 | BF16 => x.pass(format_args!("to_{ty}_")),
            _ => x,
        }
    }

    /// A value's bits, extended with zeros to a `u32` or `u64`.
    pub(super) fn encode(&self, x: Expr, ty: DType) -> Expr {
        match ty {
            U8 | U16 | U32 | U64 => x,
            I8 | I16 => x.pass("u32").infix("&", mask(ty.bits())),
            E4M3 | E5M2 | F16 | BF16 => x.pass(format_args!("{ty}_to_bits_")),
            F32 | F64 => x.pass(format_args!("bitcast<{}>", ty.to_unsigned())),
            _ => x.pass(word(ty)),
        }
    }

    /// The value in the low bits of a `u32` or `u64`.
    pub(super) fn decode(&self, bits: Expr, ty: DType) -> Expr {
        match ty {
            Bool => bits.infix("&", mask(8)).infix("!=", Expr::u32(0)),
            E4M3 | E5M2 | F16 | BF16 => bits.pass(format_args!("{ty}_from_bits_")),
            F32 | F64 => bits.pass(format_args!("bitcast<{ty}>")),
            _ if ty.is_signed_int() => self.narrow(bits.pass(self.carrier(ty)), ty),
            _ => self.narrow(bits, ty),
        }
    }

    /// Rust's `as`, between wide types, or between a narrow one and its wide type.
    pub(super) fn cast(&self, x: Expr, from: DType, to: DType) -> Expr {
        if from == to {
            x
        } else if to == from.widened() {
            self.widen(x, from)
        } else if from == to.widened() {
            self.narrow(x, to)
        } else if to == Bool && from.is_float() {
            x.pass(float_function("magnitude", from)).infix("!=", Expr::atom(0))
        } else if to == Bool {
            x.infix("!=", Expr::atom(0))
        } else if from.is_float() && to.is_int() {
            x.pass(format_args!("{from}_to_{to}_"))
        } else if to.is_int()
            && from.is_signed_int() != to.is_signed_int()
            && from.size() != to.size()
        {
            // naga would extend by the signedness of the new type, so the width changes first.
            x.pass(if from.is_signed_int() { to.to_signed() } else { to.to_unsigned() }).pass(to)
        } else {
            x.pass(to)
        }
    }
}

/// The unsigned type that holds the bits of a type's carrier.
pub(super) fn word(ty: DType) -> DType {
    if ty.size() == 8 { U64 } else { U32 }
}

/// The name of a library function for the type in which a float is computed.
pub(super) fn float_function(name: &str, ty: DType) -> String {
    format!("{name}_{}", if ty == F64 { "f64_" } else { "" })
}

/// A `u32` with that many low bits set.
pub(super) fn mask(bits: u32) -> Expr {
    Expr::atom(format_args!("{:#x}u", u32::MAX >> (32 - bits)))
}
