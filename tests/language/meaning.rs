//! Valid Rust that the front end could translate into something else.

#![allow(clippy::all)]

use core::ops::{Add, AddAssign, Mul, Neg};

use cubecl::prelude::*;

#[cube]
pub fn literals_take_the_type_of_their_cast(a: u32, _: u32, _: &[u32]) -> u32 {
    let wide = 3_000_000_000 as u32 ^ (!0 as u8) as u32 ^ (-1 as i8) as u32 ^ (2.9 as u32);
    wide ^ (16_777_217 as f32) as u32 ^ (1 << (a % 8)) as u8 as u32
}

macro_rules! with_hidden_names {
    ($name:ident, $x:ident, $label:lifetime) => {
        #[cube]
        pub fn $name(a: u32, b: u32, _: &[u32]) -> u32 {
            let $x = a;
            let x = b.rotate_left(1);
            let mut turns = 0;
            $label: for _ in 0..3 {
                'again: for _ in 0..3 {
                    turns += 1;
                    if $x % 2 == 0 {
                        continue $label;
                    }
                    if x % 3 == 0 {
                        continue 'again;
                    }
                    turns += 10;
                }
            }
            (move || $x ^ x)() ^ turns
        }
    };
}

with_hidden_names!(hygiene_keeps_names_apart, x, 'again);

macro_rules! tripled {
    ($name:ident, $a:ident, $value:expr) => {
        #[cube]
        pub fn $name($a: u32, _: u32, _: &[u32]) -> u32 {
            assert!($value * 0 == 0);
            $value * 3
        }
    };
}

tripled!(invisible_groups_keep_their_precedence, a, a % 100 + 1);

#[cube]
fn read(x: &u32) -> u32 {
    *x
}

#[cube]
fn bump(x: &mut u32) -> u32 {
    *x = x.wrapping_add(1);
    *x
}

#[cube]
pub fn deref_coercion_happens_at_once(mut a: u32, b: u32, _: &[u32]) -> u32 {
    let mut inner = &b;
    let kept: &u32 = &inner;
    let seven = 7;
    inner = &seven;
    let mut reference = &mut a;
    bump(&mut reference);
    *kept ^ inner ^ read(&&&a).rotate_left(9)
}

#[cube]
pub fn receivers_are_read_before_arguments(mut a: u32, _: u32, _: &[u32]) -> u32 {
    let sum = a.wrapping_add(bump(&mut a));
    let equal = a == bump(&mut a);
    let mut cells = [0; 3];
    let mut cursor = 0;
    cells[bump(&mut cursor) as usize] += bump(&mut cursor);
    sum ^ equal as u32 ^ cells[2] << 4
}

#[cube]
pub fn references_chosen_at_run_time(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut left, mut right, mut table) = (1u32, 2, [3, 4, 5]);
    for &x in xs {
        let target = match x % 4 {
            0 => &mut left,
            1 => &mut right,
            _ => &mut table[(x ^ a) as usize % 3],
        };
        *target = target.wrapping_mul(31) ^ x;
    }
    let source: &[u32] = if b % 2 == 0 { &table } else { &xs[2..] };
    left ^ right.rotate_left(8) ^ source[source.len() - 1] ^ source[1]
}

#[cube]
pub fn buffers_swap_roles(a: u32, _: u32, xs: &[u32]) -> u32 {
    let (mut first, mut second) = ([0u32; 8], [0u32; 8]);
    first.copy_from_slice(xs);
    let (mut from, mut to) = (&mut first, &mut second);
    for _ in 0..a % 4 {
        for i in 0..8 {
            to[i] = from[i] ^ from[(i + 1) % 8] >> 1;
        }
        core::mem::swap(&mut from, &mut to);
    }
    from[3] ^ first[5].rotate_left(3)
}

#[cube]
pub fn long_arrays_change_form_in_loops(a: u32, b: u32, xs: &[u32]) -> u32 {
    let mut slots = [None; 40];
    let mut grid = [[0u8; 3]; 35];
    for (i, &x) in xs.iter().enumerate() {
        let before = grid;
        slots[x as usize % 40] = Some((i as u32, x));
        grid[x as usize % 35][i % 3] = x as u8;
        if x % 5 == 0 {
            grid = before;
        }
    }
    let (i, x) = slots[(a % 40) as usize].or(slots[xs[0] as usize % 40]).unwrap();
    i ^ x ^ u32::from(grid[xs[b as usize % 8] as usize % 35][b as usize % 8 % 3])
}

const SQUARES: [u16; 20] = {
    let (mut table, mut i) = ([0; 20], 0);
    while i < 20 {
        table[i] = (i * i) as u16;
        i += 1;
    }
    table
};
const PAIRS: &[(u8, bool)] = &[(1, true), (5, false), (9, true)];
const ORIGIN: (u32, bool) = (0, true);

#[cube]
pub fn constants_of_every_shape(a: u32, b: u32, _: &[u32]) -> u32 {
    const LOW: i32 = -3;
    let (small, flag) = PAIRS[a as usize % PAIRS.len()];
    let class = match ((b % 9) as i32 - 5, (b % 2, flag)) {
        (LOW..=-1, _) => 1,
        (i32::MIN..LOW, ORIGIN) => 2,
        (2.., _) => 3,
        _ => const { 2 + 2 },
    };
    u32::from(SQUARES[b as usize % 20]) + u32::from(small) * 1000 + class * 10_000
}

#[cube]
pub fn slice_and_or_patterns(a: u32, b: u32, xs: &[u32]) -> u32 {
    let head = match &xs[..a as usize % 5] {
        [] => 1,
        [only] => *only,
        [x, .., y] | [_, x, .., y] if x > y => x - y,
        [first, rest @ ..] => first ^ rest[rest.len() - 1] ^ rest.len() as u32,
    };
    let (Ok(n) | Err(n)) = if b % 2 == 0 { Ok(a) } else { Err(b) };
    let [_, middle @ .., _] = [a, b, 3, 4];
    let (mut p, mut q, mut r) = (0, 0, [0; 2]);
    p += q;
    [q, p] = [p, middle[0]];
    (r[1], .., r[0]) = (q + 1, 9, 9, 2);
    head ^ n ^ p ^ r[0] ^ r[1] << 3
}

#[cube]
fn counter(step: u32) -> impl FnMut() -> u32 {
    let mut count = 0u32;
    move || {
        count = count.wrapping_add(step);
        count
    }
}

#[cube]
fn evens(xs: &[u32]) -> impl Iterator<Item = u32> {
    xs.iter().copied().filter(|x| x % 2 == 0)
}

#[cube]
fn total<I: IntoIterator<Item = u32>>(items: I) -> u32
where
    I::IntoIter: Iterator,
{
    let mut sum = 0u32;
    for item in items {
        sum = sum.wrapping_add(item);
    }
    sum
}

#[cube]
pub fn closures_and_iterators_are_returned(a: u32, _: u32, xs: &[u32]) -> u32 {
    let mut next = counter(a);
    let mut hash = 0;
    for x in evens(xs) {
        hash ^= x ^ next();
    }
    hash ^ next()
        ^ total(evens(xs))
        ^ total([a, 1])
        ^ xs.first().copied().map(Some).map_or(0, Option::unwrap)
}

#[cube]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Pair<T> {
    high: T,
    low: T,
}

#[cube]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { high: self.high + other.high, low: self.low + other.low }
    }
}

#[cube]
impl AddAssign<i32> for Pair<i32> {
    fn add_assign(&mut self, other: i32) {
        self.low += other;
    }
}

#[cube]
impl Mul<Pair<i32>> for i32 {
    type Output = Pair<i32>;

    fn mul(self, pair: Pair<i32>) -> Pair<i32> {
        Pair { high: self * pair.high, low: self * pair.low }
    }
}

#[cube]
impl Neg for &Pair<i32> {
    type Output = Pair<i32>;

    fn neg(self) -> Pair<i32> {
        -1 * *self
    }
}

#[cube]
impl From<u32> for Pair<i32> {
    fn from(word: u32) -> Self {
        Self { high: (word >> 30) as i32, low: (word % 3) as i32 }
    }
}

#[cube]
#[derive(Clone, Default, PartialEq, PartialOrd)]
enum Level {
    #[default]
    Off,
    Dim(u8),
    Bright {
        red: f32,
    },
}

#[cube]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Backward {
    Last = 5,
    First = -2,
}

#[cube]
pub fn std_traits_on_own_types(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut p, q): (Pair<i32>, _) = (a.into(), Pair::from(b));
    p += 1;
    let r = (2 * p + -&q + Pair::default()).max(q);
    let level = |x: u32| match x % 4 {
        0 => Default::default(),
        1 => Level::Dim((x >> 31) as u8),
        _ => Level::Bright { red: f32::from_bits(x | 1 << 29) },
    };
    let end = |x: u32| if x % 2 == 0 { Backward::Last } else { Backward::First };
    let flags =
        [p == q, p < q, level(a).clone() == level(b), level(a) <= level(b), end(a) < end(b)];
    flags
        .iter()
        .fold((r.high * 16 + r.low + end(a) as i32) as u32, |bits, &flag| bits << 1 | flag as u32)
}

#[cube]
struct Collatz(u32);

#[cube]
impl Iterator for Collatz {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 = if self.0 % 2 == 0 { self.0 / 2 } else { 3 * self.0 + 1 };
        (self.0 > 1).then_some(self.0)
    }
}

#[cube]
pub fn own_iterators_have_the_adaptors(a: u32, b: u32, _: &[u32]) -> u32 {
    Collatz(a % 100).skip(1).step_by(2).zip(b % 7..).map(|(x, i)| x * i).max().unwrap_or(0)
}

#[cube]
fn halved(x: u32) -> Result<u32, u8> {
    if x % 2 == 1 { Err(x as u8) } else { Ok(x / 2) }
}

#[cube]
fn quartered(x: u32) -> Result<u32, u8> {
    halved(halved(x)?)
}

#[cube]
pub fn results_and_question_marks(a: u32, b: u32, _: &[u32]) -> u32 {
    quartered(a).unwrap_or_else(u32::from) ^ u16::try_from(b >> (a % 32)).map_or(7, u32::from)
}

#[cube]
fn fibonacci(#[comptime] n: u32, first: u32) -> u32 {
    if n < 2 { first } else { fibonacci(n - 1, first).wrapping_add(fibonacci(n - 2, first)) }
}

#[cube]
#[rustfmt::skip]
pub fn deep_nests_and_bounded_recursion(a: u32, b: u32, _: &[u32]) -> u32 {
    let mut hash = fibonacci(8, b);
    let bits = |bit: u32| 0..1 + (a >> bit & 1);
    for i in bits(0) { for j in bits(1) { for k in bits(2) { for l in bits(3) {
    for m in bits(4) { for n in bits(5) { for o in bits(6) { for p in bits(7) {
    for q in bits(8) { for r in bits(9) { for s in 0..1 { for t in 0..1 { for u in 0..1 {
    for v in 0..1 { for w in 0..1 { for x in 0..1 { for y in 0..1 { for z in 0..1 {
        hash = hash.rotate_left(1) ^ (i + j + k + l + m + n + o + p + q + r + s + t + u + v + w + x + y + z);
    }}}}}}}}}}}}}}}}}}
    hash
}

cases![
    literals_take_the_type_of_their_cast,
    hygiene_keeps_names_apart,
    invisible_groups_keep_their_precedence,
    deref_coercion_happens_at_once,
    receivers_are_read_before_arguments,
    references_chosen_at_run_time,
    buffers_swap_roles,
    long_arrays_change_form_in_loops,
    constants_of_every_shape,
    slice_and_or_patterns,
    closures_and_iterators_are_returned,
    std_traits_on_own_types,
    own_iterators_have_the_adaptors,
    results_and_question_marks,
    deep_nests_and_bounded_recursion,
];
