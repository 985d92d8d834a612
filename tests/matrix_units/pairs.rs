//! Pairs of 16-bit floats, and weights that are expanded into them.

use cubecl::mma::{self, Fragment, Left, Pair, Right};
use cubecl::prelude::*;
use cubecl::std::testing::Rng;
use cubecl::tile::{Tile, Tiles};
use cubecl::{Feature, Result, TensorElement};

use crate::assembler::report_for;
use crate::faults::fails_with;
use crate::{each_device_with, one_cube, product, small_numbers};

#[cube]
fn results<T: Numeric>(words: [u32; 3]) -> [u32; 5] {
    let [a, b, c] = words.map(|word| Pair::<T>::from_bits(word));
    let masked = Pair::<T>::from_masked(words[0], words[1], words[2]);
    let splats = Pair::new(b.splat_low().high(), c.splat_high().low());
    [a.mul_add(b, c), Pair::new(a.high(), b.low()), Pair::splat(c.high()), masked, splats]
        .map(|pair| pair.to_bits())
}

/// The first three units of the cube stay away, which no operation of a whole plane would allow.
#[cube(launch)]
fn compute<T: Numeric>(words: &[u32], output: &mut [u32], #[define(T)] _dtype: DType) {
    if ABSOLUTE_POS >= 3 {
        let results = results::<T>([0, 1, 2].map(|at| words[3 * ABSOLUTE_POS + at]));
        output[5 * ABSOLUTE_POS..][..5].copy_from_slice(&results);
    }
}

fn check_pairs<T: Float<Bits = u16> + TensorElement>(client: &ComputeClient) -> Result<()> {
    let rng = &mut Rng::new(4);
    let mut words = Vec::from_iter((0..3 * 1024).map(|_| rng.bits() as u32));
    // The products are ties, and an `f32` sum would lose the addends that decide them.
    let (factor, tiny) = (T::ONE + T::EPSILON, T::from_bits(1));
    let tie = [Pair::splat(factor), Pair::splat(T::new(1536.0)), Pair::new(tiny, -tiny)];
    words[9..12].copy_from_slice(&tie.map(Pair::to_bits));
    let mut output = client.zeros(5 * 1024)?;
    compute::launch(client, Grid::linear(1024), &client.upload(&words)?, &mut output, T::DTYPE)?;
    let found = client.download(&output)?;
    assert_ne!(found[15] >> 16, found[15] & 0xffff);
    let halves = |word: u32| [word as u16, (word >> 16) as u16].map(T::from_bits);
    for (&words, found) in words.as_chunks::<3>().0.iter().zip(found.chunks(5)).skip(3) {
        let ([a, b, c], [x, y, z]) = (words.map(halves), words);
        let expected = [0, 1].map(|at| a[at].mul_add(b[at], c[at]));
        for found in [found, &results::<T>(words)] {
            assert_eq!(format!("{:?}", halves(found[0])), format!("{expected:?}"), "{words:x?}");
            assert_eq!(found[1..4], [x >> 16 | y << 16, (z >> 16) * 0x1_0001, x & y | z]);
            assert_eq!(found[4], y & 0xffff | z & 0xffff_0000);
        }
    }
    Ok(())
}

#[test]
fn each_half_of_a_pair_rounds_once() {
    each_device_with(Feature::Mma, check_pairs::<f16>);
    each_device_with(Feature::Mma, check_pairs::<bf16>);
}

/// 16 by 16 outputs from 16 rows of 64 weights of 4 bits, each less 8. Word `s + 4 * half` of a row
/// holds, in nibbles `step` and `step + 4`, the weights at `16 * step + 8 * half + 2 * s` and after it.
#[cube(launch)]
fn expand<T: Numeric>(
    words: &[u32],
    b: &[f32],
    output: &mut [f32],
    #[comptime] base: u32,
    #[define(T)] _dtype: DType,
) {
    let (weights, right) = (Tile::<u32>::new(16, 32).block(0, 2, 16, 8), Tile::<T>::new(64, 16));
    for at in (UNIT_POS as usize..1024).step_by(32) {
        right.set(at / 16, at % 16, T::cast_from(b[at]));
        if at < 128 {
            weights.set(at / 8, at % 8, words[at]);
        }
    }
    sync_cube();
    let offset = Pair::splat(T::ZERO - Pair::<T>::from_bits(base + 8).low());
    let (words, mut sums) = (mma::load_words(weights), Fragment::new(0.0f32));
    #[unroll]
    for step in 0..4 {
        let pairs = words.map(|word| {
            Pair::<T>::from_masked(word >> (4 * step), 0x000f_000f, base * 0x1_0001)
                .mul_add(Pair::splat(T::ONE), offset)
        });
        sums.multiply_add(Left::from_pairs(pairs), Right::load(right.block(step, 0, 16, 16)));
    }
    #[unroll]
    for index in 0..8 {
        let (row, column) = Fragment::<f32>::position(index);
        output[16 * row + column] = sums.values[index];
    }
}

#[test]
fn weights_of_four_bits_expand_into_a_left_operand() {
    each_device_with(Feature::Mma, |client| {
        let (rng, b) = (&mut Rng::new(5), small_numbers(64 * 16, 2));
        let words = Vec::from_iter((0..128).map(|_| rng.bits() as u32));
        let weight = |row: usize, k: usize| {
            (words[8 * row + k % 16 / 2] >> (4 * (k / 16) + 16 * (k % 2)) & 15) as f32 - 8.0
        };
        let expected = product([16, 16, 64], weight, |k, column| b[16 * k + column]);
        let (words, b) = (client.upload(&words)?, client.upload(&b)?);
        // 1024 and 128, whose last digits count ones.
        for (dtype, base) in [(DType::F16, 0x6400), (DType::BF16, 0x4300)] {
            let mut output = client.empty(256)?;
            expand::launch(client, one_cube(32), &words, &b, &mut output, base, dtype)?;
            assert_eq!(client.download(&output)?, expected, "{dtype}");
        }
        Ok(())
    });
}

/// Takes a matrix of 16 by 16 halves through a left operand of `f16`, and writes it as that holds it.
/// It then multiplies the same bits, as `bf16`, by the identity.
#[cube(launch)]
fn take_apart(halves: &[f16], held: &mut [f16], products: &mut [f32], #[comptime] from_rows: bool) {
    let (tile, identity) = (Tile::<f16>::new(16, 16), Tile::<bf16>::new(16, 16));
    let unit = UNIT_POS as usize;
    for at in (unit..256).step_by(32) {
        tile.set(at / 16, at % 16, halves[at]);
        identity.set(at / 16, at % 16, bf16::cast_from(u32::from(at / 16 == at % 16)));
    }
    sync_cube();
    let quarter = |first: usize| Line::from_fn(4, |lane| halves[first + 4 * unit + lane]);
    let left = if from_rows { Left::from_rows(quarter(0), quarter(128)) } else { Left::load(tile) };
    let (pairs, mut sums) = (left.pairs(), Fragment::new(0.0f32));
    sums.multiply_add(left.reinterpret::<bf16>(), Right::load(identity));
    #[unroll]
    for index in 0..8 {
        let ((row, column), pair) = (Fragment::<f32>::position(index), pairs[index / 2]);
        held[16 * row + column] = if index % 2 == 0 { pair.low() } else { pair.high() };
        products[16 * row + column] = sums.values[index];
    }
}

#[test]
fn a_left_operand_gives_its_bits_as_pairs_or_as_another_type() {
    let numbers = Vec::from_iter((-128..128).map(|it| it as f32));
    let halves =
        Vec::from_iter(numbers.iter().map(|&it| f16::from_bits(bf16::from_f32(it).to_bits())));
    each_device_with(Feature::Mma, |client| {
        for from_rows in [false, true] {
            let (input, mut held, mut products) =
                (client.upload(&halves)?, client.zeros(256)?, client.zeros(256)?);
            take_apart::launch(client, one_cube(32), &input, &mut held, &mut products, from_rows)?;
            assert_eq!(client.download(&held)?, halves, "{from_rows}");
            assert_eq!(client.download(&products)?, numbers, "{from_rows}");
        }
        Ok(())
    });
}

#[test]
fn the_assembler_takes_pairs_from_ampere_on() {
    for (target, dtype) in [("cuda:sm_80", DType::BF16), ("cuda:sm_90", DType::F16)] {
        let Some(report) = report_for(target, |client| {
            let (words, b, mut output) = (client.empty(1)?, client.empty(1)?, client.empty(1)?);
            expand::launch(client, one_cube(32), &words, &b, &mut output, 0x4300, dtype)
        }) else {
            return;
        };
        assert!(report.warnings.is_empty() && report.local_bytes == Some(0), "{report}");
    }
}

#[cube(launch)]
fn load_from(output: &mut [u32], #[comptime] columns: usize, #[comptime] transposed: bool) {
    output[0] = mma::load_words(Tiles::with_layout(1, 16, columns, transposed).get(0))[0];
}

#[test]
fn other_types_and_tiles_are_refused() {
    each_device_with(Feature::Mma, |client| {
        let (grid, words, mut output) = (one_cube(32), client.zeros(96)?, client.zeros(128)?);
        for dtype in [DType::F32, DType::U16, DType::E4M3] {
            let launched = compute::launch(client, grid, &words, &mut output, dtype);
            fails_with(client, &format!("holds `f16` or `bf16`, not `{dtype}`"), launched)?;
        }
        fails_with(client, "column-major", load_from::launch(client, grid, &mut output, 8, true))?;
        fails_with(client, "16 by 8", load_from::launch(client, grid, &mut output, 16, false))
    });
    common::on_devices(&["cpu:webgpu"], |client| {
        let (words, mut output) = (client.zeros(96)?, client.zeros(128)?);
        fails_with(
            client,
            "Mma",
            compute::launch(client, one_cube(32), &words, &mut output, DType::F16),
        )
    });
}
