//! `Option`, `Result`, `ControlFlow`, ranges and the functions of `cmp` and `mem`.

use core::cmp::{self, Reverse};
use core::mem;
use core::ops::{ControlFlow, RangeInclusive};

use cubecl::prelude::*;

use super::Log;
use super::clones::Heir;
use super::order::Fickle;

#[cube]
impl Log {
    pub fn result(&mut self, result: Result<u32, u32>) {
        self.option(result.ok());
        self.option(result.err());
    }
}

#[cube]
fn either(word: u32) -> Result<u32, u32> {
    if word % 3 == 0 { Err(word / 3) } else { Ok(word / 2) }
}

#[cube]
fn options(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut option, mut log) = (either(a).ok(), Log(0));
    let taken = option.take_if(|value| {
        *value ^= 1;
        b % 2 == 0
    });
    log.option(taken);
    log.option(option.as_mut().copied());
    log.option(option.map(Heir).as_mut().cloned().map(|heir| heir.0));
    let (left, right) = option.zip(either(b).ok()).unzip();
    log.option(left);
    log.option(right);
    log.result(option.map(either).transpose().map(|inner| inner.unwrap_or(5)));
    *option.get_or_insert_default() += 1;
    // SAFETY: the line above made it `Some`.
    log.add(unsafe { option.unwrap_unchecked() });
    log.0
}

#[cube]
fn results(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut first, second, mut log, mut calls) = (either(a), either(b), Log(0), Log(0));
    log.result(first.and(second));
    log.result(first.or(second));
    log.result(first.or_else(|error| either(calls.add(error))));
    log.result(first.inspect(|&value| calls.flag(value > b)).inspect_err(|_| calls.flag(true)));
    log.flag(first.is_err_and(|error| calls.add(error) < b));
    log.add(first.map_or_else(|error| error ^ 1, |value| !value));
    log.result(first.map(either).flatten());
    log.result(first.map(|value| value.checked_sub(b)).transpose().unwrap_or(Ok(9)));
    log.result(first.as_ref().copied().map_err(|error| *error));
    log.result(first.as_mut().copied().map_err(|error| *error));
    log.add(first.map(Heir).as_ref().cloned().map_or(0, |heir| heir.0));
    log.add(first.map(Heir).as_mut().cloned().map_or(0, |heir| heir.0));
    // SAFETY: each branch knows its variant.
    unsafe {
        if first.is_ok() {
            log.add(first.unwrap_unchecked());
        } else {
            log.add(
                first.unwrap_err()
                    ^ first.expect_err("an error") << 1
                    ^ first.unwrap_err_unchecked() << 2,
            );
        }
    }
    log.0 ^ calls.0
}

#[cube]
fn control_flow(a: u32, b: u32, _: &[u32]) -> u32 {
    let flow = |word: u32| either(word % 4).map_or_else(ControlFlow::Break, ControlFlow::Continue);
    let (first, second, mut log) = (flow(a), flow(b), Log(0));
    log.flag(first.is_break());
    log.flag(second.is_continue());
    log.flag(first.clone() == second);
    log.flag(mem::discriminant(&first) == mem::discriminant(&second).clone());
    log.option(first.map_break(|value| value + 7).break_value());
    log.option(second.map_continue(|value| value + 9).continue_value());
    log.0
}

#[cube]
fn orders_and_ranges(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (x, y, mut log, mut calls) = (Fickle(xs[0]), Fickle(xs[1]), Log(0), Log(0));
    let (left, right) = (Reverse(x), Reverse(y).clone());
    for test in
        [left == right, left != right, left < right, left <= right, left > right, left >= right]
    {
        log.flag(test);
    }
    log.add(left.cmp(&right) as u32);
    log.option(left.partial_cmp(&right).map(|order| order as u32));
    log.add(left.max(right).0.0);
    log.add(cmp::min_by(a, b, |a, b| calls.add(a % 3).cmp(&(b % 3))));
    log.add(cmp::max_by(a, b, |a, b| calls.add(a % 3).cmp(&(b % 3))));
    log.add(cmp::min_by_key(xs[0], xs[1], |&word| Fickle(calls.add(word))));
    log.add(cmp::max_by_key(xs[0], xs[1], |&word| Fickle(calls.add(word))));
    log.flag((x..).contains(&y));
    log.flag((..x).contains(&y));
    log.flag((..=x).contains(&y));
    let mut range = RangeInclusive::new(a, b);
    range.next();
    let (start, end) = range.into_inner();
    log.0 ^ calls.0 ^ start ^ end.rotate_left(9)
}

cases![options, results, control_flow, orders_and_ranges];
