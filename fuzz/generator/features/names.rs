//! Names that mean something other than they first did.

use super::note;
use crate::Generator;
use crate::pattern::Binding;
use crate::pool::UNARY;
use crate::types::Ty;

impl Generator {
    pub(super) fn shadowing(&mut self) -> String {
        self.scope.shadows = true;
        let (start, mut text) = (self.scope.variables.len(), String::new());
        let (function, argument) = (self.word(UNARY), self.input());
        match self.below(6) {
            // The program's own function hides the pool's.
            0 => {
                self.unary_function(function);
                return note(&format!("{function}({argument})"));
            }
            // A variable hides a function, but not in its own value, nor after its block.
            1 => {
                let call = note(&format!("{function}({argument})"));
                let closure = format!("|x: u32| mix({function}(x), {})", self.input());
                return format!("{{ let {function} = {closure};\n{call}}}\n{call}");
            }
            // A closure keeps the variable that it saw.
            2 => text += &format!("let earlier = move || {};\n", self.body(&Ty::U32, Self::input)),
            _ => {}
        }
        let finish = if text.is_empty() { String::new() } else { note("earlier()") };
        for _ in 0..1 + self.below(2) {
            let ty = self.small_ty();
            let value = self.operand(&ty);
            text += &match self.one_in(2) {
                true => format!("let mut {} = {value};\n", self.bind(ty, true)) + &self.interlude(),
                false => self.scoped(|this| {
                    let outer = this.scope.variables.len();
                    let mut part =
                        |this: &mut Self, ty: &Ty| this.bind_over(outer, ty.clone(), false);
                    let pattern = this.destructure(&ty, &mut part, Binding::Over(outer));
                    format!("if let {pattern} = ({{ {value} }}) {{ {}}}\n", this.note_from(outer))
                }),
            };
        }
        text + &self.note_from(start) + &finish
    }

    /// Notes the variables from the one at `start` on.
    pub(super) fn note_from(&self, start: usize) -> String {
        String::from_iter(self.visible(start).iter().map(|variable| note(&variable.name)))
    }

    /// Variants under other names, often each other's.
    pub(super) fn variant_alias(&mut self) -> String {
        let Ty::Defined(original) = self.defined(|ty| ty.is_enum()) else { return String::new() };
        let (mut renamed, owner) = ((*original).clone(), original.name);
        if self.one_in(4) {
            let forms =
                [format!("type Alias = {owner};\n"), format!("use super::{owner} as Alias;\n")];
            let item = self.pick(&forms);
            self.items += &item;
            renamed.variants.iter_mut().for_each(|v| v.path = format!("Alias::{}", v.name()));
        } else {
            let mut names = Vec::from_iter(original.variants.iter().map(|variant| variant.name()));
            names.push("Other");
            let names = self.pick_distinct(&names, original.variants.len());
            for (variant, name) in renamed.variants.iter_mut().zip(names) {
                self.items += &format!("use super::{} as {name};\n", variant.path);
                variant.path = name.into();
            }
        }
        let [first, second] =
            [(); 2].map(|()| self.pick(&renamed.variants).with(|_, ty| self.fresh(ty)));
        let (ty, value) = (Ty::Defined(renamed.into()), self.either(&first, &second));
        let name = self.declare(ty.clone(), true);
        let test = self.scoped(|this| {
            let start = this.scope.variables.len();
            let pattern = this.borrowing_pattern(&ty, false);
            format!("if let {pattern} = &{name} {{ h += 1; {}}}\n", this.note_from(start))
        });
        format!("let mut {name} = {value};\n{test}{}", note(&name))
    }
}
