//! `#[cube]` on functions and impls.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{
    Generics, Ident, ImplItem, ItemFn, ItemImpl, ItemTrait, Path, TypeParamBound, WherePredicate,
    parse_quote,
};

use crate::function::{Function, Owner};
use crate::names::{self, MirrorBounds, generic_arguments, quiet};
use crate::options::{Options, Role};
use crate::{Errors, attributes, constants, host, launch, numbers, validate};

/// An impl without `#[cube]` lacks this item, so it cannot override a method behind a kernel's back.
pub fn marker() -> Ident {
    format_ident!("THE_CUBE_ATTRIBUTE_ON_THIS_IMPL")
}

/// The companion hangs on a struct of the function's name, so that one `use` imports both.
pub fn free_function(mut item: ItemFn, options: &Options, errors: &mut Errors) -> TokenStream {
    validate::item_attributes(&item.attrs, errors);
    let (body, owner) = ((*item.block).clone(), Owner::default());
    let function = Function::new(&item.sig, Some(&body), &owner, options, errors);
    let (name, vis) = (item.sig.ident.clone(), item.vis.to_token_stream());
    let (companion, lowering) = (format_ident!("cube_version"), format_ident!("cube_lowering"));
    let companion = function.companion(
        &vis,
        &companion,
        &quote!(Self::#lowering),
        "Direct",
        options.role.has_host_side().then_some(&name),
    );
    let lowering = function.lowering(&vis, &lowering, errors);
    let launches = options.launch.map(|_| launch::kernel(&function, &vis, errors));
    let operation = options.operation.as_ref().map(|(name, of)| operation(&item, name, of));

    host::prepare(&mut item.attrs, &mut item.sig, Some(&mut item.block), options);
    let docs = if launches.is_some() {
        item.attrs.push(parse_quote!(#[allow(dead_code, clippy::too_many_arguments, clippy::needless_pass_by_value)]));
        let docs = format!("Launches [`{}()`].", name.unraw());
        quote!(#[doc = #docs])
    } else {
        quote!(#[doc(hidden)])
    };
    let (host, quiet) = (options.role.has_host_side().then_some(&item), quiet());
    quote! {
        #host
        #docs #quiet
        #vis struct #name {}
        #quiet
        impl #name { #companion #lowering #launches }
        #operation
    }
}

/// The traits of `cubecl-std` that take lines. A function of scalars is applied to each lane.
const ON_LINES: &str = "FloatUnary FloatBinary IntUnary IntBinary NumericUnary NumericBinary";

/// A struct that hands a function to generic kernels, as the `apply` method of a trait.
fn operation(item: &ItemFn, name: &Ident, implemented: &Path) -> TokenStream {
    let (vis, function, output) = (&item.vis, &item.sig.ident, &item.sig.output);
    let (generics, _, where_clause) = item.sig.generics.split_for_impl();
    let arguments = generic_arguments(&item.sig.generics);
    let typed = item.sig.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        syn::FnArg::Typed(param) => Some((format_ident!("argument_{index}"), &param.ty)),
        syn::FnArg::Receiver(_) => None,
    });
    let (names, types): (Vec<_>, Vec<_>) = typed.unzip();
    let called = quote!(#function::<#(#arguments),*>);
    let mut rest =
        quote!((&self, #(#names: #types),*) #output #where_clause { #called(#(#names),*) });
    if let syn::ReturnType::Type(_, lane) = output
        && names::is_among(&names::last(implemented), ON_LINES)
        && !names::mentions(lane.to_token_stream(), &|word| word == "Line")
    {
        let body = match &names[..] {
            [a, b] => quote!(#a.zip_map(#b, #called)),
            _ => quote!(#(#names).*.map(#called)),
        };
        let line = quote!(::cubecl::Line);
        rest = quote!((&self, #(#names: #line<#types>),*) -> #line<#lane> #where_clause { #body });
    }
    let docs = format!("[`{}()`] as a value to launch kernels with.", function.unraw());
    quote! {
        #[doc = #docs]
        #[::cubecl::prelude::cube(launch)]
        #[derive(Clone, Copy, Debug, Default)]
        #vis struct #name;

        #[::cubecl::prelude::cube]
        impl #implemented for #name {
            fn apply #generics #rest
        }
    }
}

pub fn impl_block(mut item: ItemImpl, options: &Options, errors: &mut Errors) -> TokenStream {
    let implemented = item.trait_.as_ref().map(|(path, _)| path.clone());
    let is_user = matches!(options.role, Role::User);
    let mirror = names::mirror_of_impl(&item).filter(|_| options.role.has_host_side());
    if is_user && implemented.as_ref().is_some_and(|path| !validate::implementable(path, errors)) {
        return item.into_token_stream();
    }
    validate::impl_block(&item, errors);
    let this = implemented.as_ref().map_or(quote!(Self), |path| quote!(<Self as #path>));
    let std_trait = implemented.clone().filter(|_| mirror.is_some());
    let name = names::type_name(&item.self_ty);
    let owner = Owner {
        generics: item.generics.clone(),
        is_trait: false,
        name,
        this: Some(this),
        std_trait,
    };
    let mut generics = item.generics.clone();
    if is_user {
        MirrorBounds.visit_generics_mut(&mut generics);
    }
    // rustc must find a companion wherever it finds the method, and only then ask for the mirrors.
    let deferred = match implemented {
        None => {
            added_bounds(&std::mem::replace(&mut generics, item.generics.clone()), &item.generics)
        }
        Some(_) => Vec::new(),
    };

    let (mut added, mut declared, mut inherent) = (Vec::new(), Vec::new(), Vec::new());
    for member in &mut item.items {
        let method = match member {
            ImplItem::Fn(method) if attributes::is_host_only(&method.attrs) => {
                method.attrs.retain(|attribute| !attributes::is_cube(attribute));
                continue;
            }
            ImplItem::Fn(method) => method,
            other if !options.role.has_host_side() => {
                added.push(other.to_token_stream());
                continue;
            }
            ImplItem::Const(syn::ImplItemConst { vis, ident, ty, expr, .. }) => {
                added.push(constants::check(vis, ident, ty, Some(expr), &owner, options));
                if is_user && implemented.is_some() {
                    added.push(constants::converter(ident, ty));
                }
                added.extend(
                    implemented
                        .is_none()
                        .then(|| constants::companion(vis, ident, &quote!(Self), "Direct")),
                );
                continue;
            }
            _ => continue,
        };
        let body = method.block.clone();
        let mut function = Function::new(&method.sig, Some(&body), &owner, options, errors);
        if !deferred.is_empty() {
            function.signature.generics.make_where_clause().predicates.extend(deferred.clone());
        }
        let (name, vis) = (&method.sig.ident, method.vis.to_token_stream());
        let lowering = names::lowering(name);
        let companion = |vis, lowering| {
            function.companion(vis, &names::companion(name), lowering, "Direct", None)
        };
        let own_lowering = quote!(Self::#lowering);
        if let Role::Extension(header) | Role::Foreign(header) = &options.role {
            let extension = extension_path(header);
            declared.push(companion(&quote!(), &quote!(<Self as #extension>::#lowering)));
            let signature = function.lowering_signature(&quote!(), &lowering, false);
            declared.push(quote!(#signature;));
            inherent.push(numbers::companions(&function, &extension));
        } else if implemented.is_none() {
            added.push(companion(&vis, &own_lowering));
        }
        added.push(function.lowering(&vis, &lowering, errors));
        host::prepare(&mut method.attrs, &mut method.sig, Some(&mut method.block), options);
    }

    let (ty, quiet) = (item.self_ty.clone(), quiet());
    let kept = if options.role.has_host_side() { &[][..] } else { &item.attrs };
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let beside = |of: Option<TokenStream>| {
        let of = of.map(|path| quote!(#path for));
        quote!(#(#kept)* #quiet impl #impl_generics #of #ty #where_clause { #(#added)* })
    };
    match (&options.role, implemented, mirror) {
        (Role::Extension(header) | Role::Foreign(header), ..) => {
            let implementation = beside(Some(extension_path(header)));
            let inherent = options.inherent.as_ref().map(|name| {
                let ItemTrait { generics, .. } = parse_quote!(trait #header {});
                numbers::inherent_trait(name, &extension_path(header), &generics, &inherent)
            });
            quote!(#[doc(hidden)] #quiet pub trait #header { #(#declared)* } #implementation #inherent)
        }
        (Role::Mirror, implemented, _) => beside(implemented.map(ToTokens::into_token_stream)),
        (_, implemented @ None, mirror) | (_, implemented, mirror @ Some(_)) => {
            let confirmation = implemented.map(|path| names::confirm_std(&path, "std_trait_names"));
            let beside = beside(mirror.map(ToTokens::into_token_stream));
            quote!(#item #confirmation #beside)
        }
        (_, Some(_), None) => {
            let marker = marker();
            item.generics = generics.clone();
            item.items.push(ImplItem::Verbatim(quote!(#(#added)* const #marker: () = ();)));
            item.into_token_stream()
        }
    }
}

/// The bounds that `extended` has after those of `written`.
fn added_bounds(extended: &Generics, written: &Generics) -> Vec<WherePredicate> {
    fn bounds(generics: &Generics) -> impl Iterator<Item = (TokenStream, Vec<&TypeParamBound>)> {
        let params = generics.type_params();
        let inline =
            params.map(|param| (param.ident.to_token_stream(), param.bounds.iter().collect()));
        let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        inline.chain(predicates.filter_map(|predicate| match predicate {
            WherePredicate::Type(syn::PredicateType { lifetimes, bounded_ty, bounds, .. }) => {
                Some((quote!(#lifetimes #bounded_ty), bounds.iter().collect()))
            }
            _ => None,
        }))
    }
    let added = bounds(extended).zip(bounds(written)).filter_map(|((ty, all), (_, own))| {
        let added = Some(&all[own.len()..]).filter(|added| !added.is_empty())?;
        Some(parse_quote!(#ty: #(#added)+*))
    });
    added.collect()
}

/// `Name<T, N>`, given `Name<T, const N: usize>: Bounds`.
fn extension_path(header: &TokenStream) -> TokenStream {
    let definition: ItemTrait = parse_quote!(trait #header {});
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    quote!(#name #arguments)
}

/// The companion of a tuple struct that is named like a function, and so is called like one.
pub fn constructor(definition: &syn::DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let syn::DeriveInput { ident: name, vis, generics, data, .. } = definition;
    let syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Unnamed(fields), .. }) = data
    else {
        return None;
    };
    let (params, arguments, where_clause) = generics.split_for_impl();
    let values = Vec::from_iter((0..fields.unnamed.len()).map(|at| names::local(&at.to_string())));
    let (types, positions) =
        (fields.unnamed.iter().map(|it| &it.ty), (0..values.len()).map(syn::Index::from));
    let (signature, body) = (
        parse_quote!(fn #name(#(#values: #types),*) -> Self),
        parse_quote!({ Self { #(#positions: #values),* } }),
    );
    let owner = Owner { generics: generics.clone(), this: Some(quote!(Self)), ..Owner::default() };
    let (options, vis) =
        (Options { role: Role::Mirror, ..Options::default() }, vis.to_token_stream());
    let function = Function::new(&signature, Some(&body), &owner, &options, errors);
    let (companion, lowering) = (format_ident!("cube_version"), format_ident!("cube_lowering"));
    let host = Ident::new("Self", name.span());
    let companion =
        function.companion(&vis, &companion, &quote!(Self::#lowering), "Direct", Some(&host));
    let (lowering, quiet) = (function.lowering(&vis, &lowering, errors), quiet());
    Some(quote!(#quiet impl #params #name #arguments #where_clause { #companion #lowering }))
}
