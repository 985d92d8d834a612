//! An open recording, and how a command finds it.

use core::cell::{Cell, RefCell};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Command;
use super::counter::Advance;
use crate::counters::Counters;
use crate::memory::Allocation;
use crate::queue::{Queue, Sources};
use crate::{ComputeClient, Error, Result, lock};

/// The id of the recording that was begun last.
pub(super) static LATEST_ID: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Recorder {
    pub id: u64,
    queue: Arc<Queue>,
    /// The taint of new memory that only a replay fills.
    pub(super) unreplayed: Sources,
    /// `None` once the recording has ended.
    pub(super) list: Mutex<Option<CommandList>>,
    pub counters: Mutex<Counters>,
}

#[derive(Default)]
pub(super) struct CommandList {
    pub commands: Vec<Command>,
    pub uploads: Vec<Allocation>,
    pub advances: Vec<Advance>,
}

/// What a thread is in the middle of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activity {
    Nothing,
    Recording,
    /// Work that is not to be recorded.
    Unrecorded,
}

thread_local! {
    pub(super) static ACTIVITY: Cell<Activity> = const { Cell::new(Activity::Nothing) };
    /// The thread's open recording. It is not a part of `ACTIVITY`, which every launch reads,
    /// because a thread-local with a destructor is slower to reach.
    static OPEN: RefCell<Option<Arc<Recorder>>> = const { RefCell::new(None) };
}

/// Sets what the thread does, until it is dropped.
pub(super) struct Scope {
    outer: Activity,
    /// If the scope records, what `OPEN` held before, to be put back.
    hidden: Option<Option<Arc<Recorder>>>,
}

impl Scope {
    pub fn recording(recorder: &Arc<Recorder>) -> Self {
        let hidden = Some(OPEN.replace(Some(recorder.clone())));
        Self { outer: ACTIVITY.replace(Activity::Recording), hidden }
    }

    pub fn unrecorded() -> Self {
        Self { outer: ACTIVITY.replace(Activity::Unrecorded), hidden: None }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        ACTIVITY.set(self.outer);
        // A panic too ends the recording.
        if let Some(recorder) = self.hidden.take().and_then(|hidden| OPEN.replace(hidden)) {
            let _tape = lock(&recorder.list).take();
        }
    }
}

impl Recorder {
    pub(super) fn new(client: &ComputeClient) -> Arc<Self> {
        let unreplayed = Sources::failed(Error::Unsupported(
            "these values come from a buffer that was made inside a recording, and was read before \
             a replay had filled it; call `replay` first"
                .into(),
        ));
        let (id, queue) = (LATEST_ID.fetch_add(1, Relaxed) + 1, client.queue().clone());
        let list = Mutex::new(Some(CommandList::default()));
        Arc::new(Self { id, queue, unreplayed, list, counters: Mutex::default() })
    }

    /// The one that this thread has open.
    pub(super) fn of_thread() -> Option<Arc<Self>> {
        (ACTIVITY.get() == Activity::Recording).then(|| OPEN.with_borrow(Clone::clone))?
    }

    /// Appends a command that was given to `client`.
    pub fn push(&self, client: &ComputeClient, command: Command) -> Result<()> {
        if !Arc::ptr_eq(&self.queue, client.queue()) {
            return Err(Error::Unsupported(
                "cannot queue work on another stream while recording, as replays would leave it \
                 out; use the client that `record` gives, or `unrecorded` to run it once"
                    .into(),
            ));
        }
        let mut list = lock(&self.list);
        let ended = || Error::Unsupported("the recording ended during this call".into());
        let list = list.as_mut().ok_or_else(ended)?;
        for (region, _) in command.uses().into_iter().filter(|(_, mode)| mode.writes()) {
            let mut usage = lock(&region.block().usage);
            usage.writes += 1;
            if region.storage.recording.get() == Some(&self.id) {
                usage.taint.add(region.bytes(), &self.unreplayed);
            }
        }
        list.commands.push(command);
        Ok(())
    }

    pub fn note_upload(&self, buffer: &Allocation) {
        lock(&self.list).iter_mut().for_each(|list| list.uploads.push(buffer.clone()));
    }
}

impl ComputeClient {
    /// Where commands go in place of the stream: the thread's recording, or else the one that
    /// lent out this client.
    #[inline]
    pub(crate) fn recorder(&self) -> Option<Arc<Recorder>> {
        match ACTIVITY.get() {
            Activity::Nothing => {
                self.attached_recorder.as_ref().filter(|it| lock(&it.list).is_some()).cloned()
            }
            Activity::Recording => Recorder::of_thread(),
            Activity::Unrecorded => None,
        }
    }

    pub(crate) fn refuse_while_recording(&self, action: &str) -> Result<()> {
        if self.recorder().is_none() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "cannot {action} while recording, because nothing has run yet; do it between replays"
        )))
    }
}
