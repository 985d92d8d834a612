//! Times the contenders for one product in turns, in short bursts.
//!
//! A long run meets the card's power limit, and then its time depends on what ran before. So each
//! turn is a graph of about 3 ms after a rest of 30 ms, over operands that together exceed the L2.

use std::collections::HashMap;
use std::time::Duration;

use cubecl::matmul::Plan;
use cubecl::prelude::*;

use super::product::{Author, Operands, Pool, Product};
use crate::busy;
use crate::harness::{Measurement, Result, Suite};

const BURST: Duration = Duration::from_millis(3);
const REST: Duration = Duration::from_millis(30);
const ROTATED_BYTES: usize = 200_000_000;

struct Contender<'a> {
    burst: Box<dyn Fn() -> Result<()> + 'a>,
    launches: usize,
    times: Vec<Duration>,
}

impl Contender<'_> {
    fn median(mut self) -> Measurement {
        self.times.sort();
        Measurement::new(self.times[self.times.len() / 2]).per(self.launches)
    }
}

/// What all products share.
pub struct Arena {
    client: ComputeClient,
    rounds: usize,
    pools: HashMap<DType, Pool>,
    #[cfg(feature = "cuda")]
    cublas: std::cell::OnceCell<Option<super::cublas::Cublas>>,
}

/// One product's operands.
struct Round<'a> {
    client: &'a ComputeClient,
    product: &'a Product,
    pool: &'a Pool,
    sets: Vec<Operands>,
}

impl Round<'_> {
    fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let mut outcome = Ok(());
        if self.client.info().is_gpu {
            // The host queues the turn meanwhile.
            busy::delay(self.client)?;
        }
        let time = self.client.profile(|| {
            outcome = work();
            Ok(())
        })?;
        outcome.map(|()| time)
    }

    /// Checks a way to compute the product, and gives how many launches make a burst.
    fn rehearse(&self, author: Author, run: impl Fn() -> Result<()>) -> Result<usize> {
        cubecl::std::fill(self.client, &mut self.sets[0].out.clone(), f32::NAN)?;
        run()?;
        self.product.check(self.client, self.pool, &self.sets[0], author)?;
        let least = if self.client.info().is_gpu { 3 } else { 1 };
        Ok((BURST.div_duration_f64(self.time(run)?) as usize).clamp(least, 256))
    }

    fn ours(&self, plan: Option<Plan>) -> Result<Contender<'_>> {
        let launches = self.rehearse(Author::Cubecl, || {
            Ok(self.product.run(self.client, &self.sets[0], plan)?)
        })?;
        let recording = self.client.record(|client| {
            self.sets
                .iter()
                .cycle()
                .take(launches)
                .try_for_each(|set| self.product.run(client, set, plan))
        })?;
        Ok(Contender {
            burst: Box::new(move || Ok(recording.replay()?)),
            launches,
            times: Vec::new(),
        })
    }

    /// For a fused product this is cuBLAS and then a gelu kernel.
    #[cfg(feature = "cuda")]
    fn theirs<'a>(&'a self, cublas: &'a super::cublas::Cublas) -> Result<Contender<'a>> {
        let describe = |set: &Operands| {
            Ok([cublas.describe(&set.a)?, cublas.describe(&set.b)?, cublas.describe(&set.out)?])
        };
        let matrices = self.sets.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let run = move |launches: usize| {
            (0..launches).map(|launch| launch % self.sets.len()).try_for_each(|set| {
                // SAFETY: `Product::operands` gave them these sizes, and `self` keeps them.
                unsafe { cublas.multiply(self.product.sizes, &matrices[set], self.product.tf32)? };
                if self.product.is_fused {
                    let out = &mut self.sets[set].out.clone();
                    cubecl::std::map_in_place(self.client, out, super::product::Gelu)?;
                }
                Ok(())
            })
        };
        let launches = self.rehearse(Author::Cublas, || run(1))?;
        let burst: Box<dyn Fn() -> Result<()>> = if self.product.is_fused {
            Box::new(move || run(launches))
        } else {
            let graph = cublas.capture(|| run(launches))?;
            Box::new(move || Ok(graph.launch()?))
        };
        Ok(Contender { burst, launches, times: Vec::new() })
    }
}

impl Arena {
    pub fn new(client: &ComputeClient, rounds: usize) -> Self {
        Self {
            client: client.clone(),
            rounds: if client.info().is_gpu { rounds } else { 3 },
            pools: HashMap::new(),
            #[cfg(feature = "cuda")]
            cublas: Default::default(),
        }
    }

    /// Prints a row for each plan that the words stand for.
    pub fn run(&mut self, suite: &mut Suite, product: &Product, plans: &[&str]) {
        match self.measure(product, plans) {
            Ok(rows) => rows.into_iter().for_each(|(name, outcome)| suite.row(&name, |_| outcome)),
            Err(error) => suite.row(&product.name, |_| Err(error)),
        }
    }

    fn measure(
        &mut self,
        product: &Product,
        plans: &[&str],
    ) -> Result<Vec<(String, Result<Measurement>)>> {
        let (client, dtype, [a, b, out]) = (&self.client, product.dtype, product.lens());
        let rotated = if client.info().is_gpu { ROTATED_BYTES / dtype.size() } else { 1 };
        let sets = rotated.div_ceil(a + b + out).min(256);
        if self.pools.get(&dtype).is_none_or(|pool| pool.values.len() < sets * (a + b)) {
            self.pools.insert(dtype, Pool::new(client, dtype, (sets * (a + b)).max(2 * rotated))?);
        }
        let pool = &self.pools[&dtype];
        let sets =
            (0..sets).map(|set| product.operands(client, pool, set)).collect::<Result<_>>()?;
        let round = Round { client, product, pool, sets };
        let plans = product.plans(&round.sets[0], plans)?;
        // Compile side by side. Any error comes up again below.
        std::thread::scope(|scope| {
            for &(_, plan) in &plans {
                let set = &round.sets[0];
                scope.spawn(move || client.record(|client| product.run(client, set, plan)).is_ok());
            }
        });

        let mut ours = Vec::from_iter(plans.iter().map(|&(_, plan)| round.ours(plan)));
        let mut peer = None;
        #[cfg(feature = "cuda")]
        if client.info().backend == cubecl::BackendKind::Cuda {
            let open = || {
                super::cublas::Cublas::open(client)
                    .inspect_err(|error| eprintln!("no cuBLAS: {error}"))
                    .ok()
            };
            peer = self.cublas.get_or_init(open).as_ref().map(|it| round.theirs(it)).transpose()?;
        }
        let mut order = Vec::from_iter(ours.iter_mut().flatten().chain(&mut peer));
        busy::wake(client)?;
        for _ in 0..self.rounds {
            for contender in &mut order {
                std::thread::sleep(REST);
                contender.times.push(round.time(&contender.burst)?);
            }
            order.reverse();
        }
        let peer = peer.map(Contender::median);
        let rows = plans.into_iter().zip(ours).map(|((name, _), contender)| {
            let time = contender.map(|it| it.median().flops(product.flops()));
            (
                name,
                time.map(|time| peer.iter().fold(time, |time, peer| time.beside("cuBLAS", peer))),
            )
        });
        Ok(rows.collect())
    }
}
