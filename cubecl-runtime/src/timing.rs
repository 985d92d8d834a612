//! Measuring time on the device.

use core::fmt;
use core::time::Duration;
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use hashbrown::HashMap;

use crate::backend::Event;
use crate::exit::atexit;
use crate::{ComputeClient, Error, Result, lock, setting};

impl ComputeClient {
    /// How long the device takes over the work that `work` queues on this stream, gaps included.
    /// It waits for that work, and returns its first kernel panic.
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.refuse_while_recording("profile")?;
        let time = self.time(work)?;
        self.sync()?;
        Ok(time)
    }

    /// The device's time for each of `count` calls of `work`, which are queued back to back so that
    /// the host stays ahead of the device. An untimed call goes first.
    pub fn profile_each(
        &self,
        count: usize,
        mut work: impl FnMut() -> Result<()>,
    ) -> Result<Timings> {
        self.refuse_while_recording("profile")?;
        let mut stamps = Vec::new();
        for _ in 0..=count {
            work()?;
            stamps.push(self.stamp()?);
        }
        self.sync()?;
        let samples = stamps.windows(2).map(|pair| pair[1].elapsed_since(&*pair[0])).collect();
        match samples {
            Err(Error::Unsupported(_)) => (0..count).map(|_| self.profile(&mut work)).collect(),
            samples => samples,
        }
    }

    fn stamp(&self) -> Result<Arc<dyn Event>> {
        Ok(self.queue().lock().stream.record_event(true)?.into())
    }

    /// As [`ComputeClient::profile`], but leaves faults for the user's next `sync`.
    pub(crate) fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (start, host_start) = (self.stamp()?, Instant::now());
        work()?;
        let end = self.stamp()?;
        // Without a clock on the device, the work starts when both it and the earlier work are there.
        let was_busy = !start.is_done()?;
        start.wait()?;
        let host_start = if was_busy { Instant::now() } else { host_start };
        end.wait()?;
        match end.elapsed_since(&*start) {
            Err(Error::Unsupported(_)) => Ok(host_start.elapsed()),
            time => time,
        }
    }
}

/// Something to time.
pub trait Benchmark {
    /// What each execution works on.
    type Input;

    /// What the results are shown under.
    fn name(&self) -> String;

    /// Makes the input, once. This is not timed.
    fn prepare(&self) -> Result<Self::Input>;

    /// Queues the work.
    fn execute(&self, input: &mut Self::Input) -> Result<()>;

    /// Waits for the work.
    fn sync(&self) -> Result<()>;

    /// The number of timed executions.
    fn num_samples(&self) -> usize {
        15
    }

    /// The number of executions before those, which compile the kernels and wake the device.
    fn num_warmups(&self) -> usize {
        2
    }

    /// The client whose device's clock times the executions. Without one, each is timed on the
    /// host, until its [`sync`](Benchmark::sync) returns.
    fn device_clock(&self) -> Option<&ComputeClient> {
        None
    }

    /// Prepares, warms up and times.
    fn run(&self) -> Result<Timings> {
        let mut input = self.prepare()?;
        (0..self.num_warmups()).try_for_each(|_| self.execute(&mut input))?;
        self.sync()?;
        if let Some(client) = self.device_clock() {
            return client.profile_each(self.num_samples(), || self.execute(&mut input));
        }
        let sample = |_| {
            let start = Instant::now();
            self.execute(&mut input)?;
            self.sync()?;
            Ok(start.elapsed())
        };
        (0..self.num_samples()).map(sample).collect()
    }
}

/// The times of several executions. With none, every statistic is zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timings {
    sorted: Vec<Duration>,
}

impl Timings {
    /// All the times, shortest first.
    pub fn samples(&self) -> &[Duration] {
        &self.sorted
    }

    /// The shortest time.
    pub fn min(&self) -> Duration {
        self.sorted.first().copied().unwrap_or_default()
    }

    /// The middle time, or the mean of the middle two.
    pub fn median(&self) -> Duration {
        match self.sorted.len() {
            0 => Duration::ZERO,
            count => (self.sorted[(count - 1) / 2] + self.sorted[count / 2]) / 2,
        }
    }

    /// The longest time.
    pub fn max(&self) -> Duration {
        self.sorted.last().copied().unwrap_or_default()
    }
}

impl FromIterator<Duration> for Timings {
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort();
        Self { sorted }
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "min {:.2?}, median {:.2?}, max {:.2?}", self.min(), self.median(), self.max())
    }
}

/// The time of every launch in the process, which `CUBECL_PROFILE` asks for.
#[derive(Default)]
pub(crate) struct Summary {
    /// Launches and total time, by kernel and device.
    rows: Mutex<HashMap<(String, String), (u32, Duration)>>,
}

impl Summary {
    #[inline]
    pub fn enabled() -> Option<&'static Self> {
        extern "C" fn print_at_exit() {
            // A closed standard error is no reason to abort.
            let _ = Summary::enabled().map(|summary| summary.print(&mut std::io::stderr()));
        }
        static SUMMARY: LazyLock<Option<Summary>> = LazyLock::new(|| {
            setting("CUBECL_PROFILE").filter(|value| value != "0")?;
            atexit(print_at_exit);
            Some(Summary::default())
        });
        SUMMARY.as_ref()
    }

    #[cold]
    pub fn time(
        &self,
        client: &ComputeClient,
        kernel: &str,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let time = client.time(launch)?;
        let mut rows = lock(&self.rows);
        let (launches, total) = rows.entry((kernel.into(), client.info().id.clone())).or_default();
        (*launches, *total) = (launches.saturating_add(1), *total + time);
        Ok(())
    }

    fn print(&self, out: &mut dyn Write) -> std::io::Result<()> {
        let mut rows = Vec::from_iter(lock(&self.rows).clone());
        rows.sort_by_key(|&(_, (_, total))| core::cmp::Reverse(total));
        let all: Duration = rows.iter().map(|&(_, (_, total))| total).sum();
        writeln!(out, "{:>6} {:>10} {:>9} {:>10}  kernel", "share", "total", "launches", "mean")?;
        for ((kernel, device), (launches, total)) in rows {
            let (share, mean) = (100.0 * total.div_duration_f64(all), total / launches);
            writeln!(
                out,
                "{share:5.1}% {total:>10.2?} {launches:9} {mean:>10.2?}  {kernel} on {device}"
            )?;
        }
        Ok(())
    }
}
