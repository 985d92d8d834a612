//! Sequences of commands that are checked once and run many times.

use core::fmt;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::backend::{Cubes, Dispatch, Graph, Stream};
use crate::grid::Count;
use crate::kernels::Loaded;
use crate::launch::{self, Argument};
use crate::memory::{Allocation, Storage};
use crate::queue::{Mode, Speaker, State};
use crate::{ComputeClient, Error, Result, has_ended, lock, timing};

/// The commands so far, or `None` once the recording has ended.
pub(crate) type Recorder = Mutex<Option<Vec<Command>>>;

pub(crate) enum Command {
    Launch {
        kernel: Arc<Loaded>,
        count: Count<Allocation>,
        buffers: Vec<(Allocation, Mode)>,
        scalars: Vec<u64>,
    },
    Copy {
        from: Allocation,
        to: Allocation,
    },
    Zero(Allocation),
}

impl Command {
    pub fn launch(
        kernel: Arc<Loaded>,
        count: Count<Allocation>,
        buffers: &[Argument],
        scalars: &[u64],
    ) -> Self {
        let buffers = buffers.iter().map(|&(region, mode)| (region.to_owned(), mode)).collect();
        Self::Launch { kernel, count, buffers, scalars: scalars.into() }
    }

    fn run(&self, client: &ComputeClient) -> Result<()> {
        match self {
            Self::Launch { kernel, count, buffers, scalars } => {
                let buffers: Vec<_> =
                    buffers.iter().map(|(buffer, mode)| (buffer.region(), *mode)).collect();
                launch::dispatch(client, kernel, count.borrowed(), &buffers, scalars)
            }
            Self::Copy { from, to } => client.copy_bytes(from.region(), to.region()),
            Self::Zero(to) => client.zero_bytes(to.region()),
        }
    }

    fn uses(&self) -> Vec<(&Allocation, Mode)> {
        match self {
            Self::Launch { buffers, .. } => {
                buffers.iter().map(|(buffer, mode)| (buffer, *mode)).collect()
            }
            Self::Copy { from, to } => vec![(from, Mode::Read), (to, Mode::Write)],
            Self::Zero(to) => vec![(to, Mode::Write)],
        }
    }
}

/// An open recording, to append to.
pub(crate) struct Tape<'a>(MutexGuard<'a, Option<Vec<Command>>>);

impl Tape<'_> {
    pub fn push(&mut self, command: Command) {
        self.0.get_or_insert_default().push(command);
    }
}

/// Launches, copies and zeroings that [`ComputeClient::record`] collected. It keeps their buffers
/// alive.
pub struct Recording {
    captured: Option<Captured>,
    commands: Vec<Command>,
    client: ComputeClient,
}

/// The commands as one graph of the back end's.
struct Captured {
    graph: Box<dyn Graph>,
    storages: Vec<(Arc<Storage>, Mode)>,
    speakers: Vec<Arc<Speaker>>,
    last_replay: AtomicU64,
}

impl ComputeClient {
    /// Records the launches, copies and zeroings that `commands` makes on the client that it is
    /// given. They are checked and compiled now, and run at each [`Recording::replay`].
    ///
    /// Allocations and `upload` happen at once, so their buffers serve every replay. A `write`,
    /// `download` or `sync` on that client is an error.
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
        let recorder = Arc::new(Mutex::new(Some(Vec::new())));
        let mut client = self.clone();
        client.recorder = Some(recorder.clone());
        let outcome = commands(&client);
        let commands = lock(&recorder).take().unwrap_or_default();
        outcome?;
        let client = self.immediate();
        Ok(Recording { captured: capture(&client, &commands)?, commands, client })
    }

    /// Where commands go in place of the stream, if the client is recording.
    #[inline]
    pub(crate) fn recording(&self) -> Option<Tape<'_>> {
        let commands = lock(self.recorder.as_ref()?);
        commands.is_some().then(|| Tape(commands))
    }

    /// The client, but not recording.
    pub(crate) fn immediate(&self) -> Self {
        let mut client = self.clone();
        client.recorder = None;
        client
    }

    pub(crate) fn refuse_while_recording(&self, action: &str) -> Result<()> {
        if self.recording().is_none() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "cannot {action} while recording, because nothing has run yet; do it between replays"
        )))
    }
}

fn capture(client: &ComputeClient, commands: &[Command]) -> Result<Option<Captured>> {
    let is_indirect =
        |command: &Command| matches!(command, Command::Launch { count: Count::Indirect(_), .. });
    if commands.is_empty()
        || commands.iter().any(is_indirect)
        || timing::Summary::enabled().is_some()
    {
        return Ok(None);
    }
    let record = |state: &mut State| {
        let (stream, report) = state.stream_and_report(&client.device.driver)?;
        stream.capture(&mut |stream: &mut dyn Stream| {
            commands.iter().try_for_each(|command| match command {
                Command::Launch { kernel, count: Count::Direct(count), buffers, scalars } => {
                    let spans: Vec<_> =
                        buffers.iter().map(|(buffer, _)| buffer.region().span()).collect();
                    let cubes = Cubes::Direct(*count);
                    let mut dispatch =
                        Dispatch::new(&*kernel.module, cubes, &spans, scalars, report);
                    dispatch.tag = kernel.speaker.captured_tag();
                    stream.launch(&dispatch)
                }
                Command::Launch { .. } => unreachable!("indirect launches are not captured"),
                Command::Copy { from, to } => stream.copy(from.region().span(), to.region().span()),
                Command::Zero(to) => stream.zero(to.region().span()),
            })
        })
    };
    let graph =
        client.device.pool.making_room(|| client.queue().submit(core::iter::empty(), record))?;
    let Some(graph) = graph else { return Ok(None) };

    let (mut storages, mut speakers) = (BTreeMap::new(), BTreeMap::new());
    for command in commands {
        for (Allocation { storage, .. }, mode) in command.uses() {
            let entry = storages.entry(Arc::as_ptr(storage)).or_insert((storage.clone(), mode));
            if mode == Mode::Write {
                entry.1 = mode;
            }
        }
        if let Command::Launch { kernel, .. } = command {
            speakers.insert(Arc::as_ptr(kernel), kernel.speaker.clone());
        }
    }
    let (storages, speakers) = (storages.into_values().collect(), speakers.into_values().collect());
    Ok(Some(Captured { graph, storages, speakers, last_replay: AtomicU64::new(0) }))
}

impl Recording {
    /// Queues the commands on the stream that they were recorded for: as one CUDA graph, or one by
    /// one elsewhere. They see what the buffers hold by then, and the scalars as recorded.
    pub fn replay(&self) -> Result<()> {
        let Some(Captured { graph, storages, speakers, last_replay }) = &self.captured else {
            return self.commands.iter().try_for_each(|command| command.run(&self.client));
        };
        let blocks = storages.iter().map(|(storage, mode)| (storage.block(), *mode));
        self.client.queue().submit(blocks, |state| {
            last_replay.store(state.serial, Relaxed);
            state.replay(&**graph, speakers.iter().map(|speaker| &**speaker))
        })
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
        if let Some(Captured { graph, last_replay, .. }) = self.captured.take()
            && !has_ended(self.client.queue().wait_until(last_replay.into_inner()))
        {
            // The device may still be running it.
            core::mem::forget(graph);
        }
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} commands on {})", self.len(), self.client.info().id)
    }
}
