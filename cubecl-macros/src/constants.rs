//! Associated constants, which say whether they can see the placeholder of a `#[define]`, and how
//! generic code can look inside them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Generics, Ident, Type, Visibility, parse_quote};

use crate::function::Owner;
use crate::names::{self, private, quiet};
use crate::opaque;
use crate::options::Options;
use crate::placeholder::Tests;

/// The function that gives the answer for one definition of a constant.
pub fn check(
    vis: &Visibility,
    name: &Ident,
    ty: &Type,
    value: Option<&Expr>,
    owner: &Owner,
    options: &Options,
) -> TokenStream {
    let (name, private, quiet) = (names::lowering(name), private(Span::call_site()), quiet());
    let signature = quote!(#[doc(hidden)] #quiet #vis fn #name() -> bool);
    let Some(value) = value else { return quote!(#signature;) };
    let mut params = owner.type_params(&Generics::default(), false);
    let answer = match params.tests(value, false).filter(|_| !options.role.is_builtin()) {
        Some(Tests { sees_placeholder, may_infer }) => {
            let fallbacks = params.fallbacks();
            quote!(#fallbacks #sees_placeholder || (#may_infer) && #private::holds_placeholder::<#ty>())
        }
        None => quote!(false),
    };
    quote!(#signature { #answer })
}

/// The method by which code that names the constant finds its [`check`]. `this` is what owns both.
pub fn companion(vis: &Visibility, name: &Ident, this: &TokenStream, origin: &str) -> TokenStream {
    let (companion, check) = (names::companion(name), names::lowering(name));
    let (private, quiet, origin) =
        (private(Span::call_site()), quiet(), Ident::new(origin, Span::call_site()));
    quote! {
        #[doc(hidden)]
        #quiet
        #vis fn #companion(&self) -> #private::Companion<#private::#origin, (), impl #private::ConstantCheck> {
            #private::constant_companion(#this::#check)
        }
    }
}

/// The signature of the function that says how a trait's constant becomes a kernel's value.
fn converter_signature(name: &Ident, ty: &Type) -> (Ident, TokenStream) {
    let (private, ty) =
        (private(Span::call_site()), opaque::with_lifetime(ty, &parse_quote!('static)));
    (format_ident!("cube_converter_of_{}", name.unraw()), quote!(#private::Converter<#ty>))
}

/// That function in an impl, which may know more of the constant's type than generic code does.
pub fn converter(name: &Ident, ty: &Type) -> TokenStream {
    let ((name, converter), private) = (converter_signature(name, ty), private(Span::call_site()));
    quote!(#[inline] fn #name() -> #converter { #private::conversion::<#ty, _>(|| ()).cube_converter() })
}

/// That function in the trait, and the method by which generic code finds it, if that could need it.
pub fn conversion(
    name: &Ident,
    ty: &Type,
    this: &TokenStream,
    owner: &Owner,
    options: &Options,
) -> TokenStream {
    let ((function, converter), quiet) = (converter_signature(name, ty), quiet());
    let is_param =
        |word: &Ident| word == "Self" || owner.generics.type_params().any(|it| it.ident == *word);
    let is_needed = !options.role.is_builtin() && names::mentions(ty.to_token_stream(), &is_param);
    let finder = is_needed.then(|| {
        let finder = names::conversion(name);
        quote! {
            #[doc(hidden)] #quiet
            fn #finder(&self) -> impl ::core::ops::Fn() -> #converter + ::core::marker::Copy { #this::#function }
        }
    });
    quote!(#[doc(hidden)] #quiet fn #function() -> #converter { ::core::option::Option::None } #finder)
}
