//! Both sides of Python's DLPack protocol.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use cubecl::dlpack::abi::{DLDevice, DLPackVersion};
use cubecl::dlpack::{self, Export};
use cubecl::{ComputeClient, Error, TensorElement, TensorHandle};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple};

use crate::{capsule, exception};

/// The `dl_device` that every producer must offer, by a copy if need be.
const HOST: (i32, i32) = (DLDevice::CPU, 0);

/// A tensor that any library with DLPack can view without a copy.
///
/// `Tensor(source)` views another library's tensor, and keeps its memory alive. Call `synchronize`
/// before that library writes the memory, or reads what a kernel wrote to it.
#[pyclass(frozen, module = "cubecl_gelu")]
#[derive(Clone)]
pub struct Tensor {
    pub client: ComputeClient,
    pub handle: TensorHandle,
}

#[pymethods]
impl Tensor {
    #[new]
    pub fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(tensor) = source.cast::<Self>() {
            return Ok(tensor.get().clone());
        }
        if !source.hasattr("__dlpack__")? {
            let kind = source.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "a {kind} is not a tensor with `__dlpack__`"
            )));
        }
        let (device_type, device_id) = source.call_method0("__dlpack_device__")?.extract()?;
        let client = client_on(DLDevice { device_type, device_id })?;
        let tensor = capsule::take(&request(source, dlpack::stream(&client).map_err(exception)?)?)?;
        // SAFETY: the producer was told the client's stream. Later races are the caller's to avoid.
        let handle = unsafe { dlpack::import(&client, tensor) }.map_err(buffer_error)?;
        Ok(Self { client, handle })
    }

    /// The size of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.handle.shape())
    }

    /// Waits for the kernels that this module has queued on the tensor's device.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.client.sync()).map_err(exception)
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        let device = dlpack::device(&self.client).map_err(exception)?;
        Ok((device.device_type, device.device_id))
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let own = self.__dlpack_device__()?;
        let device = dl_device.unwrap_or(own);
        let copy = if device == own {
            (copy == Some(true)).then(|| self.client.clone())
        } else if device == HOST && copy != Some(false) {
            Some(client_on(DLDevice { device_type: HOST.0, device_id: HOST.1 })?)
        } else {
            return Err(PyBufferError::new_err(format!(
                "the tensor is on the device {own:?}, and not on {device:?}; it can leave only as \
                 a copy to the CPU"
            )));
        };
        let copy = py.detach(|| copy.map(|client| self.copy_to(client)).transpose());
        let copy = copy.map_err(exception)?;
        let is_legacy = max_version.is_none_or(|(major, _)| major < DLPackVersion::CURRENT.major);
        let Self { client, handle } = copy.as_ref().unwrap_or(self);
        let mut export = Export::new(handle).copied(copy.is_some()).legacy(is_legacy);
        let default = (device.0 == DLDevice::CUDA).then_some(dlpack::LEGACY_STREAM);
        if let Some(stream) = stream.or(default) {
            // SAFETY: the protocol has the consumer pass a live stream.
            export = unsafe { export.stream(stream) };
        }
        capsule::wrap(py, export.run(client).map_err(buffer_error)?)
    }
}

impl Tensor {
    /// A contiguous copy on a client's device, which may be another than the tensor's.
    fn copy_to(&self, client: ComputeClient) -> cubecl::Result<Self> {
        let source = cubecl::std::contiguous(&self.client, &self.handle)?;
        let handle = match source.dtype().size() {
            1 => copy_bits::<u8>(&client, &source),
            2 => copy_bits::<u16>(&client, &source),
            4 => copy_bits::<u32>(&client, &source),
            _ => copy_bits::<u64>(&client, &source),
        }?;
        Ok(Self { client, handle })
    }
}

/// Copies a contiguous tensor whose elements have the size of `T`.
fn copy_bits<T: TensorElement>(
    client: &ComputeClient,
    source: &TensorHandle,
) -> cubecl::Result<TensorHandle> {
    let copy = client.duplicate(source.reinterpret(T::DTYPE)?.as_slice::<T>()?)?;
    TensorHandle::from_buffer(copy, source.shape())?.reinterpret(source.dtype())
}

/// Asks a producer for its capsule.
fn request<'py>(source: &Bound<'py, PyAny>, stream: Option<isize>) -> PyResult<Bound<'py, PyAny>> {
    let (options, version) = (PyDict::new(source.py()), DLPackVersion::CURRENT);
    options.set_item("stream", stream)?;
    options.set_item("max_version", (version.major, version.minor))?;
    match source.call_method("__dlpack__", (), Some(&options)) {
        // Producers from before DLPack 1.0 do not know that argument.
        Err(error) if error.is_instance_of::<PyTypeError>(source.py()) => {
            options.del_item("max_version")?;
            source.call_method("__dlpack__", (), Some(&options))
        }
        outcome => outcome,
    }
}

/// The module has one stream on each device.
fn client_on(device: DLDevice) -> PyResult<ComputeClient> {
    static CLIENTS: Mutex<BTreeMap<String, ComputeClient>> = Mutex::new(BTreeMap::new());
    let name = match device.device_type {
        DLDevice::CPU | DLDevice::CUDA_HOST => "cpu".into(),
        DLDevice::CUDA | DLDevice::CUDA_MANAGED => format!("cuda:{}", device.device_id),
        _ => return Err(PyBufferError::new_err(format!("no kernel runs on {device}"))),
    };
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if !clients.contains_key(&name) {
        clients.insert(name.clone(), cubecl::client(&name).map_err(exception)?);
    }
    Ok(clients[&name].clone())
}

/// The protocol's exception for a tensor that cannot be exchanged.
fn buffer_error(error: Error) -> PyErr {
    match error {
        Error::InvalidArgument { .. } => PyBufferError::new_err(error.to_string()),
        error => exception(error),
    }
}
