//! Functions that are declared inside a body. Those that its kernel code names need no `#[cube]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Block, Expr, Ident, Item, ItemFn};

use super::Translator;
use crate::{attributes, expansion, macros, names};

impl Translator<'_> {
    /// An item of the body, as the dead copy has it.
    pub(super) fn item(&self, item: &Item) -> TokenStream {
        let is_taken = match item {
            Item::Fn(ItemFn { sig, attrs, .. }) => {
                self.called.contains(&sig.ident) && !attributes::has_cube(attrs)
            }
            // Those functions may use the body's macros.
            Item::Macro(definition) => {
                definition.ident.as_ref().is_some_and(|name| self.called.contains(name))
                    && !attributes::has_cube(&definition.attrs)
                    && expansion::with_twins(definition).is_ok()
            }
            _ => false,
        };
        if is_taken { quote!(#[::cubecl::prelude::cube] #item) } else { item.to_token_stream() }
    }
}

/// The functions of a body that its kernel code names, itself or through one of them, and then the
/// macros that those may use.
pub(super) fn called_functions(body: &Block) -> Vec<Ident> {
    let (mut finder, mut called) = (Finder::default(), Vec::new());
    finder.visit_block(body);
    while let Some(at) = finder.functions.iter().position(|it| finder.named.contains(&it.sig.ident))
    {
        let function = finder.functions.swap_remove(at);
        finder.visit_block(&function.block);
        called.push(function.sig.ident);
    }
    if !called.is_empty() {
        called.extend(finder.macros);
    }
    called
}

#[derive(Default)]
struct Finder {
    functions: Vec<ItemFn>,
    macros: Vec<Ident>,
    variables: Vec<Ident>,
    named: Vec<Ident>,
}

impl Visit<'_> for Finder {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Fn(function) => self.functions.push(function.clone()),
            Item::Macro(definition) => self.macros.extend(definition.ident.clone()),
            _ => {}
        }
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.variables.push(binding.ident.clone());
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Call(call) if let Expr::Path(path) = &*call.func => {
                self.named.extend(path.path.get_ident().cloned());
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            Expr::Path(path) => {
                self.named.extend(
                    path.path.get_ident().filter(|name| !self.variables.contains(name)).cloned(),
                );
            }
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            Expr::Const(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if names::last(&call.path) != "comptime" {
            macros::arguments(call).iter().flatten().for_each(|argument| self.visit_expr(argument));
        }
    }

    fn visit_type(&mut self, _: &syn::Type) {}

    fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}
}
