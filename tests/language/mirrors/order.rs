//! Which comparison is called, and on what.

use core::cmp::Ordering;

use cubecl::prelude::*;

use super::Log;

/// Each of its comparisons reads other bits, so a result shows which one was called.
#[cube]
#[derive(Clone, Copy)]
pub struct Fickle(pub u32);

#[cube]
impl Fickle {
    fn order(&self, other: &Self, shift: u32) -> Ordering {
        (self.0 >> shift & 3).cmp(&(other.0 >> shift & 3))
    }
}

#[cube]
impl PartialEq for Fickle {
    fn eq(&self, other: &Self) -> bool {
        self.order(other, 0).is_le()
    }

    fn ne(&self, other: &Self) -> bool {
        self.order(other, 2).is_lt()
    }
}

impl Eq for Fickle {}

#[cube]
impl PartialOrd for Fickle {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 >> 28 != 5).then_some(self.order(other, 4))
    }

    fn lt(&self, other: &Self) -> bool {
        self.order(other, 6).is_lt()
    }

    fn le(&self, other: &Self) -> bool {
        self.order(other, 8).is_le()
    }

    fn gt(&self, other: &Self) -> bool {
        self.order(other, 10).is_gt()
    }

    fn ge(&self, other: &Self) -> bool {
        self.order(other, 12).is_ge()
    }
}

#[cube]
impl Ord for Fickle {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order(other, 14)
    }
}

#[cube]
fn fickle(xs: &[u32]) -> [Fickle; 8] {
    core::array::from_fn(|index| Fickle(xs[index]))
}

#[cube]
fn compare<T: Ord>(a: T, b: T, log: &mut Log) {
    for answer in [a == b, a != b, a < b, a <= b, a > b, a >= b] {
        log.flag(answer);
    }
    log.option(T::partial_cmp(&a, &b).map(|order| order as u32));
    log.add(T::cmp(&a, &b) as u32);
}

#[cube]
fn types_with_parts(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (all, mut log) = (fickle(xs), Log(0));
    let [mut p, mut q, r, s, t, u, ..] = all;
    compare(&p, &q, &mut log);
    compare(&mut p, &mut q, &mut log);
    compare((p,), (q,), &mut log);
    compare((p, (r, t)), (q, (s, u)), &mut log);
    compare((0, 1, 2, 3, 4, a % 2, p, r), (0, 1, 2, 3, 4, b % 2, q, s), &mut log);
    compare([p, r], [q, s], &mut log);
    compare(&all[..a as usize % 3], &all[4..][..b as usize % 3], &mut log);
    let (left, right) = ((a % 3 > 0).then_some(p), (b % 3 > 0).then_some(q));
    compare(left, right, &mut log);
    compare(left.ok_or(r), right.ok_or(s), &mut log);
    compare(p.order(&q, 0), r.order(&s, 0), &mut log);
    log.0
}

#[cube]
fn extremes(_: u32, _: u32, xs: &[u32]) -> u32 {
    let (all, mut log) = (fickle(xs), Log(0));
    let [p, q, r, ..] = all;
    log.add(p.max(q).0 ^ core::cmp::min(q, r).0);
    if q <= r {
        log.add(p.clamp(q, r).0);
    }
    log.option(all.into_iter().max().map(|x| x.0));
    log.option(all.iter().min().map(|x| x.0));
    log.option(xs.iter().max_by_key(|&&x| Fickle(x)).copied());
    log.option(xs.iter().min_by_key(|&&x| Fickle(x)).copied());
    log.flag((p..q).contains(&r));
    log.flag((p..=q).contains(&r));
    log.flag((p..q).is_empty() ^ (q..=r).is_empty());
    log.0
}

#[cube]
fn searches(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (all, mut log) = (fickle(xs), Log(0));
    let some = &all[..a as usize % 9];
    log.add(some.binary_search(&Fickle(b)).unwrap_or_else(|index| index + 100) as u32);
    let point = xs[..some.len()].partition_point(|&x| log.add(x) < b);
    log.add(point as u32);
    log.flag(some.contains(&Fickle(b)));
    log.flag(some.starts_with(&all[6..]));
    log.flag(some.ends_with(&all[..2]));
    log.flag(some.is_sorted());
    let mut long = [Fickle(0); 70];
    long[b as usize % 70] = all[0];
    log.flag(long[a as usize % 40..].is_sorted());
    log.0
}

#[cube]
fn sorts(a: u32, _: u32, xs: &[u32]) -> u32 {
    let (mut all, mut log) = (fickle(xs), Log(0));
    match a % 4 {
        0 => all.sort(),
        1 => all.sort_unstable(),
        2 => all.sort_by_key(|x| Fickle(log.add(x.0))),
        _ => all.sort_unstable_by(|x, y| log.add(x.0).cmp(&log.add(y.0 / 2))),
    }
    [(); 3].sort_by_key(|_| log.add(1));
    for x in all {
        log.add(x.0);
    }
    log.0
}

cases![types_with_parts, extremes, searches, sorts];
