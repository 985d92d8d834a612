//! Shadow memory: the accesses to each element that a later one could race with.

use std::collections::HashMap;

use cubecl_runtime::AccessKind;

use super::order::{Barriers, ClockGraph, CubeClocks, Epoch};
use super::violation::Violation;

/// The history of some cells, each of which stands for a few neighbouring elements.
#[derive(Default)]
pub(super) struct Cells {
    /// Empty until something is written.
    pub writes: Box<[Epoch]>,
    /// Of the unordered reads since the write, the two that it takes the widest barrier to order.
    /// A barrier that puts both before a later write does so for all the others.
    pub reads: Box<[[Epoch; 2]]>,
    /// Those others. They are kept only if the kernel has fences, which can order any subset.
    more_reads: HashMap<usize, Vec<Epoch>>,
}

/// The earlier access that a new one races with.
#[derive(Clone, Copy)]
pub(super) struct Race(pub AccessKind, pub Epoch);

/// Finds the races of one step's accesses to one memory, and records those accesses.
pub(super) struct Detector<'a> {
    pub clocks: &'a CubeClocks,
    graph: &'a mut ClockGraph,
    barriers: Barriers<'a>,
    /// Epochs of cubes with lower ids count as no access: they are left over from the earlier
    /// clusters that used this shared memory.
    pub floor: u32,
    has_fences: bool,
}

impl<'a> Detector<'a> {
    #[inline(always)]
    pub fn new(clocks: &'a CubeClocks, graph: &'a mut ClockGraph, is_shared: bool) -> Self {
        let (barriers, has_fences) = (clocks.barriers(is_shared), !clocks.units.is_empty());
        let floor = if is_shared { clocks.first_id } else { 1 };
        Self { clocks, graph, barriers, floor, has_fences }
    }

    #[inline(always)]
    fn is_ordered(&self, earlier: Epoch, now: Epoch) -> bool {
        earlier.cube < self.floor || self.barriers.precedes(earlier, now.unit())
    }

    #[inline(always)]
    pub fn check(&mut self, kind: AccessKind, earlier: Epoch, now: Epoch) -> Result<(), Race> {
        if self.is_ordered(earlier, now)
            || self.clocks.happens_before(self.graph, earlier, now.unit())
        {
            return Ok(());
        }
        Err(Race(kind, earlier))
    }

    /// Records a read or a write, and says whether the launch has given the cell a value.
    #[inline(always)]
    pub fn access(
        &mut self,
        cells: &mut Cells,
        cell: usize,
        now: Epoch,
        writes: bool,
    ) -> Result<bool, Race> {
        if writes {
            return self.write(cells, cell, now).map(|()| true);
        }
        let write = cells.last_write(cell);
        self.check(AccessKind::Write, write, now)?;
        self.note_read(cells, cell, now);
        Ok(write.cube >= self.floor)
    }

    /// Records a read without looking for a race.
    #[inline(always)]
    pub fn note_read(&self, cells: &mut Cells, cell: usize, now: Epoch) {
        let [first, second] = &mut cells.reads[cell];
        if self.is_ordered(*first, now) {
            *first = now;
        } else if self.is_ordered(*second, now) {
            *second = now;
        } else if self.has_fences {
            self.remember(cells.more_reads.entry(cell).or_default(), now);
        } else if self.barriers.distance(*first, now) > self.barriers.distance(*first, *second) {
            *second = now;
        }
    }

    fn remember(&self, reads: &mut Vec<Epoch>, now: Epoch) {
        if reads.len() == reads.capacity() {
            // Only each unit's latest read matters.
            reads.retain(|&read| !self.is_ordered(read, now));
            reads.sort_by_key(|read| (read.cube, read.unit(), !read.time));
            reads.dedup_by_key(|read| (read.cube, read.unit()));
            reads.reserve(reads.len());
        }
        reads.push(now);
    }

    #[inline(always)]
    pub fn write(&mut self, cells: &mut Cells, cell: usize, now: Epoch) -> Result<(), Race> {
        let write = core::mem::replace(&mut cells.writes[cell], now);
        self.check(AccessKind::Write, write, now)?;
        if cell < cells.reads.len() {
            let [first, second] = cells.reads[cell];
            cells.reads[cell] = [Epoch::NONE; 2];
            self.check(AccessKind::Read, first, now)?;
            self.check(AccessKind::Read, second, now)?;
        }
        if !cells.more_reads.is_empty() {
            for read in cells.more_reads.remove(&cell).unwrap_or_default() {
                self.check(AccessKind::Read, read, now)?;
            }
        }
        Ok(())
    }

    /// Sees that an atomic finds a value in a cell, or records that it stores the first one.
    pub fn atomic(
        &mut self,
        cells: &mut Cells,
        cell: usize,
        now: Epoch,
        stores: bool,
    ) -> Result<(), Violation> {
        let first = cells.writes[cell];
        if first.cube < self.floor {
            cells.writes[cell] = stores.then_some(now).ok_or(Violation::Unwritten)?;
        } else if first != Epoch::INITIAL
            && let Err(race) = self.check(AccessKind::Write, first, now)
        {
            // Of two unordered stores either will do for a later read, and a cell has room for one.
            let either = stores.then_some(Epoch::INITIAL);
            cells.writes[cell] = either.ok_or(Violation::UnorderedInit(race))?;
        }
        Ok(())
    }
}

impl Cells {
    /// Makes room for writes to `len` cells, or for reads.
    #[inline(always)]
    pub fn prepare(&mut self, len: usize, writes: bool) {
        if writes && self.writes.is_empty() {
            self.writes = vec![Epoch::NONE; len].into();
        } else if !writes && self.reads.is_empty() {
            self.reads = vec![[Epoch::NONE; 2]; len].into();
        }
    }

    #[inline(always)]
    pub fn last_write(&self, cell: usize) -> Epoch {
        if cell < self.writes.len() { self.writes[cell] } else { Epoch::NONE }
    }
}
