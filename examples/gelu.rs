//! Runs GELU on the best device, four elements to a unit, and checks the result on the host.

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

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let values = [-1.0f32, 0.0, 1.0, 5.0];
    let input = client.upload(&values)?;
    let mut output = client.zeros::<f32>(input.len())?;
    let grid = Grid::linear(input.len() / 4);
    gelu_array::launch::<f32>(&client, grid, input.lines(4), output.lines_mut(4))?;
    let results = client.download(&output)?;
    println!("On {}:\ngelu({values:?}) = {results:?}", client.info());

    // `gelu` is an ordinary function too.
    let expected = gelu(Line::from(values));
    for (lane, result) in results.iter().enumerate() {
        assert!((result - expected[lane]).abs() < 1e-6, "the host gives {expected:?}");
    }
    println!("The host agrees.");
    Ok(())
}
