//! Shadow memory: the accesses to each element that a later one could race with.

use std::collections::HashMap;

use cubecl_runtime::AccessKind;

use super::order::{Barriers, Clocks, Graph, Stamp};
use super::violation::Violation;

/// The history of some cells, each of which stands for a few neighbouring elements.
#[derive(Default)]
pub(super) struct Cells {
    /// Empty until something is written.
    pub writes: Box<[Stamp]>,
    /// Two unordered reads since the write, as far apart as there are. Whatever barrier orders both
    /// before a later write also orders the others.
    pub reads: Box<[[Stamp; 2]]>,
    /// The others, which matter where fences can order some reads and not the rest.
    more_reads: HashMap<usize, Vec<Stamp>>,
}

/// The earlier access that a new one races with.
#[derive(Clone, Copy)]
pub(super) struct Race(pub AccessKind, pub Stamp);

/// Judges the accesses of one step to one memory.
pub(super) struct Judge<'a> {
    pub clocks: &'a Clocks,
    graph: &'a mut Graph,
    barriers: Barriers<'a>,
    /// Stamps of cubes with lower numbers count as no access.
    pub floor: u32,
    has_fences: bool,
}

impl<'a> Judge<'a> {
    #[inline(always)]
    pub fn new(clocks: &'a Clocks, graph: &'a mut Graph, is_shared: bool) -> Self {
        let (barriers, has_fences) = (clocks.barriers(is_shared), !clocks.relays.is_empty());
        let floor = if is_shared { clocks.first_number } else { 1 };
        Self { clocks, graph, barriers, floor, has_fences }
    }

    #[inline(always)]
    fn is_settled(&self, earlier: Stamp, now: Stamp) -> bool {
        earlier.cube < self.floor || self.barriers.precedes(earlier, now.unit())
    }

    #[inline(always)]
    pub fn check(&mut self, kind: AccessKind, earlier: Stamp, now: Stamp) -> Result<(), Race> {
        if self.is_settled(earlier, now) || self.clocks.knows(self.graph, earlier, now.unit()) {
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
        now: Stamp,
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

    /// Records a read without judging it.
    #[inline(always)]
    pub fn note_read(&self, cells: &mut Cells, cell: usize, now: Stamp) {
        let [first, second] = &mut cells.reads[cell];
        if self.is_settled(*first, now) {
            *first = now;
        } else if self.is_settled(*second, now) {
            *second = now;
        } else if self.has_fences {
            self.remember(cells.more_reads.entry(cell).or_default(), now);
        } else if self.barriers.distance(*first, now) > self.barriers.distance(*first, *second) {
            *second = now;
        }
    }

    fn remember(&self, reads: &mut Vec<Stamp>, now: Stamp) {
        if reads.len() == reads.capacity() {
            // Only each unit's latest read matters.
            reads.retain(|&read| !self.is_settled(read, now));
            reads.sort_by_key(|read| (read.cube, read.unit(), !read.time));
            reads.dedup_by_key(|read| (read.cube, read.unit()));
            reads.reserve(reads.len());
        }
        reads.push(now);
    }

    #[inline(always)]
    pub fn write(&mut self, cells: &mut Cells, cell: usize, now: Stamp) -> Result<(), Race> {
        let write = core::mem::replace(&mut cells.writes[cell], now);
        self.check(AccessKind::Write, write, now)?;
        if cell < cells.reads.len() {
            let [first, second] = cells.reads[cell];
            cells.reads[cell] = [Stamp::NONE; 2];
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
        now: Stamp,
        stores: bool,
    ) -> Result<(), Violation> {
        let first = cells.writes[cell];
        if first.cube < self.floor {
            cells.writes[cell] = stores.then_some(now).ok_or(Violation::Unwritten)?;
        } else if first != Stamp::ANCIENT
            && let Err(race) = self.check(AccessKind::Write, first, now)
        {
            // Of two unordered stores either will do for a later read, and a cell has room for one.
            let either = stores.then_some(Stamp::ANCIENT);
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
            self.writes = vec![Stamp::NONE; len].into();
        } else if !writes && self.reads.is_empty() {
            self.reads = vec![[Stamp::NONE; 2]; len].into();
        }
    }

    #[inline(always)]
    pub fn last_write(&self, cell: usize) -> Stamp {
        if cell < self.writes.len() { self.writes[cell] } else { Stamp::NONE }
    }
}
