//! The operations. Their documentation is their specification.

use smallvec::{SmallVec, smallvec};

use crate::cmma::Cmma;
use crate::{
    Barrier, DType, Label, Matrix, MemoryId, MessageId, Packed, Region, Schedule, Transfer,
};

/// What an [`Inst`](crate::Inst) does. Operands and results are written `(operands) -> results`.
///
/// `T` is one type throughout a signature. `index` is the kernel's
/// [`address`](crate::Kernel::address) type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `() -> T`: the scalar launch parameter with this index.
    Param(u32),
    /// `() -> u32`: where the unit is.
    Position(Position),
    /// `(T) -> T`, except where the operation says otherwise.
    Unary(Unary),
    /// `(T, T) -> T`, except for shifts.
    Binary(Binary),
    /// `(T, T) -> bool`. With a NaN operand only `Ne` is true. `false < true`.
    Compare(Compare),
    /// `(a: T, b: T, c: T) -> T`: `a * b + c` on floats, rounded once, for the narrow ones too.
    MulAdd,
    /// `(high: u64, a: u64, b: u64) -> u64`: `high` plus the carry of `a + b`, wrapping. It is the upper
    /// half of a 128-bit sum.
    AddCarry,
    /// `(bool, if_true: T, if_false: T) -> T`
    Select,
    /// `(T) -> U`: Rust's `as`. Floats saturate into integers, with NaN as 0. Anything but zero is
    /// `true`. A conversion to a float rounds once, to the nearest. One to an 8-bit float
    /// saturates, except that `E5M2` keeps an infinity, and gives a NaN the bits `0x7f`.
    Cast(DType),
    /// `(T) -> U`: the same bits. The sizes are equal, and neither type is `bool`.
    Bitcast(DType),
    /// Works on two narrow floats in one integer.
    Packed(Packed),

    /// `(index) -> T × n`: elements `index * n ..` of a memory, where `n`, from 1 to 16, is the
    /// number of results.
    ///
    /// A buffer's address is a multiple of the size of its widest access (of the largest power of
    /// two that divides it, up to 16 bytes), so that one vector instruction can do the work.
    /// The access must be in bounds: see [`Op::Check`].
    Load(MemoryId),
    /// `(index, T × n) -> ()`: the counterpart of [`Op::Load`]. It writes no other element, even
    /// where elements are narrower than the device's words.
    Store(MemoryId),
    /// `() -> ()`: the elements of a local memory become unspecified. For a shared one it says
    /// that the kernel does not rely on what it held.
    Discard(MemoryId),
    /// `(index, operands…) -> results…`: one indivisible, relaxed access to an element of a memory
    /// that is marked [`atomic`](crate::Memory::atomic).
    Atomic(Atomic, MemoryId),

    /// `() -> ()`: waits for other units, or orders memory accesses.
    Sync(Sync),
    /// Exchanges values within a plane. Every unit of the plane must reach it together. The last
    /// plane of a cube may be short; only the units that exist take part.
    Plane(Plane),
    /// Works on cooperative matrices.
    Cmma(Cmma),
    /// Uses the matrix units.
    Matrix(Matrix),
    /// Starts or awaits a copy between a buffer and shared memory.
    Transfer(Transfer),
    /// Uses a barrier in this memory that counts arrivals and bytes.
    Barrier(Barrier, MemoryId),
    /// Coordinates with other cubes, launches or warpgroups.
    Schedule(Schedule),

    /// `(bool) -> ()`: runs one of two regions.
    If {
        /// Runs if the operand is true.
        then: Region,
        /// Runs if it is false.
        otherwise: Region,
    },
    /// `() -> ()`: runs a region once. [`Op::Break`] leaves it early.
    Block(Label, Region),
    /// `() -> ()`: runs a region again and again until it is left. That may be never, and then
    /// nothing after it has any effect.
    Loop(Label, Region),
    /// `() -> ()`: goes on after the enclosing block or loop with this label. Ends its region.
    Break(Label),
    /// `() -> ()`: starts the next turn of the enclosing loop with this label. Ends its region.
    Continue(Label),
    /// `() -> ()`: the unit is done. Ends its region.
    Return,

    /// `(ok: bool, arguments…) -> ()`: the unit panics unless `ok`, with a message that shows the
    /// arguments.
    ///
    /// The launch's first panic is reported. From then on the unit writes no buffer and prints
    /// nothing, touches no memory out of bounds, and keeps no other unit waiting forever. Any other
    /// unit of the launch may stop too.
    Check(MessageId),
    /// `(arguments…) -> ()`: sends a message to the host's standard output.
    Print(MessageId),

    // Only legalising adds the rest.
    /// `(arguments…) -> ()`: reports a panic, as a failed [`Op::Check`] does, and goes on.
    Panic(MessageId),
    /// `() -> ()`: the unit stops because it or another has panicked. Ends its region.
    Abort,
    /// `() -> bool`: whether a panic has been reported, by this launch or by an earlier one whose
    /// results this may be waiting for.
    AnyPanic,
    /// `() -> ()`: changes nothing, but a compiler cannot tell.
    SideEffect,
    /// `(index) -> T`: loads an element of an atomic shared memory between two [`Sync::Cube`]s. A
    /// compiler knows that every unit gets the same value (`workgroupUniformLoad`).
    UniformLoad(MemoryId),
    /// `(T) -> f32`: a number that rounds to each narrower float as the operand does, which is an
    /// `f64` or an integer of 32 or 64 bits. The nearest `f32` would be rounded twice.
    RoundToOdd,
}

/// A coordinate of the running unit. Axes are 0, 1 and 2 for x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// The unit's index in its cube, with x counting fastest. The launch is one-dimensional to a
    /// back end: the front end derives x, y and z from this and the cube's dimensions.
    Unit,
    /// The cube's coordinate along an axis.
    Cube(u8),
    /// The number of cubes along an axis.
    CubeCount(u8),
    /// The number of units in a whole plane: a power of two.
    PlaneDim,
    /// `Unit / PlaneDim`
    Plane,
    /// `Unit % PlaneDim`
    UnitInPlane,
}

/// Operations on one value. Those without a note are the `f32` methods of the same name, on any
/// float type. Narrower floats compute in `f32` and round the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    /// Integers, which wrap, and floats.
    Neg,
    /// Integers and `bool`.
    Not,
    /// Signed integers, which wrap, and floats.
    Abs,
    /// Integers; gives a `u32`.
    CountOnes,
    /// Integers; gives a `u32`, which is the type's width for zero.
    LeadingZeros,
    /// Integers; gives a `u32`, which is the type's width for zero.
    TrailingZeros,
    /// Integers.
    ReverseBits,
    Floor,
    Ceil,
    Trunc,
    /// Halves go away from zero.
    Round,
    RoundTiesEven,
    Sqrt,
    /// `1 / sqrt(x)`
    InverseSqrt,
    Cbrt,
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Log2,
    Log10,
    Ln1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
}

/// Operations on two values. Integers wrap. Floats of under 32 bits compute in `f32` and round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers and floats.
    Add,
    /// Integers and floats.
    Sub,
    /// Integers and floats.
    Mul,
    /// Integers, rounding toward zero, and floats. Dividing an integer by zero or `MIN` by -1
    /// gives an unspecified value and does not trap.
    Div,
    /// The remainder that goes with [`Binary::Div`]; for floats, C's `fmod`.
    Rem,
    /// Integers: the upper half of the double-width product.
    MulHigh,
    /// Integers, and floats, where a NaN operand is ignored and equal zeros give either.
    Min,
    /// As [`Binary::Min`].
    Max,
    /// Integers and `bool`.
    And,
    /// Integers and `bool`.
    Or,
    /// Integers and `bool`.
    Xor,
    /// `(T, u32) -> T` on integers. The count is taken modulo the width of `T`.
    Shl,
    /// As [`Binary::Shl`]; signed types keep their sign.
    Shr,
    /// Floats: `powf`.
    Pow,
    /// Floats.
    Atan2,
    /// Floats.
    Hypot,
    /// Floats.
    Copysign,
}

/// Comparisons. `a > b` is written `b < a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
}

/// Atomic accesses, on 32- and 64-bit integers. `f32` has `Load`, `Store`, `Swap`, `Add` and
/// `CompareExchange`, which compares its bits. Those without a note are `(index, T) -> T` and give the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Atomic {
    /// `(index) -> T`
    Load,
    /// `(index, T) -> ()`
    Store,
    /// `(index, expected: T, new: T) -> T`: stores `new` exactly if the old value is `expected`.
    CompareExchange,
    Swap,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// Barriers and fences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sync {
    /// Waits for every unit of the plane, and orders their accesses to shared memory.
    Plane,
    /// Waits for every unit of the cube, and orders their accesses to shared memory.
    Cube,
    /// As [`Sync::Cube`], and orders their accesses to buffers too.
    Storage,
    /// Waits for nobody. A fence followed by an atomic write happens before an atomic read that
    /// sees that write (or a later read-modify-write of it) followed by a fence, across the device.
    /// Needs [`Feature::DeviceFence`](crate::Feature::DeviceFence).
    Fence,
}

/// Operations across a plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plane {
    /// `(T) -> T`: combines all units' values, in an order that is fixed for a device.
    /// The operation is `Add`, `Mul`, `Min` or `Max` on numbers, or `And` or `Or` on `bool`.
    Reduce(Binary),
    /// `(T) -> T`: combines the values of the units up to this one, with `Add` or `Mul`.
    InclusiveScan(Binary),
    /// As [`Plane::InclusiveScan`] without the unit's own value: the first unit gets 0 or 1.
    ExclusiveScan(Binary),
    /// `(bool) -> u32 × 4`: bit `i % 32` of result `i / 32` is the operand of unit `i`.
    Ballot,
    /// `(T, lane: u32) -> T`: the value of that unit. Unspecified if there is none.
    Shuffle,
    /// `(T, mask: u32) -> T`: the value of unit `own ^ mask`. All units pass the same mask.
    ShuffleXor,
    /// `(T, delta: u32) -> T`: the value of unit `own - delta`. All units pass the same delta.
    ShuffleUp,
    /// `(T, delta: u32) -> T`: the value of unit `own + delta`. All units pass the same delta.
    ShuffleDown,
}

/// How freely float arithmetic may be computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MathMode {
    /// Every operation rounds on its own, in the order written, whatever the mode of those that
    /// give its operands or use its result.
    #[default]
    Strict,
    /// A product and the sum that uses it may be fused, and `InverseSqrt` need not round its root.
    /// A target that cannot allow this alone may also reorder sums and products, and take a choice
    /// between the sides of a comparison for `Min` or `Max`.
    Fused,
    /// As [`MathMode::Fused`]. Division, roots and transcendental functions may also be the
    /// hardware's approximations, and subnormal numbers may be flushed to zero.
    Fast,
}

macro_rules! without_memories {
    () => {
        Op::Param(_)
            | Op::Position(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::MulAdd
            | Op::AddCarry
            | Op::Select
            | Op::Cast(_)
            | Op::RoundToOdd
            | Op::Bitcast(_)
            | Op::Packed(_)
            | Op::Sync(_)
            | Op::Plane(_)
            | Op::Schedule(_)
            | Op::If { .. }
            | Op::Block(..)
            | Op::Loop(..)
            | Op::Break(_)
            | Op::Continue(_)
            | Op::Return
            | Op::Check(_)
            | Op::Print(_)
            | Op::Panic(_)
            | Op::Abort
            | Op::AnyPanic
            | Op::SideEffect
    };
}

impl Op {
    /// The label that a `Break` or `Continue` names.
    pub fn target(&self) -> Option<Label> {
        if let Self::Break(label) | Self::Continue(label) = *self { Some(label) } else { None }
    }

    /// The memories that the operation names. The buffer behind a tensor map is not among them.
    pub fn memories(&self) -> impl Iterator<Item = MemoryId> + use<> {
        match *self {
            Self::Load(id) | Self::Store(id) | Self::Discard(id) => smallvec![id],
            Self::Atomic(_, id) | Self::UniformLoad(id) | Self::Barrier(_, id) => smallvec![id],
            Self::Cmma(op) => op.memories().into(),
            Self::Matrix(mut op) => op.memories_mut().into_iter().map(|id| *id).collect(),
            Self::Transfer(mut op) => op.memories_mut().into_iter().map(|id| *id).collect(),
            without_memories!() => SmallVec::<[_; 3]>::new(),
        }
        .into_iter()
    }

    /// As [`Op::memories`], for renumbering.
    pub fn memories_mut(&mut self) -> impl Iterator<Item = &mut MemoryId> {
        match self {
            Self::Load(id) | Self::Store(id) | Self::Discard(id) => smallvec![id],
            Self::Atomic(_, id) | Self::UniformLoad(id) | Self::Barrier(_, id) => smallvec![id],
            Self::Cmma(op) => op.memories_mut().iter_mut().collect(),
            Self::Matrix(op) => op.memories_mut(),
            Self::Transfer(op) => op.memories_mut(),
            without_memories!() => SmallVec::new(),
        }
        .into_iter()
    }

    /// The regions directly inside the operation.
    pub fn regions(&self) -> impl DoubleEndedIterator<Item = &Region> {
        let regions = match self {
            Self::If { then, otherwise } => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        regions.into_iter().flatten()
    }

    /// As [`Op::regions`], for rewriting.
    pub fn regions_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Region> {
        let regions = match self {
            Self::If { then, otherwise } => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        regions.into_iter().flatten()
    }
}

impl Unary {
    /// The type of the result, or `None` if the operation does not take this type.
    pub fn result(self, ty: DType) -> Option<DType> {
        match self {
            Self::Neg => (ty != DType::Bool).then_some(ty),
            Self::Not => (!ty.is_float()).then_some(ty),
            Self::Abs => (ty.is_float() || ty.is_signed_int()).then_some(ty),
            Self::CountOnes | Self::LeadingZeros | Self::TrailingZeros => {
                ty.is_int().then_some(DType::U32)
            }
            Self::ReverseBits => ty.is_int().then_some(ty),
            _ => ty.is_float().then_some(ty),
        }
    }
}

impl Binary {
    /// Whether the operation takes these types. Its result has the first.
    pub fn accepts(self, left: DType, right: DType) -> bool {
        match self {
            Self::Shl | Self::Shr => left.is_int() && right == DType::U32,
            _ if left != right => false,
            Self::And | Self::Or | Self::Xor => !left.is_float(),
            Self::MulHigh => left.is_int(),
            Self::Pow | Self::Atan2 | Self::Hypot | Self::Copysign => left.is_float(),
            _ => left != DType::Bool,
        }
    }
}
