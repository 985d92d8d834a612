//! `u128` and `i128`.

use common::each_device;
use cubecl::prelude::*;
use cubecl::{Error, Feature};

use crate::harness::{has, one};

/// A number of any length, and often with runs of ones or zeros.
#[cube]
fn wide(shape: u32, words: &[u32]) -> u128 {
    let edge = |word: u32| match word % 4 {
        0 => 0,
        1 => u32::MAX,
        _ => word,
    };
    words.iter().fold(0, |all, &word| all << 32 | edge(word) as u128)
        >> (shape % 128 & !(shape >> 8))
}

#[cube]
fn digest(values: &[u128]) -> u32 {
    let all = values.iter().fold(0u128, |all, value| all.rotate_left(7).wrapping_mul(3) ^ value);
    (all ^ all >> 32 ^ all >> 64 ^ all >> 96) as u32
}

#[cube]
fn arithmetic_of<I: Int>(x: I, y: I, count: u32) -> u32 {
    let order = (x < y) as u32 + 2 * (x <= y) as u32 + 4 * (x == y) as u32 + 8 * (x > y) as u32;
    let counts = x.count_ones() ^ x.leading_zeros() << 8 ^ x.trailing_zeros() << 16 ^ order << 24;
    let values = [
        x.wrapping_add(y),
        x.wrapping_sub(y),
        x.wrapping_mul(y),
        x.mul_high(y),
        x.checked_div(y).unwrap_or(I::ONE),
        x.checked_rem(y).unwrap_or(I::ONE),
        x.wrapping_shl(count),
        x.wrapping_shr(count),
        (x & y) ^ !(x | I::ONE),
        x.reverse_bits(),
        x.abs(),
        x.saturating_mul(y).max(y),
    ];
    digest(&values.map(u128::cast_from)) ^ counts
}

#[cube]
fn generic_unsigned(a: u32, b: u32, xs: &[u32]) -> u32 {
    arithmetic_of(wide(a, &xs[..4]), wide(b, &xs[4..]), b)
}

#[cube]
fn generic_signed(a: u32, b: u32, xs: &[u32]) -> u32 {
    let signed = |x: u128, is_negated: bool| if is_negated { !x } else { x } as i128;
    arithmetic_of(signed(wide(a, &xs[..4]), xs[0] > xs[4]), signed(wide(b, &xs[4..]), a < b), b)
}

/// On the host these are std's own methods, and not the ones of `Int`.
#[cube]
fn inherent(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (x, y) = (wide(a, &xs[..4]), wide(b, &xs[4..]));
    let (s, t) = (x as i128, (y as i128).wrapping_neg());
    digest(&[
        x.checked_mul(y).unwrap_or(7),
        s.saturating_mul(t) as u128,
        s.checked_div(t | 2).unwrap_or(0) as u128,
        s.rem_euclid(t | 2 & !1).unsigned_abs(),
        x.isqrt(),
        (x | 1).ilog10() as u128,
        x.swap_bytes(),
        u128::from_be_bytes(y.to_le_bytes()),
        x.cmp(&y) as u128,
        u64::try_from(s).map_or(3, u128::from),
        (a as u64 >> (x % 64)) as u128,
        (x % 5..9).sum::<u128>(),
    ])
}

#[cube]
fn casts(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (x, float) = (wide(a, &xs[..4]), f32::from_bits(b));
    digest(&[
        (x as f32).to_bits() as u128,
        (!x as i128 as f32).to_bits() as u128,
        bf16::cast_from(x).to_bits() as u128,
        f16::cast_from(x).to_bits() as u128,
        float as u128,
        float as i128 as u128,
        b as i32 as u128,
        b as i8 as i128 as u128,
        x as i16 as u128,
        (a < b) as u128,
    ])
}

#[cube]
fn patterns(a: u32, b: u32, xs: &[u32]) -> u32 {
    const HALF: u128 = 1 << 64;
    let mut table = [0, u128::MAX, HALF, 0xffff_ffff_ffff_ffff_ffff_ffff_ffff_fffe];
    table[b as usize % 4] ^= wide(a, &xs[..4]);
    let unsigned = match table[a as usize % 4] {
        0 => 1,
        HALF => 2,
        1..HALF => 3,
        0xffff_ffff_ffff_ffff_ffff_ffff_ffff_fffe => 4,
        _ => 5,
    };
    let signed = match table[xs[0] as usize % 4] as i128 {
        -2..=-1 => 1,
        ..0 => 2,
        _ => 3,
    };
    unsigned * 10 + signed
}

cases!(generic_unsigned, generic_signed, inherent, casts, patterns);

#[cube(launch)]
fn through_memory(input: &[i128], divisor: i128, output: &mut [i128], doubles: &mut [f64]) {
    let mut shared = SharedMemory::<i128>::new(2);
    shared[1] = input[0] / divisor;
    output[0] = shared[1];
    doubles[0] = input[0] as f64;
    output[1] = doubles[0] as i128;
    assert!(input[1] >= 0, "{:>42} and {:#x}", input[1], input[1] as u128 >> 4);
}

#[test]
fn buffers_arguments_and_messages() {
    each_device(|client| {
        if !has(client, Feature::Int64, "i128") || !has(client, Feature::Float64, "i128 as f64") {
            return Ok(());
        }
        let (x, divisor) = (-(1i128 << 100) - (1 << 47) - 1, (1i128 << 70) + 3);
        let run = |input: [i128; 2], divisor: i128| {
            let (mut output, mut doubles) = (client.zeros(2)?, client.zeros(1)?);
            through_memory::launch(
                client,
                one(),
                &client.upload(&input)?,
                divisor,
                &mut output,
                &mut doubles,
            )?;
            Ok::<_, Error>((client.download(&output)?, client.download(&doubles)?))
        };
        assert_eq!(run([x, 0], divisor)?, (vec![x / divisor, x as f64 as i128], vec![x as f64]));
        let message = run([x, x], divisor).unwrap_err().to_string();
        assert!(message.contains(&format!("{x:>42} and {:#x}", x as u128 >> 4)), "{message}");
        for (input, divisor, cause) in [(x, 0, "divide by zero"), (i128::MIN, -1, "with overflow")]
        {
            let message = run([input, 0], divisor).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        Ok(())
    });
}
