//! Expressions as text, with no more parentheses than WGSL demands.

use core::fmt::{self, Display};

#[derive(Clone)]
pub(super) struct Expr {
    text: String,
    level: Level,
}

/// How loosely an expression's outermost operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Atom,
    Prefix,
    Product,
    Sum,
    /// WGSL gives the other operators no order among themselves.
    Other,
    /// Followed by another argument, this could be taken for the start of a template list.
    Less,
}

impl Expr {
    /// A name, literal or place.
    pub fn atom(text: impl Display) -> Self {
        let text = text.to_string();
        Self { level: if text.starts_with('-') { Level::Prefix } else { Level::Atom }, text }
    }

    pub fn u32(value: u32) -> Self {
        Self::atom(format_args!("{value}u"))
    }

    pub fn call(function: impl Display, args: impl IntoIterator<Item = Self>) -> Self {
        let mut args = args.into_iter().peekable();
        let mut text = format!("{function}(");
        while let Some(arg) = args.next() {
            text += &match args.peek() {
                Some(_) => arg.within(Level::Other) + ", ",
                None => arg.text,
            };
        }
        Self::atom(text + ")")
    }

    /// `function(self)`
    pub fn pass(self, function: impl Display) -> Self {
        Self::call(function, [self])
    }

    pub fn prefix(self, operator: char) -> Self {
        Self { text: format!("{operator}{}", self.within(Level::Atom)), level: Level::Prefix }
    }

    pub fn infix(self, operator: &str, right: Self) -> Self {
        let (level, left_most, right_most) = match operator {
            "*" | "/" | "%" => (Level::Product, Level::Product, Level::Prefix),
            "+" | "-" => (Level::Sum, Level::Sum, Level::Product),
            "<" => (Level::Less, Level::Sum, Level::Sum),
            "<=" | "==" | "!=" => (Level::Other, Level::Sum, Level::Sum),
            _ => (Level::Other, Level::Prefix, Level::Prefix),
        };
        let text = format!("{} {operator} {}", self.within(left_most), right.within(right_most));
        Self { text, level }
    }

    /// `self operator operand`, or `self` if the operand is the operator's identity.
    pub fn by(self, operator: &str, operand: u32) -> Self {
        match (operator, operand) {
            ("*" | "/", 1) | ("+" | "-" | "<<" | ">>", 0) => self,
            _ => self.infix(operator, Self::u32(operand)),
        }
    }

    /// Whether writing it several times is as good as naming it.
    pub fn is_name(&self) -> bool {
        self.text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'.')
    }

    fn within(self, loosest: Level) -> String {
        if self.level <= loosest { self.text } else { format!("({})", self.text) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
