//! Trains a small network to tell three spirals apart, and draws its decision boundary.
//!
//! `cargo run --example classifier -- [boundary.png]`

use std::error::Error;
use std::f32::consts::TAU;

use cubecl::random::Generator;
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Result};
use image::imageops::{FilterType, resize};
use image::{ImageFormat, Rgb, Rgb32FImage, RgbImage};

const COLOURS: [[f32; 3]; 3] = [[0.0, 114.0, 178.0], [230.0, 159.0, 0.0], [0.0, 158.0, 115.0]];
const CLASSES: usize = COLOURS.len();
const POINTS: usize = 120;
const WIDTHS: [usize; 4] = [2, 16, 16, CLASSES];
const STEPS: i32 = 100;
/// The picture shows coordinates from minus this to this.
const REACH: f32 = 2.4;

/// Noisy points of `[POINTS, 2]`, and their classes, of `[POINTS, 1]`.
fn spirals(client: &ComputeClient, generator: &mut Generator) -> Result<(Tensor, Tensor)> {
    let index = Tensor::arange(client, DType::U32, 0..POINTS as i64)?.unsqueeze(1)?;
    let classes = index.div(POINTS / CLASSES)?;
    let progress = index.cast(DType::F32)?.div(POINTS / CLASSES)?.sub(classes.cast(DType::F32)?)?;
    let radius = progress.mul(2.0)?.add(0.2)?;
    let angle = classes.cast(DType::F32)?.mul(TAU / CLASSES as f32)?.add(progress.mul(4.5)?)?;
    let points = Tensor::cat(&[&angle.cos()?, &angle.sin()?], 1)?.mul(radius)?;
    let noise = Tensor::normal(client, generator, DType::F32, points.shape(), 0.0, 0.07)?;
    Ok((points.add(noise)?, classes))
}

/// A variable, with the running averages that the Adam optimiser keeps for it.
struct Parameter {
    value: Tensor,
    mean: Tensor,
    square: Tensor,
}

impl Parameter {
    fn new(value: Tensor) -> Result<Self> {
        let zeros = Tensor::zeros(value.client(), value.dtype(), value.shape())?;
        Ok(Self { value: value.with_grad()?, mean: zeros.clone(), square: zeros })
    }

    fn update(&mut self, gradient: Tensor, step: i32) -> Result<()> {
        self.mean = self.mean.mul(0.9)?.add(gradient.mul(0.1)?)?;
        self.square = self.square.mul(0.99)?.add(gradient.mul(&gradient)?.mul(0.01)?)?;
        let rate = 0.04 * (1.0 - 0.99f64.powi(step)).sqrt() / (1.0 - 0.9f64.powi(step));
        let change = self.mean.mul(rate)?.div(self.square.sqrt()?.add(1e-8)?)?;
        self.value = self.value.sub(change)?.with_grad()?;
        Ok(())
    }
}

/// The weight and the bias of each layer.
struct Network(Vec<[Parameter; 2]>);

impl Network {
    fn new(client: &ComputeClient, generator: &mut Generator) -> Result<Self> {
        let layer = |&[inputs, outputs]: &[usize; 2]| {
            let deviation = (inputs as f64).sqrt().recip();
            let mut random = |shape: &[usize]| {
                Parameter::new(Tensor::normal(
                    client,
                    generator,
                    DType::F32,
                    shape,
                    0.0,
                    deviation,
                )?)
            };
            Ok([random(&[outputs, inputs])?, random(&[outputs])?])
        };
        WIDTHS.array_windows().map(layer).collect::<Result<_>>().map(Self)
    }

    /// Each point's score for each class.
    fn scores(&self, points: &Tensor) -> Result<Tensor> {
        self.0.iter().enumerate().try_fold(points.clone(), |x, (index, [weight, bias])| {
            let x = if index == 0 { x } else { x.tanh()? };
            x.linear(&weight.value, Some(&bias.value))
        })
    }

    /// Gives the share of the points that it got right in the last step.
    fn train(&mut self, points: &Tensor, classes: &Tensor) -> Result<f32> {
        let mut accuracy = 0.0;
        for step in 1..=STEPS {
            let scores = self.scores(points)?;
            let loss = scores.log_softmax(1)?.gather(1, classes)?.mean()?.neg()?;
            let gradients = loss.backward()?;
            for parameter in self.0.as_flattened_mut() {
                parameter.update(gradients.get(&parameter.value)?, step)?;
            }
            if step == 1 || step % 10 == 0 {
                accuracy = scores.argmax_axis(1)?.equal(classes)?.mean()?.item()?;
                let (loss, percent) = (loss.item::<f32>()?, accuracy * 100.0);
                println!("step {step:3} of {STEPS}: loss {loss:.4}, {percent:5.1}% right");
            }
        }
        Ok(accuracy)
    }
}

/// The points over the class that the network predicts, which is paler where it is unsure.
fn draw(network: &Network, points: &Tensor, classes: &Tensor) -> Result<RgbImage> {
    const SAMPLES: usize = 64;
    const PIXELS: u32 = 512;

    let steps = Tensor::arange(points.client(), DType::F32, 0..SAMPLES as i64)?;
    let xs = steps.add(0.5)?.mul(2.0 * REACH / SAMPLES as f32)?.sub(REACH)?;
    let xs = xs.unsqueeze(1)?.broadcast(&[SAMPLES, SAMPLES, 1])?;
    let grid = Tensor::cat(&[&xs, &xs.transpose(0, 1)?.neg()?], 2)?;
    let chances = network.scores(&grid)?.softmax(2)?.download::<f32>()?;
    let chances = Rgb32FImage::from_raw(SAMPLES as u32, SAMPLES as u32, chances);
    let chances = chances.expect("there are three classes");
    let chances = resize(&chances, PIXELS, PIXELS, FilterType::Triangle);

    let shade = |class: usize, strength: f32| {
        Rgb(COLOURS[class].map(|level| (255.0 - (255.0 - level) * strength) as u8))
    };
    let mut picture = RgbImage::from_fn(PIXELS, PIXELS, |x, y| {
        let chances = chances[(x, y)].0;
        let class =
            (0..CLASSES).fold(0, |best, it| if chances[it] > chances[best] { it } else { best });
        shade(class, 0.35 * chances[class])
    });
    let to_pixel = |coordinate: f32| ((coordinate / REACH + 1.0) * PIXELS as f32 / 2.0) as i32;
    for (point, class) in points.download::<f32>()?.chunks(2).zip(classes.download::<u32>()?) {
        let square = (-4..=4).flat_map(|dx| (-4..=4).map(move |dy| (dx, dy)));
        for (dx, dy) in square.filter(|(dx, dy)| dx * dx + dy * dy <= 18) {
            let (x, y) = (to_pixel(point[0]) + dx, to_pixel(-point[1]) + dy);
            if let Some(pixel) = picture.get_pixel_mut_checked(x as u32, y as u32) {
                *pixel = shade(class as usize, 1.0);
            }
        }
    }
    Ok(picture)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or("boundary.png".into());
    let (client, generator) = (cubecl::default_client()?, &mut Generator::new(1));
    println!("Training on {}", client.info());

    let (points, classes) = spirals(&client, generator)?;
    let mut network = Network::new(&client, generator)?;
    let accuracy = network.train(&points, &classes)?;
    assert!(accuracy > 0.95, "the network did not learn the spirals");

    let saved = draw(&network, &points, &classes)?.save_with_format(&path, ImageFormat::Png);
    saved.map_err(|error| format!("cannot write {path}: {error}"))?;
    println!("Wrote {path}");
    Ok(())
}
