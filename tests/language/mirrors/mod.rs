//! The mirrors against std, through types and closures that record how they are called.

#![allow(clippy::all)]

use cubecl::prelude::*;

mod clones;
mod consumers;
mod folds;
mod generators;
mod integers;
mod iterators;
mod options;
mod order;
mod panics;
mod pieces;
mod ranges;
mod refusals;
mod slices;
mod spy;
mod wrapping;

/// A hash of the words that it was given, in their order.
#[cube]
pub struct Log(u32);

#[cube]
impl Log {
    /// Gives the word back.
    fn add(&mut self, word: u32) -> u32 {
        self.0 = (self.0 ^ word).wrapping_mul(0x0101_0107).rotate_left(5).wrapping_add(1);
        word
    }

    fn flag(&mut self, flag: bool) {
        self.add(flag as u32);
    }

    fn option(&mut self, word: Option<u32>) {
        self.flag(word.is_some());
        self.add(word.unwrap_or(0));
    }

    /// An integer of any width.
    fn int<I: Int>(&mut self, value: I) {
        self.add(u32::cast_from(value));
        self.add(u32::cast_from(value.rotate_left(32)));
    }

    fn slice(&mut self, words: &[u32]) {
        self.add(words.len() as u32);
        for &word in words {
            self.add(word);
        }
    }
}
