//! Mappable buffers, through which bytes travel between the host and the device.
//!
//! `Queue::write_buffer` would overtake the commands of an open batch, and loses the device if it
//! runs out of memory.

use core::time::Duration;
use std::sync::{Arc, Mutex, OnceLock};

use cubecl_runtime::backend::Readback;
use cubecl_runtime::{Error, Result};
use wgpu::{Buffer, BufferUsages, CommandEncoder, MapMode};

use super::{Context, lock};

const UPLOAD: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);
const DOWNLOAD: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// Small uploads of one batch share a buffer of this size.
const SMALLEST: u64 = 64 << 10;
/// The most that a device keeps for reuse.
const IDLE_BYTES: u64 = 64 << 20;

/// The idle buffers, oldest first. Those for uploads are mapped.
#[derive(Clone, Default)]
pub(super) struct Staging(Arc<Mutex<Vec<Buffer>>>);

impl Staging {
    fn take(context: &Context, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        let size = bytes.next_power_of_two().max(SMALLEST);
        let reuse = || {
            let mut idle = lock(&context.staging.0);
            let fits = |buffer: &Buffer| buffer.size() == size && buffer.usage() == usage;
            idle.iter().rposition(fits).map(|at| idle.remove(at))
        };
        if let Some(buffer) = reuse() {
            return Ok(buffer);
        }
        // Finished uploads give their buffers back in a callback.
        context.wait(0, Some(Duration::ZERO))?;
        reuse().map_or_else(|| context.create_buffer(size, usage), Ok)
    }

    fn give(&self, buffer: Buffer) {
        let mut idle = lock(&self.0);
        idle.push(buffer);
        while idle.iter().map(Buffer::size).sum::<u64>() > IDLE_BYTES {
            idle.remove(0);
        }
    }
}

/// A buffer of its own for `data`, which [`Uploads::add`] takes.
pub(super) fn stage_alone(context: &Context, data: &[u8]) -> Result<Buffer> {
    let buffer = Staging::take(context, data.len() as u64, UPLOAD)?;
    fill(&buffer, 0, data).map(|()| buffer)
}

fn fill(buffer: &Buffer, start: u64, data: &[u8]) -> Result<()> {
    let range = start..start + data.len() as u64;
    buffer.get_mapped_range_mut(range).map_err(unmapped)?.copy_from_slice(data);
    Ok(())
}

/// The bytes that one batch uploads.
#[derive(Default)]
pub(super) struct Uploads {
    buffers: Vec<Buffer>,
    /// The bytes taken of the last buffer.
    used: u64,
}

impl Uploads {
    /// Copies bytes into a buffer, and gives it with their offset.
    pub fn stage(&mut self, context: &Context, data: &[u8]) -> Result<(&Buffer, u64)> {
        let len = data.len() as u64;
        if self.buffers.last().is_none_or(|last| self.used + len > last.size()) {
            self.buffers.push(Staging::take(context, len, UPLOAD)?);
            self.used = 0;
        }
        let (buffer, start) = (&self.buffers[self.buffers.len() - 1], self.used);
        fill(buffer, start, data)?;
        self.used = (start + len).next_multiple_of(wgpu::MAP_ALIGNMENT);
        Ok((buffer, start))
    }

    pub fn add(&mut self, buffer: Buffer) {
        self.used = buffer.size();
        self.buffers.push(buffer);
    }

    pub fn bytes(&self) -> u64 {
        self.buffers.iter().map(Buffer::size).sum()
    }

    /// Hands the buffers to the device, until the encoder's commands have run.
    pub fn send(&mut self, context: &Context, encoder: &CommandEncoder) {
        for buffer in self.buffers.drain(..) {
            buffer.unmap();
            let (staging, mapped) = (context.staging.clone(), buffer.clone());
            encoder.map_buffer_on_submit(&buffer, MapMode::Write, .., move |outcome| {
                if outcome.is_ok() {
                    staging.give(mapped);
                }
            });
        }
    }
}

/// Bytes that a batch downloads.
pub(super) struct Download {
    context: Arc<Context>,
    buffer: Buffer,
    len: u64,
    mapping: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

impl Download {
    pub fn new(context: &Arc<Context>, len: u64) -> Result<Self> {
        let buffer = Staging::take(context, len, DOWNLOAD)?;
        Ok(Self { context: context.clone(), buffer, len, mapping: Arc::default() })
    }

    pub fn queue(&self, encoder: &mut CommandEncoder, from: &Buffer, offset: u64) {
        encoder.copy_buffer_to_buffer(from, offset, &self.buffer, 0, self.len);
        let mapping = self.mapping.clone();
        encoder.map_buffer_on_submit(&self.buffer, MapMode::Read, ..self.len, move |outcome| {
            mapping.get_or_init(|| outcome);
        });
    }

    /// Passes on the bytes, once their batch has run.
    pub fn receive(self, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        // Another thread may be about to run the callback.
        let outcome = loop {
            if let Some(outcome) = self.mapping.get() {
                break outcome.clone();
            }
            self.context.wait(self.context.latest_submission(), None)?;
            std::thread::yield_now();
        };
        self.context.check_with_wgpu()?;
        outcome.map_err(unmapped)?;
        receive(&self.buffer.get_mapped_range(..self.len).map_err(unmapped)?);
        self.context.call("unmapping a download", || self.buffer.unmap())?;
        self.context.staging.give(self.buffer);
        Ok(())
    }
}

impl Readback for Download {
    fn finish(self: Box<Self>, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.receive(receive)
    }
}

fn unmapped(error: impl ToString) -> Error {
    Error::Driver { operation: "mapping a staging buffer", message: error.to_string() }
}
