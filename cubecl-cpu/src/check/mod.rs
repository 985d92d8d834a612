//! The checker, which follows the interpreter as its [`Observer`].
//!
//! Whether two accesses race depends on the barriers and fences between them, never on which
//! happened to run first.

mod convergence;
mod deadlock;
mod finite;
mod flight;
mod memory;
mod order;
mod pages;
mod plan;
mod shadow;
mod turns;
mod violation;
mod written;

use core::mem::take;
use std::collections::HashMap;

use cubecl_ir::MemoryId;
use cubecl_runtime::Error;

use crate::mask::Mask;
use crate::program::{Pc, Program, Watch};
use crate::run::{Event, Observer, Outcome, Site, View};
use memory::Lines;
use order::CubeClocks;
use shadow::Cells;
use turns::{SyncState, Turns};
use violation::Violation;

pub(crate) use pages::BufferShadow;
pub(crate) use plan::Plan;
pub(crate) use written::Written;

/// What the threads of a checked launch share.
pub(crate) struct Shadow<'a> {
    plan: &'a Plan,
    pub buffers: Vec<BufferShadow<'a>>,
    turns: Turns,
}

impl<'a> Shadow<'a> {
    pub fn new(plan: &'a Plan, buffers: Vec<BufferShadow<'a>>) -> Self {
        Self { plan, buffers, turns: Turns::default() }
    }

    /// A checker for one of the threads.
    pub fn checker(&self) -> Box<dyn Observer + '_> {
        let (cubes, cluster, sync, has_turn, progress, cycle) = Default::default();
        Box::new(Checker { shadow: self, cubes, cluster, sync, has_turn, progress, cycle })
    }
}

/// One thread's checker.
struct Checker<'a> {
    shadow: &'a Shadow<'a>,
    cubes: Vec<CubeState>,
    cluster: u64,
    /// The launch's once this cluster has its turn, and until then the cluster's own.
    sync: SyncState,
    has_turn: bool,
    /// Counts the changes to buffers, so that a loop that makes any is not taken for a deadlock.
    progress: u64,
    cycle: deadlock::Cycle,
}

/// What the checker keeps of a running cube.
#[derive(Default)]
struct CubeState {
    clocks: CubeClocks,
    /// By memory. Earlier cubes' epochs are recognised by their ids, and need no clearing.
    shared: Vec<Cells>,
    /// The lanes that have written each element of a local, by memory and first unit.
    locals: HashMap<(MemoryId, usize), Vec<Mask>>,
    /// The step, memory and element of each unit's latest atomic.
    polls: Vec<Option<(Pc, (MemoryId, usize))>>,
    divergences: convergence::Divergences,
    flight: flight::AsyncState,
}

impl Observer for Checker<'_> {
    fn observe(&mut self, view: View<'_>, event: Event<'_>) -> Outcome {
        match event {
            Event::ClusterStarted(cluster) => self.start(view.program, cluster),
            Event::Round => self.check_progress(view)?,
            Event::Watch(watch, group) => {
                self.watch(Site { view, group, pc: group.pc - 1 }, watch)?
            }
            Event::CubeBarrier(cube) => self.open_barrier(view, cube)?,
            Event::ClusterBarrier => self.join_cluster(view)?,
            Event::BarrierInit => self.await_turn(view)?,
            Event::Arrival(by, barrier) => self.arrive(by, barrier),
            Event::PhaseEnded(barrier) => self.end_phase(barrier),
            Event::ProxyFence(by) => self.proxy_fence(by),
            Event::BufferCopy(access, run) => self.buffer_copy(view, access, run)?,
            Event::Started(access) => self.begin(view, access)?,
            Event::Completed(access, barrier) => self.complete(access, barrier),
            Event::Unawaited(access, at) => {
                return Err(Violation::Unawaited.report(view, access, at));
            }
            Event::ClusterEnded { is_complete } => self.finish(view, is_complete)?,
        }
        Ok(())
    }

    fn orders_clusters(&self) -> bool {
        self.shadow.plan.cubes_interact
    }
}

impl Checker<'_> {
    /// Gets ready for the cubes of a cluster.
    fn start(&mut self, program: &Program, cluster: u64) {
        let first = cluster * program.cluster_size as u64;
        self.cubes.resize_with(program.cluster_size, CubeState::default);
        for (index, cube) in (first..).zip(&mut self.cubes) {
            cube.clocks.start(program, index, first, self.shadow.plan.has_fences);
            cube.shared.resize_with(program.places.len(), Cells::default);
            cube.locals.values_mut().for_each(Vec::clear);
            cube.polls.clear();
            cube.divergences.clear();
            cube.flight = flight::AsyncState::default();
        }
        (self.cluster, self.cycle) = (cluster, deadlock::Cycle::default());
    }

    fn finish(&mut self, view: View<'_>, is_complete: bool) -> Outcome {
        if is_complete {
            self.end_cluster(view)?;
        }
        let (sync, had_turn) = (take(&mut self.sync), take(&mut self.has_turn));
        if self.shadow.plan.cubes_interact {
            self.shadow.turns.finish(self.cluster, had_turn.then_some(sync));
        }
        Ok(())
    }

    fn await_turn(&mut self, view: View<'_>) -> Outcome {
        if self.shadow.plan.cubes_interact && !self.has_turn {
            // This error is never shown, since a launch reports the fault of its lowest cluster.
            let stopped = || Error::Unsupported("an earlier cube had a fault".into());
            self.sync = self.shadow.turns.take(view, self.cluster).ok_or_else(stopped)?;
            self.has_turn = true;
        }
        Ok(())
    }

    fn watch(&mut self, site: Site<'_>, watch: Watch) -> Outcome {
        match watch {
            Watch::Access { memory, width, writes } => {
                self.access(Lines { site, memory, width: width.into(), writes })?
            }
            Watch::Discard(memory) => self.discard(site.group, memory),
            Watch::BeforeAtomic(memory) => self.before_atomic(site, memory)?,
            Watch::Atomic(op, memory) => self.atomic(site, op, memory)?,
            Watch::Sync(sync) => self.sync(site, sync)?,
            Watch::Phase(memory) => self.pass_phase(site, memory),
            Watch::Warpgroup(sums) => self.warpgroup(site, sums)?,
            Watch::Sums { memory, writes } => self.touch_sums(site, memory, writes)?,
            Watch::PreviousLaunch => self.wait_for_previous_launch(site),
            Watch::Plane => self.whole_planes(site)?,
            Watch::Branch => self.branch(site),
            Watch::Finite { operands, result, across_plane } => {
                finite::check(site, operands, result, across_plane)?
            }
        }
        Ok(())
    }
}
