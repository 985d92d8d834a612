//! Products in the scalar field of the BN254 curve, in Montgomery form, on `u128`.

use cubecl::prelude::*;

pub type Limbs = [u64; 4];

const MODULUS: Limbs =
    [0x43e1_f593_f000_0001, 0x2833_e848_79b9_7091, 0xb850_45b6_8181_585d, 0x3064_4e72_e131_a029];
/// The negated inverse of the modulus, modulo 2^64.
const INVERSE: u64 = 0xc2e1_f593_efff_ffff;

/// `sum + a * b + carry`, as its lower and upper words.
#[cube]
fn multiply_add(sum: u64, a: u64, b: u64, carry: u64) -> (u64, u64) {
    let wide = sum as u128 + a as u128 * b as u128 + carry as u128;
    (wide as u64, (wide >> 64) as u64)
}

/// `a * b / 2^256`. The modulus leaves two bits free, so no sum needs a fifth limb.
#[cube]
fn product(a: Limbs, b: Limbs) -> Limbs {
    let mut total = [0; 4];
    #[unroll]
    for i in 0..4 {
        let (first, mut carry) = multiply_add(total[0], a[0], b[i], 0);
        let factor = first.wrapping_mul(INVERSE);
        let (_, mut reduction) = multiply_add(first, factor, MODULUS[0], 0);
        #[unroll]
        for j in 1..4 {
            (total[j], carry) = multiply_add(total[j], a[j], b[i], carry);
            (total[j - 1], reduction) = multiply_add(total[j], factor, MODULUS[j], reduction);
        }
        total[3] = carry + reduction;
    }
    let (mut reduced, mut borrow) = ([0; 4], 0);
    #[unroll]
    for j in 0..4 {
        let wide = (total[j] as u128).wrapping_sub(MODULUS[j] as u128 + borrow as u128);
        (reduced[j], borrow) = (wide as u64, (wide >> 127) as u64);
    }
    if borrow == 0 { reduced } else { total }
}

/// A chain of products, each of the two before it.
#[cube]
pub fn chain(mut a: Limbs, steps: u32) -> Limbs {
    let mut b = a;
    for _ in 0..steps {
        (a, b) = (b, product(a, b));
    }
    b
}

#[cube(launch)]
pub fn chains(input: &[Limbs], output: &mut [Limbs], steps: u32) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = chain(input[ABSOLUTE_POS], steps);
    }
}
