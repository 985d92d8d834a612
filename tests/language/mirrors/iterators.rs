//! Random sequences of calls on chains of adaptors, whose sources record what reaches them.

use cubecl::prelude::*;

use super::Log;
use super::spy::{spy, unfused};

/// An item as one word.
#[cube]
pub trait Word {
    fn word(self) -> u32;
}

#[cube]
impl Word for u32 {
    fn word(self) -> u32 {
        self
    }
}

#[cube]
impl Word for usize {
    fn word(self) -> u32 {
        self as u32
    }
}

#[cube]
impl<A: Word, B: Word> Word for (A, B) {
    fn word(self) -> u32 {
        self.0.word().wrapping_mul(31).wrapping_add(self.1.word())
    }
}

#[cube]
fn step<I: Iterator<Item = T>, T: Word>(items: &mut I, choice: u32, log: &mut Log) {
    let item = match choice % 4 {
        0 | 1 => items.next(),
        2 => items.nth(choice as usize / 8 % 4),
        _ => I::find(items, |_| log.add(log.0 >> 3) % 3 == 0),
    };
    log.option(item.map(T::word));
    let (lower, upper) = I::size_hint(items);
    log.add(lower.min(99) as u32);
    log.option(upper.map(|upper| upper as u32));
}

#[cube]
fn finish<I: Iterator<Item = T>, T: Word>(items: I, choice: u32, log: &mut Log) {
    match choice % 4 {
        0 => log.option(Some(items.count() as u32)),
        1 => log.option(items.last().map(T::word)),
        2 => items.for_each(|item| log.option(Some(item.word()))),
        _ => {
            for item in items {
                log.add(item.word());
            }
        }
    }
}

/// Makes up to three calls and consumes the rest, as the bits of `script` say.
#[cube]
pub fn forward<I: Iterator<Item = T>, T: Word>(mut items: I, script: u32) -> u32 {
    let mut log = Log(script);
    for turn in 1..=script % 4 {
        step(&mut items, script >> (8 * turn), &mut log);
    }
    finish(items, script >> 2, &mut log);
    log.0
}

#[cube]
pub fn both_ways<I: DoubleEndedIterator<Item = T>, T: Word>(mut items: I, script: u32) -> u32 {
    let mut log = Log(script);
    for turn in 1..=script % 4 {
        let choice = script >> (8 * turn);
        let item = match choice % 8 {
            0 | 1 => items.next_back(),
            2 => items.nth_back(choice as usize / 8 % 4),
            3 => items.rfind(|_| log.add(log.0 >> 3) % 3 == 0),
            _ => {
                step(&mut items, choice, &mut log);
                None
            }
        };
        log.option(item.map(T::word));
    }
    if script & 48 == 0 {
        items.rfold((), |(), item| log.option(Some(item.word())));
    } else {
        finish(items, script >> 2, &mut log);
    }
    log.0
}

/// Each chain has two words and two logs for its sources, two small numbers, and some slices.
macro_rules! chains {
    (|$v:ident, $w:ident, $p:ident, $q:ident, $m:ident, $n:ident, $s:ident, $t:ident|
        $($name:ident: $driver:ident($items:expr);)*) => {
        $(
            #[cube]
            #[allow(unused_variables)]
            fn $name(a: u32, b: u32, xs: &[u32]) -> u32 {
                let ($v, $w, $p, $q) = (xs[0], xs[1], &mut Log(0), &mut Log(0));
                let ($m, $n) = (a as usize % 5, 1 + b as usize % 3);
                let ($s, $t) = (&xs[..$v as usize % 9], &xs[$w as usize % 9..]);
                let items = $driver($items, xs[2]);
                items ^ $p.0 ^ $q.0.rotate_left(7)
            }
        )*

        cases![$($name),*];
    };
}

pub(super) use chains;

chains! {
    |v, w, p, q, m, n, s, t|
    mapped: both_ways(unfused(v, p).map(|x| x + 1).inspect(|&x| q.flag(x > 3)));
    borrowed: both_ways(unfused(v, p).by_ref().rev());
    reversed: both_ways(unfused(v, p).rev());
    numbered: both_ways(spy(v, p).enumerate());
    filtered: both_ways(unfused(v, p).filter(|&x| q.add(x) % 3 != 0));
    filter_mapped: both_ways(unfused(v, p).filter_map(|x| q.add(x).checked_sub(2)));
    skipped_while: forward(unfused(v, p).skip_while(|&x| q.add(x) < m as u32));
    taken_while: forward(unfused(v, p).take_while(|&x| q.add(x) < 7).scan(0, |sum, x| {
        *sum += x;
        (*sum != 3).then_some(*sum)
    }));
    skipped: both_ways(spy(v, p).skip(m));
    taken: both_ways(spy(v, p).take(m + n));
    stepped: both_ways(spy(v, p).step_by(n));
    counted_with_gaps: forward(unfused(v, p).skip(m).step_by(n).take(4));
    chained: both_ways(unfused(v, p).chain(unfused(w, q)));
    chained_parts: both_ways(spy(v, p).skip(m).enumerate().chain(spy(w, q).take(n + 2).enumerate().rev()));
    zipped: both_ways(spy(v, p).zip(spy(w, q)));
    flattened: forward(unfused(v, p).flat_map(|x| (0..q.add(x) % 4).map_while(|y| (y != 1).then_some(y))));
    flattened_spies: forward([unfused(v, p), unfused(w, q)].into_iter().flatten());
    flattened_options: forward(s.iter().map_while(|&x| (p.add(x) % 4 != 0).then_some(x.checked_sub(w))).flatten());
    flattened_arrays: forward(s.iter().flat_map(|&x| [p.add(x), 1]).zip(t.iter().map(|&x| q.add(x))));
    peeked: forward({
        let mut items = unfused(v, p).peekable();
        q.option(items.next_if(|&x| x < m as u32 % 2));
        items
    });
    zipped_by_position: both_ways(s.iter().map(|&x| p.add(x)).zip(t.iter().map(|&x| q.add(x))));
    zipped_with_skips: both_ways(s.iter().map(|&x| p.add(x)).skip(m).zip(t.iter().map(|&x| q.add(x)).zip(0..6u32)));
    zipped_in_reverse: both_ways(s.iter().map(|&x| p.add(x)).zip(t.iter().map(|&x| q.add(x)).rev()));
    zipped_with_an_array: both_ways([v, w, 3].into_iter().map(|x| p.add(x)).zip(t.iter().copied()));
    zipped_without_a_count: forward((0..).map(|x| p.add(x)).zip(t.iter().copied().step_by(n)));
    skipped_and_taken: both_ways(s.iter().map(|&x| p.add(x)).skip(m).take(n));
    pure_chain: both_ways(s.iter().copied().enumerate().skip(m).chain((0..9).step_by(n).zip(t.iter().copied()).take(4)));
}
