//! `cmma::Matrix`

use cubecl::cmma::{Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use cubecl::{Error, Feature, Result};

use crate::{each_device_with, one_cube, product, small_numbers};

/// The distance between the rows of every operand.
const STRIDE: usize = 48;
const LEN: usize = 33 * STRIDE;

#[cube]
fn staged<T: Numeric>(values: &[f32]) -> SharedMemory<T> {
    let mut shared = SharedMemory::<T>::new(LEN);
    for at in (UNIT_POS as usize..LEN).step_by(CUBE_DIM as usize) {
        shared[at] = T::cast_from(values[at]);
    }
    shared
}

/// The first plane computes `first + 2 * a * b`. Each matrix starts at element 16.
#[cube(launch)]
fn multiply<T: Numeric, S: Numeric>(
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    first: f32,
    #[comptime] shape: [usize; 3],
    #[comptime] layouts: [MatrixLayout; 3],
    #[define(T, S)] _dtypes: [DType; 2],
) {
    let [m, n, k] = shape;
    let (a, b, mut result) = (staged::<T>(a), staged::<T>(b), staged::<S>(output));
    sync_cube();
    if PLANE_POS == 0 {
        let mut left = Matrix::<T>::new(MatrixIdent::A, m, n, k, layouts[0]);
        let mut right = Matrix::<T>::new(MatrixIdent::B, m, n, k, layouts[1]);
        let mut sums = Matrix::<S>::new(MatrixIdent::Accumulator, m, n, k, layouts[2]);
        cmma::load(&mut left, &a[16..], STRIDE);
        cmma::load(&mut right, &b[16..], STRIDE);
        cmma::fill(&mut sums, S::cast_from(first));
        for _ in 0..2 {
            cmma::execute(&left, &right, &mut sums);
        }
        cmma::store(&mut result[16..], &sums, STRIDE);
    }
    sync_cube();
    for at in (UNIT_POS as usize..LEN).step_by(CUBE_DIM as usize) {
        output[at] = f32::cast_from(result[at]);
    }
}

fn position(layout: MatrixLayout, row: usize, column: usize) -> usize {
    16 + if layout == MatrixLayout::RowMajor {
        row * STRIDE + column
    } else {
        column * STRIDE + row
    }
}

fn every_product(client: &ComputeClient) -> Result<()> {
    for (index, config) in client.info().cmma.iter().enumerate() {
        let shape @ [_, n, _] = [config.m, config.n, config.k].map(|side| side as usize);
        let [a, b] = [1, 2].map(|seed| {
            let sign = |x: f32| if config.input == DType::U8 { x.abs() * 80.0 } else { x };
            Vec::from_iter(small_numbers(LEN, seed).into_iter().map(sign))
        });
        for bits in [index, !index] {
            let choices = [MatrixLayout::RowMajor, MatrixLayout::ColMajor];
            let layouts = [0, 1, 2].map(|bit| choices[bits >> bit & 1]);
            let mut expected = vec![-1.0; LEN];
            let mut output = client.upload(&expected)?;
            let (left, right) = (client.upload(&a)?, client.upload(&b)?);
            let dtypes = [config.input, config.accumulator];
            multiply::launch(
                client,
                one_cube(64),
                &left,
                &right,
                &mut output,
                5.0,
                shape,
                layouts,
                dtypes,
            )?;
            let sums = product(
                shape,
                |row, column| a[position(layouts[0], row, column)],
                |row, column| b[position(layouts[1], row, column)],
            );
            for (at, sum) in sums.into_iter().enumerate() {
                expected[position(layouts[2], at / n, at % n)] = 5.0 + 2.0 * sum;
            }
            assert!(client.download(&output)? == expected, "{config}, {layouts:?}");
        }
    }
    Ok(())
}

#[test]
fn every_listed_product_is_exact_and_writes_only_its_elements() {
    each_device_with(Feature::Cmma, every_product);
}

#[test]
#[cfg(feature = "cpu")]
fn planes_of_any_size_hold_matrices() {
    common::on_devices(&["cpu-check:plane=4,usize=32", "cpu-check:plane=64"], every_product);
}

#[cube(launch)]
fn square(input: &[Line<f16>], sums: &mut [Line<f32>], stride: usize, #[comptime] side: usize) {
    let mut a = Matrix::<f16>::new(MatrixIdent::A, side, side, side, MatrixLayout::RowMajor);
    let mut b = Matrix::<f16>::new(MatrixIdent::B, side, side, side, MatrixLayout::RowMajor);
    let mut c =
        Matrix::<f32>::new(MatrixIdent::Accumulator, side, side, side, MatrixLayout::RowMajor);
    if PLANE_POS == 0 {
        cmma::load(&mut a, input, stride);
        cmma::load(&mut b, input, stride);
        cmma::load(&mut c, sums, side);
        cmma::execute(&a, &b, &mut c);
        cmma::store(sums, &c, side);
    }
}

fn square_side(client: &ComputeClient) -> usize {
    let is_wanted = |it: &&cmma::Config| it.input == DType::F16 && it.accumulator == DType::F32;
    client.info().cmma.iter().find(is_wanted).unwrap().m as usize
}

#[test]
fn matrices_move_to_and_from_parts_of_buffers() {
    each_device_with(Feature::Cmma, |client| {
        let side = square_side(client);
        let values = small_numbers(8 + 24 * side, 3);
        let input = client.upload(&Vec::from_iter(values.iter().map(|&x| f16::from_f32(x))))?;
        let mut sums = client.upload(&vec![1.0f32; side * side])?;
        square::launch(
            client,
            one_cube(64),
            input.slice(8..).lines(8),
            sums.lines_mut(4),
            24,
            side,
        )?;
        let element = |row: usize, column: usize| values[8 + 24 * row + column];
        let expected = product([side; 3], element, element).into_iter().map(|sum| sum + 1.0);
        assert_eq!(client.download(&sums)?, Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn misuse_is_an_error_that_says_why() {
    each_device_with(Feature::Cmma, |client| {
        let side = square_side(client);
        let input = client.zeros::<f16>(side * side)?;
        for (units, width, stride, side, reason) in [
            (64, 8, side + 8, side, "is out of bounds for a slice of"),
            (64, 8, u32::MAX as usize / 8 * 8, side, "is out of bounds for a slice of"),
            (64, 8, 4, side, "the stride of a matrix must be a multiple of 8, and is 4"),
            (64, 4, side, side, "pass it as lines of 8"),
            (63, 8, side, side, "need whole planes"),
            (64, 8, side, 24, "has no matrix product 24×24×24"),
        ] {
            let mut sums = client.zeros::<f32>(side * side)?;
            let (input, sums) = (input.lines(width), sums.lines_mut(4));
            let outcome = square::launch(client, one_cube(units), input, sums, stride, side);
            let error: Error = outcome.and_then(|()| client.sync()).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
        Ok(())
    });
}

#[cube(launch)]
fn choose_at_run_time(which: usize) {
    let new = || Matrix::<f32>::new(MatrixIdent::Accumulator, 16, 16, 16, MatrixLayout::RowMajor);
    let mut matrices = [new(), new()];
    cmma::fill(&mut matrices[which], 1.0);
}

#[test]
fn a_matrix_cannot_be_chosen_at_run_time() {
    each_device_with(Feature::Cmma, |client| {
        let error = choose_at_run_time::launch(client, one_cube(64), 1).unwrap_err();
        assert!(error.to_string().contains("`#[unroll]`"), "{error}");
        Ok(())
    });
}
