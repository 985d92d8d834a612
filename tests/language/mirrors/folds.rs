//! The consumers that may stop early: `try_fold`, comparisons, and totals of `Option` and `Result`.

use core::ops::ControlFlow;

use cubecl::prelude::*;

use super::Log;
use super::order::Fickle;
use super::spy::{spy, unfused};

#[cube]
fn tried(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, mut calls) = (Log(0), Log(0));
    let mut items = unfused(xs[0], &mut calls).chain(0..a % 5);
    log.option(items.try_fold(b % 20, |left, item| left.checked_sub(item)));
    log.result(
        items.try_rfold(0, |sum, item| if sum > a % 16 { Err(item) } else { Ok(sum + item) }),
    );
    let flow = items.try_for_each(|item| match item % 4 {
        3 => ControlFlow::Break(item),
        _ => ControlFlow::Continue(()),
    });
    log.option(flow.break_value());
    log.option(items.next());
    log.0 ^ calls.0
}

#[cube]
fn compared(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, p, q) = (Log(0), &mut Log(0), &mut Log(0));
    log.add(spy(a, p).cmp(unfused(b, q)) as u32);
    log.flag(spy(a % 3, p).eq(spy(b % 3, q)));
    let (left, right) = (&xs[..a as usize % 4], &xs[4..][..b as usize % 4]);
    // Std knows these lengths, and so may take no item.
    log.flag(left.iter().map(|&x| Fickle(p.add(x))).ne(right.iter().map(|&x| Fickle(q.add(x)))));
    let (left, right) = (left.iter().map(|&x| Fickle(x)), right.iter().map(|&x| Fickle(x)));
    log.add(left.clone().cmp(right.clone()) as u32);
    log.option(left.clone().partial_cmp(right.clone()).map(|order| order as u32));
    log.flag(left.clone().lt(right.clone()));
    log.flag(left.clone().le(right.clone()));
    log.flag(left.clone().gt(right.clone()));
    log.flag(left.clone().ge(right));
    log.flag(left.is_sorted());
    log.flag(spy(a, p).is_sorted_by(|&x, &y| q.add(x) + y < b % 16));
    log.flag(spy(a, p).is_sorted_by_key(|x| q.add(x) % 7));
    log.0 ^ p.0 ^ q.0.rotate_left(7)
}

#[cube]
fn totals_stop_at_the_first_failure(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, calls) = (Log(0), &mut Log(0));
    log.option(spy(a, calls).map(|x| (b % 12).checked_sub(x)).sum());
    log.result(spy(a, calls).map(|x| if x == b % 12 { Err(x) } else { Ok(x + 1) }).product());
    log.option([a % 10, b % 10].iter().map(|&index| xs.get(index as usize).map(|_| &3)).product());
    log.0 ^ calls.0
}

#[cube]
fn peeked_and_mapped(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut log, calls) = (Log(0), &mut Log(0));
    let mut items = unfused(a, calls).peekable();
    for turn in 0..4 {
        let is_taken = b >> turn & 1 == 0;
        log.option(items.next_if_map(|x| if is_taken { Ok(x) } else { Err(x + 20) }));
        log.option(items.next_if_map_mut(|x| {
            *x += 100;
            (b >> turn & 16 == 0).then_some(*x)
        }));
    }
    log.0 ^ calls.0
}

cases![tried, compared, totals_stop_at_the_first_failure, peeked_and_mapped];
