//! A linear layer with its bias and activation fused into the product.

use cubecl::matmul::Matmul;
use cubecl::prelude::*;
use cubecl::std::FloatUnary;

#[cube(operation(Relu: FloatUnary))]
fn relu<F: Float>(x: Line<F>) -> Line<F> {
    x.max(0.0)
}

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let input = TensorHandle::upload(&client, &[1f32, 2.0, 3.0, -1.0, 0.0, 1.0], &[2, 3])?;
    // Each row holds the weights of one output, so the product takes a transposed view.
    let weights = TensorHandle::upload(&client, &[1f32, 1.0, 1.0, 1.0, 0.0, -1.0], &[2, 3])?;
    let bias = TensorHandle::upload(&client, &[0.5f32, 1.0], &[2])?;

    let weights = weights.transpose(0, 1)?;
    let layer = Matmul::new(&input, &weights).bias(&bias).epilogue(Relu);
    let output = layer.run(&client)?;

    let values = client.download(output.as_slice::<f32>()?)?;
    assert_eq!(values, [6.5, 0.0, 0.5, 0.0]);
    println!("{values:?} on {}, with {}", client.info(), layer.plans(&output)?[0]);
    Ok(())
}
