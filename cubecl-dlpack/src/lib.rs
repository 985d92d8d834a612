//! Shares tensors with PyTorch, NumPy, JAX and other libraries through DLPack, with no copy.
//!
//! It works on the `cuda` devices, and with the host's memory on the CPU devices.
//!
//! | Python's protocol | Here |
//! | --- | --- |
//! | `x.__dlpack_device__()` | [`device`] |
//! | The consumer's `stream` argument | [`stream`] |
//! | `x.__dlpack__(…)` | [`Export`] |
//! | The capsule | [`ManagedTensor`] |
//! | `from_dlpack(x)` | [`import`] |

pub mod abi;
mod export;
mod import;
mod managed;

use cubecl_runtime::backend::AddressSpace;
use cubecl_runtime::{ComputeClient, Error, Result, interop};
pub use export::Export;
pub use import::import;
pub use managed::ManagedTensor;

use crate::abi::DLDevice;

/// DLPack's number for CUDA's legacy default stream, which is also a handle of the driver's for it.
pub const LEGACY_STREAM: isize = 1;

/// The client's device, as DLPack names it.
pub fn device(client: &ComputeClient) -> Result<DLDevice> {
    Ok(match interop::addressing(client)?.space()? {
        AddressSpace::Host => DLDevice { device_type: DLDevice::CPU, device_id: 0 },
        AddressSpace::Cuda(card) => {
            DLDevice { device_type: DLDevice::CUDA, device_id: card as i32 }
        }
    })
}

/// The client's stream, as a producer must be told it before an [`import`]. It is `None` on a
/// device without streams.
pub fn stream(client: &ComputeClient) -> Result<Option<isize>> {
    let addressing = interop::addressing(client)?;
    let handle = interop::with_stream(client, |stream| addressing.stream_handle(stream))?;
    Ok(handle.map(|handle| if handle == 0 { LEGACY_STREAM } else { handle as isize }))
}

fn refuse(message: String) -> Error {
    Error::invalid_argument("tensor", message)
}
