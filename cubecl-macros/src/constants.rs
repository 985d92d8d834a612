//! Associated constants, which say whether they can see the placeholder of a `#[define]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Expr, Generics, Ident, Type, Visibility};

use crate::function::Owner;
use crate::names::{self, private, quiet};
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
