//! `cubecl::tensor`, against the host, against finite differences, and for a script, PyTorch.

mod fusion;
mod gradients;
mod history;
mod memory;
mod operations;
mod pytorch;
mod recordings;
mod refusals;
mod values;

use cubecl::std::testing::{download_f64, upload_f64};
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Error, Result};

fn tensor(client: &ComputeClient, dtype: DType, values: &[f64], shape: &[usize]) -> Result<Tensor> {
    Ok(Tensor::from_handle(client, upload_f64(client, dtype, values, shape)?))
}

/// A vector of `f32`.
fn floats(client: &ComputeClient, values: &[f64]) -> Result<Tensor> {
    tensor(client, DType::F32, values, &[values.len()])
}

fn read(tensor: &Tensor) -> Result<Vec<f64>> {
    download_f64(tensor.client(), tensor.handle()?)
}

#[track_caller]
fn assert_holds(tensor: Result<Tensor>, shape: &[usize], values: &[f64]) {
    let tensor = tensor.unwrap();
    assert_eq!((tensor.shape(), &read(&tensor).unwrap()[..]), (shape, values));
}

#[track_caller]
fn assert_refused(result: Result<impl std::fmt::Debug>, parts: &[&str]) {
    let error = result.unwrap_err();
    let says_all = parts.iter().all(|part| error.to_string().contains(part));
    assert!(matches!(error, Error::InvalidArgument { .. }) && says_all, "{error}");
}

/// Writes the memory of a tensor of `f32`.
fn overwrite(tensor: &Tensor, values: &[f32]) -> Result<()> {
    cubecl::std::write(tensor.client(), &mut tensor.handle()?.clone(), values)
}
