//! `cubecl::random`, checked against the same functions on the host.

use cubecl::prelude::*;
use cubecl::random::{
    Generator, Philox, random_bernoulli_into, random_normal_into, random_uniform_into,
};

use crate::harness::{Suite, device_time, spot_check};

const LEN: usize = 1 << 28;

pub fn rows(suite: &mut Suite) {
    let uniform = |philox: Philox, block| philox.uniform(block);
    row(suite, "uniform f32", 0.0, uniform, |client, generator, output| {
        random_uniform_into(client, generator, output, 0.0, 1.0)
    });
    let normal = |philox: Philox, block| philox.normal(block);
    row(suite, "normal f32", 1e-5, normal, |client, generator, output| {
        random_normal_into(client, generator, output, 0.0, 1.0)
    });
    let threshold = Line::new((0.3 * 2f64.powi(32)).round() as u32);
    let bernoulli = |philox: Philox, block| philox.bits(block).less_than(threshold).cast();
    row(suite, "bernoulli f32", 0.0, bernoulli, |client, generator, output| {
        random_bernoulli_into(client, generator, output, 0.3)
    });
}

fn row(
    suite: &mut Suite,
    name: &str,
    tolerance: f32,
    expected: impl Fn(Philox, usize) -> Line<f32>,
    fill: fn(&ComputeClient, &mut Generator, &mut TensorHandle) -> cubecl::Result<()>,
) {
    if suite.client().info().limits.max_binding_bytes < 4 * LEN as u64 {
        return suite.skip(name, "the device's buffers are too small");
    }
    suite.row(name, |client| {
        let mut output = TensorHandle::zeros(client, DType::F32, &[LEN])?;
        let time = device_time(client, || fill(client, &mut Generator::new(1), &mut output))?;
        let philox = Generator::new(1).reserve(LEN / 4);
        spot_check(client, output.as_slice::<f32>()?, |index, value| {
            (value - expected(philox, index / 4)[index % 4]).abs() <= tolerance
        })?;
        Ok(time.bytes(4 * LEN))
    });
}
