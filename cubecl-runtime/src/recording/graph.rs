//! A run of recorded commands as one graph of the back end's.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

use hashbrown::HashMap;

use super::Command;
use crate::backend;
use crate::memory::Allocation;
use crate::queue::{KernelInfo, Mode, State};
use crate::{ComputeClient, Result, has_ended};

pub(super) struct Graph {
    graph: Box<dyn backend::Graph>,
    /// For each storage, the bytes that are read and those that are written.
    pub uses: Vec<(Allocation, Mode)>,
    kernels: Vec<Arc<KernelInfo>>,
    last_replay: AtomicU64,
}

impl Graph {
    /// `None` if the back end has no graphs.
    pub fn capture(client: &ComputeClient, commands: &[Command]) -> Result<Option<Self>> {
        let capture = |state: &mut State| {
            let (stream, report) = state.stream_and_report(&client.device.driver)?;
            stream.capture(&mut |stream| {
                commands.iter().try_for_each(|command| command.capture(stream, report))
            })
        };
        let capture = || client.queue().submit(&[], capture);
        let Some(graph) = client.device.pool.retry_after_trim(capture)? else { return Ok(None) };

        let (mut uses, mut kernels) = (HashMap::new(), HashMap::new());
        for command in commands {
            for (region, mode) in command.uses() {
                let key = (Arc::as_ptr(region.storage), mode.writes());
                let mode = if mode.writes() { Mode::Update } else { Mode::Read };
                let (all, _) = uses.entry(key).or_insert((region, mode));
                let (old, new) = (all.bytes(), region.bytes());
                *all = region.at(old.start.min(new.start)..old.end.max(new.end));
            }
            if let Command::Launch { kernel, .. } = command {
                kernels.insert(Arc::as_ptr(kernel), kernel.info.clone());
            }
        }
        let uses = uses.into_values().map(|(region, mode)| (region.to_owned(), mode)).collect();
        let kernels = kernels.into_values().collect();
        Ok(Some(Self { graph, uses, kernels, last_replay: AtomicU64::new(0) }))
    }

    /// Queues the graph, unless some of its memory is spoiled. Only its commands, one by one, can
    /// tell what becomes of that.
    pub fn try_replay(&self, client: &ComputeClient) -> Result<bool> {
        let uses = self.uses.iter().map(|(buffer, mode)| (buffer.region(), *mode));
        let replay = |state: &mut State| {
            self.last_replay.store(state.serial, Relaxed);
            state.replay(&*self.graph, self.kernels.iter().map(|info| &**info))
        };
        client.device.pool.retry_after_trim(|| {
            if client.queue().try_submit_kernels(uses.clone(), replay)? {
                return Ok(true);
            }
            if uses.clone().any(|(region, _)| region.sources().known_fault().is_err()) {
                return Ok(false);
            }
            client.queue().submit_kernels(&Vec::from_iter(uses.clone()), replay).map(|_| true)
        })
    }

    /// Drops the graph after its last replay. If that cannot be known to have ended, it is leaked.
    pub fn release(self, client: &ComputeClient) {
        if !has_ended(client.queue().wait_until(self.last_replay.into_inner())) {
            core::mem::forget(self.graph);
        }
    }
}
