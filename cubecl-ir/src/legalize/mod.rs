//! Rewrites a kernel into the part of the IR that a target can do, so that its printer only prints.
//!
//! Each pass leaves a valid kernel with the same results, which debug builds check. A pass that a
//! target does not need changes nothing.

mod constants;
mod deferred_exits;
mod exchanges;
mod exits;
mod late_exits;
mod mailbox;
mod narrow;
mod nesting;
mod overlay;
mod pairs;
mod panics;
mod polls;
mod products;
mod rendezvous;
mod scopes;
mod tables;
mod uniform;
mod waits;

use mailbox::Mailbox;
pub use narrow::{Support, Types};

use crate::{Aliasing, Feature, Kernel, SharedLayout, ValidKernel, passes, validate};

/// What a target can do.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// The operations that it has for each type.
    pub types: Types,
    /// Whether a plane can exchange 64 bits at once.
    pub wide_exchanges: bool,
    /// Whether it converts 8-bit floats two at a time.
    pub converts_pairs: bool,
    /// Which shared arrays can be in the same bytes.
    pub aliasing: Aliasing,
    /// The most constants that tables may have between them before they become one table of `u32`.
    pub max_table_entries: Option<usize>,
    /// Whether an operation may have only constant operands. naga would evaluate it, and might
    /// reject the result.
    pub constant_operations: bool,
    /// What becomes of a cube's barriers when a unit has stopped.
    pub barriers: Barriers,
    /// How control flow may be written.
    pub control_flow: ControlFlow,
}

/// What a barrier demands of the units of a cube.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barriers {
    /// It does not wait for a unit that has stopped, so a [`Check`](crate::Op::Check) may stay.
    SkipStopped,
    /// Every unit must arrive.
    NeedAll,
    /// Every unit must arrive, and the compiler must be able to prove that (Tint and FXC).
    NeedProof,
}

/// The control flow of a target's language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlFlow {
    /// All that the IR has.
    Labelled,
    /// No blocks, no exit past the innermost loop but a return, and nesting of limited depth.
    Structured,
}

/// A kernel that a target can do.
#[derive(Clone, Debug)]
pub struct Legal {
    /// The kernel.
    pub kernel: Kernel,
    /// Where its shared arrays are.
    pub shared: SharedLayout,
}

/// Rewrites a kernel for a target.
pub fn legalize(kernel: &ValidKernel, target: &Abilities) -> Legal {
    let mut kernel = Kernel::clone(kernel);
    let shared = SharedLayout::new(&kernel, target.aliasing);
    let skips_stopped = target.barriers == Barriers::SkipStopped;
    let needs_proof = target.barriers == Barriers::NeedProof;
    let is_structured = target.control_flow == ControlFlow::Structured;
    let mailbox = Mailbox::default();
    let mut run = |name: &str, applies: bool, pass: &dyn Fn(&mut Kernel)| {
        if applies {
            pass(&mut kernel);
            confirm(&kernel, name);
        }
    };
    run("overlay", true, &|kernel| overlay::run(kernel, &shared, target.aliasing));
    run("constants", !target.constant_operations, &constants::fold);
    run("tables", true, &|kernel| tables::merge(kernel, target.max_table_entries));
    run("narrow", true, &|kernel| narrow::widen(kernel, &target.types));
    run("pairs", target.converts_pairs, &pairs::convert);
    run("exchanges", !target.wide_exchanges, &exchanges::split);
    run("endless loops", true, &passes::keep_endless_loops);
    run("late exits", !skips_stopped, &|kernel| late_exits::postpone(kernel, &mailbox));
    run("waits", true, &|kernel| waits::end_on_panic(kernel, target.barriers));
    run("panics", true, &|kernel| panics::stop_together(kernel, target.barriers, &mailbox));
    run("rendezvous", skips_stopped, &rendezvous::insert);
    run("products", skips_stopped, &products::protect);
    // Barriers in pieces would each need a broadcast, and Mesa needs no proof.
    run("nesting", is_structured, &|kernel| nesting::limit(kernel, !needs_proof));
    run("uniform", needs_proof, &|kernel| uniform::prove(kernel, &mailbox));
    run("exits", is_structured, &exits::lower);
    Legal { shared: shared.extended(&kernel, target.aliasing), kernel }
}

/// Only widens narrow types, for an interpreter.
pub fn widen(kernel: &ValidKernel, types: &Types) -> Kernel {
    let mut kernel = Kernel::clone(kernel);
    narrow::widen(&mut kernel, types);
    confirm(&kernel, "narrow");
    kernel
}

fn confirm(kernel: &Kernel, pass: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = validate::check(kernel, Feature::ALL.iter().copied().collect())
    {
        panic!("after the pass `{pass}`: {error}\n{kernel}");
    }
}
