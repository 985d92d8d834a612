//! Random control flow in which units may differ on barriers that they never reach.

use cubecl_ir::legalize::Barriers;
use cubecl_ir::{Binary, Compare, DType, Label, MemoryId, Op, Operand, Position, Region, Sync};
use cubecl_ir::{Constant, walk_mut};
use cubecl_runtime::Error;

use crate::case::{Case, each_device};
use crate::generate::Rng;
use crate::legal::{checker, legalized};
use crate::random::seeds;
use crate::writer::Writer;

const UNITS: u32 = 4;

struct Generator {
    rng: Rng,
    w: Writer,
    unit: Operand,
    /// A hash of each unit's path.
    paths: MemoryId,
    /// Zeros. What is read from a writable buffer cannot be proved uniform.
    zeros: MemoryId,
    /// The exits that can be taken from here.
    exits: Vec<Op>,
}

impl Generator {
    fn condition(&mut self) -> Operand {
        let (x, limit) = match self.rng.below(3) {
            0 => (self.unit, self.rng.below(UNITS + 1)),
            1 => (self.w.load(self.zeros, 0, 1)[0], self.rng.below(2)),
            _ => (self.w.position(Position::Cube(0)), self.rng.below(2)),
        };
        self.w.compare(Compare::Lt, x, limit)
    }

    fn region(&mut self, depth: u32) -> Region {
        let start = self.w.kernel.body.len();
        (0..=self.rng.below(3)).for_each(|_| self.statement(depth));
        self.w.cut(start)
    }

    fn statement(&mut self, depth: u32) {
        match self.rng.below(if depth == 0 { 5 } else { 9 }) {
            0 => self.w.effect(Op::Sync(Sync::Cube), &[]),
            1 => {
                let cube = self.w.position(Position::Cube(0));
                let never = self.w.compare(Compare::Eq, cube, 1);
                self.w.when(never, |w| w.effect(Op::Sync(Sync::Cube), &[]));
            }
            2 | 3 => {
                let path = self.w.load(self.paths, self.unit, 1)[0];
                let path = self.w.affine(path, 31, 1 + self.rng.below(1000));
                let passes = self.w.compare(Compare::Ne, path, 0);
                let message = self.w.message(&[]);
                self.w.effect(Op::Check(message), &[passes]);
                self.w.store(self.paths, self.unit, &[path]);
            }
            4 => {
                let (condition, exit) = (self.condition(), self.rng.pick(&self.exits));
                self.w.when(condition, |w| w.effect(exit, &[]));
            }
            5 | 6 => {
                let (condition, then) = (self.condition(), self.region(depth - 1));
                let otherwise = if self.rng.one_in(2) { self.region(depth - 1) } else { vec![] };
                self.w.effect(Op::If { then, otherwise }, &[condition]);
            }
            7 => {
                let label = self.w.kernel.new_label();
                let body = self.inside(&[Op::Break(label)], depth);
                self.w.effect(Op::Block(label, body), &[]);
            }
            _ => self.repeat(depth),
        }
    }

    fn inside(&mut self, exits: &[Op], depth: u32) -> Region {
        self.exits.extend_from_slice(exits);
        let body = self.region(depth - 1);
        self.exits.truncate(self.exits.len() - exits.len());
        body
    }

    fn repeat(&mut self, depth: u32) {
        let (label, turns): (Label, _) = (self.w.kernel.new_label(), self.w.variable(0));
        let limit = self.rng.pick(&[0.into(), 1.into(), 2.into(), self.unit]);
        let (start, tests_first) = (self.w.kernel.body.len(), !self.rng.one_in(3));
        if !tests_first {
            let first = self.inside(&[Op::Break(label)], depth);
            self.w.kernel.body.extend(first);
        }
        let turn = self.w.get(turns);
        let is_done = self.w.compare(Compare::Le, limit, turn);
        self.w.break_if(is_done, label);
        let next = self.w.binary(Binary::Add, turn, 1);
        self.w.store(turns, 0, &[next]);
        if tests_first {
            let rest = self.inside(&[Op::Break(label), Op::Continue(label)], depth);
            self.w.kernel.body.extend(rest);
        }
        let body = self.w.cut(start);
        self.w.effect(Op::Loop(label, body), &[]);
    }
}

fn generate(seed: u64) -> Case {
    let mut w = Writer::new(UNITS, DType::U32);
    let [paths, zeros] = [(); 2].map(|()| w.buffer(DType::U32, true));
    let unit = w.position(Position::Unit);
    let mut generator =
        Generator { rng: Rng(seed), w, unit, paths, zeros, exits: vec![Op::Return] };
    (0..3).for_each(|_| generator.statement(3));
    Case::zeroed(generator.w.kernel, 1, &[UNITS, 1])
}

/// The kernels that keep the rule of barriers, with their results.
fn lawful(count: u64) -> Vec<(u64, Case, Vec<Vec<Constant>>)> {
    let client = checker();
    let lawful = Vec::from_iter(seeds(count).filter_map(|seed| {
        let case = generate(seed);
        match case.run(&client) {
            Ok(outcome) => Some((seed, case, outcome.buffers.unwrap())),
            Err(Error::Check(_)) => None,
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }));
    assert!(lawful.len() >= seeds(count).count() / 4, "only {} are lawful", lawful.len());
    lawful
}

#[test]
fn every_unit_attends_every_vote() {
    let client = checker();
    for (seed, case, wanted) in lawful(700) {
        for barriers in [Barriers::NeedAll, Barriers::NeedProof] {
            let legal = legalized(&case, &client, barriers);
            let got = legal.run(&client).map(|outcome| outcome.buffers);
            let is_right = matches!(&got, Ok(Ok(buffers)) if *buffers == wanted);
            assert!(
                is_right,
                "seed {seed}, {barriers:?}: {got:?}\n{}\n{}",
                case.kernel, legal.kernel
            );
        }
    }
}

/// As in `legal`, a panic only prints, so the checker sees what the other units do next.
#[test]
fn every_unit_attends_every_vote_after_a_panic() {
    let client = checker();
    for (seed, mut case, _) in lawful(200) {
        let failing_unit = Rng(!seed).below(UNITS);
        let mut checks = Rng(seed);
        walk_mut(&mut case.kernel.body, &mut |inst| {
            if inst.op == Op::Compare(Compare::Ne) && checks.one_in(2) {
                inst.args[0] = Operand::Value(cubecl_ir::Value(0));
                inst.args[1] = failing_unit.into();
            }
        });
        let panics = case.run(&client).unwrap().buffers.is_err();
        let mut legal = legalized(&case, &client, Barriers::NeedAll);
        walk_mut(&mut legal.kernel.body, &mut |inst| {
            if let Op::Panic(message) = inst.op {
                inst.op = Op::Print(message);
            }
        });
        let outcome = legal.run(&client).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(!outcome.printed.is_empty(), panics, "seed {seed}");
    }
}

#[test]
fn each_device_gives_the_checkers_result() {
    let lawful = lawful(40);
    each_device(|client| {
        for (seed, case, wanted) in &lawful {
            assert_eq!(case.run(client).unwrap().buffers.as_ref(), Ok(wanted), "seed {seed}");
        }
    });
}
