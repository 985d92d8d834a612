//! Checks a kernel against the host, and times it.

use cubecl::prelude::*;
use cubecl::{Error, Result};

/// How many elements of an output the host computes.
const SAMPLES: u64 = 512;
const TIMED_LAUNCHES: usize = 15;

/// The inputs and the output of a kernel.
pub trait Problem {
    /// The multiplications and additions of its matrix products.
    fn operations(&self) -> f64;

    fn output(&self) -> &TensorHandle;

    /// What an element of the output should be.
    fn expected(&self, index: usize) -> f64;
}

/// Panics if the kernel's result is wrong. On a GPU, gives its TFLOP/s.
pub fn run<P: Problem>(
    client: &ComputeClient,
    mut problem: P,
    launch: fn(&ComputeClient, &mut P) -> Result<()>,
) -> Result<Option<f64>> {
    launch(client, &mut problem)?;
    check(&problem, &client.download(problem.output().as_slice::<bf16>()?)?);
    if !client.info().is_gpu {
        return Ok(None);
    }
    let times = client.profile_each(TIMED_LAUNCHES, || launch(client, &mut problem))?;
    Ok(Some(problem.operations() / times.median().as_secs_f64() / 1e12))
}

fn check(problem: &impl Problem, output: &[bf16]) {
    assert!(output.iter().all(|value| value.is_finite()), "an element is unwritten or not finite");
    let indices = (0..SAMPLES).map(|sample| hash(sample) as usize % output.len());
    let samples = Vec::from_iter(indices.map(|index| (index, problem.expected(index))));
    let squares: f64 = samples.iter().map(|(_, expected)| expected * expected).sum();
    let typical = (squares / SAMPLES as f64).sqrt();
    for (index, expected) in samples {
        // A `bf16` has 8 bits, and a sum whose terms cancel keeps the errors of a typical one.
        let (actual, tolerance) = (output[index].to_f64(), expected.abs() / 128.0 + typical / 32.0);
        assert!((actual - expected).abs() <= tolerance, "[{index}] is {actual}, not {expected}");
    }
}

/// A row-major tensor on the device, with a copy on the host.
pub struct Input {
    pub tensor: TensorHandle,
    values: Vec<bf16>,
}

impl Input {
    /// Values from -3 to 3. With these a softmax is far from flat.
    pub fn random(client: &ComputeClient, shape: &[usize], seed: u64) -> Result<Self> {
        let bits = (0..shape.iter().product::<usize>() as u64).map(|at| hash(seed << 32 | at));
        let uniform = bits.map(|bits| bits as u32 as f32 / u32::MAX as f32);
        let values = Vec::from_iter(uniform.map(|x| bf16::from_f32(6.0 * x - 3.0)));
        Ok(Self { tensor: TensorHandle::upload(client, &values, shape)?, values })
    }

    pub fn get(&self, index: usize) -> f64 {
        self.values[index].to_f64()
    }
}

/// An output full of NaN, which shows any element that a kernel leaves out.
pub fn unwritten(client: &ComputeClient, shape: &[usize]) -> Result<TensorHandle> {
    TensorHandle::upload(client, &vec![bf16::NAN; shape.iter().product()], shape)
}

/// The tiles along an axis. No kernel of the ladder handles a part of one.
pub fn whole_tiles(axis: &str, size: usize, tile: usize) -> Result<u32> {
    if size == 0 || !size.is_multiple_of(tile) {
        let message = format!("this step takes one or more whole tiles of {tile}, not {size}");
        return Err(Error::invalid_argument(axis, message));
    }
    Ok((size / tile) as u32)
}

/// SplitMix64's output for a counter.
fn hash(counter: u64) -> u64 {
    let x = (counter + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
