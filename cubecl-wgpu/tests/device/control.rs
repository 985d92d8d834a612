//! Exits, nesting and panics.

use cubecl_ir::DType::{Bool, U32};
use cubecl_ir::{
    Atomic, Binary, Builder, Compare, Constant, DType, Feature, Label, MemoryId, Op, Operand,
    Plane, Position, Space, Sync,
};
use cubecl_runtime::backend::{Backend, report};

use crate::harness::*;

const UNITS: u32 = 64;
/// The unit that panics.
const CULPRIT: u32 = 37;

fn add_to(b: &mut Builder, variable: MemoryId, amount: impl Into<Operand>) {
    let value = get(b, variable, 0);
    let sum = b.binary(Binary::Add, value, amount.into());
    b.store(variable, 0.into(), &[sum]);
}

/// `for i in 0..end { turn(i) }`
fn repeat(
    b: &mut Builder,
    end: impl Into<Operand>,
    turn: impl FnOnce(&mut Builder, Operand, Label),
) {
    let counter = variable(b, 0.into());
    let label = b.open_loop();
    let index = get(b, counter, 0);
    let more = b.compare(Compare::Lt, index, end.into());
    b.exit_unless(more, label);
    add_to(b, counter, 1);
    turn(b, index, label);
    b.close();
}

fn exit_if_equal(b: &mut Builder, x: Operand, y: impl Into<Operand>, exit: Op) {
    let is_equal = b.compare(Compare::Eq, x, y.into());
    b.if_else(is_equal, |b| drop(b.emit(exit, &[], &[])), |_| ());
}

fn sync(b: &mut Builder) {
    b.emit(Op::Sync(Sync::Cube), &[], &[]);
}

/// Runs one cube, in which each unit ends by storing what `body` gives. The output starts as zeros.
fn run(
    device: &'static dyn Backend,
    body: impl FnOnce(&mut Builder, Operand) -> Operand,
) -> (Vec<u32>, Vec<u32>) {
    let mut b = builder(UNITS);
    let output = buffer(&mut b, U32, true);
    let unit = b.position(Position::Unit);
    let result = body(&mut b, unit);
    b.store(output, unit, &[result]);
    let mut rig = Rig::new(device);
    let output = words(&rig.run(b, 1, &[&[0; 4 * UNITS as usize]])[0]);
    (output, rig.report(report::PRINTS + 512))
}

fn panic_in_culprit(b: &mut Builder, unit: Operand) {
    let ok = b.compare(Compare::Ne, unit, CULPRIT.into());
    b.check(ok, Vec::new(), &[unit]);
}

fn assert_culprit_reported(report: &[u32]) {
    assert_ne!(report[report::FAULT], 0);
    assert_eq!(
        report[report::FAULT_TAG..=report::FAULT_ARGS],
        [TAG[0], TAG[1], 0, 0, 0, 0, CULPRIT, CULPRIT]
    );
}

#[test]
fn exits_cross_several_loops() {
    let expected = (0..UNITS).map(|unit| {
        let mut total = 0;
        'outer: for i in 0..4 {
            for j in 0..4 {
                for k in 0..4 {
                    match 16 * i + 4 * j + k {
                        at if at == unit => break 'outer,
                        at if at == unit / 2 => continue 'outer,
                        at => total += at,
                    }
                }
            }
            total += 1000;
        }
        total
    });
    for device in devices() {
        let (output, _) = run(device, |b, unit| {
            let (total, half) = (variable(b, 0.into()), b.binary(Binary::Div, unit, 2.into()));
            repeat(b, 4, |b, i, outer| {
                repeat(b, 4, |b, j, _| {
                    repeat(b, 4, |b, k, _| {
                        let at = [j, k].into_iter().fold(i, |high, low| {
                            let high = b.binary(Binary::Mul, high, 4.into());
                            b.binary(Binary::Add, high, low)
                        });
                        exit_if_equal(b, at, unit, Op::Break(outer));
                        exit_if_equal(b, at, half, Op::Continue(outer));
                        add_to(b, total, at);
                    });
                });
                add_to(b, total, 1000);
            });
            get(b, total, 0)
        });
        assert_eq!(output, Vec::from_iter(expected.clone()));
    }
}

#[test]
fn branches_and_blocks_may_nest_deeper_than_wgsl_allows() {
    /// Adds `limit - level` on the way out of each level up to `limit`, unless it is skipped.
    fn nest(b: &mut Builder, level: u32, limit: Operand, total: MemoryId, outer: Label) {
        if level == 150 {
            return;
        }
        let label = b.open_block();
        let left = b.binary(Binary::Sub, limit, level.into());
        exit_if_equal(b, left, 0, Op::Break(outer));
        let goes_on = b.compare(Compare::Ne, left, 1.into());
        let skips = b.compare(Compare::Ne, left, 200.into());
        b.exit_unless(skips, label);
        b.if_else(goes_on, |b| nest(b, level + 1, limit, total, label), |b| add_to(b, total, 7));
        add_to(b, total, left);
        b.close();
    }
    for device in devices().take(1) {
        let (output, _) = run(device, |b, unit| {
            let (total, limit) = (variable(b, 0.into()), b.binary(Binary::Mul, unit, 2.into()));
            repeat(b, 2, |b, _, label| nest(b, 0, limit, total, label));
            get(b, total, 0)
        });
        let expected = (0..UNITS)
            .map(|unit| if unit == 0 { 0 } else { 2 * (7 + (1..=2 * unit).sum::<u32>()) });
        assert_eq!(output, Vec::from_iter(expected));
    }
}

#[test]
fn without_barriers_only_the_panicking_unit_stops() {
    for device in devices() {
        let (output, report) = run(device, |b, unit| {
            panic_in_culprit(b, unit);
            1.into()
        });
        assert_culprit_reported(&report);
        assert_eq!(output, Vec::from_iter((0..UNITS).map(|unit| u32::from(unit != CULPRIT))));
    }
}

#[test]
fn a_panic_ends_an_endless_loop_of_barriers() {
    for (device, barrier_first) in devices().flat_map(|device| [(device, true), (device, false)]) {
        let (output, report) = run(device, |b, unit| {
            repeat(b, u32::MAX, |b, turn, _| {
                barrier_first.then(|| sync(b));
                let is_due = b.compare(Compare::Eq, turn, 5.into());
                b.if_else(is_due, |b| panic_in_culprit(b, unit), |_| ());
                (!barrier_first).then(|| sync(b));
            });
            1.into()
        });
        assert_culprit_reported(&report);
        assert_eq!(output, [0; UNITS as usize]);
    }
}

#[test]
fn nobody_reads_what_a_panicking_unit_left_unwritten() {
    for device in devices() {
        let (output, report) = run(device, |b, unit| {
            let shared = memory(b, U32, Space::Shared { len: UNITS, align: 4 }, false);
            b.store(shared, unit, &[u32::MAX.into()]);
            panic_in_culprit(b, unit);
            b.store(shared, unit, &[3.into()]);
            sync(b);
            let (turns, total) = (get(b, shared, CULPRIT), variable(b, 0.into()));
            repeat(b, turns, |b, _, _| repeat(b, turns, |b, j, _| add_to(b, total, j)));
            get(b, total, 0)
        });
        assert_culprit_reported(&report);
        assert_eq!(output, [0; UNITS as usize]);
    }
}

#[test]
fn votes_leave_a_kernel_that_does_not_panic_as_it_is() {
    for device in devices() {
        let (output, report) = run(device, |b, unit| {
            let shared = memory(b, U32, Space::Shared { len: UNITS, align: 4 }, false);
            let (total, other) = (variable(b, unit), b.binary(Binary::Xor, unit, 63.into()));
            repeat(b, 10, |b, turn, label| {
                let value = get(b, total, 0);
                let ok = b.compare(Compare::Lt, value, 1_000_000.into());
                b.check(ok, Vec::new(), &[]);
                exit_if_equal(b, turn, 1, Op::Continue(label));
                exit_if_equal(b, turn, 4, Op::Break(label));
                let doubled = b.binary(Binary::Mul, value, 2.into());
                b.store(shared, unit, &[value]);
                sync(b);
                let theirs = get(b, shared, other);
                sync(b);
                let ok = b.compare(Compare::Lt, theirs, 1_000_000.into());
                b.check(ok, Vec::new(), &[]);
                b.store(total, 0.into(), &[doubled]);
                add_to(b, total, theirs);
            });
            get(b, total, 0)
        });
        let turn = |old: Vec<u32>, _| Vec::from_iter((0..64).map(|at| 2 * old[at] + old[at ^ 63]));
        assert_eq!(output, (0..3).fold(Vec::from_iter(0..UNITS), turn));
        assert_eq!(report[report::FAULT], 0);
    }
}

#[test]
fn a_panic_ends_a_wait_for_an_atomic() {
    for device in devices() {
        let mut b = builder(UNITS);
        let flag = memory(&mut b, U32, Space::Buffer { writable: true }, true);
        let unit = b.position(Position::Unit);
        // A software renderer runs a cube's planes one after another, so the first must panic.
        let ok = b.compare(Compare::Ne, unit, 0.into());
        b.check(ok, Vec::new(), &[]);
        let done = variable(&mut b, false.into());
        let label = b.open_loop();
        let is_done = get(&mut b, done, 0);
        exit_if_equal(&mut b, is_done, true, Op::Break(label));
        let seen = b.emit(Op::Atomic(Atomic::Load, flag), &[0.into()], &[U32])[0];
        let is_set = b.cast(seen.into(), Bool);
        b.if_else(is_set, |b| b.store(done, 0.into(), &[true.into()]), |_| ());
        b.close();
        let mut rig = Rig::new(device);
        rig.run(b, 1, &[&[0; 4]]);
        assert_ne!(rig.report(1), [0]);
    }
}

#[test]
fn a_panic_ends_a_wait_for_a_whole_plane() {
    for device in devices().filter(|device| device.info().supports(Feature::Planes)) {
        let (output, report) = run(device, |b, unit| {
            panic_in_culprit(b, unit);
            let (label, size) = (b.open_loop(), b.position(Position::PlaneDim));
            let present = b.emit(Op::Plane(Plane::Reduce(Binary::Add)), &[1.into()], &[U32])[0];
            exit_if_equal(b, present.into(), size, Op::Break(label));
            b.close();
            1.into()
        });
        assert_culprit_reported(&report);
        assert_eq!(output[CULPRIT as usize], 0);
    }
}

#[test]
fn prints_carry_the_bits_of_their_arguments() {
    let args =
        [Constant::from_int(DType::I8, -2), Constant::from_float(DType::F16, 1.5), true.into()];
    for device in devices() {
        let (_, report) = run(device, |b, unit| {
            let is_due = b.compare(Compare::Eq, unit, 3.into());
            b.if_else(is_due, |b| b.print(Vec::new(), &args.map(Operand::from)), |_| ());
            unit
        });
        assert_eq!(report[report::PRINT_USED..][..10], [8, 0, 1, TAG[0], 0xfe, 0, 0x3e00, 0, 1, 0]);
    }
}
