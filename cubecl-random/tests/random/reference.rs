//! The definitions in `docs/random.md`, on the host.

use std::f64::consts::PI;

use cubecl::random::{Generator, philox4x32};

/// The words of element `index`'s block.
fn block(generator: &Generator, number: usize, draw: u32) -> [u32; 4] {
    let (seed, number) = (generator.seed(), generator.offset().wrapping_add(number as u64));
    philox4x32([number as u32, (number >> 32) as u32, draw, 0], [seed as u32, (seed >> 32) as u32])
}

/// An element's word of 32 or 64 bits.
pub fn word(generator: &Generator, index: usize, bits: u32, draw: u32) -> u64 {
    match bits {
        32 => block(generator, index / 4, draw)[index % 4].into(),
        _ => word(generator, 2 * index, 32, draw) | word(generator, 2 * index + 1, 32, draw) << 32,
    }
}

pub fn uniform(generator: &Generator, index: usize, bits: u32) -> f64 {
    let kept = if bits == 32 { 24 } else { 53 };
    (word(generator, index, bits, 0) >> (bits - kept)) as f64 / (1u64 << kept) as f64
}

pub fn box_muller(first: u32, second: u32) -> [f64; 2] {
    polar((f64::from(first) + 0.5) / 2f64.powi(32), f64::from(second as i32) / 2f64.powi(31))
}

fn polar(unit: f64, half_turns: f64) -> [f64; 2] {
    [(PI * half_turns).cos(), (PI * half_turns).sin()].map(|x| x * (-2.0 * unit.ln()).sqrt())
}

pub fn normal(generator: &Generator, index: usize, bits: u32) -> f64 {
    let [first, second] = [index & !1, index | 1].map(|index| word(generator, index, bits, 0));
    let pair = match bits {
        32 => box_muller(first as u32, second as u32),
        _ => polar(
            ((first >> 11) + 1) as f64 / 2f64.powi(53),
            (second as i64 >> 11) as f64 / 2f64.powi(52),
        ),
    };
    pair[index % 2]
}

pub fn integer(generator: &Generator, index: usize, low: i128, high: i128) -> i128 {
    let span = high.abs_diff(low);
    let bits = if span <= 1 << 32 { 32 } else { 64 };
    let mut products = (0..).map(|draw| u128::from(word(generator, index, bits, draw)) * span);
    let product = products.find(|product| product % (1 << bits) >= (1 << bits) % span).unwrap();
    low + (product >> bits) as i128
}
