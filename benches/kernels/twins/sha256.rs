//! SHA-256 of messages of one length, written with macros as hashing crates write it.

use cubecl::prelude::*;

/// The first 32 bits of the fractions of the primes' square roots, and of their cube roots.
#[rustfmt::skip]
const START: [u32; 8] = [
    0x6a09_e667, 0xbb67_ae85, 0x3c6e_f372, 0xa54f_f53a, 0x510e_527f, 0x9b05_688c, 0x1f83_d9ab,
    0x5be0_cd19,
];
#[rustfmt::skip]
const CONSTANTS: [u32; 64] = [
    0x428a_2f98, 0x7137_4491, 0xb5c0_fbcf, 0xe9b5_dba5, 0x3956_c25b, 0x59f1_11f1, 0x923f_82a4,
    0xab1c_5ed5, 0xd807_aa98, 0x1283_5b01, 0x2431_85be, 0x550c_7dc3, 0x72be_5d74, 0x80de_b1fe,
    0x9bdc_06a7, 0xc19b_f174, 0xe49b_69c1, 0xefbe_4786, 0x0fc1_9dc6, 0x240c_a1cc, 0x2de9_2c6f,
    0x4a74_84aa, 0x5cb0_a9dc, 0x76f9_88da, 0x983e_5152, 0xa831_c66d, 0xb003_27c8, 0xbf59_7fc7,
    0xc6e0_0bf3, 0xd5a7_9147, 0x06ca_6351, 0x1429_2967, 0x27b7_0a85, 0x2e1b_2138, 0x4d2c_6dfc,
    0x5338_0d13, 0x650a_7354, 0x766a_0abb, 0x81c2_c92e, 0x9272_2c85, 0xa2bf_e8a1, 0xa81a_664b,
    0xc24b_8b70, 0xc76c_51a3, 0xd192_e819, 0xd699_0624, 0xf40e_3585, 0x106a_a070, 0x19a4_c116,
    0x1e37_6c08, 0x2748_774c, 0x34b0_bcb5, 0x391c_0cb3, 0x4ed8_aa4a, 0x5b9c_ca4f, 0x682e_6ff3,
    0x748f_82ee, 0x78a5_636f, 0x84c8_7814, 0x8cc7_0208, 0x90be_fffa, 0xa450_6ceb, 0xbef9_a3f7,
    0xc671_78f2,
];

pub type Block = [u32; 16];

#[cube]
macro_rules! sum {
    ($first:expr $(, $rest:expr)*) => { $first$(.wrapping_add($rest))* };
}

#[cube]
macro_rules! rotations {
    ($x:expr; $($count:literal)*) => { 0 $(^ $x.rotate_right($count))* };
}

#[cube]
fn compress(state: &mut [u32; 8], mut words: Block) {
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    #[unroll]
    for round in 0..64 {
        if round >= 16 {
            let (early, late) = (words[(round + 1) % 16], words[(round + 14) % 16]);
            let mixed = sum!(
                rotations!(early; 7 18) ^ (early >> 3),
                rotations!(late; 17 19) ^ (late >> 10)
            );
            words[round % 16] = sum!(words[round % 16], words[(round + 9) % 16], mixed);
        }
        let first = sum!(
            h,
            rotations!(e; 6 11 25),
            (e & f) ^ (!e & g),
            CONSTANTS[round],
            words[round % 16]
        );
        let second = sum!(rotations!(a; 2 13 22), (a & b) ^ (a & c) ^ (b & c));
        [a, b, c, d, e, f, g, h] = [sum!(first, second), a, b, c, sum!(d, first), e, f, g];
    }
    let sums = [a, b, c, d, e, f, g, h];
    *state = core::array::from_fn(|index| sum!(state[index], sums[index]));
}

/// The digest of a message of whole blocks, whose bytes are in the order of a little-endian host.
#[cube]
pub fn digest(blocks: &[Block]) -> [u32; 8] {
    let mut state = START;
    for block in blocks {
        compress(&mut state, block.map(u32::swap_bytes));
    }
    let mut padding = [0; 16];
    (padding[0], padding[15]) = (1 << 31, blocks.len() as u32 * 512);
    compress(&mut state, padding);
    state
}

#[cube(launch)]
pub fn digests(input: &[Block], output: &mut [[u32; 8]], blocks: u32) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = digest(&input[ABSOLUTE_POS * blocks as usize..][..blocks as usize]);
    }
}
