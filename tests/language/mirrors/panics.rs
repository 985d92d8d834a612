//! A mirror panics where std does, and with its message.

use core::num::{Saturating, Wrapping};

use cubecl::Error;
use cubecl::prelude::*;

use crate::harness::one;
use common::each_device;

const CASES: u32 = 24;

/// `min` is `i32::MIN`, and `zero` is 0.
#[cube]
fn fail(case: u32, min: i32, zero: u32) -> i32 {
    let (mut words, none, minus_one) = ([min, 1, 2], zero as usize, zero as i32 - 1);
    match case {
        0 => return min.strict_add(-1),
        1 => return min.strict_sub(1),
        2 => return min.strict_mul(2),
        3 => return min.strict_neg(),
        4 => return min.strict_abs(),
        5 => return min.strict_pow(2),
        6 => return min.strict_shl(zero + 32),
        7 => return min.strict_shr(zero + 32),
        8 => return min.strict_div(minus_one),
        9 => return min.strict_rem_euclid(minus_one),
        10 => return min.strict_sub_unsigned(1),
        11 => return zero.strict_add_signed(-1) as i32,
        12 => return min.overflowing_div(zero as i32).0,
        13 => return (Wrapping(min) / Wrapping(zero as i32)).0,
        14 => return (Saturating(min) % Saturating(minus_one)).0,
        15 => return Ok::<i32, i32>(min).unwrap_err(),
        16 => return words.rchunks(none).len() as i32,
        17 => return words.array_windows::<0>().len() as i32,
        18 => return *words.select_nth_unstable(none + 3).1,
        19 => words.copy_within(..2, none + 2),
        20 => words[none + 1..].swap_with_slice(&mut [0]),
        21 => words[none..].clone_from_slice(&[0]),
        22 => return (Saturating(min) / Saturating(zero as i32)).0,
        _ => words.copy_within(none..=3, 0),
    }
    words[0]
}

#[cube(launch)]
fn failing(case: u32, min: i32, zero: u32, output: &mut [i32]) {
    output[0] = fail(case, min, zero);
}

#[test]
fn each_says_what_the_host_says() {
    let on_host = |case| {
        let payload = std::panic::catch_unwind(|| fail(case, i32::MIN, 0)).unwrap_err();
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        text.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap()
    };
    let mut expected = Vec::from_iter((0..CASES).map(on_host));
    // Kernels have one message for every range that is out of bounds.
    expected[CASES as usize - 1] = "range 0..4 is out of bounds for a slice of length 3".into();
    each_device(|client| {
        for (case, expected) in (0..).zip(&expected) {
            failing::launch(client, one(), case, i32::MIN, 0, &mut client.zeros(1)?)?;
            let Err(Error::KernelPanic(panic)) = client.sync() else { panic!("case {case}") };
            assert_eq!(panic.message, *expected, "case {case}");
        }
        Ok(())
    });
}
