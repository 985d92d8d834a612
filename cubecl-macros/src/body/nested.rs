//! Functions that are declared inside a body. Those that its kernel code names need no `#[cube]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Block, Expr, Ident, Item, ItemFn};

use super::Translator;
use crate::{macros, modules, names};

impl Translator<'_> {
    /// An item of the body, as the dead copy has it.
    pub(super) fn item(&self, item: &Item) -> TokenStream {
        let is_taken = match item {
            Item::Fn(ItemFn { sig, attrs, .. }) => {
                self.called.contains(&sig.ident) && !modules::has_cube(attrs)
            }
            // Those functions may use the body's macros.
            Item::Macro(definition) => {
                !self.called.is_empty() && !modules::has_cube(&definition.attrs)
            }
            _ => false,
        };
        if is_taken { quote!(#[::cubecl::prelude::cube] #item) } else { item.to_token_stream() }
    }
}

/// The functions of a body that its kernel code names, itself or through one of them.
pub(super) fn called_functions(body: &Block) -> Vec<Ident> {
    let (mut finder, mut called) = (Finder::default(), Vec::new());
    finder.visit_block(body);
    while let Some(at) = finder.functions.iter().position(|it| finder.named.contains(&it.sig.ident))
    {
        let function = finder.functions.swap_remove(at);
        finder.visit_block(&function.block);
        called.push(function.sig.ident);
    }
    called
}

#[derive(Default)]
struct Finder {
    functions: Vec<ItemFn>,
    named: Vec<Ident>,
}

impl Visit<'_> for Finder {
    fn visit_item(&mut self, item: &Item) {
        if let Item::Fn(function) = item {
            self.functions.push(function.clone());
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(path) if path.path.segments.len() == 1 => {
                self.named.push(names::last(&path.path))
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
