//! What is cloned, and how often.

use cubecl::prelude::*;

use super::Log;

/// Counts the clones between it and its original.
#[cube]
pub struct Heir(pub u32);

#[cube]
impl Clone for Heir {
    fn clone(&self) -> Self {
        Heir(self.0 + 1)
    }
}

/// Only takes a reference, so that a missing mirror is an error.
#[cube]
fn twin<T: Clone>(value: &T) -> T {
    T::clone(value)
}

#[cube]
fn parts_are_cloned(a: u32, b: u32, _: &[u32]) -> u32 {
    let (x, mut log) = (a % 100, Log(0));
    let result = if b % 2 == 0 { Ok(Heir(x)) } else { Err(Heir(200)) };
    log.add(twin(&result).unwrap_or_else(|error| error).0);
    log.add(twin(&(0, 1, 2, 3, 4, 5, 6, Heir(x))).7.0);
    log.add(twin(&(Heir(1)..Heir(x))).end.0);
    log.add(twin(&(Heir(x)..=Heir(2))).start().0);
    log.add(twin(&(Heir(x)..)).start.0 + twin(&(..Heir(x))).end.0 + twin(&(..=Heir(x))).end.0);
    let mut heirs = [Heir(0), Heir(0), Heir(0)];
    heirs[..b as usize % 4].fill(Heir(x));
    let mut rest = heirs.into_iter();
    rest.next();
    for heir in twin(&rest).chain(rest).chain(twin(&core::iter::repeat(Heir(x))).take(2)) {
        log.add(heir.0);
    }
    log.0
}

#[cube]
fn iterators_go_on_separately(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, mut turn) = (Log(0), a);
    let numbered = xs.chunks(3).flatten().cloned().map(move |x| {
        turn = turn.wrapping_add(1);
        x ^ turn
    });
    let pairs = xs.windows(2).rev().filter(|pair| pair[0] > b).skip(1).enumerate();
    let mut items = numbered.zip(pairs).map(|(x, (index, pair))| x ^ pair[index % 2]).peekable();
    log.option(items.peek().copied());
    log.option(twin(&items).nth(1));
    log.option(items.last());
    log.0
}

cases![parts_are_cloned, iterators_go_on_separately];
