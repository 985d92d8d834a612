//! What a back end implements to share memory with other libraries by its address.

use core::any::Any;

use super::{Memory, Stream};
use crate::Result;

/// Where a device's addresses point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    /// Into the host's memory.
    Host,
    /// Into the memory of the card that the CUDA driver gives this number.
    Cuda(u32),
}

/// Another library's memory.
pub struct Foreign {
    /// Where its first byte is.
    pub address: u64,
    /// Whether every write to it must be refused.
    pub is_read_only: bool,
    /// Keeps it allocated. It is dropped after the last work on the memory.
    pub owner: Box<dyn Any + Send + Sync>,
}

/// What a back end whose memory has [addresses](Memory::address) can do with other libraries.
pub trait Addressing {
    /// Where its addresses point.
    fn space(&self) -> Result<AddressSpace>;

    /// Memory that starts at the foreign address, rounded down to a multiple of
    /// [`ALLOCATION_ALIGNMENT`](super::ALLOCATION_ALIGNMENT). Nothing before the address is touched.
    ///
    /// # Safety
    /// The `bytes` from the address on stay allocated until the owner is dropped.
    unsafe fn adopt(&self, foreign: Foreign, bytes: u64) -> Result<Box<dyn Memory>>;

    /// The driver's handle of a stream, or `None` if the driver has no streams.
    fn stream_handle(&self, stream: &dyn Stream) -> Result<Option<usize>>;

    /// Makes what is queued on `other` from now on wait for the commands in `stream`.
    ///
    /// # Safety
    /// `other` is the driver's handle of a live stream.
    unsafe fn lead(&self, stream: &mut dyn Stream, other: usize) -> Result<()>;

    /// Makes later commands of `stream` wait for all that any library has queued on the device.
    fn follow_all(&self, stream: &mut dyn Stream) -> Result<()>;
}
