//! The back end on a GPU, against the reference.

use std::process::Command;

use cubecl_ir::DType::{self, *};
use cubecl_ir::{Atomic, Binary, Constant, MathMode, Op, Plane, Space, Unary, eval};
use cubecl_runtime::Error;
use cubecl_runtime::backend::{Cubes, Dispatch, Span, report};

use super::harness::{Card, span};
use super::kernels::{self, Wait};

fn zeros(ty: DType, len: usize) -> Vec<Constant> {
    vec![Constant::from_bits(ty, 0); len]
}

/// Whether the bits are those of `expected` or of one of its `steps` neighbours on either side.
fn is_near(bits: Constant, expected: Constant, steps: u64) -> bool {
    let actual = Constant::from_bits(expected.ty(), bits.bits());
    match expected.ty().is_float() && expected.to_float().is_nan() {
        true => actual.to_float().is_nan(),
        false => bits.bits().abs_diff(expected.bits()) <= steps,
    }
}

/// The error allowed in a result, in steps, or `None` if the result is unspecified.
fn tolerance(op: &Op, args: &[Constant]) -> Option<u64> {
    use Binary::{Atan2, Copysign, Div, Hypot, Max, Min, Pow, Rem};
    use Unary::{Abs, Ceil, Floor, Neg, Round, RoundTiesEven, Sqrt, Trunc};
    let ty = args[0].ty();
    let inexact = if ty.size() <= 2 { 1 } else { 5 };
    match (op, args) {
        (Op::Binary(Div | Rem), [a, b]) if ty.is_int() => {
            (b.bits() != 0 && (*a != Constant::min(ty) || b.to_int() != -1)).then_some(0)
        }
        _ if !ty.is_float() => Some(0),
        (Op::Binary(Min | Max), [a, b]) if a.to_float() == 0.0 && b.to_float() == 0.0 => None,
        (Op::Binary(Copysign), [_, sign]) if sign.to_float().is_nan() => None,
        (Op::Binary(Pow | Atan2 | Hypot), _) => Some(inexact),
        (Op::Unary(Neg | Abs | Floor | Ceil | Trunc | Round | RoundTiesEven | Sqrt), _) => Some(0),
        (Op::Unary(_), _) => Some(inexact),
        _ => Some(0),
    }
}

/// The results of [`kernels::operations`] on each pair of values, beside the reference.
fn sweep(
    card: &mut Card,
    math: MathMode,
    values: &[Constant],
    mut judge: impl FnMut(&Op, &[Constant], Constant, Constant) -> bool,
) -> Vec<String> {
    let (ty, count) = (values[0].ty(), values.len());
    let operands = (0..count * count).flat_map(|i| [i / count, i % count, i * 7 / 3 % count]);
    let ops = kernels::pure_operations(ty);
    let mut buffers =
        [operands.map(|i| values[i]).collect(), zeros(U64, count * count * ops.len())];
    card.run(&kernels::operations(ty, math), count as u32, &mut buffers, &[]);
    let mut faults = Vec::new();
    for (xyz, row) in buffers[0].chunks(3).zip(buffers[1].chunks(ops.len())) {
        let is_less = eval::compare(cubecl_ir::Compare::Lt, xyz[0], xyz[2]);
        let operands = [xyz[0], xyz[1], xyz[2], eval::cast(xyz[1], U32), is_less.into()];
        for ((op, indices), &bits) in ops.iter().zip(row) {
            let args: Vec<_> = indices.iter().map(|&index| operands[index]).collect();
            let expected = eval::op(op, &args).unwrap();
            if !judge(op, &args, bits, expected) {
                let actual = Constant::from_bits(expected.ty(), bits.bits());
                faults.push(format!("{math:?} {op:?}{args:?} is {actual:?}, not {expected:?}"));
            }
        }
    }
    faults.sort();
    faults.dedup();
    faults
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn operations_match_the_reference_on_edge_values() {
    let (mut card, mut faults) = (Card::open(), Vec::new());
    for math in [MathMode::Strict, MathMode::Fused] {
        for &ty in DType::ALL.iter().filter(|ty| ty.is_float() || math == MathMode::Strict) {
            faults.extend(sweep(
                &mut card,
                math,
                &kernels::edge_values(ty),
                |op, args, bits, expected| {
                    tolerance(op, args).is_none_or(|steps| is_near(bits, expected, steps))
                },
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn fast_math_is_close_on_ordinary_values() {
    let count = kernels::edge_values(F32).len();
    let values: Vec<_> =
        (0..count).map(|i| Constant::from_float(F32, i as f64 / 9.1 - 1.3)).collect();
    let faults = sweep(&mut Card::open(), MathMode::Fast, &values, |_, _, bits, expected| {
        let error =
            Constant::from_bits(expected.ty(), bits.bits()).to_float() - expected.to_float();
        is_near(bits, expected, 0) || error.abs() <= 1e-3 * expected.to_float().abs()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_short_erf_is_within_a_step_for_every_bf16() {
    let mut b = kernels::begin("erf", 256);
    b.math = MathMode::Fused;
    let (values, i) = (kernels::output(&mut b, BF16), kernels::position(&mut b));
    let x = b.load(values, i, 1)[0];
    let y = b.unary(Unary::Erf, x);
    b.store(values, i, &[y]);
    let all: Vec<_> = (0..1 << 16).map(|bits| Constant::from_bits(BF16, bits)).collect();
    let mut buffers = [all.clone()];
    Card::open().run(&kernels::finish(b), 256, &mut buffers, &[]);
    for (&x, &y) in all.iter().zip(&buffers[0]) {
        assert!(is_near(y, eval::unary(Unary::Erf, x), 1), "erf({x:?}) is {y:?}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn constants_and_parameters_keep_their_bits() {
    let mut card = Card::open();
    for &ty in DType::ALL {
        let edges = kernels::edge_values(ty);
        let mut rows = [zeros(U64, edges.len() * (edges.len() + 2))];
        let scalar = edges[1].bits() | u64::MAX.unbounded_shl(ty.bits());
        card.run(&kernels::constants(ty), 1, &mut rows, &[scalar]);
        let expected = edges.iter().flat_map(|&own| [&[own, edges[1]], &edges[..]].concat());
        for (bits, expected) in rows[0].iter().zip(expected) {
            assert_eq!(bits.bits(), expected.bits(), "{expected:?}");
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn lines_of_every_width_pass_through_every_memory() {
    let mut card = Card::open();
    for (ty, shared_len) in DType::ALL.iter().map(|&ty| (ty, 128)).chain([(F32, 2048)]) {
        let value = |i: usize| Constant::from_int(ty, if ty == Bool { i % 3 } else { i } as i128);
        let pair = |width| [(0..8 * width).map(value).collect(), zeros(ty, 8 * width)];
        let mut buffers = kernels::WIDTHS.map(pair).concat();
        card.run(&kernels::reversals(ty, shared_len), 1, &mut buffers, &[]);
        for pair in buffers.chunks(2) {
            assert!(pair[0].iter().rev().eq(&pair[1]), "{pair:?}");
        }
    }
}

/// What a unit gets from an operation of [`kernels::planes`], if that is specified.
fn plane_result(op: Plane, plane: &[Constant], lane: usize) -> Option<Constant> {
    let fold =
        |op, values: &[Constant]| values.iter().copied().reduce(|a, b| eval::binary(op, a, b));
    match op {
        Plane::Reduce(op) => fold(op, plane),
        Plane::InclusiveScan(op) => fold(op, &plane[..=lane]),
        Plane::ExclusiveScan(op) => fold(op, &plane[..lane])
            .or(Some(Constant::from_int(plane[0].ty(), (op == Binary::Mul).into()))),
        Plane::Ballot => {
            Some(plane.iter().rfold(0, |high, bit| high << 1 | bit.bits() as u32).into())
        }
        Plane::Shuffle => plane.get(2).copied(),
        Plane::ShuffleXor => plane.get(lane ^ 2).copied(),
        Plane::ShuffleUp => plane.get(lane.wrapping_sub(2)).copied(),
        Plane::ShuffleDown => plane.get(lane + 2).copied(),
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn plane_operations_work_in_whole_and_short_planes() {
    let mut card = Card::open();
    let short = [Bool, I32, F32].into_iter().flat_map(|ty| [1, 21, 64].map(|units| (ty, units)));
    for (ty, units) in DType::ALL.iter().map(|&ty| (ty, 45)).chain(short) {
        let value = |i| {
            Constant::from_int(
                ty,
                if ty == Bool { (i != 7).into() } else { [1, -2, 4, 1, -1][i % 5] },
            )
        };
        let ops = kernels::plane_operations(ty);
        let mut buffers = [(0..units).map(value).collect(), zeros(U64, units * ops.len())];
        if ty == F16 {
            // Keeps the product in range.
            buffers[0].iter_mut().skip(20).for_each(|x| *x = value(4));
        }
        card.run(&kernels::planes(ty, units as u32), 1, &mut buffers, &[]);
        for (unit, row) in buffers[1].chunks(ops.len()).enumerate() {
            let plane = buffers[0].chunks(32).nth(unit / 32).unwrap();
            for (&op, bits) in ops.iter().zip(row) {
                let Some(expected) = plane_result(op, plane, unit % 32) else { continue };
                assert_eq!(
                    bits.bits(),
                    expected.bits(),
                    "{op:?} on {ty} in unit {unit} of {units}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn atomics_give_the_old_value_and_store_the_new() {
    let mut card = Card::open();
    for ty in [I32, U32, I64, U64, F32] {
        let [old, operand] = [6, -3].map(|value| Constant::from_int(ty, value));
        let new = |op: &Atomic| match op {
            Atomic::Add => eval::binary(Binary::Add, old, operand),
            Atomic::Min => eval::binary(Binary::Min, old, operand),
            Atomic::Max => eval::binary(Binary::Max, old, operand),
            Atomic::And => eval::binary(Binary::And, old, operand),
            Atomic::Or => eval::binary(Binary::Or, old, operand),
            Atomic::Xor => eval::binary(Binary::Xor, old, operand),
            _ => operand,
        };
        let expected = kernels::atomic_operations(ty).iter().flat_map(|op| [old, new(op)]);
        let expected: Vec<_> =
            expected.map(|value| Constant::from_bits(U64, value.bits())).collect();
        for space in [Space::Buffer { writable: true }, Space::Shared { len: 1, align: 8 }] {
            let kernel = kernels::atomic_updates(ty, space);
            let mut buffers = [zeros(U64, expected.len()), zeros(ty, 1)];
            card.run(&kernel, 1, &mut buffers[..kernel.buffers().count()], &[]);
            assert_eq!(buffers[0], expected, "{ty}");
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_panic_is_recorded_and_keeps_nobody_waiting() {
    for wait in Wait::ALL {
        let (mut card, kernel) = (Card::open(), kernels::panic_during(wait));
        let cubes = if wait == Wait::SharedFlag { 1 } else { 3 };
        let fresh = [zeros(U32, 96 * cubes as usize), zeros(U32, 1)];
        let mut buffers = fresh.clone();
        card.run(&kernel, cubes, &mut buffers, &[u64::MAX]);
        assert!(buffers[0].iter().all(|&x| x == 1.into()) && card.report()[report::FAULT] == 0);
        buffers = fresh;
        card.run(&kernel, cubes, &mut buffers, &[37]);
        assert_eq!(card.report()[..11], [1, 11, 12, 0, 0, 0, 0, 37, 37, 0, 0xfe], "{wait:?}");
        assert_eq!(buffers[0][37], 0.into());
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn prints_are_kept_until_the_buffer_is_full() {
    let (mut card, size) = (Card::open(), report::PRINT_HEADER + 2 * 7);
    card.run(&kernels::greeting(), 1000, &mut [], &[0, 1, 2, 3, 4, 5, 6]);
    let words = card.report();
    let prints = words[report::PRINTS..].chunks_exact(size);
    assert_eq!(prints.len() + words[report::PRINT_DROPPED], 64_000);
    for print in prints {
        assert!(print[..2] == [1, 11] && print[2] < 64_000 && print[size - 2] == 6, "{print:?}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_graph_runs_when_replayed_and_another_stream_can_wait_for_it() {
    let mut card = Card::open();
    let module = card.load(&kernels::far_exits());
    let [count, copy] = [(); 2].map(|()| card.upload(&zeros(U32, 1)));
    let spans = [span(&*count, 4)];
    let dispatch = Dispatch::new(&*module, Cubes::Direct([1; 3]), &spans, &[], &*card.report);
    let failed = card.stream.capture(&mut |_| Err(Error::Unsupported("no".into())));
    assert!(matches!(failed, Err(Error::Unsupported(_))));
    let graph = card.stream.capture(&mut |stream| stream.launch(&dispatch)).unwrap().unwrap();
    let start = card.stream.record_event(true).unwrap();
    (0..1000).for_each(|_| card.stream.replay(&*graph).unwrap());
    let end = card.stream.record_event(true).unwrap();
    let _first = core::mem::replace(&mut card.stream, card.backend.create_stream().unwrap());
    card.stream.wait_for(&*end).unwrap();
    card.stream.copy(spans[0], span(&*copy, 4)).unwrap();
    assert_eq!(card.download(Some(&*copy), U32, 1), Ok(vec![6000.into()]));
    assert!(end.is_done().unwrap() && !end.elapsed_since(&*start).unwrap().is_zero());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn refusals_leave_the_device_usable() {
    let (mut card, kernel) = (Card::open(), kernels::far_exits());
    assert!(matches!(card.backend.allocate(1 << 46), Err(Error::OutOfMemory { .. })));
    assert!(matches!(card.backend.load(&kernel, b"garbage"), Err(Error::Compile { .. })));
    assert!(matches!(crate::open(999), Err(Error::UnknownDevice { .. })));
    let (module, count) = (card.load(&kernel), card.upload(&zeros(U32, 1)));
    let (spans, too_many) = ([span(&*count, 4)], Cubes::Direct([1, 70_000, 1]));
    let refused =
        card.stream.launch(&Dispatch::new(&*module, too_many, &spans, &[], &*card.report));
    assert!(matches!(refused, Err(Error::Launch { kernel, .. }) if kernel == "far_exits"));
    assert_eq!(card.download(Some(&*count), U32, 1), Ok(zeros(U32, 1)));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_poisoned_context_gives_errors() {
    // The poison would reach the other tests, so this one runs again in a process of its own.
    const INSIDE: &str = "CUBECL_TEST_MAY_POISON";
    if std::env::var_os(INSIDE).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let status = child.args(["--ignored", "a_poisoned_context"]).env(INSIDE, "1").status();
        return assert!(status.unwrap().success());
    }
    let mut card = Card::open();
    let (module, count) = (card.load(&kernels::far_exits()), card.upload(&zeros(U32, 1)));
    let misaligned = [Span { memory: &*count, offset: 1, len: 4 }];
    let dispatch = Dispatch::new(&*module, Cubes::Direct([1; 3]), &misaligned, &[], &*card.report);
    card.stream.launch(&dispatch).unwrap();
    assert!(matches!(card.download(Some(&*count), U32, 1), Err(Error::DeviceLost(_))));
    assert!(matches!(card.backend.allocate(256), Err(Error::DeviceLost(_))));
}
