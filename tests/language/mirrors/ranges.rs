//! What is left of a range that has been iterated.

use cubecl::prelude::*;

use super::Log;

#[cube]
fn inclusive_ranges(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut range, mut log) = (a as usize % 5..=b as usize % 9, Log(0));
    for &choice in &xs[..3] {
        let item = match choice % 4 {
            0 => range.next(),
            1 => range.next_back(),
            2 => range.nth(choice as usize / 4 % 4),
            _ => range.nth_back(choice as usize / 4 % 4),
        };
        log.option(item.map(|item| item as u32));
        log.add((range.start() + 16 * range.end()) as u32);
        log.flag(range == (*range.start()..=*range.end()));
        log.flag(range.contains(&3));
        log.option(xs.get(range.clone()).map(|part| part.len() as u32));
    }
    log.0
}

#[cube]
fn a_spent_range_selects_nothing(a: u32, _: u32, xs: &[u32]) -> u32 {
    let mut range = 0..=a as usize % 4;
    for _ in range.by_ref() {}
    xs[range].len() as u32
}

#[cube]
fn backward_ranges(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut range, n, mut log) = (a % 9..b % 9, xs[0] as usize % 3, Log(0));
    log.option(match xs[1] % 4 {
        0 => range.nth(n),
        1 => range.nth_back(n),
        2 => range.by_ref().skip(n).next(),
        _ => range.by_ref().step_by(n + 1).next(),
    });
    log.0 ^ (range.start + 16 * range.end)
}

cases![inclusive_ranges, a_spent_range_selects_nothing, backward_ranges];
