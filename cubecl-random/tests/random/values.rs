//! Each value is the one that the docs define.

use cubecl::prelude::*;
use cubecl::random::*;
use cubecl::std::download;
use cubecl::std::testing::{Input, Rng, Sample, Tolerance, assert_close, download_f64, round_to};
use cubecl::{Feature, Result};

use crate::cases::{assert_refused, dtypes, for_cases, random_shape};
use crate::reference;
use common::each_device;

#[cube(launch)]
fn encrypt(counters: &[[u32; 4]], keys: &[[u32; 2]], output: &mut [[u32; 4]]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = philox4x32(counters[ABSOLUTE_POS], keys[ABSOLUTE_POS]);
    }
}

/// The known answers of Random123, the authors' library.
#[test]
fn philox_gives_the_published_answers() {
    let counters = [[0; 4], [!0; 4], [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]];
    let keys = [[0; 2], [!0; 2], [0xa4093822, 0x299f31d0]];
    let answers = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!([0, 1, 2].map(|index| philox4x32(counters[index], keys[index])), answers);
    each_device(|client| {
        let mut output = client.empty::<[u32; 4]>(3)?;
        let (counters, keys) = (client.upload(&counters)?, client.upload(&keys)?);
        encrypt::launch(client, Grid::linear(3), &counters, &keys, &mut output)?;
        assert_eq!(client.download(&output)?, answers);
        Ok(())
    });
}

/// These are in `docs/random.md`, and must never change.
#[test]
fn a_seed_gives_the_documented_values() {
    each_device(|client| {
        let g = &mut Generator::new(42);
        let bits = random_bits(client, g, DType::U32, &[4])?;
        assert_eq!(
            download::<u32>(client, &bits)?,
            [0x9ceaf053, 0x77f5493b, 0x12bf50ad, 0x5742b3d7]
        );
        let uniform = random_uniform(client, g, DType::F32, &[4], 0.0, 1.0)?;
        assert_eq!(
            download::<f32>(client, &uniform)?,
            [0.98771864, 0.32706332, 0.5139061, 0.45431554]
        );
        let normal = download_f64(client, &random_normal(client, g, DType::F32, &[4], 0.0, 1.0)?)?;
        assert_close(
            &normal,
            &[-0.336962, -0.518749, 0.148567, -0.995215],
            Tolerance::new(1e-5, 0.0),
        );
        let dice = random_integers(client, g, DType::I32, &[8], 1, 7)?;
        assert_eq!(download::<i32>(client, &dice)?, [5, 5, 4, 3, 2, 6, 2, 2]);
        let coins = random_bernoulli(client, g, DType::U8, &[8], 0.5)?;
        assert_eq!(download::<u8>(client, &coins)?, [1, 1, 1, 1, 1, 0, 1, 1]);
        assert_eq!(g.offset(), 7);
        Ok(())
    });
}

/// Fills a random view from a random generator, which must move on by the blocks of `bits`-bit words
/// that it used, and compares each element with `expected`.
fn check(
    client: &ComputeClient,
    rng: &mut Rng,
    (dtype, bits, tolerance): (DType, u32, Tolerance),
    fill: impl Fn(&mut Generator, &mut TensorHandle) -> Result<()>,
    expected: impl Fn(&Generator, usize) -> f64,
) -> Result<()> {
    let offset = rng.pick(&[0, 5, u32::MAX.into(), u64::MAX - 2]);
    let start = Generator::new(rng.bits()).with_offset(offset);
    let output = Input::new(dtype, &random_shape(rng, 600)).seed(rng.bits());
    let mut output: Sample = output.scrambled().poisoned().upload(client)?;
    let (mut generator, len) = (start.clone(), output.tensor.len());
    fill(&mut generator, &mut output.tensor)?;
    assert_eq!(
        generator.offset().wrapping_sub(offset),
        (len as u64 * u64::from(bits)).div_ceil(128)
    );
    let expected = Vec::from_iter((0..len).map(|index| expected(&start, index)));
    assert_close(&output.download(client)?, &expected, tolerance);
    Ok(())
}

#[test]
fn bits_and_bernoulli_are_exact() {
    for_cases(4, |client, rng| {
        let dtype = rng.pick(&dtypes(client, DType::is_int));
        let (bits, spare) = (dtype.bits().max(32), 64 - dtype.bits());
        check(
            client,
            rng,
            (dtype, bits, Tolerance::EXACT),
            |g, output| random_bits_into(client, g, output),
            |g, index| {
                let word = reference::word(g, index, bits, 0) << spare;
                if dtype.is_signed_int() {
                    (word as i64 >> spare) as f64
                } else {
                    (word >> spare) as f64
                }
            },
        )?;
        let (dtype, p) = (rng.pick(&dtypes(client, |_| true)), rng.pick(&[0.0, 0.3, 0.9, 1.0]));
        check(
            client,
            rng,
            (dtype, 32, Tolerance::EXACT),
            |g, output| random_bernoulli_into(client, g, output, p),
            |g, index| {
                f64::from((reference::word(g, index, 32, 0) as f64) < (p * 2f64.powi(32)).round())
            },
        )
    });
}

#[test]
fn integers_are_exact() {
    for_cases(6, |client, rng| {
        let dtype = rng.pick(&dtypes(client, DType::is_int));
        let count = 1i128 << dtype.bits();
        let min = if dtype.is_signed_int() { -count / 2 } else { 0 };
        // Just over half of all words, so that nearly every second one is rejected.
        let span = rng.pick(&[1, 6, count / 2 + 1, count / 2 + 1, count, count.min(1 << 32)]);
        let low = rng.pick(&[min, min + count - span, min + (count - span) / 2]);
        let bits = if span > 1 << 32 { 64 } else { 32 };
        check(
            client,
            rng,
            (dtype, bits, Tolerance::EXACT),
            |g, output| random_integers_into(client, g, output, low, low + span),
            |g, index| reference::integer(g, index, low, low + span) as f64,
        )
    });
}

#[test]
fn uniform_floats_are_exact_on_the_unit_interval_and_close_elsewhere() {
    for_cases(4, |client, rng| {
        let dtype = rng.pick(&dtypes(client, DType::is_float));
        let bits = dtype.bits().max(32);
        let precision = match dtype {
            DType::E5M2 => 3,
            DType::E4M3 => 4,
            DType::F16 => 11,
            DType::BF16 => 8,
            _ => 53,
        };
        let exact = |g: &Generator, index| {
            let unit = reference::uniform(g, index, bits);
            let step = 2f64.powi(unit.max(1e-30).log2().floor() as i32 + 1 - precision);
            // A subnormal number has fewer digits still.
            round_to(dtype, ((unit / step).round() * step).min(1.0 - 0.5f64.powi(precision)))
        };
        check(
            client,
            rng,
            (dtype, bits, Tolerance::EXACT),
            |g, output| random_uniform_into(client, g, output, 0.0, 1.0),
            exact,
        )?;

        let max = round_to(dtype, f64::MAX).min(match dtype {
            DType::F16 => 65504.0,
            DType::F64 => f64::MAX,
            _ => 3e38,
        });
        let (low, high) = rng.pick(&[(-3.0, 5.0), (0.1, 0.7), (-max, max)]);
        let epsilon = 0.5f64.powi(precision.min(if bits == 32 { 24 } else { 53 }) - 1);
        let tolerance = Tolerance::new(2.0 * epsilon * high, 0.0);
        check(
            client,
            rng,
            (dtype, bits, tolerance),
            |g, output| random_uniform_into(client, g, output, low, high),
            |g, index| {
                2.0 * (low / 2.0 + reference::uniform(g, index, bits) * (high / 2.0 - low / 2.0))
            },
        )
    });
}

#[test]
fn normal_floats_are_close() {
    for_cases(4, |client, rng| {
        let mut floats = dtypes(client, DType::is_float);
        floats.retain(|&dtype| dtype != DType::F64 || client.supports(Feature::Float64Math));
        let (dtype, deviation) = (rng.pick(&floats), rng.pick(&[0.0, 1.0, 0.5]));
        let tolerance = match dtype {
            DType::F64 => Tolerance::new(1e-13, 0.0),
            DType::F32 => Tolerance::new(1e-5, 0.0),
            _ => Tolerance::of(dtype),
        };
        let bits = dtype.bits().max(32);
        check(
            client,
            rng,
            (dtype, bits, tolerance),
            |g, output| random_normal_into(client, g, output, 2.0, deviation),
            |g, index| 2.0 + deviation * reference::normal(g, index, bits),
        )
    });
}

#[test]
fn a_large_tensor_has_the_same_values() {
    each_device(|client| {
        let (start, len) = (Generator::new(5), 70_003);
        let bits = random_bits(client, &mut start.clone(), DType::U16, &[len])?;
        let expected = (0..len).map(|index| reference::word(&start, index, 32, 0) as u16);
        assert!(download::<u16>(client, &bits)?.into_iter().eq(expected));
        Ok(())
    });
}

#[test]
fn uniform_never_reaches_high_or_falls_under_low() {
    each_device(|client| {
        for dtype in dtypes(client, DType::is_float) {
            let step =
                round_to(dtype, 1.0 + [0.25, 1e-2, 1e-6, 1e-15][dtype.size().ilog2() as usize])
                    - 1.0;
            for (low, high) in
                [(0.0, 1.0), (1.0, 1.0 + step), (-1.0 - step * 1.3, -1.0), (-1.0, 0.0)]
            {
                let values =
                    random_uniform(client, &mut Generator::new(1), dtype, &[4096], low, high)?;
                let outside =
                    download_f64(client, &values)?.into_iter().find(|x| !(low..high).contains(x));
                assert_eq!(outside, None, "{dtype} in {low}..{high}");
            }
        }
        Ok(())
    });
}

#[cube(launch)]
fn transform(words: &[[u32; 2]], output: &mut [[f32; 2]], #[comptime] is_fast: bool) {
    if ABSOLUTE_POS < output.len() {
        let [first, second] = words[ABSOLUTE_POS];
        let (a, b) = if is_fast { fast_transform(first, second) } else { to_normal(first, second) };
        output[ABSOLUTE_POS] = [a, b];
    }
}

#[cube(fast_math)]
fn fast_transform(first: u32, second: u32) -> (f32, f32) {
    to_normal(first, second)
}

#[test]
fn the_normal_transform_keeps_its_bound_on_extreme_words() {
    let edges = (0..32).flat_map(|shift| [1 << shift, !0 << shift, !0 >> shift, !(1 << shift)]);
    let edges = Vec::from_iter(edges.chain([0]));
    let words = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])));
    let expected = Vec::from_iter(words.iter().flat_map(|&[a, b]| reference::box_muller(a, b)));
    each_device(|client| {
        let (input, mut output) = (client.upload(&words)?, client.empty::<[f32; 2]>(words.len())?);
        let is_fast = client.info().compute_capability.is_some();
        transform::launch(client, Grid::linear(words.len()), &input, &mut output, is_fast)?;
        let values = client.download(&output)?.into_iter().flatten().map(f64::from);
        assert_close(&Vec::from_iter(values), &expected, Tolerance::new(1e-5, 0.0));
        Ok(())
    });
}

#[cube(launch)]
fn draw_twice(philox: Philox, output: &mut [Line<u32>]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = philox.draw(ABSOLUTE_POS as u32 % 2).bits(ABSOLUTE_POS / 2);
    }
}

#[test]
fn a_users_kernel_gets_the_same_words() {
    each_device(|client| {
        let (start, mut output) = (Generator::new(7).with_offset(9), client.empty::<u32>(40)?);
        draw_twice::launch(
            client,
            Grid::linear(10),
            start.clone().reserve(5),
            output.lines_mut(4),
        )?;
        let expected =
            (0..40).map(|at| reference::word(&start, at / 8 * 4 + at % 4, 32, at as u32 / 4 % 2));
        assert!(client.download(&output)?.into_iter().map(u64::from).eq(expected));
        Ok(())
    });
}

#[test]
fn bad_parameters_are_refused_and_change_nothing() {
    const NAN: f64 = f64::NAN;
    each_device(|client| {
        let sample = Input::new(DType::F16, &[2, 3]).upload(client)?;
        let (g, output) = (&mut Generator::new(0), &mut sample.tensor.clone());
        for (low, high, part) in [
            (1.0, 1.0, "1.0 is not less"),
            (2.0, -1.0, "-1.0"),
            (NAN, 1.0, "NaN"),
            (0.0, NAN, "NaN"),
            (0.0, f64::INFINITY, "0.0..inf"),
            (-7e4, 0.0, "range of f16"),
            (1.0001, 1.0002, "no value in 1.0001..1.0002"),
        ] {
            assert_refused(random_uniform_into(client, g, output, low, high), &[part]);
        }
        for (mean, deviation, part) in
            [(0.0, -0.5, "-0.5"), (NAN, 1.0, "`mean`"), (0.0, NAN, "NaN")]
        {
            assert_refused(random_normal_into(client, g, output, mean, deviation), &[part]);
        }
        for p in [-0.1, 1.5, NAN] {
            assert_refused(random_bernoulli_into(client, g, output, p), &[&p.to_string()]);
        }
        assert_refused(random_bits_into(client, g, output), &["f16", "integer"]);
        assert_refused(random_uniform(client, g, DType::I32, &[1], 0.0, 1.0), &["i32", "float"]);
        assert_refused(random_integers(client, g, DType::U8, &[1], 3, 3), &["3 is not less"]);
        assert_refused(random_integers(client, g, DType::I8, &[1], 0, 129), &["0..129", "i8"]);
        assert_refused(random_integers(client, g, DType::U8, &[1], i128::MIN, i128::MAX), &["u8"]);
        let repeated = &mut output.slice(0, ..1)?.broadcast(&[2, 3])?;
        assert_refused(random_bernoulli_into(client, g, repeated, 0.5), &["overlaps itself"]);
        assert_eq!((sample.download(client)?, g.offset()), (sample.values, 0));
        Ok(())
    });
}

#[test]
#[ignore = "needs a CUDA GPU with 16 GiB"]
fn indices_past_32_bits_work() -> Result<()> {
    let (client, len, start) = (&cubecl::client("cuda")?, (1 << 32) + 1001, Generator::new(3));
    let bytes = random_bits(client, &mut start.clone(), DType::U8, &[len])?;
    let expected = (len - 2000..len).map(|index| reference::word(&start, index, 32, 0) as u8);
    assert!(download::<u8>(client, &bytes.slice(0, len - 2000..)?)?.into_iter().eq(expected));
    Ok(())
}

#[cube(launch)]
fn first_words(philox: Philox, output: &mut [u32]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = philox.bits(ABSOLUTE_POS)[0];
    }
}

#[test]
fn replays_give_what_the_same_calls_would() {
    each_device(|client| {
        let step = |generator: &mut Generator, [library, own]: &mut [TensorHandle; 2]| {
            random_bits_into(client, generator, library)?;
            first_words::launch(client, Grid::linear(5), generator.reserve(5), own)
        };
        let output = || TensorHandle::zeros(client, DType::U32, &[5]);
        let (mut replayed, mut called) = ([output()?, output()?], [output()?, output()?]);
        let (mut generator, mut twin) = (Generator::new(3), Generator::new(3));
        let recording = client.record(|_| step(&mut generator, &mut replayed))?;
        for turn in 0..4 {
            assert_eq!(generator, twin);
            if turn == 2 { step(&mut generator, &mut replayed) } else { recording.replay() }?;
            step(&mut twin, &mut called)?;
            for (found, expected) in replayed.iter().zip(&called) {
                assert_eq!(download::<u32>(client, found)?, download::<u32>(client, expected)?);
            }
        }
        Ok(())
    });
}
