//! Queues a command in order with the other uses of its memory, and passes on its taint.
//!
//! A command claims its blocks, waits for the commands that had claimed them before, runs, and
//! updates their taint. Its queue is locked throughout. Whoever claims a block next needs an event
//! of that queue, and so that lock, before going on. Thus the commands on a block take turns.

use std::sync::{Arc, MutexGuard};

use super::{Mode, Queue, Sources, State};
use crate::memory::Region;
use crate::{Result, lock};

/// The bytes that a command uses, and how.
type Uses<'a> = [(Region<'a>, Mode)];

impl Queue {
    /// Runs `command`, which queues work that cannot fault, such as a copy.
    pub fn submit<R>(
        self: &Arc<Self>,
        uses: &Uses<'_>,
        command: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<R> {
        let mut state = self.claim(uses)?;
        let outcome = command(&mut state)?;
        propagate_taint(&mut state, uses, &mut Sources::default());
        Ok(outcome)
    }

    /// Runs `command`, which hands bytes to the host, and gives their sources too.
    pub fn export<R>(
        self: &Arc<Self>,
        region: Region<'_>,
        command: impl FnOnce(&mut State) -> Result<R>,
    ) -> Result<(R, Sources)> {
        let mut state = self.claim(&[(region, Mode::Export)])?;
        Ok((command(&mut state)?, region.sources()))
    }

    /// Runs `command`, which queues kernels, and gives the sources of their results.
    pub fn submit_kernels(
        self: &Arc<Self>,
        uses: &Uses<'_>,
        command: impl FnOnce(&mut State) -> Result<()>,
    ) -> Result<Sources> {
        let mut state = self.claim(uses)?;
        command(&mut state)?;
        let mut sources = Sources::one(&state.reports.epoch, state.serial);
        propagate_taint(&mut state, uses, &mut sources);
        Ok(sources)
    }

    /// The fast path of [`Queue::submit_kernels`]. It gives `false`, and does not run `command`, if
    /// the memory needs a wait for another queue or carries the taint of another epoch.
    #[inline]
    pub fn try_submit_kernels<'a>(
        self: &Arc<Self>,
        mut uses: impl Iterator<Item = (Region<'a>, Mode)>,
        command: impl FnOnce(&mut State) -> Result<()>,
    ) -> Result<bool> {
        let mut state = self.next_command()?;
        let (serial, epoch) = (state.serial, &state.reports.epoch);
        let is_local = uses.all(|(region, mode)| {
            let mut usage = lock(&region.block().usage);
            let is_local = usage.is_free_for(self, mode) && usage.taint.is_only_from(epoch);
            if is_local {
                usage.claim(self, serial, mode);
                if mode.writes() {
                    usage.taint.add_launch(region.bytes(), epoch, serial);
                }
            }
            is_local
        });
        if is_local { command(&mut state).map(|()| true) } else { Ok(false) }
    }

    /// Locks the queue, and takes the next serial. Serials may have gaps, so the caller need not
    /// queue anything.
    #[inline]
    fn next_command(&self) -> Result<MutexGuard<'_, State>> {
        crate::exit::pause_if_exiting();
        let mut state = self.lock();
        self.bound_work(&mut state)?;
        state.serial += 1;
        Ok(state)
    }

    /// Claims the blocks for a new command, and makes the stream wait for their earlier uses.
    fn claim(self: &Arc<Self>, uses: &Uses<'_>) -> Result<MutexGuard<'_, State>> {
        let state = self.next_command()?;
        let is_free = uses.iter().all(|&(region, mode)| {
            let mut usage = lock(&region.block().usage);
            let is_free = usage.is_free_for(self, mode);
            if is_free {
                usage.claim(self, state.serial, mode);
            }
            is_free
        });
        if is_free {
            return Ok(state);
        }
        drop(state);

        let mut conflicts = Vec::new();
        let _crossing = lock(&self.driver.cross_queue);
        let mut state = self.lock();
        state.serial += 1;
        for &(region, mode) in uses {
            let mut usage = lock(&region.block().usage);
            usage.find_conflicts(self, mode, &mut conflicts);
            usage.claim(self, state.serial, mode);
        }
        for point in &conflicts {
            if let Some(marker) = point.queue.pending_marker(point.serial)? {
                state.stream.wait_for(&*marker.event)?;
            }
        }
        for (region, _) in uses.iter().filter(|(_, mode)| mode.writes()) {
            lock(&region.block().usage).keep_only(self);
        }
        Ok(state)
    }
}

/// Adds the sources of all that the latest command read to `sources`, and taints all that it wrote
/// with the result.
fn propagate_taint(state: &mut State, uses: &Uses<'_>, sources: &mut Sources) {
    for (region, _) in uses.iter().filter(|(_, mode)| mode.reads()) {
        lock(&region.block().usage).taint.gather(region.bytes(), sources);
    }
    for &(region, mode) in uses {
        let taint = &mut lock(&region.block().usage).taint;
        if mode == Mode::Overwrite {
            taint.clear(region.bytes());
        }
        if mode.writes() {
            taint.add(region.bytes(), sources);
        }
    }
    state.reports.inherit(sources.clone());
}
