//! Data races, and reads of what nothing wrote.

use core::ops::Range;

use cubecl_ir::{Atomic, MemoryId, Space};
use cubecl_runtime::AccessKind;

use super::Checker;
use super::pages::PAGE;
use super::shadow::{Cells, Detector};
use super::violation::Violation;
use crate::mask::{MAX_LANES, Mask};
use crate::registers::each;
use crate::run::{Group, MemoryAccess, Outcome, Site, View};

/// The fewest lanes with consecutive lines that are worth recording as one stripe.
const MIN_STRIPE: usize = 4;

/// A load or store of one line in each running lane.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub site: Site<'a>,
    pub memory: MemoryId,
    pub width: usize,
    pub writes: bool,
}

impl Lines<'_> {
    /// Visits each lane with its line's index. The interpreter reports those out of bounds.
    #[inline(always)]
    fn each(self, lanes: Mask, mut visit: impl FnMut(usize, usize) -> Outcome) -> Outcome {
        let count = (self.site.view.len(self.memory) / self.width) as u64;
        let mut indices = [0; MAX_LANES];
        self.site.read_input(0, lanes, &mut indices);
        for lane in lanes.lanes() {
            let line = indices[lane % MAX_LANES];
            if line < count {
                visit(lane, line as usize)?;
            }
        }
        Ok(())
    }

    /// The lanes that must be recorded. If all read one line and only barriers order accesses, the
    /// first and the last will do: a barrier that covers both covers the lanes between them.
    fn lanes(self, has_fences: bool) -> Mask {
        let (mask, is_broadcast) = (self.site.group.mask, !self.writes && self.site.is_uniform(0));
        if is_broadcast && !has_fences { mask.ends() } else { mask }
    }

    #[cold]
    fn fail(self, lane: usize, violation: Violation, element: usize) -> Outcome {
        let kind = if self.writes { AccessKind::Write } else { AccessKind::Read };
        let access = self.site.group.actor(lane).access(kind, self.memory);
        Err(violation.report(self.site.view, access, element))
    }
}

impl Checker<'_> {
    pub(super) fn access(&mut self, lines: Lines<'_>) -> Outcome {
        let Lines { site: Site { view, group, .. }, memory, width, writes } = lines;
        if view.program.kernel.settings.dependent_launch
            && memory.index() < self.shadow.buffers.len()
        {
            lines.each(group.mask, |lane, line| match self.has_waited(group.actor(lane)) {
                true => Ok(()),
                false => lines.fail(lane, Violation::TooEarly, line * width),
            })?;
        }
        if let Some(busy) = self.cubes[group.cube].flight.busy.get(&memory) {
            let granule = self.shadow.plan.granules[memory.index()];
            lines.each(group.mask, |lane, line| {
                let mut cells = line * width / granule..(line + 1) * width / granule;
                let found = cells.find_map(|cell| Some((busy[cell].conflict(writes)?, cell)));
                found
                    .map_or(Ok(()), |(violation, cell)| lines.fail(lane, violation, cell * granule))
            })?;
        }
        match view.program.kernel[memory].space {
            Space::Buffer { writable: true } if writes => self.writable_buffer::<true>(lines),
            Space::Buffer { writable: true } => self.writable_buffer::<false>(lines),
            Space::Buffer { writable: false } => {
                let buffer = &self.shadow.buffers[memory.index()];
                let lanes = if buffer.is_all_written { Mask::NONE } else { lines.lanes(false) };
                lines.each(lanes, |lane, line| {
                    let gap = buffer.first_unwritten(line * width..(line + 1) * width);
                    gap.map_or(Ok(()), |element| lines.fail(lane, Violation::Unwritten, element))
                })
            }
            Space::Local { .. } => self.local(lines),
            _ if writes => self.shared::<true>(lines),
            _ => self.shared::<false>(lines),
        }
    }

    fn shared<const WRITES: bool>(&mut self, lines: Lines<'_>) -> Outcome {
        let (plan, Site { view, group, pc }) = (self.shadow.plan, lines.site);
        let (cube, granule) = (&mut self.cubes[group.cube], plan.granules[lines.memory.index()]);
        let (cells, span) = (&mut cube.shared[lines.memory.index()], lines.width / granule);
        cells.prepare(view.len(lines.memory) / granule, WRITES);
        let mut detector = Detector::new(&cube.clocks, &mut self.sync.graph, true);
        let first = cube.clocks.epoch(pc, group.first_unit);
        lines.each(lines.lanes(plan.has_fences), |lane, line| {
            let (now, start) = (first.by_later_unit(lane), line.wrapping_mul(span));
            each!(cell in start..start.wrapping_add(span) => {
                match detector.access(cells, cell, now, WRITES) {
                    Ok(true) => {}
                    Ok(false) => return lines.fail(lane, Violation::Unwritten, cell * granule),
                    Err(race) => return lines.fail(lane, Violation::Race(race), cell * granule),
                }
            });
            Ok(())
        })
    }

    /// Records what it can of an access as stripes, and gives the lanes that are left.
    fn stripes(&self, lines: Lines<'_>) -> Outcome<Mask> {
        let (Site { group, pc, .. }, width) = (lines.site, lines.width);
        let (buffer, clocks) =
            (&self.shadow.buffers[lines.memory.index()], &self.cubes[group.cube].clocks);
        let (mut left, mut stripe) = (group.mask, (0, 0..0));
        let mut record = |(lane, cells): (usize, Range<usize>)| -> Outcome {
            let (now, first) = (clocks.epoch(pc, group.first_unit + lane), cells.start % PAGE);
            let had_values =
                || buffer.first_unwritten(cells.start * width..cells.end * width).is_none();
            let (in_page, writes) = (first..first + cells.len(), lines.writes);
            if cells.len() >= MIN_STRIPE
                && buffer
                    .page(cells.start / PAGE, writes)?
                    .add_stripe(in_page, now, writes, had_values)
            {
                left = left - Mask::range(lane..lane + cells.len());
            }
            Ok(())
        };
        lines.each(group.mask, |lane, line| {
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

    fn writable_buffer<const WRITES: bool>(&mut self, lines: Lines<'_>) -> Outcome {
        let (plan, Site { group, pc, .. }) = (self.shadow.plan, lines.site);
        let (buffer, granule) =
            (&self.shadow.buffers[lines.memory.index()], plan.granules[lines.memory.index()]);
        let (span, mut locked) = (lines.width / granule, None);
        let mut lanes = lines.lanes(plan.has_fences);
        if span == 1 {
            lanes = lanes & self.stripes(lines)?;
        }
        let mut detector =
            Detector::new(&self.cubes[group.cube].clocks, &mut self.sync.graph, false);
        self.progress += u64::from(WRITES);
        let first = detector.clocks.epoch(pc, group.first_unit);
        lines.each(lanes, |lane, line| {
            let (now, cells) = (first.by_later_unit(lane), line * span..(line + 1) * span);
            let fail = |violation, element| lines.fail(lane, violation, element);
            buffer.access(&mut detector, &mut locked, (cells, now, WRITES), fail)
        })
    }

    /// A copy's access to a run of a buffer counts as an access by the unit that starts the copy.
    pub(super) fn buffer_copy(
        &mut self,
        view: View<'_>,
        access: MemoryAccess,
        run: Range<usize>,
    ) -> Outcome {
        let (MemoryAccess { by, memory, .. }, writes) = (access, access.kind == AccessKind::Write);
        let (buffer, clocks) = (&self.shadow.buffers[memory.index()], &self.cubes[by.cube].clocks);
        let fail = |violation: Violation, element| Err(violation.report(view, access, element));
        if view.program.kernel.settings.dependent_launch && !self.has_waited(by) {
            fail(Violation::TooEarly, run.start)
        } else if view.program.kernel[memory].is_writable() {
            self.progress += u64::from(writes);
            let granule = self.shadow.plan.granules[memory.index()];
            let (cells, now) =
                (run.start / granule..run.end.div_ceil(granule), clocks.epoch(by.pc, by.unit));
            let mut detector = Detector::new(clocks, &mut self.sync.graph, false);
            buffer.access(&mut detector, &mut None, (cells, now, writes), fail)
        } else {
            let gap = if buffer.is_all_written { None } else { buffer.first_unwritten(run) };
            gap.map_or(Ok(()), |element| fail(Violation::Unwritten, element))
        }
    }

    pub(super) fn discard(&mut self, group: &Group, local: MemoryId) {
        let written = self.cubes[group.cube].locals.get_mut(&(local, group.first_unit));
        written.into_iter().flatten().for_each(|lanes| *lanes = *lanes - group.mask);
    }

    fn local(&mut self, lines: Lines<'_>) -> Outcome {
        let Lines { site: site @ Site { group, .. }, memory, width, writes } = lines;
        let written = self.cubes[group.cube].locals.entry((memory, group.first_unit)).or_default();
        written.resize(site.view.len(memory), Mask::NONE);
        // With one index for all lanes, the first lane's visit does for them all.
        let (is_uniform, first) = (site.is_uniform(0), group.mask.first().unwrap_or(0));
        lines.each(if is_uniform { Mask::only(first) } else { group.mask }, |lane, line| {
            let lanes = if is_uniform { group.mask } else { Mask::only(lane) };
            for (element, written) in written.iter_mut().enumerate().skip(line * width).take(width)
            {
                if writes {
                    *written = *written | lanes;
                } else if let Some(lane) = (lanes - *written).first() {
                    return lines.fail(lane, Violation::Unwritten, element);
                }
            }
            Ok(())
        })
    }

    pub(super) fn before_atomic(&mut self, site: Site<'_>, memory: MemoryId) -> Outcome {
        let (buffer, mut saved) = (&self.shadow.buffers[memory.index()], None);
        Lines { site, memory, width: 1, writes: true }.each(site.group.mask, |_, element| {
            // Asking for a page to write has its values saved.
            if saved.replace(element / PAGE) != Some(element / PAGE) {
                drop(buffer.page(element / PAGE, true)?);
            }
            Ok(())
        })?;
        self.await_turn(site.view)
    }

    /// Atomics do not race with each other, but they need a first value, and they carry vector
    /// clocks from the fence before a write to the fence after a read.
    pub(super) fn atomic(&mut self, site: Site<'_>, op: Atomic, memory: MemoryId) -> Outcome {
        let (Site { view, group, .. }, is_store) = (site, op == Atomic::Store);
        let buffer = self.shadow.buffers.get(memory.index());
        let cube = &mut self.cubes[group.cube];
        cube.polls.resize(view.program.units, None);
        for lane in group.mask.lanes() {
            let (unit, element) = (group.first_unit + lane, site.input(0, lane) as usize);
            let now = cube.clocks.epoch(site.pc, unit);
            let mut detector = Detector::new(&cube.clocks, &mut self.sync.graph, buffer.is_none());
            let access = group.actor(lane).access(AccessKind::Atomic, memory);
            let mut first_value = |cells: &mut Cells, cell| {
                let outcome = detector.atomic(cells, cell, now, is_store);
                outcome.map_err(|violation| violation.report(view, access, element))
            };
            if let Some(buffer) = buffer {
                if buffer.first_unwritten(element..element + 1).is_some() {
                    first_value(buffer.page(element / PAGE, true)?.cells(true), element % PAGE)?;
                }
                let has_changed =
                    is_store || site.input(1, lane) != view.buffer_value(memory, element);
                self.progress += u64::from(has_changed);
            } else {
                cube.shared[memory.index()].prepare(view.len(memory), true);
                first_value(&mut cube.shared[memory.index()], element)?;
            }
            cube.polls[unit] = Some((site.pc, (memory, element)));

            let owner = if buffer.is_some() { 0 } else { cube.clocks.id };
            let Some(clocks) = cube.clocks.units.get_mut(unit) else { continue };
            let published = self.sync.published.entry((owner, memory, element)).or_default();
            if is_store {
                *published = clocks.released;
                continue;
            }
            clocks.observed = self.sync.graph.join(clocks.observed, *published);
            let has_failed =
                op == Atomic::CompareExchange && site.input(1, lane) != site.input(2, lane);
            if op != Atomic::Load && !has_failed {
                *published = self.sync.graph.join(*published, clocks.released);
            }
        }
        Ok(())
    }
}
