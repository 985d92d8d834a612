//! `cubecl::tensor`: a fused chain, a lookup of rows, and the host's cost of an operation.

use std::f32::consts::SQRT_2;
use std::hint::black_box;

use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, TensorHandle, f16};

use crate::harness::{
    Measurement, Pattern, Result, Suite, device_time, ensure, spot_check, wall_time,
};

const COUNT: usize = 1 << 28;

pub fn rows(suite: &mut Suite) {
    let is_large = suite.client().info().limits.max_binding_bytes >= 4 * COUNT as u64;
    if is_large {
        suite.row("fused chain f32", fused_chain);
    } else {
        suite.skip("fused chain f32", "the device's buffers are too small");
    }
    suite.row("row lookup f16", row_lookup);
    suite.row("tensor operation, deferred", |client| host_cost(client, false));
    suite.row("tensor operation, launched", |client| host_cost(client, true));
}

fn chain(x: &Tensor, y: &Tensor) -> cubecl::Result<Tensor> {
    x.mul(x.div(SQRT_2)?.erf()?.add(1)?)?.div(2)?.add(y)
}

fn fused_chain(client: &ComputeClient) -> Result<Measurement> {
    let [first, second] = [1, 2].map(|seed| Pattern::new(seed, |value| value));
    let x = Tensor::from_handle(client, first.upload(client, COUNT)?.into());
    let y = Tensor::from_handle(client, second.upload(client, COUNT)?.into());
    let time = device_time(client, || chain(&x, &y)?.handle().map(drop))?;

    spot_check(client, chain(&x, &y)?.handle()?.as_slice::<f32>()?, |index, value| {
        let (x, y) = (first.at(index), second.at(index));
        (value - (x * (1.0 + libm::erff(x / SQRT_2)) / 2.0 + y)).abs() <= 4e-6
    })?;
    let launches = client.record(|client| chain(&x.to_client(client)?, &y)?.handle().map(drop))?;
    ensure(launches.len() == 1, format_args!("it took {} launches", launches.len()))?;
    Ok(time.bytes(3 * 4 * COUNT))
}

/// An embedding of 2¹⁶ tokens.
fn row_lookup(client: &ComputeClient) -> Result<Measurement> {
    let (rows, width, tokens) = (1 << 16, 1024, 1 << 16);
    let pattern = Pattern::new(1, f16::from_f32);
    let table = TensorHandle::from_buffer(pattern.upload(client, rows * width)?, &[rows, width])?;
    let ids = Vec::from_iter((0..tokens).map(|token| (token * 40503 % rows) as u32));
    let indices = Tensor::upload(client, &ids, &[tokens])?;
    let table = Tensor::from_handle(client, table);
    let time = device_time(client, || table.index_select(0, &indices).map(drop))?;
    spot_check(client, table.index_select(0, &indices)?.handle()?.as_slice()?, |index, value| {
        pattern.at(ids[index / width] as usize * width + index % width) == value
    })?;
    Ok(time.bytes(2 * 2 * tokens * width))
}

/// The time of one addition of small tensors, which either joins a chain or is launched alone.
fn host_cost(client: &ComputeClient, is_launched: bool) -> Result<Measurement> {
    const CALLS: usize = 1000;
    let x = Tensor::arange(client, DType::F32, 0..32)?;
    let time = wall_time(client, 31, || {
        for _ in 0..CALLS {
            let sum = black_box(x.add(&x)?);
            if is_launched {
                sum.handle()?;
            }
        }
        Ok(())
    })?;
    ensure(x.add(&x)?.download::<f32>()?[31] == 62.0, "31 + 31")?;
    Ok(time.per(CALLS))
}
