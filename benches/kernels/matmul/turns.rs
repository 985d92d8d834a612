//! Times the contenders for one product in turns, over operands that together exceed the L2.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::time::Duration;

use cubecl::BackendKind;
use cubecl::matmul::Plan;
use cubecl::prelude::*;

use super::check::{Author, Expected};
use super::plans;
use super::product::{Kind, Operands, Product, pool};
use crate::harness::{Measurement, Result, Suite};
use crate::torch::Torch;
use crate::turns::{self, Contender, Pace, time};

const ROTATED_BYTES: usize = 200_000_000;

/// Rows that come by the hundred take less time each.
fn pace(product: &Product, is_gpu: bool) -> Pace {
    let (burst, rest, rounds) = match product.name.rsplit(' ').next() {
        Some("brief") => (400, 1_000, 3),
        Some("layer") => (1_000, 10_000, 7),
        _ => (3_000, 30_000, if is_gpu { 11 } else { 3 }),
    };
    Pace { burst: Duration::from_micros(burst), rest: Duration::from_micros(rest), rounds }
}

/// What all products share.
pub struct Arena {
    client: ComputeClient,
    pools: HashMap<DType, TensorHandle>,
    #[cfg(feature = "cuda")]
    cublas: OnceCell<Option<super::cublas::Cublas>>,
    torch: OnceCell<Option<Torch>>,
}

/// One product's operands.
struct Round<'a> {
    client: &'a ComputeClient,
    product: &'a Product,
    pace: Pace,
    sets: Vec<Operands>,
    /// Of the first set.
    expected: Expected,
}

impl<'a> Round<'a> {
    fn new(
        client: &'a ComputeClient,
        product: &'a Product,
        pools: &mut HashMap<DType, TensorHandle>,
    ) -> Result<Self> {
        let (dtype, [a, b, _], is_gpu) = (product.dtype, product.lens(), client.info().is_gpu);
        let rotated = if is_gpu { ROTATED_BYTES } else { 1 };
        let sets = rotated.div_ceil(product.bytes()).min(256);
        if pools.get(&dtype).is_none_or(|pool| pool.len() < sets * (a + b)) {
            pools.insert(
                dtype,
                pool(client, dtype, (sets * (a + b)).max(2 * rotated / dtype.size()))?,
            );
        }
        let sets = (0..sets).map(|set| product.operands(client, &pools[&dtype], set));
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let expected = Expected::new(client, product, &sets[0])?;
        Ok(Self { client, product, pace: pace(product, is_gpu), sets, expected })
    }

    /// Checks a way to compute the product, and gives how many launches make a burst.
    fn rehearse(&self, author: Author, run: impl Fn() -> Result<()>) -> Result<usize> {
        cubecl::std::fill(self.client, &mut self.sets[0].out.clone(), f32::NAN)?;
        run()?;
        self.expected.check(self.client, self.product, &self.sets[0].out, author)?;
        let least = if self.client.info().is_gpu { 3 } else { 1 };
        Ok(self.pace.launches(time(self.client, run)?, least))
    }

    fn ours(&self, plan: Option<Plan>) -> Result<Contender<'_>> {
        let run = |client: &ComputeClient, set: &Operands| self.product.run(client, set, plan);
        let launches = self.rehearse(Author::Cubecl, || Ok(run(self.client, &self.sets[0])?))?;
        Contender::recorded(self.client, launches, &self.sets, run)
    }

    /// For a fused product this is cuBLAS and then a gelu kernel.
    #[cfg(feature = "cuda")]
    fn cublas(&'a self, cublas: &'a super::cublas::Cublas) -> Result<Contender<'a>> {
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
        if self.product.is_fused {
            return Ok(Contender::new(launches, move || time(self.client, || run(launches))));
        }
        let graph = cublas.capture(|| run(launches))?;
        Ok(Contender::new(launches, move || time(self.client, || Ok(graph.launch()?))))
    }

    fn torch(&self, torch: &'a Torch, launches: usize) -> Result<Contender<'a>> {
        let [_, m, n, k] = self.product.sizes;
        let work = match &self.product.kind {
            Kind::Scaled(kind) => format!("scaled {m} {n} {k} {kind} {}", self.product.fast_sums),
            Kind::Grouped(sizes) => {
                sizes.iter().fold(format!("grouped {n} {k}"), |text, size| format!("{text} {size}"))
            }
            kind => return Err(format!("PyTorch is no peer for {kind:?}").into()),
        };
        Contender::torch(torch, launches, self.sets.len(), &work)
    }
}

impl Arena {
    pub fn new(client: &ComputeClient) -> Self {
        Self {
            client: client.clone(),
            pools: HashMap::new(),
            #[cfg(feature = "cuda")]
            cublas: OnceCell::new(),
            torch: OnceCell::new(),
        }
    }

    pub fn compile(&self, rows: &[(Product, Vec<&str>)]) {
        turns::compile(&self.client, rows, |client, (product, words)| {
            let pool = TensorHandle::empty(client, product.dtype, &[product.lens().iter().sum()])?;
            let operands = product.operands(client, &pool, 0)?;
            let (call, out) = product.call(&operands)?;
            for (_, plan) in plans::named(&product.name, &call.plans(&out)?, words)? {
                _ = product.run(client, &operands, plan);
            }
            Ok(())
        });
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
        let client = &self.client;
        let round = Round::new(client, product, &mut self.pools)?;
        // Quantized weights compete with the same weights in full.
        let mut dense = product.clone();
        dense.kind = Kind::Dense;
        let is_quantized = matches!(product.kind, Kind::Quantized(_));
        let dense =
            is_quantized.then(|| Round::new(client, &dense, &mut self.pools)).transpose()?;
        let (call, out) = product.call(&round.sets[0])?;
        let plans = plans::named(&product.name, &call.plans(&out)?, plans)?;
        let mut ours = Vec::from_iter(plans.iter().map(|&(_, plan)| round.ours(plan)));
        let launches = ours.iter().flatten().next().map_or(1, |it| it.launches);
        let mut peer = self.peer(dense.as_ref().unwrap_or(&round), launches)?;
        let order = ours.iter_mut().flatten().chain(peer.as_mut().map(|it| &mut it.1));
        round.pace.take_turns(client, order.collect())?;
        let peer = peer.map(|(name, peer)| (name, peer.median()));
        let rows = plans.into_iter().zip(ours).map(|((name, _), contender)| {
            let time = contender.map(|it| it.median().flops(product.flops()));
            (
                name,
                time.map(|time| {
                    peer.iter().fold(time, |time, (name, peer)| time.beside(name, peer))
                }),
            )
        });
        Ok(rows.collect())
    }

    fn peer<'a>(
        &'a self,
        round: &'a Round<'a>,
        launches: usize,
    ) -> Result<Option<(&'static str, Contender<'a>)>> {
        if self.client.info().backend != BackendKind::Cuda {
            return Ok(None);
        }
        #[cfg(feature = "cuda")]
        if round.product.kind == Kind::Dense {
            let open = || {
                super::cublas::Cublas::open(&self.client)
                    .inspect_err(|error| eprintln!("no cuBLAS: {error}"))
                    .ok()
            };
            return self
                .cublas
                .get_or_init(open)
                .as_ref()
                .map(|it| Ok(("cuBLAS", round.cublas(it)?)))
                .transpose();
        }
        self.torch
            .get_or_init(Torch::start)
            .as_ref()
            .map(|it| Ok(("PyTorch", round.torch(it, launches)?)))
            .transpose()
    }
}
