//! `#[cube]` on functions, impls and traits.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Ident, ImplItem, ItemFn, ItemImpl, ItemTrait, Path, TraitItem, parse_quote};

use crate::function::{Function, generic_arguments, is_opaque};
use crate::names::{self, MirrorBounds, cfgs, local, private, quiet};
use crate::options::{Options, Role};
use crate::{Errors, host, launch};

/// An impl without `#[cube]` lacks this item, so it cannot override a method behind a kernel's back.
fn marker() -> Ident {
    format_ident!("THE_CUBE_ATTRIBUTE_ON_THIS_IMPL")
}

/// The companion hangs on a struct of the function's name, so that one `use` imports both.
pub fn free_function(mut item: ItemFn, options: &Options, errors: &mut Errors) -> TokenStream {
    let body = (*item.block).clone();
    let function = Function::new(&item.sig, Some(&body), options, errors);
    let (name, vis) = (item.sig.ident.clone(), item.vis.to_token_stream());
    let (companion, lowering) = (format_ident!("cube_version"), format_ident!("cube_lowering"));
    let companion = function.companion(&vis, &companion, &quote!(Self::#lowering), &quote!(#name));
    let lowering = function.lowering(&vis, &lowering, &quote!(), errors);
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
    if let Some(name) = implemented.as_ref().map(names::last).filter(|_| is_user) {
        check_implementable(&name, errors);
        if !errors.0.is_empty() {
            return item.into_token_stream();
        }
    }
    let mut generics = item.generics.clone();
    if is_user {
        MirrorBounds.visit_generics_mut(&mut generics);
    }

    let (mut added, mut declared) = (Vec::new(), Vec::new());
    for member in &mut item.items {
        let method = match member {
            ImplItem::Fn(method) => method,
            other if !options.role.has_host_side() => {
                added.push(other.to_token_stream());
                continue;
            }
            _ => continue,
        };
        let (body, cfgs) = (method.block.clone(), cfgs(&method.attrs));
        let function = Function::new(&method.sig, Some(&body), options, errors);
        let (name, vis) = (&method.sig.ident, method.vis.to_token_stream());
        let lowering = names::lowering(name);
        let companion = |vis, lowering| {
            function.companion(vis, &names::companion(name), lowering, &quote!(Self::#name))
        };
        let own_lowering = quote!(Self::#lowering);
        if let Role::Extension(header) = &options.role {
            let extension = extension_path(header);
            declared.push(companion(&quote!(), &quote!(<Self as #extension>::#lowering)));
            let signature = function.lowering_signature(&quote!(), &lowering, false);
            declared.push(quote!(#signature;));
        } else if implemented.is_none() {
            let companion = companion(&vis, &own_lowering);
            added.push(quote!(#cfgs #companion));
        }
        let guarded = implemented.as_ref().filter(|_| is_user && mirror.is_none());
        let guard = guarded.map(|path| shadowing_guard(&function, path)).unwrap_or_default();
        let lowering = function.lowering(&vis, &lowering, &guard, errors);
        added.push(quote!(#cfgs #lowering));
        host::prepare(&mut method.attrs, &mut method.sig, Some(&mut method.block), options);
    }

    let (ty, quiet, attributes) = (item.self_ty.clone(), quiet(), &item.attrs);
    let cfgs =
        if options.role.has_host_side() { cfgs(attributes) } else { quote!(#(#attributes)*) };
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let beside = |of: Option<TokenStream>| {
        let of = of.map(|path| quote!(#path for));
        quote!(#cfgs #quiet impl #impl_generics #of #ty #where_clause { #(#added)* })
    };
    match (&options.role, implemented, mirror) {
        (Role::Extension(header), ..) => {
            let implementation = beside(Some(extension_path(header)));
            quote!(#quiet pub trait #header { #(#declared)* } #implementation)
        }
        (Role::Mirror, implemented, _) => beside(implemented.map(ToTokens::into_token_stream)),
        (_, None, mirror) | (_, _, mirror @ Some(_)) => {
            let beside = beside(mirror.map(ToTokens::into_token_stream));
            quote!(#item #beside)
        }
        (_, Some(_), None) => {
            let marker = marker();
            item.generics = generics.clone();
            item.items.push(ImplItem::Verbatim(quote!(#(#added)* const #marker: () = ();)));
            item.into_token_stream()
        }
    }
}

/// `Name<T, N>`, given `Name<T, const N: usize>: Bounds`.
fn extension_path(header: &TokenStream) -> TokenStream {
    let definition: ItemTrait = parse_quote!(trait #header {});
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    quote!(#name #arguments)
}

fn check_implementable(name: &Ident, errors: &mut Errors) {
    let remedy = match &*name.to_string() {
        "Drop" => "kernels do not run destructors; call a method instead",
        "Deref" | "DerefMut" | "Index" | "IndexMut" => "give the type a method instead",
        "Debug" | "Display" | "Hash" | "Copy" | "Eq" => "remove `#[cube]` from this impl",
        _ => return,
    };
    errors.add(name.span(), format!("`{name}` cannot be implemented for kernels: {remedy}"));
}

/// Refuses to lower a trait's method that a plain inherent method hides, since `x.method()` would
/// mean the one on the host and the other on the device.
fn shadowing_guard(function: &Function, implemented: &Path) -> TokenStream {
    // With generics, rustc could not tell which instance these paths mean.
    let is_generic_trait = implemented.segments.iter().any(|segment| !segment.arguments.is_empty());
    let syn::Signature { ident: name, generics, inputs, .. } = &function.signature;
    if is_generic_trait || is_opaque(inputs) || !generic_arguments(generics).is_empty() {
        return quote!();
    }
    let companion = names::companion(name);
    let (private, cx, text) = (private(Span::call_site()), local("cx"), name.unraw().to_string());
    let is_traits = |method: &Ident| quote!(#private::is_same_function(&Self::#method, &<Self as #implemented>::#method));
    let (plain, cube) = (is_traits(name), is_traits(&companion));
    quote!(#private::check_not_shadowed(#cx, #text, #plain, #cube)?;)
}

pub fn trait_definition(
    mut item: ItemTrait,
    options: &Options,
    errors: &mut Errors,
) -> TokenStream {
    if matches!(options.role, Role::User) {
        MirrorBounds.visit_generics_mut(&mut item.generics);
        MirrorBounds.extend(&mut item.supertraits);
    }
    let (name, (_, arguments, _)) = (&item.ident, item.generics.split_for_impl());
    let this = quote!(<Self as #name #arguments>);
    let mut added = Vec::new();
    for member in &mut item.items {
        match member {
            TraitItem::Fn(method) => {
                let (body, cfgs) = (method.default.clone(), cfgs(&method.attrs));
                let mut function = Function::new(&method.sig, body.as_ref(), options, errors);
                function.require_sized_self();
                let (name, vis) = (&method.sig.ident, quote!());
                let lowering = names::lowering(name);
                let companion = function.companion(
                    &vis,
                    &names::companion(name),
                    &quote!(#this::#lowering),
                    &quote!(#this::#name),
                );
                let lowering = function.lowering(&vis, &lowering, &quote!(), errors);
                added.push(quote!(#cfgs #companion #cfgs #lowering));
                host::prepare(&mut method.attrs, &mut method.sig, method.default.as_mut(), options);
            }
            TraitItem::Type(associated) if matches!(options.role, Role::User) => {
                MirrorBounds.extend(&mut associated.bounds);
            }
            TraitItem::Macro(call) => {
                errors
                    .add(call.span(), "`#[cube]` cannot see inside a macro; write the methods out");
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
    item.items.push(TraitItem::Verbatim(quote!(#(#added)*)));
    item.into_token_stream()
}
