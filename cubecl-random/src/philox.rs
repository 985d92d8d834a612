//! The bits.

use cubecl::Reading;
use cubecl::prelude::*;

use crate::{to_normal, to_uniform};

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: four random words for each counter and key.
#[cube]
pub fn philox4x32(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    #[unroll]
    for _ in 0..ROUNDS {
        let [a, b, c, d] = counter;
        counter = [
            c.mul_high(MULTIPLIERS[1]) ^ b ^ key[0],
            c.wrapping_mul(MULTIPLIERS[1]),
            a.mul_high(MULTIPLIERS[0]) ^ d ^ key[1],
            a.wrapping_mul(MULTIPLIERS[0]),
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    counter
}

/// Random numbers inside a kernel, from the blocks that [`Generator::reserve`](crate::Generator::reserve)
/// set aside. It has no state: a block's number decides its four values, on the host too.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub struct Philox {
    // Low words first: not every device has `u64`.
    key: [u32; 2],
    offset: Reading,
    draw: u32,
}

impl Philox {
    pub(crate) fn new(seed: u64, offset: Reading) -> Self {
        Self { key: [seed as u32, (seed >> 32) as u32], offset, draw: 0 }
    }
}

#[cube]
impl Philox {
    /// Independent values for the same blocks, for a unit that needs more than four. What `reserve`
    /// gives is draw 0.
    #[must_use]
    pub fn draw(&self, draw: u32) -> Self {
        Self { key: self.key, offset: self.offset, draw }
    }

    /// A block's four words.
    pub fn bits(&self, block: usize) -> Line<u32> {
        let offset = self.offset.words();
        let low = offset[0].wrapping_add(block as u32);
        // Two shifts, as `usize` may have only 32 bits.
        let carried = ((block >> 16 >> 16) as u32).wrapping_add(u32::from(low < offset[0]));
        Line::from(philox4x32([low, offset[1].wrapping_add(carried), self.draw, 0], self.key))
    }

    /// Four values in [0, 1).
    pub fn uniform(&self, block: usize) -> Line<f32> {
        self.bits(block).map(to_uniform)
    }

    /// Four values of the standard normal distribution.
    pub fn normal(&self, block: usize) -> Line<f32> {
        let words = self.bits(block);
        let ((a, b), (c, d)) = (to_normal(words[0], words[1]), to_normal(words[2], words[3]));
        Line::from([a, b, c, d])
    }

    /// A block as two 64-bit words.
    pub(crate) fn wide_bits(&self, block: usize) -> Line<u64> {
        self.bits(block).reinterpret()
    }
}
