//! Sets of lanes.

use core::ops::{BitAnd, BitOr, Range, Sub};

use crate::registers::CHUNK;

/// The most units that run in lockstep. A column of them is 1 KiB, so that dozens fit the L1 cache.
pub(crate) const MAX_LANES: usize = 256;

/// A set of lanes below [`MAX_LANES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mask([u64; MAX_LANES / 64]);

impl Mask {
    pub const NONE: Self = Self([0; _]);

    pub fn range(lanes: Range<usize>) -> Self {
        Self::below(lanes.end) - Self::below(lanes.start)
    }

    #[inline(always)]
    pub fn only(lane: usize) -> Self {
        let mut mask = Self::NONE;
        mask.add_chunk(lane / CHUNK, 1 << (lane % CHUNK));
        mask
    }

    fn below(end: usize) -> Self {
        let word = |first| !u64::MAX.unbounded_shl(end.saturating_sub(first) as u32);
        Self([word(0), word(64), word(128), word(192)])
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    #[inline(always)]
    pub fn contains(&self, lane: usize) -> bool {
        lane < MAX_LANES && self.0[lane / 64] >> (lane % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn first(self) -> Option<usize> {
        self.lanes().next()
    }

    #[inline(always)]
    pub fn lanes(self) -> Lanes {
        Lanes { mask: self, word: 0 }
    }

    /// The lanes of one chunk, as bits.
    #[inline(always)]
    pub fn chunk(&self, chunk: usize) -> u16 {
        (self.0[chunk / 4 % 4] >> (chunk % 4 * CHUNK)) as u16
    }

    #[inline(always)]
    pub fn add_chunk(&mut self, chunk: usize, bits: u16) {
        self.0[chunk / 4 % 4] |= u64::from(bits) << (chunk % 4 * CHUNK);
    }

    /// The first and the last lane.
    #[inline(always)]
    fn bounds(self) -> Option<(usize, usize)> {
        let (first, mut word) = (self.first()?, self.0.len() - 1);
        while self.0[word] == 0 {
            word -= 1;
        }
        Some((first, word * 64 + self.0[word].ilog2() as usize))
    }

    /// The set of its first and its last lane.
    pub fn ends(self) -> Self {
        self.bounds().map_or(self, |(first, last)| Self::only(first) | Self::only(last))
    }

    /// The shortest run of chunks that holds every lane.
    pub fn chunks(self) -> Range<usize> {
        self.bounds().map_or(0..0, |(first, last)| first / CHUNK..last / CHUNK + 1)
    }

    /// Each plane that has a lane in the set, as the range of all its lanes.
    pub fn planes(mut self, size: usize) -> impl Iterator<Item = Range<usize>> {
        core::iter::from_fn(move || {
            let start = self.first()? / size * size;
            self = self - Self::below(start + size);
            Some(start..start + size)
        })
    }

    /// Every lane of the planes that have one in the set.
    pub fn whole_planes(self, size: usize) -> Self {
        self.planes(size).fold(Self::NONE, |all, plane| all | Self::range(plane))
    }
}

/// The lanes of a [`Mask`], in rising order.
#[derive(Clone)]
pub(crate) struct Lanes {
    mask: Mask,
    word: usize,
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.word < MAX_LANES / 64 {
            let bits = &mut self.mask.0[self.word];
            if *bits != 0 {
                let lane = self.word * 64 + bits.trailing_zeros() as usize;
                *bits &= bits.wrapping_sub(1);
                return Some(lane);
            }
            self.word += 1;
        }
        None
    }
}

macro_rules! set_operations {
    ($($trait:ident::$method:ident = |$a:ident, $b:ident| $word:expr;)*) => {$(
        impl $trait for Mask {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (word, a, b) = (|$a: u64, $b: u64| $word, self.0, other.0);
                Self([word(a[0], b[0]), word(a[1], b[1]), word(a[2], b[2]), word(a[3], b[3])])
            }
        }
    )*};
}

set_operations! {
    BitAnd::bitand = |a, b| a & b;
    BitOr::bitor = |a, b| a | b;
    Sub::sub = |a, b| a & !b;
}
