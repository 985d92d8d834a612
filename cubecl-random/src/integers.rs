//! The distributions that need no float arithmetic: bits, integer ranges and Bernoulli.

use cubecl::Result;
use cubecl::prelude::*;

use crate::fill::{Sampler, allocate, fill, require};
use crate::{Generator, Philox};

/// A block as four `u32` or two `u64`.
#[cube]
fn words<W: Int>(philox: Philox, block: usize) -> Line<W> {
    philox.bits(block).reinterpret()
}

fn require_int(dtype: DType) -> Result<()> {
    require(dtype.is_int(), "dtype", format_args!("{dtype} is not an integer type"))
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Bits {
    #[comptime]
    is_wide: bool,
}

#[cube]
impl Sampler for Bits {
    fn per_block(&self) -> usize {
        if self.is_wide { 2 } else { 4 }
    }

    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T> {
        if self.is_wide { philox.wide_bits(block).cast() } else { philox.bits(block).cast() }
    }
}

/// A new tensor of integers whose every bit is random.
pub fn random_bits(
    client: &ComputeClient,
    generator: &mut Generator,
    dtype: DType,
    shape: &[usize],
) -> Result<TensorHandle> {
    allocate(client, dtype, shape, |output| random_bits_into(client, generator, output))
}

/// [`random_bits`] into a tensor of any layout.
pub fn random_bits_into(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
) -> Result<()> {
    require_int(output.dtype())?;
    fill(client, generator, output, Bits { is_wide: output.dtype().size() == 8 })
}

/// Lemire's method: the upper half of `word * span`, unless the lower half is under the threshold.
/// `W` is the type of a word, and `U` the unsigned type in which the result is added up.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Integers<W: Int, U: Int> {
    low: U,
    /// 0 stands for all words.
    span: W,
    threshold: W,
}

impl<W: Int, U: Int> Integers<W, U> {
    fn new(low: i128, span: u128) -> Self {
        let threshold = (1 << (8 * size_of::<W>())) % span;
        let [span, threshold] = [span, threshold].map(|value| W::cast_from(value as u64));
        Self { low: U::cast_from(low as u64), span, threshold }
    }
}

#[cube]
impl<W: Int, U: Int> Sampler for Integers<W, U> {
    fn per_block(&self) -> usize {
        16 / size_of::<W>()
    }

    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T> {
        let (span, threshold) = (Line::new(self.span), Line::new(self.threshold));
        let is_rejected = |words: Line<W>| words.wrapping_mul(span).less_than(threshold);
        let (mut chosen, mut draw) = (words::<W>(philox, block), 0);
        while is_rejected(chosen).any() {
            draw += 1;
            chosen = select_many(is_rejected(chosen), words(philox.draw(draw), block), chosen);
        }
        let steps = if self.span == W::ZERO { chosen } else { chosen.mul_high(span) };
        steps.cast::<U>().wrapping_add(Line::new(self.low)).cast()
    }
}

/// A new tensor of integers in `low..high`, each exactly as likely as any other.
pub fn random_integers(
    client: &ComputeClient,
    generator: &mut Generator,
    dtype: DType,
    shape: &[usize],
    low: i128,
    high: i128,
) -> Result<TensorHandle> {
    allocate(client, dtype, shape, |output| {
        random_integers_into(client, generator, output, low, high)
    })
}

/// [`random_integers`] into a tensor of any layout.
pub fn random_integers_into(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    low: i128,
    high: i128,
) -> Result<()> {
    let dtype = output.dtype();
    require_int(dtype)?;
    require(low < high, "low", format_args!("{low} is not less than `high`, {high}"))?;
    let count = 1i128 << dtype.bits();
    let min = if dtype.is_signed_int() { -count / 2 } else { 0 };
    let fits = min <= low && high <= min + count;
    require(fits, "high", format_args!("{low}..{high} is past the range of {dtype}"))?;

    match high.abs_diff(low) {
        span if span > 1 << 32 => {
            fill(client, generator, output, Integers::<u64, u64>::new(low, span))
        }
        span if dtype.size() == 8 => {
            fill(client, generator, output, Integers::<u32, u64>::new(low, span))
        }
        span => fill(client, generator, output, Integers::<u32, u32>::new(low, span)),
    }
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Bernoulli {
    threshold: u32,
    /// Whether the threshold is really 2^32.
    is_certain: bool,
}

#[cube]
impl Sampler for Bernoulli {
    fn per_block(&self) -> usize {
        4
    }

    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T> {
        (philox.bits(block).less_than(Line::new(self.threshold)) | self.is_certain).cast()
    }
}

/// A new tensor of any type whose elements are 1, or `true`, with probability `p`, and otherwise 0.
pub fn random_bernoulli(
    client: &ComputeClient,
    generator: &mut Generator,
    dtype: DType,
    shape: &[usize],
    p: f64,
) -> Result<TensorHandle> {
    allocate(client, dtype, shape, |output| random_bernoulli_into(client, generator, output, p))
}

/// [`random_bernoulli`] into a tensor of any layout.
pub fn random_bernoulli_into(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    p: f64,
) -> Result<()> {
    require((0.0..=1.0).contains(&p), "p", format_args!("{p:?} is not from 0 to 1"))?;
    let threshold = (p * (1u64 << 32) as f64).round() as u64;
    let sampler = Bernoulli { threshold: threshold as u32, is_certain: threshold == 1 << 32 };
    fill(client, generator, output, sampler)
}
