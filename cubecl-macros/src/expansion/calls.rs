//! Finds the calls of users' macros in kernel code, and puts expansions in their place.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, ImplItem, Item, ItemMacro, Macro, Pat, Stmt, Token, TraitItem};

use crate::{attributes, host, macros, modules, names};

/// The macros of std and cubecl that are not in the lists of `macros`.
const OTHERS: &str = "comptime terminate write writeln format_args offset_of addr_of addr_of_mut \
    option_env include compile_error cfg_select thread_local asm global_asm pin try macro_rules";

/// Whether a macro's name is none of std's or cubecl's.
pub fn is_users(call: &Macro) -> bool {
    is_users_name(&names::last(&call.path))
}

pub fn is_users_name(name: &Ident) -> bool {
    ![macros::TAKING_VALUES, macros::LITERALS, OTHERS]
        .iter()
        .any(|list| names::is_among(name, list))
}

#[derive(Clone)]
pub struct Call {
    pub syntax: Macro,
    /// If the body defines the macro: a number for that definition, and the definition.
    pub local: Option<(usize, ItemMacro)>,
}

/// Offers each call in an item to `expand`, in order. It does not look inside calls or expansions.
pub fn replace(
    item: &mut Item,
    expand: &mut dyn FnMut(Call) -> Option<TokenStream>,
) -> syn::Result<()> {
    if !item.to_token_stream().into_iter().any(|token| names::has_call(&token)) {
        return Ok(());
    }
    let mut visitor =
        Visitor { expand, locals: Vec::new(), count: 0, items: Vec::new(), error: None };
    match item {
        Item::Fn(function) => visitor.visit_block_mut(&mut function.block),
        Item::Impl(block) => visitor.impl_members(block),
        Item::Trait(definition) => visitor.trait_members(definition),
        Item::Macro(call) if call.ident.is_none() => {
            (visitor.expand)(Call { syntax: call.mac.clone(), local: None });
        }
        _ => {}
    }
    visitor.error.map_or(Ok(()), Err)
}

struct Visitor<'a> {
    expand: &'a mut dyn FnMut(Call) -> Option<TokenStream>,
    /// The body's own definitions that are in scope.
    locals: Vec<(usize, ItemMacro)>,
    count: usize,
    /// The imports and modules of the enclosing blocks.
    items: Vec<TokenStream>,
    error: Option<syn::Error>,
}

/// Parses things until the input ends.
fn all<T: Parse>(input: ParseStream) -> syn::Result<Vec<T>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
}

/// As rustc does, this overlooks a `;` after the expression.
fn expression(input: ParseStream) -> syn::Result<Expr> {
    let expr = input.parse()?;
    input.parse::<Option<Token![;]>>().map(|_| expr)
}

/// Parentheses at a call, which lints know to be a macro's.
fn parentheses(call: &Macro) -> syn::token::Paren {
    syn::token::Paren(Span::call_site().located_at(names::last(&call.path).span()))
}

impl Visitor<'_> {
    fn local(&self, call: &Macro) -> Option<(usize, ItemMacro)> {
        let name = call.path.get_ident()?;
        self.locals.iter().rfind(|(_, local)| local.ident.as_ref() == Some(name)).cloned()
    }

    /// The parsed expansion of a call, if it is a user's and is known by now.
    fn expansion<T>(&mut self, call: &Macro, parser: impl Parser<Output = T>) -> Option<T> {
        let local = self.local(call);
        let first = &call.path.segments.first()?.ident;
        let is_first = |name: &Ident| name == first;
        if local.is_none() && !is_users(call) {
            return None;
        }
        // The call is expanded beside the function, where its name could mean another macro.
        if local.is_none() && self.items.iter().any(|item| names::mentions(item.clone(), &is_first))
        {
            let message = "`#[cube]` finds macros from outside the function; import this one there";
            self.error.get_or_insert(syn::Error::new(first.span(), message));
            return None;
        }
        let tokens = (self.expand)(Call { syntax: call.clone(), local })?;
        parser.parse2(tokens).map_err(|error| self.error = Some(error)).ok()
    }

    fn impl_members(&mut self, block: &mut syn::ItemImpl) {
        for mut member in std::mem::take(&mut block.items) {
            match &mut member {
                ImplItem::Fn(method) if !attributes::is_host_only(&method.attrs) => {
                    self.visit_block_mut(&mut method.block);
                }
                // The methods that a macro adds to an inherent impl may be for the host alone.
                ImplItem::Macro(call)
                    if block.trait_.is_some() || attributes::has_cube(&call.attrs) =>
                {
                    if let Some(mut members) = self.expansion(&call.mac, all::<ImplItem>) {
                        members
                            .iter_mut()
                            .filter(|_| block.trait_.is_none())
                            .for_each(modules::mark_member);
                        block.items.extend(members);
                        continue;
                    }
                }
                _ => {}
            }
            block.items.push(member);
        }
    }

    fn trait_members(&mut self, definition: &mut syn::ItemTrait) {
        for mut member in std::mem::take(&mut definition.items) {
            let members = match &mut member {
                TraitItem::Fn(syn::TraitItemFn { default: Some(body), .. }) => {
                    self.visit_block_mut(body);
                    None
                }
                TraitItem::Macro(call) => self.expansion(&call.mac, all::<TraitItem>),
                _ => None,
            };
            definition.items.extend(members.unwrap_or(vec![member]));
        }
    }

    /// The statements that a macro in a statement's place stands for.
    fn statements(&mut self, call: &syn::StmtMacro, is_last: bool) -> Option<Vec<Stmt>> {
        let mut statements = self.expansion(&call.mac, Block::parse_within)?;
        let semicolon = (call.semi_token.is_some() || !is_last).then(Default::default);
        match statements.last_mut() {
            Some(last @ Stmt::Expr(Expr::Macro(_), None)) => {
                let Stmt::Expr(Expr::Macro(inner), _) = last.clone() else { return None };
                let syn::ExprMacro { attrs, mut mac } = inner;
                // It is a statement still, and not an expression.
                mac.delimiter =
                    syn::MacroDelimiter::Brace(syn::token::Brace(*mac.delimiter.span()));
                *last = Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token: semicolon });
            }
            Some(Stmt::Expr(_, end) | Stmt::Macro(syn::StmtMacro { semi_token: end, .. })) => {
                *end = end.or(semicolon);
            }
            _ => {}
        }
        Some(statements)
    }
}

impl VisitMut for Visitor<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let (locals, items, count) = (self.locals.len(), self.items.len(), block.stmts.len());
        self.items.extend(block.stmts.iter().filter_map(|statement| match statement {
            Stmt::Item(Item::Use(import)) => Some(import.tree.to_token_stream()),
            Stmt::Item(Item::Mod(module)) if attributes::has(&module.attrs, "macro_use") => {
                Some(module.to_token_stream())
            }
            Stmt::Item(Item::Mod(module)) => Some(module.ident.to_token_stream()),
            _ => None,
        }));
        for (index, mut statement) in std::mem::take(&mut block.stmts).into_iter().enumerate() {
            match &mut statement {
                Stmt::Item(Item::Macro(definition)) if definition.ident.is_some() => {
                    self.locals.push((self.count, definition.clone()));
                    self.count += 1;
                }
                Stmt::Macro(call) if let Some(all) = self.statements(call, index + 1 == count) => {
                    block.stmts.extend(all);
                    continue;
                }
                other => self.visit_stmt_mut(other),
            }
            block.stmts.push(statement);
        }
        self.locals.truncate(locals);
        self.items.truncate(items);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call) if let Some(inner) = self.expansion(&call.mac, expression) => {
                let (attrs, paren_token) = (call.attrs.clone(), parentheses(&call.mac));
                *expr = Expr::Paren(syn::ExprParen { attrs, paren_token, expr: inner.into() });
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Macro(call)
                if let Some(inner) =
                    self.expansion(&call.mac, Pat::parse_multi_with_leading_vert) =>
            {
                let (attrs, paren_token) = (Vec::new(), parentheses(&call.mac));
                *pattern = Pat::Paren(syn::PatParen { attrs, paren_token, pat: inner.into() });
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let takes_values = names::is_among(&names::last(&call.path), macros::TAKING_VALUES);
        if takes_values
            && self.local(call).is_none()
            && call.tokens.clone().into_iter().any(|token| names::has_call(&token))
        {
            // Tokens that are printed again lose their spacing, which `assert!` shows.
            let mut visited = call.clone();
            host::visit_arguments(self, &mut visited);
            if names::squeezed(&visited.tokens) != names::squeezed(&call.tokens) {
                *call = visited;
            }
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}
