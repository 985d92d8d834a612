//! The types that random code uses, all `Copy`. `Pair` and `Shape` are defined in the crate.

use std::fmt;
use std::rc::Rc;

use crate::Generator;
use crate::definitions::Definition;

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
    /// A struct or enum of the pool.
    Defined(Rc<Definition>),
}

impl Ty {
    pub const U32: Self = Self::Int("u32");

    /// The names and types of a tuple's or a struct's fields.
    pub fn fields(&self) -> Vec<(String, Ty)> {
        match self {
            Self::Tuple(a, b) => vec![("0".into(), (**a).clone()), ("1".into(), (**b).clone())],
            Self::Pair => vec![("count".into(), Self::U32), ("level".into(), Self::Int("i16"))],
            Self::Defined(definition) if let [only] = &definition.variants[..] => {
                only.fields.clone()
            }
            _ => Vec::new(),
        }
    }

    /// Whether a value of this type is, or has a part of, the other.
    pub fn holds(&self, part: &Ty) -> bool {
        self == part
            || matches!(self, Self::Array(inner, _) if inner.holds(part))
            || self.fields().iter().any(|(_, field)| field.holds(part))
    }

    /// A value that depends on a `u32`, which may be evaluated more than once.
    pub fn made_of(&self, word: &str) -> String {
        match self {
            Self::Int("u32") => word.into(),
            Self::Int(name) => format!("({word} as {name})"),
            Self::Bool => format!("({word} & 1 == 1)"),
            Self::Float => format!("({word} as i8 as f32)"),
            Self::Option(inner) => format!("({word} % 3 > 0).then_some({})", inner.made_of(word)),
            Self::Tuple(a, b) => format!("({}, {})", a.made_of(word), b.made_of(word)),
            Self::Array(inner, len) => format!("[{}; {len}]", inner.made_of(word)),
            Self::Pair => format!("(Pair {{ count: {word}, level: 3 }})"),
            Self::Shape => format!("Shape::Dot({word})"),
            Self::Defined(_) => format!("{self}::new({word})"),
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
            Self::Defined(definition) => f.write_str(definition.name),
        }
    }
}

impl Generator {
    pub fn int(&mut self) -> Ty {
        Ty::Int(self.word("u32 u32 u32 u32 i32 i32 u8 i8 u16 i16 u64 i64 u128 i128"))
    }

    /// A scalar at depth 0.
    pub fn ty(&mut self, depth: usize) -> Ty {
        match self.below(if depth == 0 { 7 } else { 18 }) {
            0..=4 => self.int(),
            5 => Ty::Bool,
            6 => Ty::Float,
            7 | 8 => Ty::Option(self.ty(depth - 1).into()),
            9 => Ty::Tuple(self.ty(depth - 1).into(), self.ty(depth - 1).into()),
            10..=12 => Ty::Array(self.ty(depth - 1).into(), self.pick(&[1, 2, 3, 4, 10])),
            13 => Ty::Pair,
            14 => Ty::Shape,
            _ => self.defined(|_| true),
        }
    }

    /// One of the pool's types that pass a test, or else `Pair`.
    pub fn defined(&mut self, test: impl Fn(&Definition) -> bool) -> Ty {
        let fitting = Vec::from_iter(self.pool.types.iter().filter(|ty| test(ty)).cloned());
        self.pick_any(&fitting).map_or(Ty::Pair, Ty::Defined)
    }

    pub fn structure(&mut self) -> Ty {
        self.defined(|definition| !definition.is_enum())
    }

    /// A type whose values are short to write. There are few, so programs share generic code.
    pub fn small_ty(&mut self) -> Ty {
        let part = if self.one_in(2) { Ty::U32 } else { self.defined(|_| true) };
        match self.below(8) {
            0 => self.ty(0),
            1 => Ty::Option(part.into()),
            2 => Ty::Tuple(part.into(), Ty::U32.into()),
            3 => Ty::Array(part.into(), 2),
            _ => part,
        }
    }
}
