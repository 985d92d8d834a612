//! Writes the random functions that this crate compares.
//!
//! `CUBECL_FUZZ_SEEDS=100..600` chooses them, one for each seed.

mod expr;
mod iterators;
mod stmt;
mod types;

use std::fmt::Write;
use std::path::Path;

use types::Ty;

/// A small batch, as `cargo test` runs.
const DEFAULT_SEEDS: &str = "0..24";

/// Writes one function.
struct Generator {
    state: u64,
    variables: Vec<Variable>,
    /// The enclosing loops' labels.
    loops: Vec<String>,
    /// What `return` takes here.
    result: Ty,
    /// The functions and closures that can be called: name, parameters, result.
    callables: Vec<(String, Vec<Ty>, Ty)>,
    names: usize,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    is_mutable: bool,
}

impl Generator {
    /// SplitMix64.
    fn below(&mut self, end: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ z >> 31) % end as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the words of a text.
    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&Vec::from_iter(words.split_whitespace()))
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, ty: Ty, is_mutable: bool) -> String {
        let name = self.name("v");
        self.variables.push(Variable { name: name.clone(), ty, is_mutable });
        name
    }

    /// Forgets what `write` declares.
    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let marks = (self.variables.len(), self.callables.len());
        let text = write(self);
        self.variables.truncate(marks.0);
        self.callables.truncate(marks.1);
        text
    }

    /// Writes code that may not change any variable, because something borrows them.
    fn frozen(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let before = self.variables.clone();
        self.variables.iter_mut().for_each(|variable| variable.is_mutable = false);
        let text = self.scoped(write);
        self.variables = before;
        text
    }

    /// Writes the body of a closure or a function.
    fn body(&mut self, result: &Ty, write: impl FnOnce(&mut Self) -> String) -> String {
        let loops = std::mem::take(&mut self.loops);
        let outer = std::mem::replace(&mut self.result, result.clone());
        let text = self.frozen(write);
        (self.loops, self.result) = (loops, outer);
        text
    }

    fn function(&mut self, name: &str, params: &[Ty], result: &Ty, statements: usize) -> String {
        let text = self.body(result, |this| {
            let mut param = |ty: &Ty| format!("mut {}: {ty}", this.declare(ty.clone(), true));
            let params = Vec::from_iter(params.iter().map(&mut param)).join(", ");
            let body = String::from_iter((0..statements).map(|_| this.stmt(3)));
            // Every variable counts in the result.
            let digests = this.variables.clone().into_iter().map(|v| v.ty.digest(&v.name));
            let digest =
                digests.fold("0u32".into(), |all: String, one| format!("mix({all}, {one})"));
            let value = if *result == Ty::U32 { digest } else { this.expr(result, 2) };
            format!(
                "#[cube]\npub fn {name}({params}, xs: &[u32]) -> {result} {{\n{body}{value}\n}}\n"
            )
        });
        self.callables.push((name.into(), params.into(), result.clone()));
        text
    }
}

fn module(seed: u64) -> String {
    let mut generator = Generator {
        state: seed,
        variables: Vec::new(),
        loops: Vec::new(),
        result: Ty::U32,
        callables: Vec::new(),
        names: 0,
    };
    let (params, result) = ([generator.ty(1), generator.ty(0)], generator.ty(1));
    let helper = generator.one_in(2).then(|| generator.function("helper", &params, &result, 1));
    let case = generator.function("case", &[Ty::U32, Ty::U32], &Ty::U32, 4);
    format!("pub mod seed_{seed} {{\nuse super::*;\n{}{case}}}\n", helper.unwrap_or_default())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=generator");
    println!("cargo::rerun-if-env-changed=CUBECL_FUZZ_SEEDS");
    let seeds = std::env::var("CUBECL_FUZZ_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (start, end) =
        seeds.split_once("..").ok_or("CUBECL_FUZZ_SEEDS is a range, such as `0..500`")?;
    let seeds = start.trim().parse()?..end.trim().parse()?;

    let mut source = String::from_iter(seeds.clone().map(module));
    source += "cases! {\n";
    for seed in seeds {
        writeln!(source, "{seed} seed_{seed}")?;
    }
    std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("cases.rs"), source + "}\n")?;
    Ok(())
}
