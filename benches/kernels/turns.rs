//! Times contenders for the same work in turns, in short bursts.
//!
//! A long run meets the card's power limit, and then its time depends on what ran before. So each
//! turn is a short graph after a rest.

use std::time::Duration;

use cubecl::ComputeClient;

use crate::busy;
use crate::harness::{Measurement, Result, on_all_cores};
use crate::torch::Torch;

#[derive(Clone, Copy)]
pub struct Pace {
    pub burst: Duration,
    pub rest: Duration,
    pub rounds: usize,
}

impl Pace {
    /// How many launches that take this long make a burst.
    pub fn launches(self, each: Duration, least: usize) -> usize {
        (self.burst.div_duration_f64(each) as usize).clamp(least, 256)
    }

    /// Gives each contender its turns, in an order that favours none.
    pub fn take_turns(self, client: &ComputeClient, mut order: Vec<&mut Contender>) -> Result<()> {
        busy::wake(client)?;
        for _ in 0..self.rounds {
            for contender in &mut order {
                std::thread::sleep(self.rest);
                contender.times.push((contender.turn)()?);
            }
            order.reverse();
        }
        Ok(())
    }
}

pub struct Contender<'a> {
    /// Runs a burst, and gives its time.
    turn: Box<dyn Fn() -> Result<Duration> + 'a>,
    pub launches: usize,
    times: Vec<Duration>,
}

impl<'a> Contender<'a> {
    pub fn new(launches: usize, turn: impl Fn() -> Result<Duration> + 'a) -> Self {
        Self { turn: Box::new(turn), launches, times: Vec::new() }
    }

    /// A recording of launches that rotate through sets of operands.
    pub fn recorded<T>(
        client: &'a ComputeClient,
        launches: usize,
        sets: &[T],
        run: impl Fn(&ComputeClient, &T) -> cubecl::Result<()>,
    ) -> Result<Self> {
        let mut sets = sets.iter().cycle().take(launches);
        let recording = client.record(|client| sets.try_for_each(|set| run(client, set)))?;
        Ok(Self::new(launches, move || time(client, || Ok(recording.replay()?))))
    }

    /// PyTorch's graph of some work that `torch_turns.py` lists, which replaces its previous one. It
    /// has operands of its own, whose values are drawn as ours are.
    pub fn torch(torch: &'a Torch, launches: usize, sets: usize, work: &str) -> Result<Self> {
        torch.ask(&format!("prepare {launches} {sets} {work}"))?;
        Ok(Self::new(launches, || Ok(Duration::from_secs_f64(torch.ask("time")?))))
    }

    pub fn median(mut self) -> Measurement {
        self.times.sort();
        Measurement::new(self.times[self.times.len() / 2]).per(self.launches)
    }
}

/// The time of one turn on the device.
pub fn time(client: &ComputeClient, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let mut outcome = Ok(());
    if client.info().is_gpu {
        // The host queues the turn meanwhile.
        busy::delay(client)?;
    }
    let time = client.profile(|| {
        outcome = work();
        Ok(())
    })?;
    outcome.map(|()| time)
}

/// Compiles the kernels of some rows on all cores. Any error comes up again when they are run.
pub fn compile<T: Sync>(
    client: &ComputeClient,
    rows: &[T],
    run: impl Fn(&ComputeClient, &T) -> Result<()> + Sync,
) {
    // What is only recorded does not run.
    on_all_cores(rows, |row| drop(client.record(|client| run(client, row).or(Ok(())))));
}
