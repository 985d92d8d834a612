//! The kernel side of std's derives, written as `#[cube]` code and expanded like any other.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Ident, Path, Token, parse_quote};

use crate::names::{self, private};
use crate::options::{Options, Role};
use crate::types::{Field, Variant};
use crate::{Errors, items};

/// The last name of each trait that a type derives.
pub fn names(attributes: &[Attribute]) -> Vec<Ident> {
    let derives = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let parser = Punctuated::<Path, Token![,]>::parse_terminated;
    let paths = derives.flat_map(|derive| derive.parse_args_with(parser).unwrap_or_default());
    paths.map(|path| names::last(&path)).collect()
}

pub fn mirrors(
    definition: &DeriveInput,
    variants: &[Variant],
    derived: &[Ident],
    errors: &mut Errors,
) -> TokenStream {
    let private = private(Span::call_site());
    let mut mirrors = TokenStream::new();
    for name in derived {
        let (method, uses_fields) = match &*name.to_string() {
            "Clone" if derived.iter().any(|name| name == "Copy") => (
                quote!(
                    fn clone(&self) -> Self {
                        intrinsic!(#private::copy)
                    }
                ),
                false,
            ),
            "Clone" => (clone(variants), true),
            "Default" => (
                quote!(
                    fn default() -> Self {
                        intrinsic!(#private::default_of::<Self>)
                    }
                ),
                false,
            ),
            "PartialEq" => (equality(variants), true),
            "PartialOrd" => (ordering(variants, true), true),
            "Ord" => (ordering(variants, false), true),
            _ => continue,
        };
        let name = Ident::new(&name.to_string(), Span::call_site());
        let mirror = quote!(#private::mirror::#name);
        let mut generics = definition.generics.clone();
        let predicates = &mut generics.make_where_clause().predicates;
        // `for<'lazy>` keeps a bound that does not hold from being an error until it is needed.
        predicates.push(parse_quote!(for<'lazy> Self: ::core::prelude::v1::#name));
        if name == "Default" {
            predicates.push(parse_quote!(for<'lazy> Self: ::cubecl::CubeType));
        }
        if name == "Ord" {
            predicates.push(parse_quote!(for<'lazy> Self: #private::mirror::PartialOrd));
        }
        if name == "PartialOrd" {
            predicates.push(parse_quote!(for<'lazy> Self: #private::mirror::PartialEq));
        }
        let fields = variants.iter().flat_map(|variant| &variant.fields);
        for Field { ty, .. } in
            fields.filter(|field| uses_fields && !(field.is_comptime && name == "Clone"))
        {
            predicates.push(parse_quote!(for<'lazy> #ty: #mirror));
        }
        let (ty, (generics, arguments, where_clause)) =
            (&definition.ident, generics.split_for_impl());
        let block =
            parse_quote!(impl #generics #mirror for #ty #arguments #where_clause { #method });
        mirrors.extend(items::impl_block(
            block,
            &Options { role: Role::Mirror, ..Options::default() },
            errors,
        ));
    }
    mirrors
}

fn clone(variants: &[Variant]) -> TokenStream {
    let arms = variants.iter().map(|variant| {
        let copy = variant.with(|field| {
            let (value, ty) = (field.binding("field"), &field.ty);
            if field.is_comptime { quote!(*#value) } else { quote!(<#ty as Clone>::clone(#value)) }
        });
        let pattern = variant.pattern("field");
        quote!(#pattern => #copy)
    });
    quote!(fn clone(&self) -> Self { match self { #(#arms,)* } })
}

/// A `match` with an arm for each variant that both sides are, given its pairs of fields.
fn pairwise(
    variants: &[Variant],
    same: impl Fn(Vec<(Ident, Ident)>) -> TokenStream,
    different: TokenStream,
) -> TokenStream {
    let arms = variants.iter().map(|variant| {
        let pairs =
            variant.fields.iter().map(|field| (field.binding("left"), field.binding("right")));
        let (left, right, result) =
            (variant.pattern("left"), variant.pattern("right"), same(pairs.collect()));
        quote!((#left, #right) => #result)
    });
    quote!(match (self, other) { #(#arms,)* _ => #different })
}

fn equality(variants: &[Variant]) -> TokenStream {
    let all_equal = |pairs: Vec<(Ident, Ident)>| {
        let tests = pairs.iter().map(|(left, right)| quote!(*#left == *#right));
        quote!(true #(&& #tests)*)
    };
    let body = pairwise(variants, all_equal, quote!(false));
    quote!(fn eq(&self, other: &Self) -> bool { #body })
}

fn ordering(variants: &[Variant], is_partial: bool) -> TokenStream {
    let (ordering, private) = (quote!(::core::cmp::Ordering), private(Span::call_site()));
    let (method, result, equal) = match is_partial {
        true => (
            quote!(partial_cmp),
            quote!(::core::option::Option<#ordering>),
            quote!(Some(#ordering::Equal)),
        ),
        false => (quote!(cmp), ordering.clone(), quote!(#ordering::Equal)),
    };
    let first_difference = |pairs: Vec<(Ident, Ident)>| {
        pairs.iter().rfold(equal.clone(), |rest, (left, right)| {
            quote!(match #left.#method(#right) { #equal => #rest, order => order })
        })
    };
    let rank = |value| quote!(#private::mirror::functions::rank(#value));
    let (own, others) = (rank(quote!(self)), rank(quote!(other)));
    let body = pairwise(variants, first_difference, quote!(#own.#method(&#others)));
    quote!(fn #method(&self, other: &Self) -> #result { #body })
}
