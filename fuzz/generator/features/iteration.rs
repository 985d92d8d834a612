//! Iterators that are used a step at a time, and after their end.

use super::note;
use crate::Generator;
use crate::iterators::Chain;
use crate::types::Ty;

impl Generator {
    /// Takes one item or more from the iterator in a variable.
    fn advance(&mut self, name: &str, is_exact: bool) -> String {
        match self.below(9) {
            0 => note(&format!("{name}.nth({})", self.index(3, 0))),
            1 | 2 => format!("for item in {name}.by_ref() {{ {}}}\n", note("item")),
            3 if is_exact => note(&format!("{name}.next_back()")),
            4 if is_exact => note(&format!("{name}.len()")),
            5 => format!("for _ in 0..3 {{ {}}}\n", note(&format!("{name}.next()"))),
            _ => note(&format!("{name}.next()")),
        }
    }

    pub(super) fn stepping(&mut self) -> String {
        let gaps = |text| Chain { text, item: Ty::U32, is_exact: false };
        let source = match self.below(5) {
            0 | 1 => gaps(format!("gaps({})", self.input())),
            2 => gaps("xs.iter().map_while(|&x| odd(x).then_some(x))".into()),
            _ => self.source(0),
        };
        let (count, name) = (self.pick(&[1, 1, 2]), self.name("items"));
        let chain = self.adapted(source, count, 0);
        let steps = String::from_iter((0..2).map(|_| self.advance(&name, chain.is_exact)));
        format!("let mut {name} = {};\n{steps}{}", chain.text, note(&format!("{name}.next()")))
    }

    /// What is left of a range, as an index or a set.
    pub(super) fn spent_range(&mut self) -> String {
        let (name, limits) = (self.name("range"), self.word(".. ..= ..="));
        let (start, end) = (self.index(3, 0), self.index(4, 0));
        let mut text = format!("let mut {name} = {start}{limits}2usize + {end};\n");
        for _ in 0..1 + self.below(2) {
            text += &match self.below(4) {
                0 => format!("for _ in {name}.by_ref() {{}}\n"),
                1 => note(&format!("{name}.{}()", self.word("next next_back"))),
                _ => note(&format!("{name}.{}({})", self.word("nth nth_back"), self.index(4, 0))),
            };
        }
        text + &note(&match self.below(7) {
            0 => format!("{name}.is_empty()"),
            1 => format!("{name}.contains(&({}))", self.index(6, 0)),
            2 => format!("{name}.{}()", self.word("count last")),
            3 => format!("xs.get({name})"),
            _ => format!("&xs[{name}]"),
        })
    }

    /// `into_iter` of a reference, which must not fall back on that of the value.
    pub(super) fn borrowed_into_iter(&mut self) -> String {
        let (item, mut text) = (self.structure(), String::new());
        let ty = match self.one_in(2) {
            true => Ty::Option(item.clone().into()),
            false => Ty::Array(item.clone().into(), 2),
        };
        let (whole, each) = (self.local(&ty, &mut text), self.name("r"));
        let is_mutable = !self.one_in(4);
        let mut reference = format!("({}{whole})", if is_mutable { "&mut " } else { "&" });
        if self.one_in(2) {
            let name = self.name("r");
            text += &format!("let {name} = {reference};\n");
            reference = name;
        }
        let (field, part) = self.pick(&item.fields());
        let place = format!("{each}.{field}");
        let body = self.hiding(&[&whole], |this| {
            (if is_mutable { this.change(&place, &part) } else { note(&place) }) + &this.interlude()
        });
        text + &format!("for {each} in {reference}.into_iter() {{\n{body}}}\n") + &note(&whole)
    }
}
