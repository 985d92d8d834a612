//! Writes the random programs that this crate compares, a file for each.
//!
//! `CUBECL_FUZZ_SEEDS=100..600,900` chooses them, one for each seed.

mod definitions;
mod expr;
mod features;
mod impls;
mod iterators;
mod pattern;
mod pool;
mod program;
mod random;
mod scope;
mod stmt;
mod types;

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use features::Feature;
use pool::Pool;
use scope::Scope;

/// A small batch, as `cargo test` runs.
const DEFAULT_SEEDS: &str = "0..48";

/// How many consecutive seeds share a pool. `sweep.py` cuts its batches to match.
const SEEDS_PER_POOL: u64 = 250;

/// Writes one program, or one pool.
#[derive(Default)]
struct Generator {
    state: u64,
    names: usize,
    scope: Scope,
    pool: Pool,
    /// The features that the program has drawn and not yet written.
    pending: Vec<Feature>,
    /// The items that go beside the function being written.
    items: String,
}

fn parse_seeds(list: &str) -> Result<BTreeSet<u64>, std::num::ParseIntError> {
    let mut seeds = BTreeSet::new();
    for part in list.split(',') {
        match part.split_once("..") {
            Some((start, end)) => seeds.extend(start.trim().parse::<u64>()?..end.trim().parse()?),
            None => _ = seeds.insert(part.trim().parse()?),
        }
    }
    Ok(seeds)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=generator");
    println!("cargo::rerun-if-env-changed=CUBECL_FUZZ_SEEDS");
    let list = std::env::var("CUBECL_FUZZ_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let seeds = parse_seeds(&list)
        .map_err(|_| "CUBECL_FUZZ_SEEDS lists ranges and seeds, such as `0..500,731`")?;
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);

    let (mut modules, mut table) = (String::new(), String::new());
    for seeds in Vec::from_iter(seeds).chunk_by(|a, b| a / SEEDS_PER_POOL == b / SEEDS_PER_POOL) {
        let index = seeds[0] / SEEDS_PER_POOL;
        let (pool, source) = Pool::generate(index);
        fs::write(folder.join(format!("pool_{index}.rs")), source)?;
        writeln!(modules, "mod pool_{index} {{ use super::*; include!(\"pool_{index}.rs\");")?;
        for &seed in seeds {
            let (features, source) = program::generate(seed, &pool);
            let header = format!("// Features: {features}\n// Shared items: pool_{index}.rs\n");
            fs::write(folder.join(format!("seed_{seed}.rs")), header + &source)?;
            writeln!(
                modules,
                "pub mod seed_{seed} {{ use super::*; include!(\"seed_{seed}.rs\"); }}"
            )?;
            writeln!(table, "{seed} pool_{index} seed_{seed} {features:?}")?;
        }
        modules += "}\n";
    }
    Ok(fs::write(folder.join("cases.rs"), format!("{modules}cases! {{\n{table}}}\n"))?)
}
