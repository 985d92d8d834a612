//! The random programs, and the fixed items that they use.

#![allow(warnings, arithmetic_overflow, overflowing_literals, clippy::all)]

use core::cmp::Ordering;

use cubecl::prelude::*;

use crate::digest::{Digest, mix, note};

/// Stands in for the inputs where a function has none.
const WORDS: [u32; 8] = [5, 3, 8, 3, 0, 13, 4_000_000_021, 7];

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
}

#[cube]
impl Digest for Pair {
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
impl Digest for Shape {
    fn digest(&self) -> u32 {
        match *self {
            Self::Empty => 1,
            Self::Dot(x) => x,
            Self::Framed { pair, filled } => pair.digest() + filled as u32,
        }
    }
}

#[cube]
#[derive(Clone, Copy)]
pub struct Wrap<T>(T);

#[cube]
impl<T: Digest> Digest for Wrap<T> {
    fn digest(&self) -> u32 {
        self.0.digest()
    }
}

/// As [`Wrap`], but never `Copy`, which changes what `Clone`'s derive may assume.
#[cube]
#[derive(Clone)]
pub struct Holder<T> {
    inner: T,
}

#[cube]
impl<T: Digest> Digest for Holder<T> {
    fn digest(&self) -> u32 {
        self.inner.digest()
    }
}

#[cube]
#[derive(Clone, Copy)]
pub enum Slot<T> {
    Vacant,
    Taken(T),
}

#[cube]
impl<T: Digest> Digest for Slot<T> {
    fn digest(&self) -> u32 {
        match self {
            Self::Vacant => 2,
            Self::Taken(value) => value.digest(),
        }
    }
}

#[cube]
mod overloads {
    use core::ops::{Deref, DerefMut, Index, IndexMut};

    /// Reads one value and writes another. Its private field is named like one of `Pair`'s.
    pub struct Split<T> {
        count: T,
        pub written: T,
    }

    impl<T> Split<T> {
        pub fn new(count: T, written: T) -> Self {
            Self { count, written }
        }
    }

    impl<T> Deref for Split<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.count
        }
    }

    impl<T> DerefMut for Split<T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.written
        }
    }

    /// Writes one place further than it reads.
    pub struct Ring<T>(pub [T; 3]);

    impl<T> Index<u32> for Ring<T> {
        type Output = T;

        fn index(&self, at: u32) -> &T {
            &self.0[at as usize % 3]
        }
    }

    impl<T> IndexMut<u32> for Ring<T> {
        fn index_mut(&mut self, at: u32) -> &mut T {
            &mut self.0[(at % 3 + 1) as usize % 3]
        }
    }
}

use overloads::{Ring, Split};

#[cube]
macro_rules! twice {
    ($($statements:tt)*) => { { $($statements)* } { $($statements)* } };
}

// A call of one of these costs rustc less than its body would in every program.

#[cube]
fn odd(x: u32) -> bool {
    x % 2 == 1
}

#[cube]
fn wrap(x: u32, len: u32) -> usize {
    (x % len) as usize
}

#[cube]
fn call_once(function: impl FnOnce(u32) -> u32, x: u32) -> u32 {
    function(x)
}

#[cube]
fn call_twice(mut function: impl FnMut(u32) -> u32, x: u32) -> u32 {
    let first = function(x);
    function(first)
}

#[cube]
fn cloned<T: Clone>(value: &T) -> T {
    value.clone()
}

#[cube]
fn bump(x: &mut u32) -> u32 {
    *x += 1;
    *x
}

macro_rules! cases {
    ($($seed:literal $pool:ident $module:ident $features:literal)*) => {
        /// Each seed, and the features that it drew.
        pub const SEEDS: &[(u32, &str)] = &[$(($seed, $features)),*];

        /// One kernel for all of them keeps rustc's work down. The seed is comptime, so each is
        /// still lowered and compiled alone.
        #[cube]
        pub fn case(#[comptime] seed: u32, xs: &[u32]) -> u32 {
            let (a, b, xs) = (xs[8], xs[9], &xs[..8]);
            match seed {
                $($seed => $pool::$module::case(a, b, xs),)*
                _ => unreachable!(),
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/cases.rs"));
