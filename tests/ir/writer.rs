//! Writes IR exactly as told. `cubecl_ir::Builder` would fold it and restrict its exits.

use cubecl_ir::{
    Binary, Builder, Compare, Constant, DType, Format, Inst, Kernel, Label, Location, Memory,
    MemoryId, Message, MessageId, Op, Operand, Piece, Position, Region, Space,
};

pub struct Writer {
    pub kernel: Kernel,
    /// Each instruction gets a line of its own.
    line: u32,
}

impl Writer {
    pub fn new(units: u32, address: DType) -> Self {
        Self { kernel: Builder::new("test", [units, 1, 1], address).finish(), line: 0 }
    }

    pub fn memory(&mut self, ty: DType, space: Space, atomic: bool) -> MemoryId {
        let name = format!("m{}", self.kernel.memories.len());
        self.kernel.new_memory(Memory { name, ty, space, atomic })
    }

    pub fn buffer(&mut self, ty: DType, writable: bool) -> MemoryId {
        self.memory(ty, Space::Buffer { writable }, false)
    }

    pub fn variable(&mut self, value: impl Into<Operand>) -> MemoryId {
        let value = value.into();
        let space = Space::Local { len: 1, uninit: false };
        let variable = self.memory(self.kernel.type_of(value), space, false);
        self.store(variable, 0, &[value]);
        variable
    }

    fn location(&self) -> Location {
        Location { file: "test.rs", line: self.line + 1 }
    }

    pub fn emit(&mut self, op: Op, args: &[Operand], results: &[DType]) -> Vec<Operand> {
        let mut inst = Inst::new(op, args, self.location());
        inst.results = results.iter().map(|&ty| self.kernel.new_value(ty)).collect();
        let results = inst.results.iter().map(|&value| value.into()).collect();
        self.kernel.body.push(inst);
        self.line += 1;
        results
    }

    /// Emits an operation without results.
    pub fn effect(&mut self, op: Op, args: &[Operand]) {
        self.emit(op, args, &[]);
    }

    pub fn pure(&mut self, op: Op, args: &[Operand]) -> Operand {
        let ty = result_type(&op, args.last().map_or(DType::U32, |_| self.subject(&op, args)));
        self.emit(op, args, &[ty])[0]
    }

    fn subject(&self, op: &Op, args: &[Operand]) -> DType {
        self.kernel.type_of(args[usize::from(*op == Op::Select)])
    }

    pub fn position(&mut self, position: Position) -> Operand {
        self.pure(Op::Position(position), &[])
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: impl Into<Operand>) -> Operand {
        self.pure(Op::Binary(op), &[a, b.into()])
    }

    pub fn compare(&mut self, op: Compare, a: Operand, b: impl Into<Operand>) -> Operand {
        self.pure(Op::Compare(op), &[a, b.into()])
    }

    pub fn select(&mut self, first: Operand, a: impl Into<Operand>, b: Operand) -> Operand {
        self.pure(Op::Select, &[first, a.into(), b])
    }

    pub fn cast(&mut self, x: Operand, to: DType) -> Operand {
        if self.kernel.type_of(x) == to { x } else { self.pure(Op::Cast(to), &[x]) }
    }

    /// `a * factor + b`
    pub fn affine(
        &mut self,
        a: Operand,
        factor: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Operand {
        let product = self.binary(Binary::Mul, a, factor);
        self.binary(Binary::Add, product, b)
    }

    /// The low and the high word of a value's bits.
    pub fn words(&mut self, x: Operand) -> [Operand; 2] {
        let ty = self.kernel.type_of(x);
        let is_unsigned = ty == DType::Bool || ty == ty.to_unsigned();
        let bits = if is_unsigned { x } else { self.pure(Op::Bitcast(ty.to_unsigned()), &[x]) };
        let high = if ty.size() == 8 { self.binary(Binary::Shr, bits, 32) } else { 0.into() };
        [bits, high].map(|word| self.cast(word, DType::U32))
    }

    /// Makes an address of a `u32`.
    pub fn index(&mut self, index: impl Into<Operand>) -> Operand {
        match index.into() {
            Operand::Constant(at) => Constant::from_bits(self.kernel.address, at.bits()).into(),
            value => self.cast(value, self.kernel.address),
        }
    }

    pub fn load(
        &mut self,
        memory: MemoryId,
        index: impl Into<Operand>,
        width: u32,
    ) -> Vec<Operand> {
        let index = self.index(index);
        self.emit(Op::Load(memory), &[index], &vec![self.kernel[memory].ty; width as usize])
    }

    pub fn get(&mut self, variable: MemoryId) -> Operand {
        self.load(variable, 0, 1)[0]
    }

    pub fn store(&mut self, memory: MemoryId, index: impl Into<Operand>, values: &[Operand]) {
        let index = self.index(index);
        self.effect(Op::Store(memory), &[&[index], values].concat());
    }

    /// Gives the old value, unless the operation is a store.
    pub fn atomic(
        &mut self,
        op: cubecl_ir::Atomic,
        memory: MemoryId,
        index: impl Into<Operand>,
        values: &[Operand],
    ) -> Vec<Operand> {
        let index = self.index(index);
        let results = vec![self.kernel[memory].ty; usize::from(op != cubecl_ir::Atomic::Store)];
        self.emit(Op::Atomic(op, memory), &[&[index], values].concat(), &results)
    }

    /// A message that shows its arguments, for the next instruction.
    pub fn message(&mut self, args: &[Operand]) -> MessageId {
        let mut pieces = vec![Piece::Text(format!("message {}:", self.kernel.messages.len()))];
        for index in 0..args.len() {
            pieces.extend([Piece::Text(" ".into()), Piece::Argument(index, Format::default())]);
        }
        let args = args.iter().map(|&arg| self.kernel.type_of(arg)).collect();
        self.kernel.messages.push(Message { pieces, args, location: self.location() });
        MessageId(self.kernel.messages.len() as u32 - 1)
    }

    /// Takes out the instructions after the first `start` of the body.
    pub fn cut(&mut self, start: usize) -> Region {
        self.kernel.body.split_off(start)
    }

    pub fn when(&mut self, condition: Operand, body: impl FnOnce(&mut Self)) {
        let start = self.kernel.body.len();
        body(self);
        let then = self.cut(start);
        self.effect(Op::If { then, otherwise: Vec::new() }, &[condition]);
    }

    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let (start, label) = (self.kernel.body.len(), self.kernel.new_label());
        body(self, label);
        let body = self.cut(start);
        self.effect(Op::Loop(label, body), &[]);
    }

    pub fn break_if(&mut self, condition: Operand, label: Label) {
        self.when(condition, |writer| writer.effect(Op::Break(label), &[]));
    }
}

/// The type that a pure operation on values of type `ty` gives.
pub fn result_type(op: &Op, ty: DType) -> DType {
    match *op {
        Op::Unary(op) => op.result(ty).unwrap(),
        Op::Compare(_) => DType::Bool,
        Op::Cast(to) | Op::Bitcast(to) => to,
        _ => ty,
    }
}

/// The types of the operands of a pure operation on values of type `ty`.
pub fn operand_types(op: &Op, ty: DType) -> Vec<DType> {
    match op {
        Op::Binary(Binary::Shl | Binary::Shr) => vec![ty, DType::U32],
        Op::Binary(_) | Op::Compare(_) => vec![ty; 2],
        Op::MulAdd | Op::AddCarry => vec![ty; 3],
        Op::Select => vec![DType::Bool, ty, ty],
        _ => vec![ty],
    }
}
