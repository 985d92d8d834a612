//! One thread's part in a launch: it runs a cluster's groups in turn until all are done.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cubecl_runtime::{Access, AccessKind, CheckKind, CheckReport};

use super::flight::Flights;
use super::group::{Group, State};
use super::{Launch, Outcome};
use crate::check::Checker;
use crate::mask::Mask;
use crate::program::{Action, Pc, Program};
use crate::registers::Registers;
use crate::storage::Storage;

/// For how many rounds of long loops a cluster goes on after a later one has had a fault. It may yet
/// have one that counts as the first, or it may be waiting for the units that stopped.
const ROUNDS_AFTER_FAULT: u32 = 1 << 10;

/// A running cube.
pub(crate) struct Cube {
    pub position: [u32; 3],
    pub shared: Storage,
    /// For each run of `group_size` units, those that have not left the kernel.
    pub live: Vec<Mask>,
    pub flights: Flights,
}

pub(crate) struct Worker<'a> {
    pub launch: &'a Launch<'a>,
    pub program: &'a Program,
    pub cubes: Vec<Cube>,
    /// Groups that have started and wait for their next turn.
    pub groups: Vec<Group>,
    spare: Vec<Registers>,
    /// Whether a barrier in shared memory may have let a waiting group go since the last round.
    pub(super) has_signal: bool,
    /// Room for the matrices of a product.
    pub(super) scratch: Vec<f32>,
    /// The lowest cluster of the launch that has had a fault, or `u64::MAX`.
    pub first_fault: &'a AtomicU64,
    checker: Option<Box<Checker<'a>>>,
}

impl<'a> Worker<'a> {
    pub fn new(launch: &'a Launch<'a>, first_fault: &'a AtomicU64) -> Self {
        let (cubes, groups, spare, has_signal, scratch) = Default::default();
        let checker = launch.shadow.map(|shadow| Box::new(Checker::new(shadow)));
        Self {
            launch,
            program: launch.program,
            cubes,
            groups,
            spare,
            has_signal,
            scratch,
            first_fault,
            checker,
        }
    }

    /// Lets the checker, if there is one, look at the worker.
    #[inline(always)]
    pub(super) fn check(
        &mut self,
        look: impl FnOnce(&mut Checker<'a>, &Self) -> Outcome,
    ) -> Outcome {
        let Some(mut checker) = self.checker.take() else { return Ok(()) };
        let outcome = look(&mut checker, self);
        self.checker = Some(checker);
        outcome
    }

    /// Describes what a unit of a running cube does at a step.
    pub fn describe(&self, kind: AccessKind, pc: Pc, cube: usize, unit: usize) -> Access {
        let at = self.program.steps[pc as usize].location;
        Access::new(kind, at.file, at.line, self.cubes[cube].position, unit as u32)
    }

    pub fn report(
        &self,
        kind: CheckKind,
        accesses: Vec<Access>,
        note: impl Into<String>,
    ) -> CheckReport {
        let mut report = CheckReport::new(kind, &self.program.kernel.name);
        (report.accesses, report.note) = (accesses, note.into());
        report
    }

    /// Runs the cubes of one cluster. The first fault stops them all.
    pub fn run(&mut self, cluster: u64) -> Outcome {
        self.start(cluster)?;
        let (mut round, mut rounds_after_fault, mut is_complete) = (Vec::new(), 0, true);
        while !self.groups.is_empty() {
            let is_looping = self.groups.iter().any(|group| group.state == State::Ready);
            let first_fault = self.first_fault.load(Relaxed);
            rounds_after_fault += u32::from(is_looping && first_fault != u64::MAX);
            if first_fault < cluster || rounds_after_fault > ROUNDS_AFTER_FAULT {
                self.groups.clear();
                is_complete = false;
                break;
            }
            self.check(Checker::check_progress)?;
            self.rejoin();
            self.release()?;
            core::mem::swap(&mut round, &mut self.groups);
            round.drain(..).try_for_each(|group| self.take_turn(group))?;
        }
        if is_complete {
            self.finish_flights()?;
        }
        if let Some(checker) = &mut self.checker {
            checker.finish();
        }
        Ok(())
    }

    /// Gives each group its first turn. One that finishes leaves its registers to the next.
    fn start(&mut self, cluster: u64) -> Outcome {
        let &Program { units, group_size, cluster_size, shared_bytes, .. } = self.program;
        while self.cubes.len() < cluster_size {
            let shared = Storage::new(shared_bytes as u64)?;
            self.cubes.push(Cube {
                position: [0; 3],
                shared,
                live: Vec::new(),
                flights: Flights::default(),
            });
        }
        let lanes = |first| Mask::range(0..group_size.min(units - first));
        for (index, cube) in (cluster * cluster_size as u64..).zip(&mut self.cubes) {
            cube.position = self.launch.position(index);
            cube.flights = Flights::default();
            cube.live.clear();
            cube.live.extend((0..units).step_by(group_size).map(lanes));
        }
        if let Some(checker) = &mut self.checker {
            checker.start(self.program, cluster);
        }
        for cube in 0..cluster_size {
            for first in (0..units).step_by(group_size) {
                let registers =
                    self.spare.pop().unwrap_or_else(|| Registers::new(&self.program.layout));
                self.take_turn(Group::new(cube, first, lanes(first), registers))?;
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, mut group: Group) -> Outcome {
        if matches!(group.state, State::Ready | State::Abandoned) {
            self.execute(&mut group)?;
        }
        match group.state {
            State::Done => self.retire(group),
            _ => self.groups.push(group),
        }
        Ok(())
    }

    fn retire(&mut self, group: Group) {
        if self.spare.len() < self.program.units.div_ceil(self.program.group_size) {
            self.spare.push(group.registers);
        }
    }

    /// Joins the parts of split groups that wait at the same step.
    fn rejoin(&mut self) {
        let mut index = 0;
        while index < self.groups.len() {
            let group = &self.groups[index];
            let earlier = if group.is_split { &self.groups[..index] } else { &[] };
            let Some(partner) = earlier.iter().position(|other| other.meets(group)) else {
                index += 1;
                continue;
            };
            let group = self.groups.remove(index);
            let partner = &mut self.groups[partner];
            partner.absorb(&group);
            if partner.state == State::Gathering {
                partner.state = State::Ready;
            }
            self.retire(group);
        }
    }

    /// Opens the barriers that all remaining units have reached, and sees that some group can run.
    fn release(&mut self) -> Outcome {
        let steps = &self.program.steps;
        let awaits_cluster = |group: &Group| {
            group.state == State::AtBarrier
                && matches!(steps[group.pc as usize].action, Action::SyncCluster)
        };
        let joins = self.groups.iter().all(awaits_cluster);
        for cube in 0..self.cubes.len() {
            let mut members = self.groups.iter().filter(|group| group.cube == cube);
            let is_cube_held = !joins && members.clone().all(awaits_cluster);
            if !is_cube_held && members.all(|group| group.state == State::AtBarrier) {
                self.check(|checker, worker| checker.open_barrier(worker, cube))?;
                for group in self.groups.iter_mut().filter(|group| group.cube == cube) {
                    (group.state, group.pc) = (State::Ready, group.pc + 1);
                }
            }
        }
        if joins {
            self.check(Checker::join_cluster)?;
        }
        self.wake()?;
        if self.groups.iter().all(|group| group.state != State::Ready) {
            for group in self.groups.iter_mut().filter(|group| group.state == State::Gathering) {
                group.state = State::Abandoned;
            }
        }
        Ok(())
    }
}
