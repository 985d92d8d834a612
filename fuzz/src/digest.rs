//! Hashes values into the one word that a program returns.
//!
//! The code is generic so that rustc checks it once, and not again in each program.

use core::cmp::Ordering;

use cubecl::prelude::*;

#[cube]
pub trait Digest {
    /// A word that depends on all of the value.
    fn digest(&self) -> u32;
}

#[cube]
pub fn mix(a: u32, b: u32) -> u32 {
    (a * 0x0101_0107).rotate_left(7) ^ b
}

/// Adds a value to a hash. The `1` keeps a zero from looking like nothing.
#[cube]
pub fn note<T: Digest>(hash: u32, value: T) -> u32 {
    mix(hash + 1, value.digest())
}

macro_rules! digests {
    ($($($ty:ty),+ => |$x:ident| $word:expr;)*) => {$($(
        #[cube]
        impl Digest for $ty {
            fn digest(&self) -> u32 {
                let $x = *self;
                $word
            }
        }
    )+)*};
}

digests! {
    u32 => |x| x;
    bool, u8, i8, u16, i16, i32, usize => |x| x as u32;
    u64, i64 => |x| mix((x >> 32) as u32, x as u32);
    u128, i128 => |x| mix(((x >> 64) as u64).digest(), (x as u64).digest());
    // `min` and `max` may give either zero.
    f32 => |x| (x + 0.0).to_bits();
    Ordering => |x| x.is_lt() as u32 + x.is_le() as u32;
}

#[cube]
impl<T: Digest + ?Sized> Digest for &T {
    fn digest(&self) -> u32 {
        T::digest(*self)
    }
}

#[cube]
impl<T: Digest + ?Sized> Digest for &mut T {
    fn digest(&self) -> u32 {
        T::digest(&**self)
    }
}

#[cube]
impl<T: Digest> Digest for Option<T> {
    fn digest(&self) -> u32 {
        match self {
            Some(value) => T::digest(value),
            None => 0x5eed,
        }
    }
}

#[cube]
impl<T: Digest, E: Digest> Digest for Result<T, E> {
    fn digest(&self) -> u32 {
        match self {
            Ok(value) => T::digest(value),
            Err(error) => !E::digest(error),
        }
    }
}

#[cube]
impl<A: Digest, B: Digest> Digest for (A, B) {
    fn digest(&self) -> u32 {
        mix(self.0.digest(), self.1.digest())
    }
}

#[cube]
impl<T: Digest> Digest for [T] {
    fn digest(&self) -> u32 {
        let (mut hash, mut index) = (0, 0);
        while index < self.len() {
            hash = mix(hash + 1, self[index].digest());
            index += 1;
        }
        hash
    }
}

#[cube]
impl<T: Digest, const N: usize> Digest for [T; N] {
    fn digest(&self) -> u32 {
        <[T] as Digest>::digest(self)
    }
}
