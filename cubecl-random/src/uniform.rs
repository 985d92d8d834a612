//! Floats spread evenly over a range.

use cubecl::Result;
use cubecl::prelude::*;

use crate::fill::{Sampler, allocate, fill, require};
use crate::{Generator, Philox};

/// A word as a value in [0, 1): its top 24 bits, over 2^24.
#[cube]
pub fn to_uniform(word: u32) -> f32 {
    (word >> 8) as f32 * (1.0 / 16_777_216.0)
}

/// The top 53 bits, over 2^53.
#[cube]
pub(crate) fn to_wide_uniform(word: u64) -> f64 {
    (word >> 11) as f64 * (f64::EPSILON / 2.0)
}

/// The values of a float type.
pub(crate) struct Format {
    /// The bits of the significand, with the leading one.
    precision: u32,
    /// The distance between subnormal values.
    least_step: f64,
    pub max: f64,
}

impl Format {
    pub fn of(dtype: DType) -> Result<Self> {
        require(dtype.is_float(), "dtype", format_args!("{dtype} is not a float type"))?;
        let (precision, least_step, max) = match dtype {
            DType::E4M3 => (4, e4m3::from_bits(1).into(), e4m3::MAX.into()),
            DType::E5M2 => (3, e5m2::from_bits(1).into(), e5m2::MAX.into()),
            DType::F16 => (11, f16::from_bits(1).into(), f16::MAX.into()),
            DType::BF16 => (8, bf16::from_bits(1).into(), bf16::MAX.into()),
            DType::F32 => (24, f32::from_bits(1).into(), f32::MAX.into()),
            _ => (53, f64::from_bits(1), f64::MAX),
        };
        Ok(Self { precision, least_step, max })
    }

    /// The type's greatest value that is at most `x`.
    fn floor(&self, x: f64) -> f64 {
        let power_of_two = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
        let step = (power_of_two / (1u64 << (self.precision - 1)) as f64).max(self.least_step);
        (x / step).floor() * step
    }
}

/// A range, in the type that values are computed in.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Uniform<F: Float> {
    /// `low` and `high - low`, both over `scale`, which is 2 if the difference would overflow.
    low: F,
    span: F,
    scale: F,
    /// The least and the greatest value of the output's type in the range.
    least: F,
    greatest: F,
    /// The bits of an `F`'s significand that the output's type lacks.
    #[comptime]
    dropped_bits: u32,
}

impl<F: Float> Uniform<F> {
    fn new([low, high, least, greatest]: [f64; 4], dropped_bits: u32) -> Self {
        // Starting from a value of the type, sums cannot round to under the range.
        let low = if dropped_bits == 0 { least } else { low };
        let scale = if high - low > f64::cast_from(F::MAX) { 2.0 } else { 1.0 };
        let numbers = [low / scale, high / scale - low / scale, scale, least, greatest];
        let [low, span, scale, least, greatest] = numbers.map(F::new);
        Self { low, span, scale, least, greatest, dropped_bits }
    }
}

#[cube(fused_math)]
impl<F: Float> Sampler for Uniform<F> {
    fn per_block(&self) -> usize {
        16 / size_of::<F>()
    }

    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T> {
        let unit: Line<F> = match self.per_block() {
            2 => philox.wide_bits(block).map(to_wide_uniform).cast(),
            _ => philox.uniform(block).cast(),
        };
        let mut values = (unit * self.span + self.low) * self.scale;
        if self.dropped_bits > 0 {
            // Devices do not all convert to the nearest value, but all convert an exact one.
            let half = F::Bits::ONE << (self.dropped_bits - 1);
            let rounded = (values.to_bits() + half) >> self.dropped_bits << self.dropped_bits;
            values = Line::from_bits(rounded).map(|x| select(x < self.least, self.least, x));
        }
        values.map(|x| select(x > self.greatest, self.greatest, x)).cast()
    }
}

/// A new tensor of floats spread evenly over `low..high`. No value is `high`, however the type rounds.
pub fn random_uniform(
    client: &ComputeClient,
    generator: &mut Generator,
    dtype: DType,
    shape: &[usize],
    low: f64,
    high: f64,
) -> Result<TensorHandle> {
    allocate(client, dtype, shape, |output| {
        random_uniform_into(client, generator, output, low, high)
    })
}

/// [`random_uniform`] into a tensor of any layout.
pub fn random_uniform_into(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    low: f64,
    high: f64,
) -> Result<()> {
    let (dtype, format) = (output.dtype(), Format::of(output.dtype())?);
    require(low < high, "low", format_args!("{low:?} is not less than `high`, {high:?}"))?;
    let is_finite = -format.max <= low && high <= format.max;
    require(is_finite, "high", format_args!("{low:?}..{high:?} is past the range of {dtype}"))?;
    // The sum with zero turns -0.0 into 0.0.
    let (least, greatest) = (-format.floor(-low) + 0.0, format.floor(high.next_down()));
    require(least <= greatest, "high", format_args!("{dtype} has no value in {low:?}..{high:?}"))?;

    let range = [low, high, least, greatest];
    match dtype {
        DType::F64 => fill(client, generator, output, Uniform::<f64>::new(range, 0)),
        _ => fill(client, generator, output, Uniform::<f32>::new(range, 24 - format.precision)),
    }
}
