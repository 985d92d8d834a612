//! The pool's traits and hand-written impls. No two bodies are alike, so a wrong callee shows.

use crate::Generator;
use crate::types::Ty;

/// An operator that `ty` has, along with its assigning form.
#[derive(Clone)]
pub struct Operator {
    pub ty: Ty,
    pub right: Ty,
    pub name: &'static str,
    pub symbol: &'static str,
    /// Whether `ty` also has an inherent `&mut self` method with the name of the operator's.
    pub has_namesake: bool,
}

const OPERATORS: [(&str, &str); 8] = [
    ("Add", "+"),
    ("Sub", "-"),
    ("Mul", "*"),
    ("Div", "/"),
    ("Rem", "%"),
    ("BitXor", "^"),
    ("BitOr", "|"),
    ("Shl", "<<"),
];

impl Generator {
    /// A statement that changes a field of `self` by the word `x`.
    fn update(&mut self, ty: &Ty) -> String {
        let (field, part) = self.pick(&ty.fields());
        let word = self.formula(&["x", &format!("self.{field}.digest()")]);
        format!("let word = {word}; self.{field} = {};", part.made_of("word"))
    }

    pub fn absorb(&mut self, ty: &Ty) {
        let body = self.update(ty);
        self.implement(&ty.to_string(), &format!("fn absorb(&mut self, x: u32) {{ {body} }}"));
    }

    pub fn operators(&mut self, ty: &Ty) {
        let (name, symbol) = self.pick(&OPERATORS);
        let (right, method) = (self.pick(&[ty.clone(), Ty::U32]), name.to_lowercase());
        let [by_value, assigning, namesake, unary] = [(); 4].map(|()| self.update(ty));
        let rest = format!("other: {right})");
        let start = "let x = other.digest();";
        self.implement(
            &format!("core::ops::{name}<{right}> for {ty}"),
            &format!(
                "type Output = Self;\n\
                 fn {method}(mut self, {rest} -> Self {{ {start} {by_value} self }}"
            ),
        );
        self.implement(
            &format!("core::ops::{name}Assign<{right}> for {ty}"),
            &format!("fn {method}_assign(&mut self, {rest} {{ {start} {assigning} }}"),
        );
        self.implement(
            &format!("core::ops::Not for {ty}"),
            &format!(
                "type Output = Self;\nfn not(mut self) -> Self {{ let x = 1u32; {unary} self }}"
            ),
        );
        let has_namesake = !self.one_in(3);
        if has_namesake {
            let method = format!("fn {method}(&mut self, {rest} {{ {start} {namesake} }}");
            self.implement(&ty.to_string(), &method);
        }
        self.pool.operators.push(Operator { ty: ty.clone(), right, name, symbol, has_namesake });
    }

    /// The body of a `cmp` by a key so coarse that ties are common.
    fn comparison(&mut self, ty: &Ty) -> String {
        let (field, modulus) = (&ty.fields()[0].0, 2 + self.below(6));
        let (left, right) = self.pick(&[("self", "other"), ("other", "self")]);
        format!("{{ ({left}.{field} % {modulus}).cmp(&({right}.{field} % {modulus})) }}")
    }

    pub fn mixed_order(&mut self, ty: &Ty) {
        let cmp = format!("fn cmp(&self, other: &Self) -> Ordering {}", self.comparison(ty));
        self.implement(&format!("Ord for {ty}"), &cmp);
    }

    pub fn order_by_key(&mut self, ty: &Ty) {
        self.mixed_order(ty);
        self.items += &format!("impl Eq for {ty} {{}}\n");
        self.implement(
            &format!("PartialEq for {ty}"),
            "fn eq(&self, other: &Self) -> bool { Ord::cmp(self, other).is_eq() }",
        );
        self.implement(
            &format!("PartialOrd for {ty}"),
            "fn partial_cmp(&self, other: &Self) -> Option<Ordering> \
             { Some(Ord::cmp(self, other)) }",
        );
        // A method call takes these before the traits', and operators and derives do not.
        let body = self.comparison(ty);
        let namesake = match self.below(4) {
            0 => format!("fn eq(&self, other: &Self) -> bool {{ ({body}).is_lt() }}"),
            1 => format!(
                "fn partial_cmp(&self, other: &Self) -> Option<Ordering> {{ Some({body}) }}"
            ),
            _ => format!("fn cmp(&self, other: &Self) -> Ordering {body}"),
        };
        self.implement(&ty.to_string(), &namesake);
    }

    /// The members of `Score` that have defaults. Each uses those before it.
    fn score_members(&mut self) -> [String; 4] {
        [
            format!("const WEIGHT: u32 = {};\n", self.below(999)),
            format!("fn origin(x: u32) -> u32 {}\n", self.formula(&["x", "Self::WEIGHT"])),
            format!("fn bonus(&self, x: u32) -> u32 {}\n", self.formula(&["x", "self.base()"])),
            format!(
                "fn total(&self, x: u32) -> u32 {}\n",
                self.formula(&["x", "self.bonus(x)", "Self::origin(x)"])
            ),
        ]
    }

    pub fn score_trait(&mut self) {
        let defaults = self.score_members().concat();
        let body = self.formula(&["x", "value.total(x)", "T::origin(x)"]);
        self.items += &format!(
            "#[cube]\ntrait Score {{\nfn base(&self) -> u32;\n{defaults}}}\n\
             #[cube]\nfn score_of<T: Score>(value: &T, x: u32) -> u32 {body}\n"
        );
        let defined = self.pick_distinct(&self.pool.types.clone(), 2).into_iter().map(Ty::Defined);
        self.pool.scored = Vec::from_iter(defined.chain([self.int()]));
        let plain = self.pool.scored.clone().into_iter();
        let plain = plain.map(|ty| (format!("Score for {ty}"), "self.digest()"));
        // With an impl for references, the number of `&`s on a receiver chooses the callee.
        let generic = [
            ("<T: Score> Score for &T".into(), "T::base(*self)"),
            ("<T: Score> Score for Option<T>".into(), "self.as_ref().map_or(1, T::base)"),
        ];
        for (header, base) in plain.chain(generic) {
            let overrides = self.score_members().into_iter().filter(|_| self.one_in(3));
            let members = String::from_iter(overrides);
            self.implement(&header, &format!("{members}fn base(&self) -> u32 {{ {base} }}"));
        }
        let namesake = format!("fn bonus(&self, x: u32) -> u32 {}", self.formula(&["x"]));
        self.implement(&self.pool.scored[0].to_string(), &namesake);
    }

    /// `Token` is not `Copy`, and a clone differs from the original.
    pub fn token(&mut self) {
        self.items += "#[cube]\nstruct Token(u32);\n";
        self.implement("Digest for Token", "fn digest(&self) -> u32 { self.0 }");
        let word = self.formula(&["x"]);
        let clone = format!("fn clone(&self) -> Self {{ let x = self.0; Token({word}) }}");
        self.implement("Clone for Token", &clone);
    }

    /// `Steps` has two ends and a length. `Gaps` goes on after a `None`, for a while.
    pub fn own_iterators(&mut self) {
        let [front, back, item] = [(); 3].map(|()| self.formula(&["x"]));
        let (period, most) = (2 + self.below(3), 4 + self.below(4));
        self.items += &format!(
            "#[cube]\nstruct Steps {{ start: u32, end: u32 }}\n\
             #[cube]\nstruct Gaps(u32);\n\
             #[cube]\nfn steps(x: u32) -> Steps {{ Steps {{ start: 0, end: x % {most} }} }}\n\
             #[cube]\nfn gaps(x: u32) -> Gaps {{ Gaps(x % 4) }}\n"
        );
        let check = "if self.start == self.end { return None; }";
        self.implement(
            "Iterator for Steps",
            &format!(
                "type Item = u32;\n\
                 fn next(&mut self) -> Option<u32> {{ {check} self.start += 1; \
                 let x = self.start; Some({front}) }}\n\
                 fn size_hint(&self) -> (usize, Option<usize>) {{ \
                 let len = (self.end - self.start) as usize; (len, Some(len)) }}"
            ),
        );
        self.implement(
            "DoubleEndedIterator for Steps",
            &format!(
                "fn next_back(&mut self) -> Option<u32> {{ {check} self.end -= 1; \
                 let x = self.end; Some({back}) }}"
            ),
        );
        self.implement("ExactSizeIterator for Steps", "");
        self.implement(
            "Iterator for Gaps",
            &format!(
                "type Item = u32;\n\
                 fn next(&mut self) -> Option<u32> {{ self.0 += 1; let x = self.0; \
                 if x > 12 || x % {period} == 0 {{ None }} else {{ Some({item}) }} }}"
            ),
        );
    }
}
