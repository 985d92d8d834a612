//! Loads, stores and atomics. Every index is checked here, whatever the kernel has checked.

use core::cell::Cell;
use core::ops::Range;

use cubecl_ir::{Atomic, MemoryId};
use cubecl_runtime::AccessKind;

use super::execute::assign;
use super::group::Group;
use super::worker::Worker;
use super::{Fault, MemoryAccess, Outcome};
use crate::lanes::Combine;
use crate::program::{Action, Pc, Place, Step};
use crate::registers::{CHUNK, Reg, View, Word, each, with_word};
use crate::storage::{Element, Elements};

/// An index was out of bounds in some running lane.
struct OutOfRange;

impl Worker<'_> {
    /// The elements of a memory that is not local.
    #[inline(always)]
    pub(super) fn elements(&self, cube: usize, memory: MemoryId) -> Elements<'_> {
        let declared = &self.program.kernel[memory];
        match &self.program.places[memory.index()] {
            Place::Buffer => self.launch.buffers[memory.index()],
            Place::Shared(bytes) => self.cubes[cube].shared.elements(bytes.clone(), declared.ty),
            Place::Table(table) => {
                let len = declared.static_len().unwrap_or(0) as usize;
                table.elements(0..len * declared.ty.size(), declared.ty)
            }
            Place::Array(_) | Place::Variables => Elements::Bytes(&[]),
        }
    }

    pub(super) fn load(&mut self, group: &Group, step: &Step, memory: MemoryId) -> Outcome {
        let (index, outputs) = (step.inputs[0], &step.outputs[..]);
        let result = if let Place::Array(array) = &self.program.places[memory.index()] {
            load_local(group, array, step)
        } else if group.registers.column(index).varying {
            outputs.iter().for_each(|&output| _ = group.registers.define(output, true));
            transfer::<false>(group, self.elements(group.cube, memory), index, outputs)
        } else {
            let elements = self.elements(group.cube, memory);
            line_start(group.registers.get(index, 0), outputs.len(), elements.len()).map(|start| {
                for (element, &output) in (start..).zip(outputs) {
                    group.registers.splat(output, elements.get(element));
                }
            })
        };
        result.map_err(|OutOfRange| self.bad_line(group, step, memory, outputs.len()))
    }

    pub(super) fn store(&mut self, group: &Group, step: &Step, memory: MemoryId) -> Outcome {
        let (index, values) = (step.inputs[0], &step.inputs[1..]);
        let result = match &self.program.places[memory.index()] {
            Place::Array(array) => store_local(group, array, step),
            _ => transfer::<true>(group, self.elements(group.cube, memory), index, values),
        };
        result.map_err(|OutOfRange| self.bad_line(group, step, memory, values.len()))
    }

    pub(super) fn atomic(
        &mut self,
        group: &Group,
        step: &Step,
        op: Atomic,
        memory: MemoryId,
        update: Combine,
    ) -> Outcome {
        let (registers, elements) = (&group.registers, self.elements(group.cube, memory));
        let is_on_one_thread = matches!(self.program.places[memory.index()], Place::Shared(_));
        step.outputs.iter().for_each(|&output| _ = registers.define(output, true));
        for lane in group.mask.lanes() {
            let input = |index: usize| registers.get(step.inputs[index], lane);
            let Ok(element) = line_start(input(0), 1, elements.len()) else {
                return Err(self.bad_line(group, step, memory, 1));
            };
            let mut old = elements.get(element);
            while op != Atomic::Load && (op != Atomic::CompareExchange || old == input(1)) {
                let new = update(old, input(step.inputs.len() - 1));
                if is_on_one_thread {
                    elements.set(element, new);
                    break;
                }
                match elements.exchange(element, old, new) {
                    Ok(()) => break,
                    Err(found) => old = found,
                }
            }
            step.outputs.iter().for_each(|&output| registers.set(output, lane, old));
        }
        Ok(())
    }

    /// The `len` elements from `start` on, if the memory has them.
    pub(super) fn within(&self, to: MemoryAccess, start: u64, len: usize) -> Outcome<Range<usize>> {
        if start.saturating_add(len as u64) > self.view().len(to.memory) as u64 {
            return Err(self.view().out_of_bounds(to, start));
        }
        Ok(start as usize..start as usize + len)
    }

    /// Reports the first running lane whose line of this width is out of bounds.
    #[cold]
    fn bad_line(&self, group: &Group, step: &Step, memory: MemoryId, width: usize) -> Box<Fault> {
        let (len, index) =
            (self.view().len(memory), |lane| group.registers.get(step.inputs[0], lane));
        let lane = group.mask.lanes().find(|&lane| line_start(index(lane), width, len).is_err());
        let lane = lane.unwrap_or(0);
        let kind = match step.action {
            Action::Load(_) => AccessKind::Read,
            Action::Store(_) => AccessKind::Write,
            _ => AccessKind::Atomic,
        };
        let access = group.actor(lane).access(kind, memory);
        self.view().out_of_bounds(access, index(lane).saturating_mul(width as u64))
    }
}

/// The first element of line `index`, if all of the line lies within `len` elements.
#[inline(always)]
fn line_start(index: u64, width: usize, len: usize) -> Result<usize, OutOfRange> {
    let start = index.saturating_mul(width as u64);
    if start.saturating_add(width as u64) <= len as u64 {
        Ok(start as usize)
    } else {
        Err(OutOfRange)
    }
}

/// Moves one line per running lane between memory and registers.
fn transfer<const STORE: bool>(
    group: &Group,
    elements: Elements<'_>,
    index: Reg,
    line: &[Reg],
) -> Result<(), OutOfRange> {
    with_word!(group.registers.column(index), I => {
        let index = group.registers.view::<I>(index);
        match elements {
            Elements::Bytes(memory) => lines::<STORE, _, u32, I>(group, memory, index, line),
            Elements::Halves(memory) => lines::<STORE, _, u32, I>(group, memory, index, line),
            Elements::Words(memory) => lines::<STORE, _, u32, I>(group, memory, index, line),
            Elements::Doubles(memory) => lines::<STORE, _, u64, I>(group, memory, index, line),
        }
    })
}

fn lines<const STORE: bool, E: Element, W: Word, I: Word>(
    group: &Group,
    memory: &[E],
    index: View<'_, I>,
    line: &[Reg],
) -> Result<(), OutOfRange> {
    // Four elements at a time share one index and one bounds check.
    let (fours, singles) = line.as_chunks::<4>();
    let view = |register| group.registers.view::<W>(register);
    let (width, count) = (line.len(), memory.len() / line.len());
    for (n, &[a, b, c, d]) in fours.iter().enumerate() {
        let part = Part { memory: memory.get(4 * n..).ok_or(OutOfRange)?, width, count };
        part.transfer::<STORE, W, I, 4>(group, index, [view(a), view(b), view(c), view(d)])?;
    }
    for (offset, &register) in (4 * fours.len()..).zip(singles) {
        let part = Part { memory: memory.get(offset..).ok_or(OutOfRange)?, width, count };
        part.transfer::<STORE, W, I, 1>(group, index, [view(register)])?;
    }
    Ok(())
}

/// The same few elements of each of `count` lines.
struct Part<'a, E> {
    memory: &'a [E],
    width: usize,
    count: usize,
}

impl<E: Element> Part<'_, E> {
    #[inline(never)]
    fn transfer<const STORE: bool, W: Word, I: Word, const N: usize>(
        self,
        group: &Group,
        index: View<'_, I>,
        columns: [View<'_, W>; N],
    ) -> Result<(), OutOfRange> {
        each!(chunk in group.chunks.start..group.chunks.end => {
            let indices = index.chunk(chunk).0.get();
            let mut cells = [columns[0].chunk(chunk).lanes(); N];
            each!(n in 1..N => cells[n] = columns[n].chunk(chunk).lanes());
            let mut bits = group.mask.chunk(chunk);
            if bits == u16::MAX {
                each!(lane in 0..CHUNK => if !self.lane::<STORE, W, N>(indices[lane].bits(), &cells, lane) {
                    return Err(OutOfRange);
                });
                continue;
            }
            while bits != 0 {
                let lane = bits.trailing_zeros() as usize % CHUNK;
                if !self.lane::<STORE, W, N>(indices[lane].bits(), &cells, lane) {
                    return Err(OutOfRange);
                }
                bits &= bits.wrapping_sub(1);
            }
        });
        Ok(())
    }

    /// Says whether the index was in bounds.
    #[inline(always)]
    fn lane<const STORE: bool, W: Word, const N: usize>(
        &self,
        index: u64,
        cells: &[&[Cell<W>; CHUNK]; N],
        lane: usize,
    ) -> bool {
        if index >= self.count as u64 {
            return false;
        }
        let start = self.memory.as_ptr().wrapping_add((index as usize).wrapping_mul(self.width));
        each!(n in 0..N => {
            // SAFETY: `lines` cuts `memory` from `count` whole lines, at an offset that leaves `N`
            // elements of the last one, and `index` is below `count`.
            let element = unsafe { &*start.wrapping_add(n) };
            if STORE {
                element.set(cells[n][lane].get().bits());
            } else {
                cells[n][lane].set(W::truncate(element.get()));
            }
        });
        true
    }
}

/// The register of a local array at which a lane's line of this width starts.
#[inline(always)]
fn first_register(array: &Range<Reg>, index: u64, width: usize) -> Result<Reg, OutOfRange> {
    Ok(array.start + line_start(index, width, array.len())? as Reg)
}

fn load_local(group: &Group, array: &Range<Reg>, step: &Step) -> Result<(), OutOfRange> {
    let (registers, index, line) = (&group.registers, step.inputs[0], &step.outputs[..]);
    let first = |lane| first_register(array, registers.get(index, lane), line.len());
    if !registers.column(index).varying {
        for (element, &output) in (first(0)?..).zip(line) {
            registers.copy(output, element, group.chunks.clone());
        }
        return Ok(());
    }
    line.iter().for_each(|&output| _ = registers.define(output, true));
    for lane in group.mask.lanes() {
        for (element, &output) in (first(lane)?..).zip(line) {
            registers.set(output, lane, registers.get(element, lane));
        }
    }
    Ok(())
}

fn store_local(group: &Group, array: &Range<Reg>, step: &Step) -> Result<(), OutOfRange> {
    let (registers, index, line) = (&group.registers, step.inputs[0], &step.inputs[1..]);
    let first = |lane| first_register(array, registers.get(index, lane), line.len());
    if !registers.column(index).varying {
        for (element, input) in (first(0)?..).zip(1..=line.len()) {
            assign(group, element, step, input, Pc::MAX - 1);
        }
        return Ok(());
    }
    for lane in group.mask.lanes() {
        for (element, &value) in (first(lane)?..).zip(line) {
            registers.expand(element);
            registers.set(element, lane, registers.get(value, lane));
        }
    }
    Ok(())
}
