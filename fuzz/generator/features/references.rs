//! References to variables, to their parts, and to temporaries.

use super::note;
use crate::Generator;
use crate::types::Ty;

impl Generator {
    /// Reads, or writes, the variables from the one at `start` on.
    fn touch(&mut self, start: usize) -> String {
        let mut text = String::new();
        for variable in self.visible(start) {
            text += &match self.pick_any(&variable.ty.fields()) {
                _ if variable.is_mutable => self.change(&variable.name, &variable.ty),
                Some((field, _)) if !self.one_in(3) => note(&format!("{}.{field}", variable.name)),
                _ => note(&variable.name),
            };
        }
        text + &self.interlude()
    }

    /// Uses a reference to a `ty`, whole or through a pattern. The caller hides what it borrows.
    fn through(&mut self, reference: &str, ty: &Ty, is_mutable: bool) -> String {
        self.scoped(|this| {
            let start = this.scope.variables.len();
            let is_enum = matches!(ty, Ty::Option(_) | Ty::Shape | Ty::Defined(_));
            if !is_enum || !ty.fields().is_empty() && this.one_in(2) {
                let name = this.name("r");
                this.admit(&format!("(*{name})"), ty, is_mutable);
                return format!("let {name} = {reference};\n{}", this.touch(start));
            }
            let pattern = this.borrowing_pattern(ty, is_mutable);
            let body = this.touch(start);
            match this.one_in(3) {
                true => {
                    format!("match ({reference}) {{ {pattern} => {{\n{body}}} _ => h += 1 }}\n")
                }
                false => format!("if let {pattern} = ({reference}) {{\n{body}}}\n"),
            }
        })
    }

    /// An array of enums or structs, whose variants are often known while it is lowered.
    pub(super) fn enum_array(&mut self) -> String {
        let item = match self.below(7) {
            0..=2 => Ty::Option(self.structure().into()),
            3 => Ty::Option(self.small_ty().into()),
            4 => Ty::Shape,
            _ => self.defined(|_| true),
        };
        let len = 2 + self.below(2);
        let value = |this: &mut Self, is_full: bool| match &item {
            Ty::Option(inner) if is_full => format!("Some({})", this.fresh(inner)),
            Ty::Option(_) => "None".into(),
            Ty::Defined(ty) if ty.is_enum() => this.pick(&ty.variants).with(|_, ty| this.fresh(ty)),
            _ => this.operand(&item),
        };
        let (full, is_repeated) = (self.below(len), self.one_in(3));
        let items = match is_repeated {
            true => format!("{}; {len}", value(self, full == 2)),
            false => Vec::from_iter((0..len).map(|index| value(self, index == full))).join(", "),
        };
        let ty = Ty::Array(item.clone().into(), len);
        let array = self.declare(ty.clone(), true);
        let mut text = format!("let mut {array}: {ty} = [{items}];\n");
        if is_repeated || self.one_in(4) {
            let write = format!("{array}[{}] = {};\n", self.index(len, 0), value(self, true));
            text += &self.perhaps(write);
        }

        let (is_mutable, index, each) = (self.one_in(3), self.index(len, 0), self.name("each"));
        let (borrow, suffix) = if is_mutable { ("&mut ", "_mut") } else { ("&", "") };
        let (head, reference) = match self.below(6) {
            0 => (format!("for {each} in 0..{len} "), format!("{borrow}{array}[{each}]")),
            1 => (format!("for {each} in {array}.iter{suffix}() "), each),
            2 => (format!("if let Some({each}) = {array}.get{suffix}({index}) "), each),
            3 if let Ty::Option(inner) = &item => {
                let view = if is_mutable { "as_mut" } else { "as_ref" };
                let reference = format!("{array}[{each}].{view}().unwrap()");
                let body =
                    self.hiding(&[&array], |this| this.through(&reference, inner, is_mutable));
                let head = format!("let {each} = {index};\nif {array}[{each}].is_some()");
                return text + &format!("{head} {{\n{body}}}\n") + &note(&array);
            }
            _ => (String::new(), format!("{borrow}{array}[{index}]")),
        };
        let body = self.hiding(&[&array], |this| this.through(&reference, &item, is_mutable));
        text + &format!("{head}{{\n{body}}}\n") + &note(&array)
    }

    /// A reference to one place, or to either of two.
    pub(super) fn reference(&mut self) -> String {
        let mut text = String::new();
        let (first, ty) = self.subject(&mut text);
        let second = self.one_in(2).then(|| self.local(&ty, &mut text));
        let is_mutable = !self.one_in(4);
        let borrow = if is_mutable { "&mut " } else { "&" };
        let reference = match &second {
            Some(second) => self.either(&format!("{borrow}{first}"), &format!("{borrow}{second}")),
            None => format!("{borrow}{}{first}", self.pick(&["", &format!("*{borrow}")])),
        };
        let places = Vec::from_iter([&first].into_iter().chain(&second).map(String::as_str));
        let body = self.hiding(&places, |this| this.through(&reference, &ty, is_mutable));
        text + &format!("{{\n{body}}}\n") + &String::from_iter(places.into_iter().map(note))
    }

    /// Writes to an expression that looks like a place, and may be a copy of one.
    pub(super) fn temporary(&mut self) -> String {
        let mut text = String::new();
        let (place, ty) = self.subject(&mut text);
        let copy = match self.below(8) {
            0 => format!("({place})"),
            1 => format!("({})", self.either(&place, &place)),
            2 => format!("({place},).0"),
            3 => format!("[{place}][0]"),
            4 => format!("({{ h += 1; {place} }})"),
            5 => format!("(match {place} {{ it => it }})"),
            _ => format!("({{ {place} }})"),
        };
        text += &match self.one_in(3) && !ty.fields().is_empty() {
            true => {
                let (field, part) = self.pick(&ty.fields());
                self.hiding(&[&place], |this| this.change(&format!("{copy}.{field}"), &part))
            }
            false => {
                self.hiding(&[&place], |this| this.through(&format!("&mut {copy}"), &ty, true))
            }
        };
        text + &note(&place)
    }
}
