//! Runs candidates on scratch outputs, to compare them with the reference and to time them.

use core::time::Duration;

use super::output::{self, Snapshot, Start};
use super::{Autotune, Candidate, TuneOutput};
use crate::{ComputeClient, Error, Result};

/// About how long each candidate is timed for.
const TIMING_BUDGET: Duration = Duration::from_millis(20);

pub(super) struct Trial<'a, O> {
    operation: &'a Autotune<'a, O>,
    /// On a stream of its own.
    client: ComputeClient,
    output: &'a O,
    /// The reference's results from a copy and from zeros, once they are needed.
    expected: Vec<Snapshot>,
}

pub(super) enum Verdict {
    Right,
    /// It panicked, or disagrees.
    Wrong(String),
    /// It is not for this problem.
    Declined(Error),
}

impl<'a, O: TuneOutput> Trial<'a, O> {
    pub fn new(
        operation: &'a Autotune<'a, O>,
        client: &ComputeClient,
        output: &'a O,
    ) -> Result<Self> {
        Ok(Self { operation, client: client.new_stream()?, output, expected: Vec::new() })
    }

    fn attempt(&self, candidate: &Candidate<O>, start: Start) -> Result<Snapshot> {
        let mut scratch = output::scratch(&self.client, self.output, start)?;
        let outcome = (candidate.run)(&self.client, &mut scratch);
        // A candidate that fails halfway must not leave its faults to the next.
        self.client.sync().and(outcome)?;
        Snapshot::take(&self.client, &scratch)
    }

    /// Starting from a copy suits operations that read their output. Starting from zeros catches a
    /// candidate that skips elements where the copy happens to be right already.
    fn run_reference(&mut self) -> Result<()> {
        if self.expected.is_empty() {
            let reference = &self.operation.candidates[0];
            self.expected.push(self.attempt(reference, Start::Copy)?);
            self.expected.extend(self.attempt(reference, Start::Zeros));
        }
        Ok(())
    }

    /// An error is the reference's or the device's, and says nothing about the candidate.
    pub fn judge(&mut self, candidate: &Candidate<O>) -> Result<Verdict> {
        for (index, start) in [Start::Copy, Start::Zeros].into_iter().enumerate() {
            if index > 0 && index >= self.expected.len() {
                break;
            }
            let found = match self.attempt(candidate, start) {
                Err(error @ Error::DeviceLost(_)) => return Err(error),
                found @ (Ok(_) | Err(Error::KernelPanic(_) | Error::Check(_))) => found,
                Err(error) => return Ok(Verdict::Declined(error)),
            };
            self.run_reference()?;
            let compare = |found| self.expected[index].compare(&found, self.operation.tolerance);
            if let Err(reason) = found.map_err(|error| error.to_string()).and_then(compare) {
                return Ok(Verdict::Wrong(reason));
            }
        }
        Ok(Verdict::Right)
    }

    /// The indices of the candidates that are right, fastest first.
    pub fn rank(mut self) -> Result<Vec<usize>> {
        self.run_reference()?;
        let mut times = Vec::new();
        for (index, candidate) in self.operation.candidates.iter().enumerate() {
            let verdict = if index == 0 { Verdict::Right } else { self.judge(candidate)? };
            let error = match verdict {
                Verdict::Right => match self.time(candidate) {
                    Ok(time) => {
                        tracing::info!(candidate = candidate.name, ?time, "timed");
                        times.push((time, index));
                        continue;
                    }
                    Err(error) if index == 0 || matches!(error, Error::DeviceLost(_)) => {
                        return Err(error);
                    }
                    Err(error) => error.to_string(),
                },
                Verdict::Wrong(reason) => reason,
                Verdict::Declined(error) => error.to_string(),
            };
            tracing::info!(candidate = candidate.name, %error, "dropped");
        }
        times.sort();
        Ok(times.into_iter().map(|(_, index)| index).collect())
    }

    fn time(&self, candidate: &Candidate<O>) -> Result<Duration> {
        let client = &self.client;
        let mut scratch = output::scratch(client, self.output, Start::Copy)?;
        let mut run = || (candidate.run)(client, &mut scratch);
        let timed =
            client.profile(&mut run).and_then(|first| match (TIMING_BUDGET.div_duration_f64(first)
                as usize)
                .min(15)
            {
                0 => Ok(first),
                samples => Ok(client.profile_each(samples.max(3), run)?.median()),
            });
        client.sync().and(timed)
    }
}
