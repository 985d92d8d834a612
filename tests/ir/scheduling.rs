//! Units of the CPU device that wait for each other, fail, or stray.

use cubecl_cpu::Profile;
use cubecl_ir::{
    Atomic, Binary, Compare, DType, MemoryId, Op, Operand, Plane, Position, Space, Sync,
};
use cubecl_runtime::{CheckKind, Error};

use crate::case::{Case, Outcome, cpu};
use crate::writer::Writer;

/// A kernel with a plain and an atomic buffer, and its unit's and cube's positions.
fn start(units: u32) -> (Writer, [MemoryId; 2], [Operand; 2]) {
    let mut w = Writer::new(units, DType::U64);
    let buffers =
        [false, true].map(|atomic| w.memory(DType::U32, Space::Buffer { writable: true }, atomic));
    let positions = [Position::Unit, Position::Cube(0)].map(|at| w.position(at));
    (w, buffers, positions)
}

fn wait_until(w: &mut Writer, flags: MemoryId, value: impl Into<Operand>) {
    w.repeat(|w, label| {
        let seen = w.atomic(Atomic::Load, flags, 0, &[])[0];
        let is_there = w.compare(Compare::Eq, seen, value);
        w.break_if(is_there, label);
    });
    w.effect(Op::Sync(Sync::Fence), &[]);
}

fn publish(w: &mut Writer, flags: MemoryId) {
    w.effect(Op::Sync(Sync::Fence), &[]);
    w.atomic(Atomic::Add, flags, 0, &[1.into()]);
}

/// What becomes of a kernel on `cpu` and on `cpu-check`.
fn outcomes(w: Writer, cubes: u32, len: u32) -> [Outcome; 2] {
    let case = Case::zeroed(w.kernel, cubes, &[len, 1]);
    [Profile::default(), Profile::default().checked()]
        .map(|profile| case.run(&cpu(&profile)).unwrap())
}

fn assert_output(w: Writer, cubes: u32, expected: impl IntoIterator<Item = u32>) {
    let expected: Vec<_> = expected.into_iter().map(Into::into).collect();
    for outcome in outcomes(w, cubes, expected.len() as u32) {
        assert_eq!(outcome.buffers.unwrap()[0], expected);
    }
}

#[test]
fn units_take_turns_from_last_to_first_and_meet_again() {
    let (mut w, [output, flags], [unit, _]) = start(300);
    let turn = w.binary(Binary::Sub, 299.into(), unit);
    wait_until(&mut w, flags, turn);
    let count = w.load(output, 300, 1)[0];
    let next = w.binary(Binary::Add, count, 1);
    w.store(output, 300, &[next]);
    publish(&mut w, flags);
    let sum = w.emit(Op::Plane(Plane::Reduce(Binary::Add)), &[count], &[DType::U32])[0];
    w.effect(Op::Sync(Sync::Storage), &[]);
    let total = w.load(output, 300, 1)[0];
    let result = w.affine(sum, 1000, total);
    w.store(output, unit, &[result]);

    let plane_sum =
        |unit: u32| (0..300).filter(|u| u / 32 == unit / 32).map(|u| 299 - u).sum::<u32>();
    assert_output(w, 1, (0..300).map(|unit| plane_sum(unit) * 1000 + 300).chain([300]));
}

#[test]
fn a_spin_lock_excludes_units_of_one_plane_and_of_other_cubes() {
    let (mut w, [output, lock], _) = start(40);
    w.repeat(|w, label| {
        let old = w.atomic(Atomic::CompareExchange, lock, 0, &[0.into(), 1.into()])[0];
        let is_mine = w.compare(Compare::Eq, old, 0);
        w.break_if(is_mine, label);
    });
    w.effect(Op::Sync(Sync::Fence), &[]);
    let count = w.get(output);
    let next = w.binary(Binary::Add, count, 1);
    w.store(output, 0, &[next]);
    w.effect(Op::Sync(Sync::Fence), &[]);
    w.atomic(Atomic::Store, lock, 0, &[0.into()]);
    assert_output(w, 9, [360]);
}

#[test]
fn a_cube_may_wait_for_an_earlier_one() {
    let (mut w, [output, flags], [_, cube]) = start(1);
    wait_until(&mut w, flags, cube);
    let (before, next) = (w.load(output, cube, 1)[0], w.binary(Binary::Add, cube, 1));
    let sum = w.binary(Binary::Add, before, next);
    w.store(output, next, &[sum]);
    publish(&mut w, flags);
    assert_output(w, 500, (0..=500).map(|n| n * (n + 1) / 2));
}

#[test]
fn the_first_panic_is_reported_and_releases_those_who_wait() {
    let (mut w, [_, flags], [unit, cube]) = start(512);
    let global = w.affine(cube, 512, unit);
    let is_fine = w.compare(Compare::Lt, global, 7 * 512 + 300);
    let message = w.message(&[global]);
    w.effect(Op::Check(message), &[is_fine, global]);
    w.effect(Op::Sync(Sync::Cube), &[]);
    wait_until(&mut w, flags, cube);
    w.effect(Op::Sync(Sync::Cube), &[]);
    let is_first = w.compare(Compare::Eq, unit, 0);
    w.when(is_first, |w| publish(w, flags));
    for outcome in outcomes(w, 200, 1) {
        let (_, cube, unit, text) = outcome.buffers.unwrap_err();
        assert_eq!((cube, unit, &*text), ([7, 0, 0], 300, "message 0: 3884"));
    }
}

#[test]
fn units_that_returned_keep_nobody_waiting() {
    let (mut w, [output, _], [unit, _]) = start(600);
    let is_spare = w.compare(Compare::Le, 270.into(), unit);
    w.when(is_spare, |w| w.effect(Op::Return, &[]));
    w.effect(Op::Sync(Sync::Cube), &[]);
    w.store(output, unit, &[unit]);
    let outcome = Case::zeroed(w.kernel, 1, &[270, 1]).run(&cpu(&Profile::default())).unwrap();
    assert_eq!(outcome.buffers.unwrap()[0], (0..270).map(Into::into).collect::<Vec<_>>());
}

#[test]
fn an_unchecked_access_out_of_bounds_is_an_error_in_every_space() {
    let spaces = [
        Space::Buffer { writable: true },
        Space::Shared { len: 10, align: 4 },
        Space::Local { len: 10, uninit: false },
    ];
    for (space, is_store) in spaces.iter().flat_map(|space| [(space, false), (space, true)]) {
        for (stride, width, element) in
            [(1, 1, 10), (1, 4, 8), (0, 16, 0), (u32::MAX, 5, 5 * 0xffff_ffff)]
        {
            let mut w = Writer::new(32, DType::U64);
            let memory = w.memory(DType::U32, space.clone(), false);
            let unit = w.position(Position::Unit);
            let index = if stride == 0 { 0.into() } else { w.binary(Binary::Mul, unit, stride) };
            match is_store {
                true => w.store(memory, index, &vec![unit; width as usize]),
                false => drop(w.load(memory, index, width)),
            }
            let result = Case::zeroed(w.kernel, 1, &[10]).run(&cpu(&Profile::default()));
            let Err(Error::Check(report)) = result else { panic!("no error in {space:?}") };
            assert_eq!((report.kind, report.element), (CheckKind::OutOfBounds, Some(element)));
        }
    }
}
