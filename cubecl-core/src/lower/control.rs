//! Rust's control flow, in terms of the blocks and loops of `flow`.

use cubecl_ir::Label;

use super::{Flow, Kind, Lowerer, Pointer, Stop, Value, shapes};
use crate::lower::syntax::{Arm, Expr, For, LabelId, Pat, SiteId};

impl Lowerer {
    pub(super) fn control(&mut self, expr: &'static Expr) -> Flow {
        match *expr {
            Expr::Block(statements, tail) => {
                for statement in statements {
                    self.statement(statement)?;
                }
                self.optional(tail)
            }
            Expr::Declare(pattern, init, otherwise) => self.declaration(pattern, init, otherwise),
            Expr::And(..) | Expr::Let(..) => self.and_then(expr),
            Expr::Or(left, right) => {
                self.branch(|cx, no| cx.test(left, no), |_| Ok(true.into()), |cx| cx.value(right))
            }
            Expr::If(condition, then, otherwise) => self.branch(
                |cx, failed| cx.test(condition, failed),
                |cx| cx.value(then),
                |cx| cx.optional(otherwise),
            ),
            Expr::Match(scrutinee, arms) => self.matching(scrutinee, arms),
            Expr::Labelled(id, body) => self.block(|cx, done| cx.labelled(id, done, done, body)),
            Expr::Loop(id, condition, body) => self.block(|cx, done| {
                cx.repeat(std::ptr::from_ref(expr).addr(), &mut |cx| {
                    cx.block(|cx, next| {
                        cx.frame.labels.push((id, done, next));
                        let entered =
                            condition.map_or(Ok(()), |condition| cx.test(condition, done));
                        cx.frame.labels.pop();
                        entered.and_then(|()| cx.labelled(id, done, next, body))
                    })
                })
            }),
            Expr::For(looping) => self.block(|cx, done| cx.for_loop(looping, done)),
            Expr::Break(id, value) => {
                let value = self.optional(value)?;
                Err(Stop::Exit(self.labels(id)?.0, value))
            }
            Expr::Continue(id) => Err(Stop::Exit(self.labels(id)?.1, Value::unit())),
            Expr::Return(value) => {
                let value = self.optional(value)?;
                self.leave_function(value)
            }
            Expr::Try(inner, site) => self.question_mark(inner, site),
            Expr::Terminate => Err(Stop::Exit(self.outermost_label(), Value::unit())),
            _ => self.unexpected("an expression without a rule"),
        }
    }

    fn statement(&mut self, expr: &'static Expr) -> Flow<()> {
        self.value(expr).map(drop)
    }

    fn optional(&mut self, expr: Option<&'static Expr>) -> Flow {
        expr.map_or_else(|| Ok(Value::unit()), |expr| self.value(expr))
    }

    fn leave_function(&mut self, value: Value) -> Flow {
        let Some((label, result)) = self.frame.exit else {
            return self.unexpected("a `return` outside a function");
        };
        Err(Stop::Exit(label, self.coerce_to(value, result)?))
    }

    fn labels(&self, id: LabelId) -> Flow<(Label, Label)> {
        let found = self.frame.labels.iter().rfind(|(known, ..)| *known == id);
        found.map_or_else(
            || self.unexpected("an unknown label"),
            |&(_, done, next)| Ok((done, next)),
        )
    }

    fn labelled(&mut self, id: LabelId, done: Label, next: Label, body: &'static Expr) -> Flow {
        self.frame.labels.push((id, done, next));
        let result = self.value(body);
        self.frame.labels.pop();
        result
    }

    /// Goes on if a condition holds, with its bindings, and otherwise leaves through `failed`.
    fn test(&mut self, condition: &'static Expr, failed: Label) -> Flow<()> {
        match *condition {
            Expr::And(left, right) => {
                self.test(left, failed).and_then(|()| self.test(right, failed))
            }
            Expr::Let(pattern, scrutinee) => {
                let place = self.place_for(scrutinee, pattern.borrows_mutably())?;
                self.bind_place(pattern, place, Some(failed))
            }
            _ => {
                let value = self.value(condition)?;
                let holds = self.scalar(&value)?;
                self.exit_unless(holds, failed)
            }
        }
    }

    fn and_then(&mut self, expr: &'static Expr) -> Flow {
        let (first, rest) = match *expr {
            Expr::And(left, right) => (left, right),
            _ => (expr, &Expr::Bool(true)),
        };
        self.branch(|cx, no| cx.test(first, no), |cx| cx.value(rest), |_| Ok(false.into()))
    }

    fn declaration(
        &mut self,
        pattern: &'static Pat,
        init: Option<&'static Expr>,
        otherwise: Option<&'static Expr>,
    ) -> Flow {
        match (init, otherwise) {
            (None, _) => self.declare_bindings(pattern),
            (Some(init), None) if pattern.is_plain_name() => {
                let value = self.value(init)?;
                self.bind_value(pattern, value)?;
            }
            (Some(init), None) => {
                let place = self.place_for(init, pattern.borrows_mutably())?;
                self.bind_place(pattern, place, None)?;
            }
            (Some(init), Some(otherwise)) => {
                let place = self.place_for(init, pattern.borrows_mutably())?;
                // The bindings outlive the blocks, so they are declared outside them.
                self.declare_bindings(pattern);
                self.branch(
                    |cx, failed| cx.pattern(pattern, place, false, Some(failed)),
                    |_| Ok(Value::unit()),
                    |cx| cx.value(otherwise),
                )?;
            }
        }
        Ok(Value::unit())
    }

    fn matching(&mut self, scrutinee: &'static Expr, arms: &'static [Arm]) -> Flow {
        let place = self.place_for(scrutinee, arms.iter().any(|arm| arm.0.borrows_mutably()))?;
        self.block(|cx, done| {
            for (index, Arm(pattern, guard, body)) in arms.iter().enumerate() {
                // rustc has checked that the arms are exhaustive.
                if index + 1 == arms.len() && guard.is_none() {
                    cx.bind_place(pattern, place, None)?;
                    return cx.value(body);
                }
                // A guard that fails is tried again with the next case of each `|`.
                let attempts =
                    if guard.is_some() { pattern.alternatives() } else { vec![Vec::new()] };
                if attempts.len() > 1 && !pattern.has_plain_order() {
                    return cx.refuse(
                        "with a guard, rustc tries these `|` patterns in an order of its own; write \
                         an arm for each case of one of them",
                    );
                }
                for (turn, cases) in attempts.into_iter().enumerate() {
                    cx.block(|cx, next| {
                        cx.frame.chosen_cases = cases;
                        let matched = cx.bind_place(pattern, place.clone(), Some(next));
                        cx.frame.chosen_cases.clear();
                        matched?;
                        cx.in_turn(turn, |cx| {
                        guard.as_ref().map_or(Ok(()), |guard| cx.test(guard, next))?;
                        Err(Stop::Exit(done, cx.value(body)?))})
                    })?;
                }
            }
            Err(Stop::Unreachable)
        })
    }

    /// The payload of a two-variant enum if it is the variant `key`; else leaves through `failed`.
    pub(crate) fn payload(&mut self, value: &Value, key: u32, failed: Label) -> Flow {
        if !matches!(value.kind(), Some(Kind::Enum(_))) {
            return self.unfit(value, "this takes a type without `#[cube]` apart; add that");
        }
        let Some(variant) = value.variant(key) else {
            return Err(Stop::Exit(failed, Value::unit()));
        };
        let tag = self.scalar(&value.parts()[0])?;
        let matches = self.ir.compare(cubecl_ir::Compare::Eq, tag, (key == 1).into());
        self.exit_unless(matches, failed)?;
        Ok(variant.parts()[0].clone())
    }

    fn question_mark(&mut self, inner: &'static Expr, site: SiteId) -> Flow {
        let value = self.value(inner)?;
        let is_option = value.kind() == Some(&Kind::Enum(shapes::OPTION));
        self.block(|cx, done| {
            cx.block(|cx, failed| {
                Err(Stop::Exit(done, cx.payload(&value, is_option.into(), failed)?))
            })?;
            let residual = match value.variant(1) {
                _ if is_option => Value::construct(shapes::OPTION, 0, Vec::new()),
                Some(error) => {
                    let error = cx.call_target(cx.target(site)?, error.parts().to_vec())?;
                    Value::construct(shapes::RESULT, 1, vec![error])
                }
                None => return Err(Stop::Unreachable),
            };
            cx.leave_function(residual)
        })
    }

    fn for_loop(&mut self, looping: &'static For, done: Label) -> Flow {
        let site = std::ptr::from_ref(looping).addr();
        let unroll = match &looping.unroll {
            Some(condition) => {
                let condition = self.value(condition)?;
                self.known(&condition, "the condition of `#[unroll]`")?.bits() != 0
            }
            None => false,
        };
        let value = self.value(&looping.iterator)?;
        let name = match looping.pattern {
            Pat::Bind(_, name, ..) => name,
            _ => "item",
        };
        if unroll
            && value.kind() == Some(&Kind::Struct(shapes::RANGE))
            && let [Some(start), Some(end)] = [0, 1].map(|bound| value.parts()[bound].constant())
        {
            self.check_expansions(end.to_int() - start.to_int())?;
        }
        let iterator = self.declare(site, name, value);
        if !unroll {
            return self.repeat(site, &mut |cx| cx.turn(looping, &iterator, done, false));
        }
        let mut turn = 0;
        loop {
            self.count_expansion()?;
            self.in_turn(turn, |cx| cx.turn(looping, &iterator, done, true))?;
            turn += 1;
        }
    }

    fn turn(
        &mut self,
        looping: &'static For,
        iterator: &Pointer,
        done: Label,
        unroll: bool,
    ) -> Flow {
        let (pull, iterator) = (self.target(looping.pull)?, self.reference(iterator));
        self.frame.current = std::ptr::from_ref(looping).addr();
        let exits = self.exit_count(done);
        let item = (pull.lower)(self, vec![iterator, Value::host(done)])?;
        if unroll && self.exit_count(done) > exits {
            return self.refuse(
                "the number of turns of this `#[unroll]` loop is only known at run time; derive it \
                 from constants and `#[comptime]` parameters",
            );
        }
        self.block(|cx, next| {
            cx.bind_value(&looping.pattern, item)?;
            cx.labelled(looping.label, done, next, &looping.body)
        })
    }
}
