//! What tells the variants of one kernel apart.

use core::any::Any;
use core::hash::Hasher;

use smallvec::SmallVec;

/// A value that a kernel depends on, of which the cache keeps a clone.
pub trait Comparable: Any + Send + Sync {
    /// Whether both give the same kernel.
    fn is_same(&self, other: &dyn Comparable) -> bool;

    /// A clone.
    fn keep(&self) -> Box<dyn Comparable>;
}

impl<T: Any + Clone + PartialEq + Send + Sync> Comparable for T {
    #[expect(clippy::eq_op, reason = "a value that holds a NaN must find its kernel again")]
    fn is_same(&self, other: &dyn Comparable) -> bool {
        let other = (other as &dyn Any).downcast_ref::<T>();
        other.is_some_and(|other| self == other || (self != self && other != other))
    }

    fn keep(&self) -> Box<dyn Comparable> {
        Box::new(self.clone())
    }
}

/// Keeps all that it is given, so that no two kernels can collide. Each number takes a whole word,
/// which is quicker to append than its bytes.
#[derive(Default)]
pub(super) struct Identity(pub SmallVec<[u64; 128]>);

macro_rules! words {
    ($($method:ident: $ty:ty),*) => {$(
        #[inline]
        fn $method(&mut self, number: $ty) {
            self.0.push(number as u64);
        }
    )*};
}

impl Hasher for Identity {
    words!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);

    fn write(&mut self, bytes: &[u8]) {
        // The length tells padding from zeros.
        self.write_usize(bytes.len());
        for chunk in bytes.chunks(8) {
            self.0.push(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use core::hash::Hash;
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn different_values_have_different_words() {
        let texts = ["", "\0", "a", "\0a", "a\0", "abcdefgh", "abcdefgh\0", "abcdefghi"];
        let mut seen = HashSet::new();
        for value in texts.into_iter().flat_map(|first| texts.map(|second| (first, second))) {
            for number in [0, 1, -1, 1i128 << 64] {
                let mut identity = Identity::default();
                (value, number).hash(&mut identity);
                assert!(seen.insert(identity.0), "{value:?}, {number}");
            }
        }
    }
}
