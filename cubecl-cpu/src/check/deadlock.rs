//! A cluster that comes back to a state it has been in will never end.

use core::hash::Hasher;
use std::hash::DefaultHasher;

use super::Checker;
use crate::run::{Fault, Group, Outcome, State, View};

/// The state is sampled once in this many rounds, so that sampling costs little.
const ROUNDS_PER_SAMPLE: u64 = 128;

/// Brent's search for a cycle: each sample is compared with the last whose number was a power of 2.
#[derive(Default)]
pub(super) struct Cycle {
    rounds: u64,
    checkpoint: Option<u64>,
}

impl Checker<'_> {
    /// Called between rounds, in each of which every group that can run has a turn.
    pub(super) fn check_progress(&mut self, view: View<'_>) -> Outcome {
        self.cycle.rounds += 1;
        if !self.cycle.rounds.is_multiple_of(ROUNDS_PER_SAMPLE) {
            return Ok(());
        }
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.progress);
        view.hash_state(&mut hasher);
        let sample = Some(hasher.finish());
        if sample == self.cycle.checkpoint {
            return Err(self.deadlock(view));
        }
        if self.cycle.rounds.is_power_of_two() {
            self.cycle.checkpoint = sample;
        }
        Ok(())
    }

    #[cold]
    fn deadlock(&self, view: View<'_>) -> Box<Fault> {
        // A group that spins is at the head of its loop, so the atomic that it polls is further on.
        let polled = |group: &Group| {
            let poll = *self.cubes[group.cube].polls.get(group.first_running())?;
            poll.filter(|&(pc, _)| group.state == State::Ready && pc >= group.pc)
        };
        let note = "they wait for something that no running unit will do; \
                    a cube may wait only for cubes with lower indices";
        view.deadlock(State::Ready, polled, |_| note.into())
    }
}
