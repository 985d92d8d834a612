use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cubecl::{Autotune, Benchmark, Buffer, ComputeClient, DiskCache, Grid, Result, Timings};
use tracing::span::{Attributes, Id, Record};

use crate::kernels::{added, filled, increment, looked_up};
use crate::{assert_error, everywhere, in_child};

#[test]
fn a_profile_lies_within_the_time_on_the_host() {
    everywhere(|client| {
        let start = Instant::now();
        let time = client.profile(|| filled(client, 1 << 16, 1).map(drop))?;
        assert!(Duration::ZERO < time && time <= start.elapsed(), "{time:?}");
        assert_error(client.profile(|| looked_up(client, 3).map(drop)), &["panicked"]);
        Ok(())
    });
}

struct Count<'a> {
    client: &'a ComputeClient,
    on_device: bool,
    prepared: Cell<u32>,
    executed: Cell<u32>,
}

impl Benchmark for Count<'_> {
    type Input = Buffer<u32>;

    fn name(&self) -> String {
        "count".into()
    }

    fn prepare(&self) -> Result<Buffer<u32>> {
        self.prepared.update(|count| count + 1);
        self.client.zeros(1)
    }

    fn execute(&self, input: &mut Buffer<u32>) -> Result<()> {
        self.executed.update(|count| count + 1);
        increment::launch(self.client, Grid::linear(1), input)
    }

    fn sync(&self) -> Result<()> {
        self.client.sync()
    }

    fn num_samples(&self) -> usize {
        5
    }

    fn device_clock(&self) -> Option<&ComputeClient> {
        self.on_device.then_some(self.client)
    }
}

#[test]
fn a_benchmark_prepares_once_warms_up_and_samples() {
    everywhere(|client| {
        for on_device in [false, true] {
            let count = Count { client, on_device, prepared: Cell::new(0), executed: Cell::new(0) };
            assert_eq!(count.run()?.samples().len(), 5);
            assert!(count.prepared.get() == 1 && count.executed.get() >= 2 + 5);
        }
        Ok(())
    });
}

#[test]
fn timings_have_their_statistics() {
    let timings: Timings = [8, 1, 2, 4].map(Duration::from_millis).into_iter().collect();
    assert_eq!(timings.to_string(), "min 1.00ms, median 3.00ms, max 8.00ms");
    assert_eq!(Timings::from_iter([]).median(), Duration::ZERO);
}

#[test]
fn the_environment_asks_for_a_summary_by_kernel() -> Result<()> {
    let Some(summary) = in_child(&[("CUBECL_PROFILE", "1".as_ref())]) else {
        let client = cubecl::client("cpu")?;
        let ones = filled(&client, 4, 1)?;
        return (0..3).try_for_each(|_| added(&client, &ones, 1).map(drop));
    };
    let launches =
        |kernel| summary.lines().find(|line| line.ends_with(kernel))?.split_whitespace().nth(2);
    assert_eq!(
        [launches("add on cpu"), launches("fill on cpu")],
        [Some("3"), Some("1")],
        "{summary}"
    );
    Ok(())
}

/// Keeps the name of each span.
struct Spans(Arc<Mutex<Vec<&'static str>>>);

impl tracing::Subscriber for Spans {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().push(span.metadata().name());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn tuning_launching_and_compiling_have_spans() -> Result<()> {
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let names = Arc::default();
    tracing::subscriber::set_global_default(Spans(Arc::clone(&names))).unwrap();
    let client = cubecl::client("cpu")?;
    client.set_disk_cache(DiskCache::off());
    let run = |client: &ComputeClient, values: &mut Buffer<u32>| {
        increment::launch(client, Grid::linear(1), values)
    };
    Autotune::new("increment", (), run).run(&client, &mut client.zeros(1)?)?;
    assert_eq!(names.lock().unwrap()[..4], ["tune", "launch", "compile", "launch"]);
    Ok(())
}
