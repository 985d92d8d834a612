//! The CPU device against a plain loop, and the checker against the CPU device. These rows use
//! those two devices whatever the default one is.

use std::hint::black_box;

use cubecl::prelude::*;

use crate::harness::{Measurement, Pattern, Result, Suite, ensure, spot_check, wall_time};
use crate::heap;

const GELU_LEN: usize = 1 << 24;
const TILE: usize = 16;

type Measure = fn(&ComputeClient) -> Result<Measurement>;

pub fn rows(suite: &mut Suite) {
    suite.row("cpu gelu 2^24 f32 / plain loop", plain_gelu);
    let kernels: [(&str, Measure); _] = [
        ("gelu 2^24 f32", gelu_on),
        ("tiled product 512 f32", matmul_on),
        ("last-cube sum 2^24 u32", sum_on),
        ("fill 64 MiB of 512", |client| fill_on(client, 64, 0)),
        ("scatter 1 MiB of 512", |client| fill_on(client, 1, 1)),
        ("scatter 16 MiB of 512", |client| fill_on(client, 16, 1)),
    ];
    for (name, measure) in kernels {
        for device in ["cpu", "cpu-check"] {
            suite.row(&format!("cpu {name} / {device}"), |_| measure(&cubecl::client(device)?));
        }
    }
}

/// The time of a launch, and the host memory that it takes.
fn cost(
    client: &ComputeClient,
    mut launch: impl FnMut() -> cubecl::Result<()>,
) -> Result<Measurement> {
    Ok(wall_time(client, 5, &mut launch)?.heap(heap::peak(launch)?))
}

fn cubes_of_256(count: usize) -> Grid {
    Grid::new(CubeCount::new_1d(count as u32), CubeDim::new_1d(256))
}

fn host_gelu(x: f32) -> f32 {
    x * (libm::erff(x * std::f32::consts::FRAC_1_SQRT_2) + 1.0) * 0.5
}

fn plain_gelu(client: &ComputeClient) -> Result<Measurement> {
    let pattern = Pattern::new(1, |x| x);
    let input = Vec::from_iter((0..GELU_LEN).map(|index| pattern.at(index)));
    let mut output = vec![0.0; GELU_LEN];
    let time = wall_time(client, 5, || {
        output.iter_mut().zip(black_box(&input)).for_each(|(y, &x)| *y = host_gelu(x));
        black_box(&output);
        Ok(())
    })?;
    ensure(output[GELU_LEN - 1] == host_gelu(input[GELU_LEN - 1]), "the last element")?;
    Ok(time)
}

#[cube(launch)]
fn gelu(input: &[Line<f32>], output: &mut [Line<f32>]) {
    if ABSOLUTE_POS < input.len() {
        let x = input[ABSOLUTE_POS];
        output[ABSOLUTE_POS] = x * ((x * core::f32::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5;
    }
}

fn gelu_on(client: &ComputeClient) -> Result<Measurement> {
    let pattern = Pattern::new(1, |x| x);
    let (input, mut output) = (pattern.upload(client, GELU_LEN)?, client.empty(GELU_LEN)?);
    let cost = cost(client, || {
        gelu::launch(client, Grid::linear(GELU_LEN / 4), input.lines(4), output.lines_mut(4))
    })?;
    spot_check(client, &output, |index, y| y == host_gelu(pattern.at(index)))?;
    Ok(cost)
}

/// Two reads of shared memory for each product: about the worst case for the checker.
#[cube(launch)]
fn matmul(a: &[f32], b: &[f32], c: &mut [f32], side: usize) {
    let (x, y) = (UNIT_POS as usize % TILE, UNIT_POS as usize / TILE);
    let (row, column) = (CUBE_POS / (side / TILE) * TILE + y, CUBE_POS % (side / TILE) * TILE + x);
    let mut a_tile = SharedMemory::<f32>::new(TILE * TILE);
    let mut b_tile = SharedMemory::<f32>::new(TILE * TILE);
    let mut sum = 0.0;
    for step in 0..side / TILE {
        a_tile[y * TILE + x] = a[row * side + step * TILE + x];
        b_tile[y * TILE + x] = b[(step * TILE + y) * side + column];
        sync_cube();
        for k in 0..TILE {
            sum += a_tile[y * TILE + k] * b_tile[k * TILE + x];
        }
        sync_cube();
    }
    c[row * side + column] = sum;
}

fn matmul_on(client: &ComputeClient) -> Result<Measurement> {
    const SIDE: usize = 512;
    let [a, b] = [1, 2].map(|seed| Pattern::new(seed, f32::round));
    let (left, right) = (a.upload(client, SIDE * SIDE)?, b.upload(client, SIDE * SIDE)?);
    let mut product = client.empty(SIDE * SIDE)?;
    let cost = cost(client, || {
        matmul::launch(client, cubes_of_256(SIDE * SIDE / 256), &left, &right, &mut product, SIDE)
    })?;
    spot_check(client, &product, |at, value| {
        value == (0..SIDE).map(|k| a.at(at / SIDE * SIDE + k) * b.at(k * SIDE + at % SIDE)).sum()
    })?;
    Ok(cost)
}

/// Its cubes learn of each other, so on the checker they take turns from the fence on.
#[cube(launch)]
fn sum(input: &[u32], partials: &mut [u32], finished: &[Atomic<u32>], total: &mut [u32]) {
    let mut sums = SharedMemory::<u32>::new(256);
    let (unit, mut own) = (UNIT_POS as usize, 0);
    for step in 0..16 {
        own += input[(CUBE_POS * 16 + step) * 256 + unit];
    }
    sums[unit] = own;
    let mut half = 128;
    while half > 0 {
        sync_cube();
        if unit < half {
            sums[unit] += sums[unit + half];
        }
        half /= 2;
    }
    if unit == 0 {
        partials[CUBE_POS] = sums[0];
        fence();
        if (finished[0].fetch_add(1) + 1) % CUBE_COUNT_X == 0 {
            fence();
            total[0] = partials.iter().sum();
        }
    }
}

fn sum_on(client: &ComputeClient) -> Result<Measurement> {
    const CUBES: usize = 1 << 12;
    let pattern = Pattern::new(1, |x| (x.abs() * 10.0) as u32);
    let (input, mut partials) = (pattern.upload(client, CUBES << 12)?, client.empty(CUBES)?);
    let (mut finished, mut total) = (client.zeros(1)?, client.empty(1)?);
    let cost = cost(client, || {
        sum::launch(client, cubes_of_256(CUBES), &input, &mut partials, &mut finished, &mut total)
    })?;
    let expected: u32 = (0..CUBES << 12).map(|index| pattern.at(index)).sum();
    ensure(client.download(&total)? == [expected], "the sum")?;
    Ok(cost)
}

#[cube(launch)]
fn fill(output: &mut [f32], flip: usize) {
    output[ABSOLUTE_POS ^ flip] = 2.0;
}

/// The checker's memory should follow what a launch touches, and not what it is given. With a
/// `flip`, consecutive units do not write consecutive elements, and each element needs its shadow.
fn fill_on(client: &ComputeClient, mebibytes: usize, flip: usize) -> Result<Measurement> {
    let (len, mut output) = (mebibytes << 18, client.empty(512 << 18)?);
    let cost = cost(client, || fill::launch(client, cubes_of_256(len / 256), &mut output, flip))?;
    spot_check(client, output.slice(..len), |_, value| value == 2.0)?;
    Ok(cost)
}
