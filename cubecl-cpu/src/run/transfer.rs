//! Copies between buffers and shared memory that run beside the units.

use core::mem::take;
use core::ops::Range;
use core::slice::from_ref;

use cubecl_ir::{MemoryId, TensorMap, Transfer};
use cubecl_runtime::AccessKind::{Read, Write};

use super::barrier::BarrierId;
use super::group::Group;
use super::{Actor, AsyncAccess, Event, MemoryAccess, Outcome, Worker};
use crate::program::Step;
use crate::registers::each;

/// A line on its way to shared memory.
pub(super) struct LineCopy {
    from: (MemoryId, Range<usize>),
    to: SharedRun,
}

/// A box on its way to or from shared memory.
#[derive(Clone)]
pub(super) struct BoxCopy {
    map: u32,
    tile: SharedRun,
    /// What the tensor has of each row: its first element before swizzling, and those in the buffer.
    rows: Vec<(usize, Range<usize>)>,
}

/// A copy's access to consecutive elements of shared memory.
#[derive(Clone)]
struct SharedRun {
    access: MemoryAccess,
    elements: Range<usize>,
}

impl SharedRun {
    fn in_cube(&self, cube: usize) -> AsyncAccess<'_> {
        AsyncAccess { access: self.access, cube, runs: from_ref(&self.elements) }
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
                    let (read, access) = (by.access(Read, from), by.access(Write, to));
                    let elements = self.within(access, start(0), len as usize)?;
                    let source = match input(2).min(len.into()) as usize {
                        0 => 0..0,
                        count => self.within(read, start(1), count)?,
                    };
                    let to = SharedRun { access, elements };
                    self.notify(Event::BufferCopy(read, source.clone()))?;
                    self.notify(Event::Started(to.in_cube(cube)))?;
                    self.cubes[cube]
                        .flights
                        .copies
                        .push(unit, LineCopy { from: (from, source), to });
                }
                Transfer::CommitCopies => self.cubes[cube].flights.copies.commit(unit),
                Transfer::WaitCopies(pending) => {
                    while let Some(copy) = self.cubes[cube].flights.copies.pop_due(unit, pending) {
                        self.copy_line(&copy, cube)?;
                    }
                }
                Transfer::LoadBox { map, to, barriers, multicast } => {
                    let load = self.start_box(by.access(Write, to), map, input(0), &corner(2))?;
                    let targets = if multicast == 0 { 1 << cube } else { multicast };
                    for target in (0..self.cubes.len()).filter(|rank| targets >> rank & 1 == 1) {
                        let id = (target, barriers, input(1) as usize);
                        self.phases(by, id)?.loads.push_back(load.clone());
                        self.has_signal = true;
                        self.notify(Event::Started(load.tile.in_cube(target)))?;
                    }
                }
                Transfer::StoreBox { map, from } => {
                    let store = self.start_box(by.access(Read, from), map, input(0), &corner(1))?;
                    self.notify(Event::Started(store.tile.in_cube(cube)))?;
                    self.cubes[cube].flights.stores.push(unit, store);
                }
                Transfer::CommitStores => self.cubes[cube].flights.stores.commit(unit),
                Transfer::WaitStores(pending) => {
                    while let Some(store) = self.cubes[cube].flights.stores.pop_due(unit, pending) {
                        self.move_box::<true>(&store, cube);
                        self.notify(Event::Completed(store.tile.in_cube(cube), None))?;
                    }
                }
                Transfer::Fence => self.notify(Event::ProxyFence(by))?,
                Transfer::Prefetch(_) | Transfer::PrefetchBox(_) => {}
            }
        }
        Ok(())
    }

    fn copy_line(&mut self, copy: &LineCopy, cube: usize) -> Outcome {
        let LineCopy { from: (from, source), to: SharedRun { access, elements: target } } = copy;
        let (from, to) = (self.elements(cube, *from), self.elements(cube, access.memory));
        each!(at in 0..target.end - target.start => {
            let is_read = source.start + at < source.end;
            to.set(target.start + at, if is_read { from.get(source.start + at) } else { 0 });
        });
        self.notify(Event::Completed(copy.to.in_cube(cube), None))
    }

    fn map(&self, map: u32) -> &TensorMap {
        &self.program.kernel.tensor_maps[map as usize]
    }

    /// Clips a box to its tensor. `access` is to its tile, which starts at element `index`.
    fn start_box(
        &mut self,
        access: MemoryAccess,
        map: u32,
        index: u64,
        corner: &[i32],
    ) -> Outcome<BoxCopy> {
        let &TensorMap { buffer, ref shape, ref strides, ref extents, .. } = self.map(map);
        let on_tensor = access.by.access(if access.kind == Read { Write } else { Read }, buffer);
        let len = extents.iter().map(|&extent| extent as usize).product();
        let elements = self.within(access, index, len)?;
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
                rows.push((first, self.within(on_tensor, start, count)?));
            }
        }
        for (_, run) in &rows {
            self.notify(Event::BufferCopy(on_tensor, run.clone()))?;
        }
        Ok(BoxCopy { map, tile: SharedRun { access, elements }, rows })
    }

    fn move_box<const STORE: bool>(&self, copy: &BoxCopy, cube: usize) {
        let &TensorMap { buffer, swizzle, .. } = self.map(copy.map);
        let [tensor, tile] = [buffer, copy.tile.access.memory].map(|id| self.elements(cube, id));
        let shift = self.program.kernel[buffer].ty.size().ilog2();
        if !STORE {
            each!(element in copy.tile.elements.clone() => tile.set(element, 0));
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
        self.notify(Event::Completed(load.tile.in_cube(barrier.0), Some(barrier)))?;
        Ok(load.tile.elements.len() * self.program.kernel[load.tile.access.memory].ty.size())
    }

    /// Carries out the stores that are still in flight when all units of the cluster have ended.
    pub(super) fn finish_flights(&mut self) -> Outcome {
        for cube in 0..self.cubes.len() {
            let flights = take(&mut self.cubes[cube].flights);
            let loads = flights.barriers.into_values().flat_map(|phases| phases.loads);
            for copy in loads.chain(flights.stores.into_all()) {
                self.notify(Event::Unawaited(copy.tile.access, copy.tile.elements.start))?;
                if copy.tile.access.kind == Read {
                    self.move_box::<true>(&copy, cube);
                }
            }
        }
        Ok(())
    }
}
