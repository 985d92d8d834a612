//! Results with `impl Trait` in them.
//!
//! The dead copy is a closure, which cannot return one. But the bounds steer inference, as in
//! `impl Fn(u32) -> u64 { |n| 1 << n }`, so a local function puts them on the result's probe. That
//! function cannot name the generics around it, and takes each type in the bounds as a parameter.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, Generics, Ident, Token, Type, TypeParamBound, parse_quote};

use crate::names::{self, private};

/// Whether some syntax has an `impl Trait` in it.
pub fn is_opaque(syntax: &impl ToTokens) -> bool {
    names::mentions(syntax.to_token_stream(), &|word| word == "impl")
}

/// The bounds that are traits.
fn traits(bounds: &Punctuated<TypeParamBound, Token![+]>) -> impl Iterator<Item = syn::TraitBound> {
    bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(bound.clone()),
        _ => None,
    })
}

/// A statement that gives the probe of a result the bounds of its type.
pub fn constrain(probe: &Ident, result: &Type, generics: &[&Generics]) -> TokenStream {
    let mut params = Parameters { generics, declared: Vec::new(), arguments: Vec::new() };
    let mut result = result.clone();
    params.visit_type_mut(&mut result);
    let (Parameters { declared, arguments, .. }, private) = (params, private(Span::call_site()));
    quote!({
        fn cube_result<#(#declared),*>(_: #private::Probe<#result>) {}
        cube_result::<#(#arguments),*>(#probe);
    })
}

/// Replaces the types and constants in a type by parameters.
struct Parameters<'a> {
    generics: &'a [&'a Generics],
    declared: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
}

impl Parameters<'_> {
    fn name(&self) -> Ident {
        format_ident!("CubeParam{}", self.declared.len())
    }

    fn is_generic(&self, syntax: &impl ToTokens) -> bool {
        let params = Vec::from_iter(
            self.generics.iter().flat_map(|generics| names::generic_arguments(generics)),
        );
        names::mentions(syntax.to_token_stream(), &|word| word == "Self" || params.contains(&word))
    }

    /// The bounds of a type parameter that stand by themselves, which a trait may ask of it.
    fn own_bounds(&self, ty: &Type) -> Vec<syn::TraitBound> {
        let is_it = |name: &Ident| matches!(ty, Type::Path(path) if path.path.is_ident(name));
        let params = self.generics.iter().flat_map(|generics| generics.type_params());
        let inline = params.filter(|param| is_it(&param.ident)).map(|param| &param.bounds);
        let clauses = self.generics.iter().flat_map(|generics| &generics.where_clause);
        let written =
            clauses.flat_map(|clause| &clause.predicates).filter_map(|predicate| match predicate {
                syn::WherePredicate::Type(predicate)
                    if predicate.bounded_ty.to_token_stream().to_string()
                        == ty.to_token_stream().to_string() =>
                {
                    Some(&predicate.bounds)
                }
                _ => None,
            });
        let is_plain = |bound: &syn::TraitBound| {
            bound.path.segments.iter().all(|segment| segment.arguments.is_empty())
                && names::last(&bound.path) != "Sized"
        };
        inline.chain(written).flat_map(traits).filter(is_plain).collect()
    }

    fn constant(&mut self, value: &impl ToTokens, ty: &Type) -> Ident {
        let name = self.name();
        self.declared.push(quote!(const #name: #ty));
        self.arguments.push(quote!({ #value }));
        name
    }
}

impl VisitMut for Parameters<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let (bounds, argument) = match &*ty {
            Type::ImplTrait(opaque) => {
                let mut bounds = Vec::from_iter(traits(&opaque.bounds));
                for bound in &mut bounds {
                    bound.lifetimes = None;
                    self.visit_path_mut(&mut bound.path);
                }
                (quote!(#(#bounds +)*), quote!(_))
            }
            _ if is_opaque(ty) => return visit_mut::visit_type_mut(self, ty),
            _ => {
                let (bounds, mut argument) = (self.own_bounds(ty), ty.clone());
                Lifetimes("'_").visit_type_mut(&mut argument);
                let relaxed = matches!(ty, Type::Slice(_)).then(|| quote!(?::core::marker::Sized));
                (quote!(#(#bounds +)* #relaxed), argument.into_token_stream())
            }
        };
        let name = self.name();
        self.declared.push(quote!(#name: #bounds));
        self.arguments.push(argument);
        *ty = parse_quote!(#name);
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        if let GenericArgument::Type(ty) = argument {
            let mut constants = self.generics.iter().flat_map(|generics| generics.const_params());
            if let Type::Path(path) = &*ty
                && let Some(param) = constants.find(|param| path.path.is_ident(&param.ident))
            {
                let name = self.constant(path, &param.ty);
                *ty = parse_quote!(#name);
                return;
            }
            // Only a type that is spelled out is known to meet the bounds on this parameter.
            if !is_opaque(ty) && !self.is_generic(ty) && !matches!(ty, Type::Reference(_)) {
                return Lifetimes("'static").visit_type_mut(ty);
            }
        }
        visit_mut::visit_generic_argument_mut(self, argument);
    }

    fn visit_type_array_mut(&mut self, array: &mut syn::TypeArray) {
        self.visit_type_mut(&mut array.elem);
        let name = self.constant(&array.len, &parse_quote!(usize));
        array.len = Expr::Verbatim(name.into_token_stream());
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        Lifetimes("'static").visit_lifetime_mut(lifetime);
    }
}

/// Gives every lifetime one name. The borrow checker does not read dead code.
struct Lifetimes(&'static str);

impl VisitMut for Lifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::Lifetime::new(self.0, lifetime.span());
    }
}

/// A result type as the type of a companion's parameter, which the host's result is given for.
///
/// The bounds stay only if nothing else ties one of the function's type parameters to the call.
pub fn as_parameter(result: &Type, keeps_bounds: bool) -> Type {
    struct Bounds;
    impl VisitMut for Bounds {
        fn visit_type_impl_trait_mut(&mut self, opaque: &mut syn::TypeImplTrait) {
            visit_mut::visit_type_impl_trait_mut(self, opaque);
            opaque.bounds = Vec::from_iter(traits(&opaque.bounds))
                .into_iter()
                .map(TypeParamBound::Trait)
                .collect();
        }
    }
    let mut result = result.clone();
    match is_opaque(&result) {
        true if !keeps_bounds => return parse_quote!(impl ::core::marker::Sized),
        true => Bounds.visit_type_mut(&mut result),
        false => {}
    }
    result
}
