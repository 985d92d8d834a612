//! Legalised kernels give the same results on the interpreter, which tests each pass with no GPU.

use cubecl_cpu::Profile;
use cubecl_ir::legalize::Support::{Full, Only};
use cubecl_ir::legalize::{Abilities, Barriers, ControlFlow, Types, legalize};
use cubecl_ir::{
    Aliasing, Binary, Compare, Constant, DType, Op, Packed, Position, Unary, holds, validate,
    walk_mut,
};
use cubecl_runtime::ComputeClient;

use crate::case::{Case, cpu};
use crate::generate::generate;
use crate::random::{for_seeds, seeds};
use crate::reference;
use crate::writer::Writer;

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

/// Lines of odd width, whose conversions are of two types, and some used at once or in a branch.
#[test]
fn converting_in_pairs_keeps_results() {
    let client = cpu(&Profile::ampere().checked());
    for [from, to] in [[DType::E4M3, DType::E5M2], [DType::E5M2, DType::E4M3]] {
        let mut w = Writer::new(256, client.info().address);
        let [input, output, same] =
            [(from, false), (to, true), (from, true)].map(|(ty, writable)| w.buffer(ty, writable));
        let unit = w.position(Position::Unit);
        let (mut results, factor) = (Vec::new(), Constant::from_float(DType::F32, 1.7));
        for (lane, value) in w.load(input, unit, 7).into_iter().enumerate() {
            let wide = w.cast(value, DType::F32);
            let wide = w.binary(Binary::Mul, wide, factor);
            results.push(w.cast(wide, to));
            if lane == 2 {
                let other = w.cast(wide, from);
                let is_low = w.compare(Compare::Lt, unit, 200);
                w.when(is_low, |w| w.store(same, unit, &[other]));
            } else if lane == 3 {
                results[3] = w.pure(Op::Unary(Unary::Neg), &[results[3]]);
            }
        }
        w.store(output, unit, &results);
        let mut case = Case::zeroed(w.kernel, 1, &[0, 7 * 256, 256]);
        case.buffers[0] = (0..7 * 256).map(|bits| Constant::from_bits(from, bits)).collect();

        let kernel = validate(case.kernel.clone(), client.info().features).unwrap();
        let abilities = Abilities { converts_pairs: true, ..least(Barriers::SkipStopped) };
        let legal = Case { kernel: legalize(&kernel, &abilities).kernel, ..case.clone() };
        for packed in [Packed::Widen(from), Packed::Narrow(to)] {
            assert!(holds(&legal.kernel.body, |op| *op == Op::Packed(packed)), "{}", legal.kernel);
        }
        assert!(legal.run(&client).unwrap().buffers == case.run(&client).unwrap().buffers);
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
        let has_planes = holds(&legal.kernel.body, |op| op.team() == cubecl_ir::Team::Plane);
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
