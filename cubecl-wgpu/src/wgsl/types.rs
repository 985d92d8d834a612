//! How each type is held in WGSL, with its literals and conversions.
//!
//! A type that WGSL lacks is held in a 32-bit *carrier* with the same value: narrow integers are
//! extended, and 16-bit floats are exact in `f32`. An operation computes in the carrier and then
//! narrows its result.

use cubecl_ir::Constant;
use cubecl_ir::DType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::expr::Expr;
use crate::target::Abilities;

impl Abilities {
    pub(super) fn carrier(&self, ty: DType) -> DType {
        match ty {
            I8 | I16 => I32,
            U8 | U16 => U32,
            F16 if self.f16 => F16,
            F16 | BF16 => F32,
            _ => ty,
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
            F16 | BF16 => x.pass(format_args!("to_{ty}_")),
            _ => x,
        }
    }

    /// A value's bits, extended with zeros to a `u32` or `u64`.
    pub(super) fn encode(&self, x: Expr, ty: DType) -> Expr {
        match ty {
            U8 | U16 | U32 | U64 => x,
            I8 | I16 => x.pass("u32").infix("&", mask(ty.bits())),
            F16 | BF16 => x.pass(format_args!("{ty}_to_bits_")),
            F32 | F64 => x.pass(format_args!("bitcast<{}>", ty.to_unsigned())),
            _ => x.pass(word(ty)),
        }
    }

    /// The value in the low bits of a `u32` or `u64`.
    pub(super) fn decode(&self, bits: Expr, ty: DType) -> Expr {
        match ty {
            Bool => bits.infix("&", mask(8)).infix("!=", Expr::u32(0)),
            F16 | BF16 => bits.pass(format_args!("{ty}_from_bits_")),
            F32 | F64 => bits.pass(format_args!("bitcast<{ty}>")),
            _ if ty.is_signed_int() => self.narrow(bits.pass(self.carrier(ty)), ty),
            _ => self.narrow(bits, ty),
        }
    }

    /// Rust's `as`.
    pub(super) fn cast(&self, x: Expr, from: DType, to: DType) -> Expr {
        let carrier = self.carrier(to);
        if from == to {
            x
        } else if to == Bool && from.is_float() {
            let magnitude = self.widen(x, from).pass(float_function("magnitude", from));
            magnitude.infix("!=", Expr::atom(0))
        } else if to == Bool {
            x.infix("!=", Expr::atom(0))
        } else if matches!((from, to), (F64, F16 | BF16) | (I32 | U32 | I64 | U64, BF16)) {
            // An integer that `f32` cannot hold is infinite in `f16` either way.
            self.narrow(x.pass(format_args!("{from}_to_odd_")), to)
        } else if to.is_float() {
            let x = self.widen(x, from);
            let is_there = from.is_float() && wide_float(from) == wide_float(to);
            self.narrow(if is_there { x } else { x.pass(wide_float(to)) }, to)
        } else if from.is_float() {
            let x = self.widen(x, from).pass(format_args!("{}_to_{carrier}_", wide_float(from)));
            let [low, high] = [Constant::min(to), Constant::max(to)].map(|end| self.literal(end));
            if carrier == to { x } else { Expr::call("clamp", [x, low, high]) }
        } else {
            // naga would extend by the signedness of the new type, so the width changes first.
            let resized = if from.is_signed_int() { carrier.to_signed() } else { word(carrier) };
            let x = if resized == self.carrier(from) { x } else { x.pass(resized) };
            let x = if resized == carrier { x } else { x.pass(carrier) };
            if from == Bool { x } else { self.narrow(x, to) }
        }
    }
}

/// The unsigned type that holds the bits of a type's carrier.
pub(super) fn word(ty: DType) -> DType {
    if ty.size() == 8 { U64 } else { U32 }
}

/// The type in which a float is computed.
pub(super) fn wide_float(ty: DType) -> DType {
    if ty == F64 { F64 } else { F32 }
}

/// The name of a library function for the type in which a float is computed.
pub(super) fn float_function(name: &str, ty: DType) -> String {
    format!("{name}_{}", if ty == F64 { "f64_" } else { "" })
}

/// A `u32` with that many low bits set.
pub(super) fn mask(bits: u32) -> Expr {
    Expr::atom(format_args!("{:#x}u", u32::MAX >> (32 - bits)))
}
