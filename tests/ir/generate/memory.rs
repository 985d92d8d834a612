//! Memories of every space, with loads and stores of every width.

use cubecl_ir::{Constant, DType, MemoryId, Op, Operand, Space};

use super::Generator;

/// A memory in which a unit may touch `len` elements.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub memory: MemoryId,
    len: u32,
    /// Whether all indices are constants, as for a struct or a line.
    is_fixed: bool,
}

impl Generator<'_> {
    pub(super) fn buffer(&mut self, ty: DType, len: u32, writable: bool) -> MemoryId {
        let values = (0..len).map(|_| self.constant(ty)).collect();
        self.buffers.push(values);
        self.w.buffer(ty, writable)
    }

    fn offer(&mut self, memory: MemoryId, len: u32) -> Slots {
        let is_local = matches!(self.w.kernel[memory].space, Space::Local { .. });
        let slots = Slots { memory, len, is_fixed: is_local && (len == 1 || self.rng.one_in(2)) };
        self.slots.push(slots);
        slots
    }

    /// Seven of them, which is what every device has.
    pub(super) fn declare_buffers(&mut self) {
        self.buffers.push(vec![Constant::from_bits(DType::F32, 0); self.all_units as usize]);
        self.w.buffer(DType::F32, true);
        self.buffer(DType::U32, self.all_units, true);
        for writable in [false, true, false, true] {
            let (ty, len) = (self.any_type(), 1 + self.rng.below(16));
            let len = if writable { len } else { len * self.rng.pick(&[1, 4, 16]) };
            let memory =
                self.buffer(ty, if writable { len * self.all_units } else { len }, writable);
            self.offer(memory, len);
        }
        self.declare_atomics(true);
    }

    pub(super) fn declare_others(&mut self) {
        let (ty, len) = (self.any_type(), 1 + self.rng.below(12));
        let table = (0..len).map(|_| self.constant(ty)).collect();
        let table = self.w.memory(ty, Space::Constant(table), false);
        self.offer(table, len);
        for _ in 0..self.rng.below(3) {
            // At most 6 KiB each, even if a device keeps each element in a word.
            let ty = self.any_type();
            let len = 1 + self.rng.below((6 << 10) / (self.units * ty.size().max(4) as u32)) % 16;
            let space = Space::Shared { len: len * self.units, align: 16 };
            let memory = self.w.memory(ty, space, false);
            self.fill(memory, len);
        }
        if self.rng.one_in(2) {
            self.declare_atomics(false);
        }
        (0..3).for_each(|_| self.declare_local());
    }

    pub(super) fn declare_local(&mut self) {
        let (ty, len) = (self.any_type(), self.rng.pick(&[1, 1, 1, 2, 3, 4, 6, 16]));
        let memory = self.w.memory(ty, Space::Local { len, uninit: self.rng.one_in(2) }, false);
        if self.rng.one_in(2) {
            self.w.effect(Op::Discard(memory), &[]);
        }
        self.fill(memory, len);
    }

    fn fill(&mut self, memory: MemoryId, len: u32) {
        let (slots, ty) = (self.offer(memory, len), self.w.kernel[memory].ty);
        let (width, choices) =
            (self.width(slots), [self.value(ty), self.value(ty), self.value(ty)]);
        for line in 0..len / width {
            let values: Vec<_> = (0..width).map(|_| self.rng.pick(&choices)).collect();
            let index = self.in_slot(slots, self.unit, width, line.into());
            self.w.store(memory, index, &values);
        }
    }

    fn width(&mut self, slots: Slots) -> u32 {
        self.rng
            .pick(&(1..=16).filter(|&width| slots.len.is_multiple_of(width)).collect::<Vec<_>>())
    }

    /// The index of a line in the slot of a unit of this cube.
    fn in_slot(&mut self, slots: Slots, unit: Operand, width: u32, line: Operand) -> Operand {
        let owner = match self.w.kernel[slots.memory].space {
            Space::Buffer { writable: true } => self.w.affine(self.base, 1, unit),
            Space::Shared { .. } => unit,
            _ => return line,
        };
        self.w.affine(owner, slots.len / width, line)
    }

    fn any_line(&mut self, slots: Slots, unit: Operand) -> (Operand, u32) {
        let (width, uniform) = (self.width(slots), self.rng.one_in(3));
        let lines = slots.len / width;
        let line =
            if slots.is_fixed { self.rng.below(lines).into() } else { self.below(lines, uniform) };
        (self.in_slot(slots, unit, width, line), width)
    }

    pub(super) fn load(&mut self) {
        let slots = self.rng.pick(&self.slots);
        self.load_from(slots, self.unit);
    }

    pub(super) fn load_from(&mut self, slots: Slots, unit: Operand) {
        let (index, width) = self.any_line(slots, unit);
        let values = self.w.load(slots.memory, index, width);
        for _ in 0..width.min(3) {
            let value = self.rng.pick(&values);
            self.keep(value, false);
        }
    }

    pub(super) fn store(&mut self) {
        let mut writable = self.slots.clone();
        writable.retain(|slots| self.w.kernel[slots.memory].is_writable());
        let slots = self.rng.pick(&writable);
        let ((index, width), ty) =
            (self.any_line(slots, self.unit), self.w.kernel[slots.memory].ty);
        let is_visible = matches!(self.w.kernel[slots.memory].space, Space::Buffer { .. });
        let mut choices = [self.value(ty), self.value(ty), self.value(ty)];
        if is_visible {
            choices = choices.map(|value| self.canonical(value));
        }
        let mut values: Vec<_> = (0..width).map(|_| self.rng.pick(&choices)).collect();
        if self.rng.one_in(4) {
            values = self.w.load(slots.memory, index, width);
            values.rotate_left(1);
        }
        self.w.store(slots.memory, index, &values);
    }
}
