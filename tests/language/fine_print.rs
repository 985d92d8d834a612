//! Rust's finer rules: when references are followed, what outlives a branch, and what goes first.

#![allow(clippy::all)]

use cubecl::prelude::*;

#[cube]
struct Window<'a> {
    data: &'a [u32],
}

#[cube]
pub fn a_reborrow_does_not_follow_its_variable(a: u32, _: u32, xs: &[u32]) -> u32 {
    let mut rest = xs;
    let (window, get) = (Window { data: &rest }, |i: usize| rest[i] ^ rest.len() as u32);
    let some: Option<&[u32]> = Some(&rest);
    rest = &rest[1..];
    let kept = window.data[0] ^ get(1).rotate_left(1) ^ some.unwrap()[2].rotate_left(2);
    let mut advance = || rest = &rest[1..];
    for _ in 0..a % 4 {
        advance();
    }
    kept ^ rest[0].rotate_left(3)
}

#[cube]
pub fn a_temporary_outlives_its_branch(a: u32, b: u32, _: &[u32]) -> u32 {
    let chosen = if a % 2 == 0 { &[a ^ b, b / 3] } else { &[0, 7] };
    chosen[b as usize % 2]
}

#[cube]
fn draw(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(5).wrapping_add(1);
    *state % 4
}

#[cube]
fn tally<N: Numeric>(counts: &mut [N], state: &mut u32) {
    counts[draw(state) as usize] += N::cast_from(draw(state));
}

#[cube]
pub fn generic_compound_assignment_goes_left_to_right(mut a: u32, _: u32, _: &[u32]) -> u32 {
    let mut counts = [0u32; 4];
    tally(&mut counts, &mut a);
    counts.iter().fold(0, |digits, count| digits * 10 + count)
}

#[cube]
pub fn a_long_delay_line(_: u32, _: u32, xs: &[u32]) -> u32 {
    let mut taps = [0; 300];
    for &x in xs {
        #[unroll]
        for tap in (1..300).rev() {
            taps[tap] = taps[tap - 1];
        }
        taps[0] = x;
    }
    taps[2] ^ taps[299]
}

#[cube]
#[derive(PartialEq, PartialOrd)]
#[repr(u8)]
enum Rank {
    High(u32) = 2,
    Higher,
    Low = 1,
}

#[cube]
pub fn derived_order_follows_discriminants(a: u32, b: u32, _: &[u32]) -> u32 {
    let rank = |x: u32| match x % 3 {
        0 => Rank::High(x),
        1 => Rank::Higher,
        _ => Rank::Low,
    };
    (rank(a) < rank(b)) as u32
}

#[cube]
pub fn a_loops_condition_holds_only_inside_it(a: u32, _: u32, _: &[u32]) -> u32 {
    let (mut flags, mut turns) = ((a % 2 == 0, 0), 0);
    while turns < 4 && flags.0 {
        flags.1 += 1;
        turns += 1;
    }
    flags.0 as u32 + 2 * flags.1
}

cases![
    a_loops_condition_holds_only_inside_it,
    a_reborrow_does_not_follow_its_variable,
    a_temporary_outlives_its_branch,
    generic_compound_assignment_goes_left_to_right,
    a_long_delay_line,
    derived_order_follows_discriminants,
];
