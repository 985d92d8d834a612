//! The fragments of `mma` and `wgmma`, from tiles of every swizzle and layout.

use cubecl::mma::{self, Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::wgmma::{self, Accumulator};
use cubecl::{Feature, Result, tma};

use crate::{each_device_with, one_cube, product, small_numbers};

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Case {
    /// `m`, `n` and `k`
    shape: [usize; 3],
    /// Whether each factor is column-major.
    transposed: [bool; 2],
    left_in_registers: bool,
}

#[cube]
fn staged<T: Numeric>(values: &[f32], rows: usize, columns: usize, transposed: bool) -> Tile<T> {
    let tile = Tiles::<T>::with_layout(2, rows, columns, transposed).get(1);
    for at in (UNIT_POS as usize..rows * columns).step_by(CUBE_DIM as usize) {
        tile.set(at / columns, at % columns, T::cast_from(values[at]));
    }
    tile
}

/// Each plane computes 16 rows.
#[cube(launch)]
fn by_planes<T: Numeric, S: Numeric>(
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    #[comptime] case: Case,
    #[define(T, S)] _dtypes: [DType; 2],
) {
    let ([m, n, k], plane, depth) = (case.shape, UNIT_POS as usize / 32, mma::depth::<T>());
    let (a, b) =
        (staged::<T>(a, m, k, case.transposed[0]), staged::<T>(b, k, n, case.transposed[1]));
    sync_cube();
    for across in 0..n / 16 {
        let mut sums = Fragment::new(S::ZERO);
        for step in 0..k / depth {
            let left = Left::load(a.block(plane, step, 16, depth));
            sums.multiply_add(left, Right::load(b.block(step, across, depth, 16)));
        }
        #[unroll]
        for index in 0..8 {
            let (row, column) = Fragment::<S>::position(index);
            output[(16 * plane + row) * n + 16 * across + column] =
                f32::cast_from(sums.values[index]);
        }
    }
}

/// Each warpgroup computes 64 rows, once in vain and once for good.
#[cube(launch)]
fn by_warpgroups<T: Numeric, S: Numeric>(
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    #[comptime] case: Case,
    #[define(T, S)] _dtypes: [DType; 2],
) {
    let ([m, n, k], plane, depth) = (case.shape, wgmma::plane(), mma::depth::<T>());
    let (a, b) =
        (staged::<T>(a, m, k, case.transposed[0]), staged::<T>(b, k, n, case.transposed[1]));
    tma::fence();
    sync_cube();
    let mut sums = Accumulator::<S>::new(n);
    for _ in 0..2 {
        if case.left_in_registers {
            #[unroll]
            for step in 0..k / depth {
                let left = Left::load(a.block(plane, step, 16, depth));
                sums.multiply_registers(left, b.block(step, 0, depth, n), step > 0);
            }
        } else {
            sums.multiply(a.block(plane / 4, 0, 64, k), b, false);
        }
        wgmma::wait(0);
    }
    #[unroll]
    for fragment in 0..n / 16 {
        #[unroll]
        for index in 0..8 {
            let (row, column) = sums.position(fragment, index);
            let sum = sums.fragment(fragment).values[index];
            output[(plane / 4 * 64 + row) * n + column] = f32::cast_from(sum);
        }
    }
}

fn check(client: &ComputeClient, feature: Feature, input: DType, case: Case) -> Result<()> {
    let [m, n, k] = case.shape;
    let (mut a, b) = (small_numbers(m * k, 1), small_numbers(k * n, 2));
    let expected = product(case.shape, |row, at| a[row * k + at], |at, column| b[at * n + column]);
    if input == DType::F32 {
        // Rounding to tf32, and not cutting, would make these larger.
        a.iter_mut().filter(|x| **x != 0.0).for_each(|x| *x = f32::from_bits(x.to_bits() | 0x1fff));
    }
    let (a, b, mut output) = (client.upload(&a)?, client.upload(&b)?, client.empty::<f32>(m * n)?);
    let dtypes = [input, if input == DType::I8 { DType::I32 } else { DType::F32 }];
    let grid = one_cube(2 * m as u32);
    match feature {
        Feature::Mma => by_planes::launch(client, grid, &a, &b, &mut output, case, dtypes)?,
        _ => by_warpgroups::launch(client, grid, &a, &b, &mut output, case, dtypes)?,
    }
    assert!(client.download(&output)? == expected, "{input}, {case:?}");
    Ok(())
}

#[test]
fn planes_multiply_every_type_and_layout() {
    each_device_with(Feature::Mma, |client| {
        for (input, shape) in [
            (DType::F16, [32, 16, 64]),
            (DType::BF16, [48, 64, 32]),
            (DType::F32, [32, 32, 16]),
            (DType::I8, [32, 48, 128]),
            (DType::E4M3, [32, 32, 64]),
        ] {
            for transposed in [[false, true], [true, false]] {
                check(
                    client,
                    Feature::Mma,
                    input,
                    Case { shape, transposed, left_in_registers: false },
                )?;
            }
        }
        Ok(())
    });
}

#[test]
fn warpgroups_multiply_every_type_swizzle_and_layout() {
    each_device_with(Feature::Wgmma, |client| {
        for (input, shape, transposed, left_in_registers) in [
            (DType::F16, [128, 32, 128], [false, true], false),
            (DType::F16, [64, 16, 32], [false, true], false),
            (DType::BF16, [64, 48, 16], [false, true], false),
            (DType::BF16, [128, 128, 32], [true, false], false),
            (DType::F16, [64, 96, 32], [true, false], false),
            (DType::F16, [64, 48, 32], [false, false], true),
            (DType::F32, [64, 16, 32], [false, true], false),
            (DType::F32, [64, 16, 16], [false, true], true),
            (DType::I8, [64, 32, 128], [false, true], false),
            (DType::I8, [64, 16, 64], [false, true], true),
            (DType::E4M3, [128, 48, 32], [false, true], false),
            (DType::E5M2, [64, 16, 64], [false, true], true),
        ] {
            check(client, Feature::Wgmma, input, Case { shape, transposed, left_in_registers })?;
        }
        Ok(())
    });
}

/// The 8 bytes of row `first + UNIT_POS % 32 / 4` that this unit gives to an operand.
#[cube]
fn own_part<T: Numeric>(tile: Tile<T>, first: usize) -> Line<T> {
    let (lane, width) = (UNIT_POS as usize % 32, mma::depth::<T>() / 4);
    Line::from_fn(width, |at| tile.get(first + lane / 4, lane % 4 * width + at))
}

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum RightFrom {
    Load,
    Columns,
    /// A warpgroup reads the tile itself.
    Tile,
}

/// One step of 64 by 16 outputs, with each operand made in one of the possible ways.
#[cube(launch)]
fn mixed_operands<T: Numeric, S: Numeric>(
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    #[comptime] from_rows: bool,
    #[comptime] right: RightFrom,
    #[define(T, S)] _dtypes: [DType; 2],
) {
    let (plane, depth) = (UNIT_POS as usize / 32, mma::depth::<T>());
    let (a, b) = (staged::<T>(a, 64, depth, false), staged::<T>(b, depth, 16, true));
    tma::fence();
    sync_cube();
    let (a, columns) = (a.block(plane, 0, 16, depth), b.transposed());
    let left =
        if from_rows { Left::from_rows(own_part(a, 0), own_part(a, 8)) } else { Left::load(a) };
    let mut sums = Fragment::new(S::ZERO);
    match right {
        RightFrom::Load => sums.multiply_add(left, Right::load(b)),
        RightFrom::Columns => {
            sums.multiply_add(left, Right::from_columns(own_part(columns, 0), own_part(columns, 8)))
        }
        RightFrom::Tile => {
            let mut all = Accumulator::<S>::new(16);
            all.multiply_registers(left, b, false);
            wgmma::wait(0);
            sums = all.fragment(0);
        }
    }
    #[unroll]
    for index in 0..8 {
        let (row, column) = Fragment::<S>::position(index);
        output[(16 * plane + row) * 16 + column] = f32::cast_from(sums.values[index]);
    }
}

#[test]
fn operands_from_registers_multiply_with_those_from_tiles() {
    for (feature, from_rows, right) in [
        (Feature::Mma, true, RightFrom::Columns),
        (Feature::Mma, true, RightFrom::Load),
        (Feature::Mma, false, RightFrom::Columns),
        (Feature::Wgmma, true, RightFrom::Tile),
    ] {
        each_device_with(feature, |client| {
            for types in [
                [DType::F16, DType::F32],
                [DType::F32; 2],
                [DType::I8, DType::I32],
                [DType::E4M3, DType::F32],
            ] {
                let k = 32 / types[0].size();
                let (a, b) = (small_numbers(64 * k, 1), small_numbers(k * 16, 2));
                let expected = product([64, 16, k], |i, at| a[i * k + at], |at, j| b[at * 16 + j]);
                let (a, b) = (client.upload(&a)?, client.upload(&b)?);
                let (grid, mut output) = (one_cube(128), client.empty::<f32>(64 * 16)?);
                mixed_operands::launch(client, grid, &a, &b, &mut output, from_rows, right, types)?;
                assert!(client.download(&output)? == expected, "{types:?}, {from_rows}, {right:?}");
            }
            Ok(())
        });
    }
}

/// `(a * b) * b`, where the first product's sums stay in registers as the second's left operand.
#[cube(launch)]
fn chained(a: &[f32], b: &[f32], output: &mut [f32]) {
    let (a, b) = (staged::<f16>(a, 64, 32, false), staged::<f16>(b, 32, 32, false));
    tma::fence();
    sync_cube();
    let (mut first, mut second) = (Accumulator::<f32>::new(32), Accumulator::<f32>::new(32));
    first.multiply(a, b, false);
    second.set_fragment(0, Fragment::new(1.0));
    second.set_fragment(1, Fragment::new(1.0));
    wgmma::wait(0);
    let left = [0, 1].map(|index| Left::from_fragment(first.fragment(index).cast::<f16>()));
    second.multiply_registers(left, b, true);
    wgmma::wait(0);
    #[unroll]
    for index in 0..16 {
        let (row, column) = second.position(index / 8, index % 8);
        output[32 * row + column] = second.fragment(index / 8).values[index % 8] - 1.0;
    }
}

#[test]
fn the_sums_of_one_product_are_the_left_operand_of_the_next() {
    each_device_with(Feature::Wgmma, |client| {
        let (a, b) = (small_numbers(64 * 32, 1), small_numbers(32 * 32, 2));
        let times_b = |a: &[f32]| product([64, 32, 32], |i, k| a[32 * i + k], |k, j| b[32 * k + j]);
        let mut output = client.empty::<f32>(64 * 32)?;
        let (left, right) = (client.upload(&a)?, client.upload(&b)?);
        chained::launch(client, one_cube(128), &left, &right, &mut output)?;
        assert!(client.download(&output)? == times_b(&times_b(&a)));
        Ok(())
    });
}

#[cube(launch)]
fn store_numbered(output: &mut [f32], #[comptime] transposed: bool) {
    let tile = Tiles::<f16>::with_layout(1, 16, 64, transposed).get(0);
    let across = UNIT_POS as usize / 32;
    let numbers =
        Fragment::new(0u32).map(|_, row, column| (64 * row + 16 * across + column) as u32);
    numbers.cast::<f16>().store(tile.block(0, across, 16, 16));
    sync_cube();
    for at in (UNIT_POS as usize..16 * 64).step_by(128) {
        output[at] = f32::cast_from(tile.get(at / 64, at % 64));
    }
}

#[test]
fn a_stored_fragment_has_each_element_in_its_place() {
    each_device_with(Feature::Mma, |client| {
        for transposed in [false, true] {
            let mut output = client.empty::<f32>(16 * 64)?;
            store_numbered::launch(client, one_cube(128), &mut output, transposed)?;
            assert_eq!(client.download(&output)?, Vec::from_iter((0..1024).map(|x| x as f32)));
        }
        Ok(())
    });
}
