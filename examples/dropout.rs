//! Dropout that keeps no mask: the backward pass makes the same random numbers again.

use cubecl::prelude::*;
use cubecl::random::{Generator, Philox, random_normal};
use cubecl::std::layout::{View, ViewMut};
use cubecl::std::{Elementwise, download, full};

#[cube(launch)]
fn drop_elements(
    input: View<'_, f32>,
    mut output: ViewMut<'_, f32>,
    start: usize,
    philox: Philox,
    p: f32,
) {
    if ABSOLUTE_POS < output.len() {
        // A block has four values. Lines are that wide, but for the last few elements.
        let first = start + ABSOLUTE_POS * output.line_size();
        let block = philox.uniform(first / 4);
        let chances =
            if output.line_size() == 4 { block } else { Line::splat(block[first % 4], 1) };
        let kept = input.read(ABSOLUTE_POS) / (1.0 - p);
        output.write(
            ABSOLUTE_POS,
            select_many(chances.less_than(Line::new(p)), Line::new(0.0), kept),
        );
    }
}

fn dropout(
    client: &ComputeClient,
    input: &TensorHandle,
    philox: Philox,
    p: f32,
) -> cubecl::Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, DType::F32, input.shape())?;
    Elementwise::new().in_order(true).line_width(4).run(client, &[input], &mut output, |pass| {
        let (input, output) = (pass.inputs[0].view(), pass.output.view_mut());
        drop_elements::launch(client, pass.grid, input, output, pass.start, philox, p)
    })?;
    Ok(output)
}

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let mut generator = Generator::new(42);
    let input = random_normal(&client, &mut generator, DType::F32, &[101, 333], 0.0, 1.0)?;

    let philox = generator.reserve(input.len().div_ceil(4));
    let output = download::<f32>(&client, &dropout(&client, &input, philox, 0.25)?)?;
    let ones = full(&client, DType::F32, input.shape(), 1.0)?;
    let gradient = download::<f32>(&client, &dropout(&client, &ones, philox, 0.25)?)?;

    assert!(output.iter().zip(&gradient).all(|(&y, &slope)| (y == 0.0) == (slope == 0.0)));
    let dropped = output.iter().filter(|&&y| y == 0.0).count();
    println!("output   {:6.2?}\ngradient {:6.2?}", &output[..8], &gradient[..8]);
    println!("dropped {:.1}% of {}", 100.0 * dropped as f64 / output.len() as f64, output.len());
    Ok(())
}
