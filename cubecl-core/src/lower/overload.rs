//! Calls users' `Deref` and `Index` where rustc does. `probe::overload` finds the impls.

use super::{Flow, Kind, Lowerer, Pointer, Value};
use crate::lower::probe::{Dereferences, FieldScope, Overload};
use crate::lower::type_names;

/// How a value of this form dereferences, if it is of a user's type that does.
pub(super) fn dereferences(form: &Value) -> Option<Dereferences> {
    match form.kind()? {
        Kind::Struct(shape) | Kind::Enum(shape) => (shape.dereferences)(),
        _ => None,
    }
}

impl Lowerer {
    /// The place that `*` or `[]` gives, with the arguments that follow the receiver.
    pub(super) fn call_overload(
        &mut self,
        overload: Overload,
        receiver: &Pointer,
        index: Option<Value>,
        is_mutable: bool,
    ) -> Flow<Pointer> {
        let Some(target) = (if is_mutable { overload.mutable } else { Some(overload.shared) })
        else {
            return self
                .refuse("this needs a `DerefMut` or an `IndexMut`; put `#[cube]` on that impl");
        };
        let args = [self.reference(receiver)].into_iter().chain(index).collect();
        let result = self.call_target(target, args)?;
        let place = self.dereference(&result)?;
        // Reborrowing a `&mut` or calling an `FnMut` uses the place mutably, which only types show.
        if !is_mutable && overload.has_mutable && self.may_be_used_mutably(&place) {
            return self.refuse(
                "what this `Deref` or `Index` gives holds a reference or a closure, so `#[cube]` \
                 cannot tell whether Rust calls the mutable form; reach it through a method",
            );
        }
        Ok(place)
    }

    fn may_be_used_mutably(&self, place: &Pointer) -> bool {
        fn holds(form: &Value) -> bool {
            match form {
                Value::Node(Kind::Ref | Kind::Callable, _) => true,
                Value::Spilled(_, element) => holds(element),
                _ => form.parts().iter().any(holds),
            }
        }
        let mut whole = place.clone();
        whole.targets.iter_mut().for_each(|(_, place)| place.window = None);
        holds(&self.peek(&whole))
    }

    /// Dereferences a place, through references too, for as long as `goes_on` says so of a user's type.
    pub(super) fn autoderef(
        &mut self,
        mut place: Pointer,
        is_mutable: bool,
        goes_on: &dyn Fn(&Self, &Value, &Dereferences) -> Flow<bool>,
    ) -> Flow<Pointer> {
        loop {
            let form = self.peek(&place);
            match dereferences(&form) {
                Some(found) if goes_on(self, &form, &found)? => {
                    self.count_expansion()?;
                    place = self.call_overload(found.overload, &place, None, is_mutable)?;
                    place = self.follow_all(place)?;
                }
                _ => return Ok(place),
            }
        }
    }

    /// Whether a value that dereferences must do so to become the type of this name.
    pub(super) fn is_before(&self, found: &Dereferences, ty: &str) -> Flow<bool> {
        if type_names::is_same(found.ty, ty) {
            return Ok(false);
        }
        // Two names of one type differ if it holds a closure.
        if type_names::has_same_path(found.ty, ty) && !found.ty.contains(ty) {
            return self.refuse(format!(
                "`#[cube]` cannot tell whether this `{}` is to be dereferenced; write the `*`",
                found.ty
            ));
        }
        Ok(true)
    }

    /// Whether the current function means another field by a name than one of this value's own.
    pub(super) fn lacks_field(&self, form: &Value, found: &Dereferences, name: &str) -> Flow<bool> {
        let Some(Kind::Struct(shape)) = form.kind() else { return Ok(true) };
        let Some(index) = shape.variants[0].fields.iter().position(|field| *field == name) else {
            return Ok(true);
        };
        let module = self.frame.function.map_or("", |function| function.module);
        let is_inside = module
            .strip_prefix(found.module)
            .is_some_and(|it| it.is_empty() || it.starts_with("::"));
        let is_in_crate = module.split("::").next() == found.module.split("::").next();
        match found.fields[index] {
            _ if is_inside => Ok(false),
            FieldScope::Everywhere => Ok(false),
            FieldScope::Crate => Ok(!is_in_crate),
            FieldScope::Ancestor if is_in_crate => self.refuse(format!(
                "`#[cube]` cannot tell whether `{name}` is this type's field or its target's; make \
                 it `pub(crate)`, or write the `*`"
            )),
            FieldScope::Ancestor | FieldScope::Module => Ok(true),
        }
    }

    /// Applies the users' dereferences that turn a value into the type of this name.
    pub(super) fn coerce_overloaded(&mut self, mut value: Value, ty: &str) -> Flow {
        let (depth, referent) = (type_names::reference_depth(ty), type_names::referent(ty));
        loop {
            while self.depth(&value) > depth {
                let pointer = self.dereference(&value)?;
                value = self.read(&pointer)?;
            }
            let Some(found) = dereferences(&self.innermost(value.clone())) else {
                return Ok(value);
            };
            if !self.is_before(&found, referent)? {
                return Ok(value);
            }
            self.count_expansion()?;
            let place = self.temporary(value);
            let (place, is_mutable) =
                (self.follow_all(place)?, type_names::is_mutable_reference(ty));
            let place = self.call_overload(found.overload, &place, None, is_mutable)?;
            value = self.reference(&place);
        }
    }
}
