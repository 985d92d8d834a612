//! Legalised kernels give the same results on the interpreter, which tests each pass with no GPU.

use cubecl_cpu::Profile;
use cubecl_ir::legalize::Support::{Full, Only};
use cubecl_ir::legalize::{Abilities, Barriers, ControlFlow, Types, legalize};
use cubecl_ir::{Aliasing, Op, validate, walk_mut};
use cubecl_runtime::ComputeClient;

use crate::case::{Case, cpu};
use crate::generate::generate;
use crate::random::{for_seeds, seeds};
use crate::reference;

const PLANE_SIZE: u32 = 32;

/// A target with as little as the passes can do without.
fn least(barriers: Barriers) -> Abilities {
    let none = Only(&[]);
    let types = Types {
        bool: Full,
        i8: none,
        i16: none,
        i32: Full,
        i64: Full,
        u8: none,
        u16: none,
        u32: Full,
        u64: Full,
        f16: none,
        bf16: none,
        f32: Full,
        f64: Full,
        e4m3: none,
        e5m2: none,
    };
    Abilities {
        types,
        wide_exchanges: false,
        converts_pairs: false,
        aliasing: Aliasing::Arrays,
        max_table_entries: Some(0),
        constant_operations: false,
        barriers,
        control_flow: ControlFlow::Structured,
    }
}

pub fn legalized(case: &Case, client: &ComputeClient, barriers: Barriers) -> Case {
    let kernel = validate(case.kernel.clone(), client.info().features).unwrap();
    Case { kernel: legalize(&kernel, &least(barriers)).kernel, ..case.clone() }
}

pub fn checker() -> ComputeClient {
    cpu(&Profile::default().plane_size(Some(PLANE_SIZE)).checked())
}

#[test]
fn legalising_keeps_results() {
    let client = checker();
    for barriers in [Barriers::SkipStopped, Barriers::NeedAll, Barriers::NeedProof] {
        for_seeds(60, |seed| {
            let case = generate(seed, client.info());
            let legal = legalized(&case, &client, barriers);
            (legal.clone(), legal.run(&client), reference::run(&case, PLANE_SIZE as usize))
        });
    }
}

/// The interpreter ends a launch at its first panic. Here each only prints, so the checker sees what
/// the other units do next: none may leave its memory, read what is unwritten or miss a barrier.
#[test]
fn after_a_panic_the_other_units_stop_safely() {
    let (client, mut panics) = (checker(), 0);
    for seed in seeds(200) {
        let case = generate(seed, client.info());
        let mut legal = legalized(&case, &client, Barriers::NeedAll);
        // WGSL's plane operations do without a unit that has stopped, and the interpreter's do not.
        let has_planes =
            cubecl_ir::holds(&legal.kernel.body, |op| op.team() == cubecl_ir::Team::Plane);
        let Err((.., message)) = case.run(&client).unwrap().buffers else { continue };
        if has_planes {
            continue;
        }
        walk_mut(&mut legal.kernel.body, &mut |inst| {
            if let Op::Panic(message) = inst.op {
                inst.op = Op::Print(message);
            }
        });
        let outcome = legal.run(&client).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(outcome.printed.contains(&message), "seed {seed} printed {:?}", outcome.printed);
        panics += 1;
    }
    assert!(panics > 0 || seeds(200).count() < 200, "no kernel panicked");
}
