//! The bytes of one type as another.

use cubecl_ir::{Binary, Constant, DType, Operand};

use super::{Flow, Kind, Lowerer, Type, Value};

/// The bits of a scalar, and the byte where they start.
type Piece = (usize, Operand);

const UNFIT: &str = "a kernel can transmute only numbers, and arrays, tuples and structs of them";

impl Lowerer {
    pub(crate) fn transmute(&mut self, value: &Value, from: &Type, to: &Type) -> Flow {
        let mut pieces = Vec::new();
        self.take_apart(value, from, 0, &mut pieces)?;
        pieces.sort_by_key(|&(start, _)| start);
        self.put_together(&pieces, to, 0)
    }

    fn take_apart(
        &mut self,
        value: &Value,
        ty: &Type,
        start: usize,
        pieces: &mut Vec<Piece>,
    ) -> Flow<()> {
        self.require_parts(value)?;
        match ty {
            Type::Scalar(ty) => {
                let scalar = self.scalar(value)?;
                pieces.push((start, self.reinterpret(scalar, ty.to_unsigned())));
                Ok(())
            }
            Type::Node(Kind::Tuple | Kind::Struct(_), fields) => (fields.iter().zip(value.parts()))
                .try_for_each(|((at, ty), part)| self.take_apart(part, ty, start + at, pieces)),
            Type::Array(_, stride, element) => {
                (value.parts().iter().enumerate()).try_for_each(|(at, part)| {
                    self.take_apart(part, element, start + at * stride, pieces)
                })
            }
            _ => self.refuse(UNFIT),
        }
    }

    fn put_together(&mut self, pieces: &[Piece], ty: &Type, start: usize) -> Flow {
        let (kind, parts): (_, Flow<_>) = match ty {
            &Type::Scalar(ty) => return self.gather_bytes(pieces, ty, start).map(Value::from),
            Type::Node(kind @ (Kind::Tuple | Kind::Struct(_)), fields) => (
                kind.clone(),
                fields.iter().map(|(at, ty)| self.put_together(pieces, ty, start + at)).collect(),
            ),
            Type::Array(len, stride, element) => (
                Kind::Array,
                (0..*len)
                    .map(|at| self.put_together(pieces, element, start + at * stride))
                    .collect(),
            ),
            _ => return self.refuse(UNFIT),
        };
        Ok(Value::node(kind, parts?))
    }

    fn gather_bytes(&mut self, pieces: &[Piece], ty: DType, start: usize) -> Flow<Operand> {
        let (end, unsigned) = (start + ty.size(), ty.to_unsigned());
        let first =
            pieces.partition_point(|&(at, bits)| at + self.ir.type_of(bits).size() <= start);
        let (mut result, mut found) = (Constant::from_bits(unsigned, 0).into(), 0);
        for &(at, bits) in pieces[first..].iter().take_while(|&&(at, _)| at < end) {
            let shift = |bytes: usize| Operand::from(bytes as u32 * 8);
            found += end.min(at + self.ir.type_of(bits).size()) - start.max(at);
            let bits = self.ir.binary(Binary::Shr, bits, shift(start.saturating_sub(at)));
            let bits = self.ir.cast(bits, unsigned);
            let bits = self.ir.binary(Binary::Shl, bits, shift(at.saturating_sub(start)));
            result = self.ir.binary(Binary::Or, result, bits);
        }
        if found < ty.size() {
            return self
                .refuse("this transmutes padding, or a `usize` that is narrower on this device");
        }
        Ok(self.reinterpret(result, ty))
    }
}
