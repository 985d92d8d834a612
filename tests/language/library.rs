//! Std's methods, against std's own.

#![allow(clippy::all)]

use cubecl::prelude::*;

/// Mixes values of any kind into one word.
#[cube]
struct Digest(u32);

#[cube]
impl Digest {
    fn add<T: Element>(&mut self, value: T) {
        self.0 = (self.0 ^ u32::cast_from(value)).wrapping_mul(0x0101_0107).rotate_left(5);
    }

    fn option<T: Element>(&mut self, value: Option<T>) {
        self.add(value.is_some());
        self.add(value.unwrap_or_default());
    }

    fn flagged<T: Element>(&mut self, (value, flag): (T, bool)) {
        self.add(value);
        self.add(flag);
    }

    fn all(&mut self, items: impl Iterator<Item = u32>) {
        self.add(9999);
        items.for_each(|item| self.add(item));
    }
}

macro_rules! integer_methods {
    ($($name:ident $ty:ident |$x:ident, $y:ident, $d:ident| $own:block)*) => {$(
        #[cube]
        pub fn $name(a: u32, b: u32, _: &[u32]) -> u32 {
            let ($x, $y, count, mut $d) = (a as $ty, b as $ty, b % 40, Digest(0));
            $d.flagged($x.overflowing_add($y));
            $d.flagged($x.overflowing_sub($y));
            $d.flagged($x.overflowing_mul($y));
            $d.flagged($x.overflowing_neg());
            $d.flagged($x.overflowing_pow(count % 5));
            $d.option($x.checked_div($y));
            $d.option($x.checked_rem($y));
            $d.option($x.checked_shl(count));
            $d.option($x.checked_shr(count));
            $d.option($x.checked_ilog2());
            $d.option(u8::try_from($x).ok());
            $d.add($x.saturating_add($y) ^ $x.saturating_sub($y).rotate_left(count));
            $d.add($x.saturating_mul($y) ^ $x.saturating_pow(count % 4).rotate_right(count));
            $d.add($x.wrapping_div($y | 1) ^ $x.wrapping_rem($y | 1) ^ $x.wrapping_pow(count));
            $d.add($x.swap_bytes() ^ $x.reverse_bits() ^ $x.midpoint($y) ^ $x.clamp(3, 100));
            $d.add($x.count_zeros() + 64 * $x.leading_ones() + 4096 * $x.trailing_ones());
            $d.add($x.abs_diff($y));
            $d.add($x.max(1).ilog10() + 16 * $x.max(1).ilog(3));
            $d.add($x.max(0).isqrt());
            $d.add($x.cmp(&$y) as i32);
            $d.add($ty::from_be_bytes($x.to_le_bytes()));
            $own;
            $d.0
        }
    )*};
}

macro_rules! both_signs {
    ($($signed_name:ident $signed:ident $unsigned_name:ident $unsigned:ident,)*) => {$(
        integer_methods! {
            $signed_name $signed |x, y, d| {
                d.option(x.checked_abs());
                d.add(x.signum() ^ x.saturating_abs() ^ x.saturating_neg() ^ x.wrapping_abs());
                d.add((x | 1).div_euclid(y | 1) ^ (x | 1).rem_euclid(y | 1));
                d.add(x.unsigned_abs());
                d.add(x.is_positive() != y.is_negative());
            }
            $unsigned_name $unsigned |x, y, d| {
                d.option(x.checked_next_power_of_two());
                d.option(x.checked_add_signed(y.cast_signed()));
                d.add(x.saturating_add_signed(y.cast_signed()) ^ x.div_ceil(y | 1));
                d.add(x.is_multiple_of(y % 4) != x.is_power_of_two());
            }
        }
    )*};
}

both_signs!(methods_of_i8 i8 methods_of_u8 u8, methods_of_i32 i32 methods_of_u32 u32,);

#[cube]
pub fn exact_float_methods(a: u32, b: u32, _: &[u32]) -> u32 {
    let (x, y, mut d) = (f32::from_bits(a), f32::from_bits(b), Digest(0));
    d.add(x.is_sign_negative());
    d.add(x.is_subnormal());
    d.add(x.total_cmp(&y) as i32);
    let (small, divisor) = ((a % 64) as f32 * 0.25 - 8.0, [2.0, -4.0, 0.5][b as usize % 3]);
    d.option(small.partial_cmp(&divisor).map(|order| order.reverse() as i32));
    d.add((small.rem_euclid(divisor) * 4.0 + small.div_euclid(divisor) * 64.0) as i32);
    d.add((small.midpoint(divisor) * 8.0 + divisor.powi(b as i32 % 3) * 1024.0) as i32);
    d.add(divisor.next_up().to_bits() ^ divisor.next_down().to_bits());
    d.add(f16::from_f32(small).to_bits());
    d.add((bf16::from_f32(small) * bf16::from_f32(divisor)).to_f32().abs().to_bits());
    d.0
}

#[cube]
pub fn option_methods(a: u32, b: u32, _: &[u32]) -> u32 {
    let (mut x, y, mut d) = ((a % 3 > 0).then_some(a), (b % 3 > 0).then(|| b), Digest(0));
    d.option(x.and(y).or(x.xor(y)));
    d.option(x.filter(|x| x % 2 == 0).or_else(|| y.and_then(|y| y.checked_sub(9))));
    d.option(x.zip(y).map(|(x, y)| x ^ y).max(y));
    d.add(
        x.is_some_and(|x| x > b) as u32 + 2 * y.is_none_or(|y| y > a) as u32 + 4 * (x == y) as u32,
    );
    d.add(x.ok_or(5).map_err(|error| error + 1).map_or(0, |x| x >> 1));
    d.option(x.take());
    *x.get_or_insert(4) += 1;
    d.option(x.replace(b));
    d.all(x.into_iter().chain(y.iter().copied()));
    d.0
}

#[cube]
pub fn range_iterators(a: u32, b: u32, _: &[u32]) -> u32 {
    let (low, high, step, mut d) = (a as i8, b as i8, 1 + (a >> 8) as usize % 300, Digest(0));
    d.all((low..high).step_by(step).map(|i| i as u32));
    d.all((low..=high).rev().step_by(step).map(|i| i as u32));
    d.all((low..high).step_by(step).rev().map(|i| i as u32));
    d.all((a as u8..=b as u8).skip(step).take(3).map(u32::from));
    d.all((a..u32::MAX).step_by(0x4000_0001));
    d.option((low..high).nth_back(step));
    d.add((low..high).len() + (low..=high).len() * 1000);
    d.add((low..high).contains(&3) as u32 + 2 * (low..=high).is_empty() as u32);
    d.0
}

#[cube]
pub fn iterator_adaptors(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (items, n, mut d) = (|| xs.iter().copied(), a as usize % 10, Digest(0));
    d.all(items().take_while(|&x| x > a).chain(items().skip_while(|&x| x > b)));
    d.all(items().enumerate().skip(n).rev().map(|(i, x)| i as u32 ^ x));
    d.all(items().take(n).zip(items().step_by(2)).rev().map(|(x, y)| x ^ y >> 1));
    d.all(items().filter_map(|x| x.checked_sub(a)).rev().flat_map(|x| 0..x % 3));
    d.all(items().scan(b, |state, x| {
        *state ^= x;
        (x % 7 > 0).then_some(*state)
    }));
    d.all(items().map(|x| x.checked_sub(b)).flatten().map_while(|x| x.checked_add(a)));
    d.all(
        (b % 5..a % 9).zip(items().rev().zip(xs[n.min(8)..].iter())).map(|(i, (x, y))| i ^ x ^ y),
    );
    d.all(core::iter::once(a).chain(core::iter::repeat(b).take(n % 3)));
    d.0
}

#[cube]
pub fn iterator_consumers(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (items, mut d) = (|| xs[..a as usize % 9].iter().map(|x| x % 5), Digest(0));
    d.option(items().enumerate().max_by_key(|&(_, x)| x).map(|(i, _)| i));
    d.option(items().enumerate().min_by(|a, b| a.1.cmp(&b.1)).map(|(i, _)| i));
    d.option(items().min());
    d.option(items().last());
    d.option(items().rposition(|x| x == b % 5));
    d.option(items().reduce(|total, x| total * 5 + x));
    d.add(items().map(|x| x + 1).product::<u32>());
    d.add(items().map(|x| x as f32).sum::<f32>());
    let mut rest = items();
    d.option(rest.by_ref().find(|&x| x == b % 5));
    d.add(rest.len());
    d.option(rest.next_back());
    d.0
}

#[cube]
pub fn slice_methods(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (n, size, mut d) = (a as usize % 9, 1 + b as usize % 4, Digest(0));
    let front = &xs[..n];
    d.all(front.chunks(size).map(|chunk| chunk[chunk.len() - 1]));
    d.all(front.chunks_exact(size).rev().map(|chunk| chunk[0]));
    d.all(front.windows(size).map(|window| window[0] ^ window[size - 1]));
    d.option(front.split_last().map(|(last, rest)| last ^ rest.len() as u32));
    d.option(xs.get(n..=size).and_then(|part| part.first()).copied());
    d.add(
        xs.starts_with(front) as u32
            + 2 * xs.ends_with(front) as u32
            + 4 * front.contains(&xs[3]) as u32,
    );
    d.add(front == &xs[..size]);
    d.0
}

#[cube]
pub fn slices_are_rearranged(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut values, mut d) = (core::array::from_fn::<_, 8, _>(|i| xs[i] % 16), Digest(0));
    values.rotate_left(a as usize % 9);
    values[b as usize % 8..].reverse();
    for pair in values.chunks_exact_mut(2) {
        pair[0] ^= pair[1] & 1;
    }
    d.all(values.map(|x| x + 1).into_iter());
    values.sort_by_key(|x| x % 4);
    d.all(values.into_iter());
    values.sort_unstable();
    d.add(values.is_sorted());
    d.add(values.binary_search(&(a % 16)).is_ok());
    d.add(values.partition_point(|&x| x < b % 16));
    let (low, high) = values.split_at_mut(3);
    low.fill(core::mem::take(&mut high[0]));
    d.all(values.iter().cloned());
    d.0
}

#[cube]
#[derive(Clone, Copy)]
struct Pair(u32, u32);

#[cube]
impl core::iter::Sum for Pair {
    fn sum<I: Iterator<Item = Self>>(pairs: I) -> Self {
        pairs.fold(Pair(0, 0), |sum, it| Pair(sum.0.wrapping_add(it.0), sum.1 ^ it.1))
    }
}

#[cube]
impl<'a> core::iter::Product<&'a u32> for Pair {
    fn product<I: Iterator<Item = &'a u32>>(factors: I) -> Self {
        factors.fold(Pair(1, 0), |product, &it| Pair(product.0.wrapping_mul(it | 1), product.1 + 1))
    }
}

#[cube]
fn totals_of_a_users_type(a: u32, b: u32, xs: &[u32]) -> u32 {
    let sum: Pair = xs.iter().map(|&x| Pair(x, x.rotate_left(a % 32))).sum();
    let product = xs[..b as usize % 8].iter().product::<Pair>();
    sum.0 ^ sum.1 ^ product.0.wrapping_add(product.1)
}

#[cube]
fn peeking_and_arrays_from_slices(a: u32, b: u32, xs: &[u32]) -> u32 {
    let (mut d, mut items) = (Digest(0), xs[a as usize % 9..].iter().map(|x| x % 4).peekable());
    while let Some(item) = items.next() {
        d.option(items.peek().copied());
        d.option(items.next_if(|&next| next > item));
        d.option(items.next_if_eq(&(b % 4)));
        if let Some(next) = items.peek_mut() {
            *next += 1;
        }
    }
    let pair: Result<[u32; 2], _> = xs[1..][..b as usize % 3].try_into();
    d.option(pair.ok().map(|[x, y]| x ^ y));
    let [x, y, z]: [u32; 3] = xs[2..5].try_into().unwrap();
    d.0 ^ x ^ (y >> 1) ^ (z >> 2)
}

#[cube]
fn shaped<F: Float>(x: Line<F>, bound: F) -> Line<F> {
    let bent = select_many(x.less_than(3.0), x.max(1.0).mul_add(2.0, x), 0.5).min(bound);
    bent.clamp(0.75, Line::new(bound + F::ONE)).copysign(-1.0)
}

#[cube]
fn line_methods_take_scalars(a: u32, b: u32, xs: &[u32]) -> u32 {
    let words = Line::from([xs[0], xs[1], xs[2], a]);
    let floats = shaped((words % 8).cast::<f32>(), (b % 8) as f32);
    let mut d = Digest(0);
    d.all(floats.iter().map(|lane| lane.to_bits()));
    d.all(select_many(words.greater_equal(b), 7, words.min(0xffff_0000)).iter().copied());
    d.0
}

cases![
    totals_of_a_users_type,
    peeking_and_arrays_from_slices,
    line_methods_take_scalars,
    methods_of_i8,
    methods_of_u8,
    methods_of_i32,
    methods_of_u32,
    exact_float_methods,
    option_methods,
    range_iterators,
    iterator_adaptors,
    iterator_consumers,
    slice_methods,
    slices_are_rearranged,
];
