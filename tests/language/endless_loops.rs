//! What follows a loop that never ends does not run, although compilers assume that it would.

#![allow(clippy::empty_loop, clippy::while_immutable_condition)]

use cubecl::prelude::*;
use cubecl::{Error, Inspector};

use crate::harness::{cubes, marked_line, one};
use common::each_device;

#[cube(launch)]
fn park_spare_units(out: &mut [u32], #[comptime] form: u32) {
    let i = ABSOLUTE_POS;
    if form == 0 && i >= out.len() {
        loop {} // form 0
    }
    while form == 1 && i >= out.len() {} // form 1
    while form == 2 && out.get(i).is_none() {} // form 2
    out[i] = 7;
}

#[test]
fn a_loop_that_changes_nothing_panics_and_writes_nothing_out_of_bounds() {
    each_device(|client| {
        for form in 0..3 {
            let mut buffer = client.zeros::<u32>(64)?;
            park_spare_units::launch(client, cubes(1, 64), buffer.slice_mut(..4), form)?;
            let Err(Error::KernelPanic(panic)) = client.sync() else { panic!("form {form} ended") };
            assert!(panic.message.contains("never ends"), "{}", panic.message);
            let line = marked_line(include_str!("endless_loops.rs"), &format!("form {form}"));
            assert_eq!(panic.line, line);
            // The buffer is spoiled until this part is written again.
            park_spare_units::launch(client, cubes(1, 4), buffer.slice_mut(..4), form)?;
            assert_eq!(client.download(buffer.slice(4..))?, [0; 60]);
        }
        Ok(())
    });
}

#[cube]
#[derive(Clone, Copy, Debug, Hash)]
enum Shape {
    Range,
    Reversed,
    Iterator,
    Counter,
    Stride,
    StepBy,
    Countdown,
    Inclusive,
    Collatz,
    SometimesCounts,
    RecedingBound,
    Promised,
}

#[cube(launch)]
fn count(values: &mut [u32], end: u32, stride: u32, #[comptime] shape: Shape) {
    let (mut at, mut bound, mut total) = (UNIT_POS, end, 0);
    match shape {
        Shape::Range => (at..end).for_each(|index| total ^= index),
        Shape::Reversed => (at..end).rev().for_each(|index| total ^= index),
        Shape::Iterator => total = values.iter().zip(values.iter().rev()).map(|(a, b)| a * b).sum(),
        Shape::Counter => {
            while at < end && total != stride {
                (at, total) = (at + 1, total ^ at);
            }
        }
        Shape::Stride => {
            while at + 3 < end {
                (at, total) = (at + stride * CUBE_DIM, total ^ at);
            }
        }
        Shape::StepBy => (at..end).step_by(stride as usize).for_each(|index| total ^= index),
        Shape::Countdown => {
            while bound > at {
                (bound, total) = (bound - stride, total ^ bound);
            }
        }
        Shape::Inclusive => {
            while at <= end {
                (at, total) = (at + 1, total ^ at);
            }
        }
        Shape::Collatz => {
            while bound != 1 {
                bound = if bound % 2 == 0 { bound / 2 } else { 3 * bound + 1 };
            }
        }
        Shape::SometimesCounts => {
            while at < end {
                if at != stride {
                    at += 1;
                }
            }
        }
        Shape::Promised => {
            while at < end {
                // SAFETY: the test launches with a stride of 1.
                unsafe { cubecl::hint::assume_loop_ends() };
                (at, total) = (at + stride, total ^ at);
            }
        }
        Shape::RecedingBound => {
            while at < bound {
                (at, bound) = (at + 2, bound + stride);
            }
        }
    }
    values[0] = total;
}

/// A test cannot wait for a loop without end, so this looks for what keeps compilers from assuming
/// one: a side effect.
#[test]
fn only_a_loop_that_may_not_end_gets_a_side_effect() -> cubecl::Result<()> {
    use Shape::*;
    let targets = [
        ("cuda", "while (", "fence();", cfg!(feature = "cuda")),
        ("wgsl", "loop {", "atomicOr(&report_", cfg!(feature = "wgpu")),
    ];
    // The loops and the side effects. A loop that its bound and stride can show to end has a copy.
    let counts: [(&[Shape], _); 3] = [
        (&[Range, Reversed, Iterator, Counter, Promised], [1, 0]),
        (&[Stride, StepBy, Countdown, Inclusive], [2, 1]),
        (&[Collatz, SometimesCounts, RecedingBound], [1, 1]),
    ];
    for (target, start, effect, _) in targets.into_iter().filter(|target| target.3) {
        for (shapes, expected) in counts {
            for &shape in shapes {
                let inspector = Inspector::new(target)?;
                let client = inspector.client();
                count::launch(client, one(), &mut client.empty(1)?, 1, 1, shape)?;
                let source = &inspector.kernels()[0].source;
                let actual = [start, effect].map(|text| source.matches(text).count());
                assert_eq!(actual, expected, "{shape:?}:\n{source}");
            }
        }
    }
    Ok(())
}

#[cube]
pub fn a_counter_may_wrap_on_its_way_to_the_bound(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut at, stride, mut turns) = (a as u8, b as u8 | 1, 0);
    while at < 250 {
        (at, turns) = (at.wrapping_add(stride), turns + 1);
    }
    turns
}

cases![a_counter_may_wrap_on_its_way_to_the_bound];
