//! This side of `scripts/check_tensor.py`.

use std::sync::Mutex;

use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Result};

use crate::operations::{Case, others, smooth, weights};
use crate::read;
use common::clients;

/// Python's JSON, which has NaN and infinities.
fn json(tensor: &Tensor) -> Result<String> {
    let values = format!("{:?}", read(tensor)?).replace("inf", "Infinity");
    let (dtype, shape) = (tensor.dtype(), tensor.shape());
    Ok(format!(r#"{{"dtype": "{dtype}", "shape": {shape:?}, "values": {values}}}"#))
}

fn json_list(tensors: &[Tensor]) -> Result<String> {
    Ok(format!("[{}]", tensors.iter().map(json).collect::<Result<Vec<_>>>()?.join(", ")))
}

fn results(client: &ComputeClient, case: &Case, dtype: DType) -> Result<String> {
    let inputs = case.inputs(client, dtype)?;
    let output = (case.function)(&inputs)?;
    let mut fields = format!(r#""inputs": {}, "output": {}"#, json_list(&inputs)?, json(&output)?);
    if output.has_grad() {
        let weights = weights(&output)?;
        let found = output.backward_with(&weights)?;
        let variables = inputs.iter().filter(|input| input.has_grad());
        let gradients = json_list(&variables.map(|it| found.get(it)).collect::<Result<Vec<_>>>()?)?;
        fields += &format!(r#", "weights": {}, "gradients": {gradients}"#, json(&weights)?);
    }
    Ok(fields)
}

/// Writes a line for each case in each of the types `CUBECL_EXPORT_TYPES` to `CUBECL_EXPORT`.
#[test]
#[ignore = "scripts/check_tensor.py runs it"]
fn export() {
    let setting = |name| std::env::var(name).expect("run scripts/check_tensor.py");
    let (names, client) = (setting("CUBECL_EXPORT_TYPES"), clients().remove(0));
    let dtypes = DType::ALL.iter().filter(|it| names.split(',').any(|name| name == it.to_string()));
    let cases = Vec::from_iter(others().into_iter().chain(smooth()));
    let jobs =
        Vec::from_iter(dtypes.flat_map(|&dtype| cases.iter().map(move |case| (case, dtype))));
    let (jobs, lines) = (Mutex::new(jobs), Mutex::new(Vec::new()));
    let next = || jobs.lock().unwrap().pop();
    // Most of the time goes to compiling.
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let client = client.new_stream().unwrap();
                while let Some((case, dtype)) = next() {
                    let fields = results(&client, case, dtype)
                        .unwrap_or_else(|error| format!(r#""error": {:?}"#, error.to_string()));
                    let line =
                        format!(r#"{{"torch": {:?}, "dtype": "{dtype}", {fields}}}"#, case.torch);
                    lines.lock().unwrap().push(line);
                }
            });
        }
    });
    std::fs::write(setting("CUBECL_EXPORT"), lines.into_inner().unwrap().join("\n")).unwrap();
}
