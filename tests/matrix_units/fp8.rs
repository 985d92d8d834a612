//! Products of 8-bit floats: a warpgroup's short sums, and a plane's whole ones.

use cubecl::barrier::Barrier;
use cubecl::mma::{Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::std::testing::{Rng, round_to, upload_f64};
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};
use cubecl::{Feature, Result};

use crate::assembler::report_for;
use crate::faults::fails_with;
use crate::{each_device_with, one_cube};

use DType::{E4M3, E5M2};

const PAIRS: [[DType; 2]; 4] = [[E4M3, E4M3], [E4M3, E5M2], [E5M2, E4M3], [E5M2, E5M2]];
const M: usize = 64;
const N: usize = 32;
const K: usize = 128;

/// `sums += a * bᵀ`, with a wait between the two halves of K.
#[cube(launch)]
fn by_warpgroup<A: Numeric, B: Numeric>(
    a: &TensorMap<A>,
    b: &TensorMap<B>,
    sums: &mut [f32],
    #[define(A, B)] _dtypes: [DType; 2],
) {
    let (left, right) = (a.tiles(1, M, K).get(0), b.tiles(1, N, K).get(0));
    let landed = Barrier::new(1);
    if UNIT_POS == 0 {
        landed.arrive_expecting(left.bytes() + right.bytes());
        a.load(left, [0, 0], landed);
        b.load(right, [0, 0], landed);
    }
    landed.wait(0);
    let mut all = Accumulator::<f32>::new(N);
    let top = 16 * wgmma::plane();
    #[unroll]
    for at in 0..N / 16 {
        let old =
            Fragment::new(0.0).map(|_: f32, row, column| sums[(top + row) * N + 16 * at + column]);
        all.set_fragment(at, old);
    }
    #[unroll]
    for half in 0..2 {
        all.multiply(
            left.block(0, half, M, K / 2),
            right.block(0, half, N, K / 2).transposed(),
            true,
        );
        wgmma::wait(0);
    }
    #[unroll]
    for index in 0..N / 2 {
        let (row, column) = all.position(index / 8, index % 8);
        sums[row * N + column] = all.fragment(index / 8).values[index % 8];
    }
}

/// The exponent in a number's representation. A zero has none.
fn exponent(x: f64, least: i32) -> Option<i32> {
    (x != 0.0).then(|| ((x.abs().to_bits() >> 52) as i32 - 1023).max(least))
}

/// What a chain of instructions gives, as measured on an H100.
fn model(old: f64, a: &[f64], b: &[f64], types: [DType; 2]) -> f64 {
    let [least_a, least_b] = types.map(|ty| if ty == E4M3 { -6 } else { -14 });
    let cut = |x: f64, top: Option<i32>| {
        let unit = 2f64.powi(top.unwrap_or(0) - 13);
        (x / unit).trunc() * unit
    };
    a.chunks(32).zip(b.chunks(32)).fold(old, |old, (a, b)| {
        let products = a.iter().zip(b).map(|(a, b)| a * b);
        let plain = old + products.clone().sum::<f64>();
        if !plain.is_finite() {
            return plain;
        }
        let exponents =
            a.iter().zip(b).map(|(&a, &b)| Some(exponent(a, least_a)? + exponent(b, least_b)?));
        let top = exponents.chain([exponent(old, -126)]).max().flatten();
        let total = products.chain([old]).map(|term| cut(term, top)).sum::<f64>();
        cut(total, exponent(total, -126))
    })
}

fn from_bits(ty: DType, bits: u8) -> f64 {
    if ty == E4M3 { e4m3::from_bits(bits).into() } else { e5m2::from_bits(bits).into() }
}

#[derive(Clone, Copy, Debug)]
enum Data {
    /// From 0 to 1, where cutting loses the most.
    Positive,
    AnyFinite,
    /// Zeros, subnormal numbers and the least normal ones.
    Tiny,
    /// About one row or column in four has a NaN or an infinity.
    NotAllFinite,
}

impl Data {
    fn draw(self, ty: DType, len: usize, rng: &mut Rng) -> Vec<f64> {
        let mut one = || loop {
            let (unit, bits) = (rng.unit(), rng.bits() as u8);
            match self {
                Self::Positive => break round_to(ty, unit),
                Self::Tiny => break from_bits(ty, if unit < 0.5 { 0 } else { bits & 0x8f }),
                Self::NotAllFinite if unit < 0.002 => break from_bits(ty, bits | 0x7c),
                _ if from_bits(ty, bits).is_finite() => break from_bits(ty, bits),
                _ => {}
            }
        };
        (0..len).map(|_| one()).collect()
    }
}

fn is_same(found: f32, expected: f64) -> bool {
    f64::from(found) == expected || found.is_nan() && expected.is_nan()
}

#[test]
fn a_warpgroups_sums_are_the_models_bit_for_bit() {
    each_device_with(Feature::Wgmma, |client| {
        let (rng, mut faults) = (&mut Rng::new(8), Vec::new());
        for types in PAIRS {
            for data in [Data::Positive, Data::AnyFinite, Data::Tiny, Data::NotAllFinite] {
                let (a, b) = (data.draw(types[0], M * K, rng), data.draw(types[1], N * K, rng));
                // Half of the old sums are zeros, and the others have all 24 digits.
                let mut old = || (rng.pick(&[0.0, 0.0, 1e-4, -300.0]) * rng.unit()) as f32;
                let old = Vec::from_iter((0..M * N).map(|_| old()));
                let left = upload_f64(client, types[0], &a, &[M, K])?;
                let right = upload_f64(client, types[1], &b, &[N, K])?;
                let mut sums = client.upload(&old)?;
                by_warpgroup::launch(client, one_cube(128), &left, &right, &mut sums, types)?;
                let found = client.download(&sums)?;
                let expected = |at: usize| {
                    model(old[at].into(), &a[at / N * K..][..K], &b[at % N * K..][..K], types)
                };
                let wrong =
                    Vec::from_iter((0..M * N).filter(|&at| !is_same(found[at], expected(at))));
                faults.extend(wrong.first().map(|&at| {
                    let (count, found, expected) = (wrong.len(), found[at], expected(at));
                    format!("{types:?}, {data:?}: {count} differ, as {found:e} from {expected:e} after {:e}", old[at])
                }));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(())
    });
}

#[cube]
fn staged<T: Numeric>(values: &[T], rows: usize, transposed: bool) -> Tile<T> {
    let tile = Tiles::<T>::with_layout(1, rows, 32, transposed).get(0);
    for at in (UNIT_POS as usize..rows * 32).step_by(CUBE_DIM as usize) {
        tile.set(at / 32, at % 32, values[at]);
    }
    tile
}

/// `old + a * bᵀ`, 16 by 16 and 32 deep.
#[cube(launch)]
fn by_plane<A: Numeric, B: Numeric>(
    a: &[A],
    b: &[B],
    output: &mut [f32],
    old: f32,
    #[define(A, B)] _dtypes: [DType; 2],
) {
    let (a, b) = (staged(a, 16, false), staged(b, 16, false));
    sync_cube();
    let mut sums = Fragment::new(old);
    sums.multiply_add::<A>(Left::load(a), Right::load(b.transposed()));
    #[unroll]
    for index in 0..8 {
        let (row, column) = Fragment::<f32>::position(index);
        output[16 * row + column] = sums.values[index];
    }
}

fn check_plane(
    client: &ComputeClient,
    types: [DType; 2],
    old: f32,
    [a, b]: [&[f64]; 2],
) -> Result<()> {
    let (left, right) =
        (upload_f64(client, types[0], a, &[512])?, upload_f64(client, types[1], b, &[512])?);
    let mut output = client.empty(256)?;
    by_plane::launch(client, one_cube(32), &left, &right, &mut output, old, types)?;
    for (at, found) in client.download(&output)?.into_iter().enumerate() {
        let products = (0..32).map(|k| a[at / 16 * 32 + k] * b[at % 16 * 32 + k]);
        let expected = f64::from(old) + products.sum::<f64>();
        assert!(is_same(found, expected), "{types:?}: {found} at {at} is not {expected}");
    }
    Ok(())
}

#[test]
fn a_plane_multiplies_every_value_exactly_and_keeps_every_digit() {
    each_device_with(Feature::Mma, |client| {
        let rng = &mut Rng::new(9);
        for types in PAIRS {
            // Each row of `a` meets each column of `b` in one place, which moves along K.
            for turn in 0..16 {
                let [a, b] = [(types[0], turn), (types[1], turn * 5 + 3)].map(|(ty, group)| {
                    let value = |at: usize| from_bits(ty, (16 * group + at / 32) as u8);
                    Vec::from_iter(
                        (0..512).map(|at| if at % 32 == turn * 7 % 32 { value(at) } else { 0.0 }),
                    )
                });
                check_plane(client, types, 0.0, [&a, &b])?;
            }
            let [a, b] = [(); 2]
                .map(|()| Vec::from_iter((0..512).map(|_| rng.pick(&[-3.0, 0.5, 1.0, 7.0]))));
            check_plane(client, types, 1_000_000.25, [&a, &b])?;
        }
        Ok(())
    });
}

#[test]
fn the_assembler_takes_both_products() {
    for types in [[E4M3, E5M2], [E5M2, E4M3]] {
        let operands = |client: &ComputeClient, shape: &[usize]| {
            types.map(|ty| TensorHandle::empty(client, ty, shape).unwrap())
        };
        let by_planes = ["cuda:sm_80", "cuda:sm_89"].map(|target| {
            report_for(target, |client| {
                let [a, b] = operands(client, &[512]);
                by_plane::launch(client, one_cube(32), &a, &b, &mut client.empty(256)?, 0.0, types)
            })
        });
        let by_warpgroup = report_for("cuda:sm_90", |client| {
            let [a, b] = operands(client, &[M, K]);
            by_warpgroup::launch(client, one_cube(128), &a, &b, &mut client.empty(M * N)?, types)
        });
        for report in by_planes.into_iter().chain([by_warpgroup]).flatten() {
            assert!(report.warnings.is_empty() && report.local_bytes == Some(0), "{report}");
        }
    }
}

#[cube(launch)]
fn misuse<A: Numeric, B: Numeric>(
    #[comptime] right_is_k_major: bool,
    #[define(A, B)] _dtypes: [DType; 2],
) {
    let right = Tiles::<B>::with_layout(1, 32, 32, right_is_k_major).get(0);
    Accumulator::<f32>::new(32).multiply::<A>(Tile::new(64, 32), right, false);
    wgmma::wait(0);
}

#[test]
fn other_unlike_types_and_layouts_are_refused_at_the_line() {
    each_device_with(Feature::Wgmma, |client| {
        for (types, is_k_major, text) in [
            ([DType::F16, DType::BF16], true, "do not multiply `f16` by `bf16`"),
            ([E4M3, DType::I8], true, "do not multiply `e4m3` by `i8`"),
            ([E4M3, DType::F16], true, "fp8.rs:"),
            ([E4M3, E5M2], false, "`e5m2` only with the left tile row-major"),
        ] {
            fails_with(client, text, misuse::launch(client, one_cube(128), is_k_major, types))?;
        }
        let types = [E5M2, DType::I8];
        let [a, b] = types.map(|ty| TensorHandle::empty(client, ty, &[512]).unwrap());
        let launched =
            by_plane::launch(client, one_cube(32), &a, &b, &mut client.empty(256)?, 0.0, types);
        fails_with(client, "do not multiply `e5m2` by `i8`", launched)
    });
}
