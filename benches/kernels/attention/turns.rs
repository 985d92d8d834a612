//! Times our methods for one workload in turns with PyTorch's.

use std::time::Duration;

use cubecl::random::Generator;
use cubecl::{BackendKind, ComputeClient, Error};

use super::check::check;
use super::workload::{CAP, Method, Operands, Rule, Stage, Workload};
use crate::harness::{Measurement, Result, Suite};
use crate::torch::Torch;
use crate::turns::{Contender, Pace, compile, time};

/// Decoding rotates through this many caches, so that each is cold in the L2.
const CACHES: usize = 3;

/// PyTorch's back end.
#[derive(Clone, Copy)]
pub enum Peer {
    Cudnn,
    Flash,
    /// The only fused one for `f32`.
    Efficient,
    Flex,
}

impl Peer {
    fn name(self) -> &'static str {
        match self {
            Self::Cudnn => "cuDNN",
            Self::Flash => "flash",
            Self::Efficient => "efficient",
            Self::Flex => "flex",
        }
    }

    /// A workload as `torch_turns.py` spells it. Its caches are never paged.
    fn work(self, workload: &Workload) -> String {
        let Workload { dtype, shape: [batch, heads, keys, dim], key_heads, .. } = workload;
        let stage = match workload.stage {
            Stage::Forward => "forward",
            Stage::Backward => "backward",
            Stage::Decode => "decode",
        };
        let rule = match workload.rule {
            Rule::Plain => "plain".into(),
            Rule::Causal => "causal".into(),
            Rule::SoftCap => format!("cap {CAP}"),
            Rule::Documents => (workload.document_lengths().iter())
                .fold("documents".into(), |text, length| format!("{text} {length}")),
        };
        let backend = self.name().to_lowercase();
        format!(
            "attention {backend} {stage} {dtype} {batch} {heads} {key_heads} {keys} {dim} {rule}"
        )
    }
}

/// Prints a line for each of its methods.
pub struct Row {
    pub group: &'static str,
    pub workload: Workload,
    pub peer: Peer,
    pub methods: Vec<Method>,
}

impl Row {
    pub fn name(&self, method: Method) -> String {
        let name = self.workload.name();
        match method {
            Method::Default => name,
            Method::Forced(plan) => format!("{name} / {plan}"),
            Method::Deterministic => format!("{name} / deterministic"),
            Method::Composed => format!("{name} / composed"),
        }
    }

    fn operands(&self, client: &ComputeClient) -> Result<Vec<Operands>> {
        let mut generator = Generator::new(1);
        let count = if self.workload.stage == Stage::Decode { CACHES } else { 1 };
        let set = |_| {
            let mut operands = self.workload.allocate(client)?;
            self.workload.prepare(client, &mut generator, &mut operands)?;
            Ok(operands)
        };
        (0..count).map(set).collect()
    }

    /// Each method's measurement. Without PyTorch, the composed form is the peer if it is there.
    fn measure(
        &self,
        client: &ComputeClient,
        torch: Option<&Torch>,
    ) -> Result<Vec<Result<Measurement>>> {
        let (workload, sets) = (&self.workload, self.operands(client)?);
        let (burst, rest) = (Duration::from_millis(3), Duration::from_millis(30));
        let pace = Pace { burst, rest, rounds: if client.info().is_gpu { 9 } else { 1 } };
        let contender = |&method: &Method| {
            let run = |client: &ComputeClient, set: &Operands| workload.run(client, set, method);
            check(client, workload, &sets[0], || run(client, &sets[0]))?;
            let each = time(client, || Ok(run(client, &sets[0])?))?;
            let launches = pace.launches(each, 1).next_multiple_of(sets.len());
            Contender::recorded(client, launches, &sets, run)
        };
        let mut ours = Vec::from_iter(self.methods.iter().map(contender));
        let launches = ours.iter().flatten().next().map(|it| it.launches);
        let mut theirs = torch.zip(launches).and_then(|(torch, launches)| {
            Contender::torch(torch, launches, sets.len(), &self.peer.work(workload))
                .inspect_err(|error| eprintln!("{}: no peer: {error}", workload.name()))
                .ok()
        });
        pace.take_turns(client, ours.iter_mut().flatten().chain(&mut theirs).collect())?;

        let ours = Vec::from_iter(ours.into_iter().map(|it| it.map(Contender::median)));
        let composed = self.methods.iter().position(|&method| method == Method::Composed);
        let composed = composed.and_then(|index| Some(("composed", *ours[index].as_ref().ok()?)));
        let peer = theirs.map(|it| (self.peer.name(), it.median())).or(composed);
        let describe = |time: Measurement| {
            let time = match workload.stage {
                Stage::Decode => time.bytes(workload.cache_bytes()),
                _ => time.flops(workload.flops()),
            };
            peer.iter().fold(time, |time, (name, peer)| time.beside(name, peer))
        };
        Ok(ours.into_iter().map(|time| time.map(describe)).collect())
    }
}

/// Whether an error says that the device lacks something.
fn is_lack(error: &Error) -> bool {
    match error {
        Error::Unsupported(_) | Error::LimitExceeded { .. } | Error::OutOfMemory { .. } => true,
        Error::InvalidArgument { name, .. } => name == "plan",
        _ => false,
    }
}

pub fn run(suite: &mut Suite, rows: &[Row]) {
    let client = suite.client().clone();
    // PyTorch takes seconds to start, which it does while the kernels compile.
    let has_peer = client.info().backend == BackendKind::Cuda && !rows.is_empty();
    let torch = has_peer.then(Torch::start).flatten();
    compile(&client, rows, |client, row| {
        let operands = row.workload.allocate(client)?;
        row.methods.iter().for_each(|&method| drop(row.workload.run(client, &operands, method)));
        Ok(())
    });
    for row in rows {
        let outcomes =
            row.measure(&client, torch.as_ref()).unwrap_or_else(|error| vec![Err(error)]);
        for (&method, outcome) in row.methods.iter().zip(outcomes) {
            match outcome {
                Err(error) if error.downcast_ref().is_some_and(is_lack) => {
                    eprintln!("{}: skipped: {error}", row.name(method));
                }
                outcome => suite.report(&row.name(method), outcome),
            }
        }
    }
}
