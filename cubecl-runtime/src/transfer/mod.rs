//! Moving data between the host and devices.

mod bytes;
mod download;
mod pinned;

pub use download::Download;
pub use pinned::PinnedBuffer;

use crate::element::{bytes_of, receive, receive_into};
use crate::launch::Binding;
use crate::memory::Region;
use crate::{AsSlice, AsSliceMut, Buffer, BufferElement, ComputeClient, Error, Result};

impl ComputeClient {
    /// A new buffer holding `values`.
    pub fn upload<T: BufferElement>(&self, values: &[T]) -> Result<Buffer<T>> {
        // It has its values before any replay.
        let buffer = self.unrecorded(|| self.empty(values.len()))?;
        self.write_bytes(buffer.allocation.region(), bytes_of(values))?;
        if let Some(recorder) = self.recorder() {
            recorder.note_upload(&buffer.allocation);
        }
        Ok(buffer)
    }

    /// A new buffer whose bytes are all zero.
    pub fn zeros<T: BufferElement>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.empty(len)?;
        self.zero_bytes(buffer.allocation.region())?;
        Ok(buffer)
    }

    /// Overwrites a buffer, or a range of one, with as many `values`.
    pub fn write<T: BufferElement>(&self, to: impl AsSliceMut<T>, values: &[T]) -> Result<()> {
        self.refuse_while_recording("write from the host")?;
        let to = to.as_slice().binding();
        self.write_bytes(self.own_exactly(to, "to", values.len())?, bytes_of(values))
    }

    /// Sets every byte of a buffer, or of a range of one, to zero.
    pub fn clear<T: BufferElement>(&self, buffer: impl AsSliceMut<T>) -> Result<()> {
        self.zero_bytes(self.own(buffer.as_slice().binding(), "buffer")?)
    }

    /// The values of a buffer, or of a range of one, once the work before it has run.
    ///
    /// The stream's first kernel panic is an error. So is every download of values that descend from
    /// a panic, on any stream.
    pub fn download<T: BufferElement>(&self, from: impl AsSlice<T>) -> Result<Vec<T>> {
        let from = from.as_slice().binding();
        let region = self.readable(from, from.len())?;
        receive(from.len(), |bytes| self.read_bytes(region, bytes))
    }

    /// As [`ComputeClient::download`], into a slice of the same length. After an error the slice's
    /// values are unspecified.
    pub fn download_into<T: BufferElement>(
        &self,
        from: impl AsSlice<T>,
        to: &mut [T],
    ) -> Result<()> {
        let region = self.readable(from.as_slice().binding(), to.len())?;
        receive_into(to, |bytes| self.read_bytes(region, bytes))
    }

    /// Copies between buffers or ranges of one length. `to` is on this client's device.
    ///
    /// `from` may be on any device. From another, the data passes through the host, and the call
    /// waits for the work that produces it.
    pub fn copy<T: BufferElement>(
        &self,
        from: impl AsSlice<T>,
        to: impl AsSliceMut<T>,
    ) -> Result<()> {
        let (from, to) = (from.as_slice().binding(), to.as_slice().binding());
        self.copy_from_any_device(from.region("from")?, self.own_exactly(to, "to", from.len())?)
    }

    /// A new buffer on this client's device with the values of `from`, which may be on any device.
    pub fn duplicate<T: BufferElement>(&self, from: impl AsSlice<T>) -> Result<Buffer<T>> {
        let mut buffer = self.empty(from.as_slice().len())?;
        self.copy(from, &mut buffer)?;
        Ok(buffer)
    }

    /// The bytes of the argument `name`, which must be on this device.
    fn own<'a>(&self, binding: Binding<'a>, name: &str) -> Result<Region<'a>> {
        let region = binding.region(name)?;
        region.check_device(&self.device, name)?;
        Ok(region)
    }

    fn own_exactly<'a>(&self, binding: Binding<'a>, name: &str, len: usize) -> Result<Region<'a>> {
        let region = self.own(binding, name)?;
        if binding.len() != len {
            let message = format!(
                "it has {} elements, and the other side of the transfer has {len}; slice the longer",
                binding.len()
            );
            return Err(Error::invalid_argument(name, message));
        }
        Ok(region)
    }

    /// The bytes of a download's source.
    fn readable<'a>(&self, binding: Binding<'a>, len: usize) -> Result<Region<'a>> {
        self.refuse_while_recording("download")?;
        if self.device.offline {
            return Err(Error::Unsupported("an inspector runs nothing, so it has no data".into()));
        }
        self.own_exactly(binding, "from", len)
    }
}
