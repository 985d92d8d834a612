//! Operations across the units of a plane. Every unit of the plane must reach them together.

use cubecl_ir::{Binary, DType, Op, Operand, Plane};

use crate::hardware::position::constants::UNIT_POS_PLANE;
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{CubeType, Lanes, Line, Numeric, cube};

/// Applies an operation to each scalar of the first argument.
fn exchange(cx: &mut Lowerer, op: Plane, value: &Value, rest: &[Operand]) -> Flow {
    match value {
        &Value::Scalar(scalar) => {
            let ty = cx.ir.type_of(scalar);
            Ok(cx.ir.emit(Op::Plane(op), &[&[scalar], rest].concat(), &[ty])[0].into())
        }
        Value::Node(Kind::Ref, _) => {
            cx.refuse("a reference cannot go to another unit; pass its value")
        }
        Value::Node(kind, parts) => {
            let parts = parts.iter().map(|part| exchange(cx, op, part, rest));
            Ok(Value::node(kind.clone(), parts.collect::<Flow<_>>()?))
        }
        _ => Ok(value.clone()),
    }
}

macro_rules! combinations {
    ($($(#[$doc:meta])* $name:ident $kind:ident $op:ident,)*) => {$(
        $(#[$doc])*
        #[cube(builtin)]
        pub fn $name<T: Lanes<Lane: Numeric>>(value: T) -> T {
            intrinsic!(|cx, args| exchange(cx, Plane::$kind(Binary::$op), &args[0], &[]))
        }
    )*};
}

combinations! {
    /// The sum over the plane.
    plane_sum Reduce Add,
    /// The product over the plane.
    plane_prod Reduce Mul,
    /// The least value in the plane. A NaN is ignored.
    plane_min Reduce Min,
    /// The greatest value in the plane. A NaN is ignored.
    plane_max Reduce Max,
    /// The sum over the units up to this one.
    plane_inclusive_sum InclusiveScan Add,
    /// The product over the units up to this one.
    plane_inclusive_prod InclusiveScan Mul,
    /// The sum over the units before this one.
    plane_exclusive_sum ExclusiveScan Add,
    /// The product over the units before this one.
    plane_exclusive_prod ExclusiveScan Mul,
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($source:ident) $op:ident,)*) => {$(
        $(#[$doc])*
        ///
        /// The value can be a struct or a line. If there is no such unit, the result is unspecified.
        #[cube(builtin)]
        pub fn $name<T: CubeType>(value: T, $source: u32) -> T {
            intrinsic!(|cx, args| {
                let source = cx.scalar(&args[1])?;
                exchange(cx, Plane::$op, &args[0], &[source])
            })
        }
    )*};
}

shuffles! {
    /// The value of the plane's unit `lane`, which all units agree on.
    plane_broadcast(lane) Shuffle,
    /// The value of the plane's unit `lane`, which each unit chooses.
    plane_shuffle(lane) Shuffle,
    /// The value of the unit at `UNIT_POS_PLANE ^ mask`. All units pass the same mask.
    plane_shuffle_xor(mask) ShuffleXor,
    /// The value of the unit `delta` before this one. All units pass the same delta.
    plane_shuffle_up(delta) ShuffleUp,
    /// The value of the unit `delta` after this one. All units pass the same delta.
    plane_shuffle_down(delta) ShuffleDown,
}

/// Whether the condition holds in every unit of the plane.
#[cube(builtin)]
pub fn plane_all<T: Lanes<Lane = bool>>(condition: T) -> T {
    intrinsic!(|cx, args| exchange(cx, Plane::Reduce(Binary::And), &args[0], &[]))
}

/// Whether the condition holds in any unit of the plane.
#[cube(builtin)]
pub fn plane_any<T: Lanes<Lane = bool>>(condition: T) -> T {
    intrinsic!(|cx, args| exchange(cx, Plane::Reduce(Binary::Or), &args[0], &[]))
}

/// Every unit's condition, in a line of four words: unit `i` is bit `i % 32` of lane `i / 32`.
#[cube(builtin)]
pub fn plane_ballot(condition: bool) -> Line<u32> {
    intrinsic!(|cx, args| {
        let condition = cx.scalar(&args[0])?;
        let words = cx.ir.emit(Op::Plane(Plane::Ballot), &[condition], &[DType::U32; 4]);
        Ok(Value::line(words.into_iter().map(Operand::from)))
    })
}

/// True in one unit of the plane: its first.
#[cube(builtin)]
pub fn plane_elect() -> bool {
    UNIT_POS_PLANE == 0
}

/// The least and the most that `PLANE_DIM` can be on this device, as comptime values, or `None` if
/// it has no planes.
#[cube(builtin)]
pub fn plane_dim_bounds() -> Option<(u32, u32)> {
    intrinsic!(|cx, _| {
        let [least, most] = cx.plane_dims;
        (most > 0).then_some((least, most)).to_kernel(cx)
    })
}
