//! The normal distribution, by the Box-Muller transform.

use core::f64::consts::{LN_2, PI};

use cubecl::Result;
use cubecl::prelude::*;

use crate::fill::{Sampler, allocate, fill, require};
use crate::uniform::{Format, to_wide_uniform};
use crate::{Generator, Philox};

/// 2^-32
const PER_WORD: f32 = 1.0 / 4_294_967_296.0;

/// Two words as two independent values of the standard normal distribution, which are always finite.
///
/// The radius is `sqrt(-2 ln((first + 0.5) / 2^32))`, and the angle `π (second as i32) / 2^31`.
#[cube]
pub fn to_normal(first: u32, second: u32) -> (f32, f32) {
    let unit = |word: u32| word as f32 * PER_WORD + PER_WORD / 2.0;
    // Near 1, an `f32` is too coarse and a fast logarithm too rough. A series does better.
    let gap = unit(!first);
    let logarithm = unit(first).log2() * (-2.0 * LN_2) as f32;
    let radius = select(gap < 1.0 / 256.0, gap * (gap + 2.0), logarithm).sqrt();
    let angle = second as i32 as f32 * (2.0 * PI as f32 * PER_WORD);
    (radius * angle.cos(), radius * angle.sin())
}

#[cube(fast_math)]
fn fast_normal(philox: Philox, block: usize) -> Line<f32> {
    philox.normal(block)
}

#[cube]
fn wide_normal(philox: Philox, block: usize) -> Line<f64> {
    let words = philox.wide_bits(block);
    let radius = (-2.0 * (to_wide_uniform(words[0]) + f64::EPSILON / 2.0).ln()).sqrt();
    let angle = (words[1] as i64 >> 11) as f64 * (PI * f64::EPSILON);
    Line::from([radius * angle.cos(), radius * angle.sin()])
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Normal<F: Float> {
    mean: F,
    deviation: F,
    /// Whether the device's approximate functions are known to be accurate enough.
    #[comptime]
    is_fast: bool,
}

#[cube(fused_math)]
impl<F: Float> Sampler for Normal<F> {
    fn per_block(&self) -> usize {
        16 / size_of::<F>()
    }

    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T> {
        let standard: Line<F> = match self.per_block() {
            2 => wide_normal(philox, block).cast(),
            _ if self.is_fast => fast_normal(philox, block).cast(),
            _ => philox.normal(block).cast(),
        };
        (standard * self.deviation + self.mean).cast()
    }
}

/// A new tensor of normally distributed floats, with a mean and a standard deviation.
pub fn random_normal(
    client: &ComputeClient,
    generator: &mut Generator,
    dtype: DType,
    shape: &[usize],
    mean: f64,
    deviation: f64,
) -> Result<TensorHandle> {
    let fill = |output: &mut _| random_normal_into(client, generator, output, mean, deviation);
    allocate(client, dtype, shape, fill)
}

/// [`random_normal`] into a tensor of any layout.
pub fn random_normal_into(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    mean: f64,
    deviation: f64,
) -> Result<()> {
    let (dtype, max) = (output.dtype(), Format::of(output.dtype())?.max);
    require(mean.abs() <= max, "mean", format_args!("{mean:?} is not a finite {dtype}"))?;
    let problem = format_args!("{deviation:?} is not a finite {dtype} of at least 0");
    require((0.0..=max).contains(&deviation), "deviation", problem)?;

    let is_fast = client.info().compute_capability.is_some();
    if dtype == DType::F64 {
        return fill(client, generator, output, Normal { mean, deviation, is_fast });
    }
    let [mean, deviation] = [mean as f32, deviation as f32];
    fill(client, generator, output, Normal { mean, deviation, is_fast })
}
