//! Accesses that are in flight, and the barriers and waits that end them.
//!
//! Such an access is judged twice. When it starts, whatever it conflicts with must be ordered before
//! the unit that starts it. Then its elements are *busy*, until a wait makes it an ordinary access
//! of the waiting unit, or one that only those who pass a barrier's phase know of.

use core::mem::take;
use core::ops::Range;
use std::collections::{BTreeMap, HashMap};

use cubecl_ir::MemoryId;
use cubecl_runtime::{AccessKind, CheckKind};

use super::memory::judge;
use super::order::{Knowledge, Stamp};
use super::pages::PAGE;
use super::shadow::Race;
use super::{Checker, Site};
use crate::run::{Actor, Area, BarrierId, Fault, Outcome, PLANE, Worker};

/// What an operation that starts does to shared memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// It sees the stores of units only after their proxy fences.
    Read,
    Write,
}

/// The operations in flight on one cell: a write, or any number of reads.
#[derive(Clone, Copy)]
pub(super) struct Busy {
    latest: Stamp,
    reads: u32,
}

/// What the checker keeps of one cube's asynchronous operations.
#[derive(Default)]
pub(super) struct Traffic {
    /// By memory, and then by cell.
    busy: BTreeMap<MemoryId, Vec<Busy>>,
    /// For each barrier, what has arrived, and what had by the end of its last phase.
    barriers: BTreeMap<(MemoryId, usize), [Knowledge; 2]>,
    /// The times of each unit's proxy fences.
    fences: HashMap<usize, Vec<u32>>,
    /// The latest arrival here of each unit of another cube.
    visits: BTreeMap<(usize, usize), (Actor, Stamp, BarrierId)>,
    /// For each plane with a warpgroup fence, the sums that it has touched since, and where.
    touched: BTreeMap<usize, Vec<(MemoryId, AccessKind, Actor)>>,
    /// For each plane, how many products it has started, and the last.
    products: BTreeMap<usize, (u64, Actor)>,
    /// For each unit, whether it has waited for the previous launch.
    has_waited: Vec<bool>,
}

impl Busy {
    const IDLE: Self = Self { latest: Stamp::NONE, reads: 0 };

    /// What an access would conflict with.
    #[inline(always)]
    pub fn conflict(self, writes: bool) -> Option<Race> {
        let kind = if self.reads == 0 { AccessKind::Write } else { AccessKind::Read };
        (self.latest.cube != 0 && (writes || self.reads == 0)).then_some(Race(kind, self.latest))
    }
}

impl Traffic {
    pub fn busy(&self, memory: MemoryId) -> Option<&[Busy]> {
        self.busy.get(&memory).map(|cells| &cells[..])
    }
}

fn cells(runs: &[Range<usize>], granule: usize) -> impl Iterator<Item = usize> {
    runs.iter().flat_map(move |run| run.start / granule..run.end.div_ceil(granule))
}

/// A report on an access that comes too soon after an earlier one.
#[cold]
pub(super) fn conflict(
    worker: &Worker<'_>,
    kind: CheckKind,
    place: (MemoryId, usize),
    Race(earlier, stamp): Race,
    later: (AccessKind, Actor),
) -> Box<Fault> {
    let note = match (kind, earlier) {
        (CheckKind::MissingFence, _) => {
            "the unit that wrote it must call `tma::fence()`, before the barrier between the two"
        }
        (CheckKind::MissingWait, AccessKind::Write) => {
            "the copy may not have landed: `wait_copies` or wait at its barrier first"
        }
        (CheckKind::MissingWait, _) => {
            "it may still be being read: `wgmma::wait` or `wait_stores` first"
        }
        _ if stamp.is_landing() => "this unit has not waited for the phase in which the load lands",
        _ => "nothing orders them: put a barrier between the first and the start of the second",
    };
    let mut fault = worker.fault(kind, place, &[later], note);
    if let Fault::Error(cubecl_runtime::Error::Check(report)) = &mut *fault {
        report.accesses.insert(0, worker.launch.recall(earlier, stamp));
    }
    fault
}

impl Checker<'_> {
    pub fn begin(
        &mut self,
        worker: &Worker<'_>,
        by: Actor,
        area: Area<'_>,
        start: Start,
    ) -> Outcome {
        let Area { cube, memory, runs } = area;
        let (granule, writes) = (self.shadow.plan.granules[memory.index()], start == Start::Write);
        let count = worker.elements(cube, memory).len() / granule;
        let mut history = take(&mut self.cubes[cube].shared[memory.index()]);
        let mut busy = take(self.cubes[cube].traffic.busy.entry(memory).or_default());
        history.prepare(count, writes);
        busy.resize(count, Busy::IDLE);

        let own = &self.cubes[by.cube];
        let (mut judge, now) =
            (judge(&own.clocks, &mut self.hearsay.graph, true), own.clocks.stamp(by.pc, by.unit));
        let access = (if writes { AccessKind::Write } else { AccessKind::Read }, by);
        // Neighbouring cells mostly have the same history.
        let mut cleared = None;
        for cell in cells(runs, granule) {
            let place = (memory, cell * granule);
            let fail = |kind, race| conflict(worker, kind, place, race, access);
            if let Some(race) = busy[cell].conflict(writes) {
                return Err(fail(CheckKind::MissingWait, race));
            }
            busy[cell] = Busy { latest: now, reads: busy[cell].reads + u32::from(!writes) };
            if writes {
                judge.write(&mut history, cell, now).map_err(|it| fail(CheckKind::DataRace, it))?;
                continue;
            }
            let write = history.last_write(cell);
            if cleared.replace(write) == Some(write) {
                continue;
            }
            if write.cube < judge.floor {
                let note = "shared memory starts without values: write or load the tile first";
                return Err(worker.fault(CheckKind::UninitializedRead, place, &[access], note));
            }
            judge
                .check(AccessKind::Write, write, now)
                .map_err(|it| fail(CheckKind::DataRace, it))?;
            let fences = own.traffic.fences.get(&write.unit()).map_or(&[][..], |times| times);
            let fence = fences.get(fences.partition_point(|&time| time <= write.time));
            let mut is_known = |&time| judge.check(AccessKind::Write, write.at(time), now).is_ok();
            if !write.is_landing() && !fence.is_some_and(&mut is_known) {
                return Err(fail(CheckKind::MissingFence, Race(AccessKind::Write, write)));
            }
        }
        self.cubes[cube].shared[memory.index()] = history;
        self.cubes[cube].traffic.busy.insert(memory, busy);
        Ok(())
    }

    /// Ends a read, which the unit that started it has waited for.
    pub fn end_read(&mut self, by: Actor, Area { memory, runs, .. }: Area<'_>) -> Outcome {
        let (cube, granule) = (&mut self.cubes[by.cube], self.shadow.plan.granules[memory.index()]);
        let (history, busy) =
            (&mut cube.shared[memory.index()], cube.traffic.busy.entry(memory).or_default());
        let (judge, now) =
            (judge(&cube.clocks, &mut self.hearsay.graph, true), cube.clocks.stamp(by.pc, by.unit));
        for cell in cells(runs, granule) {
            judge.note_read(history, cell, now);
            busy[cell].reads -= 1;
            if busy[cell].reads == 0 {
                busy[cell] = Busy::IDLE;
            }
        }
        Ok(())
    }

    /// Ends a write that lands on a barrier, or else that the unit that started it has waited for.
    pub fn end_write(&mut self, by: Actor, area: Area<'_>, barrier: Option<BarrierId>) -> Outcome {
        let clocks = &mut self.cubes[by.cube].clocks;
        let mut stamp = clocks.stamp(by.pc, by.unit);
        if let Some(barrier) = barrier {
            let landed;
            (stamp, landed) = clocks.landing(&mut self.hearsay.graph, stamp);
            self.deliver(barrier, landed);
        }
        let (cube, memory) = (&mut self.cubes[area.cube], area.memory);
        let busy = cube.traffic.busy.entry(memory).or_default();
        for cell in cells(area.runs, self.shadow.plan.granules[memory.index()]) {
            cube.shared[memory.index()].writes[cell] = stamp;
            busy[cell] = Busy::IDLE;
        }
        Ok(())
    }

    /// An access to a run of a buffer by a copy, which counts as that of the unit that starts it.
    pub fn buffer_run(
        &mut self,
        worker: &Worker<'_>,
        by: Actor,
        memory: MemoryId,
        run: Range<usize>,
        writes: bool,
    ) -> Outcome {
        let access = (if writes { AccessKind::Write } else { AccessKind::Read }, by);
        self.require_previous_launch(worker, access, (memory, run.start))?;
        let (buffer, clocks) = (&self.shadow.buffers[memory.index()], &self.cubes[by.cube].clocks);
        let require_values = |run: Range<usize>| match buffer.first_unwritten(run) {
            None => Ok(()),
            Some(element) => {
                let (kind, note) = (CheckKind::UninitializedRead, "the buffer has no value there");
                Err(worker.fault(kind, (memory, element), &[access], note))
            }
        };
        if !worker.program.kernel[memory].is_writable() {
            return if buffer.is_all_written { Ok(()) } else { require_values(run) };
        }
        self.progress += u64::from(writes);
        let (mut judge, now) =
            (judge(clocks, &mut self.hearsay.graph, false), clocks.stamp(by.pc, by.unit));
        let granule = self.shadow.plan.granules[memory.index()];
        for cell in cells(&[run], granule) {
            let mut page = buffer.page(cell / PAGE, writes)?;
            let page = page.cells(writes);
            let has_value = match writes {
                true => judge.write(page, cell % PAGE, now).map(|()| true),
                false => judge.read(page, cell % PAGE, now),
            };
            let place = (memory, cell * granule);
            if !has_value
                .map_err(|race| conflict(worker, CheckKind::DataRace, place, race, access))?
            {
                require_values(place.1..place.1 + granule)?;
            }
        }
        Ok(())
    }

    pub fn proxy_fence(&mut self, by: Actor) -> Outcome {
        let cube = &mut self.cubes[by.cube];
        cube.traffic.fences.entry(by.unit).or_default().push(cube.clocks.tick());
        Ok(())
    }

    fn deliver(&mut self, (cube, memory, index): BarrierId, knowledge: Knowledge) {
        let [arrived, _] = self.cubes[cube].traffic.barriers.entry((memory, index)).or_default();
        *arrived = self.hearsay.graph.union(*arrived, knowledge);
    }

    pub fn arrive(&mut self, by: Actor, barrier: BarrierId) -> Outcome {
        let clocks = &mut self.cubes[by.cube].clocks;
        let now = clocks.stamp(by.pc, by.unit);
        let released = clocks.release(&mut self.hearsay.graph, by.unit);
        self.deliver(barrier, released);
        if barrier.0 != by.cube {
            self.cubes[barrier.0].traffic.visits.insert((by.cube, by.unit), (by, now, barrier));
        }
        Ok(())
    }

    pub fn end_phase(&mut self, (cube, memory, index): BarrierId) -> Outcome {
        let [arrived, ended] =
            self.cubes[cube].traffic.barriers.entry((memory, index)).or_default();
        *ended = *arrived;
        Ok(())
    }

    /// The running units have waited at barriers.
    pub(super) fn pass_phase(&mut self, site: Site<'_>, memory: MemoryId) -> Outcome {
        let cube = &mut self.cubes[site.group.cube];
        for lane in site.group.mask.lanes() {
            let barrier = cube.traffic.barriers.get(&(memory, site.input(0, lane) as usize));
            let (unit, ended) = (site.group.first_unit + lane, barrier.and_then(|known| known[1]));
            cube.clocks.acquire(&mut self.hearsay.graph, unit, ended);
        }
        Ok(())
    }

    /// Tells all units what each cube knows, after each has passed a barrier of its own.
    pub fn join_cluster(&mut self, worker: &Worker<'_>) -> Outcome {
        self.await_turn(worker)?;
        let (graph, mut all) = (&mut self.hearsay.graph, None);
        for cube in &mut self.cubes {
            let released = cube.clocks.release(graph, 0);
            all = graph.union(all, released);
        }
        for cube in &mut self.cubes {
            (0..worker.program.units).for_each(|unit| cube.clocks.acquire(graph, unit, all));
        }
        Ok(())
    }

    /// The running planes start a product into some sums, or else pass a warpgroup fence.
    pub(super) fn warpgroup(&mut self, site: Site<'_>, sums: Option<MemoryId>) -> Outcome {
        let traffic = &mut self.cubes[site.group.cube].traffic;
        for lanes in site.group.mask.planes(PLANE) {
            let by = site.group.actor(lanes.start);
            let Some(sums) = sums else {
                traffic.touched.entry(by.unit / PLANE).or_default().clear();
                continue;
            };
            let (count, last) = traffic.products.entry(by.unit / PLANE).or_insert((0, by));
            (*count, *last) = (*count + 1, by);
            let touched = traffic.touched.get(&(by.unit / PLANE));
            let earlier = touched.and_then(|all| all.iter().find(|it| it.0 == sums));
            if touched.is_none() || earlier.is_some() {
                let earlier = earlier.map(|&(_, kind, by)| (kind, by));
                let accesses = Vec::from_iter(earlier.into_iter().chain([(AccessKind::Write, by)]));
                let note = "a warpgroup fence must come before the product";
                return Err(site.worker.fault(CheckKind::MissingFence, (sums, 0), &accesses, note));
            }
        }
        Ok(())
    }

    /// The running units load or store the sums of products.
    pub(super) fn touch_sums(&mut self, site: Site<'_>, sums: MemoryId, writes: bool) -> Outcome {
        let kind = if writes { AccessKind::Write } else { AccessKind::Read };
        for lanes in site.group.mask.planes(PLANE) {
            let first = lanes.clone().find(|&lane| site.group.mask.contains(lane));
            let by = site.group.actor(first.unwrap_or(lanes.start));
            if let Some(product) = site.worker.product_in_flight(by, sums) {
                let accesses = [(AccessKind::Write, product), (kind, by)];
                let note = "the product may not have ended: `wgmma::wait` first";
                return Err(site.worker.fault(CheckKind::MissingWait, (sums, 0), &accesses, note));
            }
            let touched = self.cubes[by.cube].traffic.touched.get_mut(&(by.unit / PLANE));
            if let Some(touched) = touched.filter(|all| all.iter().all(|it| it.0 != sums)) {
                touched.push((sums, kind, by));
            }
        }
        Ok(())
    }

    pub(super) fn wait_for_previous_launch(&mut self, site: Site<'_>) -> Outcome {
        let has_waited = &mut self.cubes[site.group.cube].traffic.has_waited;
        has_waited.resize(site.worker.program.units, false);
        site.units().for_each(|unit| has_waited[unit] = true);
        Ok(())
    }

    pub(super) fn require_previous_launch(
        &self,
        worker: &Worker<'_>,
        access @ (_, by): (AccessKind, Actor),
        place: (MemoryId, usize),
    ) -> Outcome {
        let has_waited = self.cubes[by.cube].traffic.has_waited.get(by.unit) == Some(&true);
        if has_waited || !worker.program.kernel.settings.dependent_launch {
            return Ok(());
        }
        let note = "the previous launch may still run: `wait_for_previous_launch()` first";
        Err(worker.fault(CheckKind::MissingWait, place, &[access], note))
    }

    /// Looks for what the cubes of a cluster have left undone.
    pub fn end_cluster(&mut self, worker: &Worker<'_>) -> Outcome {
        let (graph, units) = (&mut self.hearsay.graph, worker.program.units);
        for (rank, cube) in self.cubes.iter_mut().enumerate() {
            let Traffic { visits, products, .. } = take(&mut cube.traffic);
            for (by, arrival, (_, memory, index)) in visits.into_values() {
                if !(0..units).any(|unit| cube.clocks.knows(graph, arrival, unit)) {
                    let note = format!(
                        "the cluster's cube {rank} may have ended by then: it must wait for this \
                         arrival, or all must `sync_cluster()` last"
                    );
                    let (place, accesses) = ((memory, index), [(AccessKind::Atomic, by)]);
                    return Err(worker.fault(CheckKind::MissingWait, place, &accesses, note));
                }
            }
            for (&plane, &(count, by)) in &products {
                let lags = |other: &usize| products.get(other).is_none_or(|it| it.0 < count);
                if let Some(other) = (plane / 4 * 4..).take(4).find(lags) {
                    let start = worker.describe(AccessKind::Wait, by.pc, by.cube, by.unit);
                    let note = format!(
                        "plane {other} starts fewer products; all four planes of a warpgroup must \
                         start each together"
                    );
                    return Err(worker.report(CheckKind::Divergence, vec![start], note).into());
                }
            }
        }
        Ok(())
    }
}
