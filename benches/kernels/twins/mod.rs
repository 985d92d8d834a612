//! Code as ordinary crates write it, beside the same in plain CUDA C++. Both give the same bits.

mod montgomery;
#[cfg(feature = "cuda")]
mod nvcc;
mod sha256;
#[path = "../../../examples/path_tracer/tracer.rs"]
mod tracer;

use std::fmt::Debug;

use cubecl::BufferElement;
use cubecl::glam::{Vec3, uvec2};
use cubecl::prelude::*;

use crate::harness::{Measurement, Result, Suite, device_time, ensure, seeded, spot_check};

const UNITS: u32 = 256;

/// A kernel `twin(input, output, arguments…)` with a thread for each output.
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
struct Twin<'a> {
    source: &'static str,
    arguments: &'a [&'a [u32]],
}

/// Checks a kernel with the host's function and with its twin, and times both.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn measure<T: BufferElement, U: BufferElement + PartialEq + Debug>(
    client: &ComputeClient,
    twin: &Twin,
    (input, len): (&[T], usize),
    launch: impl Fn(Grid, &Buffer<T>, &mut Buffer<U>) -> cubecl::Result<()>,
    is_right: impl Fn(usize, U) -> bool + Sync,
) -> Result<Measurement> {
    let (input, mut output) = (client.upload(input)?, client.zeros(len)?);
    let grid = Grid::new(CubeCount::new_1d((len as u32).div_ceil(UNITS)), CubeDim::new_1d(UNITS));
    launch(grid, &input, &mut output)?;
    spot_check(client, &output, is_right)?;
    let results = client.download(&output)?;
    let time = device_time(client, || launch(grid, &input, &mut output))?;
    #[cfg(feature = "cuda")]
    if cubecl::cuda::stream(client).is_ok() {
        let (peer, theirs) = nvcc::run::<T, U>(client, twin, &input, len)?;
        ensure(theirs == results, "the twin gives other results")?;
        return Ok(time.beside("CUDA C++", &peer));
    }
    Ok(time)
}

fn montgomery(client: &ComputeClient) -> Result<Measurement> {
    let known = [
        0x8b36_8622_3176_c071,
        0x6e86_21d3_a3a6_db6a,
        0x980e_228c_3445_977f,
        0x0e8b_b5d6_c5b9_0744,
    ];
    ensure(montgomery::chain([3, 0, 0, 0], 5) == known, "the host's product is wrong")?;
    let (len, steps) = (if client.info().is_gpu { 1 << 20 } else { 1 << 10 }, 256);
    let mut random = seeded(1);
    let mut limb = |bits: u32| (random(1 << 31) as u64) << (bits - 31) ^ random(1 << 31) as u64;
    let input = Vec::from_iter((0..len).map(|_| [64, 64, 64, 61].map(&mut limb)));
    measure(
        client,
        &Twin { source: include_str!("montgomery.cu"), arguments: &[&[len as u32], &[steps]] },
        (&input, len),
        |grid, input, output| montgomery::chains::launch(client, grid, input, output, steps),
        |index, value| value == montgomery::chain(input[index], steps),
    )
}

fn sha256(client: &ComputeClient) -> Result<Measurement> {
    let known = [0xf5a5_fd42, 0xd16a_2030, 0x2798_ef6e, 0xd309_979b];
    ensure(sha256::digest(&[[0; 16]]).starts_with(&known), "the host's digest is wrong")?;
    let (len, blocks) = (if client.info().is_gpu { 1 << 21 } else { 1 << 12 }, 4);
    let mut random = seeded(2);
    let input = Vec::from_iter(
        (0..len * blocks).map(|_| [(); 16].map(|()| random(1 << 31) as u32 * 2 + 1)),
    );
    let time = measure(
        client,
        &Twin { source: include_str!("sha256.cu"), arguments: &[&[len as u32], &[blocks as u32]] },
        (&input, len),
        |grid, input, output| sha256::digests::launch(client, grid, input, output, blocks as u32),
        |index, value| value == sha256::digest(&input[index * blocks..][..blocks]),
    )?;
    Ok(time.bytes(size_of_val(&input[..])))
}

fn path_tracer(client: &ComputeClient) -> Result<Measurement> {
    let (size, samples) = (if client.info().is_gpu { uvec2(1920, 1080) } else { uvec2(64, 36) }, 8);
    let (scene, camera) = (tracer::scene(), tracer::camera(size));
    let arguments = [
        &[scene.len() as u32][..],
        &[samples],
        cubecl::bytemuck::cast_slice(std::slice::from_ref(&camera)),
    ];
    // A wgpu driver may round otherwise, and now and then that sends a path elsewhere.
    let is_exact = client.info().backend != cubecl::BackendKind::Wgpu;
    measure(
        client,
        &Twin { source: include_str!("tracer.cu"), arguments: &arguments },
        (&scene, size.element_product() as usize),
        |grid, spheres, sums| {
            tracer::render::launch(client, grid, spheres, camera, 0..samples, sums)
        },
        |pixel, sum: Vec3| {
            let each =
                (0..samples).map(|number| tracer::sample(&scene, camera, pixel as u32, number));
            let expected: Vec3 = each.sum();
            sum == expected || !is_exact && sum.abs_diff_eq(expected, samples as f32 * 0.25)
        },
    )
}

pub fn rows(suite: &mut Suite) {
    suite.row("256-bit Montgomery products", montgomery);
    suite.row("SHA-256 of 256-byte messages", sha256);
    suite.row("path tracer", path_tracer);
}
