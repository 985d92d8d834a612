//! Structs and variants: which one a name means, and making it.

use super::callable::Callable;
use super::{Flow, Lowerer, Value};
use crate::lower::probe::{Site, Witness};
use crate::lower::syntax::{Expr, Name, Shape, SiteId, Variant};
use crate::lower::type_names;

impl Lowerer {
    /// The index of the variant that a name means. `fits` says which variants have the fields that
    /// are written with it, which rustc has checked.
    pub(super) fn variant(
        &mut self,
        shape: &'static Shape,
        name: Name,
        fits: &dyn Fn(&Variant) -> bool,
    ) -> Flow<usize> {
        let (Name::Exact(text) | Name::Imported(text, _)) = name;
        let mut left =
            Vec::from_iter((0..shape.variants.len()).filter(|&at| fits(&shape.variants[at])));
        let mut keep_named = |text| left.retain(|&at| shape.variants[at].name == text);
        match name {
            // A struct goes by any name, as it may be `Self` or an alias.
            _ if !shape.is_enum => {}
            Name::Exact(text) => keep_named(text),
            Name::Imported(_, None) => {}
            Name::Imported(_, Some(site)) => match self.frame.site(site) {
                Site::Variant(Witness::Tuple(constructor)) => {
                    keep_named(type_names::last_name(type_names::constructor_path(constructor)));
                }
                Site::Variant(Witness::Unit(index)) => left.retain(|&at| at == index()),
                Site::Variant(Witness::Struct(is_variant)) if left.len() > 1 => {
                    let answers = Vec::from_iter(left.iter().map(|&at| (at, is_variant(self, at))));
                    left = match answers.iter().find(|(_, answer)| *answer == Some(true)) {
                        Some(&(at, _)) => vec![at],
                        None => answers
                            .iter()
                            .filter(|(_, answer)| answer.is_none())
                            .map(|&(at, _)| at)
                            .collect(),
                    };
                }
                _ => {}
            },
        }
        let ty = type_names::last_name(shape.name);
        match left[..] {
            [index] => Ok(index),
            [] => self.refuse(format!(
                "`{text}` is spelled like a constructor of `{ty}`, but is none; name constants in \
                 capitals and functions in lower case"
            )),
            _ => self.refuse(format!(
                "`#[cube]` cannot tell here which variant `{text}` is imported from; write it with \
                 its type, as in `{ty}::{text}`"
            )),
        }
    }

    /// The variant that a function constructs, if it is a constructor at all.
    fn constructed(&self, shape: &Shape, function: &str, ty: &str) -> Flow<usize> {
        let path = type_names::constructor_path(function);
        let variant = path.strip_prefix(ty).and_then(|rest| {
            shape.variants.iter().position(|variant| match rest.strip_prefix("::") {
                Some(name) => shape.is_enum && variant.name == name.trim_start_matches("r#"),
                // A function may share the name of a struct whose fields have names.
                None => rest.is_empty() && shape.is_tuple_struct,
            })
        });
        match variant.filter(|_| type_names::may_be_constructor(function)) {
            Some(variant) => Ok(variant),
            None => self.refuse(format!(
                "this is spelled like a constructor of `{ty}`, but is a `{function}`; call a \
                 `#[cube]` function by its name in lower case"
            )),
        }
    }

    /// A struct or variant without fields, or a constructor as a value.
    pub(super) fn named(&mut self, site: SiteId, name: Name) -> Flow {
        let Site::Constructor(shape, function, ty) = self.frame.site(site) else {
            return self.construct(site, name, &[], None);
        };
        let variant = self.constructed(shape, function, ty)?;
        Ok(self.callable(Callable::Constructor(shape, variant)))
    }

    pub(super) fn construct(
        &mut self,
        site: SiteId,
        name: Name,
        fields: &'static [(&'static str, Expr)],
        base: Option<&'static Expr>,
    ) -> Flow {
        let (shape, variant) = match self.frame.site(site) {
            Site::Constructor(shape, function, ty) => {
                (shape, self.constructed(shape, function, ty)?)
            }
            Site::Shape(shape) => {
                let fits = |variant: &Variant| {
                    fields.iter().all(|(name, _)| variant.fields.contains(name))
                        && (base.is_some() || variant.fields.len() == fields.len())
                };
                (shape, self.variant(shape, name, &fits)?)
            }
            _ => return self.unexpected("a constructor without a type"),
        };
        let own = self.values(fields.iter().map(|(_, field)| field))?;
        let base = base.map(|base| self.value(base)).transpose()?;
        let values = shape.variants[variant].fields.iter().enumerate().map(|(index, name)| {
            let written = fields.iter().position(|(known, _)| known == name);
            written.map(|at| &own[at]).or_else(|| base.as_ref()?.parts().get(index)).cloned()
        });
        match values.collect::<Option<Vec<_>>>().filter(|values| values.len() >= own.len()) {
            Some(values) => Ok(Value::construct(shape, variant, values)),
            None => self.unexpected("other fields than the type has"),
        }
    }
}
