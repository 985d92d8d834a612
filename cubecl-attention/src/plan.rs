//! Which kernel runs, and with what numbers.

use core::fmt;
use core::str::FromStr;

use cubecl_runtime::{ComputeClient, DeviceInfo, Error, Result};
use cubecl_tiles::planning::PlanText;

use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::kernels::{self, Decline, Kernel, Numbers, Pass, require};
use crate::merge;
use crate::problem::Problem;

/// A kernel and its numbers.
///
/// As text it is the kernel's name and then, after a colon, any of its numbers: `mma:rows=64,stages=2`.
/// Those that are left out or 0 are chosen to suit the call. The kernels and their numbers may change
/// in any release.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Plan {
    name: Name,
    numbers: Numbers,
    /// Into how many parts a forward pass cuts the keys of each query.
    splits: usize,
}

macro_rules! kernels {
    ($($text:literal => $name:ident($kernel:ty),)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Name {
            $($name,)*
        }

        impl Name {
            const ALL: &[Self] = &[$(Self::$name,)*];

            fn text(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }
        }

        /// Evaluates an expression in which `K` is the kernel of this name.
        macro_rules! with_kernel {
            ($value:expr, $K:ident => $body:expr) => {
                match $value { $(Name::$name => { type $K = $kernel; $body })* }
            };
        }
    };
}

// The first that prefers a problem gets it. The last takes any.
kernels! {
    "hopper" => Hopper(kernels::hopper::Hopper),
    "mma" => Mma(kernels::mma::Mma),
    "cmma" => Cmma(kernels::cmma::Cmma),
    "tiled" => Tiled(kernels::tiled::Tiled),
}

impl Plan {
    /// The name of its kernel, such as `hopper`.
    pub fn kernel(&self) -> &'static str {
        self.name.text()
    }

    /// The plans that can run a pass, starting with the default one.
    pub(crate) fn candidates(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Self> {
        let mut plans = Vec::from_iter(Self::ranked(problem, pass, device));
        plans.dedup();
        plans
    }

    fn ranked(problem: &Problem, pass: Pass, device: &DeviceInfo) -> impl Iterator<Item = Self> {
        let prefers = move |name: Name| with_kernel!(name, K => K::prefers(problem, pass, device));
        let names = [true, false].into_iter().flat_map(move |wanted| {
            Name::ALL.iter().copied().filter(move |&name| prefers(name) == wanted)
        });
        names.flat_map(move |name| {
            let open = Self { name, numbers: Numbers::default(), splits: 0 };
            open.completions(problem, pass, device).filter_map(Result::ok)
        })
    }

    /// The plan that runs a pass, with all its numbers.
    pub(crate) fn resolve(
        forced: Option<Self>,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> Result<Self> {
        let Some(plan) = forced else {
            let refusal = || Error::Unsupported(format!("{} cannot run {problem}", device.id));
            return Self::ranked(problem, pass, device).next().ok_or_else(refusal);
        };
        let first_that_runs =
            plan.completions(problem, pass, device).reduce(|a, b| a.or_else(|why| b.or(Err(why))));
        first_that_runs.unwrap_or(Err("none of its variants suits this pass")).map_err(|why| {
            let message = format!("`{plan}` cannot run {problem} on {}: {why}", device.id);
            Error::invalid_argument("plan", message)
        })
    }

    /// This plan with its open numbers taken from each of the kernel's own choices.
    fn completions(
        self,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> impl Iterator<Item = Result<Self, Decline>> {
        let choices = with_kernel!(self.name, K => K::choices(problem, pass, device));
        choices.into_iter().map(move |choice| {
            let numbers = self.numbers.or(choice);
            with_kernel!(self.name, K => K::check(numbers, problem, pass, device))?;
            let usual = match pass {
                Pass::Forward => with_kernel!(self.name, K => K::splits(numbers, problem, device)),
                Pass::Backward => None,
            };
            require(self.splits <= 1 || usual.is_some(), "it cannot split the keys")?;
            let splits = if self.splits == 0 { usual.unwrap_or(1) } else { self.splits };
            Ok(Self { name: self.name, numbers, splits })
        })
    }

    pub(crate) fn forward<F: Functions>(
        self,
        client: &ComputeClient,
        job: &Job<F>,
        outputs: Outputs,
    ) -> Result<()> {
        let launch = |outputs: Outputs| with_kernel!(self.name, K => K::forward(client, job, self.numbers, self.splits, outputs));
        if self.splits == 1 {
            launch(outputs)
        } else {
            merge::parts(client, (self.splits, job.unit()), outputs, launch)
        }
    }

    pub(crate) fn backward<F: Functions>(
        self,
        client: &ComputeClient,
        job: &Job<F>,
        tensors: Backward,
    ) -> Result<()> {
        with_kernel!(self.name, K => K::backward(client, job, self.numbers, tensors))
    }

    fn named_numbers(&mut self) -> Vec<(&'static str, &mut usize)> {
        self.numbers.named().into_iter().chain([("splits", &mut self.splits)]).collect()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = *self;
        let numbers = plan.named_numbers().into_iter().filter(|(_, value)| **value != 0);
        let numbers = Vec::from_iter(numbers.map(|(name, value)| format!("{name}={value}")));
        f.pad(format!("{}:{}", self.kernel(), numbers.join(",")).trim_end_matches(':'))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = Vec::from_iter(Name::ALL.iter().map(|name| name.text()));
        let text = PlanText::new(text);
        let name = Name::ALL[text.kernel(&names)?];
        let mut plan = Self { name, numbers: Numbers::default(), splits: 0 };
        text.read_numbers(plan.named_numbers())?;
        Ok(plan)
    }
}
