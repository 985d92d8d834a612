//! The checker finds a race exactly when comparing all pairs of accesses does.

use cubecl_cpu::Profile;
use cubecl_ir::{Compare, Constant, DType, Op, Position, Space, Sync};
use cubecl_runtime::{AccessKind, CheckKind, Error};

use crate::case::{Case, cpu};
use crate::generate::Rng;
use crate::writer::Writer;

const PLANE: u32 = 4;
const LEN: u32 = 16;

#[derive(Debug)]
struct Touch {
    /// The units and the cube that do it. With `None`, all cubes do.
    units: Vec<u32>,
    cube: Option<u32>,
    is_shared: bool,
    writes: bool,
    /// Unit `u` touches line `first_line + u * step`, of `width` elements.
    first_line: u32,
    step: u32,
    width: u32,
    /// How many barriers of planes, of cubes and of storage precede it.
    barriers: [u32; 3],
}

fn is_race(a: &Touch, b: &Touch, [cube_a, unit_a]: [u32; 2], [cube_b, unit_b]: [u32; 2]) -> bool {
    let is_between = |barrier: usize| a.barriers[barrier] != b.barriers[barrier];
    let in_one_plane = unit_a / PLANE == unit_b / PLANE;
    let is_ordered = match cube_a == cube_b {
        true if a.is_shared => {
            unit_a == unit_b || is_between(1) || is_between(2) || in_one_plane && is_between(0)
        }
        true => unit_a == unit_b || is_between(2),
        false => a.is_shared,
    };
    let elements = |touch: &Touch, unit: u32| {
        let line = touch.first_line + unit * touch.step;
        line * touch.width..(line + 1) * touch.width
    };
    let overlaps = elements(a, unit_a).any(|element| elements(b, unit_b).contains(&element));
    a.is_shared == b.is_shared && overlaps && (a.writes || b.writes) && !is_ordered
}

fn actors(touch: &Touch) -> Vec<[u32; 2]> {
    let cubes = (0..2).filter(|&cube| touch.cube.is_none_or(|only| only == cube));
    cubes.flat_map(|cube| touch.units.iter().map(move |&unit| [cube, unit])).collect()
}

/// A kernel of a few accesses and barriers, and its accesses by their lines.
fn script(rng: &mut Rng) -> (Case, Vec<(u32, Touch)>) {
    let units = rng.pick(&[12, 260]);
    let mut w = Writer::new(units, DType::U64);
    let buffer = w.buffer(DType::U32, true);
    let shared = w.memory(DType::U32, Space::Shared { len: LEN, align: 16 }, false);
    let [unit, cube] = [Position::Unit, Position::Cube(0)].map(|at| w.position(at));
    let is_first = w.compare(Compare::Eq, unit, 0);
    w.when(is_first, |w| w.store(shared, 0, &[unit; LEN as usize]));
    w.effect(Op::Sync(Sync::Cube), &[]);
    // A fence without atomics orders nothing, but changes how the checker keeps reads.
    if rng.pick(&[false, true]) {
        w.effect(Op::Sync(Sync::Fence), &[]);
    }

    let (mut touches, mut barriers, is_shared) = (Vec::new(), [0; 3], rng.pick(&[true, false]));
    let has_stripes = rng.pick(&[false, true]);
    for _ in 0..rng.pick(&[2, 4, 6]) {
        for barrier in rng.pick(&[&[][..], &[0], &[0], &[1], &[2]]) {
            w.effect(Op::Sync([Sync::Plane, Sync::Cube, Sync::Storage][*barrier]), &[]);
            barriers[*barrier] += 1;
        }
        let (writes, width) = (
            rng.pick(&[false, false, true]),
            if has_stripes { 2 } else { rng.pick(&[1, 2, 2, 4]) },
        );
        let step = u32::from(has_stripes && rng.pick(&[true, true, false]));
        let count = if writes { rng.pick(&[1, 1, 1, 1, 1, 2]) } else { rng.pick(&[1, 2, 3, 5]) };
        let chosen: Vec<_> = (0..count).map(|_| rng.pick(&[0, 1, 2, 3, 4, 5, units - 1])).collect();
        let chosen =
            if step == 1 { Vec::from_iter(rng.pick(&[0..4, 0..6, 0..6, 2..6])) } else { chosen };
        let (only, line) =
            (rng.pick(&[Some(0), Some(0), Some(0), Some(1), None]), rng.pick(&[0, 0, 1]));
        let table = (0..units).map(|unit| Constant::from(chosen.contains(&unit))).collect();
        let table = w.memory(DType::Bool, Space::Constant(table), false);
        let is_chosen = w.load(table, unit, 1)[0];
        let in_cube = only.map_or(true.into(), |only| w.compare(Compare::Eq, cube, only));
        let takes_part = w.select(in_cube, is_chosen, false.into());
        let (memory, mut source_line) = (if is_shared { shared } else { buffer }, 0);
        let index = if step == 0 && rng.pick(&[false, true]) {
            line.into()
        } else {
            w.affine(unit, step, line)
        };
        w.when(takes_part, |w| {
            match writes {
                true => w.store(memory, index, &vec![unit; width as usize]),
                false => drop(w.load(memory, index, width)),
            }
            source_line = w.kernel.body.last().unwrap().location.line;
        });
        touches.push((
            source_line,
            Touch {
                units: chosen,
                cube: only,
                is_shared,
                writes,
                first_line: line,
                step,
                width,
                barriers,
            },
        ));
    }
    (Case::zeroed(w.kernel, 2, &[LEN]), touches)
}

#[test]
fn races_are_found_exactly() {
    const SCRIPTS: u64 = 1500;
    let (client, mut racy) = (cpu(&Profile::default().plane_size(Some(PLANE)).checked()), 0);
    for seed in 0..SCRIPTS {
        let (case, touches) = script(&mut Rng(seed));
        let all = touches
            .iter()
            .flat_map(|(_, touch)| actors(touch).into_iter().map(move |actor| (touch, actor)));
        let all: Vec<_> = all.collect();
        let has_race =
            all.iter().any(|&(a, by_a)| all.iter().any(|&(b, by_b)| is_race(a, b, by_a, by_b)));
        racy += u64::from(has_race);
        match case.run(&client) {
            Ok(_) => assert!(!has_race, "seed {seed}: missed a race in {touches:?}"),
            Err(Error::Check(report)) if report.kind == CheckKind::DataRace => {
                let [(a, by_a), (b, by_b)] = [0, 1].map(|n| {
                    let access = &report.accesses[n];
                    let (_, touch) = touches.iter().find(|(line, _)| *line == access.line).unwrap();
                    let actor = [access.cube[0], access.unit];
                    assert_eq!(access.kind == AccessKind::Write, touch.writes);
                    assert!(actors(touch).contains(&actor));
                    (touch, actor)
                });
                assert!(is_race(a, b, by_a, by_b), "seed {seed}: {report} is none in {touches:?}");
            }
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
    assert!((SCRIPTS / 5..SCRIPTS * 4 / 5).contains(&racy), "{racy} of {SCRIPTS} scripts race");
}
