//! Random formulas in strict math give the reference's bits, whatever a compiler would make of them.

use cubecl_ir::DType::{BF16, F16, F32, F64, I32};
use cubecl_ir::{Binary, Compare, Constant, DType, MathMode, Op, Operand, Position, Unary, eval};
use cubecl_runtime::ComputeClient;

use crate::accuracy::{is_ieee, is_same, is_subnormal, types};
use crate::case::{Case, each_device};
use crate::generate::Rng;
use crate::random::seeds;
use crate::writer::Writer;

const ROWS: u32 = 128;
const FORMULAS: u32 = 32;
const CONSTANTS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, -7.3, 12_582_912.0];

/// An operand, its text, and its value in each row, unless the device may flush a part of it.
#[derive(Clone)]
struct Term {
    operand: Operand,
    text: String,
    values: Vec<Option<Constant>>,
}

struct Formulas {
    w: Writer,
    rng: Rng,
    ty: DType,
    may_flush: bool,
    /// The inputs, and then the parts of the present formula. Using one twice invites cancelling.
    known: Vec<Term>,
}

impl Formulas {
    fn apply(&mut self, op: Op, args: &[&Term]) -> Term {
        let value = |row: usize| {
            let args: Option<Vec<_>> = args.iter().map(|arg| arg.values[row]).collect();
            let args = args?;
            // What rounds up to the least normal number may be flushed first.
            let is_tiny =
                |x: Constant| is_subnormal(Constant::from_bits(x.ty(), x.bits().max(1) - 1));
            eval::op(&op, &args).filter(|&x| !(self.may_flush && (is_subnormal(x) || is_tiny(x))))
        };
        let texts = Vec::from_iter(args.iter().map(|arg| &*arg.text));
        Term {
            values: (0..ROWS as usize).map(value).collect(),
            text: format!("{}({})", op.mnemonic(), texts.join(", ")),
            operand: self.w.pure(op, &Vec::from_iter(args.iter().map(|arg| arg.operand))),
        }
    }

    fn leaf(&mut self) -> Term {
        if !self.rng.one_in(4) {
            return self.known[self.rng.below(self.known.len() as u32) as usize].clone();
        }
        let constant = Constant::from_float(self.ty, self.rng.pick(&CONSTANTS));
        let values = vec![Some(constant); ROWS as usize];
        Term { operand: constant.into(), text: format!("{constant:?}"), values }
    }

    fn arithmetic(&mut self, depth: u32) -> Term {
        let op = self.rng.pick(&[Binary::Add, Binary::Sub, Binary::Mul]);
        let (a, b) = (self.term(depth), self.term(depth));
        self.apply(Op::Binary(op), &[&a, &b])
    }

    fn term(&mut self, depth: u32) -> Term {
        let Some(depth) = depth.checked_sub(1 + self.rng.below(2)) else { return self.leaf() };
        let term = match self.rng.below(14) {
            0 => {
                let (a, b) = (self.term(depth), self.term(depth));
                self.apply(Op::Binary(Binary::Div), &[&a, &b])
            }
            1 => {
                let op = self.rng.pick(&[Unary::Neg, Unary::Abs, Unary::Sqrt]);
                let x = self.term(depth);
                self.apply(Op::Unary(op), &[&x])
            }
            2 | 3 => {
                let op = self.rng.pick(&[Compare::Lt, Compare::Le, Compare::Eq, Compare::Ne]);
                let (a, b) = (self.term(depth), self.term(depth));
                let test = self.apply(Op::Compare(op), &[&a, &b]);
                let [a, b] = self.rng.pick(&[[&a, &b], [&b, &a]]);
                self.apply(Op::Select, &[&test, a, b])
            }
            4 | 5 => {
                let x = self.term(depth);
                let variable = self.w.variable(x.operand);
                Term { operand: self.w.get(variable), text: format!("stored({})", x.text), ..x }
            }
            6 => {
                let via = self.rng.pick(&[F16, BF16, F32, I32]);
                let x = self.term(depth);
                let there = self.apply(Op::Cast(via), &[&x]);
                self.apply(Op::Cast(self.ty), &[&there])
            }
            _ => self.arithmetic(depth),
        };
        self.known.push(term.clone());
        term
    }

    /// A sum that may be fused, but not with the strict operations that give its terms.
    fn fused_sum(&mut self) -> Term {
        let (a, input) = (self.arithmetic(2), self.known[0].clone());
        let b = self.apply(Op::Binary(Binary::Mul), &[&input, &input]);
        let sum = self.apply(Op::Binary(Binary::Add), &[&a, &b]);
        self.w.kernel.body.last_mut().unwrap().math = MathMode::Fused;
        Term { text: format!("fused {}", sum.text), ..sum }
    }
}

fn input(rng: &mut Rng, ty: DType) -> Constant {
    let special = rng.pick(&[0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    let usual = rng.next() as i64 as f64 * 0.5f64.powi(55 + rng.below(14) as i32);
    Constant::from_float(ty, if rng.one_in(6) { special } else { usual })
}

/// The first wrong row of each formula.
fn failures(client: &ComputeClient, ty: DType, seed: u64) -> Vec<String> {
    let (mut w, mut rng) = (Writer::new(ROWS, client.info().address), Rng(seed));
    let mut buffers = vec![Vec::new(); 3];
    buffers.iter_mut().for_each(|it| it.extend((0..ROWS).map(|_| input(&mut rng, ty))));
    let (inputs, output) =
        (["x", "y", "z"].map(|it| (it, w.buffer(ty, false))), w.buffer(ty, true));
    let row = w.position(Position::Unit);
    let known = inputs.map(|(name, id)| Term {
        operand: w.load(id, row, 1)[0],
        text: name.into(),
        values: buffers[id.index()].iter().copied().map(Some).collect(),
    });
    let mut all = Formulas { w, rng, ty, may_flush: !is_ieee(client.info()), known: known.into() };
    let formulas = Vec::from_iter((0..FORMULAS).map(|index| {
        all.known.truncate(inputs.len());
        let formula = if index % 8 == 0 { all.fused_sum() } else { all.arithmetic(3) };
        let at = all.w.binary(Binary::Add, row, index * ROWS);
        all.w.store(output, at, &[formula.operand]);
        formula
    }));

    buffers.push(vec![Constant::from_bits(ty, 0); (FORMULAS * ROWS) as usize]);
    let case = Case { kernel: all.w.kernel, cubes: [1; 3], buffers, scalars: Vec::new() };
    let after = case.run(client).unwrap().buffers.unwrap();
    let results = formulas.iter().zip(after[output.index()].chunks(ROWS as usize));
    let wrong = results.filter_map(|(Term { text, values, .. }, actual)| {
        let is_wrong = |&row: &usize| values[row].is_some_and(|it| !is_same(actual[row], it));
        let row = (0..actual.len()).find(is_wrong)?;
        let (at, expected) = ([0, 1, 2].map(|input| after[input][row]), values[row]?);
        Some(format!("seed {seed}: {text} at {at:?} is {:?}, not {expected:?}", actual[row]))
    });
    wrong.collect()
}

#[test]
fn strict_formulas_give_the_references_bits() {
    each_device(|client| {
        let floats =
            [F32, F64, F16, BF16].into_iter().filter(|ty| types(client.info()).contains(ty));
        let cases =
            floats.flat_map(|ty| seeds(if ty == F32 { 8 } else { 2 }).map(move |it| (ty, it)));
        let failures = Vec::from_iter(cases.flat_map(|(ty, seed)| failures(client, ty, seed)));
        assert!(failures.is_empty(), "on {}:\n{}", client.info(), failures.join("\n"));
    });
}
