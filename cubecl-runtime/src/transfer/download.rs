//! Downloads that do not block.

use core::any::type_name;
use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use std::sync::{Arc, Mutex};

use super::bytes::{Piece, chunks};
use crate::element::receive;
use crate::queue::{PendingReport, Queue, Sources};
use crate::{AsSlice, BufferElement, ComputeClient, Error, Result, lock};

/// The future of [`ComputeClient::download_async`]. It works with any executor.
#[must_use = "the values arrive only by awaiting this"]
pub struct Download<T> {
    shared: Arc<Mutex<Progress<T>>>,
    /// Set if the download got as far as the stream.
    client: Option<ComputeClient>,
}

struct Progress<T> {
    outcome: Option<Result<Vec<T>>>,
    waker: Option<Waker>,
}

impl ComputeClient {
    /// As [`ComputeClient::download`], without blocking. The read is queued by this call, so later
    /// work may change or drop the buffer.
    pub fn download_async<T: BufferElement>(&self, from: impl AsSlice<T>) -> Download<T> {
        let shared = Arc::new(Mutex::new(Progress { outcome: None, waker: None }));
        let started = self.start_download(from.as_slice(), shared.clone());
        let client = started.is_ok().then(|| self.clone());
        if let Err(error) = started {
            lock(&shared).outcome = Some(Err(error));
        }
        Download { shared, client }
    }

    fn start_download<T: BufferElement>(
        &self,
        from: crate::BufferSlice<'_, T>,
        shared: Arc<Mutex<Progress<T>>>,
    ) -> Result<()> {
        let len = from.len();
        let region = self.readable(from.binding(), len)?;
        let queue = self.queue().clone();
        let mut pieces = Vec::new();
        for chunk in chunks(region) {
            let piece = self.start_read(chunk)?;
            pieces.push(piece.until(&queue.lock().mark()?));
        }
        let pending = queue.read_report()?;
        let wait = move || {
            let outcome = collect(&queue, pending, pieces, len);
            let mut progress = lock(&shared);
            progress.outcome = Some(outcome);
            let waker = progress.waker.take();
            drop(progress);
            waker.into_iter().for_each(Waker::wake);
        };
        match std::thread::Builder::new().name("cubecl-download".into()).spawn(wait) {
            Ok(_) => Ok(()),
            Err(error) => {
                Err(Error::Driver { operation: "starting a thread", message: error.to_string() })
            }
        }
    }
}

fn collect<T: BufferElement>(
    queue: &Queue,
    pending: PendingReport,
    pieces: Vec<Piece>,
    len: usize,
) -> Result<Vec<T>> {
    queue.examine_with_inputs(pending)?;
    receive(len, |bytes| {
        let mut sources = Sources::default();
        pieces.into_iter().try_fold(bytes, |rest, piece| piece.finish(rest, &mut sources))?;
        sources.fault()
    })
}

impl<T> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut progress = lock(&self.shared);
        let Some(outcome) = progress.outcome.take() else {
            progress.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        // The fault is taken only now, so that a future that is dropped does not swallow it.
        let fault = self.client.as_ref().map_or(Ok(()), |client| client.queue().take_fault());
        Poll::Ready(fault.and(outcome))
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Download<{}>", type_name::<T>())
    }
}
