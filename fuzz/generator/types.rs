//! The types that random code uses. `Pair` and `Shape` are defined in the crate.

use std::fmt;

use crate::Generator;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Int(&'static str),
    Bool,
    /// Holds only values that every device computes exactly.
    Float,
    Option(Box<Ty>),
    Tuple(Box<Ty>, Box<Ty>),
    Array(Box<Ty>, usize),
    Pair,
    Shape,
}

impl Ty {
    pub const U32: Self = Self::Int("u32");

    /// An expression for a `u32` that depends on all of a value.
    pub fn digest(&self, value: &str) -> String {
        match self {
            Self::Int("u64" | "i64") => format!("({value} ^ {value} >> 32) as u32"),
            Self::Int(_) | Self::Bool => format!("{value} as u32"),
            Self::Float => format!("({value} * 4.0) as i32 as u32"),
            Self::Option(inner) => format!("{value}.map_or(7, |x| {})", inner.digest("x")),
            Self::Tuple(a, b) => {
                format!(
                    "mix({}, {})",
                    a.digest(&format!("{value}.0")),
                    b.digest(&format!("{value}.1"))
                )
            }
            Self::Array(inner, _) => {
                format!("{value}.iter().fold(0, |all, &x| mix(all, {}))", inner.digest("x"))
            }
            Self::Pair | Self::Shape => format!("{value}.digest()"),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Float => f.write_str("f32"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Tuple(a, b) => write!(f, "({a}, {b})"),
            Self::Array(inner, len) => write!(f, "[{inner}; {len}]"),
            Self::Pair => f.write_str("Pair"),
            Self::Shape => f.write_str("Shape"),
        }
    }
}

impl Generator {
    pub fn int(&mut self) -> Ty {
        Ty::Int(self.word("u32 u32 u32 u32 i32 i32 u8 i8 u16 i16 u64 i64"))
    }

    pub fn ty(&mut self, depth: usize) -> Ty {
        match self.below(if depth == 0 { 7 } else { 15 }) {
            0..=4 => self.int(),
            5 => Ty::Bool,
            6 => Ty::Float,
            7 | 8 => Ty::Option(self.ty(depth - 1).into()),
            9 => Ty::Tuple(self.ty(depth - 1).into(), self.ty(depth - 1).into()),
            10..=12 => Ty::Array(self.ty(depth - 1).into(), self.pick(&[1, 2, 3, 4, 10])),
            13 => Ty::Pair,
            _ => Ty::Shape,
        }
    }
}
