//! `#[cube]` on traits.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Ident, ItemTrait, TraitItem, TypeParamBound, Visibility, parse_quote};

use crate::function::{Function, Owner};
use crate::items::marker;
use crate::names::{self, MirrorBounds, quiet};
use crate::options::{Options, Role};
use crate::{Errors, constants, host, numbers, validate};

pub fn expand(mut item: ItemTrait, options: &Options, errors: &mut Errors) -> TokenStream {
    validate::trait_definition(&item, errors);
    let (name, (_, arguments, _)) = (&item.ident, item.generics.split_for_impl());
    let (this, own_name) = (quote!(<Self as #name #arguments>), quote!(#name #arguments));
    let owner = Owner {
        generics: item.generics.clone(),
        is_trait: true,
        name: None,
        this: Some(this.clone()),
        std_trait: None,
    };
    if matches!(options.role, Role::User) {
        MirrorBounds.visit_generics_mut(&mut item.generics);
        MirrorBounds.extend(&mut item.supertraits);
    }
    let [mut added, mut bound, mut imported, mut inherent] = [const { Vec::new() }; 4];
    for member in &mut item.items {
        match member {
            TraitItem::Fn(method) => {
                let body = method.default.clone();
                let mut function =
                    Function::new(&method.sig, body.as_ref(), &owner, options, errors);
                function.require_sized_self();
                let (name, vis) = (&method.sig.ident, quote!());
                let lowering = names::lowering(name);
                let companion = |origin| {
                    function.companion(
                        &vis,
                        &names::companion(name),
                        &quote!(#this::#lowering),
                        origin,
                        None,
                    )
                };
                if options.methods.is_none() {
                    added.push(companion(mark(&mut method.attrs, options)));
                } else {
                    bound.push(companion("Direct"));
                    // The mirrors' own methods are not std's.
                    imported.extend(
                        (!name.to_string().starts_with("__")).then(|| companion("StdTrait")),
                    );
                }
                added.push(function.lowering(&vis, &lowering, errors));
                inherent.extend(
                    options.inherent.as_ref().map(|_| numbers::companions(&function, &own_name)),
                );
                host::prepare(&mut method.attrs, &mut method.sig, method.default.as_mut(), options);
            }
            TraitItem::Const(syn::TraitItemConst { attrs, ident, ty, default, .. })
                if options.role.has_host_side() =>
            {
                let (vis, value) =
                    (Visibility::Inherited, default.as_ref().map(|(_, value)| value));
                added.push(constants::check(&vis, ident, ty, value, &owner, options));
                added.push(constants::conversion(ident, ty, &this, &owner, options));
                added.push(constants::companion(&vis, ident, &this, mark(attrs, options)));
            }
            TraitItem::Type(associated) if matches!(options.role, Role::User) => {
                MirrorBounds.extend(&mut associated.bounds);
            }
            _ => {}
        }
    }
    if options.role.has_host_side() {
        let marker = marker();
        added.push(quote!(#[doc(hidden)] #[allow(dead_code)] const #marker: ();));
    } else {
        item.items.retain(|member| !matches!(member, TraitItem::Fn(_)));
    }
    let decoys = options.decoys.as_ref().map(|name| decoys(name, &item));
    let methods = options.methods.as_ref().map(|name| methods(name, &item, &bound, &imported));
    item.items.push(TraitItem::Verbatim(quote!(#(#added)*)));
    let inherent = options
        .inherent
        .as_ref()
        .map(|name| numbers::inherent_trait(name, &own_name, &item.generics, &inherent));
    quote!(#item #decoys #methods #inherent)
}

/// Marks a user's method or constant as `cubecl_core::lower::probe::method` explains, and gives its origin.
fn mark(attributes: &mut Vec<Attribute>, options: &Options) -> &'static str {
    if options.role.is_builtin() {
        return "Direct";
    }
    // An item that is deprecated already can take no mark, and kernels call it by its path.
    if !attributes.iter().any(|attribute| attribute.path().is_ident("deprecated")) {
        // Documentation would show the mark, and so would rust-analyzer, which sets `miri`.
        attributes.push(parse_quote!(#[cfg_attr(
            not(any(doc, docsrs, miri)),
            deprecated(since = "TBD", note = "none is: this is how `#[cube]` recognises the item")
        )]));
    }
    "Marked"
}

/// A trait with a decoy for each method of a trait, at the position after that of `self`.
fn decoys(name: &Ident, of: &ItemTrait) -> TokenStream {
    let methods = of.items.iter().filter_map(|member| match member {
        TraitItem::Fn(method) => method.sig.receiver().map(|_| &method.sig.ident),
        _ => None,
    });
    let (implemented, quiet) = (&of.ident, quiet());
    quote! {
        #quiet
        pub trait #name { #(fn #methods(&self) {})* }
        impl<T: #implemented> #name for T {}
    }
}

/// A module with two traits that hold a mirror's companions, for every type that has the mirror.
/// Users' code finds those of `Bound` only through a bound, and has `Methods` in scope.
fn methods(
    module: &Ident,
    mirror: &ItemTrait,
    bound: &[TokenStream],
    imported: &[TokenStream],
) -> TokenStream {
    let (name, generics, (_, arguments, _)) =
        (&mirror.ident, &mirror.generics, mirror.generics.split_for_impl());
    let inherited = mirror.supertraits.iter().filter_map(|supertrait| match supertrait {
        TypeParamBound::Trait(supertrait) if names::last(&supertrait.path) != *name => {
            names::mirror(&supertrait.path)
        }
        _ => None,
    });
    let mut blanket = generics.clone();
    blanket.params.push(parse_quote!(CubeAny: #name #arguments + ?Sized));
    let (blanket, ..) = blanket.split_for_impl();
    quote! {
        pub mod #module {
            use super::*;

            pub trait Bound #generics: super::#name #arguments #(+ #inherited)* { #(#bound)* }
            impl #blanket Bound #arguments for CubeAny {}

            pub trait Methods #generics: super::#name #arguments { #(#imported)* }
            impl #blanket Methods #arguments for CubeAny {}
        }
    }
}
