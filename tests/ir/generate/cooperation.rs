//! Barriers, plane operations and atomics.

use cubecl_ir::{
    Atomic, Binary, Compare, Constant, DType, Feature, MemoryId, Op, Operand, Plane, Position,
    Space, Sync,
};

use super::Generator;

/// An atomic memory. All units update element 0 with `common`, in whose order nothing depends.
/// Each also has an element of its own.
#[derive(Clone, Copy)]
pub(super) struct Counters {
    memory: MemoryId,
    common: Atomic,
    is_buffer: bool,
}

const COMMUTATIVE: [Atomic; 6] =
    [Atomic::Add, Atomic::Min, Atomic::Max, Atomic::And, Atomic::Or, Atomic::Xor];

impl Generator<'_> {
    pub(super) fn declare_atomics(&mut self, is_buffer: bool) {
        let mut types = vec![DType::U32, DType::I32, DType::F32];
        if self.device.supports(Feature::AtomicInt64) {
            types.extend([DType::U64, DType::I64]);
        }
        let ty = self.rng.pick(&types);
        let common = if ty.is_float() { Atomic::Add } else { self.rng.pick(&COMMUTATIVE) };
        let one = Constant::from_int(ty, 1);
        let memory = if is_buffer {
            self.buffers.push(vec![one; 1 + self.all_units as usize]);
            self.w.memory(ty, Space::Buffer { writable: true }, true)
        } else {
            let memory = self.w.memory(ty, Space::Shared { len: 1 + self.units, align: 8 }, true);
            let (own, is_first) =
                (self.w.affine(self.unit, 1, 1), self.w.compare(Compare::Eq, self.unit, 0));
            self.w.atomic(Atomic::Store, memory, own, &[one.into()]);
            self.w.when(is_first, |w| _ = w.atomic(Atomic::Store, memory, 0, &[one.into()]));
            self.w.effect(Op::Sync(Sync::Cube), &[]);
            memory
        };
        self.atomics.push(Counters { memory, common, is_buffer });
    }

    /// A value whose sums, or with `Mul` whose products, are exact in any order.
    fn term(&mut self, ty: DType, op: Binary) -> Operand {
        if !ty.is_float() {
            return self.value(ty);
        }
        let bit = self.below(2, false);
        let term = self.w.affine(bit, if op == Binary::Mul { u32::MAX - 1 } else { 1 }, 1);
        let term = self.w.cast(term, DType::I32);
        self.w.cast(term, ty)
    }

    pub(super) fn atomic(&mut self) {
        let Counters { memory, common, is_buffer } = self.rng.pick(&self.atomics);
        let ty = self.w.kernel[memory].ty;
        let mut values = vec![self.term(ty, Binary::Add)];
        if self.rng.one_in(4) && self.device.supports(Feature::DeviceFence) {
            self.w.effect(Op::Sync(Sync::Fence), &[]);
        }
        if self.rng.one_in(3) {
            self.w.atomic(common, memory, 0, &values);
            return;
        }
        let mut ops = vec![Atomic::Load, Atomic::Store, Atomic::Swap, Atomic::Add];
        if ty.is_int() {
            ops.extend(COMMUTATIVE.into_iter().chain([Atomic::CompareExchange; 2]));
        }
        let op = self.rng.pick(&ops);
        let own = self.w.affine(if is_buffer { self.global } else { self.unit }, 1, 1);
        match op {
            Atomic::Load => values.clear(),
            Atomic::CompareExchange => {
                let (old, is_right) =
                    (self.w.atomic(Atomic::Load, memory, own, &[])[0], self.condition(false));
                values.insert(0, self.w.select(is_right, old, values[0]));
            }
            _ => {}
        }
        for old in self.w.atomic(op, memory, own, &values) {
            self.keep_whole(old);
        }
    }

    /// Keeps a number that may be too large for the floats that the kernel computes with.
    fn keep_whole(&mut self, value: Operand) {
        let is_float = self.w.kernel.type_of(value).is_float();
        let value = if is_float { self.w.cast(value, DType::I32) } else { value };
        self.keep(value, false);
    }

    /// Reads what other units wrote, between two barriers.
    pub(super) fn exchange(&mut self) {
        let slots = self.rng.pick(&self.slots);
        let sync = match self.w.kernel[slots.memory].space {
            Space::Shared { .. } if self.has_planes && self.rng.one_in(2) => Sync::Plane,
            Space::Buffer { writable: true } => Sync::Storage,
            _ => Sync::Cube,
        };
        self.w.effect(Op::Sync(sync), &[]);
        let mut other = self.below(self.units, false);
        if sync == Sync::Plane {
            let (first, count) = self.own_plane();
            other = self.w.binary(Binary::Rem, other, count);
            other = self.w.binary(Binary::Add, other, first);
        } else if let Some(shared) = self.atomics.iter().find(|counters| !counters.is_buffer) {
            let total = self.w.atomic(Atomic::Load, shared.memory, 0, &[])[0];
            self.keep_whole(total);
        }
        self.load_from(slots, other);
        self.w.effect(Op::Sync(sync), &[]);
    }

    /// The first unit of this unit's plane, and how many the plane has.
    fn own_plane(&mut self) -> (Operand, Operand) {
        let [plane, size] = [Position::Plane, Position::PlaneDim].map(|at| self.w.position(at));
        let first = self.w.binary(Binary::Mul, plane, size);
        let rest = self.w.binary(Binary::Sub, self.units.into(), first);
        (first, self.w.binary(Binary::Min, rest, size))
    }

    pub(super) fn plane(&mut self) {
        let ty = self.any_type();
        match self.rng.below(6) {
            0 => {
                let vote = self.condition(false);
                for word in self.w.emit(Op::Plane(Plane::Ballot), &[vote], &[DType::U32; 4]) {
                    self.keep(word, false);
                }
            }
            1 | 2 => self.shuffle(ty),
            _ => {
                let scanned = self.rng.pick(&[Binary::Add, Binary::Mul]);
                let op = match ty {
                    DType::Bool => Plane::Reduce(self.rng.pick(&[Binary::And, Binary::Or])),
                    _ => self.rng.pick(&[
                        Plane::Reduce(scanned),
                        Plane::Reduce(Binary::Min),
                        Plane::Reduce(Binary::Max),
                        Plane::InclusiveScan(scanned),
                        Plane::ExclusiveScan(scanned),
                    ]),
                };
                let term = self.term(ty, scanned);
                let total = self.w.emit(Op::Plane(op), &[term], &[ty])[0];
                self.keep_whole(total);
            }
        }
    }

    fn shuffle(&mut self, ty: DType) {
        let (value, (_, count)) = (self.value(ty), self.own_plane());
        let own = self.w.position(Position::UnitInPlane);
        let mut operand = self.below(self.device.limits.min_plane_size, true);
        let op = self.rng.pick(&[
            Plane::Shuffle,
            Plane::ShuffleXor,
            Plane::ShuffleUp,
            Plane::ShuffleDown,
        ]);
        let source = match op {
            Plane::ShuffleXor => self.w.binary(Binary::Xor, own, operand),
            Plane::ShuffleUp => self.w.binary(Binary::Sub, own, operand),
            Plane::ShuffleDown => self.w.binary(Binary::Add, own, operand),
            _ => {
                operand = self.below(self.device.limits.min_plane_size, false);
                operand
            }
        };
        let shuffled = self.w.emit(Op::Plane(op), &[value, operand], &[ty])[0];
        let exists = self.w.compare(Compare::Lt, source, count);
        let result = self.w.select(exists, shuffled, value);
        self.keep(result, false);
    }
}
