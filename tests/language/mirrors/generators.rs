//! `iter`'s functions, `fuse` and `cycle`, under random sequences of calls.

use core::{array, iter};

use cubecl::prelude::*;

use super::Log;
use super::clones::Heir;
use super::iterators::{Word, both_ways, chains, forward};
use super::spy::unfused;

#[cube]
impl Word for Heir {
    fn word(self) -> u32 {
        self.0
    }
}

chains! {
    |v, w, p, q, m, n, s, t|
    fused: both_ways(unfused(v, p).fuse());
    fused_by_position: both_ways(s.iter().map(|&x| p.add(x)).fuse().zip(t.iter().copied().fuse()));
    cycled: forward(s[..s.len() / 2].iter().copied().filter(|x| x % 4 != 0).cycle().take(9));
    cycled_clones: forward(iter::repeat_n(Heir(1), m).cycle().skip(n).take(7));
    repeated: both_ways(iter::repeat_n(Heir(v % 9), m).clone());
    generated: forward(iter::from_fn(|| (p.add(p.0 >> 3 ^ v) % 5 != 0).then_some(p.0)));
    repeated_with: forward(iter::repeat_with(|| p.add(p.0 >> 3 ^ v)).step_by(n).take(m));
    succeeded: forward(iter::successors(v.checked_sub(w), |&x| (p.add(x) > 9).then_some(x / 50)));
    at_most_one: both_ways(iter::chain(iter::empty(), iter::once_with(|| p.add(v))).chain(0..m as u32));
}

#[cube]
fn copies(a: u32, b: u32, _: &[u32]) -> u32 {
    let mut log = Log(0);
    for heir in array::repeat::<_, 3>(Heir(a % 100)) {
        log.add(heir.0);
    }
    let mut powers = iter::successors(Some(b), |x| x.checked_mul(3)).fuse();
    powers.next();
    log.option(powers.clone().nth(2));
    log.option(iter::repeat_with(|| a).clone().next());
    log.option(iter::once_with(|| b).clone().next());
    log.option(iter::from_fn(|| a.checked_sub(b)).clone().next());
    log.option((0..a % 3).cycle().clone().nth(b as usize % 8));
    log.0
}

mod clones {
    use super::copies;

    cases![copies];
}
