//! Typed scalar values.

use core::fmt;

use half::{bf16, f16};

use crate::{DType, e4m3, e5m2};

/// A scalar with its type. Equality compares bits, so NaN equals itself and `0.0` is not `-0.0`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constant {
    ty: DType,
    bits: u64,
}

impl Constant {
    /// The value whose representation is the low bits of `bits`.
    #[inline]
    pub const fn from_bits(ty: DType, bits: u64) -> Self {
        let bits = match ty {
            DType::Bool => (bits as u8 != 0) as u64,
            _ => bits & (u64::MAX >> (64 - ty.bits())),
        };
        Self { ty, bits }
    }

    /// `value as ty`: wraps into an integer type, and rounds to the nearest float.
    #[inline]
    pub fn from_int(ty: DType, value: i128) -> Self {
        match ty {
            DType::Bool => (value != 0).into(),
            DType::F64 => Self::from_bits(ty, (value as f64).to_bits()),
            DType::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            _ if ty.is_float() => Self::from_float(ty, int_to_odd(value)),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value as ty`: saturates into an integer type, and rounds to the nearest float.
    #[inline]
    pub fn from_float(ty: DType, value: f64) -> Self {
        let bits = match ty {
            DType::Bool => (value != 0.0).into(),
            DType::E4M3 => e4m3::from_f64(value).to_bits().into(),
            DType::E5M2 => e5m2::from_f64(value).to_bits().into(),
            DType::F16 => f16::from_f32(to_odd(value)).to_bits().into(),
            DType::BF16 => bf16::from_f32(to_odd(value)).to_bits().into(),
            DType::F32 => (value as f32).to_bits().into(),
            DType::F64 => value.to_bits(),
            _ => (value as i128).clamp(Self::min(ty).to_int(), Self::max(ty).to_int()) as u64,
        };
        Self::from_bits(ty, bits)
    }

    /// The lowest finite value of a type.
    pub const fn min(ty: DType) -> Self {
        let sign = 1 << (ty.bits() - 1);
        let bits = if ty.is_float() { Self::max(ty).bits | sign } else { sign };
        Self::from_bits(ty, if ty.is_float() || ty.is_signed_int() { bits } else { 0 })
    }

    /// The highest finite value of a type.
    pub const fn max(ty: DType) -> Self {
        let bits = match ty {
            DType::E4M3 => e4m3::MAX.to_bits() as u64,
            DType::E5M2 => e5m2::MAX.to_bits() as u64,
            DType::F16 => f16::MAX.to_bits() as u64,
            DType::BF16 => bf16::MAX.to_bits() as u64,
            DType::F32 => f32::MAX.to_bits() as u64,
            DType::F64 => f64::MAX.to_bits(),
            _ => u64::MAX >> (64 - ty.bits() + ty.is_signed_int() as u32),
        };
        Self::from_bits(ty, bits)
    }

    /// The value's type.
    #[inline]
    pub const fn ty(self) -> DType {
        self.ty
    }

    /// The value's representation, extended with zeros.
    #[inline]
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or a `bool`.
    #[inline]
    pub const fn to_int(self) -> i128 {
        if self.ty.is_signed_int() {
            let unused = 64 - self.ty.bits();
            ((self.bits << unused) as i64 >> unused) as i128
        } else {
            self.bits as i128
        }
    }

    /// The value as an `f64`, which is exact for every float.
    #[inline]
    pub fn to_float(self) -> f64 {
        match self.ty {
            DType::E4M3 => e4m3::from_bits(self.bits as u8).to_f64(),
            DType::E5M2 => e5m2::from_bits(self.bits as u8).to_f64(),
            DType::F16 => f16::from_bits(self.bits as u16).to_f64(),
            DType::BF16 => bf16::from_bits(self.bits as u16).to_f64(),
            DType::F32 => f32::from_bits(self.bits as u32).into(),
            DType::F64 => f64::from_bits(self.bits),
            _ => self.to_int() as f64,
        }
    }

    /// See [`Op::RoundToOdd`](crate::Op::RoundToOdd).
    #[inline]
    pub fn round_to_odd(self) -> Self {
        let value = if self.ty.is_float() { self.to_float() } else { int_to_odd(self.to_int()) };
        Self::from_bits(DType::F32, to_odd(value).to_bits().into())
    }

    /// Whether dividing by this float is the same as multiplying by its reciprocal: it is a power
    /// of two, and both are normal in `f32`.
    pub fn has_exact_reciprocal(self) -> bool {
        let size = self.to_float().abs();
        size.to_bits().trailing_zeros() >= 52 && (1e-30..1e30).contains(&size)
    }
}

/// Rounds *to odd*: toward zero, with the last digit set if any was lost. Rounding that to at least
/// two digits fewer gives what rounding the whole would.
#[inline]
pub(crate) fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest.abs()) > value.abs())) | 1)
}

/// As [`to_odd`], to the digits of an `f64`.
fn int_to_odd(value: i128) -> f64 {
    let digits = i128::BITS - value.unsigned_abs().leading_zeros();
    let lost = (1 << digits.saturating_sub(f64::MANTISSA_DIGITS)) - 1;
    ((value | ((value & lost) + lost)) & !lost) as f64
}

impl From<bool> for Constant {
    fn from(value: bool) -> Self {
        Self { ty: DType::Bool, bits: value.into() }
    }
}

impl From<u32> for Constant {
    fn from(value: u32) -> Self {
        Self { ty: DType::U32, bits: value.into() }
    }
}

/// Writes the value as a Rust literal with its suffix.
impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            DType::Bool => write!(f, "{}", self.bits != 0),
            DType::F64 => write!(f, "{:?}_f64", self.to_float()),
            ty if ty.is_float() => write!(f, "{:?}_{ty}", self.to_float() as f32),
            ty => write!(f, "{}_{ty}", self.to_int()),
        }
    }
}
