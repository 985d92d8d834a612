//! C++ expressions and literals.

use core::fmt::{self, Display, Write};

use cubecl_ir::{Constant, DType};

/// The text of an expression, whose C++ type is exactly that of its IR value.
#[derive(Clone, Debug)]
pub(super) struct Expr {
    text: String,
    binding: Binding,
    /// The outermost thing in it, if that is a binary operator.
    operator: Option<&'static str>,
}

/// How loosely an expression holds together. Operands get parentheses wherever C's precedence is
/// not obvious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Atom,
    Prefix,
    Product,
    Sum,
    Bitwise,
    Comparison,
    Logic,
}

impl Expr {
    /// A name, or anything else that never needs parentheses.
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Atom, operator: None }
    }

    pub fn call(function: impl Display, args: impl IntoIterator<Item = Self>) -> Self {
        Self::atom(format!("{function}({})", list(args)))
    }

    /// Calls a function of one argument, or converts to a type.
    pub fn apply(self, function: impl Display) -> Self {
        Self::call(function, [self])
    }

    /// Converts between types where C++ means what Rust does.
    pub fn convert(self, from: DType, to: DType) -> Self {
        if from == to { self } else { self.apply(to) }
    }

    pub fn bit_cast(self, to: DType) -> Self {
        self.apply(format_args!("bit_cast<{to}>"))
    }

    pub fn prefix(self, operator: &str) -> Self {
        Self {
            text: format!("{operator}{}", self.within(Binding::Atom)),
            binding: Binding::Prefix,
            operator: None,
        }
    }

    pub fn infix(self, operator: &'static str, right: Self) -> Self {
        use Binding::*;
        let (binding, left_limit, right_limit) = match operator {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "&" | "|" | "^" | "<<" | ">>" => (Bitwise, Prefix, Prefix),
            "&&" | "||" => (Logic, Comparison, Comparison),
            _ => (Comparison, Sum, Sum),
        };
        let text = format!("{} {operator} {}", self.within(left_limit), right.within(right_limit));
        Self { text, binding, operator: Some(operator) }
    }

    pub fn operator(&self) -> Option<&'static str> {
        self.operator
    }

    fn within(self, limit: Binding) -> String {
        if self.binding <= limit { self.text } else { format!("({})", self.text) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A bare number, for where C++ converts it as it should.
impl From<u64> for Expr {
    fn from(number: u64) -> Self {
        Self::atom(format!("{number}{}", if number > i64::MAX as u64 { "ull" } else { "" }))
    }
}

impl From<Constant> for Expr {
    fn from(constant: Constant) -> Self {
        let ty = constant.ty();
        match literal(constant) {
            Some(text) if text.starts_with('-') => {
                Self { text, binding: Binding::Prefix, operator: None }
            }
            Some(text) => Self::atom(text),
            None if is_half(ty) && constant.to_float().is_finite() => {
                Self::from(Constant::from_float(DType::F32, constant.to_float())).apply(ty)
            }
            None => {
                Self::atom(format!("{:#x}", constant.bits())).apply(ty.to_unsigned()).bit_cast(ty)
            }
        }
    }
}

/// A constant as a C++ constant expression of its type, if there is an exact one.
pub(super) fn literal(constant: Constant) -> Option<String> {
    let (ty, int, float) = (constant.ty(), constant.to_int(), constant.to_float());
    let suffix = match ty {
        DType::Bool => return Some((int != 0).to_string()),
        DType::F16 | DType::BF16 | DType::E4M3 | DType::E5M2 => return None,
        DType::F64 => return (float == 0.0 || float.is_normal()).then(|| format!("{float:?}")),
        DType::F32 => {
            let (float, text) = (float as f32, format!("{:?}", float as f32));
            // The compiler may read a decimal by way of `double`.
            let survives = text.parse::<f64>().is_ok_and(|wide| wide as f32 == float);
            return (survives && (float == 0.0 || float.is_normal())).then(|| text + "f");
        }
        DType::I32 => "",
        DType::U32 => "u",
        DType::I64 => "ll",
        DType::U64 => "ull",
        _ => return Some(format!("{ty}({int})")),
    };
    // C++ negates after it has given the digits a type that holds them.
    let is_lowest = int < 0 && constant == Constant::min(ty);
    Some(if is_lowest { format!("({}{suffix} - 1)", int + 1) } else { format!("{int}{suffix}") })
}

pub(super) fn is_half(ty: DType) -> bool {
    ty.is_float() && ty.size() == 2
}

/// Joins with commas.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        // Writing to a `String` cannot fail.
        let _ = write!(text, "{}{item}", if index == 0 { "" } else { ", " });
    }
    text
}
