//! What allocations and transfers cost.

use std::hint::black_box;

use cubecl::ComputeClient;

use crate::harness::{
    Measurement, Pattern, Result, Suite, device_time, ensure, spot_check, wall_time,
};

const GIB: usize = 1 << 30;

pub fn rows(suite: &mut Suite) {
    suite.row("allocate and free", allocate_and_free);
    let large = [
        ("copy (memcpy)", copy as fn(&ComputeClient) -> _),
        ("upload 1 GiB", upload),
        ("download 1 GiB", download),
        ("upload 1 GiB pinned", upload_pinned),
        ("download 1 GiB pinned", download_pinned),
    ];
    for (name, measure) in large {
        if suite.client().info().limits.max_buffer_bytes < GIB as u64 {
            suite.skip(name, "the device's buffers are too small");
        } else {
            suite.row(name, measure);
        }
    }
}

fn allocate_and_free(client: &ComputeClient) -> Result<Measurement> {
    const ROUNDS: usize = 10_000;
    let round = || client.empty::<f32>(black_box(1024)).map(drop);
    // Waking a card allocates too.
    crate::busy::wake(client).and_then(|()| round())?;
    let before = client.memory_usage();
    let time = wall_time(client, 31, || (0..ROUNDS).try_for_each(|_| round()))?;
    ensure(client.memory_usage() == before, "the pool grew")?;
    Ok(time.per(ROUNDS))
}

fn copy(client: &ComputeClient) -> Result<Measurement> {
    let pattern = Pattern::new(1, |x| x);
    let (from, mut to) = (pattern.upload(client, GIB / 4)?, client.zeros(GIB / 4)?);
    let time = device_time(client, || client.copy(&from, &mut to))?;
    spot_check(client, &to, |index, value| value == pattern.at(index))?;
    Ok(time.bytes(2 * GIB))
}

fn counting() -> Vec<u32> {
    (0..GIB as u32 / 4).collect()
}

fn counts(index: usize, value: u32) -> bool {
    value as usize == index
}

fn upload(client: &ComputeClient) -> Result<Measurement> {
    let (values, mut buffer) = (counting(), client.zeros(GIB / 4)?);
    let time = wall_time(client, 5, || client.write(&mut buffer, &values))?;
    spot_check(client, &buffer, counts)?;
    Ok(time.bytes(GIB))
}

fn download(client: &ComputeClient) -> Result<Measurement> {
    let (buffer, mut values) = (client.upload(&counting())?, vec![0; GIB / 4]);
    let time = wall_time(client, 5, || client.download_into(&buffer, &mut values))?;
    ensure(values == counting(), "the values differ")?;
    Ok(time.bytes(GIB))
}

fn upload_pinned(client: &ComputeClient) -> Result<Measurement> {
    let (mut values, mut buffer) = (client.pinned(GIB / 4)?, client.zeros(GIB / 4)?);
    values.copy_from_slice(&counting());
    let time = wall_time(client, 5, || client.write_pinned(&mut buffer, &values))?;
    spot_check(client, &buffer, counts)?;
    Ok(time.bytes(GIB))
}

fn download_pinned(client: &ComputeClient) -> Result<Measurement> {
    let (buffer, mut values) = (client.upload(&counting())?, client.pinned(GIB / 4)?);
    let time = wall_time(client, 5, || client.download_pinned(&buffer, &mut values))?;
    ensure(*values == counting(), "the values differ")?;
    Ok(time.bytes(GIB))
}
