//! Times the encoder in `f16` with random weights, and says where the time goes.
//!
//! `encoder [--save FOLDER] [SENTENCESxTOKENS]...` saves its weights, inputs, outputs and times in
//! the folder, for `against_pytorch.py` to check against PyTorch.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cubecl::matmul::Matmul;
use cubecl::random::Generator;
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Recording, Result, TensorHandle, Timings, f16};
use minilm::{Config, Encoder};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

const CONFIG: Config = Config::MINILM_L6;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut arguments, mut folder, mut sizes) = (std::env::args().skip(1), None, Vec::new());
    while let Some(argument) = arguments.next() {
        match (argument.as_str(), argument.split_once('x')) {
            ("--bench", _) => {}
            ("--save", _) => folder = Some(arguments.next().ok_or("`--save` needs a folder")?),
            (_, Some((sentences, tokens))) => sizes.push([sentences.parse()?, tokens.parse()?]),
            _ => Err(format!("`{argument}` is not a size such as 64x128"))?,
        }
    }
    if sizes.is_empty() {
        sizes = vec![[1, 32], [64, 128]];
    }

    let client = cubecl::default_client()?;
    println!("{}", client.info());
    let (mut generator, mut saved) = (Generator::new(0), Vec::new());
    let encoder = Encoder::new(&CONFIG, &mut |name, shape| {
        // This spread makes attention uneven enough that a fault in it shows in the output.
        let mean = if name.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 };
        let weight = Tensor::normal(&client, &mut generator, DType::F16, shape, mean, 0.05)?;
        saved.push((name.to_owned(), weight.clone()));
        Ok(weight)
    })?;
    let mut rows = Vec::new();
    for size in sizes {
        let name = format!("{}x{}", size[0], size[1]);
        let (hidden, row) = measure(&client, &encoder, &name, size)?;
        saved.push((name, hidden));
        rows.push(row);
    }
    folder.map_or(Ok(()), |folder| save(&PathBuf::from(folder), &saved, rows))
}

/// The encoder's output, and its input and times.
fn measure(
    client: &ComputeClient,
    encoder: &Encoder,
    name: &str,
    size: [usize; 2],
) -> Result<(Tensor, Value), Box<dyn Error>> {
    let ids =
        Vec::from_iter((0..size[0] * size[1]).map(|at| (at * 7919 % CONFIG.vocab_size) as u32));
    let tokens = Tensor::upload(client, &ids, &size)?;
    let is_padding = Tensor::upload(client, &vec![false; ids.len()], &size)?;
    let hidden = encoder.forward(&tokens, &is_padding)?;
    let (expected, mut replayed) = (hidden.download::<f16>()?, hidden.clone());
    let recording = client.record(|client| {
        replayed = encoder.forward(&tokens.to_client(client)?, &is_padding)?;
        Ok(())
    })?;

    let samples = if client.info().is_gpu { 100 } else { 1 };
    let eager = latency(client, samples, || encoder.forward(&tokens, &is_padding).map(drop))?;
    let recorded = latency(client, samples, || recording.replay())?;
    if !expected.iter().all(|value| value.is_finite()) || replayed.download::<f16>()? != expected {
        Err(format!("the output of {name} is not finite, or differs between runs"))?;
    }
    let launches = recording.len();
    println!("\n{name}: {eager:.0} us, or {recorded:.0} us when recorded; {launches} launches");

    let mut steps = Vec::<(&str, u32, f64)>::new();
    encoder.observe(&tokens, &is_padding, &mut |name, step| {
        match steps.iter_mut().find(|known| known.0 == name) {
            Some((_, count, _)) => *count += 1,
            None => {
                let run = || step()?.handle().map(drop);
                steps.push((name, 1, device_time(client, &recording, samples.min(20), run)?));
            }
        }
        step()
    })?;
    let total: f64 = steps.iter().map(|&(_, count, time)| f64::from(count) * time).sum();
    println!("{:16}{:>6}{:>10}{:>7}  plan", "step", "calls", "us each", "share");
    for (step, count, time) in steps {
        let (share, plan) = (100.0 * f64::from(count) * time / total, plan(client, step, size)?);
        println!("{step:16}{count:6}{time:10.1}{share:6.0}%  {plan}");
    }
    let row =
        json!({"name": name, "size": size, "tokens": ids, "eager": eager, "recorded": recorded});
    Ok((hidden, row))
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// The median time on the host's clock from the call until the device is done.
fn latency(client: &ComputeClient, samples: usize, work: impl Fn() -> Result<()>) -> Result<f64> {
    let sample = |_| {
        let start = Instant::now();
        work().and_then(|()| client.sync()).map(|()| start.elapsed())
    };
    Ok(microseconds((0..samples).map(sample).collect::<Result<Timings>>()?.median()))
}

/// The mean time of `work` on the device. `delay` goes first, so that the host is ahead.
fn device_time(
    client: &ComputeClient,
    delay: &Recording,
    calls: usize,
    work: impl Fn() -> Result<()>,
) -> Result<f64> {
    (1..calls).try_for_each(|_| delay.replay())?;
    let time = client.profile(|| (0..calls).try_for_each(|_| work()))?;
    Ok(microseconds(time) / calls as f64)
}

/// The plan of a step's product, from tensors that are laid out as the encoder's.
fn plan(client: &ComputeClient, step: &str, [sentences, tokens]: [usize; 2]) -> Result<String> {
    let Config {
        hidden_size: width, intermediate_size: middle, num_attention_heads: heads, ..
    } = CONFIG;
    let empty = |shape: &[usize]| TensorHandle::empty(client, DType::F16, shape);
    let linear = |inputs, outputs| {
        let columns = empty(&[outputs, inputs])?.transpose(0, 1)?;
        let rows = sentences * tokens;
        Result::<_>::Ok([empty(&[rows, inputs])?, columns, empty(&[rows, outputs])?])
    };
    let by_head = |parts| {
        let all = empty(&[sentences, tokens, parts * heads, width / heads])?;
        all.slice(2, ..heads)?.transpose(1, 2)
    };
    let scores = empty(&[sentences, heads, tokens, tokens])?;
    let [a, b, output] = match step {
        "projection" => linear(width, 3 * width)?,
        "scores" => [by_head(3)?, by_head(3)?.transpose(2, 3)?, scores],
        "context" => [scores, by_head(3)?, by_head(1)?],
        "merge" => linear(width, width)?,
        "widen and gelu" => linear(width, middle)?,
        "narrow" => linear(middle, width)?,
        _ => return Ok(String::new()),
    };
    Ok(Matmul::new(&a, &b).plans(&output)?.first().map(ToString::to_string).unwrap_or_default())
}

fn save(
    folder: &Path,
    tensors: &[(String, Tensor)],
    rows: Vec<Value>,
) -> Result<(), Box<dyn Error>> {
    let values = tensors.iter().map(|(_, tensor)| tensor.download::<f16>());
    let (values, mut views) = (values.collect::<Result<Vec<_>>>()?, Vec::new());
    for ((name, tensor), values) in tensors.iter().zip(&values) {
        let view = TensorView::new(Dtype::F16, tensor.shape().into(), bytemuck::cast_slice(values));
        views.push((name, view.map_err(|error| error.to_string())?));
    }
    let bytes = safetensors::serialize(views, None).map_err(|error| error.to_string())?;
    std::fs::write(folder.join("tensors.safetensors"), bytes)?;
    let report = json!({"config": CONFIG, "rows": rows});
    Ok(std::fs::write(folder.join("report.json"), report.to_string())?)
}
