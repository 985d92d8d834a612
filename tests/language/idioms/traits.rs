//! Std's traits and functions that library code leans on, and traits that are named like std's methods.

use cubecl::prelude::*;

#[cube]
mod conversions {
    #[derive(Clone, Copy, PartialEq)]
    struct Digit(u8);

    impl TryFrom<u32> for Digit {
        type Error = u32;

        fn try_from(value: u32) -> Result<Self, u32> {
            if value < 10 { Ok(Self(value as u8)) } else { Err(value - 10) }
        }
    }

    struct Block([u32; 2]);

    impl AsRef<[u32]> for Block {
        fn as_ref(&self) -> &[u32] {
            &self.0[1..]
        }
    }

    fn first(words: impl AsRef<[u32]>) -> u32 {
        words.as_ref()[0]
    }

    fn narrow<T: TryFrom<u32>>(value: u32) -> Option<T> {
        T::try_from(value).ok()
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let digit: Result<Digit, _> = a.try_into();
        let [x, y] = *<&[u32; 2]>::try_from(&xs[b as usize % 7..][..2]).unwrap();
        let is_short = <&[u32; 3]>::try_from(&xs[..a as usize % 5]).is_err();
        digit.map_or(0, |digit| digit.0 as u32)
            ^ (narrow::<u8>(b).unwrap_or(9) as u32) << 4
            ^ (first(Block([a, b])) ^ first(xs) ^ first(&[x, y])) << 8
            ^ (is_short as u32) << 30
    }
}

#[cube]
mod collections {
    #[derive(Default)]
    struct Digest(u32);

    impl Extend<u32> for Digest {
        fn extend<I: IntoIterator<Item = u32>>(&mut self, words: I) {
            for word in words {
                self.0 = self.0.wrapping_mul(31) ^ word;
            }
            self.0 ^= 1;
        }
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (mut low, high): (Digest, Digest) = xs.iter().copied().partition(|&x| x < a);
        let (firsts, seconds): (Digest, Digest) = xs.iter().map(|&x| (x, x ^ b)).unzip();
        low.extend([high.0, firsts.0, seconds.0]);
        low.0
    }
}

#[cube]
mod hashers {
    use core::hash::Hasher;

    struct Bytes(u64);

    impl Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |all, &byte| all.wrapping_mul(33) ^ byte as u64);
        }

        fn write_u16(&mut self, value: u16) {
            self.0 ^= value as u64;
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    impl Bytes {
        fn finish(&mut self) -> u64 {
            self.0 >> 3
        }
    }

    fn feed<H: core::hash::Hasher>(hasher: &mut H, a: u32) {
        hasher.write_i32(a as i32);
        hasher.write_i16(-2);
    }

    mod without_the_trait {
        pub fn finish(mut hasher: super::Bytes) -> u64 {
            hasher.finish()
        }
    }

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let mut hasher = Bytes(b as u64);
        feed(&mut hasher, a);
        (hasher.finish() ^ without_the_trait::finish(hasher)) as u32
    }
}

#[cube]
mod named_like_std {
    trait Word: Copy {
        const ONE: Self;
        const PAIR: [Self; 2];

        fn wrapping_add(self, other: Self) -> Self;
        fn to_be_bytes(self) -> [u8; 4];
        fn next(self) -> Self {
            self.wrapping_add(Self::ONE).wrapping_add(Self::PAIR[1])
        }
    }

    macro_rules! words {
        ($($ty:ty),*) => {$(
            impl Word for $ty {
                const ONE: Self = 1;
                const PAIR: [Self; 2] = [2, 3];

                fn wrapping_add(self, other: Self) -> Self {
                    <$ty>::wrapping_add(Self::wrapping_add(self, other), 100)
                }

                fn to_be_bytes(self) -> [u8; 4] {
                    self.to_le_bytes()
                }
            }
        )*};
    }

    words!(u32, i32);

    trait Real {
        fn abs(self) -> Self;
    }

    impl Real for f32 {
        fn abs(self) -> f32 {
            -self.abs()
        }
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let x = b as f32 - 3.0;
        (xs[0].wrapping_add(a) ^ b.wrapping_add(1) ^ a.next())
            ^ (a.to_be_bytes()[0] ^ Word::to_be_bytes(a)[0]) as u32
            ^ (x.abs() * 2.0 + Real::abs(x)) as u32
    }
}

#[cube]
mod transmutes {
    use core::mem::{MaybeUninit, align_of, transmute};

    #[repr(C)]
    struct Header {
        tag: u8,
        flags: i8,
        length: u16,
        scale: f32,
    }

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        // SAFETY: any bits are a `Header`.
        let header: Header = unsafe { transmute([a, b % 1000 << 20]) };
        // SAFETY: any bits are two `u16`s.
        let halves =
            unsafe { transmute::<[u8; 4], [u16; 2]>([header.tag, 1, header.flags as u8, 2]) };
        let mut last = MaybeUninit::<[u32; 2]>::uninit();
        let mut sum = align_of::<u16>() as u32;
        for turn in 0..a % 4 {
            if turn > 0 {
                // SAFETY: the turn before wrote it.
                sum ^= unsafe { last.assume_init_ref() }[1];
            }
            last.write([turn, turn + b]);
        }
        sum ^= (header.length as u32) << 8 ^ header.scale.to_bits();
        drop(header);
        sum ^ halves[1] as u32
    }
}

/// A `#[cube]` function keeps its name where std has one too.
#[cube]
mod own_min {
    fn min(a: u32, b: u32) -> u32 {
        a ^ b
    }

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        min(a, b)
    }
}

#[cube]
mod ranges_and_characters {
    use core::ops::{Bound, RangeBounds, RangeInclusive};

    struct Class(RangeInclusive<u8>, char);

    const CLASSES: [Class; 2] = [Class(b'0'..=b'9', 'd'), Class(b'a'..=b'f', 'x')];

    fn width(range: impl RangeBounds<u32>) -> u32 {
        let end = match range.end_bound() {
            Bound::Included(&end) => end + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => 99,
        };
        end + range.contains(&3) as u32 * 100
    }

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let byte = (a % 64 + 48) as u8;
        let class =
            CLASSES.iter().find(|class| class.0.contains(&byte)).map_or('?', |class| class.1);
        let kind = match (byte as char, class) {
            ('0'..='3', _) => 1,
            (_, 'd') => 2,
            (other, _) => other.max(class) as u32,
        };
        kind + (width(..b) + width(2..=b) * 3 + width(b..)) * 256
    }
}

#[cube]
mod views {
    use core::mem::MaybeUninit;
    use core::{ptr, slice};

    fn digest(words: &[u32]) -> u32 {
        words.iter().fold(1u32, |all, word| all.wrapping_mul(31) ^ word)
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut words = [a, b, 1, 2, 3, 4, 5];
        let (pairs, rest) = words[a as usize % 3..].as_chunks_mut::<2>();
        pairs[1] = [rest.len() as u32, pairs[0][1]];
        pairs[1..].as_flattened_mut()[1] ^= 8;
        let mut rows = [[a, 6, 7], [8, b, 9]];
        rows.as_flattened_mut()[1..].swap(a as usize % 5, 3);
        let (front, triples) = xs[..b as usize % 9].as_rchunks::<3>();
        let last =
            triples.last().map_or(0, |triple| digest(slice::from_ref(triple).as_flattened()));
        let mut slots = [const { MaybeUninit::uninit() }; 2];
        slots[0].write(b);
        let mut word = core::hint::black_box(a);
        slice::from_mut(&mut word)[0] ^= 1;
        // SAFETY: both pointers are references, and the slot was written.
        unsafe {
            ptr::write_volatile(&mut words[6], ptr::read_volatile(&word) ^ slots[0].assume_init())
        };
        digest(&[digest(&words), digest(rows.as_flattened()), digest(front), last])
            ^ digest((a > b).then_some(a).as_slice())
    }
}

programs!(ranges_and_characters views conversions collections hashers named_like_std transmutes own_min);

mod plain_min {
    use cubecl::prelude::*;

    fn min(a: u32, b: u32) -> u32 {
        a ^ b
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        min(a, b)
    }
}

doubts!(plain_min "put `#[cube]` on it");
