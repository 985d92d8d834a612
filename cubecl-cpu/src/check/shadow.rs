//! Shadow memory: the accesses to each element that a later one could race with.

use core::ops::Range;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl_runtime::{AccessKind, Result};

use super::order::{Barriers, Clocks, Graph, Stamp};
use super::{Plan, Written};
use crate::storage::{Elements, Storage};

/// The cells in a page, and the pages in a book. Both are made when first touched.
pub(super) const PAGE: usize = 256;
const BOOK: usize = 64;

/// The history of some cells, each of which stands for a few neighbouring elements.
#[derive(Default)]
pub(super) struct Cells {
    /// Empty until something is written.
    writes: Box<[Stamp]>,
    /// Two unordered reads since the write, as far apart as there are. Whatever barrier orders both
    /// before a later write also orders the others.
    reads: Box<[[Stamp; 2]]>,
    /// The others, which matter where fences can order some reads and not the rest.
    more_reads: HashMap<usize, Vec<Stamp>>,
}

/// The earlier access that a new one races with.
pub(super) struct Race(pub AccessKind, pub Stamp);

/// Judges the accesses of one step to one memory.
pub(super) struct Judge<'a> {
    pub clocks: &'a Clocks,
    pub graph: &'a mut Graph,
    pub barriers: Barriers<'a>,
    /// Stamps of cubes with lower numbers count as no access.
    pub floor: u32,
    pub has_fences: bool,
}

impl Judge<'_> {
    #[inline(always)]
    fn is_settled(&self, earlier: Stamp, now: Stamp) -> bool {
        earlier.cube < self.floor || self.barriers.precedes(earlier, now.unit())
    }

    #[inline(always)]
    fn check(&mut self, kind: AccessKind, earlier: Stamp, now: Stamp) -> Result<(), Race> {
        if self.is_settled(earlier, now) || self.clocks.knows(self.graph, earlier, now.unit()) {
            return Ok(());
        }
        Err(Race(kind, earlier))
    }

    /// Records a read, and says whether the cell has been written.
    #[inline(always)]
    pub fn read(&mut self, cells: &mut Cells, cell: usize, now: Stamp) -> Result<bool, Race> {
        let write = cells.last_write(cell);
        self.check(AccessKind::Write, write, now)?;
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
        Ok(write.cube >= self.floor)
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

    /// Records an atomic store, if it is the one that gives a cell its first value.
    pub fn initialize(&mut self, cells: &mut Cells, cell: usize, now: Stamp) {
        let first = cells.writes[cell];
        if first.cube < self.floor {
            cells.writes[cell] = now;
        } else if self.check(AccessKind::Atomic, first, now).is_err() {
            // Either store will do for a later read, and a cell has room for only one.
            cells.writes[cell] = Stamp::ANCIENT;
        }
    }

    /// Fails, with the store if there is one, unless a cell surely has a value by now.
    pub fn check_initialized(
        &mut self,
        cells: &Cells,
        cell: usize,
        now: Stamp,
    ) -> Result<(), Option<Stamp>> {
        match cells.last_write(cell) {
            first if first.cube < self.floor => Err(None),
            first if first.cube == Stamp::ANCIENT.cube => Ok(()),
            first => self.check(AccessKind::Atomic, first, now).map_err(|_| Some(first)),
        }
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
    fn last_write(&self, cell: usize) -> Stamp {
        if cell < self.writes.len() { self.writes[cell] } else { Stamp::NONE }
    }
}

#[derive(Default)]
pub(super) struct Page {
    pub cells: Cells,
    /// The elements as they were before the launch, if it may have to be undone.
    backup: Option<Storage>,
}

type Book = [Mutex<Page>; BOOK];

/// The shadow of one buffer argument during one launch.
pub(crate) struct BufferShadow<'a> {
    elements: Elements<'a>,
    ty: cubecl_ir::DType,
    granule: usize,
    /// What was written before the launch, and the argument's first byte in it.
    before: &'a Written,
    offset: usize,
    pub(super) is_all_written: bool,
    keeps_backup: bool,
    /// Empty if the kernel cannot write the buffer.
    books: Box<[OnceLock<Box<Book>>]>,
}

impl<'a> BufferShadow<'a> {
    /// The shadow of a kernel's buffer with this index, which starts at byte `offset` of `before`.
    pub fn new(
        (plan, index): (&Plan, usize),
        declared: &cubecl_ir::Memory,
        elements: Elements<'a>,
        (before, offset): (&'a Written, usize),
        keeps_backup: bool,
    ) -> Self {
        let (ty, granule) = (declared.ty, plan.granules[index]);
        let cells = if declared.is_writable() { elements.len() / granule } else { 0 };
        let books = (0..cells.div_ceil(PAGE * BOOK)).map(|_| OnceLock::new()).collect();
        let is_all_written = before.is_known_written(offset + elements.len() * ty.size());
        Self { elements, ty, granule, before, offset, is_all_written, keeps_backup, books }
    }

    fn bytes(&self, elements: Range<usize>) -> Range<usize> {
        self.offset + elements.start * self.ty.size()..self.offset + elements.end * self.ty.size()
    }

    /// The first of some elements that had no value before the launch.
    pub(super) fn first_unwritten(&self, elements: Range<usize>) -> Option<usize> {
        let byte = self.before.first_gap(self.bytes(elements))?;
        Some((byte - self.offset) / self.ty.size())
    }

    fn page_elements(&self, page: usize) -> Range<usize> {
        let size = PAGE * self.granule;
        page * size..self.elements.len().min((page + 1) * size)
    }

    /// Locks a page and makes it ready for reads or writes. The buffer must be writable.
    pub(super) fn page(&self, index: usize, writes: bool) -> Result<MutexGuard<'_, Page>> {
        let book = self.books[index / BOOK]
            .get_or_init(|| Box::new(core::array::from_fn(|_| Mutex::default())));
        let mut page = book[index % BOOK].lock().unwrap_or_else(PoisonError::into_inner);
        page.cells.prepare(PAGE, writes);
        let elements = self.page_elements(index);
        // What had no value needs none when the launch is run again.
        let has_values = || self.before.has_any(self.bytes(elements.clone()));
        if writes && self.keeps_backup && page.backup.is_none() && has_values() {
            let bytes = elements.len() * self.ty.size();
            let backup = Storage::new(bytes as u64)?;
            let copy = backup.elements(0..bytes, self.ty);
            elements.enumerate().for_each(|(to, from)| copy.set(to, self.elements.get(from)));
            page.backup = Some(backup);
        }
        Ok(page)
    }

    fn into_pages(self, mut visit: impl FnMut(&Self, usize, &Page)) {
        for (index, book) in self.books.iter().enumerate() {
            for (index, page) in
                (index * BOOK..).zip(book.get().into_iter().flat_map(|book| &**book))
            {
                visit(&self, index, &page.lock().unwrap_or_else(PoisonError::into_inner));
            }
        }
    }

    /// Puts back what the launch overwrote.
    pub fn undo(self) {
        self.into_pages(|shadow, index, page| {
            let Some(backup) = &page.backup else { return };
            let elements = shadow.page_elements(index);
            let copy = backup.elements(0..elements.len() * shadow.ty.size(), shadow.ty);
            elements.enumerate().for_each(|(from, to)| shadow.elements.set(to, copy.get(from)));
        });
    }

    /// The runs of bytes of the allocation to which the launch gave their first values.
    pub fn into_written(self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        if self.is_all_written {
            return runs;
        }
        self.into_pages(|shadow, index, page| {
            let mut first = index * PAGE * shadow.granule;
            for cells in page.cells.writes.chunk_by(|a, b| (a.cube == 0) == (b.cube == 0)) {
                let end = first + cells.len() * shadow.granule;
                runs.extend((cells[0].cube != 0).then(|| shadow.bytes(first..end)));
                first = end;
            }
        });
        runs
    }
}
