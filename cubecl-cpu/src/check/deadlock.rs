//! A cluster that comes back to a state it has been in will never end.

use core::hash::{Hash, Hasher};
use core::sync::atomic::Ordering::Relaxed;
use std::hash::DefaultHasher;

use cubecl_runtime::{AccessKind, CheckKind};

use super::{Checker, Watch};
use crate::program::Action;
use crate::run::{Fault, Group, Outcome, State, Worker};

/// The state is sampled once in this many rounds, so that sampling costs little.
const ROUNDS_PER_SAMPLE: u64 = 128;
/// The most places that a report names.
const MAX_PLACES: usize = 4;

/// Brent's search for a cycle: each sample is compared with the last whose number was a power of 2.
#[derive(Default)]
pub(super) struct Cycle {
    rounds: u64,
    landmark: Option<u64>,
}

impl Checker<'_> {
    /// Called between rounds, in each of which every group that can run has a turn.
    pub fn check_progress(&mut self, worker: &Worker<'_>) -> Outcome {
        self.cycle.rounds += 1;
        if !self.cycle.rounds.is_multiple_of(ROUNDS_PER_SAMPLE) {
            return Ok(());
        }
        let sample = Some(self.fingerprint(worker));
        if sample == self.cycle.landmark {
            return Err(self.deadlock(worker));
        }
        if self.cycle.rounds.is_power_of_two() {
            self.cycle.landmark = sample;
        }
        Ok(())
    }

    fn fingerprint(&self, worker: &Worker<'_>) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.progress.hash(&mut hasher);
        for group in &worker.groups {
            (group.cube, group.first_unit, group.pc, group.mask, group.state).hash(&mut hasher);
            group.parked.hash(&mut hasher);
            let lanes = group.mask | group.parked_lanes();
            for register in 0..worker.program.layout.columns.len() as u32 {
                let lanes =
                    if group.registers.column(register).varying { lanes } else { lanes.ends() };
                lanes
                    .lanes()
                    .for_each(|lane| hasher.write_u64(group.registers.get(register, lane)));
            }
        }
        for cube in &worker.cubes {
            cube.shared.words().iter().for_each(|word| hasher.write_u32(word.load(Relaxed)));
        }
        hasher.finish()
    }

    #[cold]
    fn deadlock(&self, worker: &Worker<'_>) -> Box<Fault> {
        let note = "they wait for something that no running unit will do; \
                    a cube may wait only for cubes with lower indices";
        let mut report = worker.report(CheckKind::Deadlock, Vec::new(), note);
        let mut groups: Vec<&Group> = worker.groups.iter().collect();
        groups
            .sort_by_key(|group| (group.state != State::Ready, group.cube, group.first_running()));
        let mut places = Vec::new();
        for group in groups {
            let (unit, mut pc) = (group.first_running(), group.pc);
            // A looping group is at the head of its loop, and has polled further on.
            if let Some(&Some((poll, element))) = self.cubes[group.cube].polls.get(unit)
                && let Action::Watch(Watch::Atomic(_, memory)) =
                    worker.program.steps[poll as usize].action
                && group.state == State::Ready
                && poll >= pc
            {
                pc = poll;
                report.variable.get_or_insert_with(|| worker.program.kernel[memory].name.clone());
                report.element.get_or_insert(element as u64);
            }
            if places.len() < MAX_PLACES && !places.contains(&pc) {
                places.push(pc);
                report.accesses.push(worker.describe(AccessKind::Wait, pc, group.cube, unit));
            }
        }
        report.into()
    }
}
