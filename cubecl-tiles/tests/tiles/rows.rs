//! The helpers for rows of fragments, against the host.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::std::testing::Rng;
use cubecl::tiles::rows::{self, Broadcast};
use cubecl::{Feature, Result};

use crate::visits::DEVICES;

/// Three fragments side by side, which is no multiple of a plane's units.
const COLUMNS: usize = 48;

/// Writes a matrix for each helper. The second plane does the work, as its units do not count from 0.
#[cube(launch)]
fn apply(input: &Tensor<i32>, out: &mut Tensor<i32>) {
    if UNIT_POS < 32 {
        terminate!();
    }
    let fragment = |index: usize| Fragment {
        values: core::array::from_fn(|at| {
            let (row, column) = Fragment::<i32>::position(at);
            input[[row, 16 * index + column]]
        }),
    };
    let (mut sums, add) = ([0; 2], |a: i32, b: i32| a + b);
    #[unroll]
    for index in 0..COLUMNS / 16 {
        sums = rows::fold(sums, fragment(index), add);
    }
    let sums = rows::reduce(sums, add);
    let left = Broadcast::<i32>::rows(|row| input[[row, 0]]);
    let top = Broadcast::<i32>::columns(COLUMNS, |column| input[[0, column % COLUMNS]]);
    #[unroll]
    for index in 0..COLUMNS / 16 {
        let own = rows::from_columns(rows::own_columns().map(|it| input[[1, 16 * index + it]]));
        let difference = rows::zip(left.fragment(index), top.fragment(index), |a, b| a - b);
        let results = [rows::from_rows(sums), own, difference];
        #[unroll]
        for at in 0..8 * results.len() {
            let (row, column) = Fragment::<i32>::position(at % 8);
            out[[at / 8, row, 16 * index + column]] = results[at / 8].values[at % 8];
        }
        #[unroll]
        for half in 0..2 {
            let (row, column, run) = rows::run_of_four(fragment(index), half);
            #[unroll]
            for lane in 0..4 {
                out[[3, row, 16 * index + column + lane]] = run[lane];
            }
        }
    }
}

fn check(client: &ComputeClient) -> Result<()> {
    let rng = &mut Rng::new(0);
    let values = [(); 16].map(|()| [(); COLUMNS].map(|()| rng.below(100_000) as i32));
    let input = TensorHandle::upload(client, values.as_flattened(), &[16, COLUMNS])?;
    let mut out = TensorHandle::zeros(client, DType::I32, &[4, 16, COLUMNS])?;
    apply::launch(client, Grid::linear_cubes(1, CubeDim::new_1d(64)), &input, &mut out)?;
    let found = client.download(out.as_slice::<i32>()?)?;
    for (index, (row, column)) in (0..16 * COLUMNS).map(|it| (it, (it / COLUMNS, it % COLUMNS))) {
        let (sum, difference) = (values[row].iter().sum(), values[row][0] - values[0][column]);
        let right = [sum, values[1][column], difference, values[row][column]];
        assert_eq!(
            [0, 1, 2, 3].map(|it| found[it * 16 * COLUMNS + index]),
            right,
            "at {row}, {column}"
        );
    }
    Ok(())
}

#[test]
fn rows_are_reduced_broadcast_and_gathered() {
    common::on_devices(&DEVICES, check);
    common::each_device(
        |client| if client.supports(Feature::Mma) { check(client) } else { Ok(()) },
    );
}
