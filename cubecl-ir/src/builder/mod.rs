//! Builds a kernel, folding what is already known as it goes.

mod control;
mod facts;
mod fold;

use hashbrown::HashMap;
use smallvec::SmallVec;

use control::Open;
pub use control::{Checkpoint, Edge};
use facts::Facts;

use crate::{
    Binary, Compare, Constant, DType, Inst, Kernel, Location, MathMode, Memory, MemoryId, Message,
    MessageId, Op, Operand, Packed, Param, Piece, Position, Region, Settings, Space, TensorMap,
    Unary, Value,
};

/// Appends instructions to a kernel.
///
/// A pure operation is folded if its operands are constant, and shared if it was already computed.
/// A comparison is folded if a branch or check that dominates it has decided it, which is how
/// bounds checks vanish. Nothing is validated until [`validate`](crate::validate).
pub struct Builder {
    kernel: Kernel,
    /// The instructions of every open construct, end to end. Closing one nests its tail.
    insts: Region,
    open: Vec<Open>,
    /// What to run just before each exit.
    edges: Vec<Region>,
    facts: Facts,
    messages: HashMap<Message, MessageId>,
    /// How often each memory has been written so far, and how many loops have been opened. Two
    /// loads of a variable give one value if neither number changes between them.
    writes: HashMap<MemoryId, u32>,
    loops: u32,
    effects: u32,
    /// Where the next instructions come from.
    pub location: Location,
    /// The math mode of the next instructions.
    pub math: MathMode,
}

impl Builder {
    /// Starts an empty kernel.
    pub fn new(name: impl Into<String>, cube_dim: [u32; 3], address: DType) -> Self {
        let kernel = Kernel {
            name: name.into(),
            cube_dim,
            address,
            params: Vec::new(),
            memories: Vec::new(),
            tensor_maps: Vec::new(),
            settings: Settings::default(),
            values: Vec::new(),
            messages: Vec::new(),
            labels: 0,
            finite_loops: Vec::new(),
            body: Vec::new(),
        };
        Self {
            kernel,
            insts: Vec::new(),
            open: Vec::new(),
            edges: Vec::new(),
            facts: Facts::default(),
            messages: HashMap::new(),
            writes: HashMap::new(),
            loops: 0,
            effects: 0,
            location: Location::default(),
            math: MathMode::Strict,
        }
    }

    /// The kernel so far, without its body.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Ends the kernel. See [`passes`](crate::passes) for tidying it.
    pub fn finish(mut self) -> Kernel {
        self.kernel.body = control::attach_edges(self.insts, &mut self.edges);
        self.kernel.number_instructions();
        self.kernel
    }

    /// The type of an operand.
    pub fn type_of(&self, operand: Operand) -> DType {
        self.kernel.type_of(operand)
    }

    /// A constant of the address type.
    pub fn address(&self, value: u64) -> Operand {
        Constant::from_bits(self.kernel.address, value).into()
    }

    /// Names a value after a Rust variable, unless it has a name.
    pub fn name(&mut self, operand: Operand, name: &'static str) {
        if let Operand::Value(value) = operand {
            self.kernel.values[value.index()].name.get_or_insert(name);
        }
    }

    /// Declares the next scalar parameter, and reads it.
    pub fn param(&mut self, name: impl Into<String>, ty: DType) -> Operand {
        self.kernel.params.push(Param { name: name.into(), ty });
        self.pure(Op::Param(self.kernel.params.len() as u32 - 1), &[], ty)
    }

    /// Declares a memory. Buffers must be declared first.
    pub fn memory(&mut self, memory: Memory) -> MemoryId {
        self.kernel.new_memory(memory)
    }

    /// Declares a tensor map, and gives its number.
    pub fn tensor_map(&mut self, map: TensorMap) -> u32 {
        self.kernel.tensor_maps.push(map);
        self.kernel.tensor_maps.len() as u32 - 1
    }

    /// Says how the cubes are started.
    pub fn set_settings(&mut self, settings: Settings) {
        self.kernel.settings = settings;
    }

    /// Changes the name of a memory.
    pub fn rename(&mut self, id: MemoryId, name: String) {
        self.kernel.memories[id.index()].name = name;
    }

    /// Appends an instruction as it is, and gives its results.
    pub fn emit(&mut self, op: Op, args: &[Operand], results: &[DType]) -> SmallVec<[Value; 4]> {
        let mut inst = Inst::new(op, args, self.location);
        inst.results = results.iter().map(|&ty| self.kernel.new_value(ty)).collect();
        let computes = matches!(inst.op, Op::Unary(_) | Op::Binary(_) | Op::MulAdd | Op::Plane(_))
            || matches!(inst.op, Op::Atomic(crate::Atomic::Add, _));
        if computes && results.iter().any(|ty| ty.is_float())
            || self.compares_floats(&inst.op, args)
        {
            inst.math = self.math;
        }
        if !matches!(inst.op, Op::Load(_)) {
            inst.op.memories().for_each(|id| *self.writes.entry(id).or_default() += 1);
        }
        self.effects += u32::from(match inst.op {
            Op::Store(id) => !matches!(self.kernel[id].space, Space::Local { .. }),
            ref op => matches!(op, Op::Check(_) | Op::Print(_) | Op::Atomic(..)),
        });
        let results = inst.results.clone();
        self.insts.push(inst);
        results
    }

    /// How many checks, prints and writes that others can see have been appended.
    pub fn effects(&self) -> u32 {
        self.effects
    }

    fn compares_floats(&self, op: &Op, args: &[Operand]) -> bool {
        matches!((op, args), (Op::Compare(_), &[a, _]) if self.type_of(a).is_float())
    }

    fn pure(&mut self, op: Op, args: &[Operand], ty: DType) -> Operand {
        let args: facts::Args = args.iter().map(|&arg| self.decided(arg)).collect();
        if let Some(folded) = self.fold(&op, &args) {
            return folded;
        }
        let is_float = ty.is_float() || self.compares_floats(&op, &args);
        let math = if is_float { self.math } else { MathMode::Strict };
        let expression = (op, args, math);
        if let Some(known) = self.facts.lookup(&expression) {
            return self.decided(known);
        }
        let bound = self.bound_of(&expression.0, &expression.1, ty);
        let value = self.emit(expression.0.clone(), &expression.1, &[ty])[0];
        self.facts.define(value, expression, bound);
        value.into()
    }

    /// See [`Op::Position`].
    pub fn position(&mut self, position: Position) -> Operand {
        self.pure(Op::Position(position), &[], DType::U32)
    }

    /// See [`Op::Unary`].
    pub fn unary(&mut self, op: Unary, x: Operand) -> Operand {
        let ty = self.type_of(x);
        self.pure(Op::Unary(op), &[x], op.result(ty).unwrap_or(ty))
    }

    /// See [`Op::Binary`].
    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.pure(Op::Binary(op), &[a, b], self.type_of(a))
    }

    /// See [`Op::Compare`].
    pub fn compare(&mut self, op: Compare, a: Operand, b: Operand) -> Operand {
        self.pure(Op::Compare(op), &[a, b], DType::Bool)
    }

    /// See [`Op::MulAdd`].
    pub fn mul_add(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.pure(Op::MulAdd, &[a, b, c], self.type_of(a))
    }

    /// See [`Op::AddCarry`].
    pub fn add_carry(&mut self, high: Operand, a: Operand, b: Operand) -> Operand {
        self.pure(Op::AddCarry, &[high, a, b], DType::U64)
    }

    /// See [`Op::Packed`].
    pub fn packed(&mut self, op: Packed, args: &[Operand]) -> Operand {
        self.pure(Op::Packed(op), args, op.result())
    }

    /// See [`Op::Select`].
    pub fn select(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        self.pure(Op::Select, &[condition, if_true, if_false], self.type_of(if_true))
    }

    /// See [`Op::Cast`].
    pub fn cast(&mut self, x: Operand, to: DType) -> Operand {
        self.pure(Op::Cast(to), &[x], to)
    }

    /// See [`Op::Bitcast`].
    pub fn bitcast(&mut self, x: Operand, to: DType) -> Operand {
        self.pure(Op::Bitcast(to), &[x], to)
    }

    /// See [`Op::Load`]. Loads of a variable are shared, so that what is known of one holds for all.
    pub fn load(&mut self, memory: MemoryId, index: Operand, count: usize) -> Vec<Operand> {
        if self.kernel[memory].space == (Space::Local { len: 1, uninit: false }) && count == 1 {
            let version = [self.writes.get(&memory).copied().unwrap_or(0), self.loops];
            let key =
                (Op::Load(memory), version.map(Operand::from).as_slice().into(), MathMode::Strict);
            return vec![self.facts.lookup(&key).unwrap_or_else(|| {
                let value = self.emit(Op::Load(memory), &[index], &[self.kernel[memory].ty])[0];
                self.facts.learn(key, value.into());
                value.into()
            })];
        }
        let types = vec![self.kernel[memory].ty; count];
        self.emit(Op::Load(memory), &[index], &types).into_iter().map(Operand::from).collect()
    }

    /// See [`Op::Store`].
    pub fn store(&mut self, memory: MemoryId, index: Operand, values: &[Operand]) {
        self.emit(Op::Store(memory), &[&[index], values].concat(), &[]);
    }

    /// See [`Op::Check`]. What follows may rely on `ok`.
    pub fn check(&mut self, ok: Operand, pieces: Vec<Piece>, args: &[Operand]) {
        let ok = self.decided(ok);
        if ok != true.into() {
            let message = self.message(pieces, args);
            self.emit(Op::Check(message), &[&[ok], args].concat(), &[]);
            self.assume(ok, true);
        }
    }

    /// See [`Op::Print`].
    pub fn print(&mut self, pieces: Vec<Piece>, args: &[Operand]) {
        let message = self.message(pieces, args);
        self.emit(Op::Print(message), args, &[]);
    }

    fn message(&mut self, pieces: Vec<Piece>, args: &[Operand]) -> MessageId {
        let args = args.iter().map(|&arg| self.type_of(arg)).collect();
        let message = Message { pieces, args, location: self.location };
        let all = &mut self.kernel.messages;
        *self.messages.entry(message).or_insert_with_key(|message| {
            all.push(message.clone());
            MessageId(all.len() as u32 - 1)
        })
    }
}
