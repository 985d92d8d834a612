//! Which bytes of an allocation hold values.

use core::ops::Range;

/// Most buffers are filled from front to back, and then need no bitmap.
#[derive(Default)]
pub(crate) struct Written {
    /// All bytes before this one are written.
    prefix: usize,
    /// One bit for each byte, meaningful from `prefix` on. Missing words are zero.
    bits: Vec<u64>,
}

/// Each word of a bitmap that a run of bits touches, with the run's bits in it.
fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let words = if bits.is_empty() { 0..0 } else { bits.start / 64..bits.end.div_ceil(64) };
    words.map(move |word| {
        let below =
            |end: usize| !u64::MAX.unbounded_shl(end.saturating_sub(64 * word).min(64) as u32);
        (word, below(bits.end) & !below(bits.start))
    })
}

impl Written {
    /// Whether it takes no search to see that all bytes before `end` are written.
    pub fn is_known_written(&self, end: usize) -> bool {
        end <= self.prefix
    }

    /// The first of some bytes beyond the prefix that is written, or that is not.
    fn find(&self, bytes: Range<usize>, written: bool) -> Option<usize> {
        words(bytes).find_map(|(word, wanted)| {
            let bits = self.bits.get(word).copied().unwrap_or(0);
            let found = wanted & if written { bits } else { !bits };
            (found != 0).then(|| 64 * word + found.trailing_zeros() as usize)
        })
    }

    pub fn first_gap(&self, bytes: Range<usize>) -> Option<usize> {
        self.find(bytes.start.max(self.prefix)..bytes.end, false)
    }

    pub fn has_any(&self, bytes: Range<usize>) -> bool {
        bytes.start < self.prefix || self.find(bytes, true).is_some()
    }

    fn set_bits(&mut self, bytes: Range<usize>) {
        if !bytes.is_empty() {
            self.bits.resize(self.bits.len().max(bytes.end.div_ceil(64)), 0);
        }
        words(bytes).for_each(|(word, bits)| self.bits[word] |= bits);
    }

    pub fn mark(&mut self, bytes: Range<usize>) {
        if bytes.start > self.prefix {
            return self.set_bits(bytes);
        }
        let end = self.prefix.max(bytes.end);
        self.prefix = self.find(end..usize::MAX / 2, false).unwrap_or(end);
    }

    fn unmark(&mut self, bytes: Range<usize>) {
        self.set_bits(bytes.end..self.prefix);
        self.prefix = self.prefix.min(bytes.start);
        for (word, bits) in words(bytes.start..bytes.end.min(64 * self.bits.len())) {
            self.bits[word] &= !bits;
        }
    }

    /// Makes the bytes from `to` on as written as some bytes of another allocation.
    pub fn copy(&mut self, to: usize, source: &Self, from: Range<usize>) {
        let target = |byte: usize| to + byte - from.start;
        self.mark(to..target(from.end));
        let mut next = from.start;
        while let Some(gap) = source.first_gap(next..from.end) {
            next = source.find(gap..from.end, true).unwrap_or(from.end);
            self.unmark(target(gap)..target(next));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_flags() {
        let mut state = 1usize;
        let mut below = |end: usize| {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            (state >> 16) % end
        };
        for _ in 0..200 {
            let (mut sets, mut flags) = (<[Written; 2]>::default(), [[false; 300]; 2]);
            for _ in 0..12 {
                let (len, [target, source]) = (below(100), &mut sets);
                let (to, from) = (below(2) * below(200), below(200));
                if below(3) == 0 {
                    target.copy(to, source, from..from + len);
                    let copied = flags[1];
                    flags[0][to..to + len].copy_from_slice(&copied[from..from + len]);
                } else {
                    target.mark(to..to + len);
                    flags[0][to..to + len].fill(true);
                }
                for start in 0..300 {
                    let gap = (start..300).find(|&byte| !flags[0][byte]);
                    assert_eq!(target.first_gap(start..300), gap);
                    assert_eq!(target.has_any(start..300), flags[0][start..].contains(&true));
                }
                sets.reverse();
                flags.reverse();
            }
        }
    }
}
