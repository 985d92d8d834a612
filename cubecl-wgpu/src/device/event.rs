//! Points in a stream, and the device's clock.

use core::time::Duration;
use std::sync::{Arc, Mutex};

use cubecl_runtime::backend::{Event, downcast};
use cubecl_runtime::{Error, Result};
use wgpu::{BufferUsages, CommandEncoder};

use super::staging::Download;
use super::{Context, lock};

pub(super) struct Submission {
    pub context: Arc<Context>,
    pub index: u64,
    /// When the work before the event ended, and when the work after it began. The host's time to
    /// encode and submit that work lies between them, and is not counted.
    pub times: Option<[Arc<Timestamp>; 2]>,
}

impl Event for Submission {
    fn is_done(&self) -> Result<bool> {
        self.context.wait(self.index, Some(Duration::ZERO))
    }

    fn wait(&self) -> Result<()> {
        while !self.context.wait(self.index, None)? {}
        Ok(())
    }

    fn elapsed_since(&self, start: &dyn Event) -> Result<Duration> {
        let (Some([_, start]), Some([end, _])) = (&downcast::<Self>(start)?.times, &self.times)
        else {
            return Err(Error::Unsupported(format!("{} has no timestamps", self.context.info)));
        };
        let ticks = end.ticks()?.saturating_sub(start.ticks()?);
        let period = f64::from(self.context.queue.get_timestamp_period());
        Ok(Duration::from_nanos((ticks as f64 * period) as u64))
    }
}

/// A reading of the clock: on its way, then received.
#[derive(Default)]
pub(super) struct Timestamp(Mutex<(Option<Download>, Option<u64>)>);

impl Timestamp {
    fn ticks(&self) -> Result<u64> {
        let (download, ticks) = &mut *lock(&self.0);
        if let Some(download) = download.take() {
            download.receive(&mut |bytes| *ticks = decode(bytes))?;
        }
        ticks.ok_or_else(|| Error::Unsupported("the device's clock could not be read".into()))
    }
}

/// Apple's GPUs leave the timestamp of an empty pass at zero, and Metal marks a failed one with all
/// ones. With no reading, the runtime uses the host's clock.
fn decode(timestamp: &[u8]) -> Option<u64> {
    let ticks = u64::from_le_bytes(timestamp.try_into().ok()?);
    (ticks != 0 && ticks != u64::MAX).then_some(ticks)
}

/// Takes timestamps at the start and end of batches. Each is the query with that index.
#[derive(Default)]
pub(super) struct Clock {
    /// The queries, and the buffer that they are resolved into.
    queries: Option<(wgpu::QuerySet, wgpu::Buffer)>,
    /// What the open batch takes.
    wanted: [Option<(Arc<Timestamp>, Download)>; 2],
    next_start: Option<Arc<Timestamp>>,
}

const START: usize = 0;
const END: usize = 1;

impl Clock {
    /// Gives the time at which the open batch ends, and at which the next one starts.
    pub fn mark(&mut self, context: &Arc<Context>) -> Result<[Arc<Timestamp>; 2]> {
        if self.queries.is_none() {
            let ty = wgpu::QueryType::Timestamp;
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count: 2 };
            let create = || context.device.create_query_set(&descriptor);
            let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
            let resolved = context.create_buffer(wgpu::QUERY_SIZE.into(), usage)?;
            self.queries = Some((context.call("creating timestamps", create)?, resolved));
        }
        let [end, start] = <[Arc<Timestamp>; 2]>::default();
        self.want(context, END, end.clone())?;
        self.next_start = Some(start.clone());
        Ok([end, start])
    }

    pub fn start_batch(
        &mut self,
        context: &Arc<Context>,
        encoder: &mut CommandEncoder,
    ) -> Result<()> {
        if let Some(timestamp) = self.next_start.take() {
            self.want(context, START, timestamp)?;
            self.write(encoder, START);
        }
        Ok(())
    }

    pub fn end_batch(&mut self, encoder: &mut CommandEncoder) {
        if self.wanted[END].is_some() {
            self.write(encoder, END);
        }
        for (query, wanted) in (0..).zip(core::mem::take(&mut self.wanted)) {
            if let (Some((queries, resolved)), Some((timestamp, download))) =
                (&self.queries, wanted)
            {
                encoder.resolve_query_set(queries, query..query + 1, resolved, 0);
                download.queue(encoder, resolved, 0);
                lock(&timestamp.0).0 = Some(download);
            }
        }
    }

    fn want(
        &mut self,
        context: &Arc<Context>,
        query: usize,
        timestamp: Arc<Timestamp>,
    ) -> Result<()> {
        self.wanted[query] = Some((timestamp, Download::new(context, wgpu::QUERY_SIZE.into())?));
        Ok(())
    }

    /// An empty pass takes a timestamp without the features for taking them elsewhere.
    fn write(&self, encoder: &mut CommandEncoder, query: usize) {
        let timestamp_writes =
            self.queries.as_ref().map(|(query_set, _)| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: None,
                end_of_pass_write_index: Some(query as u32),
            });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_timestamp_that_was_not_taken_is_no_reading() {
        let readings = [0, 7, u64::MAX].map(|ticks| super::decode(&ticks.to_le_bytes()));
        assert_eq!(readings, [None, Some(7), None]);
    }
}
