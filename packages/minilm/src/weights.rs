//! Tensors from a safetensors file.

use std::path::Path;

use bytemuck::Pod;
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, TensorElement, bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::model::{damaged, read};
use crate::{Config, Encoder, Result};

/// The encoder in a file, as `f32`.
pub(crate) fn load(client: &ComputeClient, config: &Config, path: &Path) -> Result<Encoder> {
    let bytes = read(path)?;
    let file = SafeTensors::deserialize(&bytes).map_err(|error| damaged(path, error))?;
    Encoder::new(config, &mut |name, shape| {
        let refuse = |why: String| damaged(path, format!("`{name}` {why}"));
        let view = file.tensor(name).map_err(|_| refuse("is missing".into()))?;
        if view.shape() != shape {
            return Err(refuse(format!(
                "is {:?}, and the config asks for {shape:?}",
                view.shape()
            )));
        }
        let tensor = match view.dtype() {
            Dtype::F32 => upload::<f32>(client, view.data(), shape),
            Dtype::F16 => upload::<f16>(client, view.data(), shape),
            Dtype::BF16 => upload::<bf16>(client, view.data(), shape),
            other => return Err(refuse(format!("holds {other:?}, not F32, F16 or BF16"))),
        };
        Ok(tensor?.cast(DType::F32)?)
    })
}

/// The file does not align its tensors.
fn upload<T: TensorElement + Pod>(
    client: &ComputeClient,
    bytes: &[u8],
    shape: &[usize],
) -> cubecl::Result<Tensor> {
    let mut values = vec![T::zeroed(); bytes.len() / size_of::<T>()];
    bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
    Tensor::upload(client, &values, shape)
}
