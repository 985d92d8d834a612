//! The kernels that these tests share.

use cubecl::prelude::*;

#[cube(launch)]
pub fn fill(output: &mut [u32], value: u32) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = value;
    }
}

#[cube(launch)]
pub fn add(input: &[u32], output: &mut [u32], amount: u32) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS] + amount;
    }
}

#[cube(launch)]
pub fn increment(values: &mut [u32]) {
    if ABSOLUTE_POS < values.len() {
        values[ABSOLUTE_POS] += 1;
    }
}

/// Copies, after `rounds` steps of work that the compiler cannot drop.
#[cube(launch)]
pub fn slow_copy(input: &[u32], output: &mut [u32], rounds: u32, mask: u32) {
    let mut noise = ABSOLUTE_POS as u32;
    for _ in 0..rounds {
        noise = (noise ^ (noise >> 7)) * 31 + 7;
    }
    if ABSOLUTE_POS < output.len() {
        let skew = noise & mask;
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS + skew as usize];
    }
}

/// Panics if an index is out of bounds.
#[cube(launch)]
pub fn gather(input: &[u32], indices: &[u32], output: &mut [u32]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = input[indices[ABSOLUTE_POS] as usize];
    }
}

pub fn filled(client: &ComputeClient, len: usize, value: u32) -> cubecl::Result<Buffer<u32>> {
    let mut output = client.empty(len)?;
    fill::launch(client, Grid::linear(len).with_units_per_cube(32), &mut output, value)?;
    Ok(output)
}

pub fn added(
    client: &ComputeClient,
    input: &Buffer<u32>,
    amount: u32,
) -> cubecl::Result<Buffer<u32>> {
    let mut output = client.empty(input.len())?;
    add::launch(client, Grid::linear(input.len()), input, &mut output, amount)?;
    Ok(output)
}

/// The result of reading element `index` of `[10, 20, 30]`.
pub fn looked_up(client: &ComputeClient, index: u32) -> cubecl::Result<Buffer<u32>> {
    let (input, indices) = (client.upload(&[10, 20, 30])?, client.upload(&[index])?);
    let mut output = client.zeros(1)?;
    gather::launch(client, Grid::linear(1), &input, &indices, &mut output)?;
    Ok(output)
}
