//! BERT's encoder, for inference.
//!
//! It is written on tensors. Where a product can do more in its own kernel than `Tensor::matmul`
//! asks of it, the code steps down to the tensors' handles and `Matmul`.

use cubecl::matmul::Matmul;
use cubecl::prelude::*;
use cubecl::std::FloatUnary;
use cubecl::tensor::Tensor;
use cubecl::{Error, Result};

use crate::Config;

/// Gives the weight that PyTorch's `BertModel` has under a name, which must have a shape.
pub type Weights<'a> = dyn FnMut(&str, &[usize]) -> crate::Result<Tensor> + 'a;

/// Queues one step of the encoder, and gives its result. It can be called any number of times.
pub type Step<'a> = dyn Fn() -> Result<Tensor> + 'a;

type Observer<'a> = dyn FnMut(&'static str, &Step<'_>) -> Result<Tensor> + 'a;

/// The score of padding. Its exponential is 0, and it leaves room below it in `f16`.
const IGNORED: f32 = -30000.0;

/// The weights of an encoder, on a device.
pub struct Encoder {
    words: Tensor,
    /// With the embedding of the first sentence's type added.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Encoder {
    /// An encoder that computes in the weights' type, on their device.
    pub fn new(config: &Config, weights: &mut Weights<'_>) -> crate::Result<Self> {
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        if width == 0 || !width.is_multiple_of(heads) {
            let message = format!("{heads} heads cannot share a hidden size of {width}");
            return Err(Error::invalid_argument("config", message).into());
        }
        let mut table = |name, rows| weights(&format!("embeddings.{name}.weight"), &[rows, width]);
        let words = table("word_embeddings", config.vocab_size)?;
        let positions = table("position_embeddings", config.max_position_embeddings)?;
        let types = table("token_type_embeddings", config.type_vocab_size)?;
        let positions = positions.add(types.slice(0, ..1)?)?;
        let norm = Norm::new(config, weights, "embeddings")?;
        let layers = (0..config.num_hidden_layers).map(|index| Layer::new(config, weights, index));
        Ok(Self { words, positions, norm, layers: layers.collect::<crate::Result<_>>()? })
    }

    /// The last layer's `[sentences, tokens, hidden_size]`, on the stream of `tokens`. Both arguments
    /// are `[sentences, tokens]`: integers, and `bool`s that are true for padding.
    pub fn forward(&self, tokens: &Tensor, is_padding: &Tensor) -> Result<Tensor> {
        self.observe(tokens, is_padding, &mut |_, step| step())
    }

    /// As [`Encoder::forward`], but each step is handed to `run` with its name, to time or inspect.
    pub fn observe(
        &self,
        tokens: &Tensor,
        is_padding: &Tensor,
        run: &mut Observer<'_>,
    ) -> Result<Tensor> {
        let (client, shape) = (tokens.client(), [tokens.size(0)?, 1, 1, tokens.size(1)?]);
        let mask = run("mask", &|| {
            let zeros = Tensor::zeros(client, self.words.dtype(), tokens.shape())?;
            zeros.mask_fill(is_padding, IGNORED)?.reshape(&shape)
        })?;
        let mut x = run("embeddings", &|| {
            let words = self.words.to_client(client)?.index_select(0, tokens)?;
            self.norm.of_sum(&words, &self.positions.slice(0, ..shape[3])?)
        })?;
        for layer in &self.layers {
            x = layer.forward(&x, &mask, run)?;
        }
        Ok(x)
    }
}

struct Layer {
    heads: usize,
    /// The queries, keys and values, side by side so that one product makes them.
    projection: Linear,
    merge: Linear,
    first_norm: Norm,
    widen: Linear,
    narrow: Linear,
    second_norm: Norm,
}

impl Layer {
    fn new(config: &Config, weights: &mut Weights<'_>, index: usize) -> crate::Result<Self> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let (width, middle) = (config.hidden_size, config.intermediate_size);
        let mut linear = |part, shape| Linear::new(weights, &name(part), shape);
        let parts = [
            linear("attention.self.query", [width, width])?,
            linear("attention.self.key", [width, width])?,
            linear("attention.self.value", [width, width])?,
        ];
        let projection = Linear {
            weight: Tensor::cat(&parts.each_ref().map(|part| &part.weight), 0)?,
            bias: Tensor::cat(&parts.each_ref().map(|part| &part.bias), 0)?,
        };
        Ok(Self {
            heads: config.num_attention_heads,
            projection,
            merge: linear("attention.output.dense", [width, width])?,
            widen: linear("intermediate.dense", [middle, width])?,
            narrow: linear("output.dense", [width, middle])?,
            first_norm: Norm::new(config, weights, &name("attention.output"))?,
            second_norm: Norm::new(config, weights, &name("output"))?,
        })
    }

    fn forward(&self, x: &Tensor, mask: &Tensor, run: &mut Observer<'_>) -> Result<Tensor> {
        let projected = run("projection", &|| self.projection.of(x))?;
        let [queries, keys, values] = [0, 1, 2].map(|part| self.by_head(&projected, part));
        let (queries, keys, values) = (queries?, keys?, values?);
        let scores = run("scores", &|| scores(&queries, &keys, mask))?;
        let shares = run("softmax", &|| scores.softmax(3))?;
        let context = run("context", &|| context(&shares, &values))?;
        let merged = run("merge", &|| self.merge.of(&context))?;
        let x = run("add and norm", &|| self.first_norm.of_sum(&merged, x))?;
        let wide = run("widen and gelu", &|| self.widen.gelu_of(&x))?;
        let narrow = run("narrow", &|| self.narrow.of(&wide))?;
        run("add and norm", &|| self.second_norm.of_sum(&narrow, &x))
    }

    /// A third of the projection, viewed as `[sentences, heads, tokens, depth]`.
    fn by_head(&self, projected: &Tensor, third: usize) -> Result<Tensor> {
        let (heads, depth) = (self.heads, projected.size(2)? / (3 * self.heads));
        let all = projected.reshape(&[projected.size(0)?, projected.size(1)?, 3 * heads, depth])?;
        all.slice(2, third * heads..(third + 1) * heads)?.transpose(1, 2)
    }
}

/// `queries × keysᵀ / √depth + mask`, in one kernel.
fn scores(queries: &Tensor, keys: &Tensor, mask: &Tensor) -> Result<Tensor> {
    let (client, columns) = (queries.client(), keys.handle()?.transpose(2, 3)?);
    let scale = (queries.size(3)? as f64).sqrt().recip();
    let product = Matmul::new(queries.handle()?, &columns).alpha(scale).bias(mask.handle()?);
    Ok(Tensor::from_handle(client, product.run(client)?))
}

/// `shares × values`, written with each token's heads side by side so that no copy has to join them.
fn context(shares: &Tensor, values: &Tensor) -> Result<Tensor> {
    let (client, shape) = (shares.client(), values.transpose(1, 2)?);
    let output = TensorHandle::empty(client, values.dtype(), shape.shape())?;
    let product = Matmul::new(shares.handle()?, values.handle()?);
    product.run_into(client, &mut output.transpose(1, 2)?)?;
    Tensor::from_handle(client, output).flatten(2..)
}

#[cube(operation(Gelu: FloatUnary), fused_math)]
fn gelu<F: Float>(x: Line<F>) -> Line<F> {
    x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

struct Linear {
    weight: Tensor,
    bias: Tensor,
}

impl Linear {
    fn new(weights: &mut Weights<'_>, name: &str, shape: [usize; 2]) -> crate::Result<Self> {
        let weight = weights(&format!("{name}.weight"), &shape)?;
        Ok(Self { weight, bias: weights(&format!("{name}.bias"), &shape[..1])? })
    }

    fn of(&self, x: &Tensor) -> Result<Tensor> {
        x.linear(&self.weight, Some(&self.bias))
    }

    fn gelu_of(&self, x: &Tensor) -> Result<Tensor> {
        let (client, columns) = (x.client(), self.weight.handle()?.transpose(0, 1)?);
        let product = Matmul::new(x.handle()?, &columns).bias(self.bias.handle()?).epilogue(Gelu);
        Ok(Tensor::from_handle(client, product.run(client)?))
    }
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
    epsilon: f64,
}

impl Norm {
    fn new(config: &Config, weights: &mut Weights<'_>, name: &str) -> crate::Result<Self> {
        let mut vector = |part| weights(&format!("{name}.LayerNorm.{part}"), &[config.hidden_size]);
        Ok(Self {
            weight: vector("weight")?,
            bias: vector("bias")?,
            epsilon: config.layer_norm_eps,
        })
    }

    fn of_sum(&self, x: &Tensor, y: &Tensor) -> Result<Tensor> {
        x.add(y)?.layer_norm(Some(&self.weight), Some(&self.bias), self.epsilon)
    }
}
