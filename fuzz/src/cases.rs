//! The random functions, and what they use.

#![allow(warnings, arithmetic_overflow, clippy::all)]

use cubecl::prelude::*;

#[cube]
#[derive(Clone, Copy, PartialEq)]
pub struct Pair {
    count: u32,
    level: i16,
}

#[cube]
impl Pair {
    fn absorb(&mut self, x: u32) {
        if x % 2 == 0 {
            self.count ^= x;
        } else {
            self.level -= x as i16;
        }
    }

    fn digest(&self) -> u32 {
        mix(self.count, self.level as u32)
    }
}

#[cube]
impl core::ops::Add for Pair {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, level: self.level ^ other.level }
    }
}

#[cube]
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Empty,
    Dot(u32),
    Framed { pair: Pair, filled: bool },
}

#[cube]
impl Shape {
    fn digest(self) -> u32 {
        match self {
            Self::Empty => 1,
            Self::Dot(x) => x,
            Self::Framed { pair, filled } => pair.digest() + filled as u32,
        }
    }
}

#[cube]
fn mix(a: u32, b: u32) -> u32 {
    (a * 0x0101_0107).rotate_left(7) ^ b
}

#[cube]
fn bump(x: &mut u32) -> u32 {
    *x += 1;
    *x
}

macro_rules! cases {
    ($($seed:literal $module:ident)*) => {
        pub const SEEDS: &[u32] = &[$($seed),*];

        /// One kernel for all of them keeps rustc's work down. The seed is comptime, so each is
        /// still lowered and compiled alone.
        #[cube]
        pub fn case(#[comptime] seed: u32, xs: &[u32]) -> u32 {
            match seed {
                $($seed => $module::case(xs[8], xs[9], &xs[..8]),)*
                _ => unreachable!(),
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/cases.rs"));
