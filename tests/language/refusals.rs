//! What only a launch can know to be wrong.

use cubecl::Error;
use cubecl::prelude::*;

use crate::harness::{marked_line, one};
use common::on_devices;

#[cube]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) } // recursion
}

#[cube]
fn doubling(#[comptime] depth: u32, x: u32) -> u32 {
    if depth == 0 { x } else { doubling(depth - 1, x) ^ doubling(depth - 1, x) } // inlining
}

fn select(_: bool, first: u32, _: u32) -> u32 {
    first
}

#[derive(Clone, Hash)]
struct Plain {
    field: u32,
}

#[cube(launch)]
fn refused(
    x: &mut [u32],
    narrow: &[Line<u32>],
    wide: &mut [Line<u32>],
    #[comptime] case: u32,
    #[comptime] plain: Plain,
) {
    let n = x[0];
    x[0] = match case {
        0 => factorial(n),
        1 => {
            #[unroll]
            for _ in 0..n {} // run-time bound
            0
        }
        2 => (narrow[0] + wide[0])[0], // widths
        3 => {
            wide[0] = narrow[0]; // store
            0
        }
        4 => {
            comptime!(assert!(case < 2, "case {case} is too high")); // assertion
            0
        }
        5 => {
            #[unroll]
            for _ in 0..u32::MAX {} // unrolling
            0
        }
        6 => doubling(40, n),
        7 => doubling(n, 1),                             // argument
        8 => comptime!(n + 1),                           // capture
        9 => SharedMemory::<u32>::new(n as usize)[0],    // length
        10 => Line::new(n).size() as u32,                // no width
        11 => select(n > 1, 2, 3),                       // hidden
        12 => plain.field,                               // plain
        13 => u64::from(n).wrapping_mul(3).count_ones(), // feature
        _ => Line::splat(n, 17)[0],                      // too wide
    };
}

#[test]
fn each_is_an_error_with_its_line_and_cause() {
    let cases = [
        ("recursion", "recursion must end on comptime values"),
        ("run-time bound", "`#[unroll]` loop is only known at run time"),
        ("widths", "a line of 2 cannot be combined with a line of 4"),
        ("store", "a line of 2 cannot be stored in `wide`, which holds lines of 4"),
        ("assertion", "case 4 is too high"),
        ("unrolling", "more than 262144 calls and turns"),
        ("inlining", "more than 262144 calls and turns"),
        ("argument", "`depth` is a `#[comptime]` parameter of `doubling`"),
        ("capture", "`comptime!` needs `n`, which is only known at run time"),
        ("length", "the length of this memory is only known at run time"),
        ("no width", "use `Line::splat(value, width)`"),
        ("hidden", "this path means `language::refusals::select`"),
        ("plain", "the field `field` belongs to a type without `#[cube]`"),
        ("feature", "Int64"),
        ("too wide", "1 to 16 lanes, not 17"),
    ];
    on_devices(&["cpu:webgpu"], |client| {
        let (mut x, narrow, mut wide) = (client.zeros(1)?, client.zeros(4)?, client.zeros(4)?);
        for (case, (marker, cause)) in (0..).zip(cases) {
            match refused::launch(
                client,
                one(),
                &mut x,
                narrow.lines(2),
                wide.lines_mut(4),
                case,
                Plain { field: 1 },
            ) {
                Err(Error::KernelRefused { message, file, line, .. }) => {
                    assert!(message.contains(cause), "{marker}: {message}");
                    assert_eq!(
                        (file, line),
                        (file!(), marked_line(include_str!("refusals.rs"), marker)),
                        "{marker}"
                    );
                }
                other => panic!("{marker}: {other:?}"),
            }
        }
        Ok(())
    });
}
