//! Reductions and scans across a cube.

use cubecl::prelude::*;
use cubecl::std::{cube_reduce, cube_scan};

use crate::cases::for_cases;

/// `x ↦ scale * x + shift`. Composing these is associative and not commutative.
#[cube]
#[derive(Clone, Copy)]
struct Affine {
    scale: u32,
    shift: u32,
}

#[cube]
fn then(a: Affine, b: Affine) -> Affine {
    let shift = a.shift.wrapping_mul(b.scale).wrapping_add(b.shift);
    Affine { scale: a.scale.wrapping_mul(b.scale), shift }
}

#[cube]
fn affine(unit: u32, round: u32) -> Affine {
    Affine { scale: 2 * unit + 3, shift: unit + round }
}

#[cube(launch)]
fn compose(output: &mut [[u32; 4]], rounds: u32) {
    for round in 0..rounds {
        let scanned = cube_scan(affine(UNIT_POS, round), Affine { scale: 1, shift: 0 }, then);
        let sums = cube_reduce(Line::from([UNIT_POS + 1, round]), |a, b| a + b);
        output[(round * CUBE_DIM + UNIT_POS) as usize] =
            [scanned.exclusive.shift, scanned.inclusive.shift, scanned.total.shift, sums.sum()];
    }
}

fn check(client: &ComputeClient, units: u32) -> cubecl::Result<()> {
    let mut output = client.empty::<[u32; 4]>(2 * units as usize)?;
    compose::launch(
        client,
        Grid::new(CubeCount::new_single(), CubeDim::new_1d(units)),
        &mut output,
        2,
    )?;
    let expected = (0..2).flat_map(|round| {
        let first = move |count| (0..count).map(|unit| affine(unit, round)).reduce(then);
        let shift = move |count| first(count).map_or(0, |affine| affine.shift);
        let sum = units * (units + 1) / 2 + units * round;
        (0..units).map(move |unit| [shift(unit), shift(unit + 1), shift(units), sum])
    });
    assert_eq!(client.download(&output)?, Vec::from_iter(expected), "{units} units");
    Ok(())
}

#[test]
fn any_number_of_units_combines_in_order() {
    for_cases(3, |client, rng| {
        let units = rng.pick(&[1, 2, 7, 32, 33, 64, 100, 256]);
        check(client, units.min(client.info().limits.max_units_per_cube))
    });
}

#[test]
fn a_thousand_units_combine_with_planes_of_any_size() {
    let names = ["none", "4", "8", "16", "32", "64"].map(|size| format!("cpu-check:plane={size}"));
    common::on_devices(&names.each_ref().map(String::as_str), |client| check(client, 1000));
}
