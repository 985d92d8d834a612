//! Users' macros. The host's copy of a `#[cube]` function has the same expansions as the kernel, so
//! a twin without the attribute checks those.

use super::note;
use crate::Generator;
use crate::types::Ty;

/// The names that the macros and their callers both use.
const NAMES: &str = "x y t";

impl Generator {
    pub(super) fn macro_hygiene(&mut self) -> String {
        let (mut macros, mut body) = (Vec::new(), String::new());
        for _ in 0..1 + self.below(3) {
            let (name, is_local) = (self.name("expand"), self.one_in(3));
            // Only a macro in the body can see its variables.
            let own = self.word(NAMES);
            let seen = if is_local { self.word(NAMES) } else { own };
            let inner = self.macro_expression(&macros, &["$e", "$v", own], 1);
            let transcriber = match self.below(3) {
                0 => format!("let {own} = $e + 1; $v = mix($v, {inner}) ^ {seen};"),
                1 => {
                    format!("let {own} = 7u32; for {own} in {own}..9 {{ $v += {inner} * {seen}; }}")
                }
                _ => format!(
                    "let {own} = $v; $v = $e * 3; let {own} = {own} ^ {inner}; $v -= {own};"
                ),
            };
            let definition = format!(
                "macro_rules! {name} {{ (value $e:expr) => {{{{ let {own} = 5u32; {own} * $e }}}}; \
                 ($v:ident, $e:expr) => {{ {transcriber} }}; }}\n"
            );
            match is_local {
                true => body += &definition,
                false => self.items += &format!("#[cube]\n{definition}"),
            }
            macros.push(name);
        }
        for _ in 0..1 + self.below(4) {
            let argument = self.macro_expression(&macros, &["x", "y", "t"], 2);
            body += &format!("{}!({}, {argument});\n", self.pick(&macros), self.word(NAMES));
        }
        let (cubed, plain) = (self.name("expanded"), self.name("plain"));
        let rest = format!(
            "(mut x: u32, mut y: u32) -> u32 {{ let mut t = x ^ y;\n{body}mix(mix(x, y), t) }}\n"
        );
        self.items += &format!("#[cube]\nfn {cubed}{rest}fn {plain}{rest}");
        format!("assert!({cubed}(3, 40) == comptime!({plain}(3, 40)));\n")
            + &note(&format!("{cubed}({}, {})", self.input(), self.input()))
    }

    fn macro_expression(&mut self, macros: &[String], words: &[&str], depth: usize) -> String {
        if depth == 0 {
            return self.pick(words).into();
        }
        let [left, right] = [(); 2].map(|()| self.macro_expression(macros, words, depth - 1));
        let operation = format!("{left} {} {right}", self.word("+ - * ^ |"));
        match self.pick_any(macros).filter(|_| self.one_in(2)) {
            Some(name) => format!("{name}!(value {operation})"),
            None => operation,
        }
    }

    /// Any statement, as a macro's argument that is used twice.
    pub(super) fn macro_argument(&mut self) -> String {
        let statement = self.scoped(|this| this.stmt(1));
        format!("twice! {{ {statement} }}\n")
    }

    pub(super) fn local_function(&mut self) -> String {
        let (name, body) = (self.name("local"), self.formula(&["x"]));
        let call = match self.one_in(3) {
            true => format!("call_twice({name}, {})", self.input()),
            false => format!("{name}({})", self.operand(&Ty::U32)),
        };
        format!("{}fn {name}(x: u32) -> u32 {body}\n", note(&call))
    }
}
