//! Refuses bounds under which a closure could be called by value twice.
//!
//! A kernel calls a closure where it is. Rust does too, except through `FnOnce`, where it calls a
//! moved value. Only if that is `Copy` does the original survive to show the difference.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Ident, Item, TypeParamBound};

use crate::{Errors, names};

/// The traits that are known not to imply `Copy`.
const NOT_COPY: &str = "FnOnce Clone Send Sync Sized Unpin CubeType";

pub fn check(item: &Item, errors: &mut Errors) {
    let mut finder = Finder { bounds: Vec::new(), errors };
    finder.visit_item(item);
    finder.check_from(0);
}

struct Finder<'a> {
    /// Each type in scope as it is spelled, with a trait that bounds it.
    bounds: Vec<(String, Ident)>,
    errors: &'a mut Errors,
}

impl Finder<'_> {
    fn add<'b>(&mut self, ty: &str, bounds: impl IntoIterator<Item = &'b TypeParamBound>) {
        for bound in bounds {
            if let TypeParamBound::Trait(bound) = bound {
                self.bounds.push((ty.to_owned(), names::last(&bound.path)));
            }
        }
    }

    /// Checks the types that have bounds from this index on, and forgets those bounds.
    fn check_from(&mut self, first: usize) {
        let suspect = self.bounds[first..].iter().find(|(ty, _)| {
            let own = self.bounds.iter().filter(|(other, _)| other == ty).map(|(_, name)| name);
            let has = |words| own.clone().any(|name| names::is_among(name, words));
            has("FnOnce")
                && !has("Fn FnMut")
                && !own.clone().all(|name| names::is_among(name, NOT_COPY))
        });
        if let Some((_, name)) = suspect {
            let message = "a kernel cannot call a closure that is `FnOnce` and may be `Copy`; bound it \
                           by `Fn` or `FnMut`, or by `FnOnce + Clone` alone";
            self.errors.add(name.span(), message);
        }
        self.bounds.truncate(first);
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_signature(&mut self, signature: &syn::Signature) {
        let first = self.bounds.len();
        visit::visit_signature(self, signature);
        self.check_from(first);
    }

    fn visit_type_param(&mut self, param: &syn::TypeParam) {
        self.add(&param.ident.to_string(), &param.bounds);
    }

    fn visit_predicate_type(&mut self, predicate: &syn::PredicateType) {
        self.add(&predicate.bounded_ty.to_token_stream().to_string(), &predicate.bounds);
    }

    fn visit_type_impl_trait(&mut self, ty: &syn::TypeImplTrait) {
        self.add(&ty.to_token_stream().to_string(), &ty.bounds);
        visit::visit_type_impl_trait(self, ty);
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        self.add("Self", &item.supertraits);
        visit::visit_item_trait(self, item);
    }

    fn visit_trait_item_type(&mut self, item: &syn::TraitItemType) {
        self.add(&format!("Self :: {}", item.ident), &item.bounds);
    }

    fn visit_block(&mut self, _: &syn::Block) {}
}
