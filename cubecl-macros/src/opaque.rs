//! Types as a companion's parameters hold them, above all results with `impl Trait` in them.

use proc_macro2::Span;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Ident, Lifetime, Type, TypeParamBound, parse_quote};

use crate::names::{self, Case, private};

/// Whether some syntax has an `impl Trait` in it.
pub fn is_opaque(syntax: &impl ToTokens) -> bool {
    names::mentions(syntax.to_token_stream(), &|word| word == "impl")
}

/// A type with a name for each lifetime that is left out, even one that its spelling hides.
pub fn with_lifetime(ty: &Type, lifetime: &Lifetime) -> Type {
    let private = private(Span::call_site());
    parse_quote!(<fn(&#lifetime ()) -> #ty as #private::Returns>::Output)
}

/// Names the lifetimes that a result may leave out, and the bounds of a parameter may not.
#[derive(Default)]
pub struct Elided {
    is_used: bool,
    is_in_bound: bool,
}

impl Elided {
    fn lifetime(&mut self) -> Lifetime {
        self.is_used = true;
        parse_quote!('cube)
    }

    pub fn result(&mut self, result: &Type) -> Type {
        let mut result = result.clone();
        self.visit_type_mut(&mut result);
        result
    }

    /// The type of `self`, for a result, where elision cannot choose among several lifetimes.
    pub fn receiver(&mut self, ty: &Type) -> Type {
        match ty {
            Type::Reference(outer) if matches!(*outer.elem, Type::Reference(_)) => {
                with_lifetime(ty, &self.lifetime())
            }
            _ => ty.clone(),
        }
    }

    /// Declares the lifetime, as one that all generics in scope outlive.
    pub fn declare(&self, generics: &mut Generics, outer: &Generics, has_self: bool) {
        if !self.is_used {
            return;
        }
        let own = generics.clone();
        let types =
            outer.type_params().chain(own.type_params()).map(|param| param.ident.to_token_stream());
        let lifetimes =
            outer.lifetimes().chain(own.lifetimes()).map(|param| param.lifetime.to_token_stream());
        for param in types.chain(lifetimes).chain(has_self.then(|| quote::quote!(Self))) {
            generics.make_where_clause().predicates.push(parse_quote!(#param: 'cube));
        }
        generics.params.insert(0, parse_quote!('cube));
    }
}

impl VisitMut for Elided {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(opaque) => {
                let is_trait = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(_));
                opaque.bounds =
                    std::mem::take(&mut opaque.bounds).into_iter().filter(is_trait).collect();
                let outer = std::mem::replace(&mut self.is_in_bound, true);
                self.visit_type_impl_trait_mut(opaque);
                self.is_in_bound = outer;
            }
            Type::Reference(reference) if self.is_in_bound && is_opaque(reference) => {
                reference.lifetime = Some(self.lifetime());
                self.visit_type_mut(&mut reference.elem);
            }
            _ if is_opaque(ty) => visit_mut::visit_type_mut(self, ty),
            _ if self.is_in_bound && may_elide(ty) => *ty = with_lifetime(ty, &self.lifetime()),
            _ => {}
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.is_in_bound && lifetime.ident == "_" {
            *lifetime = self.lifetime();
        }
    }

    /// `Fn(…) -> …` has elision of its own.
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}

fn may_elide(ty: &Type) -> bool {
    let is_named = |word: &Ident| names::case(word) == Case::Camel;
    let is_lone_name = matches!(ty, Type::Path(path) if path.path.get_ident().is_some());
    // A lone name in capitals may be a const parameter.
    !is_lone_name || names::mentions(ty.to_token_stream(), &is_named)
}
