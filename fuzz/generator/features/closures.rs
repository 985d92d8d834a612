//! Closures that capture places, and functions as values.

use super::note;
use crate::Generator;
use crate::pool::UNARY;
use crate::types::Ty;

/// The most that can be done with a closure.
#[derive(Clone, Copy, PartialEq)]
enum Calls {
    Once,
    Mutably,
    /// It is `Fn` and `Copy`.
    Freely,
}

impl Generator {
    /// A closure that reads a place, and first changes it if `is_mutable`.
    fn capturing(&mut self, place: &str, ty: &Ty, is_mutable: bool) -> (String, Calls) {
        let capture = self.pick(&["", "", "move "]);
        let body = self.isolated(|this| {
            this.admit("x", &Ty::U32, false);
            this.admit(place, ty, is_mutable);
            let change = if is_mutable { this.change(place, ty) } else { String::new() };
            let part = this.pick_any(&ty.fields()).filter(|_| this.one_in(2));
            let part = part.map(|(field, _)| format!(".{field}")).unwrap_or_default();
            format!("{change}note(x, {place}{part})")
        });
        let calls = if is_mutable { Calls::Mutably } else { Calls::Freely };
        (format!("{capture}|x: u32| {{ {body} }}"), calls)
    }

    /// Stores a function of a word, runs the statements that `between` writes, and calls it.
    fn call_later(
        &mut self,
        (function, calls): (String, Calls),
        between: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let name = self.name("f");
        let (value, callee) = match self.below(8) {
            0 => (format!("({function}, 0u8)"), format!("({name}.0)")),
            1 => (format!("Holder {{ inner: {function} }}"), format!("({name}.inner)")),
            2 | 3 if calls == Calls::Freely => {
                (format!("[{function}; 2]"), format!("{name}[{}]", self.index(2, 0)))
            }
            _ => (function, name.clone()),
        };
        let mut text = format!("let mut {name} = {value};\n{}", between(self));
        let argument = self.input();
        let call = note(&match self.below(8) {
            0 => format!("call_once({callee}, {argument})"),
            1 => format!("Some({argument}).map({callee})"),
            2 if calls != Calls::Once => format!("call_twice({callee}, {argument})"),
            3 if calls != Calls::Once => {
                text += &note(&format!("{callee}(h)"));
                format!("{callee}({argument})")
            }
            _ => format!("{callee}({argument})"),
        });
        text + &self.perhaps(call)
    }

    /// A closure holds one field of a variable, while another changes.
    pub(super) fn captured_field(&mut self) -> String {
        let ty = match self.one_in(3) {
            true => Ty::Tuple(self.small_ty().into(), Ty::U32.into()),
            false => self.structure(),
        };
        let mut text = String::new();
        let whole = self.local(&ty, &mut text);
        let fields = self.pick_distinct(&ty.fields(), 2);
        let [held, free] = [0, 1].map(|i| format!("{whole}.{}", fields[i].0));
        let is_mutable = self.one_in(2);
        let closure = self.capturing(&held, &fields[0].1, is_mutable);
        text += &self.hiding(&[&whole], |this| {
            this.admit(&free, &fields[1].1, true);
            this.call_later(closure, |this| this.change(&free, &fields[1].1) + &this.interlude())
        });
        text + &note(&whole)
    }

    /// A closure holds what a reference points to, while the reference is pointed elsewhere.
    pub(super) fn captured_reference(&mut self) -> String {
        let (ty, mut text, is_mutable) = (self.small_ty(), String::new(), self.one_in(3));
        let [first, second] = [(); 2].map(|()| match ty == Ty::U32 && !is_mutable {
            true => format!("xs[{}]", self.below(8)),
            // In a scope of its own, so that the second is no copy of the first.
            false => self.scoped(|this| this.local(&ty, &mut text)),
        });
        let (name, borrow) = (self.name("r"), if is_mutable { "&mut " } else { "&" });
        let (value, holder) = match self.below(4) {
            0 => (format!("({borrow}{first}, 0u8)"), format!("{name}.0")),
            1 => (format!("Holder {{ inner: {borrow}{first} }}"), format!("{name}.inner")),
            _ => (format!("{borrow}{first}"), name.clone()),
        };
        text += &format!("let mut {name} = {value};\n");
        let closure = self.capturing(&format!("(*{holder})"), &ty, is_mutable);
        text += &self.hiding(&[&first, &second], |this| {
            this.call_later(closure, |this| {
                format!("{holder} = {borrow}{second};\n{}", this.interlude())
            })
        });
        text + &note(&format!("*{holder}")) + &if is_mutable { note(&first) } else { "".into() }
    }

    /// A closure takes a value that is not `Copy`, and the variable gets another.
    pub(super) fn captured_by_move(&mut self) -> String {
        let (template, name) = (self.owned_template(), self.name("owned"));
        let (first, second) = (self.fill(&template), self.fill(&template));
        let (value, place) = match self.one_in(3) {
            true => (format!("({first}, 1u32)"), format!("{name}.0")),
            false => (first, name.clone()),
        };
        let closure = match self.below(4) {
            0 => (format!("move |x: u32| note(x, &{place})"), Calls::Mutably),
            1 => (format!("|x: u32| {{ let taken = {place}; note(x, &taken) }}"), Calls::Once),
            _ => (format!("|x: u32| note(x, {place})"), Calls::Once),
        };
        let call =
            self.call_later(closure, |this| format!("{place} = {second};\n") + &this.interlude());
        format!("let mut {name} = {value};\n{call}{}", note(&name))
    }

    fn named_function(&mut self) -> String {
        match self.below(4) {
            0 => format!("u32::{}", self.word("count_ones swap_bytes reverse_bits leading_zeros")),
            1 => format!("<{} as Score>::origin", self.pick(&self.pool.scored.clone())),
            _ => self.word(UNARY).into(),
        }
    }

    /// A function of two words, or a closure that captures nothing.
    fn binary_function(&mut self) -> String {
        match self.one_in(2) {
            true => format!("|x: u32, y: u32| {}", self.word("x y")),
            false => self.word("mix u32::min u32::max u32::wrapping_sub u32::rotate_left").into(),
        }
    }

    /// A choice of functions at run time, which makes a function pointer.
    fn chosen(&mut self, function: fn(&mut Self) -> String) -> String {
        let [first, second, third] = [(); 3].map(|()| function(self));
        match self.one_in(3) {
            true => {
                format!(
                    "match {} % 3 {{ 0 => {first}, 1 => {second}, _ => {third} }}",
                    self.input()
                )
            }
            false => format!("if {} {{ {first} }} else {{ {second} }}", self.coin()),
        }
    }

    pub(super) fn function_value(&mut self) -> String {
        let function = match self.below(6) {
            0 => self.named_function(),
            1 | 2 => {
                let (name, function) = (self.name("f"), self.chosen(Self::binary_function));
                let call = match self.below(4) {
                    0 => {
                        format!("[{}, h].into_iter().fold({}, {name})", self.input(), self.input())
                    }
                    _ => format!("{name}({}, {})", self.input(), self.operand(&Ty::U32)),
                };
                return format!("let {name} = {function};\n{}{}", self.interlude(), note(&call));
            }
            _ => self.chosen(Self::named_function),
        };
        self.call_later((function, Calls::Freely), Self::interlude)
    }
}
