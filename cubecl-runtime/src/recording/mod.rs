//! Sequences of commands that are checked once and run many times.

mod command;
mod counter;
mod graph;
mod recorder;

use core::fmt;
use core::ops::Range;
use std::sync::{Arc, Mutex};

pub(crate) use command::Command;
use hashbrown::{HashMap, HashSet};

use counter::Advance;
pub use counter::{Counter, Reading};
use graph::Graph;
pub(crate) use recorder::Recorder;
use recorder::{CommandList, Scope};

use crate::memory::{Allocation, Region, Storage};
use crate::queue::{Sources, Taint};
use crate::{ComputeClient, Result, lock, timing};

/// Launches, copies and zeroings that [`ComputeClient::record`] collected. It keeps their buffers
/// alive.
pub struct Recording {
    /// The commands in runs, each with its graph if it has one.
    runs: Vec<(Range<usize>, Option<Graph>)>,
    commands: Vec<Command>,
    advances: Vec<Advance>,
    /// The storages that were allocated inside, each with the number of references to it from here.
    made: Vec<(Arc<Storage>, usize)>,
    /// The taint that those storages carry until a replay has filled them.
    unreplayed: Mutex<Option<Sources>>,
    client: ComputeClient,
}

impl ComputeClient {
    /// Records the launches, copies and zeroings that `commands` makes on this stream. They are
    /// checked and compiled now, and run at each [`Recording::replay`].
    ///
    /// On this thread, any client of the stream records. Other threads need the one that `commands`
    /// is given. What could not be replayed is an error: work on another stream, `write`, `download`
    /// and `sync`. Allocations are made once. Each replay sees an `upload` with its values.
    ///
    /// ```
    /// # let client = cubecl::default_client()?;
    /// let (mut input, mut output) = (client.zeros::<u32>(2)?, client.zeros::<u32>(2)?);
    /// let recording = client.record(|client| client.copy(&input, &mut output))?;
    /// client.write(&mut input, &[3, 4])?;
    /// recording.replay()?;
    /// assert_eq!(client.download(&output)?, [3, 4]);
    /// # Ok::<(), cubecl::Error>(())
    /// ```
    pub fn record(&self, commands: impl FnOnce(&Self) -> Result<()>) -> Result<Recording> {
        self.refuse_while_recording("start another recording")?;
        let recorder = Recorder::new(self);
        let (mut client, scope) = (self.clone(), Scope::recording(&recorder));
        client.attached_recorder = Some(recorder.clone());
        commands(&client)?;
        let CommandList { commands, uploads, mut advances } =
            lock(&recorder.list).take().unwrap_or_default();
        *lock(&recorder.counters) = Default::default();
        drop(scope);
        client.attached_recorder = None;
        advances.iter_mut().for_each(Advance::follow_successor);

        let restores = restore_uploads(&client, uploads, &commands)?;
        let commands = restores.into_iter().chain(commands).collect();
        let unreplayed = Some(recorder.unreplayed.clone()).into();
        let (runs, made) = Default::default();
        let mut recording = Recording { runs, commands, advances, made, unreplayed, client };
        recording.capture()?;
        recording.made = recording.storages_of(recorder.id);
        Ok(recording)
    }

    /// A number that no other recording has, if work that is given to this client now is recorded.
    pub fn recording_id(&self) -> Option<u64> {
        self.recorder().map(|recorder| recorder.id)
    }

    /// Runs `work` now and once, even inside a recording: for what every replay shares, such as a
    /// table that a kernel computes on first use.
    pub fn unrecorded<R>(&self, work: impl FnOnce() -> R) -> R {
        let _scope = Scope::unrecorded();
        work()
    }
}

/// Commands that put back the values of the uploads that `commands` change.
fn restore_uploads(
    client: &ComputeClient,
    uploads: Vec<Allocation>,
    commands: &[Command],
) -> Result<Vec<Command>> {
    let written = commands.iter().flat_map(Command::uses).filter(|(_, mode)| mode.writes());
    let written: HashSet<_> = written.map(|(region, _)| Arc::as_ptr(region.storage)).collect();
    let changed = uploads.into_iter().filter(|it| written.contains(&Arc::as_ptr(&it.storage)));
    let alignment = client.device.backend().transfer_alignment();
    let restore = |to: Allocation| {
        let original = client.allocate(to.len as usize, 1)?;
        client.copy_bytes(to.region(), original.region())?;
        Ok(Command::Copy { from: original, to: to.region().widened(alignment).to_owned() })
    };
    changed.filter(|upload| upload.len > 0).map(restore).collect()
}

impl Recording {
    /// Cuts the commands into runs, and makes graphs of those that do not change between replays.
    fn capture(&mut self) -> Result<()> {
        let mut start = 0;
        for run in self.commands.chunk_by(|a, b| a.is_fixed() == b.is_fixed()) {
            let graph = match run[0].is_fixed() && timing::Summary::enabled().is_none() {
                true => Graph::capture(&self.client, run)?,
                false => None,
            };
            self.runs.push((start..start + run.len(), graph));
            start += run.len();
        }
        Ok(())
    }

    fn storages_of(&self, recording: u64) -> Vec<(Arc<Storage>, usize)> {
        let graphs = self.runs.iter().filter_map(|(_, graph)| graph.as_ref());
        let in_graphs = graphs.flat_map(|graph| &graph.uses).map(|(buffer, _)| buffer.region());
        let in_commands = self.commands.iter().flat_map(Command::uses).map(|(region, _)| region);
        let mut found = HashMap::new();
        for Region { storage, .. } in in_commands.chain(in_graphs) {
            if storage.recording.get() == Some(&recording) {
                found.entry(Arc::as_ptr(storage)).or_insert_with(|| (storage.clone(), 1)).1 += 1;
            }
        }
        found.into_values().collect()
    }

    /// Queues the commands on the stream that they were recorded for: as CUDA graphs, or one by one
    /// elsewhere. They see what the buffers hold by then, the scalars as recorded, and new random
    /// numbers. Replays on one stream do not mix.
    pub fn replay(&self) -> Result<()> {
        let client = &self.client;
        client.refuse_while_recording("replay")?;
        let _replaying = lock(&client.queue().replaying);
        self.advances.iter().for_each(Advance::replay);
        let mut unfilled = lock(&self.unreplayed);
        for (storage, references) in &self.made {
            // Storage that only the recording refers to is scratch memory. Calling the commands
            // again would allocate it afresh, so an earlier replay's faults must not stick to it.
            if Arc::strong_count(storage) == *references {
                lock(&storage.block().usage).taint = Taint::default();
            } else if let Some(unfilled) = &*unfilled {
                lock(&storage.block().usage).taint.forget(0..u64::MAX, unfilled);
            }
        }
        let outcome = self.runs.iter().try_for_each(|(run, graph)| match graph {
            Some(graph) if graph.try_replay(client)? => Ok(()),
            _ => self.commands[run.clone()].iter().try_for_each(|command| command.run(client)),
        });
        *unfilled = outcome.clone().err().map(Sources::failed);
        if let Some(failed) = &*unfilled {
            for (storage, _) in &self.made {
                lock(&storage.block().usage).taint.add(0..storage.block().bytes, failed);
            }
        }
        outcome
    }

    /// The number of commands.
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Whether there are no commands.
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let graphs = self.runs.drain(..).filter_map(|(_, graph)| graph);
        graphs.for_each(|graph| graph.release(&self.client));
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} commands on {})", self.len(), self.client.info().id)
    }
}
