//! The matrix units and what feeds them, on every device that has them or poses as one that does.
//! On a card, these tests hold the emulation to the hardware.

mod assembler;
mod cooperative;
mod faults;
mod fp8;
mod pairs;
mod products;
mod rings;
mod transfers;

use cubecl::prelude::*;
use cubecl::{BackendKind, Feature, Result};

/// Runs a test on each device with a feature. The CPU devices also pose as an H100.
#[track_caller]
fn each_device_with(feature: Feature, mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    let mut names = Vec::new();
    for client in common::clients() {
        let id = &client.info().id;
        match client.info().backend {
            BackendKind::Cpu if !id.contains(':') => names.push(format!("{id}:hopper")),
            BackendKind::Wgpu if !id.contains(',') => names.push(format!("{id},cmma")),
            _ => {}
        }
        names.push(id.clone());
    }
    names.retain(|name| cubecl::client(name).unwrap().info().supports(feature));
    if names.is_empty() {
        common::note(format_args!("not tested: no device has {feature:?}"));
    }
    common::on_devices(&Vec::from_iter(names.iter().map(String::as_str)), &mut test);
}

fn one_cube(units: u32) -> Grid {
    Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(units))
}

/// Whole numbers from -3 to 3 without a short period, whose products sum exactly in any type.
fn small_numbers(len: usize, seed: u32) -> Vec<f32> {
    let hash = |at: u32| (at + seed * 7919).wrapping_mul(0x9e37_79b9).rotate_left(13);
    (0..len as u32)
        .map(|at| (hash(at).wrapping_mul(0x85eb_ca6b) >> 8) % 7)
        .map(|x| x as f32 - 3.0)
        .collect()
}

/// `a * b`, where the closures give the element at a row and a column.
fn product(
    [m, n, k]: [usize; 3],
    a: impl Fn(usize, usize) -> f32,
    b: impl Fn(usize, usize) -> f32,
) -> Vec<f32> {
    (0..m * n).map(|at| (0..k).map(|depth| a(at / n, depth) * b(depth, at % n)).sum()).collect()
}
