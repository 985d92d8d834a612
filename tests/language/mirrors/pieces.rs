//! The iterators over pieces of a slice, under random sequences of calls.

use cubecl::prelude::*;

use super::Log;
use super::iterators::{Word, both_ways, chains, forward};

#[cube]
impl Word for &[u32] {
    fn word(self) -> u32 {
        let mut log = Log(0);
        log.slice(self);
        log.0
    }
}

#[cube]
impl Word for &[u32; 3] {
    fn word(self) -> u32 {
        let [a, b, c] = *self;
        a ^ b.rotate_left(1) ^ c.rotate_left(2)
    }
}

chains! {
    |v, w, p, q, m, n, s, t|
    chunks_from_the_back: both_ways(s.rchunks(n).clone());
    exact_chunks_from_the_back: both_ways(s.rchunks_exact(n));
    windows_as_arrays: both_ways(s.array_windows::<3>());
    split: both_ways(t.split(|&x| p.add(x) % 3 == 0));
    split_from_the_back: both_ways(t.rsplit(|&x| p.add(x) % 3 == 0));
    split_inclusive: both_ways(t.split_inclusive(|&x| p.add(x) % 3 == 0));
    split_n_times: forward(t.splitn(m, |&x| p.add(x) % 3 == 0));
    split_n_times_from_the_back: forward(t.rsplitn(m, |&x| p.add(x) % 3 == 0));
    runs: both_ways(t.chunk_by(|&x, &y| p.add(x) < q.add(y)));
}
