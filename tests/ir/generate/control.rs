//! Branches, blocks, loops and their exits.

use cubecl_ir::{Binary, Compare, MemoryId, Op, Region, Space};

use super::{Generator, Open};

impl Generator<'_> {
    pub(super) fn construct(&mut self, depth: u32) {
        let was_together = self.together;
        self.together &= self.rng.one_in(2);
        match self.rng.below(5) {
            0 => self.block(depth),
            1 => self.repeat(depth),
            _ => self.branch(depth),
        }
        self.together = was_together;
    }

    /// A region of what `first` writes, some statements, and perhaps an exit.
    fn region(&mut self, depth: u32, exit_odds: u32, first: impl FnOnce(&mut Self)) -> Region {
        let (start, known, slots) = (self.w.kernel.body.len(), self.known.len(), self.slots.len());
        first(self);
        for _ in 0..self.rng.below(5).min(self.budget) {
            self.statement(depth);
        }
        if self.rng.one_in(exit_odds) {
            self.exit();
        }
        self.known.truncate(known);
        self.slots.truncate(slots);
        self.w.cut(start)
    }

    fn exit(&mut self) {
        let mut exits = Vec::new();
        for open in self.open.iter().filter(|open| self.together || !open.together) {
            exits.push(Op::Break(open.label));
            exits.extend(open.is_loop.then_some(Op::Continue(open.label)));
        }
        if (self.may_return || self.together) && self.rng.one_in(if self.together { 12 } else { 4 })
        {
            self.write_digest();
            self.w.effect(Op::Return, &[]);
        } else if !exits.is_empty() {
            self.w.effect(self.rng.pick(&exits), &[]);
        }
    }

    /// An `if`, perhaps one with a value.
    fn branch(&mut self, depth: u32) {
        let (condition, ty) = (self.condition(self.together), self.any_type());
        let space = Space::Local { len: 1, uninit: self.rng.one_in(2) };
        let result = self.rng.one_in(3).then(|| self.w.memory(ty, space, false));
        let then = self.region(depth, 2, |generator| generator.yield_to(result));
        let otherwise = match result.is_some() || self.rng.one_in(2) {
            true => self.region(depth, 4, |generator| generator.yield_to(result)),
            false => Vec::new(),
        };
        self.w.effect(Op::If { then, otherwise }, &[condition]);
        if let Some(result) = result {
            let value = self.w.get(result);
            self.keep(value, false);
        }
    }

    fn yield_to(&mut self, variable: Option<MemoryId>) {
        if let Some(variable) = variable {
            let value = self.value(self.w.kernel[variable].ty);
            self.w.store(variable, 0, &[value]);
        }
    }

    fn block(&mut self, depth: u32) {
        let label = self.w.kernel.new_label();
        self.open.push(Open { label, is_loop: false, together: self.together });
        let body = self.region(depth, 6, |generator| generator.branch(depth));
        self.open.pop();
        self.w.effect(Op::Block(label, body), &[]);
    }

    fn repeat(&mut self, depth: u32) {
        let (label, together) = (self.w.kernel.new_label(), self.together);
        let (limit, counter) = (self.below(3, together), self.w.variable(0));
        self.open.push(Open { label, is_loop: true, together });
        let body = self.region(depth, 8, |generator| {
            let turn = generator.w.get(counter);
            let is_done = generator.w.compare(Compare::Lt, limit, turn);
            generator.w.break_if(is_done, label);
            let next = generator.w.binary(Binary::Add, turn, 1);
            generator.w.store(counter, 0, &[next]);
            generator.learn(turn, together);
            generator.statement(depth);
        });
        self.open.pop();
        self.w.effect(Op::Loop(label, body), &[]);
    }
}
