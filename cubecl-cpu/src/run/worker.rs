//! One thread's part in a launch: it runs a cluster's groups in turn until all are done.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::flight::Flights;
use super::group::{Group, State};
use super::{Event, Launch, Observer, Outcome, View};
use crate::mask::Mask;
use crate::program::{Action, Program};
use crate::registers::Registers;
use crate::storage::Storage;

/// For how many rounds a looping cluster goes on after a later one has had a fault. It goes on since
/// its own fault would be the one to report, and not forever since it may spin on the stopped cubes.
const ROUNDS_AFTER_FAULT: u32 = 1 << 10;

/// A running cube.
pub(super) struct Cube {
    pub position: [u32; 3],
    pub shared: Storage,
    /// For each run of `group_size` units, those that have not left the kernel.
    pub live: Vec<Mask>,
    pub flights: Flights,
}

pub(super) struct Worker<'a> {
    pub launch: &'a Launch<'a>,
    pub program: &'a Program,
    /// The index in the launch of `cubes[0]`.
    pub first_cube: u64,
    pub cubes: Vec<Cube>,
    /// Groups that have started and wait for their next turn.
    pub groups: Vec<Group>,
    spare: Vec<Registers>,
    /// Whether a barrier in shared memory may have let a waiting group go since the last round.
    pub has_signal: bool,
    /// Room for the matrices of a product.
    pub scratch: Vec<f32>,
    /// The lowest cluster of the launch that has had a fault, or `u64::MAX`.
    pub first_fault: &'a AtomicU64,
    pub observer: Option<Box<dyn Observer + 'a>>,
}

impl<'a> Worker<'a> {
    pub fn new(
        launch: &'a Launch<'a>,
        first_fault: &'a AtomicU64,
        observer: Option<Box<dyn Observer + 'a>>,
    ) -> Self {
        let (first_cube, cubes, groups, spare, has_signal, scratch) = Default::default();
        Self {
            launch,
            program: launch.program,
            first_cube,
            cubes,
            groups,
            spare,
            has_signal,
            scratch,
            first_fault,
            observer,
        }
    }

    pub fn view(&self) -> View<'_> {
        View { program: self.program, worker: self }
    }

    /// Tells the observer of an event. Without one, this costs one branch.
    #[inline(always)]
    pub fn notify(&mut self, event: Event<'_>) -> Outcome {
        let Some(mut observer) = self.observer.take() else { return Ok(()) };
        let outcome = observer.observe(self.view(), event);
        self.observer = Some(observer);
        outcome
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
            self.notify(Event::Round)?;
            self.rejoin();
            self.release()?;
            core::mem::swap(&mut round, &mut self.groups);
            round.drain(..).try_for_each(|group| self.take_turn(group))?;
        }
        if is_complete {
            self.finish_flights()?;
        }
        self.notify(Event::ClusterEnded { is_complete })
    }

    /// Gives each group its first turn. One that finishes leaves its registers to the next.
    fn start(&mut self, cluster: u64) -> Outcome {
        let &Program { units, group_size, cluster_size, shared_bytes, .. } = self.program;
        while self.cubes.len() < cluster_size {
            let shared = Storage::new(shared_bytes as u64)?;
            let (position, live, flights) = Default::default();
            self.cubes.push(Cube { position, shared, live, flights });
        }
        let lanes = |first| Mask::range(0..group_size.min(units - first));
        self.first_cube = cluster * cluster_size as u64;
        for (index, cube) in (self.first_cube..).zip(&mut self.cubes) {
            cube.position = self.launch.position(index);
            cube.flights = Flights::default();
            cube.live.clear();
            cube.live.extend((0..units).step_by(group_size).map(lanes));
        }
        self.notify(Event::ClusterStarted(cluster))?;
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
        if matches!(group.state, State::Ready | State::Diverged) {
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
            if partner.state == State::Converging {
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
                self.notify(Event::CubeBarrier(cube))?;
                for group in self.groups.iter_mut().filter(|group| group.cube == cube) {
                    (group.state, group.pc) = (State::Ready, group.pc + 1);
                }
            }
        }
        if joins {
            self.notify(Event::ClusterBarrier)?;
        }
        self.wake()?;
        if self.groups.iter().all(|group| group.state != State::Ready) {
            for group in self.groups.iter_mut().filter(|group| group.state == State::Converging) {
                group.state = State::Diverged;
            }
        }
        Ok(())
    }
}
