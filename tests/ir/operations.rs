//! Every pure operation, on every pair of edge values, against `eval`.

use cubecl_ir::{Constant, DType, Op, Position, eval};
use cubecl_runtime::ComputeClient;

use crate::accuracy::{edge_values, is_allowed, operations, types};
use crate::case::{Case, each_device};
use crate::writer::{Writer, operand_types, result_type};

const UNITS: u32 = 64;

/// Which of a row's five values an operation takes: three of the type, a `u32` and a `bool`.
fn operands<T: Copy>(op: &Op, ty: DType, [a, b, c, count, choice]: [T; 5]) -> Vec<T> {
    match (op, &operand_types(op, ty)[..]) {
        (Op::Select, _) => vec![choice, a, b],
        (_, [_, DType::U32]) if ty != DType::U32 => vec![a, count],
        (_, types) => [a, b, c][..types.len()].to_vec(),
    }
}

fn rows(ty: DType) -> Vec<[Constant; 5]> {
    let (values, counts) = (edge_values(ty), edge_values(DType::U32));
    let n = values.len();
    let row = |i: usize| {
        let [a, b, c] = [i, i / n, i / n + 3 * i].map(|at| values[at % n]);
        [a, b, c, counts[i / n % counts.len()], i.is_multiple_of(3).into()]
    };
    (0..(n * n.max(counts.len())).next_multiple_of(UNITS as usize)).map(row).collect()
}

/// The first few wrong results of each operation on a type.
fn failures(client: &ComputeClient, ty: DType) -> Vec<String> {
    let (device, rows) = (client.info(), rows(ty));
    let ops = operations(device, ty);
    let mut w = Writer::new(UNITS, device.address);
    let inputs = rows[0].map(|value| w.buffer(value.ty(), false));
    let output = w.buffer(DType::U32, true);
    let (cube, unit) = (w.position(Position::Cube(0)), w.position(Position::Unit));
    let row = w.affine(cube, UNITS, unit);
    let values = inputs.map(|input| w.load(input, row, 1)[0]);
    for (column, op) in (0..).zip(&ops) {
        let result = w.pure(op.clone(), &operands(op, ty, values));
        let (words, at) = (w.words(result), w.affine(row, ops.len() as u32, column));
        w.store(output, at, &words);
    }

    let mut buffers: Vec<Vec<_>> =
        (0..5).map(|n| rows.iter().map(|row| row[n]).collect()).collect();
    buffers.push(vec![0.into(); 2 * rows.len() * ops.len()]);
    let cubes = [rows.len() as u32 / UNITS, 1, 1];
    let case = Case { kernel: w.kernel, cubes, buffers, scalars: Vec::new() };
    let words = match case.run(client) {
        Ok(outcome) => outcome.buffers.unwrap().remove(output.index()),
        Err(error) => return vec![format!("{ty}: {error}")],
    };

    let mut failures = Vec::new();
    for (column, op) in ops.iter().enumerate() {
        let wrong = rows.iter().zip(words.chunks(2 * ops.len())).filter_map(|(&row, words)| {
            let bits = words[2 * column].bits() | words[2 * column + 1].bits() << 32;
            let (actual, args) =
                (Constant::from_bits(result_type(op, ty), bits), operands(op, ty, row));
            let expected = eval::op(op, &args).unwrap();
            (!is_allowed(device, op, &args, actual, expected))
                .then(|| format!("{op:?} of {args:?} is {actual:?}, not {expected:?}"))
        });
        failures.extend(wrong.collect::<std::collections::BTreeSet<_>>().into_iter().take(3));
    }
    failures
}

#[test]
fn operations_match_the_reference_on_edge_values() {
    each_device(|client| {
        let types = types(client.info());
        let failures: Vec<_> = types.into_iter().flat_map(|ty| failures(client, ty)).collect();
        assert!(failures.is_empty(), "on {}:\n{}", client.info(), failures.join("\n"));
    });
}
