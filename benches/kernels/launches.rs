//! What a launch costs the host, warm and in a new process.

use std::process::Command;
use std::time::{Duration, Instant};

use cubecl::Timings;
use cubecl::prelude::*;

use crate::harness::{Measurement, Result, Suite, device_time, ensure, wall_time};
use crate::raw_launches;

/// Too few to fill the driver's queue.
const BATCH: usize = 200;
const SAMPLES: usize = 101;
const FIRST_LAUNCH: &str = "first launch in a process, cached";
/// Set in the processes that that row starts.
const IS_CHILD: &str = "CUBECL_BENCH_CHILD";

pub fn rows(suite: &mut Suite) {
    suite.row("launch", launch);
    suite.row("launch, then read 4 bytes", launch_and_read);
    suite.row("launch: graph node, device time", graph_node);
    suite.row(FIRST_LAUNCH, first_launch);
}

/// Its bounds check stays, so a sync has a report to read.
#[cube(launch)]
fn count(counter: &mut [u32], step: u32) {
    counter[0] += step;
}

/// Counts launches on both sides.
struct Counter {
    on_device: Buffer<u32>,
    on_host: u32,
}

impl Counter {
    fn new(client: &ComputeClient) -> cubecl::Result<Self> {
        Ok(Self { on_device: client.zeros(1)?, on_host: 0 })
    }

    fn launch(&mut self, client: &ComputeClient) -> cubecl::Result<()> {
        self.on_host += 1;
        count::launch(client, Grid::linear(1).with_units_per_cube(1), &mut self.on_device, 1)
    }

    fn launch_batch(&mut self, client: &ComputeClient) -> cubecl::Result<()> {
        (0..BATCH).try_for_each(|_| self.launch(client))
    }

    fn check(&self, client: &ComputeClient) -> Result<()> {
        let counted = client.download(&self.on_device)?[0];
        ensure(counted == self.on_host, format_args!("{counted} of {} launches ran", self.on_host))
    }
}

/// The host's time to hand one launch of a batch to the device. A host's speed drifts, so the batches
/// take turns with those of the bare driver.
fn launch(client: &ComputeClient) -> Result<Measurement> {
    let (mut counter, mut peer) = (Counter::new(client)?, raw_launches::open(client, BATCH)?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        counter.launch_batch(client).and(client.flush())?;
        ours.push(start.elapsed());
        client.sync()?;
        theirs.extend(peer.as_mut().map(|peer| peer.time_batch()).transpose()?);
    }
    counter.check(client)?;
    let median = |times| Measurement::new(Timings::from_iter(times).median()).per(BATCH);
    Ok(match peer {
        Some(peer) => median(ours).beside(peer.finish()?, &median(theirs)),
        None => median(ours),
    })
}

fn launch_and_read(client: &ComputeClient) -> Result<Measurement> {
    let (mut counter, mut is_right) = (Counter::new(client)?, true);
    let mut round = || {
        counter.launch(client)?;
        is_right &= client.download(&counter.on_device)? == [counter.on_host];
        Ok(())
    };
    let time = wall_time(client, 15, || (0..BATCH).try_for_each(|_| round()))?;
    ensure(is_right, "a read missed a launch").map(|()| time.per(BATCH))
}

fn graph_node(client: &ComputeClient) -> Result<Measurement> {
    let mut counter = Counter::new(client)?;
    let recording = client.record(|client| counter.launch_batch(client))?;
    counter.on_host = 0;
    let time = device_time(client, || {
        counter.on_host += BATCH as u32;
        recording.replay()
    })?;
    counter.check(client).map(|()| time.per(BATCH))
}

/// From the call to the end of the kernel, in processes that have opened the device and share a
/// disk cache.
fn first_launch(client: &ComputeClient) -> Result<Measurement> {
    if std::env::var_os(IS_CHILD).is_some() {
        let mut counter = Counter::new(client)?;
        client.sync()?;
        let start = Instant::now();
        counter.launch(client).and(client.sync())?;
        let time = start.elapsed();
        return counter.check(client).map(|()| Measurement::new(time));
    }
    let cache = tempfile::tempdir()?;
    let run = |_| -> Result<Duration> {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child
            .arg(FIRST_LAUNCH)
            .env(IS_CHILD, "1")
            .env("CUBECL_CACHE", cache.path())
            .output()?;
        ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))?;
        let row = String::from_utf8(output.stdout)?;
        let microseconds: f64 = row.split_whitespace().nth_back(1).unwrap_or_default().parse()?;
        Ok(Duration::from_secs_f64(microseconds / 1e6))
    };
    run(0)?;
    Ok(Measurement::new((0..3).map(run).collect::<Result<Timings>>()?.median()))
}
