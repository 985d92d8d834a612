//! Users' `Deref` and `Index`, whose mutable forms lead elsewhere than the shared ones.

use super::note;
use crate::Generator;
use crate::types::Ty;

impl Generator {
    pub(super) fn dereferencing(&mut self) -> String {
        let (ty, name) = (self.small_ty(), self.name("split"));
        let [first, second] = [(); 2].map(|()| self.fresh(&ty));
        let mut text = format!("let mut {name} = Split::new({first}, {second});\n");
        for _ in 0..1 + self.below(3) {
            let is_implicit = matches!(ty, Ty::Array(..)) || !ty.fields().is_empty();
            let way = self.pick(&["#", "#", "(&mut #)", "(&mut &mut #)"]);
            let stars = "*".repeat(1 + way.matches('&').count());
            let (receiver, place) =
                (way.replace('#', &name), format!("({stars}{})", way.replace('#', &name)));
            let statement = match self.below(8) {
                0 | 1 if is_implicit => self.change_part(&receiver, &ty),
                2 => format!(
                    "{{ let inner: &mut {ty} = &mut {name}; {} }}\n",
                    self.change("(*inner)", &ty)
                ),
                3 => note(&format!(
                    "{{ let inner: &{ty} = {}{name}; *inner }}",
                    self.word("& && &&&")
                )),
                4 => note(&format!("{receiver}.digest()")),
                5 => {
                    format!("{{ let ref mut inner = {place}; {} }}\n", self.change("(*inner)", &ty))
                }
                _ => self.change(&place, &ty),
            };
            text += &self.perhaps_in_closure(statement);
            text += &self.interlude();
        }
        text + &note(&format!("(*{name}, {name}.written)"))
    }

    /// Changes a field or an element, which needs no `*`.
    fn change_part(&mut self, base: &str, ty: &Ty) -> String {
        match (ty, self.pick_any(&ty.fields())) {
            (Ty::Array(part, len), _) => {
                let index = self.index(*len, 0);
                self.change(&format!("{base}[{index}]"), part)
            }
            (_, Some((field, part))) => self.change(&format!("{base}.{field}"), &part),
            _ => String::new(),
        }
    }

    fn perhaps_in_closure(&mut self, statement: String) -> String {
        match self.below(6) {
            0 => format!("{{ let mut later = || {{ {statement} }}; later(); later(); }}\n"),
            _ => self.perhaps(statement),
        }
    }

    pub(super) fn indexing(&mut self) -> String {
        let (ty, name) = (self.small_ty(), self.name("ring"));
        let [x, y, z] = [(); 3].map(|()| self.fresh(&ty));
        let mut text = format!("let mut {name} = Ring([{x}, {y}, {z}]);\n");
        for _ in 0..1 + self.below(3) {
            let base = self.pick(&["#", "#", "(&mut #)"]).replace('#', &name);
            let index = if self.one_in(4) { "bump(&mut h)".into() } else { self.input() };
            let statement = match self.below(4) {
                0 => format!("{{ let seen = {base}[{index}]; {} }}\n", note("seen")),
                1 => format!("{{ let seen = {base}[{index}].digest(); {} }}\n", note("seen")),
                _ => self.change(&format!("{base}[{index}]"), &ty),
            };
            text += &self.perhaps_in_closure(statement);
            text += &self.interlude();
        }
        text + &note(&format!("{name}.0"))
    }
}
