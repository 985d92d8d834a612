//! Bytes as ASCII.

use super::slice::part;
use crate::{cube, select};

/// The bit that a small letter has and its capital has not.
const SMALL: u8 = 0x20;

#[cube(mirror)]
fn is_within(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

#[cube(extension = AsciiMethods)]
impl u8 {
    fn is_ascii(&self) -> bool {
        *self < 0x80
    }

    fn is_ascii_uppercase(&self) -> bool {
        is_within(*self, b'A', b'Z')
    }

    fn is_ascii_lowercase(&self) -> bool {
        is_within(*self, b'a', b'z')
    }

    fn is_ascii_alphabetic(&self) -> bool {
        (*self | SMALL).is_ascii_lowercase()
    }

    fn is_ascii_digit(&self) -> bool {
        is_within(*self, b'0', b'9')
    }

    fn is_ascii_hexdigit(&self) -> bool {
        self.is_ascii_digit() | is_within(*self | SMALL, b'a', b'f')
    }

    fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    fn is_ascii_graphic(&self) -> bool {
        is_within(*self, b'!', b'~')
    }

    fn is_ascii_punctuation(&self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    /// The vertical tab is not.
    fn is_ascii_whitespace(&self) -> bool {
        (*self == b' ') | (is_within(*self, b'\t', b'\r') & (*self != 0x0b))
    }

    fn is_ascii_control(&self) -> bool {
        (*self < b' ') | (*self == 0x7f)
    }

    fn to_ascii_uppercase(&self) -> u8 {
        select(self.is_ascii_lowercase(), *self & !SMALL, *self)
    }

    fn to_ascii_lowercase(&self) -> u8 {
        select(self.is_ascii_uppercase(), *self | SMALL, *self)
    }

    fn make_ascii_uppercase(&mut self) {
        *self = self.to_ascii_uppercase();
    }

    fn make_ascii_lowercase(&mut self) {
        *self = self.to_ascii_lowercase();
    }

    fn eq_ignore_ascii_case(&self, other: &u8) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }
}

#[cube(extension = AsciiSliceMethods)]
impl [u8] {
    fn is_ascii(&self) -> bool {
        self.iter().all(u8::is_ascii)
    }

    fn make_ascii_uppercase(&mut self) {
        self.iter_mut().for_each(u8::make_ascii_uppercase);
    }

    fn make_ascii_lowercase(&mut self) {
        self.iter_mut().for_each(u8::make_ascii_lowercase);
    }

    fn eq_ignore_ascii_case(&self, other: &[u8]) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    fn trim_ascii_start(&self) -> &[u8] {
        let first = self.iter().position(|byte| !byte.is_ascii_whitespace());
        part(self, first.unwrap_or(self.len())..)
    }

    fn trim_ascii_end(&self) -> &[u8] {
        let last = self.iter().rposition(|byte| !byte.is_ascii_whitespace());
        part(self, ..last.map_or(0, |last| last + 1))
    }

    fn trim_ascii(&self) -> &[u8] {
        self.trim_ascii_start().trim_ascii_end()
    }
}
