//! What a driver's optimiser can see of each float, and so what strict math must hide from it.
//!
//! WGSL cannot forbid fusing, reordering, or simplifying as if there were no NaN, infinity or
//! negative zero. There are two defences, both made of constants that only the host knows:
//!
//! - `keep_` adds a zero to a float's bits. That hides everything, and costs an instruction.
//! - `product_` is `a * b + -0.0` and `sum_` is `a * 1.0 + b`, with those constants hidden. Each
//!   is one instruction with the right result. As no product then feeds a product, and no sum a
//!   sum, there is nothing to fuse or reorder.
//!
//! So a polynomial needs no `keep_` at all, and a running sum one for each term.

use cubecl_ir::{Binary, DType, Inst, Kernel, MathMode, MemoryId, Op, Operand, Space, Unary, walk};

/// What may have produced a float. With none of these, the driver knows nothing about it.
type Sources = u8;
const STRICT_PRODUCT: Sources = 1;
const STRICT_SUM: Sources = 2;
const STRICT: Sources = STRICT_PRODUCT | STRICT_SUM;
/// A conversion that rounds, which a driver would cancel against one back.
const CONVERSION: Sources = 4;
/// A constant, arithmetic that may be fused, or anything else that the driver can work on.
const OTHER: Sources = 8;

pub(super) struct Visibility {
    values: Vec<Sources>,
    /// A driver may forward a store to a load.
    memories: Vec<Sources>,
    /// The locals that strict arithmetic reads. Hiding a constant once, where it is stored in one,
    /// spares hiding the variable in each turn of a loop.
    hides_constants: Vec<bool>,
    has_strict_arithmetic: bool,
}

impl Visibility {
    pub fn new(kernel: &Kernel) -> Self {
        let mut this = Self {
            values: vec![0; kernel.values.len()],
            memories: Vec::from_iter(kernel.memories.iter().map(|memory| match memory.space {
                Space::Constant(_) | Space::Local { uninit: true, .. } => OTHER,
                _ => 0,
            })),
            hides_constants: vec![false; kernel.memories.len()],
            has_strict_arithmetic: false,
        };
        let mut loaded_from = vec![None; kernel.values.len()];
        walk(&kernel.body, &mut |inst| match inst.op {
            Op::Load(id) if matches!(kernel[id].space, Space::Local { .. }) => {
                inst.results.iter().for_each(|result| loaded_from[result.index()] = Some(id));
            }
            _ if is_strict_arithmetic(inst) && kernel[inst.results[0]].ty.is_float() => {
                this.has_strict_arithmetic = true;
                let locals = inst.args.iter().filter_map(|arg| loaded_from[arg.value()?.index()]);
                locals.for_each(|id| this.hides_constants[id.index()] = true);
            }
            _ => {}
        });
        // A store can follow the load that sees it, around a loop.
        loop {
            let before = this.memories.clone();
            walk(&kernel.body, &mut |inst| this.visit(kernel, inst));
            if this.memories == before {
                return this;
            }
        }
    }

    fn visit(&mut self, kernel: &Kernel, inst: &Inst) {
        if let Op::Store(id) | Op::Atomic(_, id) = inst.op {
            for &value in &inst.args[1..] {
                if value.constant().is_none() || !self.hides_constants(id) {
                    self.memories[id.index()] |= self.of(value);
                }
            }
        }
        let ty = inst.results.first().map(|&result| kernel[result].ty);
        let Some(ty) = ty.filter(|ty| ty.is_float()) else { return };
        let is_strict = inst.math == MathMode::Strict;
        let sources = match inst.op {
            Op::Param(_) => 0,
            Op::Load(id) => self.memories[id.index()],
            Op::Atomic(_, id) => self.memories[id.index()] | OTHER,
            Op::Unary(Unary::Neg) => self.of(inst.args[0]) & !STRICT,
            Op::Unary(Unary::Abs) => self.of(inst.args[0]),
            // A narrow float is rounded through its bits, and widening it changes nothing.
            Op::Cast(_) if ty.size() <= 2 => 0,
            Op::Cast(_) if is_narrow_float(kernel.type_of(inst.args[0])) => self.of(inst.args[0]),
            Op::Cast(_) if may_round(kernel.type_of(inst.args[0]), ty) => CONVERSION | OTHER,
            Op::Select => self.of(inst.args[1]) | self.of(inst.args[2]),
            Op::Binary(Binary::Min | Binary::Max | Binary::Copysign | Binary::Rem) => OTHER,
            Op::Binary(Binary::Mul) if is_strict => STRICT_PRODUCT,
            Op::Binary(Binary::Add | Binary::Sub) if is_strict => STRICT_SUM,
            // The printer keeps these results.
            Op::Unary(_) | Op::Binary(_) | Op::MulAdd if is_strict => 0,
            _ => OTHER,
        };
        inst.results.iter().for_each(|result| self.values[result.index()] = sources);
    }

    fn of(&self, operand: Operand) -> Sources {
        operand.value().map_or(OTHER, |value| self.values[value.index()])
    }

    /// Whether the shader may call `product_` or `sum_`.
    pub fn has_strict_arithmetic(&self) -> bool {
        self.has_strict_arithmetic
    }

    /// Whether the constants that are stored in a memory must be hidden.
    pub fn hides_constants(&self, id: MemoryId) -> bool {
        self.hides_constants[id.index()]
    }

    /// The operand of a strict sum that `sum_` multiplies by one, which shields a product.
    pub fn shielded(&self, sum: &Inst) -> usize {
        let [a, b] = [0, 1].map(|index| self.of(sum.args[index]));
        usize::from(a != STRICT_PRODUCT && (b == STRICT_PRODUCT || sum.args[0].value().is_none()))
    }

    /// Whether a float operand must go through `keep_`.
    pub fn must_keep(&self, inst: &Inst, index: usize) -> bool {
        let sources = self.of(inst.args[index]);
        if let Some(constant) = inst.args[index].constant() {
            // A driver would simplify `x * 0.0` and `0.0 - x`.
            return is_arithmetic(&inst.op) && constant.to_float() == 0.0;
        }
        match inst.op {
            // These pass on what is seen of their operands.
            Op::Unary(Unary::Abs) | Op::Select => false,
            Op::Cast(_) => sources & (STRICT | CONVERSION) != 0,
            _ if !is_strict_arithmetic(inst) => sources & STRICT != 0,
            // A driver would multiply out `(x + 1.0) * 3.0`.
            Op::Binary(Binary::Mul) if inst.args[1 - index].value().is_some() => {
                sources & OTHER != 0
            }
            Op::Binary(Binary::Add | Binary::Sub) if index == self.shielded(inst) => {
                sources & !STRICT_PRODUCT != 0
            }
            _ => sources != 0,
        }
    }
}

fn is_narrow_float(ty: DType) -> bool {
    ty.is_float() && ty.size() <= 2
}

fn may_round(from: DType, to: DType) -> bool {
    from.size() >= to.size()
}

fn is_arithmetic(op: &Op) -> bool {
    matches!(op, Op::MulAdd | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div))
}

fn is_strict_arithmetic(inst: &Inst) -> bool {
    inst.math == MathMode::Strict && is_arithmetic(&inst.op)
}
