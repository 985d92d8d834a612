//! The kernel side of std's derives, written as `#[cube]` code and expanded like any other.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Ident, Path, Token, Type, parse_quote};

use crate::names::{self, private};
use crate::options::{Options, Role};
use crate::types::{Field, Variant};
use crate::{Errors, items};

/// The derives whose meaning kernels rely on.
const KNOWN: &str = "Clone Copy Debug Default Ord PartialEq PartialOrd";

fn paths(attributes: &[Attribute]) -> impl Iterator<Item = Path> {
    let derives = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let parser = Punctuated::<Path, Token![,]>::parse_terminated;
    derives.flat_map(move |derive| derive.parse_args_with(parser).unwrap_or_default())
}

/// The name of each of those that a type derives, and items that confirm them to be std's.
pub fn names(attributes: &[Attribute]) -> (Vec<Ident>, TokenStream) {
    let known = paths(attributes).filter(|path| {
        let is_foreign =
            path.segments.len() > 1 && !names::is_among(&path.segments[0].ident, "core std");
        // Other crates have derives with all of these names but one.
        names::is_among(&names::last(path), KNOWN) && (!is_foreign || names::last(path) == "Copy")
    });
    known.map(|path| (names::last(&path), names::confirm_std(&path, "std_derives"))).unzip()
}

/// rustc's derive of `Clone` takes that short cut if it has already met the one of `Copy`.
fn clones_by_copying(attributes: &[Attribute]) -> bool {
    let position = |wanted: &str| {
        attributes
            .chunks(1)
            .position(|attribute| names(attribute).0.iter().any(|name| name == wanted))
    };
    position("Copy").is_some_and(|copy| Some(copy) <= position("Clone"))
}

fn may_rename_copy(attributes: &[Attribute]) -> bool {
    let names = Vec::from_iter(paths(attributes).map(|path| names::last(&path)));
    let is_stds = |name: &Ident| names::is_among(name, KNOWN) || names::is_among(name, "Eq Hash");
    !names.iter().any(|name| name == "Copy") && !names.iter().all(is_stds)
}

pub fn mirrors(
    definition: &DeriveInput,
    variants: &[Variant],
    derived: &[Ident],
    errors: &mut Errors,
) -> TokenStream {
    let private = private(Span::call_site());
    let params = Vec::from_iter(definition.generics.type_params().map(|param| &param.ident));
    let is_generic = |field: &Field| {
        !field.is_comptime
            && names::mentions(field.ty.to_token_stream(), &|word| {
                params.contains(&word) || word == "Self" && !params.is_empty()
            })
    };
    let fields = Vec::from_iter(variants.iter().flat_map(|variant| &variant.fields));
    let is_struct = matches!(definition.data, syn::Data::Struct(_));
    let mut mirrors = TokenStream::new();
    for name in derived {
        // The method, and which fields' own it calls.
        let (method, is_used): (_, &dyn Fn(&Field) -> bool) = match &*name.to_string() {
            "Clone" if params.is_empty() && clones_by_copying(&definition.attrs) => (
                quote!(
                    fn clone(&self) -> Self {
                        intrinsic!(#private::copy)
                    }
                ),
                &|_| false,
            ),
            "Clone" => (
                clone(variants, params.is_empty() && may_rename_copy(&definition.attrs)),
                &|field| !field.is_comptime,
            ),
            "Default" if is_struct && fields.iter().any(|field| is_generic(field)) => {
                (default(&variants[0], is_generic), &is_generic)
            }
            "Default" => (
                quote!(
                    fn default() -> Self {
                        intrinsic!(#private::default_of::<Self>)
                    }
                ),
                &|_| false,
            ),
            "PartialEq" => (equality(variants), &|_| true),
            "PartialOrd" => (ordering(variants, true), &|_| true),
            "Ord" => (ordering(variants, false), &|_| true),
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
        for Field { ty, .. } in fields.iter().filter(|field| is_used(field)) {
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

/// The host makes only the fields that cannot hold the placeholder of a `#[define]`.
fn default(variant: &Variant, is_generic: impl Fn(&Field) -> bool) -> TokenStream {
    let value = variant.with(|field @ Field { ty, .. }| match is_generic(field) {
        true => quote!(<#ty as Default>::default()),
        false => quote!(comptime!(<#ty as ::core::default::Default>::default())),
    });
    quote!(fn default() -> Self { #value })
}

fn clone(variants: &[Variant], may_rename_copy: bool) -> TokenStream {
    let private = private(Span::call_site());
    let check = may_rename_copy.then(|| {
        quote! {
            comptime!({
                use #private::IsNotCopy as _;
                ::core::assert!(
                    !#private::IsCopy::<Self>::ANSWER,
                    "`#[cube]` cannot tell whether `Copy` is derived here; derive it by that name"
                )
            });
        }
    });
    let arms = variants.iter().map(|variant| {
        let copy = variant.with(|field| {
            let (value, ty) = (field.binding("field"), &field.ty);
            if field.is_comptime { quote!(*#value) } else { quote!(<#ty as Clone>::clone(#value)) }
        });
        let pattern = variant.pattern("field");
        quote!(#pattern => #copy)
    });
    quote!(fn clone(&self) -> Self { #check match self { #(#arms,)* } })
}

/// A `match` with an arm for each variant that both sides are.
fn pairwise(
    variants: &[Variant],
    same: impl Fn(&[Field]) -> TokenStream,
    different: TokenStream,
) -> TokenStream {
    let arms = variants.iter().map(|variant| {
        let (left, right, result) =
            (variant.pattern("left"), variant.pattern("right"), same(&variant.fields));
        quote!((#left, #right) => #result)
    });
    quote!(match (self, other) { #(#arms,)* _ => #different })
}

fn equality(variants: &[Variant]) -> TokenStream {
    let all_equal = |fields: &[Field]| {
        let mut fields = Vec::from_iter(fields);
        fields.sort_by_key(|field| !is_compared_first(&field.ty));
        let [left, right] =
            ["left", "right"].map(|side| fields.iter().map(move |field| field.binding(side)));
        quote!(true #(&& *#left == *#right)*)
    };
    let body = pairwise(variants, all_equal, quote!(false));
    quote!(fn eq(&self, other: &Self) -> bool { #body })
}

/// rustc's derive begins with the fields whose types are spelled like these.
fn is_compared_first(ty: &Type) -> bool {
    const SCALARS: &str = "bool char i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f16 f32 f64 f128";
    match ty {
        Type::Group(group) => is_compared_first(&group.elem),
        Type::Reference(reference) => is_compared_first(&reference.elem),
        Type::Tuple(tuple) => tuple.elems.is_empty(),
        Type::Path(path) => {
            path.path.get_ident().is_some_and(|name| names::is_among(name, SCALARS))
        }
        _ => false,
    }
}

fn ordering(variants: &[Variant], is_partial: bool) -> TokenStream {
    let (ordering, private) = (quote!(::core::cmp::Ordering), private(Span::call_site()));
    let option = quote!(::core::option::Option);
    let (implemented, method, result, equal) = match is_partial {
        true => (
            quote!(PartialOrd),
            quote!(partial_cmp),
            quote!(#option<#ordering>),
            quote!(#option::Some(#ordering::Equal)),
        ),
        false => (quote!(Ord), quote!(cmp), ordering.clone(), quote!(#ordering::Equal)),
    };
    let order = names::local("order");
    let first_difference = |fields: &[Field]| {
        fields.iter().rfold(equal.clone(), |rest, field| {
            let (ty, left, right) = (&field.ty, field.binding("left"), field.binding("right"));
            quote!(match <#ty as #implemented>::#method(#left, #right) { #equal => #rest, #order => #order })
        })
    };
    let [own, others] = [quote!(self), quote!(other)]
        .map(|value| quote!(&#private::mirror::functions::rank(#value)));
    let by_variant = quote!(<::core::primitive::u32 as #implemented>::#method(#own, #others));
    let body = pairwise(variants, first_difference, by_variant);
    quote!(fn #method(&self, other: &Self) -> #result { #body })
}
