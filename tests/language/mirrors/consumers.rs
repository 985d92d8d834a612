//! Which of a user's methods and impls a consumer reaches.

use cubecl::prelude::*;

use super::Log;
use super::spy::{Spy, spy};

/// Has methods with the names that an iterator library might give its own.
#[cube]
trait Queue {
    fn pull_back(&mut self) -> u32;
    fn remaining(&self) -> u32;
}

#[cube]
impl Queue for Spy<'_> {
    fn pull_back(&mut self) -> u32 {
        self.take_one(true).unwrap_or(77)
    }

    fn remaining(&self) -> u32 {
        self.rest() as u32
    }
}

#[cube]
fn own_method_names(a: u32, _: u32, _: &[u32]) -> u32 {
    let mut log = Log(0);
    let mut items = spy(a, &mut log);
    items.pull_back() + 100 * items.remaining()
}

#[cube]
fn consumers_call_no_other_override(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, mut calls, wanted) = (Log(0), Log(0), b % 12);
    log.flag(spy(a, &mut calls).any(|x| x == wanted));
    log.flag(spy(a, &mut calls).all(|x| x != wanted));
    log.option(spy(a, &mut calls).position(|x| x == wanted).map(|at| at as u32));
    log.option(spy(a, &mut calls).rposition(|x| x == wanted).map(|at| at as u32));
    log.option(spy(a, &mut calls).max());
    log.option(spy(a, &mut calls).min_by_key(|&x| xs[x as usize % 8]));
    log.add(spy(a, &mut calls).sum());
    log.0 ^ calls.0
}

#[cube]
fn options_and_results_are_iterated_in_place(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut option, mut result) = (a.checked_sub(b), b.checked_sub(a).ok_or(7u32));
    let (to_option, to_result) = (&mut option, &mut result);
    for x in to_option.into_iter().chain(to_result.into_iter()) {
        *x ^= 1;
    }
    option.iter_mut().chain(result.iter_mut()).for_each(|x| *x ^= 2);
    let mut log = Log(0);
    for x in (&option).into_iter().chain(&result).copied().chain(result) {
        log.add(x);
    }
    log.0
}

#[cube]
struct Tenths(u32);

#[cube]
impl core::iter::Sum<Tenths> for u32 {
    fn sum<I: Iterator<Item = Tenths>>(items: I) -> u32 {
        items.map(|item| item.0).sum::<u32>() / 10
    }
}

#[cube]
fn own_sum_into_a_number(_: u32, _: u32, xs: &[u32]) -> u32 {
    xs.iter().map(|x| Tenths(x % 100)).sum()
}

cases![
    own_method_names,
    consumers_call_no_other_override,
    options_and_results_are_iterated_in_place,
    own_sum_into_a_number,
];
