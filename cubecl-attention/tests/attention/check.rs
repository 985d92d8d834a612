//! Runs a case under the plans of each device, and compares it with the reference.

use std::collections::HashSet;
use std::sync::LazyLock;

use common::note;
use cubecl::attention::{Attended, Gradients, Plan};
use cubecl::{BackendKind, ComputeClient, DType, Result};

use crate::case::Case;
use crate::inputs::{Call, Inputs, Pass};
use crate::reference::{Expected, Reference};
use crate::storage::{Stored, coordinates};

/// Whether a pass is the backward one, and its plan.
pub type Run = (bool, Plan);

/// They stay open, so that tests share the kernels that have been lowered.
static CHECKERS: LazyLock<[ComputeClient; 4]> = LazyLock::new(|| {
    // Each option and each function brings buffers, so all at once need more than WebGPU's least.
    let names =
        ["cpu-check:hopper", "cpu-check:ampere", "cpu-check", "cpu-check:webgpu,buffers=16"];
    names.map(|name| cubecl::client(name).unwrap())
});

/// Each real card, and the checker as each preset.
pub fn clients() -> Vec<ComputeClient> {
    let mut clients = common::clients();
    if std::env::var_os("CUBECL_DEVICE").is_none() {
        clients.retain(|client| client.info().is_gpu);
        clients.extend(CHECKERS.iter().map(|client| client.new_stream().unwrap()));
    }
    clients
}

/// Runs a test on each of [`clients`].
#[track_caller]
pub fn on_each_client(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    for client in &clients() {
        // Captured, and so shown only with a failure.
        println!("on {}", client.info().id);
        if let Err(error) = test(client).and_then(|()| client.sync()) {
            panic!("on {}: {error}", client.info().id);
        }
    }
}

/// The real CUDA cards. If there are none, it says that `what` is not tested.
pub fn cards(what: &str) -> Vec<ComputeClient> {
    let mut clients = common::clients();
    clients.retain(|it| it.info().is_gpu && it.info().backend == BackendKind::Cuda);
    if clients.is_empty() {
        note(format_args!("not tested without a CUDA card: {what}"));
    }
    clients
}

fn is_selected(plan: Plan) -> bool {
    std::env::var("CUBECL_TEST_KERNEL").ok().is_none_or(|only| only == plan.kernel())
}

/// What decides the code that a plan runs on a device.
fn code(client: &ComputeClient, (is_backward, plan): Run) -> String {
    let info = client.info();
    let device = (info.backend, info.is_gpu, info.address, info.limits.min_plane_size);
    format!("{is_backward} {plan} {device:?}")
}

/// A case with its data and its right results.
pub struct Trial<'a> {
    pub case: &'a Case,
    pub inputs: Inputs,
    pub reference: Reference,
}

impl<'a> Trial<'a> {
    pub fn new(case: &'a Case) -> Self {
        let inputs = Inputs::new(case);
        Self { case, reference: Reference::new(case, &inputs), inputs }
    }

    pub fn call(&self, client: &ComputeClient) -> Call<'a> {
        Call::new(client, self.case, &self.inputs).unwrap()
    }

    /// What a device offers for both passes, with each default plan before the others.
    pub fn offers(&self, client: &ComputeClient, call: &Call) -> Vec<Run> {
        let (case, id) = (self.case, &client.info().id);
        let plans = call.plans().unwrap_or_else(|error| panic!("on {id}, for {case:?}: {error}"));
        let passes = if case.has_backward && case.page_size.is_none() { 2 } else { 1 };
        let mut runs = Vec::new();
        for (plans, is_backward) in plans.into_iter().zip([false, true]).take(passes) {
            let is_narrowed = std::env::var_os("CUBECL_TEST_KERNEL").is_some();
            assert!(is_narrowed || !plans.is_empty(), "{id} has no plan for {case:?}");
            runs.extend(
                plans.into_iter().filter(|&it| is_selected(it)).map(|it| (is_backward, it)),
            );
        }
        runs
    }

    /// Runs a pass into poisoned tensors, and gives the results if they are right.
    ///
    /// The backward pass gets the reference's forward results, so that its faults are its own.
    pub fn run(&self, client: &ComputeClient, call: &Call, run: Run) -> Result<Vec<f64>, String> {
        let (case, reference, (is_backward, plan)) = (self.case, &self.reference, run);
        let output = |dtype, expected: &Expected, order: usize| {
            Stored::output(client, dtype, expected.right.shape, case.orders[order])
        };
        let forward = || {
            let out = output(case.dtype, &reference.output, 3)?;
            let mut results = Vec::new();
            // The kernels differ without a log-sum-exp.
            if case.seed % 4 == 3 {
                call.run(client, Some(plan), Pass::Output(&mut out.tensor.clone()))?;
            } else {
                let log = output(DType::F32, &reference.log_sum_exp, 3)?;
                let mut attended = Attended::new(out.tensor.clone(), log.rows()?);
                call.run(client, Some(plan), Pass::Forward(&mut attended))?;
                results.push(("log_sum_exp", log.download(client)?, &reference.log_sum_exp));
            }
            results.push(("output", out.download(client)?, &reference.output));
            Result::<_>::Ok(results)
        };
        let backward = || {
            let input = |dtype, data, order: usize| {
                Stored::input(client, dtype, data, case.orders[order].unshared())
            };
            let mut attended = Attended::new(
                input(case.dtype, &reference.output.right, 3)?.tensor,
                input(DType::F32, &reference.log_sum_exp.right, 3)?.rows()?,
            );
            if case.is_chained {
                let mut own = Attended::empty(client, case.dtype, reference.output.right.shape)?;
                call.run(client, None, Pass::Forward(&mut own))?;
                own.output = attended.output;
                attended = own;
            }
            let d_output =
                Stored::input(client, case.dtype, &self.inputs.d_output, case.orders[3])?;
            let stored = (0..3).map(|it| output(case.dtype, &reference.gradients[it], it + 1));
            let stored = stored.collect::<Result<Vec<_>>>()?;
            let [query, key, value] = [0, 1, 2].map(|index| stored[index].tensor.clone());
            let gradients = &mut Gradients { query, key, value };
            call.run(client, Some(plan), Pass::Backward(&attended, &d_output.tensor, gradients))?;
            let names = ["d_query", "d_key", "d_value"];
            let result =
                |it: usize| Ok((names[it], stored[it].download(client)?, &reference.gradients[it]));
            (0..3).map(result).collect()
        };
        let pass = if is_backward { "backward" } else { "forward" };
        let context = |fault| format!("{pass} `{plan}` on {}: {fault}", client.info().id);
        let results = if is_backward { backward() } else { forward() };
        let mut all = Vec::new();
        for (name, (found, stray), expected) in results.map_err(|it| context(it.to_string()))? {
            if let Some(place) = stray {
                return Err(context(format!("place {place} of {name}'s storage was written")));
            }
            compare(&found, expected).map_err(|fault| context(format!("{name}{fault}")))?;
            all.extend(found);
        }
        Ok(all)
    }

    /// Checks what `choose` makes of each device's offers, and gives the number of runs.
    pub fn check(
        &self,
        clients: &[ComputeClient],
        mut choose: impl FnMut(&ComputeClient, Vec<Run>) -> Vec<Run>,
    ) -> usize {
        let (mut done, mut faults) = (HashSet::new(), Vec::new());
        for client in clients {
            let call = self.call(client);
            let mut runs = choose(client, self.offers(client, &call));
            runs.retain(|&run| is_selected(run.1) && done.insert(code(client, run)));
            // A stream of its own keeps one run's kernel panic from the others.
            let fault = |&run: &Run| self.run(&client.new_stream().unwrap(), &call, run).err();
            if client.info().is_gpu {
                // The time goes into compiling, which threads do side by side.
                std::thread::scope(|scope| {
                    let threads = Vec::from_iter(runs.iter().map(|it| scope.spawn(|| fault(it))));
                    faults.extend(threads.into_iter().filter_map(|it| it.join().unwrap()));
                });
            } else {
                faults.extend(runs.iter().filter_map(fault));
            }
        }
        assert!(faults.is_empty(), "{}\nfor {:?}", faults.join("\n"), self.case);
        done.len()
    }
}

/// A NaN or an infinity matches only its like.
pub fn compare(found: &[f64], Expected { right, slack }: &Expected) -> Result<(), String> {
    assert_eq!(found.len(), right.values.len());
    let mut wrong = (0..found.len()).filter(|&index| {
        let (found, right) = (found[index], right.values[index]);
        !(found == right
            || (found - right).abs() <= slack.values[index]
            || found.is_nan() && right.is_nan())
    });
    let Some(first) = wrong.next() else { return Ok(()) };
    let (count, last) = wrong.fold((1, first), |(count, _), index| (count + 1, index));
    Err(format!(
        "{:?} is {:e}, and not {:e} ± {:.1e}; {count} of {:?} are wrong, up to {:?}",
        coordinates(right.shape, first),
        found[first],
        right.values[first],
        slack.values[first],
        right.shape,
        coordinates(right.shape, last),
    ))
}

/// Keeps the first plan of each kernel for each pass, of those that have not been seen.
pub fn first_of_each(mut runs: Vec<Run>, seen: &mut HashSet<(bool, &'static str)>) -> Vec<Run> {
    runs.retain(|(is_backward, plan)| seen.insert((*is_backward, plan.kernel())));
    runs
}

impl Case {
    /// Checks every plan of every device.
    pub fn sweep(&self) {
        Trial::new(self).check(&clients(), |_, runs| runs);
    }

    /// Checks one plan of each kernel on each card, and one of each on the checker's presets together.
    pub fn sample(&self) {
        self.sample_on(&clients());
    }

    pub fn sample_on(&self, clients: &[ComputeClient]) {
        let (trial, mut seen) = (Trial::new(self), HashSet::new());
        trial.check(clients, |client, runs| match client.info().is_gpu {
            true => first_of_each(runs, &mut HashSet::new()),
            false => first_of_each(runs, &mut seen),
        });
    }

    /// Checks the forward pass under a plan, on each device that has its kernel.
    pub fn force(&self, plan: &str) {
        self.force_pass(false, plan);
    }

    pub fn force_pass(&self, is_backward: bool, plan: &str) {
        let (plan, case) = (plan.parse::<Plan>().unwrap(), self.clone());
        let (case, mut is_first) = (Self { has_backward: is_backward, ..case }, true);
        let count = Trial::new(&case).check(&clients(), |client, runs| {
            let has_kernel = runs.iter().any(|run| run.1.kernel() == plan.kernel());
            let is_wanted = has_kernel && (client.info().is_gpu || std::mem::take(&mut is_first));
            Vec::from_iter(is_wanted.then_some((is_backward, plan)))
        });
        if count == 0 {
            let variables = ["CUBECL_DEVICE", "CUBECL_TEST_KERNEL"];
            assert!(
                variables.iter().any(|it| std::env::var_os(it).is_some()),
                "`{plan}` never ran"
            );
            note(format_args!("not tested on the chosen devices and kernels: `{plan}`"));
        }
    }
}
