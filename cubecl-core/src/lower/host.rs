//! `comptime!`: running the user's host code while lowering.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Flow, Kind, Lowerer, Stop, Value};
use crate::lower::probe::TypeList;
use crate::lower::syntax::{Expr, SiteId};
use crate::lower::type_names;

/// The values that a `comptime!` mentions, as host values.
pub struct Captures(Vec<Value>);

impl Captures {
    pub(crate) fn get<T: 'static>(&self, index: usize) -> &T {
        let value = match &self.0[index] {
            Value::Host(host) => host.value.downcast_ref(),
            _ => None,
        };
        value.expect("one probe decides the type on both sides")
    }
}

/// Why a kernel is refused whose lowering has panicked with this payload.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> String {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    let text = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("comptime code panicked: {text}")
}

impl Lowerer {
    /// Runs host code. Its panic refuses the kernel.
    pub(crate) fn on_host(
        &mut self,
        captures: Vec<Value>,
        run: &mut dyn FnMut(&mut Self, &Captures),
    ) -> Flow<()> {
        catch_unwind(AssertUnwindSafe(|| run(self, &Captures(captures))))
            .or_else(|payload| self.refuse(panic_message(&*payload)))
    }

    pub(crate) fn refuse_placeholder<T>(&self) -> Flow<T> {
        self.refuse(
            "the host would evaluate this with a placeholder for a closure's type or the one that \
             `#[define]` chooses; compute it in the kernel, where `size_of` is right and constants \
             fold, or put `#[cube]` on the impl of a constant that does not depend on the type",
        )
    }

    /// Refuses a result of host code that other host code could change. Each `comptime!` gets a
    /// clone, and runs whether or not the kernel would reach it.
    pub(crate) fn require_immutable(&self, value: Value, ty: &str, has_no_cell: bool) -> Flow {
        fn is_opaque(value: &Value) -> bool {
            matches!(value, Value::Host(_)) || value.parts().iter().any(is_opaque)
        }
        if (has_no_cell && !type_names::holds_lock_or_atomic(ty)) || !is_opaque(&value) {
            return Ok(value);
        }
        self.refuse(format!(
            "a `{ty}` may change behind a shared reference, which a comptime value cannot; keep it \
             inside one `comptime!`, or bound a type parameter by `Sync`"
        ))
    }

    /// Refuses to look inside a value that is carried whole.
    pub(crate) fn require_parts(&self, value: &Value) -> Flow<()> {
        if !matches!(value, Value::Host(_)) {
            return Ok(());
        }
        self.refuse(
            "a kernel cannot look inside this comptime value, as its type was not known to be a \
             `CubeType` where it was made; add `#[cube]` or that bound, or use it inside `comptime!`",
        )
    }

    /// Runs an intrinsic, which takes arrays and lines apart without asking.
    pub fn intrinsic(
        &mut self,
        lower: fn(&mut Self, &[Value]) -> Flow,
        args: Vec<Value>,
        types: Option<&'static TypeList>,
    ) -> Flow {
        for (arg, ty) in args.iter().zip(TypeList::names(types)) {
            if type_names::is_array_or_line(ty) {
                let mut forms = vec![arg.clone()];
                while let Some(form) = forms.pop() {
                    self.require_parts(&form)?;
                    forms.extend(self.referents(&form));
                }
            }
        }
        lower(self, &args)
    }

    /// Whether nothing in a value depends on the running kernel.
    pub(super) fn is_known(&mut self, value: &Value) -> Flow<bool> {
        match self.peel(value.clone())? {
            Value::Scalar(operand) => Ok(operand.constant().is_some()),
            Value::Node(Kind::Callable, parts) => Ok(parts[0].constant().is_some()),
            Value::Node(_, parts) => {
                parts.iter().try_fold(true, |all, part| Ok(all && self.is_known(part)?))
            }
            _ => Ok(true),
        }
    }

    pub(super) fn capture_for_host(
        &mut self,
        site: SiteId,
        expr: &'static Expr,
        text: &str,
    ) -> Flow {
        // A method is called before the host code, whether or not that would reach it.
        let receiver = match *expr.bare() {
            Expr::MethodCall(_, [receiver, ..]) => {
                let receiver = self.place(receiver)?;
                Some(self.follow_all(receiver)?)
            }
            _ => None,
        };
        let state = |cx: &Self| receiver.as_ref().map(|receiver| cx.reachable(cx.peek(receiver)));
        let (before, effects) = (state(self), self.ir.effects());
        let value = self.value(expr);
        if self.ir.effects() != effects && !matches!(value, Err(Stop::Refused(_))) {
            return self.refuse(format!(
                "`{text}` may panic or has an effect, and is called before `comptime!` runs; call \
                 it in a `let`, with an `if` outside it where need be"
            ));
        }
        let value = value?;
        if state(self) != before {
            return self.refuse(format!(
                "`{text}` changes its receiver, and is called before `comptime!` runs; call it in \
                 a `let` outside"
            ));
        }
        if !self.is_known(&value)? {
            return self.refuse(format!(
                "`comptime!` needs `{text}`, which is only known at run time; derive it from \
                 constants and `#[comptime]` parameters"
            ));
        }
        let value = self.peel(value)?;
        (self.target(site)?.lower)(self, vec![value])
    }

    /// A form, then its parts and those behind its references.
    fn reachable(&self, form: Value) -> Vec<Value> {
        let (mut forms, mut next) = (vec![form], 0);
        while let Some(form) = forms.get(next).cloned() {
            forms.extend(self.referents(&form).chain(form.parts().iter().cloned()));
            next += 1;
        }
        forms
    }

    /// The host value that is carried whole.
    pub(crate) fn opaque<T: Clone + 'static>(&self, value: &Value) -> Flow<T> {
        match value {
            Value::Host(host) if let Some(value) = host.value.downcast_ref::<T>() => {
                Ok(value.clone())
            }
            Value::Host(host) if let Some(&value) = host.value.downcast_ref::<&T>() => {
                Ok(value.clone())
            }
            _ => self.refuse(format!(
                "a `{}` that was made in a kernel cannot be used in `comptime!`",
                std::any::type_name::<T>()
            )),
        }
    }

    /// The variant and the fields of a struct or an enum that is known.
    pub fn known_variant(&mut self, value: &Value) -> Flow<(usize, Vec<Value>)> {
        self.require_parts(value)?;
        let Some(Kind::Enum(_)) = value.kind() else {
            return Ok((0, value.parts().to_vec()));
        };
        let key = self.known_size(&value.parts()[0], "this enum")?;
        Ok((key, value.variant(key as u32).map_or(&[][..], Value::parts).to_vec()))
    }
}
