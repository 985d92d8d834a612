//! Random patterns, and the `match`es that use them.

use crate::Generator;
use crate::types::Ty;

/// What a pattern may bind.
#[derive(Clone, Copy)]
pub enum Binding {
    Nothing,
    /// Variables, which may shadow this many of the first in scope. Later ones are the pattern's.
    Over(usize),
}

impl Generator {
    /// A `match` whose arms `arm` writes.
    pub fn matching(&mut self, depth: usize, mut arm: impl FnMut(&mut Self) -> String) -> String {
        let ty = self.ty(1);
        let scrutinee = self.expr(&ty, depth);
        let arms = (0..1 + self.below(3)).map(|_| {
            self.scoped(|this| {
                let pattern = this.pattern(&ty, Binding::Over(this.scope.variables.len()));
                let guard = this
                    .one_in(3)
                    .then(|| this.frozen(|this| format!(" if {}", this.condition(depth.min(1)))));
                format!("{pattern}{} => {{ {} }}\n", guard.unwrap_or_default(), arm(this))
            })
        });
        let arms = String::from_iter(arms);
        format!("(match ({{ {scrutinee} }}) {{\n{arms}_ => {{ {} }} }})", arm(self))
    }

    pub fn pattern(&mut self, ty: &Ty, binding: Binding) -> String {
        match binding {
            Binding::Over(count) if self.one_in(5) => self.bind_over(count, ty.clone(), false),
            _ if self.one_in(8) => {
                let [first, second] = [(); 2].map(|()| self.pattern(ty, Binding::Nothing));
                format!("({first} | {second})")
            }
            _ => self.destructure(ty, &mut |this, part| this.pattern(part, binding), binding),
        }
    }

    /// A pattern that takes a value apart, with `part` for what is inside.
    pub fn destructure(
        &mut self,
        ty: &Ty,
        part: &mut dyn FnMut(&mut Self, &Ty) -> String,
        binding: Binding,
    ) -> String {
        match ty {
            Ty::Int(name) => match (self.below(4), binding) {
                (0, _) => self.below(4).to_string(),
                (1, Binding::Over(count)) => {
                    format!("{} @ {name}::MIN..=60", self.bind_over(count, ty.clone(), false))
                }
                (2, _) => format!("({}..)", self.below(128)),
                _ => "_".into(),
            },
            Ty::Bool => self.word("true false").into(),
            Ty::Float => "_".into(),
            Ty::Option(_) if self.one_in(5) => "None".into(),
            Ty::Option(inner) => format!("Some({})", part(self, inner)),
            Ty::Tuple(a, b) => format!("({}, {})", part(self, a), part(self, b)),
            Ty::Array(inner, _) if self.one_in(2) => format!("[{}, ..]", part(self, inner)),
            Ty::Array(inner, _) => format!("[.., {}]", part(self, inner)),
            Ty::Pair => format!("Pair {{ count: {}, .. }}", part(self, &Ty::U32)),
            Ty::Shape => match self.below(3) {
                0 => "Shape::Empty".into(),
                1 => format!("Shape::Dot({})", part(self, &Ty::U32)),
                _ => format!("Shape::Framed {{ pair: {}, .. }}", part(self, &Ty::Pair)),
            },
            Ty::Defined(definition) => self.pick(&definition.variants).with(|_, ty| part(self, ty)),
        }
    }

    /// A pattern for a reference to a `ty`. It admits what its bindings point to.
    pub fn borrowing_pattern(&mut self, ty: &Ty, is_mutable: bool) -> String {
        let mut part = |this: &mut Self, part: &Ty| {
            if matches!(part, Ty::Option(_) | Ty::Defined(_)) && this.one_in(4) {
                return this.borrowing_pattern(part, is_mutable);
            }
            let name = this.name("r");
            this.admit(&format!("(*{name})"), part, is_mutable);
            name
        };
        self.destructure(ty, &mut part, Binding::Nothing)
    }
}
