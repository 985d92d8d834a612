//! Data races, and reads of what nothing wrote.

use core::ops::Range;

use cubecl_ir::{Atomic, MemoryId, Space};
use cubecl_runtime::{Access, AccessKind, CheckKind};

use super::flight::conflict;
use super::order::{Clocks, Graph, Stamp};
use super::pages::PAGE;
use super::shadow::{Cells, Judge, Race};
use super::{Checker, Site};
use crate::mask::{MAX_LANES, Mask};
use crate::registers::{CHUNK, Word, each, with_word};
use crate::run::{Actor, Fault, Outcome};

/// The fewest lanes with consecutive lines that are recorded as one.
const MIN_STRIPE: usize = 4;

/// A load or store of one line in each running lane.
#[derive(Clone, Copy)]
struct Lines<'a> {
    site: Site<'a>,
    memory: MemoryId,
    width: usize,
    writes: bool,
}

impl Lines<'_> {
    /// Visits each lane with its line's index. The access itself reports those out of bounds.
    #[inline(always)]
    fn each(
        self,
        lanes: Mask,
        len: usize,
        mut visit: impl FnMut(usize, usize) -> Outcome,
    ) -> Outcome {
        let (registers, index) = (&self.site.group.registers, self.site.step().inputs[0]);
        let count = (len / self.width) as u64;
        let mut indices = [0; MAX_LANES];
        with_word!(registers.column(index), W => each!(chunk in lanes.chunks() => {
            let words = registers.view::<W>(index).chunk(chunk).0.get();
            each!(lane in 0..CHUNK => indices[chunk % (MAX_LANES / CHUNK) * CHUNK + lane] = words[lane].bits());
        }));
        for lane in lanes.lanes() {
            let line = indices[lane % MAX_LANES];
            if line < count {
                visit(lane, line as usize)?;
            }
        }
        Ok(())
    }

    /// The lanes that stand for all. Where they read one line and only barriers order accesses,
    /// whatever is ordered with the outermost two is ordered with those between.
    fn lanes(self, has_fences: bool) -> Mask {
        let group = self.site.group;
        let is_broadcast =
            !self.writes && !group.registers.column(self.site.step().inputs[0]).varying;
        if is_broadcast && !has_fences { group.mask.ends() } else { group.mask }
    }

    fn own_access(self, lane: usize) -> Access {
        self.site.access(if self.writes { AccessKind::Write } else { AccessKind::Read }, lane)
    }

    fn own(self, lane: usize) -> (AccessKind, Actor) {
        (self.own_access(lane).kind, self.site.group.actor(lane))
    }

    #[cold]
    fn conflict(self, kind: CheckKind, lane: usize, element: usize, race: Race) -> Box<Fault> {
        conflict(self.site.worker, kind, (self.memory, element), race, self.own(lane))
    }

    #[cold]
    fn race(self, lane: usize, element: usize, Race(kind, stamp): Race) -> Box<Fault> {
        if stamp.is_landing() {
            return self.conflict(CheckKind::DataRace, lane, element, Race(kind, stamp));
        }
        let accesses = vec![self.site.worker.launch.recall(kind, stamp), self.own_access(lane)];
        let is_shared =
            matches!(self.site.worker.program.kernel[self.memory].space, Space::Shared { .. });
        let note = match &accesses[..] {
            [a, b] if a.cube != b.cube => {
                "nothing orders different cubes: use atomics, a second launch, or fences around an atomic"
            }
            [a, b] if (a.kind, a.file, a.line) == (b.kind, b.file, b.line) => {
                "let one unit write each element, use atomics, or put a barrier between the writes"
            }
            [a, b] if (a.file, a.line) == (b.file, b.line) => {
                "to update one element from several units, use `Atomic`; to read a neighbour's, \
                 put a barrier between the read and the write"
            }
            _ if is_shared => {
                "put `sync_cube()` between them; not even the units of a plane run in step"
            }
            _ => "put `sync_storage()` between them; `sync_cube()` orders only shared memory",
        };
        fault(self.site, CheckKind::DataRace, self.memory, element, accesses, note)
    }

    #[cold]
    fn unwritten(self, lane: usize, element: usize) -> Box<Fault> {
        unwritten(self.site, self.memory, element, self.own_access(lane))
    }
}

fn fault(
    site: Site<'_>,
    kind: CheckKind,
    memory: MemoryId,
    element: usize,
    accesses: Vec<Access>,
    note: &str,
) -> Box<Fault> {
    let mut report = site.report(kind, accesses, note);
    report.variable = Some(site.worker.program.kernel[memory].name.clone());
    report.element = Some(element as u64);
    report.into()
}

fn unwritten(site: Site<'_>, memory: MemoryId, element: usize, read: Access) -> Box<Fault> {
    let note = match site.worker.program.kernel[memory].space {
        Space::Buffer { .. } => {
            "a buffer from `empty` has no values: write it first, or use `zeros`"
        }
        Space::Shared { .. } => {
            "shared memory starts without values: write it first, with a barrier before others read it"
        }
        _ => "an `Array` starts without values: write the element first",
    };
    fault(site, CheckKind::UninitializedRead, memory, element, vec![read], note)
}

#[inline(always)]
pub(super) fn judge<'a>(clocks: &'a Clocks, graph: &'a mut Graph, is_shared: bool) -> Judge<'a> {
    let (barriers, has_fences) = (clocks.barriers(is_shared), !clocks.relays.is_empty());
    let floor = if is_shared { clocks.first_number } else { 1 };
    Judge { clocks, graph, barriers, floor, has_fences }
}

impl Checker<'_> {
    pub(super) fn access(
        &mut self,
        site: Site<'_>,
        memory: MemoryId,
        width: usize,
        writes: bool,
    ) -> Outcome {
        let lines = Lines { site, memory, width, writes };
        let len = site.worker.elements(site.group.cube, memory).len();
        if site.worker.program.kernel.settings.dependent_launch
            && memory.index() < self.shadow.buffers.len()
        {
            lines.each(site.group.mask, len, |lane, line| {
                self.require_previous_launch(site.worker, lines.own(lane), (memory, line * width))
            })?;
        }
        if let Some(busy) = self.cubes[site.group.cube].traffic.busy(memory) {
            let granule = self.shadow.plan.granules[memory.index()];
            lines.each(site.group.mask, len, |lane, line| {
                let mut cells = line * width / granule..(line + 1) * width / granule;
                let found = cells.find_map(|cell| Some((cell, busy[cell].conflict(writes)?)));
                found.map_or(Ok(()), |(cell, race)| {
                    Err(lines.conflict(CheckKind::MissingWait, lane, cell * granule, race))
                })
            })?;
        }
        match site.worker.program.kernel[memory].space {
            Space::Buffer { writable: true } => self.writable_buffer(lines, len),
            Space::Buffer { writable: false } => {
                let buffer = &self.shadow.buffers[memory.index()];
                let lanes = if buffer.is_all_written { Mask::NONE } else { lines.lanes(false) };
                lines.each(lanes, len, |lane, line| {
                    let gap = buffer.first_unwritten(line * width..(line + 1) * width);
                    gap.map_or(Ok(()), |element| Err(lines.unwritten(lane, element)))
                })
            }
            _ if writes => self.shared::<true>(lines, len),
            _ => self.shared::<false>(lines, len),
        }
    }

    fn shared<const WRITES: bool>(&mut self, lines: Lines<'_>, len: usize) -> Outcome {
        let (plan, Site { group, pc, .. }) = (self.shadow.plan, lines.site);
        let (cube, granule) = (&mut self.cubes[group.cube], plan.granules[lines.memory.index()]);
        let (cells, span) = (&mut cube.shared[lines.memory.index()], lines.width / granule);
        cells.prepare(len / granule, WRITES);
        let (mut judge, first) = (
            judge(&cube.clocks, &mut self.hearsay.graph, true),
            cube.clocks.stamp(pc, group.first_unit),
        );
        lines.each(lines.lanes(plan.has_fences), len, |lane, line| {
            let (now, start) = (first.by_later_unit(lane), line.wrapping_mul(span));
            each!(cell in start..start.wrapping_add(span) => {
                let has_value = match WRITES {
                    true => judge.write(cells, cell, now).map(|()| true),
                    false => judge.read(cells, cell, now),
                };
                match has_value {
                    Ok(true) => {}
                    Ok(false) => return Err(lines.unwritten(lane, cell * granule)),
                    Err(race) => return Err(lines.race(lane, cell * granule, race)),
                }
            });
            Ok(())
        })
    }

    /// Records what it can of an access as stripes, and gives the lanes that are left.
    fn stripes(&self, lines: Lines<'_>, len: usize) -> Outcome<Mask> {
        let (Site { group, pc, .. }, width) = (lines.site, lines.width);
        let (buffer, clocks) =
            (&self.shadow.buffers[lines.memory.index()], &self.cubes[group.cube].clocks);
        let (mut left, mut stripe) = (group.mask, (0, 0..0));
        let mut record = |(lane, cells): (usize, Range<usize>)| -> Outcome {
            let (now, first) = (clocks.stamp(pc, group.first_unit + lane), cells.start % PAGE);
            let had_values =
                || buffer.first_unwritten(cells.start * width..cells.end * width).is_none();
            let in_page = first..first + cells.len();
            if cells.len() >= MIN_STRIPE
                && buffer.page(cells.start / PAGE, lines.writes)?.add_stripe(
                    in_page,
                    now,
                    lines.writes,
                    had_values,
                )
            {
                left = left - Mask::range(lane..lane + cells.len());
            }
            Ok(())
        };
        lines.each(group.mask, len, |lane, line| {
            let (first_lane, cells) = &mut stripe;
            if line == cells.end
                && line % PAGE != 0
                && lane.wrapping_sub(*first_lane) == line.wrapping_sub(cells.start)
            {
                cells.end = line.wrapping_add(1);
                return Ok(());
            }
            let done = core::mem::replace(&mut stripe, (lane, line..line + 1));
            if done.1.end - done.1.start >= MIN_STRIPE { record(done) } else { Ok(()) }
        })?;
        record(stripe)?;
        Ok(left)
    }

    fn writable_buffer(&mut self, lines: Lines<'_>, len: usize) -> Outcome {
        let (plan, Site { group, pc, .. }) = (self.shadow.plan, lines.site);
        let (buffer, granule) =
            (&self.shadow.buffers[lines.memory.index()], plan.granules[lines.memory.index()]);
        let (span, mut locked) = (lines.width / granule, None);
        let mut lanes = lines.lanes(plan.has_fences);
        if span == 1 {
            lanes = lanes & self.stripes(lines, len)?;
        }
        let mut judge = judge(&self.cubes[group.cube].clocks, &mut self.hearsay.graph, false);
        self.progress += u64::from(lines.writes);
        lines.each(lanes, len, |lane, line| {
            let now = judge.clocks.stamp(pc, group.first_unit + lane);
            each!(cell in line * span..(line + 1) * span => {
                let page = match &mut locked {
                    Some((index, page)) if *index == cell / PAGE => page,
                    _ => {
                        // Holding two pages at once could deadlock.
                        locked = None;
                        &mut locked.insert((cell / PAGE, buffer.page(cell / PAGE, lines.writes)?)).1
                    }
                };
                let has_value = match lines.writes {
                    true => judge.write(page.cells(true), cell % PAGE, now).map(|()| true),
                    false => judge.read(page.cells(false), cell % PAGE, now),
                };
                if !has_value.map_err(|race| lines.race(lane, cell * granule, race))?
                    && !buffer.is_all_written
                    && let Some(element) =
                        buffer.first_unwritten(cell * granule..(cell + 1) * granule)
                {
                    return Err(lines.unwritten(lane, element));
                }
            });
            Ok(())
        })
    }

    pub(super) fn local(
        &mut self,
        site: Site<'_>,
        memory: MemoryId,
        width: usize,
        writes: bool,
    ) -> Outcome {
        let (lines, group) = (Lines { site, memory, width, writes }, site.group);
        let len = site.worker.program.kernel[memory].static_len().unwrap_or(0) as usize;
        let written = self.cubes[group.cube].locals.entry((memory, group.first_unit)).or_default();
        written.resize(len, Mask::NONE);
        // With one index for all lanes, the first lane's visit does for them all.
        let is_uniform = !group.registers.column(site.step().inputs[0]).varying;
        let first = group.mask.first().unwrap_or(0);
        lines.each(if is_uniform { Mask::only(first) } else { group.mask }, len, |lane, line| {
            let lanes = if is_uniform { group.mask } else { Mask::only(lane) };
            for (element, written) in written.iter_mut().enumerate().skip(line * width).take(width)
            {
                if writes {
                    *written = *written | lanes;
                } else if let Some(lane) = (lanes - *written).first() {
                    return Err(lines.unwritten(lane, element));
                }
            }
            Ok(())
        })
    }

    pub(super) fn before_atomic(&mut self, site: Site<'_>, memory: MemoryId) -> Outcome {
        let (buffer, mut saved) = (&self.shadow.buffers[memory.index()], None);
        let len = site.worker.elements(site.group.cube, memory).len();
        Lines { site, memory, width: 1, writes: true }.each(
            site.group.mask,
            len,
            |_, element| {
                // Asking for a page to write has its values saved.
                if saved.replace(element / PAGE) != Some(element / PAGE) {
                    drop(buffer.page(element / PAGE, true)?);
                }
                Ok(())
            },
        )?;
        self.await_turn(site.worker)
    }

    /// Atomics do not race with each other, but they need a first value, and they carry knowledge.
    pub(super) fn atomic(&mut self, site: Site<'_>, op: Atomic, memory: MemoryId) -> Outcome {
        let (group, is_store) = (site.group, op == Atomic::Store);
        let elements = site.worker.elements(group.cube, memory);
        let buffer = self.shadow.buffers.get(memory.index());
        let cube = &mut self.cubes[group.cube];
        cube.polls.resize(site.worker.program.units, None);
        for lane in group.mask.lanes() {
            let (unit, element) = (group.first_unit + lane, site.input(0, lane) as usize);
            let now = cube.clocks.stamp(site.pc, unit);
            let mut judge = judge(&cube.clocks, &mut self.hearsay.graph, buffer.is_none());
            let mut first_value = |cells: &mut Cells, cell| {
                if is_store {
                    judge.initialize(cells, cell, now);
                    return Ok(());
                }
                (judge.check_initialized(cells, cell, now))
                    .map_err(|store| uninitialized_atomic(site, memory, element, lane, store))
            };
            if let Some(buffer) = buffer {
                if buffer.first_unwritten(element..element + 1).is_some() {
                    first_value(buffer.page(element / PAGE, true)?.cells(true), element % PAGE)?;
                }
                self.progress +=
                    u64::from(is_store || site.input(1, lane) != elements.get(element));
            } else {
                cube.shared[memory.index()].prepare(elements.len(), true);
                first_value(&mut cube.shared[memory.index()], element)?;
            }
            cube.polls[unit] = Some((site.pc, element));

            let owner = if buffer.is_some() { 0 } else { cube.clocks.number };
            let Some(relay) = cube.clocks.relays.get_mut(unit) else { continue };
            let published = self.hearsay.published.entry((owner, memory, element)).or_default();
            if is_store {
                *published = relay.released;
                continue;
            }
            relay.seen = self.hearsay.graph.union(relay.seen, *published);
            let has_failed =
                op == Atomic::CompareExchange && site.input(1, lane) != site.input(2, lane);
            if op != Atomic::Load && !has_failed {
                *published = self.hearsay.graph.union(*published, relay.released);
            }
        }
        Ok(())
    }
}

#[cold]
fn uninitialized_atomic(
    site: Site<'_>,
    memory: MemoryId,
    element: usize,
    lane: usize,
    store: Option<Stamp>,
) -> Box<Fault> {
    let read = site.access(AccessKind::Atomic, lane);
    let Some(store) = store else { return unwritten(site, memory, element, read) };
    let accesses = vec![site.worker.launch.recall(AccessKind::Write, store), read];
    let note = "nothing orders the store of its first value before this access";
    fault(site, CheckKind::UninitializedRead, memory, element, accesses, note)
}
