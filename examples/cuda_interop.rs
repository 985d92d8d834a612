//! Runs a kernel on an application's own CUDA stream and memory, and lends the result back.

use cubecl::cuda::cudarc::driver::CudaContext;
use cubecl::prelude::*;

#[cube(launch)]
fn square(input: &[f32], output: &mut [f32]) {
    if ABSOLUTE_POS < input.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS] * input[ABSOLUTE_POS];
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // cudarc panics where there is no driver, and this says what is missing.
    cubecl::client("cuda")?;

    // What the application already has.
    let stream = CudaContext::new(0)?.new_stream()?;
    let theirs = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0])?;

    let client = cubecl::cuda::adopt(stream)?;
    let input = cubecl::cuda::adopt_slice(&client, theirs)?;
    let mut output = client.empty::<f32>(input.len())?;
    square::launch(&client, Grid::linear(input.len()), &input, &mut output)?;

    // cudarc reads CubeCL's buffer where it is, after the kernel.
    let squares =
        cubecl::cuda::with_view(&client, &output, |stream, view| stream.clone_dtoh(&view))??;
    client.sync()?;
    println!("{}: {squares:?}", client.info());
    assert_eq!(squares, [1.0, 4.0, 9.0, 16.0]);
    Ok(())
}
