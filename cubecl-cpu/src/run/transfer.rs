//! Copies between buffers and shared memory that run beside the units.

use core::mem::take;
use core::ops::Range;
use core::slice::from_ref;

use cubecl_ir::{MemoryId, TensorMap, Transfer};
use cubecl_runtime::{AccessKind, CheckKind};

use super::barrier::BarrierId;
use super::flight::{Actor, Area};
use super::group::Group;
use super::{Outcome, Worker};
use crate::check::Start;
use crate::program::Step;
use crate::registers::each;

const UNAWAITED_LOAD: &str = "the cube ends while this load is in flight; wait at its barrier";
const UNAWAITED_STORE: &str =
    "the cube ends while this store is in flight; call `commit_stores()` and `wait_stores(0)`";

/// A line on its way to shared memory.
pub(super) struct LineCopy {
    by: Actor,
    from: (MemoryId, Range<usize>),
    to: (MemoryId, Range<usize>),
}

/// A box on its way to or from shared memory.
#[derive(Clone)]
pub(super) struct BoxCopy {
    by: Actor,
    map: u32,
    memory: MemoryId,
    elements: Range<usize>,
    /// What the tensor has of each row: its first element before swizzling, and those in the buffer.
    rows: Vec<(usize, Range<usize>)>,
}

impl BoxCopy {
    fn area(&self, cube: usize) -> Area<'_> {
        Area { cube, memory: self.memory, runs: from_ref(&self.elements) }
    }
}

impl LineCopy {
    fn area(&self) -> Area<'_> {
        Area { cube: self.by.cube, memory: self.to.0, runs: from_ref(&self.to.1) }
    }
}

impl Worker<'_> {
    pub(super) fn transfer(&mut self, group: &Group, step: &Step, op: Transfer) -> Outcome {
        for lane in group.mask.lanes() {
            let by @ Actor { cube, unit, .. } = group.actor(lane);
            let input = |at: usize| group.registers.get(step.inputs[at], lane);
            let corner =
                |first| Vec::from_iter((first..step.inputs.len()).map(|at| input(at) as i32));
            match op {
                Transfer::Copy { from, to, len } => {
                    let start = |at| input(at).saturating_mul(len.into());
                    let target =
                        self.within((AccessKind::Write, by), to, start(0), len as usize)?;
                    let source = match input(2).min(len.into()) as usize {
                        0 => 0..0,
                        count => self.within((AccessKind::Read, by), from, start(1), count)?,
                    };
                    let copy = LineCopy { by, from: (from, source), to: (to, target) };
                    self.check(|checker, worker| {
                        checker.buffer_run(worker, by, from, copy.from.1.clone(), false)?;
                        checker.begin(worker, by, copy.area(), Start::Write)
                    })?;
                    self.cubes[cube].flights.copies.push(unit, copy);
                }
                Transfer::CommitCopies => self.cubes[cube].flights.copies.commit(unit),
                Transfer::WaitCopies(pending) => {
                    while let Some(copy) = self.cubes[cube].flights.copies.pop_due(unit, pending) {
                        self.copy_line(&copy)?;
                    }
                }
                Transfer::LoadBox { map, to, barriers, multicast } => {
                    let load = self.start_box(by, (map, to), input(0), &corner(2), false)?;
                    let targets = if multicast == 0 { 1 << cube } else { multicast };
                    for target in (0..self.cubes.len()).filter(|rank| targets >> rank & 1 == 1) {
                        let id = (target, barriers, input(1) as usize);
                        self.phases(by, id)?.loads.push_back(load.clone());
                        self.has_signal = true;
                        let area = load.area(target);
                        self.check(|checker, worker| {
                            checker.begin(worker, by, area, Start::Write)
                        })?;
                    }
                }
                Transfer::StoreBox { map, from } => {
                    let store = self.start_box(by, (map, from), input(0), &corner(1), true)?;
                    let area = store.area(cube);
                    self.check(|checker, worker| checker.begin(worker, by, area, Start::Read))?;
                    self.cubes[cube].flights.stores.push(unit, store);
                }
                Transfer::CommitStores => self.cubes[cube].flights.stores.commit(unit),
                Transfer::WaitStores(pending) => {
                    while let Some(store) = self.cubes[cube].flights.stores.pop_due(unit, pending) {
                        self.move_box::<true>(&store, cube);
                        self.check(|checker, _| checker.end_read(store.by, store.area(cube)))?;
                    }
                }
                Transfer::Fence => self.check(|checker, _| checker.proxy_fence(by))?,
                Transfer::Prefetch(_) => {}
            }
        }
        Ok(())
    }

    fn copy_line(&mut self, copy: &LineCopy) -> Outcome {
        let LineCopy { by, from: (from, source), to: (to, target) } = copy;
        let (from, to) = (self.elements(by.cube, *from), self.elements(by.cube, *to));
        each!(at in 0..target.end - target.start => {
            let is_read = source.start + at < source.end;
            to.set(target.start + at, if is_read { from.get(source.start + at) } else { 0 });
        });
        self.check(|checker, _| checker.end_write(*by, copy.area(), None))
    }

    fn map(&self, map: u32) -> &TensorMap {
        &self.program.kernel.tensor_maps[map as usize]
    }

    /// Clips a box to its tensor.
    fn start_box(
        &mut self,
        by: Actor,
        (map, memory): (u32, MemoryId),
        index: u64,
        corner: &[i32],
        stores: bool,
    ) -> Outcome<BoxCopy> {
        let &TensorMap { buffer, ref shape, ref strides, ref extents, .. } = self.map(map);
        let [on_tile, on_tensor] = match stores {
            true => [AccessKind::Read, AccessKind::Write],
            false => [AccessKind::Write, AccessKind::Read],
        };
        let len = extents.iter().map(|&extent| extent as usize).product();
        let elements = self.within((on_tile, by), memory, index, len)?;
        let param = |index: u32| self.launch.scalars[index as usize];
        let (last, mut rows) = (extents.len() - 1, Vec::new());
        let (left, width) = (i64::from(corner[last]), extents[last] as usize);
        let columns = left.max(0)..(left + width as i64).min(param(shape[last]) as i64);
        for row in (0..len / width).filter(|_| !columns.is_empty()) {
            let (mut rest, mut start) = (row, Some(columns.start as u64));
            for axis in (0..last).rev() {
                let at = i64::from(corner[axis]) + (rest % extents[axis] as usize) as i64;
                let at = u64::try_from(at).ok().filter(|&at| at < param(shape[axis]));
                let offset = at.map(|at| at.saturating_mul(param(strides[axis])));
                start = start.zip(offset).map(|(start, offset)| start.saturating_add(offset));
                rest /= extents[axis] as usize;
            }
            if let Some(start) = start {
                let count = (columns.end - columns.start) as usize;
                let first = elements.start + row * width + (columns.start - left) as usize;
                rows.push((first, self.within((on_tensor, by), buffer, start, count)?));
            }
        }
        self.check(|checker, worker| {
            let mut runs = rows.iter().map(|(_, run)| run.clone());
            runs.try_for_each(|run| checker.buffer_run(worker, by, buffer, run, stores))
        })?;
        Ok(BoxCopy { by, map, memory, elements, rows })
    }

    fn move_box<const STORE: bool>(&self, copy: &BoxCopy, cube: usize) {
        let &TensorMap { buffer, swizzle, .. } = self.map(copy.map);
        let (tensor, tile) = (self.elements(cube, buffer), self.elements(cube, copy.memory));
        let shift = self.program.kernel[buffer].ty.size().ilog2();
        if !STORE {
            each!(element in copy.elements.clone() => tile.set(element, 0));
        }
        for (first, run) in &copy.rows {
            each!(at in 0..run.end - run.start => {
                let element = (swizzle.apply(((first + at) as u64) << shift) >> shift) as usize;
                match STORE {
                    true => tensor.set(run.start + at, tile.get(element)),
                    false => tile.set(element, tensor.get(run.start + at)),
                }
            });
        }
    }

    /// Carries out a load for one of its targets, and gives its bytes.
    pub(super) fn land(&mut self, load: &BoxCopy, barrier: BarrierId) -> Outcome<usize> {
        self.move_box::<false>(load, barrier.0);
        self.check(|checker, _| checker.end_write(load.by, load.area(barrier.0), Some(barrier)))?;
        Ok(load.elements.len() * self.program.kernel[load.memory].ty.size())
    }

    /// Deals with what is in flight when all units of the cluster have ended.
    pub(super) fn finish_flights(&mut self) -> Outcome {
        for cube in 0..self.cubes.len() {
            let flights = take(&mut self.cubes[cube].flights);
            let loads = flights.barriers.into_values().flat_map(|phases| phases.loads);
            let stores = flights.stores.into_all().map(|store| (AccessKind::Read, store));
            for (kind, copy) in loads.map(|load| (AccessKind::Write, load)).chain(stores) {
                let is_store = kind == AccessKind::Read;
                if self.launch.shadow.is_some() {
                    let note = if is_store { UNAWAITED_STORE } else { UNAWAITED_LOAD };
                    let place = (copy.memory, copy.elements.start);
                    return Err(self.fault(
                        CheckKind::MissingWait,
                        place,
                        &[(kind, copy.by)],
                        note,
                    ));
                } else if is_store {
                    self.move_box::<true>(&copy, cube);
                }
            }
        }
        self.check(|checker, worker| checker.end_cluster(worker))
    }
}
