//! `u128` and `i128`, each of which is a pair of `u64`s.

use cubecl_ir::{Binary, Compare, Constant, DType, Operand, Unary};

use super::{Flow, Kind, Lowerer, Type, Value, shapes};
use crate::lower::probe::Args;
use crate::lower::syntax::{Operator, Shape};
use crate::mirror::element::ScalarType;
use crate::mirror::number::int128;

#[derive(Clone, Copy)]
pub(crate) struct Int128 {
    pub low: Operand,
    pub high: Operand,
    pub is_signed: bool,
}

fn word(bits: u64) -> Operand {
    Constant::from_bits(DType::U64, bits).into()
}

fn shape(is_signed: bool) -> &'static Shape {
    if is_signed { shapes::I128 } else { shapes::U128 }
}

impl Int128 {
    pub fn constant(bits: u128, is_signed: bool) -> Self {
        Self { low: word(bits as u64), high: word((bits >> 64) as u64), is_signed }
    }

    pub fn of(value: &Value) -> Option<Self> {
        let Value::Node(Kind::Struct(own), parts) = value else { return None };
        let [Value::Scalar(low), Value::Scalar(high)] = parts[..] else { return None };
        let is_signed =
            [false, true].into_iter().find(|&is_signed| shape(is_signed).name == own.name)?;
        Some(Self { low, high, is_signed })
    }

    pub fn value(self) -> Value {
        Value::construct(shape(self.is_signed), 0, vec![self.low.into(), self.high.into()])
    }

    pub fn known(self) -> Option<u128> {
        Some(
            u128::from(self.high.constant()?.bits()) << 64
                | u128::from(self.low.constant()?.bits()),
        )
    }

    pub fn layout(is_signed: bool) -> Type {
        let half = |offset| (offset, Type::Scalar(DType::U64));
        Type::Node(Kind::Struct(shape(is_signed)), vec![half(0), half(8)])
    }

    fn with(self, low: Operand, high: Operand) -> Self {
        Self { low, high, ..self }
    }

    fn zero(self) -> Self {
        Self::constant(0, self.is_signed)
    }
}

impl Lowerer {
    /// The first argument, if that is of 128 bits.
    pub(super) fn first_int128(&mut self, args: &[Value]) -> Flow<Option<Int128>> {
        Ok(Int128::of(&self.peel(args[0].clone())?))
    }

    fn int128(&mut self, value: &Value) -> Flow<Int128> {
        let value = self.peel(value.clone())?;
        Int128::of(&value)
            .map_or_else(|| self.unfit(&value, "a 128-bit integer is needed here"), Ok)
    }

    fn choose(&mut self, condition: Operand, a: Int128, b: Int128) -> Int128 {
        a.with(self.ir.select(condition, a.low, b.low), self.ir.select(condition, a.high, b.high))
    }

    /// The upper half, as the type that orders it.
    fn upper(&mut self, x: Int128) -> Operand {
        self.ir.cast(x.high, if x.is_signed { DType::I64 } else { DType::U64 })
    }

    fn is_below(&mut self, a: Int128, b: Int128) -> Operand {
        let (first, second) = (self.upper(a), self.upper(b));
        let by_high = self.ir.compare(Compare::Lt, first, second);
        let by_low = self.ir.compare(Compare::Lt, a.low, b.low);
        let is_tie = self.ir.compare(Compare::Eq, a.high, b.high);
        self.ir.select(is_tie, by_low, by_high)
    }

    fn is_equal(&mut self, a: Int128, b: Int128) -> Operand {
        let low = self.ir.compare(Compare::Eq, a.low, b.low);
        let high = self.ir.compare(Compare::Eq, a.high, b.high);
        self.ir.binary(Binary::And, low, high)
    }

    pub(super) fn compare_int128(&mut self, op: Operator, a: Int128, b: &Value) -> Flow {
        let b = self.int128(b)?;
        let holds = match op {
            Operator::Eq | Operator::Ne => self.is_equal(a, b),
            Operator::Lt | Operator::Ge => self.is_below(a, b),
            _ => self.is_below(b, a),
        };
        let is_negated = matches!(op, Operator::Ne | Operator::Ge | Operator::Le);
        Ok(if is_negated { self.ir.unary(Unary::Not, holds) } else { holds }.into())
    }

    fn sum(&mut self, a: Int128, b: Int128) -> Int128 {
        let high = self.ir.binary(Binary::Add, a.high, b.high);
        a.with(self.ir.binary(Binary::Add, a.low, b.low), self.ir.add_carry(high, a.low, b.low))
    }

    fn difference(&mut self, a: Int128, b: Int128) -> Int128 {
        let borrow = self.ir.compare(Compare::Lt, a.low, b.low);
        let (high, borrow) =
            (self.ir.binary(Binary::Sub, a.high, b.high), self.ir.cast(borrow, DType::U64));
        a.with(self.ir.binary(Binary::Sub, a.low, b.low), self.ir.binary(Binary::Sub, high, borrow))
    }

    fn product(&mut self, a: Int128, b: Int128) -> Int128 {
        let mut high = self.ir.binary(Binary::MulHigh, a.low, b.low);
        for (first, second) in [(a.low, b.high), (a.high, b.low)] {
            let cross = self.ir.binary(Binary::Mul, first, second);
            high = self.ir.binary(Binary::Add, high, cross);
        }
        a.with(self.ir.binary(Binary::Mul, a.low, b.low), high)
    }

    /// The IR masks a count, so each half moves by `count % 64`.
    fn shifted(&mut self, op: Binary, x: Int128, count: Operand) -> Int128 {
        let is_left = op == Binary::Shl;
        let (from, to, back) =
            if is_left { (x.low, x.high, Binary::Shr) } else { (x.high, x.low, Binary::Shl) };
        let rest = self.ir.binary(Binary::Sub, 0u32.into(), count);
        let crossing = self.ir.binary(back, from, rest);
        let [within, whole] =
            [63u32, 64].map(|mask| self.ir.binary(Binary::And, count, mask.into()));
        let [is_aligned, is_near] =
            [within, whole].map(|bits| self.ir.compare(Compare::Eq, bits, 0u32.into()));
        let (crossing, to) =
            (self.ir.select(is_aligned, word(0), crossing), self.ir.binary(op, to, within));
        let to = self.ir.binary(Binary::Or, to, crossing);
        let (source, fill) = match is_left {
            true => (from, word(0)),
            false => (self.upper(x), self.sign_of(x)),
        };
        let from = self.ir.binary(op, source, within);
        let from = self.ir.cast(from, DType::U64);
        let (to, from) = (self.ir.select(is_near, to, from), self.ir.select(is_near, from, fill));
        if is_left { x.with(from, to) } else { x.with(to, from) }
    }

    /// All ones if it is negative, and else zero.
    fn sign_of(&mut self, x: Int128) -> Operand {
        if !x.is_signed {
            return word(0);
        }
        let upper = self.upper(x);
        let sign = self.ir.binary(Binary::Shr, upper, 63u32.into());
        self.ir.cast(sign, DType::U64)
    }

    fn is_negative(&mut self, x: Int128) -> Operand {
        let sign = self.sign_of(x);
        self.ir.compare(Compare::Ne, sign, word(0))
    }

    pub(super) fn binary_int128(&mut self, op: Binary, a: Int128, b: &Value) -> Flow {
        if let Binary::Shl | Binary::Shr = op {
            let count = self.cast(b, DType::U32)?;
            let count = self.scalar(&count)?;
            return Ok(self.shifted(op, a, count).value());
        }
        let b = self.int128(b)?;
        let result = match op {
            Binary::Add => self.sum(a, b),
            Binary::Sub => self.difference(a, b),
            Binary::Mul => self.product(a, b),
            Binary::And | Binary::Or | Binary::Xor => {
                a.with(self.ir.binary(op, a.low, b.low), self.ir.binary(op, a.high, b.high))
            }
            Binary::Min | Binary::Max => {
                let is_below = self.is_below(a, b);
                if op == Binary::Min {
                    self.choose(is_below, a, b)
                } else {
                    self.choose(is_below, b, a)
                }
            }
            Binary::Div | Binary::Rem | Binary::MulHigh => {
                let [x, y] = [a, b].map(|x| Int128 { is_signed: false, ..x }.value());
                let args = vec![x, y, a.is_signed.into(), (op == Binary::Rem).into()];
                let bits = match op {
                    Binary::MulHigh => int128::mul_high::cube_lowering(self, Args::new(args))?,
                    _ => int128::divide::cube_lowering(self, Args::new(args))?,
                };
                Int128 { is_signed: a.is_signed, ..self.int128(&bits)? }
            }
            _ => return self.unexpected("a function of floats on a 128-bit integer"),
        };
        Ok(result.value())
    }

    pub(super) fn unary_int128(&mut self, op: Unary, x: Int128) -> Flow {
        if let Unary::Neg | Unary::Abs = op {
            let negated = self.difference(x.zero(), x);
            let is_negated = if op == Unary::Neg { true.into() } else { self.is_negative(x) };
            return Ok(self.choose(is_negated, negated, x).value());
        }
        if op.result(DType::U64).is_none() {
            return self.unexpected("a function of floats on a 128-bit integer");
        }
        let [low, high] = [x.low, x.high].map(|half| self.ir.unary(op, half));
        let (first, count) = match op {
            Unary::Not => return Ok(x.with(low, high).value()),
            Unary::ReverseBits => return Ok(x.with(high, low).value()),
            Unary::CountOnes => return Ok(self.ir.binary(Binary::Add, low, high).into()),
            Unary::LeadingZeros => (x.high, high),
            _ => (x.low, low),
        };
        let is_empty = self.ir.compare(Compare::Eq, first, word(0));
        let both = self.ir.binary(Binary::Add, low, high);
        Ok(self.ir.select(is_empty, both, count).into())
    }

    /// `x as to`, for a type of at most 64 bits.
    pub(super) fn narrow_int128(&mut self, x: Int128, to: DType) -> Flow {
        if to == DType::Bool {
            return self.compare_int128(Operator::Ne, x, &x.zero().value());
        }
        if to.is_int() {
            return Ok(self.ir.cast(x.low, to).into());
        }
        let (is_negative, magnitude) = (self.is_negative(x), self.unary_int128(Unary::Abs, x)?);
        let magnitude = Int128 { is_signed: false, ..self.int128(&magnitude)? }.value();
        let parts = int128::leading_word::cube_lowering(self, Args::new(vec![magnitude]))?;
        // Only the first conversion rounds. The others are of powers of two.
        let mut result = Constant::from_int(to, 1).into();
        for part in parts.parts() {
            let factor = self.scalar(part)?;
            let factor = self.ir.cast(factor, to);
            result = self.ir.binary(Binary::Mul, result, factor);
        }
        let negated = self.ir.unary(Unary::Neg, result);
        Ok(self.ir.select(is_negative, negated, result).into())
    }

    /// `value as to`, for any scalar type.
    pub(crate) fn convert(&mut self, value: &Value, to: ScalarType) -> Flow {
        let ScalarType::Int128 { is_signed } = to else { return self.cast(value, self.dtype(to)?) };
        let mut value = self.peel(value.clone())?;
        if let Some(x) = Int128::of(&value) {
            return Ok(Int128 { is_signed, ..x }.value());
        }
        if let Some(Kind::Enum(shape)) = value.kind() {
            let fits = |ty: DType| {
                let mut all = shape.variants.iter().map(|variant| variant.discriminant);
                all.all(|it| Constant::from_int(ty, it).to_int() == it)
            };
            let Some(ty) = [DType::I64, DType::U64].into_iter().find(|&ty| fits(ty)) else {
                return self.refuse("a discriminant has at most 64 bits in a kernel");
            };
            value = self.cast(&value, ty)?;
        }
        let x = self.scalar(&value)?;
        let ty = self.ir.type_of(x);
        if !ty.is_float() {
            let low = self.ir.cast(x, DType::U64);
            let high = self.sign_of(Int128 { low, high: low, is_signed: ty.is_signed_int() });
            return Ok(Int128 { low, high, is_signed }.value());
        }
        let bits = match ty {
            DType::F64 => int128::from_float::cube_lowering::<f64>(
                self,
                Args::new(vec![value, is_signed.into()]),
            ),
            _ => {
                let args = vec![self.cast(&value, DType::F32)?, is_signed.into()];
                int128::from_float::cube_lowering::<f32>(self, Args::new(args))
            }
        }?;
        Ok(Int128 { is_signed, ..self.int128(&bits)? }.value())
    }
}
