//! The shadow of a buffer, in pages that are made when first touched.

use core::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl_runtime::Result;

use super::order::Epoch;
use super::shadow::{Cells, Detector};
use super::violation::Violation;
use super::{Plan, Written};
use crate::registers::each;
use crate::run::Outcome;
use crate::storage::{Elements, Storage};

/// The cells in a page, the pages in a page table, and the most stripes in a page.
pub(super) const PAGE: usize = 256;
const TABLE: usize = 64;
const STRIPES: usize = 16;

/// Consecutive cells, each touched by just one of as many consecutive units. Most buffers are
/// touched in no other way, and then need no cells.
struct Stripe {
    cells: Range<usize>,
    /// The first unit's latest read and write.
    latest: [Epoch; 2],
}

#[derive(Default)]
pub(super) struct Page {
    /// They do not overlap. There are none once there are cells.
    stripes: Vec<Stripe>,
    cells: Option<Box<Cells>>,
    /// The elements as they were before the launch, if it may have to be undone.
    backup: Option<Storage>,
}

impl Page {
    /// Records that consecutive units touch some cells, if no other unit has, and says whether it
    /// did. A read is recorded only if the cells surely have values.
    pub fn add_stripe(
        &mut self,
        cells: Range<usize>,
        now: Epoch,
        writes: bool,
        had_values: impl Fn() -> bool,
    ) -> bool {
        let overlaps =
            |stripe: &&mut Stripe| stripe.cells.start < cells.end && cells.start < stripe.cells.end;
        if let Some(stripe) = self.stripes.iter_mut().find(overlaps) {
            let is_own = |epoch: &Epoch| (epoch.cube, epoch.unit()) == (now.cube, now.unit());
            let fits = stripe.cells == cells && stripe.latest.iter().any(is_own);
            if fits {
                stripe.latest[usize::from(writes)] = now;
            }
            return fits;
        }
        let fits = self.cells.is_none() && self.stripes.len() < STRIPES && (writes || had_values());
        if fits {
            let latest = if writes { [Epoch::NONE, now] } else { [now, Epoch::NONE] };
            self.stripes.push(Stripe { cells, latest });
        }
        fits
    }

    /// The cells one by one, ready for reads or writes.
    #[inline(always)]
    pub fn cells(&mut self, writes: bool) -> &mut Cells {
        let cells = self.cells.get_or_insert_with(|| expand(core::mem::take(&mut self.stripes)));
        cells.prepare(PAGE, writes);
        cells
    }

    fn written(&self, mut visit: impl FnMut(Range<usize>)) {
        let stripes = self.stripes.iter().filter(|stripe| stripe.latest[1].cube != 0);
        stripes.for_each(|stripe| visit(stripe.cells.clone()));
        let (writes, mut start) = (self.cells.as_ref().map_or(&[][..], |cells| &cells.writes), 0);
        for run in writes.chunk_by(|a, b| (a.cube == 0) == (b.cube == 0)) {
            if run[0].cube != 0 {
                visit(start..start + run.len());
            }
            start += run.len();
        }
    }
}

fn expand(stripes: Vec<Stripe>) -> Box<Cells> {
    let mut all = Box::<Cells>::default();
    for Stripe { cells, latest: [read, write] } in stripes {
        for (unit, cell) in cells.enumerate() {
            if read.cube != 0 {
                all.prepare(PAGE, false);
                all.reads[cell][0] = read.by_later_unit(unit);
            }
            if write.cube != 0 {
                all.prepare(PAGE, true);
                all.writes[cell] = write.by_later_unit(unit);
            }
        }
    }
    all
}

type PageTable = [Mutex<Page>; TABLE];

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
    tables: Box<[OnceLock<Box<PageTable>>]>,
}

impl<'a> BufferShadow<'a> {
    /// The shadow of a kernel's buffer with this index, which starts at byte `offset` of `before`.
    pub fn new(
        (plan, index): (&Plan, usize),
        declared: &cubecl_ir::Memory,
        elements: Elements<'a>,
        (before, offset): (&'a Written, usize),
        may_be_undone: bool,
    ) -> Self {
        let keeps_backup = may_be_undone && plan.is_read[index];
        let (ty, granule) = (declared.ty, plan.granules[index]);
        let cells = if declared.is_writable() { elements.len() / granule } else { 0 };
        let tables = (0..cells.div_ceil(PAGE * TABLE)).map(|_| OnceLock::new()).collect();
        let is_all_written = before.is_known_written(offset + elements.len() * ty.size());
        Self { elements, ty, granule, before, offset, is_all_written, keeps_backup, tables }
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

    /// Locks a page, and saves its values if it is to be written. The buffer must be writable.
    pub(super) fn page(&self, index: usize, writes: bool) -> Result<MutexGuard<'_, Page>> {
        let table = self.tables[index / TABLE]
            .get_or_init(|| Box::new(core::array::from_fn(|_| Mutex::default())));
        let mut page = table[index % TABLE].lock().unwrap_or_else(PoisonError::into_inner);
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

    /// Records an access to some cells of a writable buffer. `fail` reports what is wrong with an
    /// element. `locked` keeps the latest page and its index, for the next call.
    #[inline(always)]
    pub(super) fn access<'b>(
        &'b self,
        detector: &mut Detector<'_>,
        locked: &mut Option<(usize, MutexGuard<'b, Page>)>,
        (cells, now, writes): (Range<usize>, Epoch, bool),
        fail: impl Fn(Violation, usize) -> Outcome,
    ) -> Outcome {
        each!(cell in cells => {
            let page = match locked {
                Some((index, page)) if *index == cell / PAGE => page,
                _ => {
                    // Holding two pages at once could deadlock.
                    *locked = None;
                    &mut locked.insert((cell / PAGE, self.page(cell / PAGE, writes)?)).1
                }
            };
            match detector.access(page.cells(writes), cell % PAGE, now, writes) {
                Err(race) => return fail(Violation::Race(race), cell * self.granule),
                Ok(has_value) if has_value || self.is_all_written => {}
                Ok(_) => if let Some(gap) = self.first_unwritten(cell * self.granule..(cell + 1) * self.granule) {
                    return fail(Violation::Unwritten, gap);
                }
            }
        });
        Ok(())
    }

    fn into_pages(self, mut visit: impl FnMut(&Self, usize, &Page)) {
        for (index, table) in self.tables.iter().enumerate() {
            let Some(table) = table.get() else { continue };
            for (index, page) in (index * TABLE..).zip(table.iter()) {
                visit(&self, index, &page.lock().unwrap_or_else(PoisonError::into_inner));
            }
        }
    }

    /// Puts back what the launch overwrote, as far as it can matter to running it again.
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
            page.written(|cells| {
                let element = |cell| (index * PAGE + cell) * shadow.granule;
                let bytes = shadow.bytes(element(cells.start)..element(cells.end));
                match runs.last_mut() {
                    Some(last) if last.end == bytes.start => last.end = bytes.end,
                    _ => runs.push(bytes),
                }
            });
        });
        runs
    }
}
