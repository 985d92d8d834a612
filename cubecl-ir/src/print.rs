//! The IR as text for people.

use core::fmt::{self, Formatter};

use crate::{
    Inst, Kernel, MathMode, Matrix, MemoryId, Op, Operand, Packed, Piece, Schedule, Settings,
    Space, Transfer,
};

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {}, cube {:?}, address {}", self.name, self.cube_dim, self.address)?;
        for (id, memory) in (0..).zip(&self.memories) {
            let name = self.memory_name(MemoryId(id));
            let ty = format!("{}{}", if memory.atomic { "atomic " } else { "" }, memory.ty);
            match &memory.space {
                Space::Buffer { writable: true } => writeln!(f, "  buffer {name}: &mut [{ty}]"),
                Space::Buffer { writable: false } => writeln!(f, "  buffer {name}: &[{ty}]"),
                Space::Shared { len, .. } => writeln!(f, "  shared {name}: [{ty}; {len}]"),
                Space::Local { len, .. } => writeln!(f, "  local {name}: [{ty}; {len}]"),
                Space::Matrix(matrix) => writeln!(f, "  matrix {name}: {ty}, {matrix:?}"),
                Space::Constant(table) => writeln!(f, "  constant {name} = {table:?}"),
            }?;
        }
        for (index, map) in self.tensor_maps.iter().enumerate() {
            let (buffer, extents) = (self.memory_name(map.buffer), &map.extents);
            writeln!(f, "  map {index}: {buffer}, box {extents:?}, swizzle {:?}", map.swizzle)?;
        }
        if self.settings != Settings::default() {
            writeln!(f, "  {:?}", self.settings)?;
        }
        writeln!(f, "{{")?;
        self.print_region(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Kernel {
    fn memory_name(&self, id: MemoryId) -> String {
        format!("@{}.{}", self[id].name, id.0)
    }

    fn operand_name(&self, operand: Operand) -> String {
        match operand {
            Operand::Constant(constant) => format!("{constant:?}"),
            Operand::Value(value) => match self[value].name {
                Some(name) => format!("%{name}.{}", value.0),
                None => format!("%{}", value.0),
            },
        }
    }

    fn print_region(&self, f: &mut Formatter<'_>, region: &[Inst], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for inst in region {
            let nests = inst.op.regions().next().is_some();
            let head = format!("{indent}{}{}", self.head(inst), if nests { " {" } else { "" });
            writeln!(f, "{head:<64} // line {}", inst.location.line)?;
            for (index, inner) in inst.op.regions().enumerate() {
                if index > 0 && !inner.is_empty() {
                    writeln!(f, "{indent}}} else {{")?;
                }
                self.print_region(f, inner, depth + 1)?;
            }
            if nests {
                writeln!(f, "{indent}}}")?;
            }
        }
        Ok(())
    }

    fn head(&self, inst: &Inst) -> String {
        let mut parts: Vec<_> = inst.op.memories().map(|id| self.memory_name(id)).collect();
        match &inst.op {
            Op::Param(index) => parts.push(self.params[*index as usize].name.clone()),
            Op::Block(label, _) | Op::Loop(label, _) | Op::Break(label) | Op::Continue(label) => {
                parts.push(format!("'{}", label.0));
            }
            Op::Transfer(
                Transfer::LoadBox { map, .. }
                | Transfer::StoreBox { map, .. }
                | Transfer::PrefetchBox(map),
            ) => {
                parts.push(format!("map {map}"));
            }
            Op::Transfer(Transfer::WaitCopies(count) | Transfer::WaitStores(count))
            | Op::Matrix(Matrix::WarpgroupWait(count))
            | Op::Schedule(Schedule::ReleaseRegisters(count) | Schedule::ClaimRegisters(count)) => {
                parts.push(count.to_string());
            }
            Op::Packed(Packed::MulAdd(ty) | Packed::Widen(ty) | Packed::Narrow(ty)) => {
                parts.push(ty.to_string());
            }
            Op::Check(id) | Op::Panic(id) | Op::Print(id) => {
                let pieces = self[*id].pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => text,
                    _ => "{}",
                });
                parts.push(format!("{:?}", pieces.collect::<String>()));
            }
            _ => {}
        }
        parts.extend(inst.args.iter().map(|&arg| self.operand_name(arg)));
        let mode = match inst.math {
            MathMode::Strict => "",
            MathMode::Fused => ".fused",
            MathMode::Fast => ".fast",
        };
        let call = format!("{}{mode} {}", inst.op.mnemonic(), parts.join(", "));
        let Some(&first) = inst.results.first() else {
            return call.trim_end().into();
        };
        let results: Vec<_> = inst.results.iter().map(|&r| self.operand_name(r.into())).collect();
        format!("{}: {} = {}", results.join(", "), self[first].ty, call.trim_end())
    }
}
