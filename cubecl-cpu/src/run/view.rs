//! The running cluster as an observer sees it. Nothing here can change it.

use core::hash::{Hash, Hasher};
use core::sync::atomic::Ordering::Relaxed;

use cubecl_ir::MemoryId;

use super::worker::Worker;
use super::{Actor, Group, PLANE};
use crate::mask::{MAX_LANES, Mask};
use crate::program::{Pc, Program, Step};
use crate::registers::{CHUNK, Word, each, with_word};

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub program: &'a Program,
    pub(super) worker: &'a Worker<'a>,
}

/// A group at the step that it has just begun.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub view: View<'a>,
    pub group: &'a Group,
    pub pc: Pc,
}

impl<'a> View<'a> {
    /// The groups that have started, except one that is running.
    pub fn groups(self) -> &'a [Group] {
        &self.worker.groups
    }

    /// Whether a cluster with a lower index has had a fault.
    pub fn has_fault_before(self, cluster: u64) -> bool {
        self.worker.first_fault.load(Relaxed) < cluster
    }

    /// The number of elements in a memory.
    pub fn len(self, memory: MemoryId) -> usize {
        let len = self.program.kernel[memory].static_len();
        len.map_or_else(|| self.worker.launch.buffers[memory.index()].len(), |len| len as usize)
    }

    pub fn buffer_value(self, buffer: MemoryId, element: usize) -> u64 {
        self.worker.launch.buffers[buffer.index()].get(element)
    }

    /// Who started a product into some sums that a unit's plane has not waited for.
    pub fn product_in_flight(self, by: Actor, sums: MemoryId) -> Option<Actor> {
        let mut products = self.worker.cubes[by.cube].flights.products.iter(by.unit / PLANE);
        products.find(|product| product.sums == sums).map(|product| product.by)
    }

    /// Hashes where every unit is, its registers, and all shared memory.
    pub fn hash_state(self, hasher: &mut impl Hasher) {
        for group in self.groups() {
            (group.cube, group.first_unit, group.pc, group.mask, group.state).hash(hasher);
            group.parked.hash(hasher);
            let (all, registers) = (group.mask | group.parked_lanes(), &group.registers);
            for register in 0..self.program.layout.columns.len() as u32 {
                let lanes = if registers.column(register).varying { all } else { all.ends() };
                lanes.lanes().for_each(|lane| hasher.write_u64(registers.get(register, lane)));
            }
        }
        for cube in &self.worker.cubes {
            cube.shared.words().iter().for_each(|word| hasher.write_u32(word.load(Relaxed)));
        }
    }
}

impl<'a> Site<'a> {
    pub fn step(self) -> &'a Step {
        &self.view.program.steps[self.pc as usize]
    }

    pub fn input(self, input: usize, lane: usize) -> u64 {
        self.group.registers.get(self.step().inputs[input], lane)
    }

    /// Whether an input is known to be the same in all lanes.
    pub fn is_uniform(self, input: usize) -> bool {
        !self.group.registers.column(self.step().inputs[input]).varying
    }

    /// As [`Site::input`], for at least these lanes at once.
    #[inline(always)]
    pub fn read_input(self, input: usize, lanes: Mask, values: &mut [u64; MAX_LANES]) {
        let (registers, register) = (&self.group.registers, self.step().inputs[input]);
        with_word!(registers.column(register), W => each!(chunk in lanes.chunks() => {
            let words = registers.view::<W>(register).chunk(chunk).0.get();
            each!(lane in 0..CHUNK => values[chunk % (MAX_LANES / CHUNK) * CHUNK + lane] = words[lane].bits());
        }));
    }
}
