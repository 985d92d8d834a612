//! The arguments of `#[cube(…)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Item, Path, Token, parenthesized};

use crate::Errors;

#[derive(Clone, Default)]
pub struct Options {
    pub launch: Option<Span>,
    /// The name of a `MathMode`.
    pub math: Option<Ident>,
    /// The struct to make, and the trait that it implements.
    pub operation: Option<(Ident, Path)>,
    pub role: Role,
    pub is_host_only: bool,
    pub foreign: Option<Span>,
    /// For a trait or an extension of numbers, the name of the trait that `numbers` makes of it.
    pub inherent: Option<Ident>,
    /// For a trait of `cubecl-core`, the name of a trait of decoys for its methods.
    pub decoys: Option<Ident>,
    /// For a mirror, the name of the module that holds its companions.
    pub methods: Option<Ident>,
}

/// Only `cubecl-core`, where the language is defined, uses any role but the first and the last.
#[derive(Clone, Default)]
pub enum Role {
    #[default]
    User,
    /// Bodies may be `intrinsic!`s, and lines are the caller's.
    Builtin,
    /// As `Builtin`, for items whose host side is std's.
    Mirror,
    /// As `Mirror`, for an inherent impl of a foreign type. This is the header of the trait to make.
    Extension(TokenStream),
    /// As `Extension`, in a user's code.
    Foreign(TokenStream),
}

impl Role {
    pub fn is_builtin(&self) -> bool {
        !matches!(self, Self::User | Self::Foreign(_))
    }

    pub fn has_host_side(&self) -> bool {
        matches!(self, Self::User | Self::Builtin)
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let name: Ident = input.parse()?;
            match &*name.to_string() {
                "launch" | "launch_unchecked" => options.launch = Some(name.span()),
                "strict_math" | "fused_math" | "fast_math" if options.math.is_some() => {
                    return Err(syn::Error::new(name.span(), "choose one math mode"));
                }
                "strict_math" => options.math = Some(Ident::new("Strict", name.span())),
                "fused_math" => options.math = Some(Ident::new("Fused", name.span())),
                "fast_math" => options.math = Some(Ident::new("Fast", name.span())),
                "operation" => {
                    let inner;
                    parenthesized!(inner in input);
                    let (name, _, implemented) =
                        (inner.parse()?, inner.parse::<Token![:]>()?, inner.parse()?);
                    options.operation = Some((name, implemented));
                }
                "foreign" => options.foreign = Some(name.span()),
                "host" => options.is_host_only = true,
                "builtin" => options.role = Role::Builtin,
                "mirror" => options.role = Role::Mirror,
                word @ ("decoys" | "methods" | "inherent") => {
                    input.parse::<Token![=]>()?;
                    let option = match word {
                        "decoys" => &mut options.decoys,
                        "methods" => &mut options.methods,
                        _ => &mut options.inherent,
                    };
                    *option = Some(input.parse()?);
                }
                "extension" => {
                    input.parse::<Token![=]>()?;
                    options.role = Role::Extension(input.parse()?);
                }
                _ => {
                    let message = format!(
                        "unknown option `{name}`; `#[cube]` takes `launch`, `launch_unchecked`, \
                         `fused_math`, `fast_math`, `strict_math`, `foreign`, `host` and `operation(Name: Trait)`"
                    );
                    return Err(syn::Error::new(name.span(), message));
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Reports the options that mean nothing on this item.
    pub fn check_fit(&self, item: &Item, errors: &mut Errors) {
        let is_type = matches!(item, Item::Struct(_) | Item::Enum(_));
        let is_function = matches!(item, Item::Fn(_));
        if let Some(span) = self.launch.filter(|_| !is_type && !is_function) {
            errors.add(span, "`launch` goes on a free function, a struct or an enum");
        }
        if let Some(span) =
            self.foreign.filter(|_| !matches!(item, Item::Struct(_) | Item::Impl(_)))
        {
            errors.add(span, "`foreign` goes on a struct or an impl");
        }
        if let Some(mode) = self.math.as_ref().filter(|_| is_type) {
            errors.add(mode.span(), "a math mode goes on a function, an impl or a trait");
        }
        if let Some((name, _)) = self.operation.as_ref().filter(|_| !is_function) {
            errors.add(name.span(), "`operation` goes on a free function");
        }
    }

    /// The options that a module hands on to its items.
    pub fn inherited(&self) -> TokenStream {
        let option = |mode: &Ident| format_ident!("{}_math", mode.to_string().to_lowercase());
        self.math.as_ref().map(option).into_token_stream()
    }

    pub fn math_tokens(&self) -> TokenStream {
        self.math.as_ref().map_or(quote!(None), |mode| quote!(Some(MathMode::#mode)))
    }
}
