//! Scalar types.

use core::fmt;

/// The type of a scalar, as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DType {
    /// `bool`. In a buffer it is one byte, and any value but zero loads as `true`.
    Bool,
    /// `i8`
    I8,
    /// `i16`
    I16,
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// `u8`
    U8,
    /// `u16`
    U16,
    /// `u32`
    U32,
    /// `u64`
    U64,
    /// IEEE 754 binary16.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// The 8-bit float with 3 fraction bits and no infinity: PyTorch's `float8_e4m3fn`.
    E4M3,
    /// The 8-bit float that is the upper half of an `f16`.
    E5M2,
}

use DType::*;

impl DType {
    /// Every type.
    pub const ALL: &[Self] =
        &[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, E4M3, E5M2];

    /// The size of one element in memory, in bytes.
    pub const fn size(self) -> usize {
        match self {
            Bool | I8 | U8 | E4M3 | E5M2 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    /// The size of one element in memory, in bits.
    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, E4M3 | E5M2 | F16 | BF16 | F32 | F64)
    }

    /// Whether this is a floating-point type of 8 bits.
    pub const fn is_fp8(self) -> bool {
        matches!(self, E4M3 | E5M2)
    }

    /// Whether this is an integer type, signed or not.
    pub const fn is_int(self) -> bool {
        !self.is_float() && !matches!(self, Bool)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed_int(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    /// The unsigned integer type of the same size.
    pub const fn to_unsigned(self) -> Self {
        match self.size() {
            1 => U8,
            2 => U16,
            4 => U32,
            _ => U64,
        }
    }

    /// The signed integer type of the same size.
    pub const fn to_signed(self) -> Self {
        match self.size() {
            1 => I8,
            2 => I16,
            4 => I32,
            _ => I64,
        }
    }

    /// The type of 32 bits that holds every value of a narrower number. Other types stay.
    #[doc(hidden)]
    pub const fn widened(self) -> Self {
        match self {
            I8 | I16 => I32,
            U8 | U16 => U32,
            E4M3 | E5M2 | F16 | BF16 => F32,
            Bool | I32 | I64 | U32 | U64 | F32 | F64 => self,
        }
    }

    /// The type's name in Rust.
    pub const fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            I8 => "i8",
            I16 => "i16",
            I32 => "i32",
            I64 => "i64",
            U8 => "u8",
            U16 => "u16",
            U32 => "u32",
            U64 => "u64",
            F16 => "f16",
            BF16 => "bf16",
            F32 => "f32",
            F64 => "f64",
            E4M3 => "e4m3",
            E5M2 => "e5m2",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
