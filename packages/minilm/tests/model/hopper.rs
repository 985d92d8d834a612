//! The kernels that the encoder gets in `f16` on an H100, without one.

use cubecl::random::Generator;
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Inspector};
use minilm::{Config, Encoder, Result};

/// The output of one layer with random weights, for sentences whose last tokens are padding.
fn hidden(
    client: &ComputeClient,
    dtype: DType,
    config: Config,
    size: [usize; 2],
) -> Result<Tensor> {
    let config =
        Config { num_hidden_layers: 1, vocab_size: 50, max_position_embeddings: 128, ..config };
    let (mut generator, spread) = (Generator::new(1), (config.hidden_size as f64).sqrt().recip());
    let encoder = Encoder::new(&config, &mut |name, shape| {
        let mean = if name.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 };
        Ok(Tensor::normal(client, &mut generator, DType::F32, shape, mean, spread)?.cast(dtype)?)
    })?;
    let slots = 0..size[0] * size[1];
    let tokens = Vec::from_iter(slots.clone().map(|at| (at * 7 % 50) as u32));
    let is_padding = Vec::from_iter(slots.map(|at| at % size[1] + 3 * (at / size[1]) >= size[1]));
    let tokens = Tensor::upload(client, &tokens, &size)?;
    Ok(encoder.forward(&tokens, &Tensor::upload(client, &is_padding, &size)?)?)
}

#[test]
fn they_pass_the_checker_and_agree_with_f32() -> Result<()> {
    let narrow = Config {
        hidden_size: 64,
        num_attention_heads: 2,
        intermediate_size: 128,
        ..Config::MINILM_L6
    };
    for size in [[1, 32], [2, 128], [3, 13]] {
        let values = |device, dtype| -> Result<Vec<f32>> {
            Ok(hidden(&cubecl::client(device)?, dtype, narrow, size)?
                .cast(DType::F32)?
                .download()?)
        };
        let (got, expected) = (values("cpu-check:hopper", DType::F16)?, values("cpu", DType::F32)?);
        let is_close = |(got, expected): (&f32, &f32)| (got - expected).abs() < 0.02;
        assert!(got.len() == expected.len() && got.iter().zip(&expected).all(is_close), "{size:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn they_are_compiled_at_the_benchmarks_sizes() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    for size in [[1, 32], [64, 128]] {
        hidden(inspector.client(), DType::F16, Config::MINILM_L6, size)?;
    }
    assert!(inspector.kernels().iter().any(|kernel| kernel.source.contains("wgmma")));
    assert!(inspector.compile()?.iter().all(|cubin| cubin.starts_with(b"\x7fELF")));
    Ok(())
}
