//! Calls of the pool's impls, in each way that Rust can spell them.

use super::note;
use crate::Generator;
use crate::definitions::Order;
use crate::impls::Operator;
use crate::types::Ty;

impl Generator {
    pub(super) fn trait_default(&mut self) -> String {
        let (mut ty, mut text) = (self.pick(&self.pool.scored.clone()), String::new());
        if self.one_in(4) {
            ty = Ty::Option(ty.into());
        }
        let value = self.local(&ty, &mut text);
        text += &self.interlude();
        for _ in 0..1 + self.below(2) {
            let (method, x) = (self.word("bonus total"), self.operand(&Ty::U32));
            text += &note(&match self.below(9) {
                0 => format!("Score::{method}({}{value}, {x})", self.word("& &&")),
                1 => format!("<{ty} as Score>::{method}(&{value}, {x})"),
                2 => format!("<{ty}>::{method}(&{value}, {x})"),
                3 => format!("score_of({}{value}, {x})", self.word("& &&")),
                4 => format!("<{ty}>::origin({x}) ^ <{ty}>::WEIGHT"),
                5 | 6 => {
                    format!("({}{value}).{method}({x})", self.pick(&["&", "&&", "&&&", "&mut &"]))
                }
                _ => format!("{value}.{method}({x})"),
            });
        }
        text
    }

    pub(super) fn operator(&mut self) -> String {
        let Operator { ty, right, name, symbol, has_namesake } =
            self.pick(&self.pool.operators.clone());
        let (mut text, method) = (String::new(), name.to_lowercase());
        let is_in_array = self.one_in(4);
        let whole = if is_in_array { Ty::Array(ty.clone().into(), 2) } else { ty.clone() };
        let variable = self.local(&whole, &mut text);
        for _ in 0..1 + self.below(2) {
            let index = if is_in_array { format!("[{}]", self.index(2, 0)) } else { String::new() };
            let place = format!("{variable}{index}");
            let other = self.hiding(&[&variable], |this| this.fresh(&right));
            let statement = match self.below(7) {
                0 | 1 if has_namesake => format!("{place}.{method}({other});\n"),
                2 => note(&format!("core::ops::{name}::{method}({place}, {other})")),
                3 => note(&format!("!{place} {symbol} {other}")),
                4 => format!("{place} = {place} {symbol} {other};\n"),
                _ => format!("{place} {symbol}= {other};\n"),
            };
            text += &self.perhaps(statement);
        }
        text + &self.interlude() + &note(&variable)
    }

    /// Compares, or sorts, values of an ordered type.
    fn ordering(&mut self, ty: &Ty) -> String {
        let [x, y, z] = [(); 3].map(|()| self.fresh(ty));
        let (extreme, items) = (self.word("min max"), self.name("items"));
        note(&match self.below(11) {
            0 => format!("{x} {} {y}", self.word("< <= > >= == !=")),
            1 => format!("{x}.{}(&{y})", self.word("cmp cmp partial_cmp eq lt ge")),
            2 => format!("{}(&{x}, &{y})", self.word("Ord::cmp PartialOrd::partial_cmp")),
            3 => format!("{x}.{extreme}({y})"),
            4 => format!("core::cmp::{extreme}({x}, {y})"),
            5 | 6 => format!(
                "{{ let (low, high) = ({y}, {z}); \
                 if low <= high {{ {x}.clamp(low, high) }} else {{ low }} }}"
            ),
            7 => format!("[{x}, {y}, {z}].{}().{extreme}()", self.word("iter into_iter")),
            8 => format!("[{x}, {y}].into_iter().{extreme}_by(Ord::cmp)"),
            _ => {
                let sort =
                    self.pick(&["sort()", "sort()", "sort_by(Ord::cmp)", "sort_by_key(|x| *x)"]);
                format!("{{ let mut {items} = [{x}, {y}, {z}]; {items}.{sort}; {items} }}")
            }
        })
    }

    pub(super) fn order(&mut self) -> String {
        let ty = self.defined(|ty| ty.order != Order::Absent && !ty.is_enum());
        let ty = match self.below(8) {
            0 => Ty::Option(ty.into()),
            1 => Ty::Tuple(ty.into(), Ty::U32.into()),
            _ => ty,
        };
        self.ordering(&ty)
    }

    /// An enum's discriminants show in its derived order, and in casts.
    pub(super) fn discriminant(&mut self) -> String {
        let ty = self.defined(|ty| ty.order == Order::Derived && ty.is_enum());
        match ty.to_string() == "Side" && self.one_in(2) {
            true => note(&format!("{} as {}", self.operand(&ty), self.int())),
            false => self.ordering(&ty),
        }
    }

    pub(super) fn cloning(&mut self) -> String {
        let (template, name) = (self.owned_template(), self.name("owned"));
        let text = format!("let {name} = {};\n{}", self.fill(&template), self.interlude());
        text + &note(&match self.below(7) {
            0 => format!("Clone::clone(&{name})"),
            1 => format!("cloned(&{name})"),
            2 => format!("({}{name}).clone()", self.word("& &&")),
            3 => format!("Some(&{name}).cloned()"),
            4 => format!("{name}.clone().clone()"),
            _ => format!("{name}.clone()"),
        })
    }
}
