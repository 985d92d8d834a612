//! Names the memories behind tiles, barriers and accumulators after the user's variables, so that
//! the checker's reports and generated code show those names.

use core::fmt::Arguments;

use cubecl_ir::{DType, Memory, MemoryId, Space};

use super::barrier::{Barrier, Barriers};
use super::tile::{Tile, Tiles};
use super::wgmma::Accumulator;
use crate::lower::cube_type::Shaped;
use crate::lower::syntax::Shape;
use crate::lower::{Kind, Lowerer, Value};

/// The types whose first field is the number of a memory.
const HANDLES: [&Shape; 4] =
    [Tile::<u32>::SHAPE, Barrier::SHAPE, Barriers::SHAPE, Accumulator::<u32>::SHAPE];

/// Declares a memory that is called `<kind>` until a variable holds it. No variable has such a name.
pub(super) fn unnamed_memory(cx: &mut Lowerer, kind: &str, ty: DType, space: Space) -> MemoryId {
    cx.ir.memory(Memory { name: format!("<{kind}>"), ty, space, atomic: false })
}

/// Names each unnamed memory in a variable's value by its path, such as `ring.full`.
pub(crate) fn name_handles(cx: &mut Lowerer, value: &Value, path: Arguments<'_>) {
    let Value::Node(kind, parts) = value else { return };
    match kind {
        Kind::Struct(shape) if *shape == Tiles::<u32>::SHAPE => name_handles(cx, &parts[0], path),
        Kind::Struct(shape) if HANDLES.contains(shape) => {
            if let Some(id) = parts[0].constant().map(|number| MemoryId(number.bits() as u32))
                && cx.ir.kernel()[id].name.starts_with('<')
            {
                cx.ir.rename(id, path.to_string());
            }
        }
        Kind::Struct(shape) => {
            let fields = shape.variants.iter().flat_map(|variant| variant.fields);
            for (field, part) in fields.zip(parts.iter()) {
                name_handles(cx, part, format_args!("{path}.{field}"));
            }
        }
        Kind::Tuple => {
            for (index, part) in parts.iter().enumerate() {
                name_handles(cx, part, format_args!("{path}.{index}"));
            }
        }
        // Arrays of numbers are long, and hold no handle.
        Kind::Array if matches!(parts.first(), Some(Value::Node(..))) => {
            for (index, part) in parts.iter().enumerate() {
                name_handles(cx, part, format_args!("{path}[{index}]"));
            }
        }
        Kind::Enum(_) | Kind::Variant(_) => {
            parts.iter().for_each(|part| name_handles(cx, part, path));
        }
        _ => {}
    }
}
