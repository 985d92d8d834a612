//! Numbers on the host that each replay moves on, as the recorded calls would have.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use hashbrown::HashMap;

use super::recorder::{ACTIVITY, Activity, LATEST_ID, Recorder};
use crate::{ComputeClient, lock};

/// A wrapping number that only grows. Recording a call of [`Counter::advance`] leaves it as it is,
/// and each replay advances it.
pub struct Counter {
    state: Arc<State>,
    /// The recording inside which it was made, or 0. There it starts anew at each replay.
    made_in: u64,
}

struct State {
    value: AtomicU64,
    /// Set for a clone that was made inside a recording, and so moves with its original.
    shift: Mutex<Option<Arc<Shift>>>,
}

/// What a counter read.
#[derive(Clone, Copy)]
pub struct Reading {
    pub(super) recorded: u64,
    /// The id of the shift that the latest replay adds, or 0.
    shift: u64,
    /// For a reading taken on a thread that was not recording, the id of the newest recording at
    /// that time, whose replays cannot advance it. Otherwise 0.
    unseen_by: u64,
}

/// How much further a counter was at the latest replay than when it was recorded.
pub(super) struct Shift {
    id: u64,
    amount: AtomicU64,
}

/// Lets a reading, which is `Copy`, refer to a shift.
static SHIFTS: LazyLock<Mutex<HashMap<u64, Weak<Shift>>>> = LazyLock::new(Mutex::default);

/// What one recording does to one counter.
pub(super) struct Advance {
    counter: Arc<State>,
    clones: Vec<Weak<State>>,
    start: u64,
    steps: u64,
    shift: Arc<Shift>,
}

impl Shift {
    fn new() -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let shift = Arc::new(Self { id: NEXT.fetch_add(1, Relaxed), amount: AtomicU64::new(0) });
        lock(&SHIFTS).insert(shift.id, Arc::downgrade(&shift));
        shift
    }

    pub fn apply(&self, recorded: u64) -> u64 {
        recorded.wrapping_add(self.amount.load(Relaxed))
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        lock(&SHIFTS).remove(&self.id);
    }
}

impl Advance {
    /// Handles `counter = counter.clone()` inside a recording: if the original was dropped and a
    /// clone has advanced at least as far, replays advance that clone in its place.
    pub fn follow_successor(&mut self) {
        let steps = |clone: &Arc<State>| clone.value.load(Relaxed).wrapping_sub(self.start);
        let successor = self.clones.iter().filter_map(Weak::upgrade).max_by_key(steps);
        if let Some(successor) = successor.filter(|successor| steps(successor) >= self.steps)
            && Arc::strong_count(&self.counter) == 1
        {
            self.steps = steps(&successor);
            successor.value.store(self.start, Relaxed);
            *lock(&successor.shift) = None;
            self.counter = successor;
        }
    }

    pub fn replay(&self) {
        let start = self.counter.value.fetch_add(self.steps, Relaxed);
        self.shift.amount.store(start.wrapping_sub(self.start), Relaxed);
    }
}

impl Counter {
    /// A counter at this value.
    pub fn new(value: u64) -> Self {
        let made_in = Recorder::of_thread().map_or(0, |recorder| recorder.id);
        Self { state: Arc::new(State { value: value.into(), shift: Mutex::default() }), made_in }
    }

    /// The value. Inside a recording, it is what the first replay would see by now.
    pub fn get(&self) -> u64 {
        let reading = self.read(0);
        reading.get().unwrap_or(reading.recorded)
    }

    /// Adds `steps`, and gives the value from before.
    pub fn advance(&mut self, steps: u64) -> Reading {
        self.read(steps)
    }

    fn read(&self, steps: u64) -> Reading {
        let State { value, shift } = &*self.state;
        let shift = lock(shift).as_ref().map_or(0, |shift| shift.id);
        let at_once =
            |unseen_by| Reading { recorded: value.fetch_add(steps, Relaxed), shift, unseen_by };
        let Some(recorder) = Recorder::of_thread() else {
            let is_deliberate = ACTIVITY.get() == Activity::Unrecorded;
            return at_once(if is_deliberate { 0 } else { LATEST_ID.load(Relaxed) });
        };
        let mut list = lock(&recorder.list);
        let Some(list) = list.as_mut().filter(|_| self.made_in != recorder.id && shift == 0) else {
            return at_once(0);
        };
        let known = list.advances.iter().position(|it| Arc::ptr_eq(&it.counter, &self.state));
        let at = known.unwrap_or_else(|| {
            let (counter, start, shift) = (self.state.clone(), value.load(Relaxed), Shift::new());
            list.advances.push(Advance { counter, clones: Vec::new(), start, steps: 0, shift });
            list.advances.len() - 1
        });
        let advance = &mut list.advances[at];
        let recorded = advance.start.wrapping_add(advance.steps);
        advance.steps = advance.steps.wrapping_add(steps);
        Reading { recorded, shift: advance.shift.id, unseen_by: 0 }
    }
}

impl Clone for Counter {
    fn clone(&self) -> Self {
        let Some(recorder) = Recorder::of_thread() else { return Self::new(self.get()) };
        let reading = self.read(0);
        let clone = Self::new(reading.recorded);
        *lock(&clone.state.shift) = reading.shift();
        let mut list = lock(&recorder.list);
        let mut advances = list.iter_mut().flat_map(|list| &mut list.advances);
        if let Some(advance) = advances.find(|advance| advance.shift.id == reading.shift) {
            advance.clones.push(Arc::downgrade(&clone.state));
        }
        clone
    }
}

impl Reading {
    /// The value, at the latest replay if it was read inside a recording. `None` if that recording
    /// is gone.
    pub fn get(self) -> Option<u64> {
        match self.shift {
            0 => Some(self.recorded),
            _ => self.shift().map(|shift| shift.apply(self.recorded)),
        }
    }

    /// The reading as numbers, for a type that kernels can hold.
    pub fn to_bits(self) -> [u64; 3] {
        [self.recorded, self.shift, self.unseen_by]
    }

    /// The inverse of [`Reading::to_bits`].
    pub fn from_bits([recorded, shift, unseen_by]: [u64; 3]) -> Self {
        Self { recorded, shift, unseen_by }
    }

    pub(super) fn shift(self) -> Option<Arc<Shift>> {
        lock(&SHIFTS).get(&self.shift)?.upgrade()
    }

    /// Says why it cannot be an argument of a launch on `client`.
    pub(crate) fn check(self, client: &ComputeClient) -> Result<(), &'static str> {
        if self.get().is_none() {
            return Err(
                "it was reserved inside a recording that has been dropped; reserve it anew",
            );
        }
        if client.recorder().is_some_and(|recorder| self.unseen_by >= recorder.id) {
            return Err(
                "it was reserved on another thread during the recording, so replays could \
                        not advance it; reserve it on the thread that calls `record`",
            );
        }
        Ok(())
    }
}
