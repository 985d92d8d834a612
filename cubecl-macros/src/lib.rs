//! The `#[cube]` attribute of CubeCL.
//!
//! The item stays as it was written, and runs on the host. Beside each function the attribute adds
//! a companion and a lowering, which `cubecl_core::lower::probe` explains; beside each type, its shape.

#![forbid(unsafe_code)]

mod attributes;
mod body;
mod cfg;
mod constants;
mod derives;
mod expansion;
mod foreign;
mod format;
mod function;
mod host;
mod items;
mod launch;
mod macros;
mod modules;
mod names;
mod numbers;
mod opaque;
mod options;
mod placeholder;
mod scoping;
mod traits;
mod types;
mod validate;

use proc_macro::TokenStream;
use proc_macro2::{Span, TokenStream as Tokens};
use quote::{ToTokens, quote};
use syn::Item;

use expansion::Reply;
use options::Options;

/// Makes a function, impl, trait, struct, enum, module or `macro_rules!` usable in kernels.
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
/// | `foreign` | a struct or impl | Describes another crate's type, and adds nothing to the host. |
/// | `host` | an item of a `#[cube] mod`, or an inherent method | Leaves it to the host alone. |
/// | `operation(Name: Trait)` | a function | Adds a launch struct whose `Trait::apply` calls it. |
///
/// Inside, `#[comptime]` marks parameters and fields that are part of a kernel's identity,
/// `#[define(T)]` marks the `DType` parameter that chooses a type at launch, and `#[unroll]` or
/// `#[unroll(condition)]` marks a `for` loop.
#[proc_macro_attribute]
pub fn cube(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse2::<Item>(expansion::from_attribute(item.clone().into())) {
        Ok(parsed) => prepare(parsed, &options.into(), true).into(),
        Err(error) => [error.into_compile_error().into(), item].into_iter().collect(),
    }
}

/// Takes up an item that has waited for `expansion`. rustc's error about a macro without `#[cube]`
/// quotes this name.
#[doc(hidden)]
#[proc_macro]
pub fn macros_in_kernels_need_cube_on_their_definitions(input: TokenStream) -> TokenStream {
    let resume = |reply: Reply| {
        let mut items = reply.items()?;
        if reply.declares_items() {
            items.iter_mut().for_each(|item| host::parenthesise_groups(item, expansion::is_users));
            modules::mark_items(&mut items, &syn::parse2(reply.options)?);
            return Ok(quote!(#(#items)*));
        }
        Ok(prepare(items.swap_remove(0), &reply.options, false))
    };
    syn::parse(input).and_then(resume).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Has rustc apply an item's `#[cfg]`s and expand its macros, and then expands it.
fn prepare(mut item: Item, arguments: &Tokens, is_first_round: bool) -> Tokens {
    let mut errors = Errors::default();
    let options = syn::parse2::<Options>(arguments.clone()).unwrap_or_else(|error| {
        errors.0.push(error);
        Options::default()
    });
    host::parenthesise_groups(&mut item, expansion::is_users);
    if options.is_host_only {
        host::parenthesise_groups(&mut item, |_| false);
        return quote!(#item);
    }
    let is_module = matches!(item, Item::Mod(_));
    if !is_module && let Some(copies) = cfg::split(&mut item, arguments) {
        return copies;
    }
    if !options.role.is_builtin() && errors.0.is_empty() {
        match expansion::request(&mut item, arguments) {
            // That macro makes the request, so that rustc names it if the request fails.
            Ok(Some(_)) if is_first_round => {
                let private = names::private(Span::call_site());
                let state = quote!([#arguments] #item);
                return quote!(#private::macros_in_kernels_need_cube_on_their_definitions! { { #state } });
            }
            Ok(Some(request)) => return request,
            Ok(None) if is_module => {}
            Ok(None) => expansion::bind_free_variables(&mut item, &mut errors),
            Err(error) => errors.0.push(error),
        }
    }
    if !is_module {
        host::parenthesise_groups(&mut item, |_| false);
    }
    options.check_fit(&item, &mut errors);
    let expanded = expand(item, &options, &mut errors);
    let errors = errors.0.into_iter().map(syn::Error::into_compile_error);
    quote!(#(#errors)* #expanded)
}

fn expand(item: Item, options: &Options, errors: &mut Errors) -> Tokens {
    match item {
        Item::Struct(definition) if options.foreign.is_some() => {
            foreign::structure(&definition, errors)
        }
        Item::Impl(block) if options.foreign.is_some() => {
            foreign::impl_block(block, options, errors)
        }
        Item::Fn(function) => items::free_function(function, options, errors),
        Item::Impl(block) => items::impl_block(block, options, errors),
        Item::Trait(definition) => traits::expand(definition, options, errors),
        Item::Struct(definition) => types::expand(definition.into(), options, errors),
        Item::Enum(definition) => types::expand(definition.into(), options, errors),
        Item::Mod(module) => modules::expand(module, options, errors),
        Item::Macro(definition) if definition.ident.is_some() => {
            let twinned = expansion::with_twins(&definition).map_err(|error| errors.0.push(error));
            twinned.unwrap_or(definition).into_token_stream()
        }
        other => {
            let message =
                "`#[cube]` goes on a function, impl, trait, struct, enum, module or macro";
            errors.add(Span::call_site(), message);
            quote!(#other)
        }
    }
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
    fn add(&mut self, span: Span, message: impl std::fmt::Display) {
        self.0.push(syn::Error::new(span, message));
    }
}
