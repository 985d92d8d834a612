//! Generated code, committed so that a review shows what a change does to it.
//!
//! `INSTA_UPDATE=always cargo test --test language snapshots` records it again.

#![cfg(all(feature = "cuda", feature = "wgpu"))]

use cubecl::Inspector;
use cubecl::prelude::*;

#[cube]
fn gelu<F: Float>(x: Line<F>) -> Line<F> {
    x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

#[cube(launch)]
fn gelu_array<F: Float>(input: &[Line<F>], output: &mut [Line<F>]) {
    if ABSOLUTE_POS < input.len() {
        output[ABSOLUTE_POS] = gelu(input[ABSOLUTE_POS]);
    }
}

#[cube(launch)]
fn cube_sum(input: &[f32], output: &mut [f32]) {
    let unit = UNIT_POS as usize;
    let mut total = 0.0;
    for index in (unit..input.len()).step_by(CUBE_DIM as usize) {
        total += input[index];
    }
    let mut partials = SharedMemory::<f32>::new(CUBE_DIM as usize);
    partials[unit] = total;
    sync_cube();
    if unit == 0 {
        output[0] = partials.iter().sum();
    }
}

fn record(launch: impl Fn(&ComputeClient, &Buffer<f32>, &mut Buffer<f32>) -> cubecl::Result<()>) {
    for (target, extension) in [("cuda:sm_90", "cu"), ("wgsl", "wgsl")] {
        let inspector = Inspector::new(target).unwrap();
        let client = inspector.client();
        launch(client, &client.empty(4).unwrap(), &mut client.empty(4).unwrap()).unwrap();
        let kernel = inspector.kernels().remove(0);
        insta::assert_snapshot!(format!("{}.{extension}", kernel.name), kernel.source);
        if extension == "cu" {
            insta::assert_snapshot!(format!("{}.ir", kernel.name), kernel.ir);
        }
    }
}

#[test]
fn an_elementwise_kernel() {
    record(|client, input, output| {
        gelu_array::launch(client, Grid::linear(1), input.lines(4), output.lines_mut(4))
    });
}

#[test]
fn a_kernel_with_loops_and_a_barrier() {
    record(|client, input, output| cube_sum::launch(client, Grid::linear(1), input, output));
}

#[cube(launch)]
fn dot_with_reverse(input: &[f32], output: &mut [f32]) {
    output[0] = input.iter().copied().zip(input[1..].iter().rev()).map(|(x, y)| x * y).sum();
}

#[test]
fn iterators_leave_a_loop_with_one_exit() {
    record(|client, input, output| {
        dot_with_reverse::launch(client, Grid::linear(1), input, output)
    });
}
