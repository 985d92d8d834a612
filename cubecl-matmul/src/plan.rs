//! Which kernel runs, and with what numbers.

use core::cell::RefCell;
use core::fmt;
use core::str::FromStr;
use std::collections::HashMap;

use cubecl::Argument;
use cubecl_runtime::{ComputeClient, DeviceInfo, Error, Result};
use cubecl_tiles::planning::PlanText;

use crate::epilogue::Epilogue;
use crate::job::Job;
use crate::kernels::{self, Decline, Kernel, Needs, require};
use crate::problem::Problem;
use crate::split;

/// How many plans a thread remembers for a device.
const REMEMBERED: usize = 1024;

/// A kernel and its numbers.
///
/// As text it is the kernel's name and then, after a colon, any of its numbers:
/// `tiled:m=64,n=64`. Every kernel takes `splits`, the number of parts into which K is cut. The
/// kernels and their numbers may change in any release.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Plan {
    variant: Variant,
    /// Into how many parts K is cut.
    splits: usize,
}

macro_rules! kernels {
    ($($name:literal => $variant:ident($kernel:ty),)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Variant {
            $($variant($kernel),)*
        }

        impl Variant {
            const DEFAULTS: &[Self] = &[$(Self::$variant(<$kernel>::DEFAULT),)*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant(_) => $name,)* }
            }

            fn numbers(&mut self) -> Vec<(&'static str, &mut usize)> {
                match self { $(Self::$variant(kernel) => kernel.numbers(),)* }
            }

            fn choose(self, problem: &Problem, device: &DeviceInfo) -> Option<Self> {
                match self { $(Self::$variant(_) => Kernel::choose(problem, device).map(Self::$variant),)* }
            }

            fn candidates(problem: &Problem, device: &DeviceInfo) -> impl Iterator<Item = Self> {
                core::iter::empty()
                    $(.chain(<$kernel>::candidates(problem, device).into_iter().map(Self::$variant)))*
            }

            fn transposes(self, problem: &Problem) -> bool {
                match self { $(Self::$variant(kernel) => kernel.transposes(problem),)* }
            }

            fn into_plan(self, problem: &Problem, device: &DeviceInfo) -> Plan {
                let problem = &problem.transposed_if(self.transposes(problem));
                let splits = match self { $(Self::$variant(kernel) => kernel.splits(problem, device),)* };
                Plan { variant: self, splits }
            }

            fn check(self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
                let problem = &problem.transposed_if(self.transposes(problem));
                match self { $(Self::$variant(kernel) => kernel.check(problem, device),)* }
            }
        }

        impl Plan {
            pub(crate) fn launch<E: Epilogue + 'static>(
                self,
                client: &ComputeClient,
                job: &Job,
                epilogue: impl Argument<E>,
            ) -> Result<()> {
                match self.variant { $(Variant::$variant(kernel) => kernel.launch(client, job, epilogue),)* }
            }
        }
    };
}

// The first that chooses a problem gets it. The last takes any.
kernels! {
    "skinny" => Skinny(kernels::skinny::Skinny),
    "hopper" => Hopper(kernels::hopper::Hopper),
    "mma" => Mma(kernels::mma::Mma),
    "cmma" => Cmma(kernels::cmma::Cmma),
    "tiled" => Tiled(kernels::tiled::Tiled),
}

impl Plan {
    /// The name of its kernel, such as `tiled`.
    pub fn kernel(&self) -> &'static str {
        self.variant.name()
    }

    /// The plan to run untuned. Each thread remembers the latest, as choosing takes longer than a launch.
    pub(crate) fn usual(problem: &Problem, device: &DeviceInfo) -> Result<Self> {
        thread_local! {
            static KNOWN: RefCell<Vec<(DeviceInfo, HashMap<Problem, Plan>)>> = RefCell::default();
        }
        KNOWN.with_borrow_mut(|known| {
            // An id alone does not tell adopted devices apart.
            let index = known.iter().position(|(other, _)| other == device).unwrap_or(known.len());
            if index == known.len() {
                known.push((device.clone(), HashMap::new()));
            }
            let plans = &mut known[index].1;
            if let Some(&plan) = plans.get(problem) {
                return Ok(plan);
            }
            if plans.len() == REMEMBERED {
                plans.clear();
            }
            Ok(*plans.entry(*problem).or_insert(Self::choose(problem, device)?))
        })
    }

    fn choose(problem: &Problem, device: &DeviceInfo) -> Result<Self> {
        let chosen = Variant::DEFAULTS.iter().filter_map(|kernel| kernel.choose(problem, device));
        let plan = chosen
            .map(|variant| variant.into_plan(problem, device))
            .find(|it| it.check(problem, device).is_ok());
        plan.ok_or_else(|| Error::Unsupported(format!("{} cannot multiply {problem}", device.id)))
    }

    /// The plans that are worth timing, starting with the chosen one.
    pub(crate) fn candidates(problem: &Problem, device: &DeviceInfo) -> Result<Vec<Self>> {
        let mut plans = vec![Self::choose(problem, device)?];
        for plan in
            Variant::candidates(problem, device).map(|variant| variant.into_plan(problem, device))
        {
            if !plans.contains(&plan) && plan.check(problem, device).is_ok() {
                plans.push(plan);
            }
        }
        Ok(plans)
    }

    fn check(self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline> {
        require(problem.k > 0 || matches!(self.variant, Variant::Tiled(_)), "K is 0")?;
        match self.splits {
            1 => self.variant.check(problem, device),
            0 => Err("splits must be at least 1"),
            _ if problem.k == 0 => Err("K is 0"),
            _ if !problem.is_plain() => Err("with groups or scales along K, splits must be 1"),
            splits => self.variant.check(&split::parts(problem, splits), device),
        }
    }

    /// If K is cut, the plan for each part and the number of parts.
    pub(crate) fn split(self) -> Option<(Self, usize)> {
        (self.splits != 1).then_some((Self { splits: 1, ..self }, self.splits))
    }

    /// Whether its kernel takes the problem transposed. Its needs are then those of that one.
    pub(crate) fn transposes(self, problem: &Problem) -> bool {
        self.variant.transposes(problem)
    }

    fn numbers(&mut self) -> Vec<(&'static str, &mut usize)> {
        self.variant.numbers().into_iter().chain([("splits", &mut self.splits)]).collect()
    }

    pub(crate) fn needs(self, problem: &Problem, device: &DeviceInfo) -> Result<Needs> {
        self.check(problem, device).map_err(|why| {
            let message = format!("`{self}` cannot multiply {problem} on {}: {why}", device.id);
            Error::invalid_argument("plan", message)
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = *self;
        let numbers = plan.numbers().into_iter().map(|(name, value)| format!("{name}={value}"));
        f.pad(&format!("{}:{}", self.kernel(), Vec::from_iter(numbers).join(",")))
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
        let names = Vec::from_iter(Variant::DEFAULTS.iter().map(|kernel| kernel.name()));
        let text = PlanText::new(text);
        let mut plan = Self { variant: Variant::DEFAULTS[text.kernel(&names)?], splits: 1 };
        text.read_numbers(plan.numbers())?;
        Ok(plan)
    }
}
