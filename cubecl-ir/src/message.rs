//! The text of panics and prints. It stays on the host: a device sends an id and raw arguments.

use crate::{Constant, DType, Location};

/// What a check or a print says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    /// The text, in order.
    pub pieces: Vec<Piece>,
    /// The type of each argument.
    pub args: Vec<DType>,
    /// The Rust code that says it.
    pub location: Location,
}

/// A part of a [`Message`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Literal text.
    Text(String),
    /// The argument with this index.
    Argument(usize, Format),
    /// The 128-bit integer whose lower half has this index and whose upper half has the next. It is
    /// signed if that half is.
    Int128(usize, Format),
    /// The pieces of the case that the argument with this index equals, as for an enum.
    Choice(usize, Vec<(Constant, Vec<Piece>)>),
}

/// What follows the colon in a Rust format string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    /// The trait: `None` for `Display`, or one of `?xXobeE`.
    pub kind: Option<char>,
    /// `#`
    pub alternate: bool,
    /// `+`
    pub plus: bool,
    /// `0`
    pub zero_pad: bool,
    /// The fill character, and one of `<^>`.
    pub align: Option<(char, char)>,
    /// The least width.
    pub width: usize,
    /// The digits after the point.
    pub precision: Option<usize>,
}

impl Message {
    /// The most arguments that a message has.
    pub const MAX_ARGS: usize = 64;

    /// The text, given the bits of each argument.
    pub fn render(&self, bits: &[u64]) -> String {
        let args = self.args.iter().zip(bits).map(|(&ty, &bits)| Constant::from_bits(ty, bits));
        let mut text = String::new();
        render(&self.pieces, &args.collect::<Vec<_>>(), &mut text);
        text
    }
}

fn render(pieces: &[Piece], args: &[Constant], text: &mut String) {
    for piece in pieces {
        match piece {
            Piece::Text(literal) => text.push_str(literal),
            Piece::Argument(index, format) => {
                text.extend(args.get(*index).map(|&value| format.apply(value)));
            }
            Piece::Int128(index, format) => {
                if let Some(&[low, high]) = args.get(*index..index + 2) {
                    text.push_str(&format.apply_to_halves(low, high));
                }
            }
            Piece::Choice(index, cases) => {
                let case = cases.iter().find(|(tag, _)| Some(tag) == args.get(*index));
                render(case.map_or(&[], |(_, pieces)| pieces), args, text);
            }
        }
    }
}

impl Format {
    /// Formats a value as Rust does.
    pub fn apply(&self, value: Constant) -> String {
        let digits = match value.ty() {
            DType::Bool => return self.pad(&(value.bits() != 0).to_string(), '<'),
            DType::F64 => self.float(value.to_float()),
            ty if ty.is_float() => self.float(value.to_float() as f32),
            _ => self.integer(value.to_int(), value.bits().into()),
        };
        self.number(&digits)
    }

    /// Formats a 128-bit integer, which is signed if its upper half is.
    pub fn apply_to_halves(&self, low: Constant, high: Constant) -> String {
        let bits = u128::from(high.bits()) << 64 | u128::from(low.bits());
        self.number(&match high.ty().is_signed_int() {
            true => self.integer(bits.cast_signed(), bits),
            false => self.integer(bits, bits),
        })
    }

    /// Adds the sign, the radix and the padding.
    fn number(&self, digits: &str) -> String {
        let (sign, digits) = match digits.strip_prefix('-') {
            Some(rest) => ("-", rest),
            None if self.plus && digits != "NaN" => ("+", digits),
            None => ("", digits),
        };
        let radix = match self.kind {
            Some('x' | 'X') if self.alternate => "0x",
            Some('o') if self.alternate => "0o",
            Some('b') if self.alternate => "0b",
            _ => "",
        };
        if self.zero_pad {
            let width = self.width.saturating_sub(sign.len() + radix.len());
            format!("{sign}{radix}{digits:0>width$}")
        } else {
            self.pad(&format!("{sign}{radix}{digits}"), '>')
        }
    }

    /// Pads text to the width, aligning it as `default` says if the format does not.
    pub fn pad(&self, text: &str, default: char) -> String {
        let (fill, align) = self.align.unwrap_or((' ', default));
        let spare = self.width.saturating_sub(text.chars().count());
        let before = match align {
            '<' => 0,
            '^' => spare / 2,
            _ => spare,
        };
        let fill = fill.to_string();
        format!("{}{text}{}", fill.repeat(before), fill.repeat(spare - before))
    }

    fn integer(&self, value: impl core::fmt::Display + core::fmt::LowerExp, bits: u128) -> String {
        match self.kind {
            Some('x') => format!("{bits:x}"),
            Some('X') => format!("{bits:X}"),
            Some('o') => format!("{bits:o}"),
            Some('b') => format!("{bits:b}"),
            Some('e') => format!("{value:e}"),
            Some('E') => format!("{value:e}").replace('e', "E"),
            _ => value.to_string(),
        }
    }

    fn float<F: core::fmt::Debug + core::fmt::Display + core::fmt::LowerExp>(
        &self,
        x: F,
    ) -> String {
        let text = match (self.kind, self.precision) {
            (Some('e' | 'E'), Some(digits)) => format!("{x:.digits$e}"),
            (Some('e' | 'E'), None) => format!("{x:e}"),
            (_, Some(digits)) => format!("{x:.digits$}"),
            (Some('?'), None) => format!("{x:?}"),
            (_, None) => format!("{x}"),
        };
        if self.kind == Some('E') { text.replace('e', "E") } else { text }
    }
}
