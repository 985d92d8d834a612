//! Addresses and stream handles, for protocols that are not tied to CUDA.

use core::ptr::without_provenance_mut;

use cubecl_runtime::backend::{AddressSpace, Addressing, Foreign, Memory, Stream, downcast};
use cubecl_runtime::{Error, Result};

use crate::context::{Context, call};
use crate::device::CudaDevice;
use crate::resources::{CudaEvent, CudaMemory};
use crate::stream::CudaStream;

impl Addressing for CudaDevice {
    fn space(&self) -> Result<AddressSpace> {
        Ok(AddressSpace::Cuda(self.context.card()? as u32))
    }

    unsafe fn adopt(&self, foreign: Foreign, bytes: u64) -> Result<Box<dyn Memory>> {
        check_mapped(&self.context, foreign.address, bytes)?;
        Ok(Box::new(CudaMemory::adopt(&self.context, foreign)))
    }

    fn stream_handle(&self, stream: &dyn Stream) -> Result<Option<usize>> {
        Ok(Some(downcast::<CudaStream>(stream)?.raw.0.addr()))
    }

    unsafe fn lead(&self, stream: &mut dyn Stream, other: usize) -> Result<()> {
        let (stream, other) = (downcast::<CudaStream>(stream)?, without_provenance_mut(other));
        // SAFETY: the first stream is alive, and the caller vouches for the other.
        unsafe {
            let event = CudaEvent::record(&self.context, stream.raw.0, false)?;
            call!(self.context, cuStreamWaitEvent(other, event.raw.0, 0))
        }
    }

    fn follow_all(&self, stream: &mut dyn Stream) -> Result<()> {
        let _alone = self.context.without_captures();
        match CudaEvent::record_context(&self.context)? {
            Some(event) => stream.wait_for(&event),
            // SAFETY: it takes no arguments.
            None => unsafe { call!(self.context, cuCtxSynchronize()) },
        }
    }
}

/// Catches a host pointer or a length far too large, which would otherwise poison the context.
fn check_mapped(context: &Context, address: u64, bytes: u64) -> Result<()> {
    if bytes == 0
        || (context.knows(address)? && context.knows(address.saturating_add(bytes - 1))?)
    {
        return Ok(());
    }
    let message = format!("the {bytes} bytes at {address:#x} are not memory that CUDA allocated");
    Err(Error::invalid_argument("address", message))
}
