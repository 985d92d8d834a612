//! The `#[cube]` attribute of CubeCL.
//!
//! The item stays as it was written, and runs on the host. Beside each function the attribute adds
//! a companion and a lowering, which `cubecl_core::lower::probe` explains; beside each type, its shape.

#![forbid(unsafe_code)]

mod body;
mod cfg;
mod constants;
mod derives;
mod format;
mod function;
mod host;
mod items;
mod launch;
mod macros;
mod names;
mod opaque;
mod options;
mod placeholder;
mod traits;
mod types;
mod validate;

use proc_macro::TokenStream;
use syn::Item;

use options::Options;

/// Makes a function, impl, trait, struct or enum usable in kernels.
///
/// A `#[cube]` function is still a Rust function: unless it uses a device intrinsic, it also runs
/// on the host. On a type, the attribute goes above the derives.
///
/// | Option | On | Effect |
/// | --- | --- | --- |
/// | `launch` | a function | Adds `name::launch` and the unsafe `name::launch_unchecked`. |
/// | `launch_unchecked` | a function | The same. |
/// | `launch` | a struct or enum | Lets it be a kernel's parameter. |
/// | `fused_math` | a function or impl | Lets `a * b + c` round once, in callees too. |
/// | `fast_math` | a function or impl | Also allows approximations, in callees too. |
/// | `strict_math` | a function or impl | Keeps Rust's rounding, the default, whatever the caller allows. |
/// | `operation(Name: Trait)` | a function | Adds a launch struct whose `Trait::apply` calls it. |
///
/// Inside, `#[comptime]` marks parameters and fields that are part of a kernel's identity,
/// `#[define(T)]` marks the `DType` parameter that chooses a type at launch, and `#[unroll]` or
/// `#[unroll(condition)]` marks a `for` loop.
#[proc_macro_attribute]
pub fn cube(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut parsed = match syn::parse::<Item>(item.clone()) {
        Ok(parsed) => parsed,
        Err(error) => return [error.into_compile_error().into(), item].into_iter().collect(),
    };
    host::parenthesise_groups(&mut parsed);
    if let Some(copies) = cfg::split(&mut parsed, &options.clone().into()) {
        return copies.into();
    }
    let options = syn::parse::<Options>(options).unwrap_or_else(|error| {
        errors.0.push(error);
        Options::default()
    });
    options.check_fit(&parsed, &mut errors);
    let expanded = match parsed {
        Item::Fn(function) => items::free_function(function, &options, &mut errors),
        Item::Impl(block) => items::impl_block(block, &options, &mut errors),
        Item::Trait(definition) => traits::expand(definition, &options, &mut errors),
        Item::Struct(definition) => types::expand(definition.into(), &options, &mut errors),
        Item::Enum(definition) => types::expand(definition.into(), &options, &mut errors),
        other => {
            let message = "`#[cube]` goes on a function, impl, trait, struct or enum";
            errors.add(proc_macro2::Span::call_site(), message);
            quote::quote!(#other)
        }
    };
    let errors = errors.0.into_iter().map(syn::Error::into_compile_error);
    quote::quote!(#(#errors)* #expanded).into()
}

/// Gives back its tokens as its own, so that rustc names this macro in any error about them.
#[doc(hidden)]
#[proc_macro]
pub fn only_cube_functions_can_be_called(path: TokenStream) -> TokenStream {
    let claimed = path.into_iter().map(|mut token| {
        // `$crate` means something only with its own span.
        if token.to_string() != "$crate" {
            token.set_span(proc_macro::Span::call_site().located_at(token.span()));
        }
        token
    });
    claimed.collect()
}

/// The mistakes found so far. Expansion goes on past them, so that callers stay quiet.
#[derive(Default)]
struct Errors(Vec<syn::Error>);

impl Errors {
    fn add(&mut self, span: proc_macro2::Span, message: impl std::fmt::Display) {
        self.0.push(syn::Error::new(span, message));
    }
}
