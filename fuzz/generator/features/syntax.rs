//! Syntax that decides how often code runs.

use super::note;
use crate::Generator;
use crate::pattern::Binding;
use crate::types::Ty;

impl Generator {
    /// A guard with an effect, which runs once for each alternative that matches.
    pub(super) fn guard(&mut self) -> String {
        let ty = self.small_ty();
        let (scrutinee, arm) = if self.one_in(3) {
            // The alternatives bind different parts, so a later one can pass where the first fails.
            let [first, second] = [(); 2].map(|()| self.fresh(&ty));
            let (value, pattern) = match self.one_in(2) {
                true => (format!("({first}, {second})"), "(part, _) | (_, part)"),
                false => (format!("[{first}, {second}]"), "[part, ..] | [.., part]"),
            };
            (value, format!("{pattern} if odd(part.digest()) => {{ {}}}", note("part")))
        } else {
            let alternatives = (0..2 + self.below(2)).map(|_| self.pattern(&ty, Binding::Nothing));
            let pattern = Vec::from_iter(alternatives).join(" | ");
            let (test, body) = (self.operand(&Ty::Bool), self.interlude());
            (self.fresh(&ty), format!("{pattern} if {{ h += 1; {test} }} => {{ h *= 3; {body}}}"))
        };
        format!("match ({{ {scrutinee} }}) {{\n{arm}\n_ => {{}}\n}}\n")
    }

    /// Code that the configuration keeps or removes.
    pub(super) fn cfg(&mut self) -> String {
        let predicates =
            ["all()", "any()", "not(any())", "not(all())", "all(any())", "true", "false"];
        let [outer, inner] = [(); 2].map(|()| self.pick(&predicates));
        let gate = format!("#[cfg_attr({outer}, cfg({inner}))]");
        let [x, y] = [(); 2].map(|()| self.input());
        match self.below(7) {
            0 => note(&format!("[{gate} {x}, {y}]")),
            1 => note(&format!("match odd({x}) {{ {gate} true => {y}, _ => 1 }}")),
            2 => format!("let n = {x};\n{gate} let n = !{y};\n{}", note("n")),
            3 => note(&format!("matches!([#[cfg({inner})] {x}, {y}].len(), 1)")),
            4 => note(&format!("matches!({{ #[cfg({inner})] {{ h += 1; }} {x} }}, 0..9)")),
            5 => format!("if cfg!({inner}) {{ {}}}\n", note(&x)),
            _ => format!("{gate} {{ {}{}}}\n", note(&x), self.assignment(0)),
        }
    }
}
