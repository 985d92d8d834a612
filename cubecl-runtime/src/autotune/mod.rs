//! Picks the fastest of several ways to do one operation, by trying them.

mod output;
mod trial;

use core::cell::Cell;
use core::fmt::{self, Debug};
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;

pub use output::TuneOutput;
use trial::{Trial, Verdict};

use crate::{ComputeClient, Error, Result, lock};

/// One call of an operation that has several implementations.
///
/// The first call with a key runs each candidate on a scratch copy of the output, on a stream of
/// its own. Those that fail or disagree with the reference are dropped, and the rest are ranked by
/// time. The ranking is kept per device, in memory and in the [`DiskCache`](crate::DiskCache).
/// A candidate from the disk is compared with the reference again before its first run.
///
/// A candidate writes only the output that it is given, through the client that it is given. It
/// declines a problem by returning an error before it writes, and the next in the ranking runs.
///
/// ```
/// use cubecl::Autotune;
/// use cubecl::prelude::*;
///
/// #[cube(launch)]
/// fn count(output: &mut [u32]) {
///     if ABSOLUTE_POS < output.len() {
///         output[ABSOLUTE_POS] = ABSOLUTE_POS as u32;
///     }
/// }
///
/// # let client = cubecl::default_client()?;
/// # client.set_disk_cache(cubecl::DiskCache::off());
/// let mut output = client.empty::<u32>(1000)?;
/// let with_units = |units| {
///     move |client: &ComputeClient, output: &mut Buffer<u32>| {
///         count::launch(client, Grid::linear(output.len()).with_units_per_cube(units), output)
///     }
/// };
/// Autotune::new("count", output.len().next_power_of_two(), with_units(256))
///     .candidate("small cubes", with_units(64))
///     .run(&client, &mut output)?;
/// assert_eq!(client.download(output.slice(998..))?, [998, 999]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub struct Autotune<'a, O> {
    operation: &'a str,
    key: String,
    /// The first is the reference.
    candidates: Vec<Candidate<'a, O>>,
    tolerance: Option<f64>,
}

struct Candidate<'a, O> {
    name: String,
    run: Box<Run<'a, O>>,
}

type Run<'a, O> = dyn Fn(&ComputeClient, &mut O) -> Result<()> + 'a;

/// The rankings of one device, by operation, key and candidates' names.
#[derive(Default)]
pub(crate) struct Rankings(Mutex<HashMap<String, Arc<Entry>>>);

#[derive(Default)]
struct Entry {
    /// Fastest first.
    ranking: OnceLock<Vec<Ranked>>,
    tuning: Mutex<()>,
}

struct Ranked {
    candidate: usize,
    /// Whether it agreed with the reference in this process. Its code may have changed since another.
    is_right: OnceLock<bool>,
}

thread_local!(static IS_TUNING: Cell<bool> = const { Cell::new(false) });

/// Marks the thread as tuning until it is dropped.
struct Tuning {
    was_tuning: bool,
}

impl Tuning {
    fn start() -> Self {
        Self { was_tuning: IS_TUNING.replace(true) }
    }
}

impl Drop for Tuning {
    fn drop(&mut self) {
        IS_TUNING.set(self.was_tuning);
    }
}

impl<'a, O: TuneOutput> Autotune<'a, O> {
    /// An operation whose only candidate so far is `reference`, which is trusted to be right.
    ///
    /// Calls whose keys print alike share a ranking, so round sizes in it.
    pub fn new(
        operation: &'a str,
        key: impl Debug,
        reference: impl Fn(&ComputeClient, &mut O) -> Result<()> + 'a,
    ) -> Self {
        Self { operation, key: format!("{key:?}"), candidates: Vec::new(), tolerance: None }
            .candidate("reference", reference)
    }

    /// Adds a candidate.
    #[must_use]
    pub fn candidate(
        mut self,
        name: impl Into<String>,
        run: impl Fn(&ComputeClient, &mut O) -> Result<()> + 'a,
    ) -> Self {
        self.candidates.push(Candidate { name: name.into(), run: Box::new(run) });
        self
    }

    /// How far a float may be from the reference's, as a fraction of its size plus that of a typical
    /// element. The default is 0.03 for the 16-bit floats, 0.001 for `f32` and 1e-9 for `f64`.
    /// Other types must be equal.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Queues the best candidate that accepts the problem, tuning first if the key is new. It
    /// gives that candidate's name.
    ///
    /// While recording, the inputs may not have been computed, so a key that is new to the process
    /// gets the reference. Run the work once before recording it. The reference also runs while there is no memory for the
    /// scratch outputs.
    pub fn run(&self, client: &ComputeClient, output: &mut O) -> Result<&str> {
        let id = format!("{:?}", (self.operation, &self.key, self.names(), self.tolerance));
        let entry = lock(&client.device.rankings.0).entry_ref(&id).or_default().clone();
        if entry.ranking.get().is_none() && !client.device.offline {
            // A thread that is tuning never waits for another, so nested operations cannot deadlock.
            let turn = match IS_TUNING.get() {
                true => entry.tuning.try_lock().ok(),
                false => Some(lock(&entry.tuning)),
            };
            if turn.is_some()
                && entry.ranking.get().is_none()
                && let Some(ranking) = self.recall_or_tune(client, &id, output)?
            {
                entry.ranking.get_or_init(|| ranking);
            }
        }

        let mut refusals = Vec::new();
        let untuned = [Ranked { candidate: 0, is_right: true.into() }];
        for ranked in entry.ranking.get().map_or(&untuned[..], Vec::as_slice) {
            if !self.is_trusted(ranked, client, output)? {
                continue;
            }
            let Candidate { name, run } = &self.candidates[ranked.candidate];
            match run(client, output) {
                Ok(()) => return Ok(name),
                Err(error @ Error::DeviceLost(_)) => return Err(error),
                Err(error) => refusals.push(format!("`{name}`: {error}")),
            }
        }
        Err(Error::Autotune { operation: self.operation.into(), message: refusals.join("; ") })
    }

    /// Whether a candidate is known to be right, trying it now if it comes from the disk.
    fn is_trusted(&self, ranked: &Ranked, client: &ComputeClient, output: &O) -> Result<bool> {
        let is_right = ranked.is_right.get().copied();
        if ranked.candidate == 0 || is_right.is_some() || client.recorder().is_some() {
            return Ok(ranked.candidate == 0 || is_right == Some(true));
        }
        let _tuning = Tuning::start();
        match Trial::new(self, client, output)?.judge(&self.candidates[ranked.candidate]) {
            Ok(Verdict::Right) => Ok(*ranked.is_right.get_or_init(|| true)),
            Ok(Verdict::Wrong(_)) => Ok(*ranked.is_right.get_or_init(|| false)),
            Ok(Verdict::Declined(_)) | Err(Error::OutOfMemory { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn recall_or_tune(
        &self,
        client: &ComputeClient,
        id: &str,
        output: &O,
    ) -> Result<Option<Vec<Ranked>>> {
        let (info, cache) = (client.info(), client.device.disk_cache());
        let device =
            format!("{:?}", (info.backend, &info.name, &info.driver, info.features, &info.limits));
        let key = ["ranking", &device, id];
        let parse = |text: String| -> Option<Vec<usize>> {
            let index =
                |word: &str| word.parse().ok().filter(|&index| index < self.candidates.len());
            text.split(' ').map(index).collect()
        };
        if let Some(ranking) =
            cache.get(&key).and_then(|bytes| parse(String::from_utf8(bytes).ok()?))
        {
            let unchecked = |candidate| Ranked { candidate, is_right: OnceLock::new() };
            return Ok(Some(ranking.into_iter().map(unchecked).collect()));
        }
        if client.recorder().is_some() {
            return Ok(None);
        }
        let _span =
            tracing::info_span!("tune", operation = self.operation, key = self.key).entered();
        let _tuning = Tuning::start();
        // Earlier work would compete with the candidates. Its faults stay for the user's next sync.
        let queue = client.queue();
        let serial = queue.lock().serial;
        queue.wait_until(serial)?;
        let ranking = match Trial::new(self, client, output)?.rank() {
            // The operation itself may still fit.
            Err(Error::OutOfMemory { .. }) => return Ok(None),
            ranking => ranking?,
        };
        cache.put(&key, Vec::from_iter(ranking.iter().map(usize::to_string)).join(" ").as_bytes());
        let checked = |candidate| Ranked { candidate, is_right: true.into() };
        Ok(Some(ranking.into_iter().map(checked).collect()))
    }
}

impl<O> Debug for Autotune<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Autotune({}, {}, {:?})", self.operation, self.key, self.names())
    }
}

impl<O> Autotune<'_, O> {
    fn names(&self) -> Vec<&str> {
        self.candidates.iter().map(|candidate| &*candidate.name).collect()
    }
}
