//! Kernels that between them use every operation and type.

use cubecl_ir::DType::*;
use cubecl_ir::*;

pub const HOSTILE: &str = "\"a\\b */ ??/\n#error é %s\0";

pub fn begin(name: &str, units: u32) -> Builder {
    let mut b = Builder::new(name, [units, 1, 1], U64);
    b.location = Location { file: "src/kernel.rs", line: 7 };
    b
}

pub fn finish(b: Builder) -> ValidKernel {
    let mut kernel = b.finish();
    passes::tidy(&mut kernel);
    validate(kernel, Feature::ALL.iter().copied().collect()).unwrap()
}

pub fn memory(b: &mut Builder, name: &str, ty: DType, space: Space) -> MemoryId {
    b.memory(Memory { name: name.into(), ty, space, atomic: false })
}

fn input(b: &mut Builder, name: &str, ty: DType) -> MemoryId {
    memory(b, name, ty, Space::Buffer { writable: false })
}

pub fn output(b: &mut Builder, ty: DType) -> MemoryId {
    memory(b, "output", ty, Space::Buffer { writable: true })
}

fn atomics(b: &mut Builder, ty: DType, space: Space) -> MemoryId {
    b.memory(Memory { name: "cells".into(), ty, space, atomic: true })
}

/// The unit's index in the launch.
pub fn position(b: &mut Builder) -> Operand {
    let [cube, unit] = [Position::Cube(0), Position::Unit].map(|which| {
        let coordinate = b.position(which);
        b.cast(coordinate, U64)
    });
    let first = b.binary(Binary::Mul, cube, b.address(b.kernel().units().into()));
    let position = b.binary(Binary::Add, first, unit);
    b.name(position, "i");
    position
}

/// Stores the bits of each value in the unit's row of a table of `u64`.
fn store_row(b: &mut Builder, table: MemoryId, values: &[Operand]) {
    let unit = position(b);
    let row = b.binary(Binary::Mul, unit, b.address(values.len() as u64));
    for (column, &value) in (0..).zip(values) {
        let ty = b.type_of(value);
        let bits = if ty == Bool { value } else { b.bitcast(value, ty.to_unsigned()) };
        let (at, bits) = (b.binary(Binary::Add, row, b.address(column)), b.cast(bits, U64));
        b.store(table, at, &[bits]);
    }
}

pub fn edge_values(ty: DType) -> Vec<Constant> {
    let mut values = vec![Constant::min(ty), Constant::max(ty)];
    let ints = [0, 1, -1, 2, 3, -7, 31, 32, 65, 200, 40_000, 16_777_217, 1 << 31, 5_000_000_000];
    values.extend(ints.map(|int| Constant::from_int(ty, int)));
    if ty.is_float() {
        let (inf, nan) = (f64::INFINITY, f64::NAN);
        let floats = [-0.0, 0.1, 0.5, -0.75, 0.49999997, 2.5, -1e19, 7.038531e-26, inf, -inf, nan];
        values.extend(floats.map(|float| Constant::from_float(ty, float)));
        values.push(Constant::from_bits(ty, 3));
    }
    values
}

/// The pure operations on a type, each with the indices of its operands among `x, y, z, y as u32,
/// x < z`.
pub fn pure_operations(ty: DType) -> Vec<(Op, &'static [usize])> {
    use Binary::*;
    use Unary::*;
    #[rustfmt::skip]
    let unary = [
        Neg, Not, Abs, CountOnes, LeadingZeros, TrailingZeros, ReverseBits, Floor, Ceil, Trunc,
        Round, RoundTiesEven, Sqrt, InverseSqrt, Cbrt, Exp, Exp2, ExpM1, Ln, Log2, Log10, Ln1p, Sin,
        Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc,
    ];
    let binary =
        [Add, Sub, Mul, Div, Rem, MulHigh, Min, Max, And, Or, Xor, Pow, Atan2, Hypot, Copysign];
    let mut ops = vec![(Op::Select, &[4, 0, 1][..])];
    let mut add = |op, operands: &'static [usize], applies: bool| {
        ops.extend(applies.then_some((op, operands)));
    };
    unary.into_iter().for_each(|op| add(Op::Unary(op), &[0], op.result(ty).is_some()));
    binary.into_iter().for_each(|op| add(Op::Binary(op), &[0, 1], op.accepts(ty, ty)));
    [Shl, Shr].into_iter().for_each(|op| add(Op::Binary(op), &[0, 3], ty.is_int()));
    let comparisons = [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le];
    comparisons.into_iter().for_each(|op| add(Op::Compare(op), &[0, 1], true));
    DType::ALL.iter().for_each(|&to| add(Op::Cast(to), &[0], true));
    add(Op::MulAdd, &[0, 1, 2], ty.is_float());
    add(Op::AddCarry, &[0, 1, 2], ty == DType::U64);
    ops
}

/// Each unit reads `x, y, z` and fills its row with the results of [`pure_operations`].
pub fn operations(ty: DType, math: MathMode) -> ValidKernel {
    let mut b = begin("operations", edge_values(ty).len() as u32);
    let (operands, table) = (input(&mut b, "operands", ty), output(&mut b, U64));
    b.math = math;
    let unit = position(&mut b);
    let mut operands = b.load(operands, unit, 3);
    operands.extend([b.cast(operands[1], U32), b.compare(Compare::Lt, operands[0], operands[2])]);
    let results = pure_operations(ty).into_iter().map(|(op, indices)| {
        let args: Vec<_> = indices.iter().map(|&index| operands[index]).collect();
        let samples: Vec<_> = args.iter().map(|&arg| Constant::max(b.type_of(arg))).collect();
        let result = eval::op(&op, &samples).unwrap().ty();
        b.emit(op, &args, &[result])[0].into()
    });
    let results: Vec<_> = results.collect();
    store_row(&mut b, table, &results);
    finish(b)
}

/// Each unit's row has its own edge value from a table, a parameter, and every one as a literal.
pub fn constants(ty: DType) -> ValidKernel {
    let edges = edge_values(ty);
    let mut b = begin("constants", edges.len() as u32);
    let rows = output(&mut b, U64);
    let table = memory(&mut b, "TABLE", ty, Space::Constant(edges.clone()));
    let unit = position(&mut b);
    let mut row = vec![b.load(table, unit, 1)[0], b.param("scalar", ty)];
    row.extend(
        edges.into_iter().map(|edge| Operand::from(b.emit(Op::Cast(ty), &[edge.into()], &[ty])[0])),
    );
    store_row(&mut b, rows, &row);
    finish(b)
}

pub const WIDTHS: [usize; 7] = [1, 2, 3, 4, 8, 12, 16];

/// For each of [`WIDTHS`] an input and an output, between which lines pass through shared and
/// local memory. The order of the 8 units' lines is reversed, and so is that of each line's elements.
pub fn reversals(ty: DType, shared_len: u32) -> ValidKernel {
    let mut b = begin("reversals", 8);
    let buffers = WIDTHS.map(|_| (input(&mut b, "input", ty), output(&mut b, ty)));
    let unit = position(&mut b);
    for (width, (from, to)) in WIDTHS.into_iter().zip(buffers) {
        let align = if width == 12 { ty.size() as u32 } else { 16 };
        let tile = memory(&mut b, "tile", ty, Space::Shared { len: shared_len, align });
        let local = memory(&mut b, "local", ty, Space::Local { len: 128, uninit: true });
        let last = u64::from(shared_len) / width as u64 - 1;
        let mirrored = b.binary(Binary::Sub, b.address(last), unit);
        let line = b.load(from, unit, width);
        b.store(tile, mirrored, &line);
        b.emit(Op::Sync(Sync::Cube), &[], &[]);
        let straight = b.binary(Binary::Add, b.address(last - 7), unit);
        let mut line = b.load(tile, straight, width);
        line.reverse();
        b.store(local, unit, &line);
        let line = b.load(local, unit, width);
        b.store(to, unit, &line);
    }
    finish(b)
}

pub fn plane_operations(ty: DType) -> Vec<Plane> {
    use Binary::*;
    let mut ops = vec![Plane::Shuffle, Plane::ShuffleXor, Plane::ShuffleUp, Plane::ShuffleDown];
    if ty == Bool {
        ops.extend([Plane::Reduce(And), Plane::Reduce(Or), Plane::Ballot]);
    } else {
        ops.extend([Add, Mul, Min, Max].map(Plane::Reduce));
        ops.extend(
            [Add, Mul]
                .into_iter()
                .flat_map(|op| [Plane::InclusiveScan(op), Plane::ExclusiveScan(op)]),
        );
    }
    ops
}

/// Each unit's row has the first result of each of [`plane_operations`]. Shuffles are by 2.
pub fn planes(ty: DType, units: u32) -> ValidKernel {
    let mut b = begin("planes", units);
    let (values, table) = (input(&mut b, "values", ty), output(&mut b, U64));
    let unit = position(&mut b);
    let x = b.load(values, unit, 1)[0];
    b.emit(Op::Sync(Sync::Plane), &[], &[]);
    let row = plane_operations(ty).into_iter().map(|op| match op {
        Plane::Ballot => b.emit(Op::Plane(op), &[x], &[U32; 4]),
        Plane::Reduce(_) | Plane::InclusiveScan(_) | Plane::ExclusiveScan(_) => {
            b.emit(Op::Plane(op), &[x], &[ty])
        }
        _ => b.emit(Op::Plane(op), &[x, 2.into()], &[ty]),
    });
    let row: Vec<_> = row.map(|results| results[0].into()).collect();
    store_row(&mut b, table, &row);
    finish(b)
}

pub fn atomic_operations(ty: DType) -> &'static [Atomic] {
    use Atomic::*;
    let all = &[Swap, Add, Min, Max, And, Or, Xor, CompareExchange];
    if ty == F32 { &all[..2] } else { all }
}

/// One unit sets a cell to 6 and applies an operation with -3, for each of [`atomic_operations`].
/// Its row has each old and new value.
pub fn atomic_updates(ty: DType, space: Space) -> ValidKernel {
    let mut b = begin("atomic_updates", 1);
    let (table, cells) = (output(&mut b, U64), atomics(&mut b, ty, space));
    let [six, operand] = [6, -3].map(|value| Operand::from(Constant::from_int(ty, value)));
    let (at, mut row) = (b.address(0), Vec::new());
    for &op in atomic_operations(ty) {
        b.emit(Op::Atomic(Atomic::Store, cells), &[at, six], &[]);
        let args =
            if op == Atomic::CompareExchange { &[at, six, operand][..] } else { &[at, operand] };
        row.push(b.emit(Op::Atomic(op, cells), args, &[ty])[0].into());
        b.emit(Op::Sync(Sync::Fence), &[], &[]);
        row.push(b.emit(Op::Atomic(Atomic::Load, cells), &[at], &[ty])[0].into());
    }
    store_row(&mut b, table, &row);
    finish(b)
}

/// What the other units are doing when unit 37 of the launch panics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// Barriers and shuffles in a loop of ten turns.
    CountedLoop,
    /// Reading an atomic until that unit sets it.
    Spin,
    /// Barriers in a loop until that unit sets a flag in shared memory.
    SharedFlag,
}

impl Wait {
    pub const ALL: [Self; 3] = [Self::CountedLoop, Self::Spin, Self::SharedFlag];
}

/// The panic shows the unit's position and the constant -2 as an `i8`.
pub fn panic_during(wait: Wait) -> ValidKernel {
    let mut b = begin("panic_during", 96);
    let out = output(&mut b, U32);
    let cell = atomics(&mut b, U32, Space::Buffer { writable: true });
    let flag = memory(&mut b, "flag", U32, Space::Shared { len: 1, align: 4 });
    let count = memory(&mut b, "count", U32, Space::Local { len: 1, uninit: false });
    let (unit, zero, culprit) = (position(&mut b), b.address(0), b.param("culprit", U64));
    let sync = |b: &mut Builder| drop(b.emit(Op::Sync(Sync::Cube), &[], &[]));
    let is_leader = b.compare(Compare::Eq, unit, b.address(37));
    b.store(count, zero, &[0.into()]);
    b.if_else(is_leader, |b| b.store(flag, zero, &[0.into()]), |_| {});
    sync(&mut b);
    let ok = b.compare(Compare::Ne, unit, culprit);
    let pieces = (0..2).map(|index| Piece::Argument(index, Format::default())).collect();
    b.check(ok, pieces, &[unit, Constant::from_int(I8, -2).into()]);
    let signal = |b: &mut Builder| {
        b.store(flag, zero, &[10.into()]);
        b.emit(Op::Atomic(Atomic::Store, cell), &[zero, 10.into()], &[]);
    };
    b.if_else(is_leader, signal, |_| {});
    let turns = b.open_loop();
    if wait != Wait::Spin {
        sync(&mut b);
    }
    let done = b.load(count, zero, 1)[0];
    let progress = match wait {
        Wait::CountedLoop => done,
        Wait::Spin => b.emit(Op::Atomic(Atomic::Load, cell), &[zero], &[U32])[0].into(),
        Wait::SharedFlag => b.load(flag, zero, 1)[0],
    };
    let goes_on = b.compare(Compare::Ne, progress, 10.into());
    b.exit_unless(goes_on, turns);
    if wait == Wait::CountedLoop {
        let sum = b.emit(Op::Plane(Plane::Reduce(Binary::Mul)), &[done], &[U32])[0];
        b.store(out, unit, &[sum.into()]);
    }
    let next = b.binary(Binary::Add, done, 1.into());
    b.store(count, zero, &[next]);
    b.close();
    b.store(out, unit, &[1.into()]);
    finish(b)
}

/// Every unit prints its position, from a kernel whose names and path are hostile.
pub fn greeting() -> ValidKernel {
    let mut b = begin(HOSTILE, 64);
    b.location.file = HOSTILE;
    let names = [HOSTILE, "int", "report", "NULL", "cudaHostAllocDefault", "print", "threadIdx"];
    let mut args = names.map(|name| b.param(name, F16)).to_vec();
    args[0] = position(&mut b);
    b.print(vec![Piece::Text(HOSTILE.into())], &args);
    finish(b)
}

/// Adds 1 to its element, 3 times for each of 2 turns, by way of exits from an inner loop.
pub fn far_exits() -> ValidKernel {
    let mut b = begin("far_exits", 1);
    let (out, zero) = (output(&mut b, U32), b.address(0));
    let (outer, inner) = (b.open_loop(), b.open_loop());
    let count = b.load(out, zero, 1)[0];
    let count = b.binary(Binary::Add, count, 1.into());
    b.store(out, zero, &[count]);
    for (period, exit) in
        [(6, Op::Break(outer)), (3, Op::Continue(outer)), (2, Op::Continue(inner))]
    {
        let rest = b.binary(Binary::Rem, count, period.into());
        let is_due = b.compare(Compare::Eq, rest, 0.into());
        b.if_else(is_due, |b| drop(b.emit(exit, &[], &[])), |_| {});
    }
    b.close();
    b.close();
    finish(b)
}

/// The checked gelu on lines of 16 bytes, computed in `compute`.
pub fn gelu(ty: DType, compute: DType) -> ValidKernel {
    let mut b = begin("gelu", 256);
    b.math = MathMode::Fused;
    let (from, to) = (input(&mut b, "input", ty), output(&mut b, ty));
    let (input_len, output_len) = (b.param("input_len", U64), b.param("output_len", U64));
    let i = position(&mut b);
    let in_range = b.compare(Compare::Lt, i, input_len);
    let body = |b: &mut Builder| {
        b.location.line += 1;
        let float = |value| Operand::from(Constant::from_float(compute, value));
        let line = b.load(from, i, 16 / ty.size()).into_iter().map(|x| {
            b.name(x, "x");
            let x = b.cast(x, compute);
            let y = b.binary(Binary::Mul, x, float(core::f64::consts::FRAC_1_SQRT_2));
            let y = b.unary(Unary::Erf, y);
            let y = b.binary(Binary::Add, y, float(1.0));
            let y = b.binary(Binary::Mul, x, y);
            let y = b.binary(Binary::Mul, y, float(0.5));
            b.cast(y, ty)
        });
        let line: Vec<_> = line.collect();
        let ok = b.compare(Compare::Lt, i, output_len);
        b.check(ok, vec![], &[i, output_len]);
        b.store(to, i, &line);
    };
    b.if_else(in_range, body, |_| {});
    finish(b)
}
