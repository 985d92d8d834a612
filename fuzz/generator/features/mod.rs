//! Statements that each aim at one part of the language.
//!
//! Each takes its types, places and operands from the general generators, and hashes what it
//! observes into `h`. Features nest in each other and in any control flow.

mod closures;
mod coercions;
mod iteration;
mod literals;
mod macros;
mod names;
mod overloads;
mod references;
mod syntax;
mod traits;

use crate::Generator;
use crate::types::Ty;

#[derive(Clone, Copy)]
pub struct Feature {
    pub name: &'static str,
    write: fn(&mut Generator) -> String,
}

macro_rules! features {
    ($($name:ident)*) => {
        &[$(Feature { name: stringify!($name), write: Generator::$name }),*]
    };
}

pub const FEATURES: &[Feature] = features! {
    enum_array reference temporary coercion mutable_coercion
    captured_field captured_reference captured_by_move function_value
    trait_default operator order cloning discriminant
    stepping spent_range borrowed_into_iter
    literal opaque_result question_mark
    shadowing variant_alias
    guard cfg
    dereferencing indexing macro_hygiene macro_argument local_function
};

/// A statement that adds a value to the hash.
fn note(value: &str) -> String {
    format!("h = note(h, {value});\n")
}

impl Generator {
    /// The next pending feature as a block, if there is one.
    pub fn feature(&mut self) -> String {
        let Some(feature) = self.pending.pop() else { return String::new() };
        format!("{{ // {}\n{}}}\n", feature.name, self.scoped(feature.write))
    }

    /// The next feature as an expression, which gives its hash.
    pub fn feature_hash(&mut self) -> String {
        self.scoped(|this| {
            this.scope.has_hash = true;
            format!("{{ let mut h = 0u32;\n{}h }}", this.feature())
        })
    }

    /// The next feature, often in a branch, a loop or a closure.
    pub fn surrounded_feature(&mut self) -> String {
        match self.below(16) {
            0 | 1 => format!("if {} {}", self.coin(), self.feature()),
            2 => self.scoped(|this| format!("if {} {}", this.test(1), this.feature())),
            3 => self.looping(0, Self::feature),
            4 => format!("for _ in 0..wrap({}, 3) {}", self.input(), self.feature()),
            5 => note(&format!("(|| {})()", self.body(&Ty::U32, Self::feature_hash))),
            _ => self.feature(),
        }
    }

    /// A statement for the middle of a feature, or nothing. It declares no variable.
    fn interlude(&mut self) -> String {
        match self.below(12) {
            0..=5 if self.scope.has_hash && !self.pending.is_empty() => self.feature(),
            0 | 1 => self.assignment(0),
            2 => self.scoped(|this| format!("{{ {}}}\n", this.stmt(1))),
            3 if !self.scope.loops.is_empty() && self.scope.result.is_some() => {
                format!("if {} {{ {}; }}\n", self.coin(), self.exit())
            }
            _ => String::new(),
        }
    }

    /// Puts a statement under a condition, at times.
    fn perhaps(&mut self, statement: String) -> String {
        if self.one_in(4) { format!("if {} {{ {statement}}}\n", self.coin()) } else { statement }
    }

    /// Declares a mutable variable at the end of `text`.
    fn local(&mut self, ty: &Ty, text: &mut String) -> String {
        let value = self.frozen(|this| this.fresh(ty));
        let name = self.declare(ty.clone(), true);
        *text += &format!("let mut {name}: {ty} = {value};\n");
        name
    }

    /// A value that is unlikely to equal another.
    fn fresh(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(_) | Ty::Defined(_) if !self.one_in(4) => {
                ty.made_of(&format!("xs[{}]", self.below(8)))
            }
            _ => self.operand(ty),
        }
    }

    /// A mutable place and its type: one in scope, or else a new variable.
    fn subject(&mut self, text: &mut String) -> (String, Ty) {
        if self.one_in(3)
            && let Some(target) = self.target(0)
        {
            return target;
        }
        let ty = self.small_ty();
        (self.local(&ty, text), ty)
    }

    /// A statement that changes a place, or a part of it.
    fn change(&mut self, place: &str, ty: &Ty) -> String {
        match ty {
            Ty::Array(part, len) if !self.one_in(4) => {
                let index = self.index(*len, 0);
                self.change(&format!("{place}[{index}]"), part)
            }
            Ty::Pair | Ty::Defined(_) if !ty.fields().is_empty() && self.one_in(3) => {
                format!("{place}.absorb(xs[{}]);\n", self.below(8))
            }
            _ if !self.one_in(4)
                && let Some((field, part)) = self.pick_any(&ty.fields()) =>
            {
                self.change(&format!("{place}.{field}"), &part)
            }
            Ty::Int(_) => format!("{place} {}= {};\n", self.word("+ - ^"), self.fresh(ty)),
            _ => format!("{place} = {};\n", self.fresh(ty)),
        }
    }

    /// An expression that gives one of two others, chosen at run time.
    fn either(&mut self, first: &str, second: &str) -> String {
        let (test, label) = (self.coin(), self.name("'choice"));
        match self.below(6) {
            0 => format!("match {test} {{ true => {first}, false => {second} }}"),
            1 => format!("{label}: {{ if {test} {{ break {label} ({first}); }} {second} }}"),
            2 => format!("loop {{ if {test} {{ break ({first}); }} break ({second}); }}"),
            _ => format!("if {test} {{ {first} }} else {{ {second} }}"),
        }
    }

    /// A random type that is not `Copy`, as a value with `#` for each word in it.
    fn owned_template(&mut self) -> String {
        let layers = [
            "Some(@)",
            "(@, #)",
            "[@, @]",
            "Wrap(@)",
            "Wrap(@)",
            "Holder { inner: @ }",
            "Slot::Taken(@)",
        ];
        (0..self.pick(&[0, 1, 1, 1, 2, 2]))
            .fold("Token(#)".into(), |inner, _| self.pick(&layers).replace('@', &inner))
    }

    fn fill(&mut self, template: &str) -> String {
        let part = |c: char| if c == '#' { self.input() } else { c.to_string() };
        template.chars().map(part).collect()
    }
}
