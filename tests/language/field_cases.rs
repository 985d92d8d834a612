//! Faults that people have met in other kernel languages' generated code. The one about the text of
//! messages is in `panics`.

use cubecl::prelude::*;
use cubecl::{Error, Feature};

use crate::harness::{cubes, has, one, output};
use common::each_device;

const SPECIALS: [f32; 7] =
    [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -0.0, f32::MAX, f32::MIN_POSITIVE, 0.1];

#[cube(launch)]
fn constants(floats: &mut [[f32; 7]], integers: &mut [i32]) {
    floats[0] =
        [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -0.0, f32::MAX, f32::MIN_POSITIVE, 0.1];
    (integers[0], integers[1]) = (i32::MIN, -2147483648);
}

#[test]
fn constants_keep_their_bits() {
    each_device(|client| {
        let mut integers = client.zeros(2)?;
        let floats = output::<[f32; 7]>(client, 1, |out| {
            constants::launch(client, one(), out, &mut integers)
        })?;
        for (actual, expected) in floats[0].into_iter().zip(SPECIALS) {
            assert!(actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan());
        }
        assert_eq!(client.download(&integers)?, [i32::MIN; 2]);
        Ok(())
    });
}

#[cube(launch)]
fn expressions(x: &[u32], divisors: &[u32], output: &mut [[u32; 3]]) {
    let i = ABSOLUTE_POS;
    output[i] =
        [if x[i + 4] > 0 { 7 } else { 9 }, (divisors[i] & 6 == 2) as u32, x[i] % divisors[i]];
}

#[test]
fn branches_precedence_and_remainders_are_rusts() {
    each_device(|client| {
        let (x, divisors) = (
            client.upload(&[6u32, 7, 49, 16_777_217, 1, 0, 0, 0])?,
            client.upload(&[3u32, 3, 7, 2])?,
        );
        let actual = output::<[u32; 3]>(client, 4, |out| {
            expressions::launch(client, cubes(1, 4), &x, &divisors, out)
        })?;
        assert_eq!(actual, [[7, 1, 0], [9, 1, 1], [9, 0, 0], [9, 1, 1]]);
        Ok(())
    });
}

#[cube(launch)]
fn masks(input: &[Line<bool>], output: &mut [Line<bool>]) {
    (output[0], output[1]) = (input[0] & input[1], input[0] | input[1]);
}

#[test]
fn masks_combine_lane_by_lane() {
    each_device(|client| {
        let input = client.upload(&[true, true, false, false, true, false, true, false])?;
        let actual = output::<bool>(client, 8, |out| {
            masks::launch(client, one(), input.lines(4), out.lines_mut(4))
        })?;
        assert_eq!(actual, [true, false, false, false, true, true, true, false]);
        Ok(())
    });
}

#[cube(launch)]
fn clamp_lanes(values: &mut [Line<f32>]) {
    let mut line = values[ABSOLUTE_POS];
    line[0] = line[0].clamp(-1.0, 1.0);
    values[ABSOLUTE_POS] = line.clamp(Line::new(-1.0), Line::new(1.0));
}

#[test]
fn clamping_keeps_nan_at_any_width() {
    each_device(|client| {
        for width in [1, 4] {
            let mut values = client.upload(&[f32::NAN, -5.0, 0.5, 5.0])?;
            clamp_lanes::launch(client, cubes(1, 4 / width as u32), values.lines_mut(width))?;
            let values = client.download(&values)?;
            assert!(values[0].is_nan());
            assert_eq!(values[1..], [-1.0, 0.5, 1.0]);
        }
        Ok(())
    });
}

#[cube(launch)]
fn double_math(x: &mut [f64]) {
    (x[0], x[1]) = (x[0].atan2(x[1]), x[1].exp());
}

#[cube(launch)]
fn truncate(x: &[f64], output: &mut [i64]) {
    output[ABSOLUTE_POS] = x[ABSOLUTE_POS] as i64;
}

#[test]
fn doubles_are_right_or_refused() {
    each_device(|client| {
        let mut x = client.upload(&[1.0f64, 1.0])?;
        match double_math::launch(client, one(), &mut x) {
            Err(error @ Error::KernelRefused { .. })
                if !client.info().supports(Feature::Float64Math) =>
            {
                let names_both = error.to_string().contains("`atan2` on `f64`");
                assert!(names_both || !client.info().supports(Feature::Float64), "{error}");
            }
            outcome => {
                let x = outcome.and_then(|()| client.download(&x))?;
                assert!(
                    (x[0] - core::f64::consts::FRAC_PI_4).abs() < 1e-12
                        && (x[1] - core::f64::consts::E).abs() < 1e-12
                );
            }
        }
        if [Feature::Float64, Feature::Int64]
            .into_iter()
            .all(|feature| has(client, feature, "`f64 as i64`"))
        {
            let x = client.upload(&[2.75, -2.75, 5e9])?;
            assert_eq!(
                output::<i64>(client, 3, |out| truncate::launch(client, cubes(1, 3), &x, out))?,
                [2, -2, 5_000_000_000]
            );
        }
        Ok(())
    });
}

#[cube(launch)]
fn shared_trip_count(output: &mut [u32]) {
    let mut turns = SharedMemory::<u32>::new(1);
    if UNIT_POS == 0 {
        turns[0] = 3;
    }
    sync_cube();
    for _ in 0..turns[0] {
        output[UNIT_POS as usize] += 1;
        sync_cube();
    }
}

#[test]
fn a_loop_with_a_barrier_takes_its_count_from_shared_memory() {
    each_device(|client| {
        assert_eq!(
            output::<u32>(client, 64, |out| shared_trip_count::launch(client, cubes(1, 64), out))?,
            [3; 64]
        );
        Ok(())
    });
}

#[cube(launch)]
#[allow(unconditional_panic, arithmetic_overflow, clippy::out_of_bounds_indexing)]
fn faults_never_reached(output: &mut [u32]) {
    let (x, table) = (output[0], [1, 2]);
    output[0] = match x {
        1 => x / 0,
        2 => x << 40,
        3 => table[5],
        _ => 8,
    };
}

#[test]
fn constant_faults_in_a_branch_that_never_runs_are_harmless() {
    each_device(|client| {
        assert_eq!(
            output::<u32>(client, 1, |out| faults_never_reached::launch(client, one(), out))?,
            [8]
        );
        Ok(())
    });
}
