//! Seeded mixtures of all sizes, layouts and options.

use cubecl::ComputeClient;
use cubecl::DType::{BF16, F16, F32};
use cubecl::attention::Alignment::{End, Start};
use cubecl_std::testing::Rng;

use crate::case::{Case, Side};
use crate::check::{Trial, cards, clients};
use crate::functions::{Change, Pattern};
use crate::storage::Order::{Contiguous, Odd, Permuted, Projection, Transposed};

fn maybe<T>(rng: &mut Rng, one_in: usize, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.below(one_in) == 0).then(|| make(rng))
}

fn side(rng: &mut Rng, sequences: usize, sizes: &[usize], is_paged: bool) -> Side {
    let lengths =
        Vec::from_iter((0..sequences).map(|_| if rng.below(8) == 0 { 0 } else { rng.pick(sizes) }));
    let most = lengths.iter().max().unwrap() + rng.pick(&[0, 1, 9]);
    match if is_paged { 2 } else { rng.below(5) } {
        0 | 1 => Side::dense(rng.pick(sizes)),
        2 => Side::padded(most.max(1), &lengths),
        3 => Side::packed(&lengths, rng.pick(&[0, 3])),
        _ => {
            let rooms = Vec::from_iter(lengths.iter().map(|len| len + rng.pick(&[0, 5])));
            Side { lengths: Some(lengths), ..Side::packed(&rooms, 0) }
        }
    }
}

/// A case with at most this many products of elements in one of its matrix products.
fn mixture(seed: u64, sizes: &[usize], most: usize) -> Case {
    let rng = &mut Rng::new(seed);
    let dim = |rng: &mut Rng| match rng.below(3) {
        0 => 1 + rng.below(256),
        _ => rng.pick(&[8, 16, 24, 32, 64, 128]),
    };
    let (sequences, (heads, key_heads), page_size, dim, value_dim, queries, keys) = loop {
        let sequences = rng.pick(&[1, 2, 3]);
        let heads = rng.pick(&[(1, 1), (2, 2), (2, 1), (3, 1), (4, 2), (8, 1)]);
        let page_size = maybe(rng, 6, |rng| rng.pick(&[1, 3, 16, 40, 64]));
        let (own, other) = (dim(rng), maybe(rng, 3, dim));
        let queries = side(rng, sequences, sizes, false);
        let keys = side(rng, sequences, sizes, page_size.is_some());
        // Kernels work on whole tiles.
        let tokens = |side: &Side, index| side.span(index).len.next_multiple_of(32);
        let pairs: usize = (0..sequences).map(|it| tokens(&queries, it) * tokens(&keys, it)).sum();
        if (1..=most).contains(&(pairs * heads.0 * own.max(other.unwrap_or(0)).max(16))) {
            break (sequences, heads, page_size, own, other.unwrap_or(own), queries, keys);
        }
    };
    // Padding and other sequences can make a whole mask or bias far larger than the work.
    let is_huge = sequences * heads * queries.tokens * keys.tokens > 4_000_000;
    let axes =
        |rng: &mut Rng| [0, 1, 2, 3].map(|axis| rng.below(3) != 0 && !(is_huge && axis == 2));
    let orders = [Contiguous, Contiguous, Projection, Projection, Permuted, Transposed, Odd];
    let changes = [Change::SoftCap, Change::Alibi, Change::Hide, Change::Stamp];
    let patterns = [Pattern::Documents, Pattern::Sinks, Pattern::PerHead];
    Case {
        sequences,
        queries,
        keys,
        value_dim,
        page_size,
        orders: [(); 4].map(|()| rng.pick(&orders)),
        scale: maybe(rng, 4, |rng| rng.pick(&[0.0, -0.2, 0.05, 0.5])),
        is_causal: rng.below(3) == 0,
        window: maybe(rng, 3, |rng| (rng.pick(sizes), rng.pick(&[0, 1, 16, 100]))),
        alignment: rng.pick(&[End, End, Start]),
        mask: maybe(rng, 5, axes),
        bias: maybe(rng, 5, |rng| (rng.pick(&[F16, BF16, F32]), axes(rng))),
        dropout: maybe(rng, 4, |rng| rng.pick(&[0.1, 0.5, 0.9])),
        change: maybe(rng, 4, |rng| rng.pick(&changes)),
        pattern: maybe(rng, 4, |rng| rng.pick(&patterns)),
        is_deterministic: rng.below(3) == 0,
        seed,
        ..Case::new(rng.pick(&[F16, F16, BF16, BF16, F32]), [0, 0, dim]).heads(heads, key_heads)
    }
}

/// Checks the default plan of each pass, and for half of the cases a seeded one too.
fn check(case: &Case, client: &ComputeClient) {
    let rng = &mut Rng::new(!case.seed);
    Trial::new(case).check(std::slice::from_ref(client), |_, runs| {
        let mut chosen = Vec::new();
        for plans in runs.chunk_by(|a, b| a.0 == b.0) {
            chosen.push(plans[0]);
            chosen.extend(maybe(rng, 2, |rng| rng.pick(plans)));
        }
        chosen
    });
}

/// `CUBECL_TEST_CASES` multiplies the number of seeds, for a longer search.
fn seeds(part: u64, count: u64) -> impl Iterator<Item = u64> {
    let factor = std::env::var("CUBECL_TEST_CASES").map_or(1, |it| it.parse().unwrap());
    (0..count * factor).map(move |index| part * 1_000_000 + index)
}

fn small(part: u64) {
    let clients = clients();
    for (seed, client) in seeds(part, 12).zip(clients.iter().cycle()) {
        check(&mixture(seed, &[1, 2, 7, 15, 16, 17, 33, 63, 64, 65, 127, 129], 400_000), client);
    }
}

fn large(part: u64) {
    for client in cards("large mixtures") {
        for seed in seeds(part, 6) {
            let sizes = [1, 16, 100, 127, 128, 129, 255, 256, 257, 500, 1025, 2000];
            check(&mixture(seed, &sizes, 100_000_000), &client);
        }
    }
}

/// Parts, so that they run side by side.
macro_rules! parts {
    ($($name:ident: $check:ident($part:literal),)*) => {
        $(#[test]
        fn $name() {
            $check($part);
        })*
    };
}

parts! {
    small_first: small(0),
    small_second: small(1),
    small_third: small(2),
    large_first: large(3),
    large_second: large(4),
    large_third: large(5),
    large_fourth: large(6),
}
