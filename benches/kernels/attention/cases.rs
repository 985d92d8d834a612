//! This side of `scripts/check_attention.py`.
//!
//! Each case is a folder. Its file `case` has a line for each option and each tensor, with a name and
//! then any values or the shape. A tensor's elements are in a file of its name, as `f32`. The results
//! are written likewise, or else the file `error`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use cubecl::attention::{Alignment, Attention, Dual, Position, Score};
use cubecl::prelude::*;
use cubecl::std::{cast, download};

use crate::harness::{Result, on_all_cores};

/// Names the folder of cases, which are then run in place of any rows.
pub const FOLDER: &str = "CUBECL_ATTENTION_CASES";

#[cube(launch)]
#[derive(Clone)]
struct SoftCap {
    cap: f32,
}

#[cube]
impl Score for SoftCap {
    fn apply(&self, score: Dual, _at: Position) -> Dual {
        (score / self.cap).tanh() * self.cap
    }
}

pub fn main(folder: &Path) -> ExitCode {
    let run_all = || -> Result<()> {
        let client = cubecl::default_client()?;
        eprintln!("on {}", client.info());
        let cases = fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
        // Most of the time goes to compiling.
        on_all_cores(&cases, |case| {
            if let Err(error) = run(&client, &case.path()) {
                _ = fs::write(case.path().join("error"), error.to_string());
            }
        });
        Ok(())
    };
    ExitCode::from(u8::from(run_all().inspect_err(|error| eprintln!("{error}")).is_err()))
}

fn sizes(text: &str) -> Result<Vec<usize>> {
    text.split_whitespace().map(|word| Ok(word.parse()?)).collect()
}

fn run(client: &ComputeClient, folder: &Path) -> Result<()> {
    let text = fs::read_to_string(folder.join("case"))?;
    let lines: HashMap<_, _> =
        text.lines().map(|it| it.split_once(' ').unwrap_or((it, ""))).collect();
    let dtype = [DType::F16, DType::BF16, DType::F32]
        .into_iter()
        .find(|dtype| lines.get("type") == Some(&dtype.to_string().as_str()))
        .ok_or("it needs a type")?;
    let optional = |name: &str, dtype| -> Result<Option<TensorHandle>> {
        let Some(shape) = lines.get(name) else { return Ok(None) };
        let bytes = fs::read(folder.join(name))?;
        let values = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes));
        Ok(Some(cast(client, &TensorHandle::upload(client, &values, &sizes(shape)?)?, dtype)?))
    };
    let required =
        |name| -> Result<_> { Ok(optional(name, dtype)?.ok_or(format!("it needs {name}"))?) };
    let (query, key, value) = (required("query")?, required("key")?, required("value")?);
    let (mask, bias) = (optional("mask", DType::Bool)?, optional("bias", dtype)?);
    let query_lengths = optional("query_lengths", DType::I32)?;
    let key_lengths = optional("key_lengths", DType::I32)?;

    let mut call = Attention::new(&query, &key, &value).causal(lines.contains_key("causal"));
    call = mask.iter().fold(call, Attention::mask);
    call = bias.iter().fold(call, Attention::bias);
    call = query_lengths.iter().fold(call, Attention::query_lengths);
    call = key_lengths.iter().fold(call, Attention::key_lengths);
    if lines.contains_key("aligns_starts") {
        call = call.alignment(Alignment::Start);
    }
    if let Some(window) = lines.get("window") {
        let [before, after] = sizes(window)?[..] else {
            return Err("a window has two sides".into());
        };
        call = call.window(before, after);
    }
    if let Some(plan) = lines.get("plan") {
        call = call.plan(plan.parse()?).backward_plan(plan.parse()?);
    }
    let d_output = required("d_output")?;
    let (gradients, attended) = if let Some(cap) = lines.get("cap") {
        let call = call.score_function(SoftCap { cap: cap.parse()? });
        let attended = call.forward(client)?;
        (call.backward(client, &attended, &d_output)?, attended)
    } else {
        let attended = call.forward(client)?;
        (call.backward(client, &attended, &d_output)?, attended)
    };
    for (name, result) in [
        ("output", attended.output),
        ("d_query", gradients.query),
        ("d_key", gradients.key),
        ("d_value", gradients.value),
    ] {
        let values = download::<f32>(client, &cast(client, &result, DType::F32)?)?;
        fs::write(folder.join(name), bytemuck::cast_slice(&values))?;
    }
    Ok(())
}
