//! Selects, times and prints rows.

// Which helpers are in use depends on the features.
#![allow(dead_code)]

use std::cell::RefCell;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use cubecl::{Benchmark, Buffer, BufferElement, ComputeClient};

/// A failure of the device, or a wrong result.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Offers an area's rows to the suite.
pub type Area = fn(&mut Suite);

pub struct Suite {
    client: ComputeClient,
    filters: Vec<String>,
    json: bool,
    area: &'static str,
    /// The part of the area whose rows are being offered, if it has parts.
    pub group: &'static str,
    rows: usize,
    failures: usize,
}

/// What a row measured.
#[derive(Clone, Copy)]
pub struct Measurement {
    microseconds: f64,
    bytes: Option<usize>,
    flops: Option<usize>,
    /// The name and the microseconds of what took turns with it.
    peer: Option<(&'static str, f64)>,
    heap: Option<usize>,
}

impl Measurement {
    pub fn new(time: Duration) -> Self {
        Self {
            microseconds: time.as_secs_f64() * 1e6,
            bytes: None,
            flops: None,
            heap: None,
            peer: None,
        }
    }

    /// The time of one of `count` repeats.
    pub fn per(self, count: usize) -> Self {
        Self { microseconds: self.microseconds / count as f64, ..self }
    }

    /// Counts each input read once, and each output written once.
    pub fn bytes(self, bytes: usize) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    pub fn flops(self, flops: usize) -> Self {
        Self { flops: Some(flops), ..self }
    }

    pub fn beside(self, name: &'static str, peer: &Self) -> Self {
        Self { peer: Some((name, peer.microseconds)), ..self }
    }

    /// The most bytes of host memory that the work held at once.
    pub fn heap(self, bytes: usize) -> Self {
        Self { heap: Some(bytes), ..self }
    }
}

impl Suite {
    pub fn client(&self) -> &ComputeClient {
        &self.client
    }

    /// Whether the filters select a row, so that rows which share an input can skip making it.
    pub fn wants(&self, name: &str) -> bool {
        let selects = |filter: &String| {
            filter == self.area
                || filter.split_once(':') == Some((self.area, self.group))
                || filter.strip_suffix('$').map_or(name.contains(filter), |end| name.ends_with(end))
        };
        self.filters.is_empty() || self.filters.iter().any(selects)
    }

    /// If the row is wanted, calls `measure`, which must also check the result, and prints the row.
    ///
    /// `compare.py` pairs it with the row of `baselines.py` that has the same name, leaving out a
    /// variant after ` / ` here and the words `eager` and `compiled` there.
    pub fn row(&mut self, name: &str, measure: impl FnOnce(&ComputeClient) -> Result<Measurement>) {
        if self.wants(name) {
            self.report(name, measure(&self.client));
        }
    }

    /// Prints a row or its failure, whatever the filters.
    pub fn report(&mut self, name: &str, outcome: Result<Measurement>) {
        self.rows += 1;
        match self.client.sync().map_err(Into::into).and(outcome) {
            Ok(measurement) => self.print(name, &measurement),
            Err(error) => {
                self.failures += 1;
                eprintln!("{name}: FAILED: {error}");
            }
        }
    }

    /// Says why a wanted row cannot run on this device.
    pub fn skip(&self, name: &str, reason: &str) {
        if self.wants(name) {
            eprintln!("{name}: skipped: {reason}");
        }
    }

    fn print(
        &self,
        name: &str,
        &Measurement { microseconds, bytes, flops, heap, peer }: &Measurement,
    ) {
        let rates = [("GB/s", bytes, 1e3), ("TFLOP/s", flops, 1e6)];
        let rates = rates.into_iter().filter_map(|(unit, amount, scale)| {
            Some((unit, amount? as f64 / microseconds / scale))
        });
        let rates = rates.chain(heap.map(|bytes| ("MiB", bytes as f64 / f64::from(1 << 20))));
        if self.json {
            let rates: String =
                rates.map(|(unit, rate)| format!(r#", "{unit}": {rate:.1}"#)).collect();
            let peer = peer.map(|(name, time)| format!(r#", "peers": {{{name:?}: {time:.3}}}"#));
            let peer = peer.unwrap_or_default();
            println!(r#"{{"name": {name:?}, "us": {microseconds:.3}{rates}{peer}}}"#);
        } else {
            let rates: String = rates.map(|(unit, rate)| format!("{rate:9.1} {unit}")).collect();
            let peer = peer.map(|(name, time)| format!("{:8.3} × {name}", time / microseconds));
            println!("{name:48}{microseconds:12.3} us{rates}{}", peer.unwrap_or_default());
        }
    }
}

pub fn main(areas: &[(&'static str, Area)]) -> ExitCode {
    let (options, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    // Cargo passes `--bench`.
    if let Some(option) =
        options.iter().find(|option| !["--json", "--bench"].contains(&option.as_str()))
    {
        eprintln!(
            "unknown option `{option}`; usage: cargo bench --bench kernels -- [filter …] [--json]"
        );
        return ExitCode::FAILURE;
    }
    let client = match cubecl::default_client() {
        Ok(client) => client,
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    };
    eprintln!("on {}", client.info());
    let json = options.iter().any(|option| option == "--json");
    let mut suite = Suite { client, filters, json, area: "", group: "", rows: 0, failures: 0 };
    for &(area, rows) in areas {
        (suite.area, suite.group) = (area, "");
        rows(&mut suite);
    }
    if suite.rows == 0 {
        let names = Vec::from_iter(areas.iter().map(|(name, _)| name));
        eprintln!("no row ran for {:?}; the areas are {names:?}", suite.filters);
    }
    ExitCode::from(u8::from(suite.rows == 0 || suite.failures > 0))
}

/// A closure as a [`Benchmark`].
struct Timed<'a, F> {
    client: &'a ComputeClient,
    work: RefCell<F>,
    samples: usize,
    on_device: bool,
}

impl<F: FnMut() -> cubecl::Result<()>> Benchmark for Timed<'_, F> {
    type Input = ();

    fn name(&self) -> String {
        std::any::type_name::<F>().into()
    }

    fn prepare(&self) -> cubecl::Result<()> {
        Ok(())
    }

    fn execute(&self, (): &mut ()) -> cubecl::Result<()> {
        self.work.borrow_mut()()
    }

    fn sync(&self) -> cubecl::Result<()> {
        self.client.sync()
    }

    fn num_samples(&self) -> usize {
        self.samples
    }

    fn device_clock(&self) -> Option<&ComputeClient> {
        self.on_device.then_some(self.client)
    }
}

/// The median time on the device of calls of `work` that are queued back to back.
pub fn device_time(
    client: &ComputeClient,
    work: impl FnMut() -> cubecl::Result<()>,
) -> Result<Measurement> {
    let samples = if client.info().is_gpu { 15 } else { 3 };
    crate::busy::wake(client)?;
    Ok(Measurement::new(
        Timed { client, work: work.into(), samples, on_device: true }.run()?.median(),
    ))
}

/// The median time on the host of `work` and a sync.
pub fn wall_time(
    client: &ComputeClient,
    samples: usize,
    work: impl FnMut() -> cubecl::Result<()>,
) -> Result<Measurement> {
    crate::busy::wake(client)?;
    Ok(Measurement::new(
        Timed { client, work: work.into(), samples, on_device: false }.run()?.median(),
    ))
}

/// Fails the row unless `holds`.
pub fn ensure(holds: bool, what: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(format!("wrong result: {what}").into()) }
}

/// The elements of a tensor of floats.
#[cfg(feature = "std-kernels")]
pub fn download(client: &ComputeClient, tensor: &cubecl::TensorHandle) -> Result<Vec<f64>> {
    let values = cubecl::std::cast(client, tensor, cubecl::DType::F32)?;
    Ok(client.download(values.as_slice::<f32>()?)?.into_iter().map(f64::from).collect())
}

pub fn on_all_cores<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let items = Mutex::new(items.iter());
    let next = || items.lock().ok()?.next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&work));
        }
    });
}

/// A function that gives the next seeded number below its argument.
pub fn seeded(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

/// Seeded values, about normally distributed, that repeat with a long prime period, so that a large
/// input is quick to make and any element of it is known on the host.
pub struct Pattern<T>(Vec<T>);

impl<T: BufferElement> Pattern<T> {
    pub const PERIOD: usize = 1_000_003;

    pub fn new(seed: u64, convert: impl Fn(f32) -> T) -> Self {
        let mut state = seed;
        let mut uniform = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 40) as f32 / (1 << 24) as f32 - 0.5
        };
        Self((0..Self::PERIOD).map(|_| convert((0..12).map(|_| uniform()).sum())).collect())
    }

    pub fn at(&self, index: usize) -> T {
        self.0[index % Self::PERIOD]
    }

    /// The first `len` values.
    pub fn upload(&self, client: &ComputeClient, len: usize) -> cubecl::Result<Buffer<T>> {
        // Four periods are a whole number of words, whatever the type.
        let (tile, mut buffer) = (client.upload(&self.0.repeat(4))?, client.empty(len)?);
        for start in (0..len).step_by(tile.len()) {
            let count = tile.len().min(len - start);
            client.copy(tile.slice(..count), buffer.slice_mut(start..start + count))?;
        }
        Ok(buffer)
    }
}

/// Downloads the ends of a buffer and some runs between them, and asks `is_right` about each
/// element there and its index.
pub fn spot_check<T: BufferElement + std::fmt::Debug>(
    client: &ComputeClient,
    buffer: impl cubecl::AsSlice<T>,
    is_right: impl Fn(usize, T) -> bool,
) -> Result<()> {
    const RUNS: usize = 8;
    let buffer = buffer.as_slice();
    let run = buffer.len().min(4096);
    for start in (0..RUNS).map(|index| (buffer.len() - run) * index / (RUNS - 1)) {
        for (index, value) in (start..).zip(client.download(buffer.slice(start..start + run))?) {
            ensure(is_right(index, value), format_args!("element {index} is {value:?}"))?;
        }
    }
    Ok(())
}
