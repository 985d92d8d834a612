//! Deref coercions, and holding a value to the type that rustc found for it.

use super::merge::variant_keys;
use super::{Flow, Kind, Lowerer, Value};
use crate::lower::probe::Site;
use crate::lower::syntax::SiteId;
use crate::lower::type_names;

impl Lowerer {
    /// The forms of what a value may refer to, if it is a reference.
    pub(super) fn referents(&self, value: &Value) -> impl Iterator<Item = Value> {
        let routes = variant_keys(value).filter(|_| value.kind() == Some(&Kind::Ref));
        routes.map(|id| self.peek_place(self.routes.place(id)))
    }

    /// The form behind all of a value's references.
    pub(super) fn innermost(&self, value: Value) -> Value {
        let referent = self.referents(&value).max_by_key(super::variable::rank);
        referent.map_or(value, |referent| self.innermost(referent))
    }

    /// How many references deep a value is. If it is one, those of a comptime value at its end count.
    pub(super) fn depth(&self, value: &Value) -> usize {
        if value.kind() != Some(&Kind::Ref) {
            return 0;
        }
        1 + self.referents(value).map(|target| self.type_depth(&target)).max().unwrap_or(0)
    }

    /// As [`Lowerer::depth`], also for a comptime value, whose references cannot be followed.
    pub(super) fn type_depth(&self, value: &Value) -> usize {
        if let Value::Host(host) = value { host.depth } else { self.depth(value) }
    }

    /// Dereferences a value until it is of the type of this name, and checks it.
    pub(super) fn coerce(&mut self, value: Value, ty: &str) -> Flow {
        let value = self.coerce_overloaded(value, ty)?;
        self.check_type(&value, ty)?;
        Ok(value)
    }

    pub(super) fn coerce_to(&mut self, value: Value, site: SiteId) -> Flow {
        match self.frame.site(site) {
            Site::Type(ty) => self.coerce(value, ty),
            _ => self.unexpected("a coercion without a type"),
        }
    }

    /// Refuses a value that cannot be of the type of this name.
    pub(super) fn check_type(&self, value: &Value, ty: &str) -> Flow<()> {
        let (depth, primitive) = (type_names::reference_depth(ty), type_names::primitive(ty));
        let fits = match (value, primitive) {
            (Value::Absent, _) => true,
            (Value::Uninit, _) => false,
            (&Value::Scalar(scalar), Some(primitive)) => {
                self.ir.type_of(scalar) == self.dtype(primitive)?
            }
            (Value::Host(_), Some(_)) => return self.require_parts(value),
            (_, Some(_)) => false,
            // A comptime value is carried whole, with any references to it.
            (Value::Host(_), _) => true,
            (Value::Node(Kind::Ref, _), _) => self.depth(value) <= depth,
            _ => depth == 0,
        };
        if fits { Ok(()) } else { self.unexpected(&format!("a value that is no `{ty}`")) }
    }
}
