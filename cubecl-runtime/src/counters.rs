//! Zeroed integers that launches borrow in turn, so that none needs a clearing of its own.

use hashbrown::HashMap;

use crate::{ComputeClient, DType, Result, TensorHandle, lock};

/// The counters of a stream or of a recording, by their owners' names.
#[derive(Default)]
pub(crate) struct Counters {
    by_owner: HashMap<&'static str, TensorHandle>,
    /// How many faults the stream had reported when they were cleared.
    faults: u64,
}

impl ComputeClient {
    /// At least `len` zeros of `u32` for the next launch, which must leave them as zeros.
    ///
    /// This is for a kernel whose cubes count themselves in, and whose last one resets the count.
    /// Calls with the same `owner` get the same memory, which the stream keeps until
    /// [`ComputeClient::trim_memory`]. It is cleared again after a kernel panic, and a recording
    /// clears its own once in each replay.
    pub fn counters(&self, owner: &'static str, len: usize) -> Result<TensorHandle> {
        let (recorder, faults) = (self.recorder(), self.queue().faults_reported());
        let kept = recorder.as_ref().map_or(self.stream_counters(), |it| &it.counters);
        let known = {
            let mut kept = lock(kept);
            if kept.faults != faults {
                *kept = Counters { faults, ..Counters::default() };
            }
            kept.by_owner.get(owner).filter(|known| known.len() >= len).cloned()
        };
        if let Some(known) = known {
            return Ok(known);
        }
        let zeros = TensorHandle::zeros(self, DType::U32, &[len.max(4096)])?;
        lock(kept).by_owner.insert(owner, zeros.clone());
        Ok(zeros)
    }
}
