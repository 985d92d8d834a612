//! Accesses that are in flight, and the barriers and waits that end them.
//!
//! Such an access is checked twice. When it starts, whatever it conflicts with must happen before the
//! unit that starts it. Its cells are then *busy*, and a conflicting access is a missing wait. That
//! lasts until the access completes, and is recorded in the shadow memory as any other is.

use core::mem::take;
use core::ops::Range;
use std::collections::{BTreeMap, HashMap};

use cubecl_ir::MemoryId;
use cubecl_runtime::{AccessKind, CheckKind};

use super::Checker;
use super::order::{Epoch, VectorClock};
use super::shadow::{Detector, Race};
use super::violation::Violation;
use crate::run::{Actor, AsyncAccess, BarrierId, Outcome, PLANE, Site, View};

/// The operations in flight on one cell: a write, or any number of reads.
#[derive(Clone, Copy)]
pub(super) struct Busy {
    latest: Epoch,
    reads: u32,
}

/// What the checker keeps of one cube's asynchronous operations.
#[derive(Default)]
pub(super) struct AsyncState {
    /// By memory, and then by cell.
    pub busy: BTreeMap<MemoryId, Vec<Busy>>,
    /// For each barrier, the join of its arrivals' clocks: now, and when its last phase ended.
    barriers: BTreeMap<(MemoryId, usize), [VectorClock; 2]>,
    /// The times of each unit's proxy fences.
    fences: HashMap<usize, Vec<u32>>,
    /// The latest arrival here of each unit of another cube. This cube must not end before it.
    remote_arrivals: BTreeMap<(usize, usize), (Actor, Epoch, BarrierId)>,
    /// For each plane with a warpgroup fence, the sums that it has touched since, and where.
    touched: BTreeMap<usize, Vec<(MemoryId, AccessKind, Actor)>>,
    /// For each plane, how many products it has started, and the last.
    products: BTreeMap<usize, (u64, Actor)>,
    /// For each unit, whether it has waited for the previous launch.
    has_waited: Vec<bool>,
}

impl Busy {
    const IDLE: Self = Self { latest: Epoch::NONE, reads: 0 };

    /// What an access would conflict with.
    #[inline(always)]
    pub fn conflict(self, writes: bool) -> Option<Violation> {
        let kind = if self.reads == 0 { AccessKind::Write } else { AccessKind::Read };
        let conflicts = self.latest.cube != 0 && (writes || self.reads == 0);
        conflicts.then_some(Violation::InFlight(Race(kind, self.latest)))
    }
}

fn cells(runs: &[Range<usize>], granule: usize) -> impl Iterator<Item = usize> {
    runs.iter().flat_map(move |run| run.start / granule..run.end.div_ceil(granule))
}

impl Checker<'_> {
    pub(super) fn begin(&mut self, view: View<'_>, started: AsyncAccess<'_>) -> Outcome {
        let AsyncAccess { access, cube, runs } = started;
        let (by, memory, writes) = (access.by, access.memory, access.kind == AccessKind::Write);
        let granule = self.shadow.plan.granules[memory.index()];
        let count = view.len(memory) / granule;
        let mut history = take(&mut self.cubes[cube].shared[memory.index()]);
        let mut busy = take(self.cubes[cube].flight.busy.entry(memory).or_default());
        history.prepare(count, writes);
        busy.resize(count, Busy::IDLE);

        let own = &self.cubes[by.cube];
        let mut detector = Detector::new(&own.clocks, &mut self.sync.graph, true);
        let now = own.clocks.epoch(by.pc, by.unit);
        // Neighbouring cells mostly have the same history.
        let mut cleared = None;
        for cell in cells(runs, granule) {
            let fail = |violation: Violation| violation.report(view, access, cell * granule);
            let raced = |race| fail(Violation::RaceAtStart(race));
            if let Some(violation) = busy[cell].conflict(writes) {
                return Err(fail(violation));
            }
            busy[cell] = Busy { latest: now, reads: busy[cell].reads + u32::from(!writes) };
            if writes {
                detector.write(&mut history, cell, now).map_err(raced)?;
                continue;
            }
            let write = history.last_write(cell);
            if cleared.replace(write) == Some(write) {
                continue;
            }
            if write.cube < detector.floor {
                return Err(fail(Violation::Unwritten));
            }
            detector.check(AccessKind::Write, write, now).map_err(raced)?;
            // The writer's first proxy fence after the write must also happen before this start.
            let fences = own.flight.fences.get(&write.unit()).map_or(&[][..], |times| times);
            let fence = fences.get(fences.partition_point(|&time| time <= write.time));
            let mut is_known =
                |&time| detector.check(AccessKind::Write, write.at(time), now).is_ok();
            if !write.is_landing() && !fence.is_some_and(&mut is_known) {
                return Err(fail(Violation::Unfenced(Race(AccessKind::Write, write))));
            }
        }
        self.cubes[cube].shared[memory.index()] = history;
        self.cubes[cube].flight.busy.insert(memory, busy);
        Ok(())
    }

    /// Turns an access in flight into an ordinary one of the unit that has waited for it. A load that
    /// lands on a barrier instead happens before whatever follows that barrier's phase.
    pub(super) fn complete(&mut self, done: AsyncAccess<'_>, barrier: Option<BarrierId>) {
        let (by, memory) = (done.access.by, done.access.memory);
        let clocks = &mut self.cubes[by.cube].clocks;
        let mut now = clocks.epoch(by.pc, by.unit);
        if let Some(barrier) = barrier {
            let landed;
            (now, landed) = clocks.landing(&mut self.sync.graph, now);
            self.release_to(barrier, landed);
        }
        let cube = &mut self.cubes[done.cube];
        let (history, busy) =
            (&mut cube.shared[memory.index()], cube.flight.busy.entry(memory).or_default());
        let detector = Detector::new(&cube.clocks, &mut self.sync.graph, true);
        for cell in cells(done.runs, self.shadow.plan.granules[memory.index()]) {
            if done.access.kind == AccessKind::Write {
                history.writes[cell] = now;
            } else {
                detector.note_read(history, cell, now);
                busy[cell].reads -= 1;
            }
            if busy[cell].reads == 0 {
                busy[cell] = Busy::IDLE;
            }
        }
    }

    pub(super) fn proxy_fence(&mut self, by: Actor) {
        let cube = &mut self.cubes[by.cube];
        cube.flight.fences.entry(by.unit).or_default().push(cube.clocks.tick());
    }

    fn release_to(&mut self, (cube, memory, index): BarrierId, clock: VectorClock) {
        let [arrived, _] = self.cubes[cube].flight.barriers.entry((memory, index)).or_default();
        *arrived = self.sync.graph.join(*arrived, clock);
    }

    pub(super) fn arrive(&mut self, by: Actor, barrier: BarrierId) {
        let clocks = &mut self.cubes[by.cube].clocks;
        let now = clocks.epoch(by.pc, by.unit);
        let released = clocks.release(&mut self.sync.graph, by.unit);
        self.release_to(barrier, released);
        if barrier.0 != by.cube {
            self.cubes[barrier.0]
                .flight
                .remote_arrivals
                .insert((by.cube, by.unit), (by, now, barrier));
        }
    }

    pub(super) fn end_phase(&mut self, (cube, memory, index): BarrierId) {
        let [arrived, ended] = self.cubes[cube].flight.barriers.entry((memory, index)).or_default();
        *ended = *arrived;
    }

    /// The running units have waited at barriers.
    pub(super) fn pass_phase(&mut self, site: Site<'_>, memory: MemoryId) {
        let cube = &mut self.cubes[site.group.cube];
        for lane in site.group.mask.lanes() {
            let barrier = cube.flight.barriers.get(&(memory, site.input(0, lane) as usize));
            let (unit, ended) =
                (site.group.first_unit + lane, barrier.and_then(|clocks| clocks[1]));
            cube.clocks.acquire(&mut self.sync.graph, unit, ended);
        }
    }

    /// Joins the clocks of all cubes. Each has just passed its own barrier, so unit 0 stands for it.
    pub(super) fn join_cluster(&mut self, view: View<'_>) -> Outcome {
        self.await_turn(view)?;
        let (graph, mut all) = (&mut self.sync.graph, None);
        for cube in &mut self.cubes {
            let released = cube.clocks.release(graph, 0);
            all = graph.join(all, released);
        }
        for cube in &mut self.cubes {
            (0..view.program.units).for_each(|unit| cube.clocks.acquire(graph, unit, all));
        }
        Ok(())
    }

    /// The running planes start a product into some sums, or else pass a warpgroup fence.
    pub(super) fn warpgroup(&mut self, site: Site<'_>, sums: Option<MemoryId>) -> Outcome {
        let (view, flight) = (site.view, &mut self.cubes[site.group.cube].flight);
        for lanes in site.group.mask.planes(PLANE) {
            let by = site.group.actor(lanes.start);
            let Some(sums) = sums else {
                flight.touched.entry(by.unit / PLANE).or_default().clear();
                continue;
            };
            let (count, last) = flight.products.entry(by.unit / PLANE).or_insert((0, by));
            (*count, *last) = (*count + 1, by);
            let touched = flight.touched.get(&(by.unit / PLANE));
            let earlier = touched.and_then(|all| all.iter().find(|it| it.0 == sums));
            if touched.is_none() || earlier.is_some() {
                let earlier = earlier.map(|&(_, kind, by)| view.describe(kind, by));
                let both = earlier.into_iter().chain([view.describe(AccessKind::Write, by)]);
                let note = "a warpgroup fence must come before the product";
                return Err(view.report(
                    CheckKind::MissingFence,
                    Some((sums, 0)),
                    both.collect(),
                    note,
                ));
            }
        }
        Ok(())
    }

    /// The running units load or store the sums of products.
    pub(super) fn touch_sums(&mut self, site: Site<'_>, sums: MemoryId, writes: bool) -> Outcome {
        let (view, kind) = (site.view, if writes { AccessKind::Write } else { AccessKind::Read });
        for lanes in site.group.mask.planes(PLANE) {
            let first = lanes.clone().find(|&lane| site.group.mask.contains(lane));
            let by = site.group.actor(first.unwrap_or(lanes.start));
            if let Some(product) = view.product_in_flight(by, sums) {
                let both = vec![view.describe(AccessKind::Write, product), view.describe(kind, by)];
                let note = "the product may not have ended: `wgmma::wait` first";
                return Err(view.report(CheckKind::MissingWait, Some((sums, 0)), both, note));
            }
            let touched = self.cubes[by.cube].flight.touched.get_mut(&(by.unit / PLANE));
            if let Some(touched) = touched.filter(|all| all.iter().all(|it| it.0 != sums)) {
                touched.push((sums, kind, by));
            }
        }
        Ok(())
    }

    pub(super) fn wait_for_previous_launch(&mut self, site: Site<'_>) {
        let has_waited = &mut self.cubes[site.group.cube].flight.has_waited;
        has_waited.resize(site.view.program.units, false);
        site.group.units().for_each(|unit| has_waited[unit] = true);
    }

    /// Whether a unit has waited for the previous launch.
    pub(super) fn has_waited(&self, by: Actor) -> bool {
        self.cubes[by.cube].flight.has_waited.get(by.unit) == Some(&true)
    }

    /// Looks for what the cubes of a cluster have left undone.
    pub(super) fn end_cluster(&mut self, view: View<'_>) -> Outcome {
        let (graph, units) = (&mut self.sync.graph, view.program.units);
        for (rank, cube) in self.cubes.iter_mut().enumerate() {
            let AsyncState { remote_arrivals, products, .. } = take(&mut cube.flight);
            for (by, arrival, (_, memory, index)) in remote_arrivals.into_values() {
                if !(0..units).any(|unit| cube.clocks.happens_before(graph, arrival, unit)) {
                    let note = format!(
                        "the cluster's cube {rank} may have ended by then: it must wait for this \
                         arrival, or all must `sync_cluster()` last"
                    );
                    let access = by.access(AccessKind::Atomic, memory);
                    return Err(view.fault(CheckKind::MissingWait, access, index, &note));
                }
            }
            for (&plane, &(count, by)) in &products {
                let lags = |other: &usize| products.get(other).is_none_or(|it| it.0 < count);
                if let Some(other) = (plane / 4 * 4..).take(4).find(lags) {
                    let start = view.describe(AccessKind::Wait, by);
                    let note = format!(
                        "plane {other} starts fewer products; all four planes of a warpgroup must \
                         start each together"
                    );
                    return Err(view.report(CheckKind::Divergence, None, vec![start], &note));
                }
            }
        }
        Ok(())
    }
}
