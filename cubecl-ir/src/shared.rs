//! Lays out shared memory, so that arrays whose lives do not meet share bytes.
//!
//! An array *lives* from an instruction that the whole cube reaches to the last that names it. Where
//! a life starts in bytes that another array has used, a barrier must lie between the two.

use core::ops::Range;

use crate::analysis::{Dependence, Divergence, declarations, may_hold_before};
use crate::{Barrier, Effect, Inst, InstId, Kernel, MemoryId, Op, Space, Sync, holds};

/// A smaller array is not worth a barrier.
const MIN_BYTES: u64 = 1024;

/// Which shared arrays a target can keep in the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliasing {
    /// Any, at any offset.
    Bytes,
    /// Those that can be one array: of one type, or with elements of one size, of 32 bits or more, that
    /// are only loaded and stored.
    Arrays,
}

/// Where a kernel's shared arrays are.
#[derive(Clone, Debug)]
pub struct SharedLayout {
    pub(crate) arrays: Vec<Array>,
}

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub id: MemoryId,
    pub bytes: Range<u64>,
    align: u64,
    /// `None` if it keeps its bytes to itself.
    pub life: Option<Life>,
    /// Whether an array of unsigned words could hold it.
    is_plain: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    pub first: InstId,
    pub last: InstId,
    /// Whether it starts in a loop, and so also follows the lives after it.
    pub repeats: bool,
}

impl Array {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.id != other.id
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }

    fn can_share_with(&self, other: &Self, kernel: &Kernel, aliasing: Aliasing) -> bool {
        let (own, theirs) = (&kernel[self.id], &kernel[other.id]);
        let are_alike = own.ty == theirs.ty
            || self.is_plain && other.is_plain && own.ty.size() == theirs.ty.size();
        let can_merge =
            are_alike && own.atomic == theirs.atomic && self.bytes.start == other.bytes.start;
        self.life.zip(other.life).is_some_and(|(a, b)| a.last < b.first || b.last < a.first)
            && (aliasing == Aliasing::Bytes || can_merge)
    }
}

impl SharedLayout {
    /// Lays the arrays out one after another.
    pub fn apart(kernel: &Kernel) -> Self {
        let mut end = 0u64;
        let arrays = (0..).map(MemoryId).zip(&kernel.memories).filter_map(|(id, memory)| {
            let Space::Shared { len, align } = memory.space else { return None };
            let start = end.next_multiple_of(align.into());
            end = start + u64::from(len) * memory.ty.size() as u64;
            Some(Array { id, bytes: start..end, align: align.into(), life: None, is_plain: false })
        });
        Self { arrays: arrays.collect() }
    }

    /// Lets arrays share bytes. Only a kernel that has been legalised may run with this layout.
    pub fn new(kernel: &Kernel, aliasing: Aliasing) -> Self {
        let apart = Self::apart(kernel);
        let size = |array: &Array| array.bytes.end - array.bytes.start;
        if apart.arrays.iter().filter(|array| size(array) >= MIN_BYTES).count() < 2 {
            return apart;
        }
        let uses = Uses::of(kernel);
        let mut waiting = apart.arrays.clone();
        waiting.sort_by_key(|array| core::cmp::Reverse(size(array)));
        let mut shared = Self { arrays: Vec::new() };
        for mut array in waiting {
            let len = size(&array);
            array.life = uses[array.id.index()].life().filter(|_| len >= MIN_BYTES);
            array.is_plain = uses[array.id.index()].is_plain && kernel[array.id].ty.bits() >= 32;
            // The first fit, which is at the start or the end of another array.
            let ends = shared.arrays.iter().flat_map(|other| [other.bytes.start, other.bytes.end]);
            let mut starts =
                Vec::from_iter(ends.chain([0]).map(|at| at.next_multiple_of(array.align)));
            starts.sort_unstable();
            starts.dedup();
            for start in starts {
                array.bytes = start..start + len;
                let mut overlapping = shared.arrays.iter().filter(|other| array.overlaps(other));
                if overlapping.all(|other| array.can_share_with(other, kernel, aliasing)) {
                    break;
                }
            }
            shared.arrays.push(array);
        }
        let saves = shared.overlaps() && shared.bytes() + MIN_BYTES <= apart.bytes();
        // A unit at a new barrier could keep another waiting for it forever.
        let could_hang = || has_waits(kernel) && shared.missing_barriers(kernel).contains(&true);
        if saves && !could_hang() { shared } else { apart }
    }

    /// For each instruction, whether a life starts there in bytes that may have been used since the
    /// last barrier.
    pub(crate) fn missing_barriers(&self, kernel: &Kernel) -> Vec<bool> {
        let mut is_overlaid = vec![false; kernel.memories.len()];
        let mut reuses = vec![false; kernel.instruction_count()];
        for array in &self.arrays {
            let others = self.arrays.iter().filter(|other| array.overlaps(other));
            for (own, other) in others.filter_map(|other| array.life.zip(other.life)) {
                is_overlaid[array.id.index()] = true;
                reuses[own.first.index()] |= own.repeats || other.first < own.first;
            }
        }
        let is_unordered = may_hold_before(kernel, &|inst, is_unordered| match inst.op {
            Op::Sync(Sync::Cube | Sync::Storage) => false,
            Op::Discard(_) => is_unordered,
            _ => is_unordered || inst.op.memories().any(|id| is_overlaid[id.index()]),
        });
        reuses
            .into_iter()
            .zip(is_unordered)
            .map(|(reuses, unordered)| reuses && unordered)
            .collect()
    }

    /// The layout of the kernel after legalising, which may have merged arrays and added others.
    pub(crate) fn extended(mut self, kernel: &Kernel, aliasing: Aliasing) -> Self {
        let apart = Self::apart(kernel);
        if aliasing == Aliasing::Arrays || !self.overlaps() {
            return apart;
        }
        for mut added in apart.arrays.into_iter().skip(self.arrays.len()) {
            let start = self.bytes().next_multiple_of(added.align);
            added.bytes = start..start + added.bytes.end - added.bytes.start;
            self.arrays.push(added);
        }
        self
    }

    /// The size of it all.
    pub fn bytes(&self) -> u64 {
        self.arrays.iter().map(|array| array.bytes.end).max().unwrap_or(0)
    }

    /// Where a shared array starts, in bytes.
    pub fn offset(&self, id: MemoryId) -> u64 {
        self.arrays.iter().find(|array| array.id == id).map_or(0, |array| array.bytes.start)
    }

    /// Whether any arrays share bytes.
    pub fn overlaps(&self) -> bool {
        let mut living = self.arrays.iter().filter(|array| array.life.is_some());
        living.any(|array| self.arrays.iter().any(|other| array.overlaps(other)))
    }
}

/// Whether units may wait for each other, other than all together.
fn has_waits(kernel: &Kernel) -> bool {
    let dependence = Dependence::on(kernel, &|op| matches!(op, Op::Atomic(..)));
    holds(&kernel.body, |op| match *op {
        Op::Loop(label, _) => dependence.of_exits(label) != Divergence::None,
        _ => matches!(op, Op::Barrier(Barrier::Wait, _)),
    })
}

/// An instruction, as the start of a life.
#[derive(Clone, Copy)]
struct Place {
    id: InstId,
    last: InstId,
    /// The last instruction of its region.
    region_end: InstId,
    is_loop: bool,
    is_uniform: bool,
}

/// What the instructions that name one memory have in common.
#[derive(Clone, Default)]
struct Uses {
    /// The first access and the instructions around it, outermost first.
    first: Vec<Place>,
    /// The same for the last.
    last: Vec<Place>,
    /// Where its contents are given up, on every path to an access.
    discard: Option<InstId>,
    is_plain: bool,
    /// Whether a copy or a product may use it after the last instruction that names it.
    outlives_accesses: bool,
}

impl Uses {
    fn of(kernel: &Kernel) -> Vec<Self> {
        let unused = |discard| Self { discard, is_plain: true, ..Self::default() };
        let mut all = Vec::from_iter(declarations(kernel).into_iter().map(unused));
        let uniformity = Dependence::uniformity(kernel);
        Self::visit(kernel, &uniformity, &kernel.body, &mut Vec::new(), &mut all);
        all
    }

    fn visit(
        kernel: &Kernel,
        uniformity: &Dependence,
        region: &[Inst],
        path: &mut Vec<Place>,
        all: &mut [Self],
    ) {
        let Some(region_end) = region.last().map(Inst::last_id) else { return };
        for inst in region {
            let is_uniform = uniformity.of_control(inst) == Divergence::None;
            let is_loop = matches!(inst.op, Op::Loop(..));
            path.push(Place { id: inst.id, last: inst.last_id(), region_end, is_loop, is_uniform });
            for id in
                inst.op.memories().filter(|&id| matches!(kernel[id].space, Space::Shared { .. }))
            {
                all[id.index()].add(inst, path);
            }
            inst.op.regions().for_each(|inner| Self::visit(kernel, uniformity, inner, path, all));
            path.pop();
        }
    }

    fn add(&mut self, inst: &Inst, path: &[Place]) {
        if matches!(inst.op, Op::Discard(_)) {
            return;
        }
        self.is_plain &= matches!(inst.op, Op::Load(_) | Op::Store(_));
        self.outlives_accesses |= inst.op.effect() == Effect::Asynchronous;
        if self.first.is_empty() {
            self.first = path.into();
        }
        path.clone_into(&mut self.last);
    }

    /// The shortest run of instructions in one region that holds all accesses.
    fn life(&self) -> Option<Life> {
        let (mut life, mut repeats) = (None, false);
        let end = self.last.last().filter(|_| !self.outlives_accesses)?.id;
        for (first, last) in self.first.iter().zip(&self.last) {
            if end > first.region_end {
                break;
            }
            if first.is_uniform {
                life = Some(Life { first: first.id, last: last.last, repeats });
            }
            // A later turn of a loop may read what this one wrote, unless it starts afresh.
            if first.is_loop && self.discard.is_none_or(|at| at < first.id) {
                break;
            }
            repeats |= first.is_loop;
        }
        life
    }
}
