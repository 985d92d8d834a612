//! Declarations of memories, and accesses to them.

use cubecl_ir::legalize::Legal;
use cubecl_ir::{
    Atomic, Binary, Constant, DType, Inst, Kernel, MathMode, Memory, MemoryId, Op, Operand,
    SharedLayout, Space,
};

use super::Generator;
use super::expr::{Expr, is_half, list, literal};

/// The most shared memory that a kernel may declare without asking for it at launch.
const STATIC_SHARED_LIMIT: u64 = 48 << 10;

/// The shared memory that a launch must ask for: all of it or none.
pub(crate) fn dynamic_shared_bytes(Legal { kernel, shared }: &Legal) -> u64 {
    if is_static(kernel, shared) { 0 } else { shared.bytes() }
}

fn is_static(kernel: &Kernel, layout: &SharedLayout) -> bool {
    // The compiler lays out static arrays in an order of its own, so allow for the worst padding.
    let alignment = shared_alignment(kernel);
    let padded = shared(kernel).map(|(bytes, _)| bytes.max(1).next_multiple_of(alignment));
    padded.sum::<u64>() <= STATIC_SHARED_LIMIT && !layout.overlaps()
}

/// The size and alignment of each shared memory.
fn shared(kernel: &Kernel) -> impl Iterator<Item = (u64, u64)> {
    kernel.memories.iter().filter_map(|memory| match memory.space {
        Space::Shared { len, align } => {
            Some((u64::from(len) * memory.ty.size() as u64, u64::from(align)))
        }
        _ => None,
    })
}

fn shared_alignment(kernel: &Kernel) -> u64 {
    shared(kernel).map(|(_, align)| align).fold(16, u64::max)
}

/// The C++ type of a memory's elements.
pub(super) fn stored_type(memory: &Memory) -> DType {
    match &memory.space {
        // Any byte may be there, and a C++ `bool` must be 0 or 1.
        Space::Buffer { .. } | Space::Shared { .. } if memory.ty == DType::Bool => DType::U8,
        Space::Constant(table) if table.iter().any(|&entry| literal(entry).is_none()) => {
            memory.ty.to_unsigned()
        }
        _ => memory.ty,
    }
}

/// Whether an access of `count` elements is written as a `load` or `store` of a `Line`.
pub(super) fn is_vector(memory: &Memory, count: usize) -> bool {
    let chunk = (1 << (count * memory.ty.size()).trailing_zeros()).min(16);
    count > 1
        && match memory.space {
            Space::Buffer { .. } => true,
            Space::Shared { align, .. } => align >= chunk,
            Space::Local { .. } | Space::Matrix(_) | Space::Constant(_) => false,
        }
}

impl Generator<'_> {
    /// A buffer as a parameter of the kernel.
    pub(super) fn buffer_parameter(&self, memory: &Memory, name: &str) -> String {
        let ty = stored_type(memory);
        if !memory.is_writable() && self.kernel.settings.dependent_launch {
            // With `__restrict__` a load may move ahead of the wait for the launch that writes it.
            format!("const {ty}* {name}")
        } else if !memory.is_writable() {
            format!("const {ty}* __restrict__ {name}")
        } else if self.synchronizes || memory.atomic {
            // With `__restrict__` the compiler may keep an element in a register across a barrier.
            format!("{ty}* {name}")
        } else {
            format!("{ty}* __restrict__ {name}")
        }
    }

    /// Declares all but the buffers, and the locals that are declared where they are first written.
    pub(super) fn declare_memories(&mut self) {
        let kernel = self.kernel;
        let is_dynamic = !is_static(kernel, self.shared);
        if is_dynamic {
            let alignment = shared_alignment(kernel);
            self.out.line(format_args!("extern __shared__ __align__({alignment}) u8 shared_[];"));
        }
        for (id, memory) in (0..).map(MemoryId).zip(&kernel.memories) {
            let (name, ty) = (&self.memories[id.index()], stored_type(memory));
            let declaration = match &memory.space {
                Space::Buffer { .. } => continue,
                Space::Local { .. } if !self.outline.is_declared_at_top(id) => continue,
                Space::Local { .. } => self.local_declaration(id),
                &Space::Matrix(matrix) => {
                    format!("u32 {name}[{}];", super::cmma::registers(matrix, memory.ty))
                }
                Space::Shared { .. } if is_dynamic => {
                    let offset = self.shared.offset(id);
                    format!("{ty}* const {name} = reinterpret_cast<{ty}*>(shared_ + {offset});")
                }
                Space::Shared { len, align } => {
                    format!("__shared__ __align__({align}) {ty} {name}[{}];", len.max(&1))
                }
                Space::Constant(table) => {
                    let entries = table.iter().map(|entry| Constant::from_bits(ty, entry.bits()));
                    let entries = list(entries.map(Expr::from));
                    format!("static const {ty} {name}[{}] = {{{entries}}};", table.len().max(1))
                }
            };
            self.out.line(declaration);
        }
    }

    fn local_declaration(&self, id: MemoryId) -> String {
        let (name, memory) = (&self.memories[id.index()], &self.kernel[id]);
        match memory.static_len().unwrap_or_default() {
            // It may be copied before it is written, which C++ allows only if it has a value.
            1 => format!("{} {name}{{}};", memory.ty),
            len => format!("{} {name}[{}];", memory.ty, len.max(1)),
        }
    }

    pub(super) fn discard(&mut self, inst: &Inst, id: MemoryId) {
        if self.outline.declares(inst) {
            self.line(inst, self.local_declaration(id));
        }
    }

    /// A load of one element.
    pub(super) fn load_one(&self, inst: &Inst, id: MemoryId) -> Expr {
        self.decode(id, self.element(id, inst.args[0], 0, 1))
    }

    pub(super) fn load(&mut self, inst: &Inst, id: MemoryId) {
        let (memory, count) = (&self.kernel[id], inst.results.len());
        if !is_vector(memory, count) {
            for (lane, &result) in inst.results.iter().enumerate() {
                if self.outline.is_used(result) {
                    let value = self.decode(id, self.element(id, inst.args[0], lane, count));
                    self.bind(inst, result, value);
                }
            }
            return;
        }
        let name = match inst.results.iter().find_map(|&result| self.kernel[result].name) {
            Some(name) => self.namer.name(name),
            None => self.namer.name(&format!("{}_line", memory.name)),
        };
        let (from, index) = (&self.memories[id.index()], self.index(inst.args[0]));
        self.line(inst, format!("const auto {name} = load<{count}>({from}, {index});"));
        for (lane, &result) in inst.results.iter().enumerate() {
            self.alias(result, self.decode(id, Expr::atom(format!("{name}[{lane}]"))));
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, id: MemoryId) {
        let (memory, index, values) = (&self.kernel[id], inst.args[0], &inst.args[1..]);
        if is_vector(memory, values.len()) {
            return self.store_vector(inst, id);
        }
        for (lane, &value) in values.iter().enumerate() {
            let place = self.element(id, index, lane, values.len()).to_string();
            let statement = if lane == 0 && self.outline.declares(inst) {
                format!("{} {place} = {};", memory.ty, self.operand(value))
            } else {
                self.assignment(&place, value)
            };
            self.line(inst, statement);
            if self.sums.contains(&id) {
                self.line(inst, format_args!("pinned({place});"));
            }
        }
    }

    fn store_vector(&mut self, inst: &Inst, id: MemoryId) {
        let values: Vec<_> = inst.args[1..].iter().map(|&v| self.operand(v).to_string()).collect();
        let (to, index) = (&self.memories[id.index()], self.index(inst.args[0]));
        let head = format!("store<{}>({to}, {index}, {{", values.len());
        if values.iter().map(|value| value.len() + 2).sum::<usize>() + head.len() < 80 {
            return self.line(inst, format_args!("{head}{}}});", list(values)));
        }
        self.open(inst, head);
        values.iter().for_each(|value| self.line(inst, format_args!("{value},")));
        self.out.close("});");
    }

    /// `place = value;`, or its short form such as `place += step;`.
    fn assignment(&self, place: &str, value: Operand) -> String {
        let (ty, whole) = (self.kernel.type_of(value), self.operand(value));
        if let Some(inst @ Inst { op: Op::Binary(op), .. }) = self.inlined(value)
            && let Some(operator) = whole.operator()
            && !matches!(op, Binary::Shl | Binary::Shr)
            && !is_half(ty)
            && ty != DType::Bool
            && self.operand(inst.args[0]).to_string() == place
        {
            return format!("{place} {operator}= {};", self.operand(inst.args[1]));
        }
        format!("{place} = {whole};")
    }

    pub(super) fn atomic(&mut self, inst: &Inst, op: Atomic, id: MemoryId) {
        let ty = self.kernel[id].ty;
        let adds_to_f32_buffer =
            ty == DType::F32 && matches!(self.kernel[id].space, Space::Buffer { .. });
        let result = inst.results.first().copied().filter(|&old| self.outline.is_used(old));
        let function = match op {
            Atomic::Load => "atomic_load",
            Atomic::Store => "atomic_store",
            Atomic::CompareExchange => "atomicCAS",
            Atomic::Swap => "atomicExch",
            Atomic::Add if adds_to_f32_buffer && inst.math != MathMode::Fast => "atomic_add_f32",
            Atomic::Add if adds_to_f32_buffer && result.is_none() => "reduce_add_f32",
            Atomic::Add => "atomicAdd",
            Atomic::Min => "atomicMin",
            Atomic::Max => "atomicMax",
            Atomic::And => "atomicAnd",
            Atomic::Or => "atomicOr",
            Atomic::Xor => "atomicXor",
        };
        // CUDA has signed 64-bit forms only where the sign matters.
        let signed = matches!(op, Atomic::Load | Atomic::Store | Atomic::Min | Atomic::Max);
        let compares_floats = ty.is_float() && op == Atomic::CompareExchange;
        let carrier =
            if ty == DType::I64 && !signed || compares_floats { ty.to_unsigned() } else { ty };
        let convert = |value: Expr, from, to| match compares_floats {
            true => value.bit_cast(to),
            false => value.convert(from, to),
        };
        let mut address = self.element(id, inst.args[0], 0, 1).prefix("&");
        if carrier != ty {
            address = address.apply(format_args!("reinterpret_cast<{carrier}*>"));
        }
        let values = inst.args[1..].iter().map(|&value| convert(self.operand(value), ty, carrier));
        let call = Expr::call(function, [address].into_iter().chain(values));
        match result {
            Some(old) => self.bind(inst, old, convert(call, carrier, ty)),
            None => self.line(inst, format_args!("{call};")),
        }
    }

    /// Element `lane` of the run of `count` with this index.
    fn element(&self, id: MemoryId, index: Operand, lane: usize, count: usize) -> Expr {
        let name = &self.memories[id.index()];
        if self.kernel[id].is_variable() {
            return Expr::atom(name);
        }
        let (lane, count) = (lane as u64, count as u64);
        let offset = match index.constant() {
            Some(index) => index.bits().wrapping_mul(count).wrapping_add(lane).into(),
            None if count == 1 => self.operand(index),
            None => self.operand(index).infix("*", count.into()).infix("+", lane.into()),
        };
        Expr::atom(format!("{name}[{offset}]"))
    }

    fn index(&self, index: Operand) -> Expr {
        index.constant().map_or_else(|| self.operand(index), |index| index.bits().into())
    }

    /// The value of a stored element.
    fn decode(&self, id: MemoryId, element: Expr) -> Expr {
        match (self.kernel[id].ty, self.stored_types[id.index()]) {
            _ if self.sums.contains(&id) => element.apply("pinned"),
            (ty, stored) if ty == stored => element,
            (DType::Bool, _) => element.infix("!=", 0.into()),
            (ty, _) => element.bit_cast(ty),
        }
    }
}
