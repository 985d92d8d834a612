//! A `#[cube]` kernel as the Python module `cubecl_gelu`.
//!
//! ```python
//! y = torch.from_dlpack(cubecl_gelu.gelu(x))
//! cubecl_gelu.gelu(x.T, out=y[:, ::2])
//! ```

mod capsule;
mod tensor;

use cubecl::prelude::*;
use cubecl::std::{FloatUnary, map, map_into};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

#[cube(operation(Gelu: FloatUnary), fused_math)]
fn gelu_line<F: Float>(x: Line<F>) -> Line<F> {
    x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

/// The gelu of each element of `x`, in a new tensor or in `out`.
///
/// Both may be of any library with DLPack, and have any forward strides. Nothing is copied. The call
/// waits for the kernel unless all its arguments are `Tensor`s.
#[pyfunction]
#[pyo3(signature = (x, *, out = None))]
fn gelu(x: &Bound<'_, PyAny>, out: Option<&Bound<'_, PyAny>>) -> PyResult<tensor::Tensor> {
    let input = tensor::Tensor::new(x)?;
    let output = out.map(tensor::Tensor::new).transpose()?;
    let is_borrowing = [x].into_iter().chain(out).any(|x| !x.is_instance_of::<tensor::Tensor>());
    let client = &input.client;
    let run = || {
        let handle = match output.as_ref().map(|output| output.handle.clone()) {
            Some(mut output) => map_into(client, &input.handle, &mut output, Gelu).map(|()| output),
            None => map(client, &input.handle, Gelu),
        }?;
        // DLPack has no way to tell a producer's stream to wait, so the host does.
        if is_borrowing {
            client.sync()?;
        }
        Ok(tensor::Tensor { client: client.clone(), handle })
    };
    x.py().detach(run).map_err(exception)
}

/// The bytes of a device, such as "cuda:0" or "cpu", that this module's own tensors hold.
#[pyfunction]
fn used_bytes(device: &str) -> PyResult<u64> {
    Ok(cubecl::client(device).map_err(exception)?.memory_usage().used_bytes)
}

fn exception(error: cubecl::Error) -> PyErr {
    let message = error.to_string();
    match error {
        cubecl::Error::InvalidArgument { .. } => PyValueError::new_err(message),
        cubecl::Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// A CubeCL kernel for the tensors of any library with DLPack.
#[pymodule]
mod cubecl_gelu {
    #[pymodule_export]
    use super::{gelu, tensor::Tensor, used_bytes};
}
