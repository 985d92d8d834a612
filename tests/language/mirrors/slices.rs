//! Parts of slices and arrays, and the methods that change them.

use core::array;
use core::slice::GetDisjointMutError;

use cubecl::prelude::*;

use super::Log;
use super::clones::Heir;
use super::order::Fickle;

/// Changes each element so that its piece, and the order of the pieces, show.
#[cube]
fn mark(piece: &mut [u32], log: &mut Log) {
    log.slice(piece);
    piece.iter_mut().for_each(|word| *word ^= log.0);
}

#[cube]
fn copy(xs: &[u32]) -> [u32; 8] {
    array::from_fn(|index| xs[index])
}

#[cube]
fn what_iterators_have_left(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut words, size, mut log) = (copy(xs), 1 + b as usize % 4, Log(0));
    let slice = &mut words[..a as usize % 9];
    let mut chunks = slice.chunks_exact(size);
    chunks.next_back();
    log.slice(chunks.remainder());
    log.slice(slice.rchunks_exact(size).remainder());
    mark(slice.chunks_exact_mut(size).into_remainder(), &mut log);
    mark(slice.rchunks_exact_mut(size).into_remainder(), &mut log);
    let mut items = slice.iter();
    items.nth(size);
    items.next_back();
    log.slice(items.as_slice());
    let mut items = slice.iter_mut();
    items.nth_back(size);
    log.slice(items.as_slice());
    mark(items.into_slice(), &mut log);
    let mut items = words.into_iter();
    items.nth(size);
    mark(items.as_mut_slice(), &mut log);
    log.option(items.next_back());
    log.slice(items.as_slice());
    log.0
}

#[cube]
fn mutable_pieces(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut words, n, mut log) = (copy(xs), 1 + b as usize % 3, Log(0));
    let (slice, is_cut) = (&mut words[..a as usize % 9], |word: &u32| word % 3 == 0);
    slice.rchunks_mut(n).for_each(|piece| mark(piece, &mut log));
    slice.rchunks_exact_mut(n).for_each(|piece| mark(piece, &mut log));
    slice.split_mut(is_cut).for_each(|piece| mark(piece, &mut log));
    slice.rsplit_mut(is_cut).for_each(|piece| mark(piece, &mut log));
    slice.splitn_mut(n, is_cut).for_each(|piece| mark(piece, &mut log));
    slice.rsplitn_mut(n, is_cut).for_each(|piece| mark(piece, &mut log));
    slice.split_inclusive_mut(is_cut).for_each(|piece| mark(piece, &mut log));
    slice.chunk_by_mut(|a, b| a < b).for_each(|piece| mark(piece, &mut log));
    log.add(slice.split(is_cut).clone().count() as u32);
    log.add(slice.chunk_by(|a, b| a < b).clone().count() as u32);
    log.slice(&words);
    log.0
}

#[cube]
fn arrays_in_slices(a: u32, _: u32, xs: &[u32]) -> u32 {
    let (mut words, mut log) = (copy(xs), Log(0));
    let front = &xs[1..][..a as usize % 5];
    log.option(front.first_chunk().map(|&[x, y]| x ^ !y >> 1));
    log.option(front.last_chunk::<3>().map(|chunk| chunk.map(|x| x >> 1)[0]));
    log.option(front.as_array::<2>().map(|pair| pair[1]));
    log.option(front.split_first_chunk::<1>().map(|([x], rest)| x ^ rest.len() as u32));
    log.option(front.split_last_chunk::<2>().map(|(rest, [x, _])| x ^ rest.len() as u32));
    log.flag([1, 2].first_chunk::<3>().is_some_and(|chunk| chunk[2] == a));
    let slice = &mut words[2..][..a as usize % 5];
    slice.first_chunk_mut().map(|chunk| *chunk = [a, 1, 2]);
    slice.last_chunk_mut::<2>().map(|chunk| chunk.swap(0, 1));
    slice.as_mut_array::<1>().map(|chunk| mark(chunk, &mut log));
    slice.split_first_chunk_mut::<2>().map(|(chunk, rest)| chunk[1] ^= rest.len() as u32);
    slice.split_last_chunk_mut::<1>().map(|(rest, _)| mark(rest, &mut log));
    let [first, .., last] = words.each_mut();
    core::mem::swap(first, last);
    for word in words.each_ref() {
        log.add(*word);
    }
    log.0
}

#[cube]
fn ends_are_split_off(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut words, at, mut log) = (copy(xs), b as usize % 5, Log(0));
    let mut rest = &xs[..a as usize % 9];
    log.slice(rest.split_off(..at).unwrap_or(xs));
    log.option(rest.split_off_first().copied());
    log.slice(rest.split_off(at..).unwrap_or(xs));
    log.option(rest.split_off_last().copied());
    log.slice(rest.split_off(..=select(at == 4, usize::MAX, at)).unwrap_or(xs));
    log.slice(rest);
    let mut rest = &mut words[..a as usize % 9];
    rest.split_first_mut().map(|(first, others)| *first ^= others.len() as u32);
    rest.split_last_mut().map(|(last, others)| *last ^= others.len() as u32);
    rest.split_at_mut_checked(at).map(|(front, _)| mark(front, &mut log));
    if at <= rest.len() {
        // SAFETY: `at` is in bounds.
        unsafe {
            log.slice(rest.split_at_unchecked(at).0);
            mark(rest.split_at_mut_unchecked(at).1, &mut log);
        }
    }
    rest.split_off_mut(at..).map(|back| mark(back, &mut log));
    rest.split_off_first_mut().map(|first| *first = 1);
    rest.split_off_last_mut().map(|last| *last = 2);
    mark(rest, &mut log);
    log.slice(&words);
    log.0
}

#[cube]
fn elements_are_moved(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut words, mut log) = (copy(xs), Log(0));
    let (from, to, len) = (a as usize % 5, b as usize % 5, xs[0] as usize % 5);
    words.copy_within(from..from + len, to);
    words.copy_within(to..=to + 2, from);
    words.copy_within(..from, to);
    words.copy_within(..=1, to);
    words.copy_within(4 + to.., from);
    words.copy_within(.., 0);
    let (front, back) = words.split_at_mut(4);
    front[..len].swap_with_slice(&mut back[4 - len..]);
    words[..to].clone_from_slice(&xs[..to]);
    log.slice(&words);
    let mut heirs = [Heir(0), Heir(1)];
    heirs.clone_from_slice(&[Heir(a % 9), Heir(b % 9)]);
    log.0 ^ heirs[0].0 ^ heirs[1].0 << 8
}

#[cube]
fn disjoint_parts(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut words, mut log) = (copy(xs), Log(0));
    let [i, j, k, l] = [a, b, xs[0], xs[1]].map(|word| word as usize % 10);
    let indices = words.get_disjoint_mut([i, j, k]).map(|[x, y, z]| (*x, *y, *z) = (*y, *z, *x));
    let ranges = words.get_disjoint_mut([i..j, k..l]).map(|[x, _]| mark(x, &mut log));
    let inclusive = words.get_disjoint_mut([i..=j, k..=l]).map(|[_, y]| mark(y, &mut log));
    for outcome in [indices, ranges, inclusive] {
        log.option(
            outcome.err().map(|error| (error == GetDisjointMutError::IndexOutOfBounds) as u32),
        );
    }
    // SAFETY: the two are in different halves.
    let [x, y] = unsafe { words.get_disjoint_unchecked_mut([i % 4, 4 + j % 4]) };
    core::mem::swap(x, y);
    log.slice(&words);
    log.0
}

#[cube]
fn searches(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut log, mut calls, slice) = (Log(0), Log(0), &xs[..a as usize % 9]);
    let fickle = copy(xs).map(Fickle);
    let (whole, part) = (&fickle[..a as usize % 5], &fickle[5..][..b as usize % 3]);
    log.option(whole.strip_prefix(part).map(|rest| rest.len() as u32));
    log.option(whole.strip_suffix(part).map(|rest| rest.len() as u32));
    log.slice(slice.strip_prefix(&[xs[0]]).unwrap_or(xs));
    log.slice(slice.strip_suffix(&[xs[2]]).unwrap_or(xs));
    log.flag(slice.is_sorted_by(|&x, &y| calls.add(x) / 4 <= y));
    log.flag(slice.is_sorted_by_key(|&x| Fickle(calls.add(x))));
    let found = slice.binary_search_by_key(&Fickle(b), |&x| Fickle(calls.add(x)));
    log.result(found.map(|at| at as u32).map_err(|at| at as u32));
    log.0 ^ calls.0
}

#[cube]
fn selections(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (len, mut log, mut calls) = (1 + a as usize % 8, Log(0), Log(0));
    let (mut words, index) = (copy(xs), b as usize % len);
    let (before, nth, after) = match xs[0] % 3 {
        0 => words[..len].select_nth_unstable(index),
        1 => words[..len].select_nth_unstable_by(index, |x, y| calls.add(x % 4).cmp(&(y % 4))),
        _ => words[..len].select_nth_unstable_by_key(index, |&x| calls.add(x) % 4),
    };
    mark(before, &mut log);
    mark(after, &mut log);
    *nth ^= 1;
    log.slice(&words);
    log.0 ^ calls.0
}

cases![
    what_iterators_have_left,
    mutable_pieces,
    arrays_in_slices,
    ends_are_split_off,
    elements_are_moved,
    disjoint_parts,
    searches,
    selections,
];
