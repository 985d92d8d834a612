//! Macros that a body defines itself.
//!
//! Such a macro is expanded from a copy beside the function, so the variables around its definition
//! are out of its sight. Afterwards each name that it uses and does not declare is made that variable.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, ItemMacro, Pat};

use crate::names::{self, local};
use crate::scoping::Scoping;
use crate::{Errors, attributes, host};

/// A copy of a definition that hides no other macro, and its name.
pub fn hoisted(definition: &ItemMacro) -> syn::Result<(TokenStream, TokenStream)> {
    let name = local("macro");
    let attrs = Vec::new();
    let copy = super::with_twins(&ItemMacro { attrs, ..definition.clone() })?;
    Ok((ItemMacro { ident: Some(name.clone()), ..copy }.into_token_stream(), quote!(#name)))
}

pub fn bind_free_variables(item: &mut Item, errors: &mut Errors) {
    if names::mentions(item.to_token_stream(), &|word| word == "macro_rules") {
        let mut binder = Binder { variables: Vec::new(), definitions: Vec::new(), errors };
        visit_mut::visit_item_mut(&mut binder, item);
    }
}

struct Definition {
    name: Option<Ident>,
    words: Vec<Ident>,
    /// How many variables are in scope there.
    variables: usize,
}

impl Definition {
    /// The word of the definition that an expansion has made this one from.
    fn origin(&self, name: &Ident) -> Option<&Ident> {
        let is_origin = |word: &&Ident| {
            *word == name && names::position(word.span()) == names::position(name.span())
        };
        self.words.iter().find(is_origin)
    }
}

fn words(tokens: TokenStream) -> Vec<Ident> {
    let each = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Ident(word) => vec![word],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    });
    each.collect()
}

struct Binder<'a> {
    variables: Vec<Ident>,
    definitions: Vec<Definition>,
    errors: &'a mut Errors,
}

impl Scoping for Binder<'_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (variables, definitions) = (self.variables.len(), self.definitions.len());
        visit(self);
        self.variables.truncate(variables);
        self.definitions.truncate(definitions);
    }

    fn declare(&mut self, pattern: &Pat) {
        struct Names<'a>(&'a mut Vec<Ident>);

        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
                self.0.push(binding.ident.clone());
                syn::visit::visit_pat_ident(self, binding);
            }

            fn visit_expr(&mut self, _: &Expr) {}
        }

        Names(&mut self.variables).visit_pat(pattern);
    }
}

impl Binder<'_> {
    /// A name that is left as it is must be the macro's own variable or an item, which rustc confirms.
    fn bind(&mut self, name: &mut Ident) {
        let mut found = self.definitions.iter().rev().filter_map(|it| Some((it, it.origin(name)?)));
        let Some((definition, origin)) = found.next() else { return };
        let (before, after) = self.variables.split_at(definition.variables);
        let later = Vec::from_iter(after.iter().filter(|variable| *variable == name));
        if !before.contains(name)
            || later.iter().any(|variable| definition.origin(variable).is_some())
        {
            return;
        }
        // Another of the body's macros keeps its variables to itself.
        let is_hygienic =
            |variable: &&Ident| self.definitions.iter().any(|it| it.origin(variable).is_some());
        // Two macros that one macro has defined have their words at the same positions.
        if !later.iter().all(is_hygienic) || found.any(|(other, _)| other.name != definition.name) {
            let message = format!(
                "this macro means the `{name}` from before its definition, and a later one hides \
                 that where it is called; rename one"
            );
            self.errors.add(origin.span(), message);
        }
        *name = origin.clone();
    }
}

impl VisitMut for Binder<'_> {
    fn visit_signature_mut(&mut self, signature: &mut syn::Signature) {
        self.variables.clear();
        for input in &signature.inputs {
            match input {
                syn::FnArg::Typed(param) => self.declare(&param.pat),
                syn::FnArg::Receiver(receiver) => self.variables.push(receiver.self_token.into()),
            }
        }
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        if !attributes::is_host_only(&method.attrs) {
            visit_mut::visit_impl_item_fn_mut(self, method);
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(definition @ ItemMacro { ident: Some(_), .. }) = item {
            let (words, variables) = (words(definition.mac.tokens.clone()), self.variables.len());
            self.definitions.push(Definition { name: definition.ident.clone(), words, variables });
            definition.attrs.push(syn::parse_quote!(#[allow(unused_macros)]));
        }
    }

    fn visit_local_mut(&mut self, declaration: &mut syn::Local) {
        self.walk_local(declaration);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.walk_arm(arm);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        // The short form is printed from the field's name, and not from the variable's.
        if let syn::Member::Named(name) = &mut field.member
            && field.colon_token.is_none()
        {
            self.bind(name);
        }
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(path) if path.qself.is_none() && path.path.get_ident().is_some() => {
                self.bind(&mut path.path.segments[0].ident);
            }
            _ => self.walk_expr(expr),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let is_from_macro =
            |name: &Ident| self.definitions.iter().any(|it| it.origin(name).is_some());
        if names::mentions(call.tokens.clone(), &is_from_macro) {
            host::visit_arguments(self, call);
        }
    }
}
