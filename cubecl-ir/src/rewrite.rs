//! The one way in which passes change a kernel's instructions.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{
    Binary, Compare, Constant, DType, Inst, Kernel, Location, MathMode, Memory, MemoryId, Message,
    MessageId, Op, Operand, Piece, Region, Space, Unary, Value, eval,
};

/// Takes a kernel's instructions apart, and collects those that replace them.
///
/// An instruction that is kept keeps its id until the rewrite ends, so an analysis from before the
/// rewrite can be asked about it.
pub(crate) struct Rewriter<'k> {
    /// The kernel, without its body.
    pub kernel: &'k mut Kernel,
    /// The region that is being written.
    out: Region,
    replaced: HashMap<Value, Operand>,
    /// Where new instructions come from.
    pub location: Location,
    /// The math mode of new instructions.
    pub math: MathMode,
}

impl<'k> Rewriter<'k> {
    /// Replaces the body by what `rewrite` writes when it is given the old one.
    pub fn run(kernel: &'k mut Kernel, rewrite: impl FnOnce(&mut Self, Region)) {
        let body = core::mem::take(&mut kernel.body);
        let (out, replaced, location, math) = Default::default();
        let mut rewriter = Self { kernel, out, replaced, location, math };
        rewrite(&mut rewriter, body);
        rewriter.kernel.body = rewriter.out;
        rewriter.kernel.number_instructions();
    }

    /// Replaces each instruction of a kernel as [`Rewriter::expand`] does.
    pub fn each(kernel: &'k mut Kernel, rewrite: &mut dyn FnMut(&mut Self, Inst)) {
        Self::run(kernel, |rewriter, body| rewriter.expand(body, rewrite));
    }

    /// Writes what `rewrite` makes of each instruction of a region, after those inside it.
    pub fn expand(&mut self, region: Region, rewrite: &mut dyn FnMut(&mut Self, Inst)) {
        self.out.reserve(region.len());
        for mut inst in region {
            for arg in inst.args.iter_mut().filter(|_| !self.replaced.is_empty()) {
                *arg = arg.value().and_then(|old| self.replaced.get(&old).copied()).unwrap_or(*arg);
            }
            self.inside(&mut inst, |this, inner| this.expand(inner, rewrite));
            (self.location, self.math) = (inst.location, inst.math);
            rewrite(self, inst);
        }
    }

    /// Replaces each region of an instruction by what `rewrite` writes for it.
    pub fn inside(&mut self, inst: &mut Inst, mut rewrite: impl FnMut(&mut Self, Region)) {
        for inner in inst.op.regions_mut() {
            let old = core::mem::take(inner);
            *inner = self.region(|this| rewrite(this, old));
        }
    }

    /// Collects what `write` writes as a region of its own.
    pub fn region(&mut self, write: impl FnOnce(&mut Self)) -> Region {
        let outer = self.take();
        write(self);
        core::mem::replace(&mut self.out, outer)
    }

    /// Takes out what the current region has so far.
    pub fn take(&mut self) -> Region {
        core::mem::take(&mut self.out)
    }

    /// Whether the current region has ended with an exit.
    pub fn has_exited(&self) -> bool {
        self.out.last().is_some_and(|last| last.op.is_exit())
    }

    /// Has [`Rewriter::expand`] use an operand in place of a value from here on. It takes the name.
    pub fn replace(&mut self, old: Value, new: Operand) {
        if let (Some(value), name @ Some(_)) = (new.value(), self.kernel[old].name) {
            self.kernel.values[value.index()].name = name;
        }
        self.replaced.insert(old, new);
    }

    pub fn push(&mut self, inst: Inst) {
        self.out.push(inst);
    }

    pub fn extend(&mut self, region: Region) {
        self.out.extend(region);
    }

    /// Writes an instruction, and gives its results.
    pub fn emit(&mut self, op: Op, args: &[Operand], results: &[DType]) -> SmallVec<[Value; 4]> {
        let results: SmallVec<_> = results.iter().map(|&ty| self.kernel.new_value(ty)).collect();
        let inst = Inst::new(op, args, self.location);
        self.out.push(Inst { results: results.clone(), math: self.math, ..inst });
        results
    }

    /// Writes an instruction without results.
    pub fn effect(&mut self, op: Op, args: &[Operand]) {
        self.out.push(Inst::new(op, args, self.location));
    }

    /// Writes an instruction with one result, unless that is a constant.
    pub fn compute(&mut self, op: Op, args: &[Operand], ty: DType) -> Operand {
        eval::known(&op, args).map_or_else(|| self.emit(op, args, &[ty])[0].into(), Operand::from)
    }

    pub fn not(&mut self, condition: Operand) -> Operand {
        self.compute(Op::Unary(Unary::Not), &[condition], DType::Bool)
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: impl Into<Operand>) -> Operand {
        self.compute(Op::Binary(op), &[a, b.into()], self.kernel.type_of(a))
    }

    pub fn compare(&mut self, op: Compare, a: Operand, b: impl Into<Operand>) -> Operand {
        self.compute(Op::Compare(op), &[a, b.into()], DType::Bool)
    }

    pub fn select(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        self.compute(Op::Select, &[condition, if_true, if_false], self.kernel.type_of(if_true))
    }

    pub fn cast(&mut self, x: Operand, to: DType) -> Operand {
        if self.kernel.type_of(x) == to { x } else { self.compute(Op::Cast(to), &[x], to) }
    }

    pub fn bitcast(&mut self, x: Operand, to: DType) -> Operand {
        if self.kernel.type_of(x) == to { x } else { self.compute(Op::Bitcast(to), &[x], to) }
    }

    /// Writes `if condition { then }`.
    pub fn when(&mut self, condition: Operand, then: impl FnOnce(&mut Self)) {
        let location = self.location;
        let op = Op::If { then: self.region(then), otherwise: Vec::new() };
        self.out.push(Inst::new(op, &[condition], location));
    }

    /// Writes `if condition { then } else { otherwise }`.
    pub fn branch(&mut self, condition: Operand, then: Region, otherwise: Region) {
        self.effect(Op::If { then, otherwise }, &[condition]);
    }

    /// A constant of the address type.
    pub fn index(&self, index: u64) -> Operand {
        Constant::from_bits(self.kernel.address, index).into()
    }

    /// Adds a message without arguments.
    pub fn message(&mut self, text: &str) -> MessageId {
        let (pieces, location) = (vec![Piece::Text(text.into())], self.location);
        self.kernel.messages.push(Message { pieces, args: Vec::new(), location });
        MessageId(self.kernel.messages.len() as u32 - 1)
    }

    /// Declares a variable.
    pub fn variable(&mut self, name: &str, ty: DType) -> MemoryId {
        let space = Space::Local { len: 1, uninit: false };
        self.kernel.new_memory(Memory { name: name.into(), ty, space, atomic: false })
    }

    /// Declares a variable and sets it.
    pub fn variable_from(&mut self, name: &str, first: impl Into<Operand>) -> MemoryId {
        let first = first.into();
        let variable = self.variable(name, self.kernel.type_of(first));
        self.set(variable, first);
        variable
    }

    pub fn set(&mut self, variable: MemoryId, value: impl Into<Operand>) {
        self.effect(Op::Store(variable), &[self.index(0), value.into()]);
    }

    pub fn get(&mut self, variable: MemoryId) -> Operand {
        self.compute(Op::Load(variable), &[self.index(0)], self.kernel[variable].ty)
    }

    /// Writes `if flag { then }` for a variable.
    pub fn when_set(&mut self, flag: MemoryId, then: impl FnOnce(&mut Self)) {
        let condition = self.get(flag);
        self.when(condition, then);
    }

    /// Inserts instructions wherever a loop starts another turn. Any other instruction stays as it is.
    pub fn before_next_turn(&mut self, inst: &mut Inst, write: &dyn Fn(&mut Self)) {
        let (&Op::Loop(label, _), location) = (&inst.op, inst.location) else { return };
        self.inside(inst, |this, body| {
            this.expand(body, &mut |this, inst| {
                if inst.op == Op::Continue(label) {
                    write(this);
                }
                this.push(inst);
            });
            this.location = location;
            if !this.has_exited() {
                write(this);
            }
        });
    }
}
