//! Transfers of bytes, in the chunks and at the alignment that a back end takes.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::launch::{Binding, builtin};
use crate::memory::Region;
use crate::queue::{CHUNK, Marker, Mode, PendingRead, Sources};
use crate::recording::Command;
use crate::{ComputeClient, Result, lock};

/// One thread cannot copy as fast as the bus, so large transfers are shared among a few.
const MAX_THREADS: usize = 6;
const BYTES_PER_THREAD: usize = 4 * CHUNK;

/// A part of a download, widened to the back end's alignment.
pub(super) struct Piece {
    read: PendingRead,
    skip: usize,
    len: usize,
    sources: Sources,
}

impl Piece {
    pub fn until(self, marker: &Marker) -> Self {
        Self { read: self.read.until(marker), ..self }
    }

    /// Fills the front of `to`, adds to its `sources`, and gives the rest. The caller has waited for
    /// the piece's event.
    pub fn finish<'a>(self, to: &'a mut [u8], sources: &mut Sources) -> Result<&'a mut [u8]> {
        sources.merge(&self.sources);
        let (front, rest) = to.split_at_mut(self.len);
        self.read.finish(&mut |bytes| front.copy_from_slice(&bytes[self.skip..][..self.len]))?;
        Ok(rest)
    }
}

/// Cuts a region where no part, even when widened, exceeds a chunk.
pub(super) fn chunks(region: Region<'_>) -> impl Iterator<Item = Region<'_>> {
    let (chunk, lead) = (CHUNK as u64, region.offset % 4);
    let count = if region.len == 0 { 0 } else { (lead + region.len).div_ceil(chunk) };
    (0..count).map(move |index| {
        let start = (index * chunk).saturating_sub(lead);
        region.part(start, (index + 1) * chunk - lead - start)
    })
}

/// The size of the shares that threads take of a transfer.
fn share_size(bytes: usize) -> usize {
    if bytes < 2 * BYTES_PER_THREAD {
        return bytes.max(1);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    bytes.div_ceil((bytes / BYTES_PER_THREAD).min(cores).min(MAX_THREADS)).next_multiple_of(CHUNK)
}

/// Works on each share, on as many threads as can be started.
fn in_parallel<T: Send>(
    mut shares: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let count = shares.len();
    if count <= 1 {
        return shares.try_for_each(work);
    }
    let (shares, outcome) = (Mutex::new(shares), Mutex::new(Ok(())));
    let next = || lock(&shares).next();
    let drain = || {
        if let Err(error) = core::iter::from_fn(next).try_for_each(&work) {
            *lock(&outcome) = Err(error);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..count {
            let _ = std::thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    lock(&outcome).clone()
}

impl ComputeClient {
    fn alignment(&self) -> u64 {
        self.device.backend().transfer_alignment()
    }

    pub(crate) fn write_bytes(&self, to: Region<'_>, data: &[u8]) -> Result<()> {
        self.write_bytes_as(to, data, Mode::Overwrite)
    }

    /// With [`Mode::Write`], bytes that were spoiled stay so.
    pub(crate) fn write_bytes_as(&self, to: Region<'_>, data: &[u8], mode: Mode) -> Result<()> {
        to.check_writable("to")?;
        if data.is_empty() {
            return Ok(());
        }
        let Some(padded) = to.padded(self.alignment()) else {
            let aligned = self.allocate(data.len(), 1)?;
            self.write_bytes(aligned.region(), data)?;
            return builtin::copy_bytes(self, aligned.region(), to, mode);
        };
        let (body, tail) = data.split_at(data.len() - data.len() % self.alignment() as usize);
        let size = share_size(body.len());
        in_parallel(body.chunks(size).enumerate(), |(index, share)| {
            let starts = (index * size..).step_by(CHUNK);
            starts
                .zip(share.chunks(CHUNK))
                .try_for_each(|(at, chunk)| self.write_chunk(to, at, chunk, mode))
        })?;
        if !tail.is_empty() {
            let mut word = [0; 4];
            word[..tail.len()].copy_from_slice(tail);
            self.write_chunk(padded, body.len(), &word, mode)?;
        }
        Ok(())
    }

    fn write_chunk(&self, to: Region<'_>, start: usize, data: &[u8], mode: Mode) -> Result<()> {
        let (driver, to) = (&self.device.driver, to.part(start as u64, data.len() as u64));
        let staged = driver.stage(data)?;
        self.queue().submit(&[(to, mode)], |state| staged.send(driver, state, to.span()))
    }

    /// Queues the read of one of [`chunks`].
    pub(super) fn start_read(&self, from: Region<'_>) -> Result<Piece> {
        let wide = from.widened(self.alignment());
        let (read, sources) = self.queue().export(from, |state| {
            PendingRead::start(&self.device.driver, &mut *state.stream, wide.span())
        })?;
        let (skip, len) = ((from.offset - wide.offset) as usize, from.len as usize);
        Ok(Piece { read, skip, len, sources })
    }

    /// Fails with the stream's own fault, or else with one that spoiled the data.
    pub(crate) fn read_bytes(&self, from: Region<'_>, to: &mut [u8]) -> Result<()> {
        let (queue, mut sources) = (self.queue(), Sources::default());
        if chunks(from).count() == 1 {
            // One event serves the data and the report.
            let piece = self.start_read(from)?;
            let pending = queue.read_report()?;
            let piece = piece.until(&pending.marker);
            queue.examine_with_inputs(pending)?;
            piece.finish(to, &mut sources)?;
        } else {
            let (size, sources) = (share_size(to.len()), Mutex::new(&mut sources));
            in_parallel(to.chunks_mut(size).enumerate(), |(index, share)| {
                let found =
                    self.read_in_chunks(from.part((index * size) as u64, size as u64), share);
                found.map(|found| lock(&sources).merge(&found))
            })?;
            queue.examine_with_inputs(queue.read_report()?)?;
        }
        queue.take_fault()?;
        sources.fault()
    }

    /// Copies each chunk out of staging while the next is on its way. It asks about no fault.
    pub(crate) fn read_in_chunks(&self, from: Region<'_>, mut to: &mut [u8]) -> Result<Sources> {
        let mut sources = Sources::default();
        let (mut chunks, mut in_flight) = (chunks(from), VecDeque::new());
        loop {
            for chunk in chunks.by_ref().take(2 - in_flight.len()) {
                let piece = self.start_read(chunk)?;
                let marker = self.queue().lock().mark()?;
                in_flight.push_back((piece.until(&marker), marker));
            }
            let Some((piece, marker)) = in_flight.pop_front() else { return Ok(sources) };
            self.queue().wait(&marker)?;
            to = piece.finish(to, &mut sources)?;
        }
    }

    pub(crate) fn zero_bytes(&self, to: Region<'_>) -> Result<()> {
        to.check_writable("to")?;
        if to.len == 0 {
            return Ok(());
        }
        let Some(to) = to.padded(self.alignment()) else {
            let zeros = self.allocate(to.len as usize, 1)?;
            self.zero_bytes(zeros.region())?;
            return self.copy_bytes(zeros.region(), to);
        };
        if let Some(recorder) = self.recorder() {
            return recorder.push(self, Command::Zero(to.to_owned()));
        }
        self.queue().submit(&[(to, Mode::Overwrite)], |state| state.stream.zero(to.span()))
    }

    pub(crate) fn copy_bytes(&self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        to.check_writable("to")?;
        if to.len == 0 {
            return Ok(());
        }
        if from.shares_storage(to) || from.overlaps(to) {
            let between = self.allocate(to.len as usize, 1)?;
            self.copy_bytes(from, between.region())?;
            return self.copy_bytes(between.region(), to);
        }
        let alignment = self.alignment();
        let Some(to) = to.padded(alignment).filter(|_| from.offset.is_multiple_of(alignment))
        else {
            return builtin::copy_bytes(self, from, to, Mode::Overwrite);
        };
        if let Some(recorder) = self.recorder() {
            return recorder.push(self, Command::Copy { from: from.to_owned(), to: to.to_owned() });
        }
        let uses = [(from, Mode::Read), (to, Mode::Overwrite)];
        let from = Region { len: to.len, ..from };
        self.queue().submit(&uses, |state| state.stream.copy(from.span(), to.span()))
    }

    pub(super) fn copy_from_any_device(&self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let source = &from.storage.device;
        if std::sync::Arc::ptr_eq(source, &self.device) {
            if self.recorder().is_none() {
                from.sources().known_fault()?;
            }
            return self.copy_bytes(from, to);
        }
        self.refuse_while_recording("copy between devices")?;
        let source = Self::new(source.clone(), source.backend().create_stream()?);
        source.readable(Binding::new(from, 0, 1), 0)?;
        let mut host = vec![0; from.len.min(16 * CHUNK as u64) as usize];
        for start in (0..from.len).step_by(host.len().max(1)) {
            let part = from.part(start, host.len() as u64);
            let host = &mut host[..part.len as usize];
            source.read_bytes(part, host)?;
            self.write_bytes(to.part(start, part.len), host)?;
        }
        Ok(())
    }
}
