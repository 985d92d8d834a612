//! From sentences to embeddings.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use cubecl::ComputeClient;
use cubecl::tensor::Tensor;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokenizers::{Tokenizer, TruncationParams};

use crate::{Config, Encoder, Error, Result, weights};

const CONFIG: &str = "config.json";
const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
const POOLING: &str = "1_Pooling/config.json";
const MODULES: &str = "modules.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

/// The most tokens in a batch, padding included, unless one sentence has more.
const BATCH_TOKENS: usize = 8192;

/// A sentence-transformers model that takes the mean of a BERT encoder's tokens.
pub struct Model {
    client: ComputeClient,
    folder: PathBuf,
    tokenizer: Tokenizer,
    encoder: Encoder,
}

impl Model {
    /// The files of a model's folder that [`Model::load`] reads.
    pub const FILES: [&str; 6] = [CONFIG, SENTENCE_CONFIG, POOLING, MODULES, TOKENIZER, WEIGHTS];

    /// Puts the model in a folder on the client's device.
    pub fn load(client: &ComputeClient, folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG);
        let (config, kind): (Config, Value) = (read_json(&path)?, read_json(&path)?);
        require(&path, &kind, "model_type", json!("bert"))?;
        require(&path, &kind, "hidden_act", json!("gelu"))?;
        if kind.get("position_embedding_type").is_some() {
            require(&path, &kind, "position_embedding_type", json!("absolute"))?;
        }
        require_mean_pooling(folder)?;
        let tokenizer = load_tokenizer(folder, &config)?;
        let encoder = weights::load(client, &config, &folder.join(WEIGHTS))?;
        Ok(Self { client: client.clone(), folder: folder.into(), tokenizer, encoder })
    }

    /// A sentence's tokens, with the marks at both ends. Those past the model's limit are left out.
    pub fn tokens(&self, sentence: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(sentence, true);
        Ok(encoding.map_err(|error| damaged(&self.folder.join(TOKENIZER), error))?.get_ids().into())
    }

    /// A vector of length 1 for each sentence.
    pub fn embed(&self, sentences: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let tokens = sentences.iter().map(|sentence| self.tokens(sentence.as_ref()));
        let tokens = tokens.collect::<Result<Vec<_>>>()?;
        // Longest first, so that a batch's sentences need little padding.
        let mut order = Vec::from_iter(0..tokens.len());
        order.sort_by_key(|&index| std::cmp::Reverse(tokens[index].len()));
        let (mut embeddings, mut rest) = (vec![Vec::new(); tokens.len()], &order[..]);
        while let Some(&longest) = rest.first() {
            let len = tokens[longest].len().max(1);
            let (batch, later) = rest.split_at((BATCH_TOKENS / len).clamp(1, rest.len()));
            let rows =
                self.embed_batch(&Vec::from_iter(batch.iter().map(|&i| &*tokens[i])), len)?;
            for (&index, row) in batch.iter().zip(rows.chunks(rows.len() / batch.len())) {
                embeddings[index] = row.into();
            }
            rest = later;
        }
        if embeddings.iter().flatten().any(|value| !value.is_finite()) {
            return Err(damaged(&self.folder.join(WEIGHTS), "its embeddings are not finite"));
        }
        Ok(embeddings)
    }

    fn embed_batch(&self, batch: &[&[u32]], len: usize) -> cubecl::Result<Vec<f32>> {
        let slots = batch.iter().flat_map(|tokens| (0..len).map(|at| tokens.get(at).copied()));
        let (tokens, is_padding): (Vec<_>, Vec<_>) =
            slots.map(|token| (token.unwrap_or(0), token.is_none())).unzip();
        let tokens = Tensor::upload(&self.client, &tokens, &[batch.len(), len])?;
        let is_padding = Tensor::upload(&self.client, &is_padding, tokens.shape())?;
        let hidden = self.encoder.forward(&tokens, &is_padding)?;
        // The sum points where the mean does.
        let sums = hidden.mask_fill(&is_padding.unsqueeze(2)?, 0.0)?.sum_axis(1)?;
        sums.div(sums.mul(&sums)?.sum_axis(2)?.sqrt()?)?.download()
    }
}

/// The index of each embedding with its cosine to the query's, the closest first.
pub fn rank(query: &[f32], embeddings: &[Vec<f32>]) -> Vec<(usize, f32)> {
    let cosine = |other: &Vec<f32>| query.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    let mut ranking = Vec::from_iter(embeddings.iter().map(cosine).enumerate());
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranking
}

fn load_tokenizer(folder: &Path, config: &Config) -> Result<Tokenizer> {
    let (path, most) = (folder.join(SENTENCE_CONFIG), config.max_position_embeddings);
    let limit = read_json::<Value>(&path)?["max_seq_length"].as_u64().map(|limit| limit as usize);
    let limit = limit.filter(|limit| (3..=most).contains(limit));
    let max_length = limit
        .ok_or_else(|| damaged(&path, format!("`max_seq_length` must be from 3 to {most}")))?;

    let path = folder.join(TOKENIZER);
    let mut tokenizer =
        Tokenizer::from_bytes(read(&path)?).map_err(|error| damaged(&path, error))?;
    let (known, embedded) = (tokenizer.get_vocab_size(true), config.vocab_size);
    if known > embedded {
        return Err(damaged(&path, format!("it has {known} tokens, and the model {embedded}")));
    }
    // The file's own padding and limit are not the ones that sentence-transformers uses.
    let truncation = TruncationParams { max_length, ..Default::default() };
    let outcome = tokenizer.with_padding(None).with_truncation(Some(truncation));
    outcome.map_err(|error| damaged(&path, error))?;
    Ok(tokenizer)
}

/// Other ways to pool, or layers after it, would give other embeddings.
fn require_mean_pooling(folder: &Path) -> Result<()> {
    const MEAN: &str = "pooling_mode_mean_tokens";
    let path = folder.join(POOLING);
    let pooling: Value = read_json(&path)?;
    require(&path, &pooling, MEAN, json!(true))?;
    let keys = pooling.as_object().into_iter().flat_map(|settings| settings.keys());
    for mode in keys.filter(|key| key.starts_with("pooling_mode_") && *key != MEAN) {
        require(&path, &pooling, mode, json!(false))?;
    }
    let path = folder.join(MODULES);
    for module in read_json::<Vec<Value>>(&path)? {
        let name = module["type"].as_str().and_then(|name| name.rsplit('.').next());
        if !matches!(name, Some("Transformer" | "Pooling" | "Normalize")) {
            return Err(damaged(
                &path,
                format!("a module of type {} is not supported", module["type"]),
            ));
        }
    }
    Ok(())
}

fn require(path: &Path, settings: &Value, key: &str, wanted: Value) -> Result<()> {
    match &settings[key] {
        found if *found == wanted => Ok(()),
        found => Err(damaged(path, format!("`{key}` is {found}, and only {wanted} is supported"))),
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&read(path)?).map_err(|error| damaged(path, error))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::File { path: path.into(), cause })
}

pub(crate) fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::Damaged { path: path.into(), cause: cause.to_string() }
}
