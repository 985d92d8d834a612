//! Random statements. Every loop ends.

use crate::Generator;
use crate::types::Ty;

impl Generator {
    pub fn stmt(&mut self, depth: usize) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.assignment(0) };
        if self.scope.has_hash && !self.pending.is_empty() && self.one_in(4) {
            return self.feature();
        }
        match self.below(16) {
            0..=3 => {
                let ty = self.ty(2);
                let value = self.expr(&ty, inner);
                format!("let mut {}: {ty} = {value};\n", self.bind(ty.clone(), true))
            }
            4 | 5 => {
                let then = self
                    .scoped(|this| format!("if {} {}", this.test(inner.min(1)), this.block(inner)));
                if self.one_in(2) {
                    format!("{then} else {}\n", self.block(inner))
                } else {
                    then + "\n"
                }
            }
            6 => self.matching(inner.min(1), |this| this.block(inner)) + ";\n",
            7..=9 => self.looping(inner, |this| this.block(inner)),
            10 if self.scope.result.is_some() => {
                format!("if {} {{ {}; }}\n", self.condition(inner), self.exit())
            }
            11 => self.borrowing(inner),
            12 if self.scope.result.is_some() && self.one_in(2) => {
                let (ty, exit) = (self.ty(1), self.exit());
                let value = self.expr(&Ty::Option(ty.clone().into()), inner);
                format!("let Some(mut {}) = ({value}) else {{ {exit} }};\n", self.bind(ty, true))
            }
            12 => {
                let (params, result, name) = (vec![self.ty(1)], self.ty(0), self.name("f"));
                let closure =
                    self.closure(&params, &result, inner).replacen("| ->", "xs: &[u32]| ->", 1);
                self.scope.callables.push((name.clone(), params, result));
                format!("let {name} = {closure};\n")
            }
            _ => self.assignment(inner),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        self.scoped(|this| format!("{{\n{}{}}}", this.stmt(depth), this.assignment(depth.min(1))))
    }

    /// A mutable variable or a part of one, and its type.
    pub fn target(&mut self, depth: usize) -> Option<(String, Ty)> {
        let variables = self.visible(0).into_iter().filter(|v| v.is_mutable);
        let mut ty = self.pick_any(&Vec::from_iter(variables))?.ty;
        while !self.one_in(4) {
            ty = match ty {
                Ty::Array(part, _) => *part,
                _ if let Some((_, part)) = self.pick_any(&ty.fields()) => part,
                _ => break,
            };
        }
        Some((self.place(&ty, true, depth + 1)?, ty))
    }

    pub fn assignment(&mut self, depth: usize) -> String {
        let Some((place, ty)) = self.target(depth) else { return String::new() };
        match (self.below(6), &ty) {
            (0..=3, Ty::Int(_)) => {
                format!("{place} {}= {};\n", self.word("+ - * ^ ^ | &"), self.expr(&ty, depth))
            }
            (0 | 1, Ty::Pair) => format!("{place}.absorb(xs[{}]);\n", self.below(8)),
            (4, _) if let Some(other) = self.place(&ty, true, 1) => {
                format!("({place}, {other}) = ({other}, {place});\n")
            }
            _ => format!("{place} = {};\n", self.expr(&ty, depth)),
        }
    }

    /// Writes through a reference, which may be to one of two places, or from a closure.
    fn borrowing(&mut self, depth: usize) -> String {
        let Some((place, ty)) = self.target(depth) else { return String::new() };
        let (value, condition) = (self.expr(&ty, depth), self.condition(depth.min(1)));
        let write = match (self.below(3), &ty, self.place(&ty, true, 1)) {
            (0, Ty::Option(_), _) => {
                format!("if let (Some(old), Some(new)) = (&mut {place}, new) {{ *old = new; }}")
            }
            (0, Ty::Array(..), _) => {
                format!(
                    "for (old, new) in {place}.iter_mut().rev().zip(new).skip(test as usize) {{ *old = new; }}"
                )
            }
            (1, _, Some(other)) => {
                format!("let r = if test {{ &mut {place} }} else {{ &mut {other} }}; *r = new;")
            }
            _ => format!("let mut set = |x| {place} = x; if test {{ set(new); }}"),
        };
        format!("{{ let (new, test) = ({value}, {condition}); {write} }}\n")
    }

    /// Only where `return` is allowed.
    pub fn exit(&mut self) -> String {
        if let Some(result) = self.scope.result.clone()
            && (self.scope.loops.is_empty() || self.one_in(6))
        {
            return format!("return {}", self.expr(&result, 1));
        }
        format!("{} {}", self.word("break continue"), self.pick(&self.scope.loops.clone()))
    }

    pub fn looping(&mut self, depth: usize, body: impl FnOnce(&mut Self) -> String) -> String {
        let (label, counter) = (self.name("'loop"), self.name("turns"));
        self.scoped(|this| {
            let (head, step) = match this.below(5) {
                0 => (
                    format!("#[unroll] {label}: for {} in 0..3u32", this.bind(Ty::U32, false)),
                    String::new(),
                ),
                1 => (
                    format!(
                        "let mut {counter} = 0; {label}: while {counter} < 4 && {}",
                        this.test(depth.min(1))
                    ),
                    format!("{counter} += 1;"),
                ),
                2 => (
                    format!("let mut {counter} = 0; {label}: loop"),
                    format!("{counter} += 1; if {counter} > 3 {{ break {label}; }}"),
                ),
                _ => {
                    let chain = this.chain(depth.min(1));
                    (
                        format!(
                            "{label}: for mut {} in ({})",
                            this.bind(chain.item, true),
                            chain.text
                        ),
                        String::new(),
                    )
                }
            };
            this.scope.loops.push(label);
            let body = body(this);
            format!("{head} {{ {step} {body} }}\n")
        })
    }
}
